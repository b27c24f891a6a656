"""Row-by-row distributions of linear combinations of the latent vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geovary.arrays import Array


@dataclass(frozen=True, eq=False)
class Moments:
    """For each of n rows, a mixture of K normal distributions in P dimensions.

    rows: which of the rows asked for these are.
    weights: (K,), non-negative, summing to 1. thetas: (K, d), the hyperparameters of each component.
    means: (K, P, n). covariances: (K, P, P, n), or None when the components are the draws of a sampler.
    modes: (K, P, n), where each component's likelihood was expanded; None for draws.
    skewness: (n,), that of each component, when P is 1 and it was asked for.

    The summaries below are those of the first quantity.
    """

    rows: slice
    weights: Array
    thetas: Array
    means: Array
    covariances: Array | None = None
    modes: Array | None = None
    skewness: Array | None = None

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
        raise NotImplementedError

    def exceedance(self, threshold: float | Array) -> Array:
        """P(value > threshold)."""
        raise NotImplementedError

    def nodes(self, order: int = 9) -> tuple[Array, Array]:
        """A quadrature rule for expectations: values (P, K, M, n) and weights (K, M) that sum to 1."""
        raise NotImplementedError
