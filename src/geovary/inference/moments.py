"""Row-by-row distributions of linear combinations of the latent vector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.inference.numerics import small_matrices, tails
from geovary.inference.numerics.quadrature import gauss_hermite

_VALUES_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class Moments:
    """For each of n rows, a mixture of K normal distributions in P dimensions.

    rows: which of the rows asked for these are.
    weights: (K,), non-negative, summing to 1. thetas: (K, d), the hyperparameters of each component.
    means: (K, P, n). covariances: (K, P, P, n), or None when the components are the draws of a sampler.
    modes: (1, P, n), the values at the mode of x given the central theta; None for draws.
    skewness: (n,), that of each component, when P is 1 and it was asked for.
    sites: for the model's own rows, unless the family is quadratic, the slope at the mean (K, P, n) and the
        curvature (K, P, P, n) of the quadratic through which each component saw each row's likelihood.

    The summaries below are those of the first quantity.
    """

    rows: slice
    weights: Array
    thetas: Array
    means: Array
    covariances: Array | None = None
    modes: Array | None = None
    skewness: Array | None = None
    sites: tuple[Array, Array] | None = None

    @cached_property
    def mean(self) -> Array:
        return self.weights @ self.means[:, 0]

    @cached_property
    def sd(self) -> Array:
        spread = (self.means[:, 0] - self.mean) ** 2
        if self.covariances is not None:
            spread += self.covariances[:, 0, 0]
        return np.sqrt(self.weights @ spread)

    def quantile(self, probability: float) -> Array:
        if self.covariances is None:
            return np.quantile(self.means[:, 0], probability, axis=0)
        z = float(ndtri(probability))
        out = self.mean + self.sd * tails.skewed(z, self._shape)
        if len(self.weights) > 1:
            tails.solve(*self._mixture, self.sd, probability, out)
        return out

    def exceedance(self, threshold: float | Array) -> Array:
        """P(value > threshold)."""
        if self.covariances is None:
            return self.weights @ (self.means[:, 0] > threshold)
        out = np.zeros(self.means.shape[-1]) + threshold
        tails.upper_tail(*self._mixture, out)
        return out

    def nodes(self, order: int = 9) -> tuple[Array, Array]:
        """A quadrature rule for expectations: values (P, K, M, n) and weights (K, M) that sum to 1."""
        means = self.means.transpose(1, 0, 2)[:, :, None]
        if self.covariances is None:
            return means, self.weights[:, None]
        noise, weights = gauss_hermite(order, len(means))
        root = small_matrices.root(np.moveaxis(self.covariances, 0, 2))
        values = np.empty((len(means), len(self.weights), len(weights), means.shape[-1]))
        np.multiply(root[0, 0, :, None], tails.skewed(noise[:, :1], self._shape), out=values[0])
        np.matmul(noise, np.moveaxis(root[1:], 1, 2), out=values[1:])
        values += means
        return values, np.outer(self.weights, weights)

    def blocks(self, nodes: int) -> Iterator["Moments"]:
        """A few rows at a time, so that a value at so many nodes of each component stays in the processor's cache."""
        step, parts = max(16, _VALUES_AT_ONCE // (len(self.weights) * nodes)), range(self.means.shape[1])
        return (self.marginal(parts, slice(i, i + step)) for i in range(0, max(self.means.shape[2], 1), step))

    def marginal(self, parts: Sequence[int], rows: Array | slice = slice(None)) -> "Moments":
        """The distribution of only these quantities, in only these rows."""
        chosen, covariances = list(parts), self.covariances
        return replace(
            self,
            means=self.means[..., rows][:, chosen],
            covariances=None if covariances is None else covariances[..., rows][:, chosen][:, :, chosen],
            modes=None,
            skewness=None if self.skewness is None else self.skewness[rows],
            sites=None,
        )

    @cached_property
    def _shape(self) -> Array:
        return tails.shape(np.zeros(self.means.shape[-1]) if self.skewness is None else self.skewness)

    @cached_property
    def _mixture(self) -> tuple[Array, Array, Array, Array]:
        assert self.covariances is not None
        sds = np.sqrt(np.maximum(self.covariances[:, 0, 0], 1e-200))
        return self.weights, self.means[:, 0].ravel(), sds.ravel(), self._shape
