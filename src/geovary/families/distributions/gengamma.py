"""Prentice's generalised gamma, with mean exp(eta): log y = location + sd w.

exp(Q w) is gamma with shape Q^-2 and mean 1. So w is standard normal in the limit Q = 0, which is the lognormal;
Q = sd is the gamma, and Q = 1 the Weibull. Everything is written to keep its digits as Q passes through 0.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincc, loggamma, ndtr, zeta

from geovary.arrays import Array
from geovary.families.calculus import Jet, clipped, up_to
from geovary.families.family import Family, Support
from geovary.families.likelihood import Univariate, quiet
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, normal_density, sd_hyper
from geovary.parameters.scales import Identity
from geovary.translation import tr

_TERMS = np.arange(14.0, -1.0, -1.0)
_ENTROPY_SERIES = (-1) ** _TERMS / ((_TERMS + 1) * (_TERMS + 2))
# A step along the imaginary axis gives a derivative with no cancellation.
_STEP = 1e-30
# Nearer to 0, the gamma's shape is too large for SciPy, and a corrected normal is as good.
_SMALL_Q = 3e-3


def _stirling_remainder(v: Any) -> Any:
    """log gamma(1 / v) less Stirling's formula. v may be complex."""
    x, square = 1 / np.where(v.real > 0.05, v, 1.0), v * v
    series = v * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680 - square / 1188))))
    return np.where(v.real > 0.05, loggamma(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2, series)


def _log_moment(power: Any, q: Any) -> Any:
    """log E exp(power w), which is infinite unless 1 + power Q > 0. The arguments may be complex."""
    exists = np.real(power * q) > -1
    u = np.where(exists, power * q, 0.0)
    far, log = np.abs(u.real) > 0.1, np.log(1 + u)
    entropy = np.where(far, ((1 + u) * log - u) / np.where(far, u * u, 1.0), np.polyval(_ENTROPY_SERIES, u))
    remainders = _stirling_remainder(q * q / (1 + u)) - _stirling_remainder(q * q + 0 * u)
    return np.where(exists, power * power * entropy - log / 2 + remainders, np.inf)


def _exponential_tail(z: Array) -> Array:
    """(exp(z) - 1 - z - z^2 / 2) / z^3"""
    square = z * z
    series = 1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720 + z / 5040)))
    return np.where(square < 1e-4, series, (np.expm1(z) - z - square / 2) / (square * z))


