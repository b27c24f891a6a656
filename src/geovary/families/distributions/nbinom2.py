"""y ~ negative binomial with mean mu = exp(eta) and variance mu + mu^2 / phi."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet, softplus
from geovary.families.distributions.counts import Counts, beta_above, poisson_draws
from geovary.families.likelihood import Univariate, quiet
from geovary.families.log_gamma import log_rising
from geovary.families.parameter import Parameter, towards_none
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior
from geovary.translation import tr


class Nbinom2Likelihood(Univariate):
    def __init__(self, response: Response, log_size: Any) -> None:
        self.values = response.values
        self.log_size, self.size = log_size, np.exp(log_size)
        self.total = self.values + self.size
        if np.shape(log_size)[-1:] in ((), (1,)):
            counts, places = response.distinct
            self.rising = [term.take(places, axis=-1) for term in log_rising(counts, log_size, 1)]
        else:
            self.rising = log_rising(self.values, log_size, 1)
        self.constant = self.rising[0] - response.log_factorials

    def jet(self, eta: Array, order: int) -> Jet:
        jet = [-self.total * term for term in softplus(eta - self.log_size, order)]
        jet[0] += self.values * eta + self.constant
        if order > 0:
            jet[1] += self.values
        return jet

    @quiet
    def scores(self, eta: Array) -> Array:
        soft = softplus(eta - self.log_size, 1)
        return self.total * soft[1] - self.size * soft[0] + self.rising[1]

    def theta_jets(self, eta: Array) -> list[Jet]:
        soft = softplus(eta - self.log_size, 3)
        jet = [self.total * soft[j + 1] - self.size * soft[j] for j in range(3)]
        jet[0] += self.rising[1]
        return [jet]


@dataclass(frozen=True, kw_only=True, repr=False)
class NegativeBinomial(Counts):
    """A Poisson count whose mean is itself gamma. Its two forms differ in that gamma's shape, the size."""

    phi: float | None = None
    prior: Prior | None = None

    zeros_advice = tr('Then try family="zi_nbinom2".')

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("phi", self.phi, self.prior),)

    @abstractmethod
    def _size(self, mean: Array, phi: Array) -> Array: ...

    def _mean_and_size(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        mean = np.clip(self.mean(eta, theta), 1e-150, 1e150)
        return mean, self._size(mean, self.natural(theta)[0])

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        mean, size = self._mean_and_size(eta, theta)
        return mean + mean * (mean / size)

    def _at_most(self, count: Array, eta: Array, theta: Array, rows: Response) -> Array:
        mean, size = self._mean_and_size(eta, theta)
        return beta_above(count + 1, size, mean / (mean + size))

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        mean, size = self._mean_and_size(eta, theta)
        return poisson_draws(rng, rng.gamma(size, mean / size))


def rough_size(counts: Array) -> float:
    """Above the moment estimate, since exposure and covariates will explain much of the spread."""
    mean = counts.mean()
    return float(np.clip(4 * mean**2 / max(counts.var() - mean, 1e-12), 2.0, 50.0))


@dataclass(frozen=True, kw_only=True, repr=False)
class Nbinom2(NegativeBinomial):
    """Counts with variance mean + mean^2 / phi.

    Args:
        phi: holds the size at this value.
        prior: pc or invgamma on phi^-0.5, or any other prior on phi.

    Example:
        >>> gv.families.nbinom2(phi=3)
    """

    name = "nbinom2"
    concave = True

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        return (
            self.parameters[0].dispersion(self.name, rough_size(response.values), -0.5, towards_none(-0.5)),
        )

    def bind(self, response: Response, working: Array) -> Univariate:
        return Nbinom2Likelihood(response, working[0])

    def _size(self, mean: Array, phi: Array) -> Array:
        return phi
