"""Joining a graph's nodes into ever larger compact groups, and fields that have one value for each group."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.fields.structure import Structure


def merges(adjacency: Sparse) -> Iterator[tuple[Array, Array]]:
    """Rounds of merging, until each connected piece is one group. The result depends on the graph alone.

    A group is named by its lowest node. Each round gives the groups that are kept and those that join them,
    the most closely linked pairs first. Two groups merge when each has no closer link than the other.
    """
    edges = sparse.triu(adjacency, 1, format="coo")
    n = adjacency.shape[0]
    first, second, links = edges.row.astype(np.int64), edges.col.astype(np.int64), np.ones(edges.nnz)
    sizes = np.ones(n)
    while len(first):
        both = sizes[first] + sizes[second]
        # Ties are broken by a scramble of the names: in their own order a lattice would merge one pair a round.
        scramble = (first * 2654435761 + second * 40503) ** 2 % 1000003
        order = np.lexsort((second, first, scramble, -links / (both * both * both)))
        first, second, links = first[order], second[order], links[order]
        rank, best = np.arange(len(first)), np.full(n, len(first))
        np.minimum.at(best, first, rank)
        np.minimum.at(best, second, rank)
        mutual = (best[first] == rank) & (best[second] == rank)
        kept, joined = first[mutual], second[mutual]
        yield kept, joined
        sizes[kept] += sizes[joined]
        name = np.arange(n)
        name[joined] = kept
        low, high = np.minimum(name[first], name[second]), np.maximum(name[first], name[second])
        pairs, which = np.unique((low * n + high)[low != high], return_inverse=True)
        (first, second), links = np.divmod(pairs, n), np.bincount(which, links[low != high])


def regions(adjacency: Sparse, count: int) -> Sparse:
    """(nodes, regions): 1 where a node lies in the region. There are `count`, or one for each piece if that is more."""
    n = left = adjacency.shape[0]
    group = np.arange(n)
    for kept, joined in merges(adjacency):
        if left <= count:
            break
        name = np.arange(n)
        name[joined[: left - count]] = kept[: left - count]
        group, left = name[group], max(left - len(kept), count)
    group = np.unique(group, return_inverse=True)[1]
    return sparse.csr_array((np.ones(n), group, np.arange(n + 1)), shape=(n, group.max() + 1))


class Coarse(Structure):
    """A field on a few regions or vertices, carried to all the places by `spread`, (places, its own levels)."""

    def __init__(self, field: Structure, spread: Sparse) -> None:
        self._field, self._spread, self.hypers = field, spread, field.hypers
        self._hold(field.matrices, field.constraints, sparse.csr_array(spread @ field.basis))
        self.rank = field.rank

    @cached_property
    def parts(self) -> dict[str, Sparse]:
        return {name: sparse.csr_array(self._spread @ basis) for name, basis in self._field.parts.items()}

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        return self._field.derived(theta)

    def weights(self, theta: Array) -> tuple[Array, Array]:
        return self._field.weights(theta)

    def log_determinant(self, theta: Array) -> float:
        return self._field.log_determinant(theta)

    def log_determinant_gradient(self, theta: Array) -> Array:
        return self._field.log_determinant_gradient(theta)

    def flow(self, theta: Array, x: Array) -> Array:
        return self._field.flow(theta, x)
