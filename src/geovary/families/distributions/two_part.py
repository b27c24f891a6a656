"""What delta and zero-inflated families share: a response that is either 0 or a draw from another family."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet
from geovary.families.family import Family
from geovary.families.likelihood import symmetric
from geovary.families.parameter import Parameter
from geovary.families.response import Response
from geovary.parameters.hyper import Hyper


@dataclass(frozen=True, kw_only=True, repr=False)
class TwoPart(Family):
    @property
    @abstractmethod
    def inner(self) -> Family:
        """The family of the draw, which has one predictor."""

    @abstractmethod
    def _split(self, eta: Array) -> tuple[Array, Array]:
        """The chance that there is a draw, and its predictor (1, ..., n)."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.inner.parameters

    def hypers(self, response: Response) -> tuple[Hyper, ...]:
        positive = response.take(response.values > 0)
        return tuple(replace(hyper, term=self.name) for hyper in self.inner.hypers(positive))

    def mean(self, eta: Array, theta: Array) -> Array:
        chance, inner = self._split(eta)
        return chance * self.inner.mean(inner, theta)

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        chance, inner = self._split(eta)
        return chance * (
            self.inner.variance(inner, theta, rows) + (1 - chance) * self.inner.mean(inner, theta) ** 2
        )

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        chance, inner = self._split(eta)
        below, at_most = self.inner.cdf(values, inner, theta, rows)
        return (1 - chance) * (values > 0) + chance * below, (1 - chance) * (values >= 0) + chance * at_most

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        chance, inner = self._split(eta)
        draws = self.inner.sample(rng, inner, theta, rows)
        return np.where(rng.random(draws.shape) < chance, draws, 0.0)


def product_derivatives(mean: Array, first: Jet, second: Jet) -> tuple[Array, Array]:
    """The gradient and Hessian of mean = exp(f(eta[0]) + g(eta[1])), from the jets of f and g."""
    hessian = [first[1] ** 2 + first[2], first[1] * second[1], second[1] ** 2 + second[2]]
    return mean * symmetric([first[1], second[1]], mean.shape), mean * symmetric(hessian, mean.shape)


LINEAR: Jet = [None, 1.0, 0.0]
