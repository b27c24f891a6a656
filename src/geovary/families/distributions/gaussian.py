"""y ~ Normal(mean, sd^2)"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from geovary.arrays import Array
from geovary.families.calculus import Jet
from geovary.families.distributions.location import Location
from geovary.families.likelihood import Univariate
from geovary.families.links import PROBABILITY_LINKS
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import sd_hyper
from geovary.translation import tr


class GaussianLikelihood(Univariate):
    def __init__(self, values: Array, log_sd: Any) -> None:
        self.values = values
        self.precision = np.exp(-2 * log_sd)
        self.constant = -log_sd - 0.5 * np.log(2 * np.pi)

    def jet(self, eta: Array, order: int) -> Jet:
        residual = self.values - eta
        slope = self.precision * residual
        return [self.constant - 0.5 * slope * residual, slope, -self.precision, 0.0][: order + 1]

    def theta_jets(self, eta: Array) -> list[Jet]:
        residual = self.values - eta
        slope = self.precision * residual
        return [[slope * residual - 1, -2 * slope, 2 * self.precision]]


class NormalTail(Univariate):
    """The log probability that a normal value with mean eta - shift is below `upper`, or else above `lower`.

    `shift` is 0, or half the variance.
    """

    def __init__(self, lower: Array, upper: Array, log_sd: Any, shift: Any = 0.0) -> None:
        below = np.isneginf(lower)
        self.bound, self.shift = np.where(below, upper, lower) + shift, shift
        self.slope = np.where(below, -1.0, 1.0) * np.exp(-log_sd)

    def jet(self, eta: Array, order: int) -> Jet:
        terms = PROBABILITY_LINKS["probit"].success(self.slope * (eta - self.bound), order)
        return [term * self.slope**j for j, term in enumerate(terms)]

    def theta_jets(self, eta: Array) -> list[Jet]:
        jet, move = self.jet(eta, 3), self.bound - eta - 2 * self.shift
        return [[move * jet[j + 1] - j * jet[j] for j in range(3)]]


@dataclass(frozen=True, kw_only=True, repr=False)
class Gaussian(Location):
    """Any number, with normal noise.

    Args:
        link: "identity" or "log".
        sd: holds the noise's standard deviation at this value.
        prior: the prior of sd.

    Example:
        >>> gv.families.gaussian(sd=0.5)
    """

    name = "gaussian"

    @property
    def quadratic(self) -> bool:
        return self.link == "identity"

    @property
    def concave(self) -> bool:
        return self.quadratic

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("sd", self.sd, self.prior),)

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        unit = response.spread(response.values)
        return (sd_hyper(self.name, self.prior, unit, self.sd, start=0.5 * unit),)

    def bind(self, response: Response, working: Array) -> Univariate:
        return self._linked(GaussianLikelihood(response.values, working[0]))

    def bind_tail(self, response: Response, working: Array) -> Univariate:
        return self._linked(NormalTail(*response.bounds, working[0]))

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        return self.natural(theta)[0] ** 2 * np.ones(eta.shape[1:])

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        below = ndtr((values - self.mean(eta, theta)) / self.natural(theta)[0])
        return below, below

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        return rng.normal(self.mean(eta, theta), self.natural(theta)[0])

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        if skewed and (response.values > 0).all():
            return tr(
                'If they are right, refit with family="student", or model log({name}), as they are skewed.',
                name=name,
            )
        return tr('If they are right, refit with family="student", which gives them little weight.')
