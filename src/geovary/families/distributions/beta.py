"""y ~ Beta(mean * phi, (1 - mean) * phi)"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc

from geovary.arrays import Array
from geovary.families.calculus import Jet, compose
from geovary.families.family import Family, Predictor, Support
from geovary.families.likelihood import Univariate, quiet
from geovary.families.links import LINKS, PROBABILITY_LINKS, ProbabilityLink
from geovary.families.log_gamma import stirling_gap
from geovary.families.parameter import Parameter, towards_none
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior


class BetaLikelihood(Univariate):
    def __init__(self, response: Response, link: ProbabilityLink, log_phi: Any) -> None:
        self.link, self.log_phi = link, log_phi
        self.logs = response.logs, response.complement_logs
        self.gap = stirling_gap(log_phi, 1)
        self.constant = self.gap[0] - self.logs[0] - self.logs[1]

    def _sum(self, eta: Array, order: int, in_theta: bool) -> Jet:
        """The terms of the two shapes, each a function of log(mean) or of log(1 - mean)."""
        halves = []
        for observed, share in zip(
            self.logs, (self.link.success(eta, order), self.link.failure(eta, order)), strict=True
        ):
            log_shape = self.log_phi + share[0]
            shape, excess = np.exp(log_shape), observed - share[0]
            gaps = stirling_gap(log_shape, order + in_theta)[in_theta:]
            halves.append(compose([shape * (excess - j) - gap for j, gap in enumerate(gaps)], share))
        return [a + b for a, b in zip(*halves, strict=True)]

    def jet(self, eta: Array, order: int) -> Jet:
        jet = self._sum(eta, order, False)
        jet[0] += self.constant
        return jet

    @quiet
    def scores(self, eta: Array) -> Array:
        return (self._sum(eta[0], 0, True)[0] + self.gap[1])[None]

    def theta_jets(self, eta: Array) -> list[Jet]:
        jet = self._sum(eta, 2, True)
        jet[0] += self.gap[1]
        return [jet]


@dataclass(frozen=True, kw_only=True, repr=False)
class Beta(Family):
    """Shares strictly between 0 and 1, with variance mean (1 - mean) / (1 + phi).

    Args:
        link: "logit", "probit" or "cloglog".
        phi: holds the precision at this value.
        prior: pc or invgamma on phi^-0.5, or any other prior on phi.

    Example:
        >>> gv.families.beta(link="probit")
    """

    link: str = "logit"
    phi: float | None = None
    prior: Prior | None = None

    name = "beta"
    support = Support.UNIT_INTERVAL

    def __post_init__(self) -> None:
        self._choose("link", PROBABILITY_LINKS)
        super().__post_init__()

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (Predictor("mean", self.link, "mean"),)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("phi", self.phi, self.prior),)

    def _check(self, checks: Checks, response: Response) -> None:
        super()._check(checks, response)
        if self.phi is None:
            checks.varies()

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        mean, variance = response.values.mean(), response.values.var()
        start = max(2 * (mean * (1 - mean) / variance - 1), 1.0) if variance > 0 else 10.0
        return (self.parameters[0].dispersion(self.name, float(start), -0.5, towards_none(-0.5)),)

    def start(self, response: Response) -> Array:
        return LINKS[self.link].forward((3 * response.values + response.values.mean()) / 4)[None]

    def bind(self, response: Response, working: Array) -> Univariate:
        return BetaLikelihood(response, PROBABILITY_LINKS[self.link], working[0])

    def _shapes(self, eta: Array, theta: Array) -> list[Array]:
        link, [phi] = PROBABILITY_LINKS[self.link], self.natural(theta)
        return [np.maximum(phi * np.exp(side(eta[0], 0)[0]), 1e-300) for side in (link.success, link.failure)]

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        a, b = self._shapes(eta, theta)
        return a * b / ((a + b) ** 2 * (a + b + 1))

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        below = betainc(*self._shapes(eta, theta), np.clip(values, 0.0, 1.0))
        return below, below

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        a, b = self._shapes(eta, theta)
        return np.clip(rng.beta(a, b), np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
