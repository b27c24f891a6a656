"""Counts that cannot be 0: an ordinary count with mean mu = exp(eta), given that it is at least 1.

Each ordinary count here is a sum of clusters whose number is Poisson with some rate r. So P(0) = exp(-r), and the
chance of a count above 0 is the inverse cloglog link of log r.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet, clipped, compose, softplus, up_to
from geovary.families.distributions.counts import Counts, poisson_draws
from geovary.families.distributions.nbinom1 import Nbinom1
from geovary.families.distributions.nbinom2 import Nbinom2, NegativeBinomial
from geovary.families.distributions.poisson import Poisson
from geovary.families.family import Predictor, Support
from geovary.families.likelihood import Univariate, quiet
from geovary.families.links import PROBABILITY_LINKS
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior
from geovary.translation import tr

_above_zero = PROBABILITY_LINKS["cloglog"].success
# Below this, log(1 + exp(x)) equals exp(x) to working precision.
_SOFTPLUS_FLOOR = -36.0


class TruncatedLikelihood(Univariate):
    def __init__(self, family: "Truncated", whole: Univariate, working: Array) -> None:
        self.family, self.whole, self.working = family, whole, working

    def jet(self, eta: Array, order: int) -> Jet:
        seen = self.family.log_seen(eta, self.working, order)
        return [a - b for a, b in zip(self.whole.jet(eta, order), seen, strict=True)]

    @quiet
    def scores(self, eta: Array) -> Array:
        if not len(self.working):
            return np.empty((0, *eta.shape[1:]))
        rate = self.family.log_rate(eta[0], self.working, 1)
        return (
            self.whole.scores(eta)
            - _above_zero(rate[0], 1)[1] * self.family.log_rate_in_theta(rate, self.working)[0]
        )

    def theta_jets(self, eta: Array) -> list[Jet]:
        if not len(self.working):
            return []
        rate = self.family.log_rate(eta, self.working, 3)
        f, g = compose(_above_zero(rate[0], 3)[1:], rate), self.family.log_rate_in_theta(rate, self.working)
        seen = [f[0] * g[0], f[1] * g[0] + f[0] * g[1], f[2] * g[0] + 2 * f[1] * g[1] + f[0] * g[2]]
        return [[a - b for a, b in zip(self.whole.theta_jets(eta)[0], seen, strict=True)]]


@dataclass(frozen=True, kw_only=True, repr=False)
class Truncated(Counts):
    """The mean is mu / (1 - P(0)), which is not proportional to mu."""

    predictors = (Predictor("mean", "log", "other", about="{}"),)
    support = Support.POSITIVE_COUNTS

    @property
    @abstractmethod
    def whole(self) -> Counts:
        """The family before its zeros are removed."""

    @abstractmethod
    def log_rate(self, eta: Array, working: Any, order: int) -> Jet:
        """The jet of log r in eta."""

    def log_rate_in_theta(self, rate: Jet, working: Any) -> Jet:
        """Given that jet, the jet of d log r / d log phi, to one order less."""
        raise NotImplementedError

    @abstractmethod
    def _clusters(self, rng: np.random.Generator, eta: Array, theta: Array, rest: Array) -> Array:
        """The size of one cluster, plus an ordinary count whose r is `rest` times this family's."""

    def log_seen(self, eta: Array, working: Any, order: int) -> Jet:
        """The jet of log(1 - P(0))."""
        rate = self.log_rate(eta, working, order)
        return compose(_above_zero(rate[0], order), rate)

    def _working(self, theta: Array) -> list[Array]:
        return [np.log(value) for value in self.natural(theta)]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.whole.parameters

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        return tuple(replace(hyper, term=self.name) for hyper in self.whole.hypers(response))

    def _check(self, checks: Checks, response: Response) -> None:
        checks.counts()
        advice = tr('Use family="delta_{name}" or "{whole}".', name=self.name, whole=self.whole.name)
        checks.refuse(response.values == 0, tr("zeros"), advice)
        checks.require(
            (response.values > 1).any(),
            tr("is 1 wherever it is not 0"),
            tr('For presence and absence, use family="binomial" on a column of 0 and 1.'),
        )

    def open_sides(self, response: Response) -> Array:
        return -1.0 * (response.values == 1)[None]

    def start(self, response: Response) -> Array:
        excess = response.values - 1
        return np.log(excess + min(excess.mean(), 1.0))[None]

    def bind(self, response: Response, working: Array) -> Univariate:
        whole = self.whole.bind(response, working)
        assert isinstance(whole, Univariate)
        return TruncatedLikelihood(self, whole, working)

    @quiet
    def mean(self, eta: Array, theta: Array) -> Array:
        return np.maximum(np.exp(eta[0] - self.log_seen(eta[0], self._working(theta), 0)[0]), 1.0)

    @quiet
    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        mean, (_, first, second) = self.mean(eta, theta), self.log_seen(eta[0], self._working(theta), 2)
        return (mean * (1 - first))[None], (mean * ((1 - first) ** 2 - second))[None, None]

    @quiet
    def _rate(self, eta: Array, theta: Array) -> Array:
        return np.exp(self.log_rate(eta[0], self._working(theta), 0)[0].clip(-300, 300))

    @quiet
    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        eta = eta.clip(-30, 300)
        mean, dispersion = self.mean(eta, theta), self.whole.variance(eta, theta, rows) / np.exp(eta[0])
        return mean * np.maximum(dispersion - mean * np.exp(-self._rate(eta, theta)), 1e-16)

    def _at_most(self, count: Array, eta: Array, theta: Array, rows: Response) -> Array:
        rate, whole = self._rate(eta, theta), self.whole._at_most(count, eta, theta, rows)
        zero, seen = np.exp(-rate), -np.expm1(-rate)
        # Each form keeps its digits where the other loses them.
        share = np.where(zero < 0.5, (whole - zero) / seen, 1 - (1 - whole) / seen)
        return np.where(count < 1, 0.0, share.clip(0, 1))

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        # Clusters arrive over a unit of time. Given that one does, the first is drawn, and the others are ordinary.
        rate = self._rate(eta, theta)
        first = -np.log1p(rng.random(rate.shape) * np.expm1(-rate)) / rate
        return self._clusters(rng, eta, theta, np.maximum(1 - first, 0.0))


