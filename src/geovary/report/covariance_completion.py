"""A sparse stand-in for a dense covariance: its completion of greatest entropy on a chordal graph.

Eliminate the places in turn. Each is regressed on the later places that it is then joined to:

    x[i] = sum over j in later(i) of weight[i, j] x[j] + sd[i] z[i]

That reproduces the covariance exactly on every joined pair, and on all pairs for a Markov field on the graph.
"""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from geovary.arrays import Array, Sparse
from geovary.sparse.ordering import elimination_order

_AT_ONCE = 1 << 22
_FAR_PAIRS, _NEAR_ENOUGH = 24, 0.02
# What is left of the shared level, as a share of the rest of a place's variance.
_LEVELS_LEFT = (0.0, 0.1, 0.3)


@dataclass(frozen=True)
class ChordalPattern:
    """Places are numbered by their rank in `order`. Place i is joined to later[starts[i] : starts[i + 1]]."""

    order: Array
    starts: Array
    later: Array

    @classmethod
    def of(cls, graph: Sparse, hubs: int) -> Self:
        """The last `hubs` places are joined to all. They carry what the graph misses, such as a link between pieces."""
        size = graph.shape[0]
        graph = sparse.csr_array(graph + sparse.eye_array(size))
        order = elimination_order(graph, sparse.csr_array((0, size)))
        upper = sparse.triu(graph[order][:, order], 1, format="csr")
        joined = [set(row.tolist()) for row in np.split(upper.indices, upper.indptr[1:-1])]
        for place, others in enumerate(joined):
            others.update(range(place + 1, size)[-hubs:])
            if others:
                joined[min(others)] |= others - {min(others)}
        later = np.array([other for others in joined for other in sorted(others)], dtype=np.intp)
        return cls(order, np.cumsum([0, *map(len, joined)]), later)

    @cached_property
    def earlier(self) -> Array:
        return np.repeat(np.arange(len(self.order)), np.diff(self.starts))

    @cached_property
    def pairs(self) -> Array:
        """(2, m): the joined pairs, then a few of any two places, on which a completion is tried."""
        size, rng = len(self.order), np.random.default_rng(0)
        first = rng.integers(size, size=_FAR_PAIRS)
        second = (first + rng.integers(1, size, size=_FAR_PAIRS)) % size
        return np.hstack([[self.earlier, self.later], [first, second]])

    def covariances(self, variances: Array) -> tuple[Array, Array]:
        """Each place's variance and each pair's covariance, from the variances of places and then of contrasts."""
        own, apart = np.split(np.maximum(variances, 0), [len(self.order)])
        return own, (own[self.pairs].sum(axis=0) - apart) / 2

    def fitted(self, variances: Array) -> tuple[Array, Array]:
        """The weights and sds that give the best contrasts, from the variances of places and then of contrasts.

        A level that all places share changes no contrast, but it does change the completion. Summing to zero makes
        that level negative, and confounding with a global slope makes it large, so several are tried.
        """
        own, shared = self.covariances(variances)
        shared, wanted = shared[: len(self.later)], np.sqrt(np.maximum(variances[-_FAR_PAIRS:], 1e-300))
        far = float(np.median(shared[self.later == len(own) - 1]))
        levels = [share * (own.mean() - far) - far for share in _LEVELS_LEFT] if far > 0 else []
        found = []
        for level in [max(0.0, -far), *(level for level in levels if level < 0)]:
            factor = self.complete(own + level, shared + level)
            found.append(
                (np.max(np.abs(self._far_sds(*factor) - wanted) / (wanted + 1e-3 * wanted.max())), factor)
            )
            if found[-1][0] < _NEAR_ENOUGH:
                break
        return min(found, key=itemgetter(0))[1]

    def _far_sds(self, weights: Array, sds: Array) -> Array:
        size, ends = len(self.order), self.pairs[:, -_FAR_PAIRS:]
        contrasts = np.zeros((size, _FAR_PAIRS))
        contrasts[ends, range(_FAR_PAIRS)] = [[1], [-1]]
        regressions = sparse.csc_array((-weights, self.later, self.starts), shape=(size, size))
        shares = spsolve_triangular(regressions + sparse.eye_array(size), contrasts, unit_diagonal=True)
        return np.linalg.norm(shares * sds[:, None], axis=0)

    def complete(self, variances: Array, covariances: Array) -> tuple[Array, Array]:
        """The weights and sds, from each place's variance and the covariance of each joined pair."""
        values = np.append(covariances, variances * (1 + 1e-9) + 1e-300)
        weights, left = np.zeros(len(covariances)), variances.copy()
        for places, entries, among in self._blocks:
            found = np.linalg.solve(values[among], covariances[entries][..., None])[..., 0]
            weights[entries] = found
            left[places] -= (found * covariances[entries]).sum(axis=1)
        return weights, np.sqrt(np.maximum(left, 0))

    @cached_property
    def _blocks(self) -> list[tuple[Array, Array, Array]]:
        """Places with as many later ones: their entries, and where the covariances among those later ones are."""
        size, lengths, blocks = len(self.order), np.diff(self.starts), []
        keys = self.earlier * size + self.later
        for length in np.unique(lengths[lengths > 0]):
            alike, (low, high) = np.flatnonzero(lengths == length), np.triu_indices(length, 1)
            for places in np.array_split(alike, 1 + len(alike) * length**2 // _AT_ONCE):
                entries = self.starts[places, None] + np.arange(length)
                others = self.later[entries]
                among = np.empty((len(places), length, length), dtype=np.int32)
                among[:, low, high] = among[:, high, low] = np.searchsorted(
                    keys, others[:, low] * size + others[:, high]
                )
                among[:, range(length), range(length)] = len(keys) + others
                blocks.append((places, entries, among))
        return blocks
