"""A family bound to its data and hyperparameters.

P is the number of linear predictors, n of rows and k of the family's hyperparameters.
Results may be shared or read-only: never write into them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from geovary.arrays import Array
from geovary.families.autodiff import derivatives
from geovary.families.calculus import Jet, compose
from geovary.families.links import Link

# A wild step of a search may overflow. The log density is then -inf, and the step is refused.
quiet = np.errstate(over="ignore", invalid="ignore", divide="ignore")


class Part(NamedTuple):
    """The rows on which one of several predictors bears, and their likelihood in that predictor alone.

    It has all of the family's hyperparameters, or none.
    """

    rows: Array | slice
    likelihood: "Likelihood"


class Likelihood(ABC):
    """What does not depend on eta is computed once."""

    @abstractmethod
    def _orders(self, eta: Array, order: int) -> list[Array]:
        """The log density per row, then its derivatives in eta up to `order`, each with one more P axis."""

    @abstractmethod
    def _mixed(self, eta: Array) -> list[Array]:
        """The derivatives in theta of `_orders(eta, 2)`, with k as the first axis."""

    @quiet
    def log_density(self, eta: Array) -> Array:
        """Per row, with every constant. eta is (P, ..., n); the result is (..., n)."""
        return self._orders(eta, 0)[0]

    def part(self, index: int) -> "Part | None":
        """The terms that hold this predictor, if they hold no other and can be found apart."""
        return None

    @quiet
    def gradient(self, eta: Array) -> tuple[float, Array]:
        """At eta (P, n): the log likelihood and its gradient (P, n)."""
        density, gradient = self._orders(eta, 1)
        return _total(density), gradient

    @quiet
    def by_row(self, eta: Array) -> tuple[Array, Array, Array]:
        """At eta (P, ..., n): the log density (..., n), its gradient (P, ..., n) and W (P, P, ..., n)."""
        density, gradient, hessian = self._orders(eta, 2)
        return density, gradient, -hessian

    def expand(self, eta: Array) -> tuple[float, Array, Array]:
        """At eta (P, n): the log likelihood, its gradient (P, n), and W (P, P, n), minus its Hessian."""
        density, gradient, curvature = self.by_row(eta)
        return _total(density), gradient, curvature

    @quiet
    def third(self, eta: Array) -> Array:
        """dW / d eta, (P, P, P, n)."""
        return -self._orders(eta, 3)[3]

    @quiet
    def sensitivities(self, eta: Array) -> tuple[Array, Array, Array]:
        """Derivatives in theta of the log density (k, n), its gradient (k, P, n) and W (k, P, P, n)."""
        density, gradient, hessian = self._mixed(eta)
        return density, gradient, -hessian

    def scores(self, eta: Array) -> Array:
        """The first of `sensitivities`, which some likelihoods can find at less cost."""
        return self.sensitivities(eta)[0]

    @quiet
    def information(self, eta: Array) -> Array:
        """A stand-in for W that is never negative."""
        return made_positive(self.by_row(eta)[2])


def made_positive(weight: Array) -> Array:
    """W (P, P, n) with the signs of each row's eigenvalues dropped, so that a Newton step goes downhill."""
    if len(weight) == 1:
        return np.abs(weight)
    if len(weight) > 2:
        values, vectors = np.linalg.eigh(np.nan_to_num(weight.T))
        return np.einsum("...pj,...j,...qj->...pq", vectors, np.abs(values), vectors).T
    size = np.abs(weight).max(axis=(0, 1)) + np.finfo(float).tiny
    (a, b), (_, c) = weight / size
    det = np.abs(a * c - b * b)
    square = np.array([[a * a + b * b + det, b * (a + c)], [b * (a + c), c * c + b * b + det]])
    return square * (size / np.sqrt(square[0, 0] + square[1, 1] + np.finfo(float).tiny))


@quiet
def _total(density: Array) -> float:
    total = float(density.sum())
    return total if total < np.inf else -np.inf


