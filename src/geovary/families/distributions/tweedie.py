"""y ~ Tweedie with mean mu = exp(eta) and variance phi mu^power: a Poisson sum of gamma amounts."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, gammainc

from geovary.arrays import Array
from geovary.families.calculus import Jet, clipped
from geovary.families.distributions.counts import poisson_draws
from geovary.families.family import Family, Support
from geovary.families.likelihood import Univariate, quiet
from geovary.families.log_gamma import flattened, stirling_gap
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, beta_density, normal_density
from geovary.parameters.scales import Logit
from geovary.translation import tr


class TweedieLikelihood(Univariate):
    """theta is log phi and logit(power - 1). Throughout, a = power - 1 and b = 2 - power."""

    def __init__(self, response: Response, log_phi: Any, logit_power: Any) -> None:
        logit_power = clipped(logit_power, low=-30.0, high=30.0)
        self.a, self.b = expit(logit_power), expit(-logit_power)
        self.log_values = response.logs - (log_phi + np.log(self.a))
        self.log_rate = -log_phi - np.log(self.b)
        self.normaliser = self._normalise(response)

    @quiet
    def _normalise(self, response: Response) -> Array:
        """The part of the log density that is free of eta, and its two derivatives in theta: (3, ..., n)."""
        # Numba is slow to load a kernel, and other families have no need of this one.
        from geovary.families.distributions.tweedie_series import normaliser

        # With one theta for all rows, each distinct value needs the series once.
        shared = np.shape(self.log_rate)[-1:] in ((), (1,))
        values, places = response.distinct if shared else (response.values, None)
        logs = np.log(values)
        modes = np.exp(self.b * logs + self.log_rate)
        given = (flattened(x, modes.shape) for x in (logs, self.log_rate, modes, self.a, self.b))
        parts = normaliser(*given).reshape(3, *modes.shape)
        return parts if places is None else parts.take(places, axis=-1)

    def _costs(self, eta: Array) -> tuple[Array, Array]:
        """y over the amounts' scale, and the Poisson rate. The log density is the normaliser less both."""
        return np.exp(self.log_values - self.a * eta), np.exp(self.log_rate + self.b * eta)

    def jet(self, eta: Array, order: int) -> Jet:
        amount, rate = self._costs(eta)
        jet = [self.normaliser[0] - amount - rate]
        for j in range(1, order + 1):
            jet.append(-((-self.a) ** j) * amount - self.b**j * rate)
        return jet

    def _in_theta(self, eta: Array, order: int) -> list[Jet]:
        a, b = self.a, self.b
        amount, rate = self._costs(eta)
        drift = a * b * eta
        by_phi, by_power = [amount + rate], []
        by_power.append(drift * by_phi[0] + (b * amount - a * rate) + self.normaliser[2])
        for j in range(1, order + 1):
            by_phi.append((-a) ** j * amount + b**j * rate)
            by_power.append(drift * by_phi[j])
        if order > 1:
            by_power[2] += a * b * by_phi[1]
        by_phi[0] += self.normaliser[1]
        return [by_phi, by_power]

    @quiet
    def scores(self, eta: Array) -> Array:
        return np.array([jet[0] for jet in self._in_theta(eta[0], 0)])

    def theta_jets(self, eta: Array) -> list[Jet]:
        return self._in_theta(eta, 2)


