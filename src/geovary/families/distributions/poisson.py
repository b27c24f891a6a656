"""y ~ Poisson(exp(eta))"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from geovary.arrays import Array
from geovary.families.calculus import Jet, up_to
from geovary.families.distributions.counts import Counts, poisson_draws
from geovary.families.likelihood import Univariate
from geovary.families.observation.censoring import Integral
from geovary.families.observation.gamma_tail import GammaTail
from geovary.families.response import Response
from geovary.translation import tr


class PoissonLikelihood(Univariate):
    def __init__(self, response: Response) -> None:
        self.values, self.log_factorials = response.values, response.log_factorials

    def jet(self, eta: Array, order: int) -> Jet:
        mean = np.exp(eta)
        density = self.values * eta
        density -= mean
        density -= self.log_factorials
        return up_to(order, lambda: density, lambda: self.values - mean, lambda: -mean, lambda: -mean)


@dataclass(frozen=True, kw_only=True, repr=False)
class Poisson(Counts):
    """Counts whose variance equals their mean.

    Example:
        >>> gv.families.poisson()
    """

    name = "poisson"
    concave = True
    overdispersion_advice = tr('Refit with family="nbinom2".')
    zeros_advice = tr('Then try family="nbinom2", then "zi_nbinom2".')

    def bind(self, response: Response, working: Array) -> Univariate:
        return PoissonLikelihood(response)

    def bind_tail(self, response: Response, working: Array) -> GammaTail:
        """There are k events or more if the wait for the k-th, which is gamma, is below the mean."""
        lower, upper = response.bounds
        at_most = np.isfinite(upper)
        shape = np.where(at_most, upper + 1, lower)
        return GammaTail(Integral(self, response, working), shape, -np.log(shape), 1, at_most)

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        return self.mean(eta, theta)

    def _at_most(self, count: Array, eta: Array, theta: Array, rows: Response) -> Array:
        return gammaincc(count + 1, self.mean(eta, theta))

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        return poisson_draws(rng, self.mean(eta, theta))
