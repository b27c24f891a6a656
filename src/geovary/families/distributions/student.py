"""(y - mean) / sd ~ Student t with df degrees of freedom"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtr

from geovary.arrays import Array
from geovary.families.calculus import Jet, up_to
from geovary.families.distributions.location import Location
from geovary.families.likelihood import Univariate, quiet
from geovary.families.log_gamma import log_rising
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, gamma_density, sd_hyper
from geovary.parameters.scales import Log


class StudentLikelihood(Univariate):
    """theta is log sd and log(df - 1)."""

    def __init__(self, values: Array, log_sd: Any, log_excess: Any) -> None:
        self.values, self.excess = values, np.exp(log_excess)
        self.df = 1 + self.excess
        self.width = self.df * np.exp(2 * log_sd)
        self.rising = log_rising(np.array(0.5), np.log(self.df / 2), 1)
        self.constant = self.rising[0] - log_sd - 0.5 * np.log(2 * np.pi)

    def _kernel(self, eta: Array, order: int) -> Jet:
        """The jet of -log(1 + residual^2 / width) / 2."""
        residual = self.values - eta
        square = residual * residual
        total = self.width + square
        return up_to(
            order,
            lambda: -0.5 * np.log1p(square / self.width),
            lambda: residual / total,
            lambda: (1 - 2 * self.width / total) / total,
            lambda: 2 * (residual / total) * (1 - 4 * self.width / total) / total,
        )

    def jet(self, eta: Array, order: int) -> Jet:
        jet = [(self.df + 1) * term for term in self._kernel(eta, order)]
        jet[0] += self.constant
        return jet

    def theta_jets(self, eta: Array) -> list[Jet]:
        kernel = self._kernel(eta, 2)
        residual = self.values - eta
        total = self.width + residual * residual
        share = self.width / total
        # The kernel's derivatives in log width.
        widened = [0.5 * residual * kernel[1], -share * kernel[1], share * (4 * share - 3) / total]
        by_sd = [2 * (self.df + 1) * term for term in widened]
        by_sd[0] -= 1
        by_df = [self.excess * (k + (1 + 1 / self.df) * w) for k, w in zip(kernel, widened, strict=True)]
        by_df[0] += self.excess / self.df * self.rising[1]
        return [by_sd, by_df]

    @quiet
    def information(self, eta: Array) -> Array:
        """The weights of the quadratic that bounds the density, so that a full step never goes downhill."""
        return ((self.df + 1) / (self.width + (self.values - eta) ** 2))[None]


@dataclass(frozen=True, kw_only=True, repr=False)
class Student(Location):
    """Any number, with Student t noise, which gives outliers little weight.

    Args:
        link: "identity" or "log".
        sd: holds the noise's scale at this value.
        prior: the prior of sd.
        df: holds the degrees of freedom at this value, above 1.
        df_prior: the prior of df.

    Example:
        >>> gv.families.student(df=5)
    """

    df: float | None = None
    df_prior: Prior | None = None

    name = "student"
    heavy_tailed = True

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return Parameter("sd", self.sd, self.prior), Parameter("df", self.df, self.df_prior, Log(1.0))

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        y = response.values
        unit = response.spread(y)
        typical = 1.5 * float(np.median(np.abs(y - np.median(y)))) or unit
        return (
            sd_hyper(self.name, self.prior, unit, self.sd, start=0.7 * min(typical, unit)),
            self.parameters[1].hyper(self.name, 8.0, partial(gamma_density, 2.0, 0.1, 1.0)),
        )

    def start(self, response: Response) -> Array:
        # From an outlier's own value, the search could settle on the mode that fits it.
        eta = super().start(response)
        return np.clip(eta, *np.quantile(eta, [0.1, 0.9]))

    def bind(self, response: Response, working: Array) -> Univariate:
        return self._linked(StudentLikelihood(response.values, working[0], working[1]))

    @quiet
    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        sd, df = self.natural(theta)
        return np.where(df > 2, sd**2 * df / (df - 2), np.inf) * np.ones(eta.shape[1:])

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        sd, df = self.natural(theta)
        below = stdtr(df, (values - self.mean(eta, theta)) / sd)
        return below, below

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        sd, df = self.natural(theta)
        return self.mean(eta, theta) + sd * rng.standard_t(df, np.broadcast(eta[0], df).shape)

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return ""