class Univariate(Likelihood):
    """A likelihood with one predictor. A family writes only these two methods."""

    @abstractmethod
    def jet(self, eta: Array, order: int) -> Jet:
        """The log density and its derivatives in eta, up to `order`, which is at most 3."""

    def theta_jets(self, eta: Array) -> list[Jet]:
        """For each hyperparameter, the derivative in it of `jet(eta, 2)`."""
        return []

    def _orders(self, eta: Array, order: int) -> list[Array]:
        terms = self.jet(eta[0], order)
        shape = terms[0].shape
        full = (term if np.shape(term) == shape else np.full(shape, term) for term in terms)
        return [term[(None,) * j] for j, term in enumerate(full)]

    def _mixed(self, eta: Array) -> list[Array]:
        jets = self.theta_jets(eta[0])
        mixed = np.empty((3, len(jets), *eta.shape[1:]))
        for i, jet in enumerate(jets):
            mixed[0, i], mixed[1, i], mixed[2, i] = jet
        return [mixed[0], mixed[1][:, None], mixed[2][:, None, None]]


class Linked(Univariate):
    """A likelihood written in terms of the mean, read through a link."""

    def __init__(self, inner: Univariate, link: Link) -> None:
        self.inner, self.link = inner, link

    def jet(self, eta: Array, order: int) -> Jet:
        mean = self.link.jet(eta, order)
        return compose(self.inner.jet(mean[0], order), mean)

    def theta_jets(self, eta: Array) -> list[Jet]:
        mean = self.link.jet(eta, 2)
        return [compose(jet, mean) for jet in self.inner.theta_jets(mean[0])]


class Bivariate(Likelihood):
    """A likelihood with two predictors.

    Its derivatives come as a triangle: entry [j][i] is the j-th one, taken i times in the second predictor.
    """

    @abstractmethod
    def triangle(self, eta: Array, order: int) -> list[Jet]:
        """The log density and its derivatives in eta, up to `order`, which is at most 3."""

    @abstractmethod
    def theta_triangles(self, eta: Array) -> list[list[Jet]]:
        """For each hyperparameter, the derivative in it of `triangle(eta, 2)`."""

    def _orders(self, eta: Array, order: int) -> list[Array]:
        terms = self.triangle(eta, order)
        return [terms[0][0], *(symmetric(row, terms[0][0].shape) for row in terms[1:])]

    def _mixed(self, eta: Array) -> list[Array]:
        triangles, shape = self.theta_triangles(eta), eta.shape[1:]
        return [
            np.reshape([symmetric(t[j], shape) for t in triangles], (len(triangles), *(2,) * j, *shape))
            for j in range(3)
        ]


def symmetric(entries: Sequence[Any], shape: tuple[int, ...]) -> Array:
    """The symmetric tensor whose entry with i indices of 1, and the others 0, is entries[i]."""
    order = len(entries) - 1
    tensor = np.empty((2**order, *shape))
    for index in range(2**order):
        tensor[index] = entries[index.bit_count()]
    return tensor.reshape((2,) * order + shape)


class Differentiated(Likelihood):
    """A likelihood with any number of predictors, from log_density(eta, theta) alone."""

    def __init__(self, log_density: Callable[[Any, Any], Array], theta: Array) -> None:
        self.function, self.theta = log_density, theta

    def _derivatives(self, eta: Array, order: int, *also: int) -> Array:
        count = len(eta)
        return derivatives(
            lambda x: self.function(x[:count], x[count:]), [*eta, *self.theta], count, order, also
        )

    def _orders(self, eta: Array, order: int) -> list[Array]:
        return [self._derivatives(eta, j) for j in range(order + 1)]

    @quiet
    def third(self, eta: Array) -> Array:
        return -self._derivatives(eta, 3)

    def _mixed(self, eta: Array) -> list[Array]:
        count, k = len(eta), len(self.theta)
        found = ([self._derivatives(eta, j, count + i) for i in range(k)] for j in range(3))
        return [np.reshape(terms, (k, *(count,) * j, *eta.shape[1:])) for j, terms in enumerate(found)]


class Rescaled(Likelihood):
    """The same likelihood when theta is on other scales; `slopes` is d (its theta) / d (ours)."""

    def __init__(self, inner: Likelihood, slopes: Array) -> None:
        self.inner, self.slopes = inner, slopes

    def _orders(self, eta: Array, order: int) -> list[Array]:
        return self.inner._orders(eta, order)

    def _mixed(self, eta: Array) -> list[Array]:
        return [(term.T * self.slopes[: len(term)]).T for term in self.inner._mixed(eta)]

    def part(self, index: int) -> Part | None:
        own = self.inner.part(index)
        return own and Part(own.rows, Rescaled(own.likelihood, self.slopes))

    def information(self, eta: Array) -> Array:
        return self.inner.information(eta)
