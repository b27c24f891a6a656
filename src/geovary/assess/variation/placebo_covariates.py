"""Placebo covariates: as smooth, persistent and uneven as a real one, but unrelated to anything.

The covariate is written in an orthonormal basis, of contrasts between ever larger groups of neighbours (Haar
wavelets) times cosines in time. Each coefficient keeps its size and gets a random sign.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft

from geovary.arrays import Array, Sparse
from geovary.assess.observed.places import places
from geovary.fields.spatial.aggregation import merges
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.sparse.kernel import Floats, FloatsOut, Ints, kernel

_CHUNK_VALUES = 4_000_000
# For a series up to this long, a product with the transform's matrix is quicker than the fast transform.
_SHORT_SERIES = 64


class Basis:
    """An orthonormal basis for the observed rows, which does not depend on their order.

    `unit` numbers each row's observation, as `observations` does: the copies of a row are one observation.
    The basis is orthonormal under the rows' `weights`.
    """

    def __init__(
        self, place: Array, period: Array, unit: Array, adjacency: Sparse, weights: Array | None = None
    ) -> None:
        self.unit, self._weights = unit, np.ones(len(unit)) if weights is None else weights
        self._sizes = np.bincount(unit, self._weights)
        self._roots, n = np.sqrt(self._sizes), len(self._sizes)
        row = np.unique(unit, return_index=True)[1]
        group, period = place[row].astype(np.int64), period[row]
        self._rotations: list[tuple[Array, Array, Array, Array]] = []

        # Observations in one place and period are paired off, until one value stands for them all.
        cell, active = group * (period.max() + 1) + period, np.arange(n)
        while (paired := _first_of_pairs(cell[active])).any():
            first = np.flatnonzero(paired)
            self._rotate(active[first], active[first + 1])
            active = np.delete(active, first + 1)

        # Then neighbouring groups are, in each period that both have. Each pair of groups gives a series in time.
        series, count = np.arange(n), adjacency.shape[0]
        for kept, joined in _all_merges(adjacency):
            name = np.arange(count)
            name[joined] = kept
            was = group[active]
            group[active] = name[was]
            order = np.lexsort((was, period[active], group[active]))
            active, was = active[order], was[order]
            first = np.flatnonzero(_first_of_pairs(group[active] * (period.max() + 1) + period[active]))
            self._rotate(active[first], active[first + 1])
            series[active[first + 1]] = n + was[first + 1]
            active = np.delete(active, first + 1)
        series[active] = -1
        order = np.lexsort((period, series))
        _, starts, lengths = np.unique(series[order], return_index=True, return_counts=True)
        self._series = [
            order[starts[lengths == length] + np.arange(length)[:, None]]
            for length in np.unique(lengths[lengths > 1])
        ]

    def _rotate(self, first: Array, second: Array) -> None:
        total = self._sizes[first] + self._sizes[second]
        cosine, sine = (np.sqrt(self._sizes[side] / total) for side in (first, second))
        self._rotations.append((first, second, cosine, sine))
        self._sizes[first] = total

    def coefficients(self, values: Array) -> Array:
        """The coefficients in this basis of a vector with one value for each row."""
        found = (np.bincount(self.unit, values * self._weights) / self._roots)[:, None]
        for rotation in self._rotations:
            _reflect_pairs(found.ravel(), 1, *rotation)
        for series in self._series:
            found[series] = _reflect_trend(fft.dct(found[series], axis=0, norm="ortho"))
        return found[:, 0]

    def values(self, coefficients: Array) -> Array:
        """The rows (n, k) that have these coefficients, which are overwritten."""
        for series in self._series:
            coefficients[series] = _from_cosines(coefficients[series])
        coefficients = np.ascontiguousarray(coefficients)
        for rotation in reversed(self._rotations):
            _reflect_pairs(coefficients.ravel(), coefficients.shape[1], *rotation)
        coefficients /= self._roots[:, None]
        return coefficients[self.unit]

    def placebos(self, covariate: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Centred placebos, (rows, k) at a time."""
        coefficients = self.coefficients(covariate - np.average(covariate, weights=self._weights))
        step = max(_CHUNK_VALUES // len(covariate), 1)
        for start in range(0, count, step):
            signs = 2 * rng.integers(2, size=(min(step, count - start), len(coefficients)), dtype=np.int8) - 1
            values = self.values(np.multiply(signs.T, coefficients[:, None], order="C"))
            values -= self._weights @ values / self._weights.sum()
            yield values


@cached
def basis_of(fit: FittedModel) -> Basis:
    where = places(fit)
    unit, separate, design = _numbering(fit)
    if (separate > 1).any():
        # A row that is a tally has one covariate for all its observations, and so must share its placebo with the
        # tallies of the other responses. Else a placebo would tell the responses apart, as no covariate can.
        first = np.full(design.max() + 1, unit.max())
        np.minimum.at(first, design, unit)
        tallied = np.bincount(design, separate > 1)[design] > 0
        unit = np.unique(np.where(tallied, first[design], unit), return_inverse=True)[1]
    return Basis(where.place, where.period, unit, where.graph, fit.posterior.model.response.weights)


def observations(fit: FittedModel) -> Array:
    """A number for each observed row, which its copies share. The order is by place, by period, and then random.

    Counts that tie are copies only if no row with the same place, period and covariates differs from them.
    """
    return _numbering(fit)[0]


def separate_observations(fit: FittedModel) -> Array:
    """How many observations each row stands for: its weight if it is a tally of counts that tie, and otherwise 1."""
    return _numbering(fit)[1]


@cached
def _numbering(fit: FittedModel) -> tuple[Array, Array, Array]:
    """`observations`, `separate_observations`, and a number shared by rows that differ in their response alone."""
    where, latent = places(fit), fit.posterior.model
    weights = np.zeros(latent.size)
    weights[: latent.n_fixed] = np.sqrt(np.arange(2, latent.n_fixed + 2))
    columns = [np.round(sum(matrix @ weights for matrix in latent.matrices), 8), latent.offset.sum(axis=0)]
    columns += latent.response.inputs.values()
    keys = np.array([latent.response.values, *columns, where.period, where.place])
    order = np.lexsort(keys)
    changes = np.diff(keys[:, order], axis=1, prepend=np.nan) != 0
    new_design, new = changes[1:].any(axis=0), changes.any(axis=0)
    design, back = np.cumsum(new_design) - 1, order.argsort()
    tied = latent.family.discrete | (keys[0, order] == 0) | latent.response.censored[order]
    tied &= np.bincount(design, new)[design] > 1
    new |= tied
    unit, cell = np.cumsum(new) - 1, np.cumsum(changes[-2:].any(axis=0))[new]
    shuffled = np.lexsort((np.random.default_rng(0).random(len(cell)), cell)).argsort()
    return (
        shuffled[unit][back],
        np.where(tied[back], np.maximum(latent.response.counts, 1), 1.0),
        design[back],
    )


def _all_merges(adjacency: Sparse) -> Iterator[tuple[Array, Array]]:
    """The pairs of groups to merge in each round: first neighbours, and then the graph's separate pieces."""
    left = np.ones(adjacency.shape[0], bool)
    for kept, joined in merges(adjacency):
        left[joined] = False
        yield kept, joined
    pieces = np.flatnonzero(left)
    while len(pieces) > 1:
        yield pieces[: len(pieces) - 1 : 2], pieces[1::2]
        pieces = pieces[::2]


def _first_of_pairs(keys: Array) -> Array:
    """Pairs off equal keys, which are sorted, and marks the first of each pair."""
    same = keys[1:] == keys[:-1]
    positions = np.arange(len(keys))
    rank = positions - np.maximum.accumulate(np.where(np.r_[True, ~same], positions, 0))
    return np.r_[same, False] & (rank % 2 == 0)


@kernel
def _reflect_pairs(
    values: FloatsOut, width: int, first: Ints, second: Ints, cosine: Floats, sine: Floats
) -> None:
    """Turns pairs of rows, each `width` long, into their scaled sum and difference, or back."""
    for pair in range(len(first)):
        upper, lower = values[first[pair] * width :], values[second[pair] * width :]
        for k in range(width):
            a, b = upper[k], lower[k]
            upper[k], lower[k] = cosine[pair] * a + sine[pair] * b, sine[pair] * a - cosine[pair] * b


def _from_cosines(cosines: Array) -> Array:
    """The series, along the first axis, that have these coefficients."""
    short = len(cosines) <= _SHORT_SERIES
    series = fft.idct(
        _reflect_trend(np.eye(len(cosines))[:, :, None] if short else cosines), axis=0, norm="ortho"
    )
    return np.tensordot(series[:, :, 0], cosines, 1) if short else series


def _reflect_trend(cosines: Array) -> Array:
    """Makes the first cosine a straight line, or back, so that a trend is one coefficient and stays a trend."""
    normal = _trend_normal(len(cosines))
    return cosines - 2 * normal[:, None, None] * np.tensordot(normal, cosines, 1)


@cache
def _trend_normal(length: int) -> Array:
    line = fft.dct((length - 1) / 2 - np.arange(length), norm="ortho")
    normal = line / np.linalg.norm(line) + np.eye(1, length, 1)[0]
    return normal / np.linalg.norm(normal)
