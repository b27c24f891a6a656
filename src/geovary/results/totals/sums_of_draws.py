"""Weighted sums of the expected response over the cells of a grid, for draws of the latent vector."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from geovary.arrays import Array, Sparse
from geovary.families.family import Family
from geovary.results.tabulation.grouping import summing
from geovary.sparse.products import Multiplier

DRAWS = 1000
# Cells times draws held at once.
_BATCH = 500_000
_LARGEST_PREDICTOR = 150.0


def bounded(family: Family, eta: Array) -> Array:
    """Clips predictors in place, so that a mean and its square stay finite and above zero."""
    for link, one in zip(family.links, eta, strict=True):
        if link != "identity":
            # The probit's tail falls as exp(-eta^2 / 2).
            limit = _LARGEST_PREDICTOR if link != "probit" else np.sqrt(2 * _LARGEST_PREDICTOR)
            np.clip(one, -limit, limit, out=one)
    return eta


@dataclass(frozen=True, eq=False)
class Sums:
    """Sum j of period t is the sum over its cells i of weights[j, i] * mean[i] ** powers[j].

    The cells' predictors are offset[p] + matrices[p] @ x. Weights are not negative. `hypers` counts the family's.
    """

    family: Family
    hypers: int
    matrices: tuple[Sparse, ...]
    offset: Array
    period: Array
    weights: Array
    powers: tuple[int, ...]

    @cached_property
    def periods(self) -> int:
        return int(self.period.max()) + 1

    @cached_property
    def log_parts(self) -> list[int]:
        """The predictors eta for which the mean is proportional to exp(eta)."""
        return [p for p in self.family.log_parts if p in self.family.mean_parts]

    @cached_property
    def cells_by_period(self) -> list[Array]:
        return np.split(np.argsort(self.period, kind="stable"), np.cumsum(np.bincount(self.period))[:-1])

    @cached_property
    def _stacked(self) -> Multiplier:
        return Multiplier(vstack(self.matrices, format="csr"))

    @cached_property
    def _adders(self) -> list[Multiplier]:
        return self.adders(slice(None))

    def adders(self, cells: Array | slice) -> list[Multiplier]:
        """For each sum, what adds up these cells by period."""
        return [Multiplier(summing(self.period[cells], w[cells], self.periods)) for w in self.weights]

    def matrices_by_period(self) -> list[Sparse]:
        """For each period, its cells' rows of each predictor in turn."""
        return [vstack([m[cells] for m in self.matrices], format="csr") for cells in self.cells_by_period]

    def of_periods(self, periods: Array) -> "Sums":
        """The sums of these periods alone, which are in increasing order."""
        if len(periods) == self.periods:
            return self
        cells = np.flatnonzero(np.isin(self.period, periods))
        return replace(
            self,
            matrices=tuple(matrix[cells] for matrix in self.matrices),
            offset=self.offset[:, cells],
            period=np.searchsorted(periods, self.period[cells]),
            weights=self.weights[:, cells],
        )

    def with_further(self, weights: Array) -> "Sums":
        """These sums, followed by one of the means for each row of the weights."""
        return replace(
            self, weights=np.vstack([self.weights, weights]), powers=self.powers + (1,) * len(weights)
        )

    def at(self, x: Array, theta: Array) -> Array:
        """The J sums of T periods, (J, T, m), for m draws x (m, size) and theta (m, d)."""
        runs = self.predictors(np.ascontiguousarray(x.T), len(x))
        return np.concatenate([self.added(self.means(eta, theta[some])) for some, eta in runs], axis=2)

    def log_gradients(self, x: Array, theta: Array) -> tuple[Array, list[Sparse]]:
        """At one x, each cell's mean, and each predictor's part of the gradient of its log, (cells, size)."""
        eta = bounded(self.family, self.offset + [matrix @ x for matrix in self.matrices])
        own = theta[: self.hypers]
        means, slopes = self.family.mean(eta, own), self.family.mean_derivatives(eta, own)[0]
        pairs = zip(slopes / np.maximum(means, 1e-300), self.matrices, strict=True)
        return means, [csr_array(diags_array(slope) @ matrix) for slope, matrix in pairs]

    def predictors(self, x: Array, m: int) -> Iterator[tuple[slice, Array]]:
        """Runs of the first m of the draws x (size, ...), each with its predictors (P, cells, draws)."""
        step = 16 * max(_BATCH // (16 * len(self.period)), 1)
        for some in (slice(start, min(start + step, m)) for start in range(0, m, step)):
            eta = self._stacked.times(x, some).reshape(*self.offset.shape, -1)
            if self.offset.any():
                eta += self.offset[:, :, None]
            yield some, eta

    def means(self, eta: Array, theta: Array) -> Array:
        """From predictors (P, cells, m), which it clips in place, to means (cells, m)."""
        return self.family.mean(bounded(self.family, eta), theta.T[: self.hypers])

    def added(self, means: Array, adders: list[Multiplier] | None = None) -> Array:
        """The sums (J, T, m) from the means of all the cells, or of those that the `adders` are for."""
        pairs = zip(adders or self._adders, self.powers, strict=True)
        return np.array([adder.times(means if power == 1 else means**power) for adder, power in pairs])