class GengammaLikelihood(Univariate):
    def __init__(self, response: Response, log_sd: Any, q: Any) -> None:
        self.sd, self.q = np.exp(log_sd), np.asarray(q, float)
        self.shifted = response.logs + _log_moment(self.sd, self.q)
        constant = log_sd + np.log(2 * np.pi) / 2 + _stirling_remainder(self.q * self.q)
        self.constant = -constant - response.logs
        # With a Q this far from 0 the plain formula loses no digit that matters.
        self.plain = bool(np.all(np.abs(self.q) > 1e-2))

    def _standardised(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        """w; minus the part of the log density that depends on it; and that part's first two derivatives in w."""
        w = clipped((self.shifted - eta) / self.sd, low=-1e100, high=1e100)
        z = clipped(self.q * w, high=600.0)
        if self.plain:
            slope = np.expm1(z) / self.q
            return w, (slope - w) / self.q, slope, np.exp(z)
        depth = w * w * (0.5 + z * _exponential_tail(z))
        return w, depth, w + self.q * depth, np.exp(z)

    def jet(self, eta: Array, order: int) -> Jet:
        _, depth, slope, bend = self._standardised(eta)
        return up_to(
            order,
            lambda: self.constant - depth,
            lambda: slope / self.sd,
            lambda: bend / -(self.sd**2),
            lambda: bend * (self.q / self.sd**3),
        )

    @cached_property
    def _in_theta(self) -> Array:
        """The derivatives in log sd and in Q of the shift that keeps the mean at exp(eta), over sd; and that in Q of
        the constant."""
        sd, q = np.broadcast_arrays(self.sd, self.q)
        stepped = q + _STEP * 1j
        shifts = _log_moment(np.array([sd * (1 + _STEP * 1j), sd]), np.array([q, stepped])).imag / sd
        return np.array([*shifts, _stirling_remainder(stepped**2).imag]) / _STEP

    def _scores(self, w: Array, depth: Array, slope: Array) -> list[Array]:
        shift_in_sd, shift_in_q, constant = self._in_theta
        if self.plain:
            depth_in_q = (w * slope - 2 * depth) / self.q
        else:
            depth_in_q = w * (depth - 2 * w * w * _exponential_tail(self.q * w))
        return [slope * (w - shift_in_sd) - 1, -constant - depth_in_q - slope * shift_in_q]

    @quiet
    def scores(self, eta: Array) -> Array:
        return np.array(self._scores(*self._standardised(eta[0])[:3]))

    def theta_jets(self, eta: Array) -> list[Jet]:
        sd, q, (w, depth, slope, bend) = self.sd, self.q, self._standardised(eta)
        # How w moves with log sd, and with Q.
        by_sd, by_q, (first, second) = self._in_theta[0] - w, self._in_theta[1], self._scores(w, depth, slope)
        return [
            [first, (bend * by_sd - slope) / sd, bend * (2 - q * by_sd) / sd**2],
            [second, (w * slope - depth + bend * by_q) / sd, -bend * (w + q * by_q) / sd**2],
        ]


@dataclass(frozen=True, kw_only=True, repr=False)
class Gengamma(Family):
    """Positive numbers whose log is skewed either way: the lognormal at Q = 0, and the gamma at Q = sd.

    Args:
        sd: holds the scale of log y at this value. At Q = 0 it is the sd of log y.
        Q: holds the shape at this value. Below 0, the upper tail is longer than the lognormal's.
        prior: the prior of sd.
        Q_prior: the prior of Q, normal or uniform.

    Example:
        >>> gv.families.gengamma(Q_prior=gv.normal(0, 1))
    """

    sd: float | None = None
    Q: float | None = None
    prior: Prior | None = None
    Q_prior: Prior | None = None

    name = "gengamma"
    support = Support.POSITIVE
    concave = True

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return Parameter("sd", self.sd, self.prior), Parameter("Q", self.Q, self.Q_prior, Identity())

    def _check(self, checks: Checks, response: Response) -> None:
        checks.positive()
        if self.sd is None:
            checks.varies()
        checks.require(
            (self.sd or 0) * (self.Q or 0) > -1,
            tr("has no finite mean at the sd and Q that are held"),
            tr("Their product must be above -1."),
        )

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        total = response.spread(response.logs)
        shape = self.parameters[1].hyper(self.name, 0.2, partial(normal_density, 0.0, 2.0))
        # The mean exists only where sd Q > -1.
        start = min(0.6 * total, 0.5 / max(-shape.start, 1e-9))
        return sd_hyper(self.name, self.prior, max(total, 1.0), self.sd, start=start), shape

    def start(self, response: Response) -> Array:
        return response.logs[None].copy()

    def bind(self, response: Response, working: Array) -> Univariate:
        return GengammaLikelihood(response, working[0], working[1])

    @quiet
    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        sd, q = map(np.asarray, self.natural(theta))
        return self.mean(eta, theta) ** 2 * np.expm1(_log_moment(2 * sd, q) - 2 * _log_moment(sd, q))

    @quiet
    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        sd, q = map(np.asarray, self.natural(theta))
        w, q = np.broadcast_arrays((np.log(np.maximum(values, 0.0)) - eta[0] + _log_moment(sd, q)) / sd, q)
        near = w.clip(-40, 40)
        below = np.asarray(ndtr(near + q * (near * near + 2) / 6))
        for side, tail in (q > _SMALL_Q, gammainc), (q < -_SMALL_Q, gammaincc):
            shape = q[side] ** -2
            below[side] = tail(shape, shape * np.exp(q[side] * w[side]))
        return below, below

    @quiet
    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        sd, q = map(np.asarray, self.natural(theta))
        location = eta[0] - _log_moment(sd, q)
        q = np.broadcast_to(np.where(np.abs(q) < 1e-6, 1e-6, q), location.shape)
        # A gamma of small shape underflows, so its log is drawn: that of shape + 1, times a uniform^(1 / shape).
        w = np.log(rng.gamma(q**-2 + 1) * q * q) / q - q * rng.exponential(size=q.shape)
        return np.maximum(np.exp(location + sd * w), np.finfo(float).tiny)

    def _link_variance(self, part: int, eta: Array, theta: Array, rows: Response) -> Array:
        """That of log y, which is finite even where the variance of y is not."""
        sd, q = self.natural(theta)
        square = np.maximum(q * q, 1e-12)
        return np.broadcast_to(sd**2 * zeta(2, 1 / square) / square, eta.shape[1:])

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return tr('If they are right, model log({name}) with family="student".', name=name)
