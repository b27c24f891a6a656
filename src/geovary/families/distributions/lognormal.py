"""log y ~ Normal(eta - sd^2 / 2, sd^2), so that exp(eta) is the mean; or Normal(eta, sd^2), the median."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from geovary.arrays import Array
from geovary.families.calculus import Jet
from geovary.families.distributions.gaussian import GaussianLikelihood, NormalTail
from geovary.families.family import Family, Support
from geovary.families.likelihood import Univariate, quiet
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, sd_hyper
from geovary.translation import tr


class LognormalLikelihood(GaussianLikelihood):
    def __init__(self, response: Response, log_sd: Any, on_mean: bool) -> None:
        self.shift = 0.5 * np.exp(2 * log_sd) if on_mean else 0.0
        super().__init__(response.logs + self.shift, log_sd)
        self.constant = self.constant - response.logs

    def theta_jets(self, eta: Array) -> list[Jet]:
        [[density, slope, bend]] = super().theta_jets(eta)
        return [[density + self.shift * slope, slope + self.shift * bend, bend]]


@dataclass(frozen=True, kw_only=True, repr=False)
class Lognormal(Family):
    """Positive numbers whose log has normal noise.

    Args:
        center: whether exp(eta) is the "mean" or the "median".
        sd: holds the sd of log y at this value.
        prior: the prior of sd.

    Example:
        >>> gv.families.lognormal(center="median")
    """

    center: str = "mean"
    sd: float | None = None
    prior: Prior | None = None

    name = "lognormal"
    support = Support.POSITIVE
    concave = True
    quadratic = True

    def __post_init__(self) -> None:
        self._choose("center", ("mean", "median"))
        super().__post_init__()

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("sd", self.sd, self.prior),)

    def _check(self, checks: Checks, response: Response) -> None:
        checks.positive()
        if self.sd is None:
            checks.varies()

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        # Catches often have an sd of log y well above 1, which a prior in units of 1 would pull down.
        total = response.spread(response.logs)
        return (sd_hyper(self.name, self.prior, max(total, 1.0), self.sd, start=0.5 * total),)

    def start(self, response: Response) -> Array:
        return response.logs[None].copy()

    def bind(self, response: Response, working: Array) -> Univariate:
        return LognormalLikelihood(response, working[0], self.center == "mean")

    @quiet
    def bind_tail(self, response: Response, working: Array) -> Univariate:
        lower, upper = np.log(response.bounds)
        return NormalTail(lower, upper, working[0], 0.5 * np.exp(2 * working[0]) * (self.center == "mean"))

    def _normal(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        """The mean and sd of log y."""
        [sd] = self.natural(theta)
        return eta[0] - (sd**2 / 2 if self.center == "mean" else 0.0), sd

    @quiet
    def mean(self, eta: Array, theta: Array) -> Array:
        return np.exp(eta[0] if self.center == "mean" else eta[0] + self.natural(theta)[0] ** 2 / 2)

    def mean_derivatives(self, eta: Array, theta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta, theta)
        return mean[None], mean[None, None]

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        return self.mean(eta, theta) ** 2 * np.expm1(self.natural(theta)[0] ** 2)

    @quiet
    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        center, sd = self._normal(eta, theta)
        below = ndtr((np.log(np.maximum(values, 0.0)) - center) / sd)
        return below, below

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        return rng.lognormal(*self._normal(eta, theta))

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return tr('If they are right, model log({name}) with family="student".', name=name)
