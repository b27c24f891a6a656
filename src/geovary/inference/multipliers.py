"""Predictors whose matrices depend on the hyperparameters, as those with a loading or a threshold do.

Such a matrix is A(theta) = B T(theta). B is constant, and each entry of T x is one entry of x times a multiplier.
A loading multiplies every entry of a field. A threshold multiplies one coefficient by its curve at each knot.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.parameters.hyper import Hyper

# Takes k hyperparameters on their internal scale; gives m multipliers and their derivatives (k, m).
MultiplierFunction: TypeAlias = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Entry i of T x is values[which[i]] * x[sources[i]], where values[0] is 1.

    expanded: B, for each predictor.
    functions: they give the other values in turn, each from the hyperparameters at these positions of `hypers`.
    reference: the values of `hypers`, on their internal scale, at which a model holds its `matrices`.
    thresholds: for the position in `hypers` of each threshold, internal values that span its covariate.
    cornered: the positions of those at which the multipliers have corners.
    loadings: for each shared field, the positions of its loadings.
    """

    expanded: tuple[Sparse, ...]
    sources: Array
    which: Array
    hypers: tuple[Hyper, ...]
    functions: tuple[tuple[MultiplierFunction, Array], ...]
    reference: Array
    thresholds: Mapping[int, Array]
    cornered: tuple[int, ...]
    loadings: tuple[tuple[int, ...], ...]

    def __call__(self, theta: Array) -> tuple[Array, Array]:
        """The values (m,) and their derivatives (k, m), at the k internal values of `hypers`."""
        found = [function(theta[own]) for function, own in self.functions]
        values = np.concatenate([np.ones(1), *(part for part, _ in found)])
        slopes, start = np.zeros((len(self.hypers), len(values))), 1
        for (_, own), (part, part_slopes) in zip(self.functions, found, strict=True):
            slopes[own, start : start + len(part)] = part_slopes
            start += len(part)
        return values, slopes

    def matrices(self, theta: Array, size: int) -> tuple[Sparse, ...]:
        """A for each predictor, where x has this size."""
        values = self(theta)[0]
        return tuple(VaryingMatrix(matrix, self, slice(0, size)).at(values) for matrix in self.expanded)


class VaryingMatrix:
    """Some columns of B T, whose stored entries are linear in the multipliers. An entry that is zero stays stored."""

    def __init__(self, expanded: Sparse, multipliers: Multipliers, columns: slice) -> None:
        n, width = expanded.shape[0], columns.stop - columns.start
        rows = np.repeat(np.arange(n), np.diff(expanded.indptr))
        targets = multipliers.sources[expanded.indices] - columns.start
        inside = (targets >= 0) & (targets < width)
        cells, entry = np.unique(rows[inside] * width + targets[inside], return_inverse=True)
        starts = np.searchsorted(cells, np.arange(n + 1) * width)
        self._pattern = sparse.csr_array((np.ones(len(cells)), cells % max(width, 1), starts), (n, width))
        which, weights = multipliers.which[expanded.indices[inside]], expanded.data[inside]
        self._constant = np.bincount(entry, weights * (which == 0), len(cells)).astype(float, copy=False)
        moving = np.flatnonzero(which)
        # One term for each entry of B that has a multiplier: the stored entry that it adds to, and its place there.
        self._entry, self._which, self._weights = entry[moving], which[moving], weights[moving]
        self.rows, self.columns = rows[inside][moving], targets[inside][moving]

    def at(self, values: Array) -> Sparse:
        """The matrix for these multipliers. Their derivatives give its derivative."""
        matrix = copy(self._pattern)
        matrix.data = values[0] * self._constant
        matrix.data += np.bincount(self._entry, self._weights * values[self._which], len(self._constant))
        return matrix

    def of_terms(self, stored: Array) -> Array:
        """From a number for each stored entry to one for each of `rows` and `columns`."""
        return stored[self._entry]

    def chain(self, slopes: Array, derivatives: Array) -> Array:
        """A function's derivatives in theta, from the multipliers' and its own at `rows` and `columns`."""
        return slopes @ np.bincount(self._which, self._weights * derivatives, slopes.shape[1])