@dataclass(frozen=True, kw_only=True, repr=False)
class TruncatedPoisson(Truncated):
    """Poisson counts of which no zero is recorded. exp(eta) is the mean with the zeros.

    Example:
        >>> gv.families.truncated_poisson()
    """

    name = "truncated_poisson"
    concave = True
    overdispersion_advice = tr('Refit with family="truncated_nbinom2".')

    @cached_property
    def whole(self) -> Poisson:
        return Poisson()

    def log_rate(self, eta: Array, working: Any, order: int) -> Jet:
        return [eta, 1.0, 0.0, 0.0][: order + 1]

    def _clusters(self, rng: np.random.Generator, eta: Array, theta: Array, rest: Array) -> Array:
        return 1 + poisson_draws(rng, rest * self.whole.mean(eta, theta))


@dataclass(frozen=True, kw_only=True, repr=False)
class TruncatedNegativeBinomial(Truncated):
    phi: float | None = None
    prior: Prior | None = None

    @property
    @abstractmethod
    def whole(self) -> NegativeBinomial: ...

    def _clusters(self, rng: np.random.Generator, eta: Array, theta: Array, rest: Array) -> Array:
        mean, size = self.whole._mean_and_size(eta, theta)
        first = rng.logseries(np.clip(mean / (mean + size), 1e-300, 1 - 1e-15))
        return first + poisson_draws(rng, rng.gamma(rest * size, mean / size))


@dataclass(frozen=True, kw_only=True, repr=False)
class TruncatedNbinom1(TruncatedNegativeBinomial):
    """`nbinom1` counts of which no zero is recorded. exp(eta) is the mean with the zeros.

    Args:
        phi: holds the excess variance at this value.
        prior: pc or invgamma on phi^0.5, or any other prior on phi.

    Example:
        >>> gv.families.truncated_nbinom1(phi=2)
    """

    name = "truncated_nbinom1"

    @cached_property
    def whole(self) -> Nbinom1:
        return Nbinom1(phi=self.phi, prior=self.prior)

    def log_rate(self, eta: Array, working: Any, order: int) -> Jet:
        """r = mu log(1 + phi) / phi"""
        return [eta + np.log(np.log1p(np.exp(working[0]))) - working[0], 1.0, 0.0, 0.0][: order + 1]

    def log_rate_in_theta(self, rate: Jet, working: Any) -> Jet:
        phi = np.exp(working[0])
        return [phi / (1 + phi) / np.log1p(phi) - 1, 0.0, 0.0]


@dataclass(frozen=True, kw_only=True, repr=False)
class TruncatedNbinom2(TruncatedNegativeBinomial):
    """`nbinom2` counts of which no zero is recorded. exp(eta) is the mean with the zeros.

    Args:
        phi: holds the size at this value.
        prior: pc or invgamma on phi^-0.5, or any other prior on phi.

    Example:
        >>> gv.families.truncated_nbinom2(phi=3)
    """

    name = "truncated_nbinom2"

    @cached_property
    def whole(self) -> Nbinom2:
        return Nbinom2(phi=self.phi, prior=self.prior)

    def log_rate(self, eta: Array, working: Any, order: int) -> Jet:
        """r = phi log(1 + mu / phi)"""
        log_ratio = eta - working[0]
        soft = softplus(clipped(log_ratio, low=_SOFTPLUS_FLOOR), order)
        value = working[0] + np.minimum(np.log(soft[0]), log_ratio)
        inverse = 1 / soft[0]
        logarithm = up_to(
            order, lambda: value, lambda: inverse, lambda: -(inverse**2), lambda: 2 * inverse**2 * inverse
        )
        return compose(logarithm, soft)

    def log_rate_in_theta(self, rate: Jet, working: Any) -> Jet:
        return [1 - rate[1], *(-term for term in rate[2:])]