@dataclass(frozen=True, kw_only=True, repr=False)
class Tweedie(Family):
    """Amounts with zeros, with variance phi mean^power.

    Args:
        phi: holds the dispersion at this value.
        power: holds the power at this value, between 1 and 2.
        prior: pc or invgamma on phi^0.5, or any other prior on phi.
        power_prior: the prior of power.

    Example:
        >>> gv.families.tweedie(power=1.5)
    """

    phi: float | None = None
    power: float | None = None
    prior: Prior | None = None
    power_prior: Prior | None = None

    name = "tweedie"
    support = Support.NON_NEGATIVE
    concave = True
    zeros_advice = tr('Then try family="delta_gamma".')

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            Parameter("phi", self.phi, self.prior),
            Parameter("power", self.power, self.power_prior, Logit(1.0, 2.0)),
        )

    def _check(self, checks: Checks, response: Response) -> None:
        super()._check(checks, response)
        if self.phi is None:
            checks.varies()

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        phi, power = self.parameters
        exponent = power.hyper(self.name, 1.5, partial(beta_density, 2.0, 2.0))
        y, p = response.values, exponent.start
        mean, zeros = response.average(y) or 1.0, response.average(y == 0)
        variance = response.average((y - response.average(y)) ** 2)
        # The share of zeros pins phi more firmly than the variance, which a few large values rule.
        relative = 1 / ((p - 2) * np.log(zeros)) if 0.05 < zeros < 1 else 0.5 * variance / mean**2 or 1.0
        start = float(relative * mean ** (2 - p))
        # phi's unit depends on the power, so only a prior all but flat in log phi ignores the unit of y.
        return phi.dispersion(self.name, start, 0.5, partial(normal_density, np.log(start), 10.0)), exponent

    def start(self, response: Response) -> Array:
        return np.log((response.values + response.values.mean()) / 2)[None]

    def bind(self, response: Response, working: Array) -> Univariate:
        return TweedieLikelihood(response, working[0], working[1])

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        phi, power = self.natural(theta)
        return phi * self.mean(eta, theta) ** power

    def _compound(self, eta: Array, theta: Array) -> tuple[Array, Array, Array]:
        """The Poisson rate, and the shape and scale of each amount."""
        phi, power = self.natural(theta)
        a, b = power - 1, 2 - power
        return np.exp(b * eta[0]) / (phi * b), b / a, phi * a * np.exp(a * eta[0])

    @quiet
    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        rate, shape, scale = self._compound(eta, theta)
        rate, shape, limit = np.broadcast_arrays(rate, shape, np.maximum(values, 0.0) / scale)
        at_most = np.exp(-rate) + _positive_mass(rate.ravel(), shape.ravel(), limit.ravel()).reshape(
            rate.shape
        )
        at_most = np.where(values < 0, 0.0, np.minimum(at_most, 1.0))
        return np.where(values > 0, at_most, 0.0), at_most

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        rate, shape, scale = self._compound(eta, theta)
        count = poisson_draws(rng, rate)
        return np.where(count > 0, np.maximum(rng.gamma(count * shape, scale), np.finfo(float).tiny), 0.0)

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return tr('If they are right, try family="delta_lognormal", whose upper tail is longer.')


def _positive_mass(rate: Array, shape: Array, limit: Array) -> Array:
    """P(0 < Y <= limit) at scale 1, over the likely numbers of amounts; sampled where they are many."""
    rate = np.minimum(rate, 1e15)
    reach = 8 * np.sqrt(rate)
    stride = np.where(rate < 64, 1.0, np.maximum(1.0, np.floor(np.sqrt(rate / (1 + shape)) / 1.5)))
    count, last = np.maximum(1.0, np.floor(rate - reach)), rate + reach + 8
    mass = np.zeros(len(rate))
    rows = np.flatnonzero((limit > 0) & (rate > 0))
    while len(rows):
        j, mean = count[rows], rate[rows]
        log_weight = j * np.log1p((mean - j) / j) + (j - mean) - stirling_gap(np.log(j), 0)[0] - np.log(j)
        weight, below = np.exp(log_weight), gammainc(j * shape[rows], limit[rows])
        mass[rows] += weight * below
        count[rows] += stride[rows]
        # More amounts are less likely to stay below the limit, and past the mode their chances fall geometrically.
        rest = below * np.where(j > mean, np.minimum(weight * mean / (j + 1 - mean), 1.0), 1.0)
        rows = rows[(count[rows] <= last[rows]) & (rest > 1e-15 * mass[rows])]
    return mass * stride
