"""Links between a mean and its linear predictor."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from geovary.arrays import Array
from geovary.families.calculus import Jet, clipped, compose, softplus


class Link(ABC):
    @abstractmethod
    def forward(self, mean: Array) -> Array: ...

    @abstractmethod
    def jet(self, eta: Array, order: int) -> Jet:
        """The mean and its derivatives in eta."""

    def inverse(self, eta: Array) -> Array:
        return self.jet(eta, 0)[0]


class IdentityLink(Link):
    def forward(self, mean: Array) -> Array:
        return mean

    def jet(self, eta: Array, order: int) -> Jet:
        return [eta, *(np.full_like(eta, j == 0, float) for j in range(order))]


class LogLink(Link):
    def forward(self, mean: Array) -> Array:
        return np.log(mean)

    def jet(self, eta: Array, order: int) -> Jet:
        with np.errstate(over="ignore"):
            return [np.exp(eta)] * (order + 1)


class ProbabilityLink(Link):
    """Works with log p and log(1 - p), which keep their digits in both tails."""

    @abstractmethod
    def success(self, eta: Array, order: int) -> Jet:
        """The jet of log p."""

    def failure(self, eta: Array, order: int) -> Jet:
        """The jet of log(1 - p). This default is for a symmetric link."""
        return _mirrored(self.success(-eta, order))

    def jet(self, eta: Array, order: int) -> Jet:
        logs = self.success(eta, order)
        return compose([np.exp(logs[0])] * (order + 1), logs)


def _mirrored(jet: Jet) -> Jet:
    """The jet of f(-x), from that of f at -x."""
    return [-term if j % 2 else term for j, term in enumerate(jet)]


class LogitLink(ProbabilityLink):
    def forward(self, mean: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(mean / np.subtract(1, mean))

    def inverse(self, eta: Array) -> Array:
        # Several times as fast as SciPy's expit.
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(np.negative(eta)))

    def success(self, eta: Array, order: int) -> Jet:
        return _mirrored(self.failure(-eta, order))

    def failure(self, eta: Array, order: int) -> Jet:
        return [-term for term in softplus(eta, order)]


class ProbitLink(ProbabilityLink):
    def forward(self, mean: Array) -> Array:
        return ndtri(mean)

    def inverse(self, eta: Array) -> Array:
        return ndtr(eta)

    def success(self, eta: Array, order: int) -> Jet:
        eta = np.clip(eta, -1e100, 1e100)
        if order == 0:
            return [log_ndtr(eta)]
        first = np.sqrt(2 / np.pi) / erfcx(-eta / np.sqrt(2))
        # Far in the left tail the sum cancels, and its expansion takes over.
        far = np.minimum(eta, -1e3)
        excess = np.where(eta < -1e3, (2 / far**2 - 1) / far, eta + first)
        second = -first * excess
        third = np.where(eta < -1e3, -2 / far**3, -second * excess - first * (1 + second))
        return [log_ndtr(eta), first, second, third][: order + 1]


class CloglogLink(ProbabilityLink):
    """p = 1 - exp(-exp(eta))"""

    def forward(self, mean: Array) -> Array:
        return np.log(-np.log1p(-mean))

    def inverse(self, eta: Array) -> Array:
        return -np.expm1(-np.exp(np.minimum(eta, 6.5)))

    def success(self, eta: Array, order: int) -> Jet:
        # Above this range 1 - p is less than 1e-288, and below it log p is eta.
        rate = np.exp(clipped(eta, low=-300.0, high=6.5))
        value = np.minimum(np.log(-np.expm1(-rate)), eta)
        if order == 0:
            return [value]
        first = rate / np.expm1(rate)
        second = first * (1 - rate - first)
        return [value, first, second, second * (1 - rate - 2 * first) - first * rate][: order + 1]

    def failure(self, eta: Array, order: int) -> Jet:
        return [-np.exp(clipped(eta, high=300.0))] * (order + 1)


PROBABILITY_LINKS: dict[str, ProbabilityLink] = {
    "logit": LogitLink(),
    "probit": ProbitLink(),
    "cloglog": CloglogLink(),
}
LINKS: dict[str, Link] = {"identity": IdentityLink(), "log": LogLink(), **PROBABILITY_LINKS}
