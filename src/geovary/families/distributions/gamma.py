"""y ~ Gamma with mean exp(eta) and shape phi, so that its coefficient of variation is phi^-0.5."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammainc

from geovary.arrays import Array
from geovary.families.calculus import Jet
from geovary.families.family import Family, Support
from geovary.families.likelihood import Univariate, quiet
from geovary.families.log_gamma import stirling_gap
from geovary.families.observation.censoring import Integral
from geovary.families.observation.gamma_tail import GammaTail
from geovary.families.parameter import Parameter, towards_none
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior
from geovary.translation import tr


class GammaLikelihood(Univariate):
    def __init__(self, response: Response, log_shape: Any) -> None:
        self.logs, self.shape = response.logs, np.exp(log_shape)
        self.gap = stirling_gap(log_shape, 1)
        self.constant = -self.gap[0] - self.logs

    def _kernel(self, eta: Array, order: int) -> Jet:
        """The part that is proportional to the shape."""
        log_ratio = self.logs - eta
        slope = self.shape * np.expm1(log_ratio)
        jet = [self.shape * log_ratio - slope, slope]
        if order > 1:
            curvature = self.shape * np.exp(log_ratio)
            jet += [-curvature, curvature]
        return jet[: order + 1]

    def jet(self, eta: Array, order: int) -> Jet:
        jet = self._kernel(eta, order)
        jet[0] += self.constant
        return jet

    @quiet
    def scores(self, eta: Array) -> Array:
        return self._kernel(eta, 0)[0] - self.gap[1]

    def theta_jets(self, eta: Array) -> list[Jet]:
        jet = self._kernel(eta, 2)
        jet[0] -= self.gap[1]
        return [jet]


@dataclass(frozen=True, kw_only=True, repr=False)
class Gamma(Family):
    """Positive numbers with variance mean^2 / phi.

    Args:
        phi: holds the shape at this value.
        prior: pc or invgamma on phi^-0.5, or any other prior on phi.

    Example:
        >>> gv.families.gamma(phi=2)
    """

    phi: float | None = None
    prior: Prior | None = None

    name = "gamma"
    support = Support.POSITIVE
    concave = True

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("phi", self.phi, self.prior),)

    def _check(self, checks: Checks, response: Response) -> None:
        checks.positive()
        if self.phi is None:
            checks.varies()

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        start = 0.5 + 2 / response.spread(response.logs) ** 2
        return (self.parameters[0].dispersion(self.name, start, -0.5, towards_none(-0.5)),)

    def start(self, response: Response) -> Array:
        # Newton's method is slow from below, where the density falls off as a double exponential.
        return np.log((response.values + response.values.mean()) / 2)[None]

    def bind(self, response: Response, working: Array) -> Univariate:
        return GammaLikelihood(response, working[0])

    def bind_tail(self, response: Response, working: Array) -> GammaTail:
        lower, upper = response.bounds
        above = np.isinf(upper)
        start = np.log(np.where(above, lower, upper))
        return GammaTail(Integral(self, response, working), np.exp(working[0]), start, -1, above)

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        return self.mean(eta, theta) ** 2 / self.natural(theta)[0]

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        [shape] = self.natural(theta)
        below = gammainc(shape, shape * np.maximum(values, 0.0) / self.mean(eta, theta))
        return below, below

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        [shape] = self.natural(theta)
        # A small shape underflows to 0, which is not a value that this family can take.
        return np.maximum(rng.gamma(shape, self.mean(eta, theta) / shape), np.finfo(float).tiny)

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return tr('If they are right, model log({name}) with family="student".', name=name)
