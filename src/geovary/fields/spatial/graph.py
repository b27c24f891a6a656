"""What the fields on one map have in common."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geovary.arrays import Array, Sparse
from geovary.fields.spatial.pencil import Pencil
from geovary.fields.structure import Structure, diagonal
from geovary.sparse import Factor
from geovary.sparse.tree import running_total


@dataclass(frozen=True)
class Spread:
    """The variances and determinant that the pseudo-inverse of a graph's Laplacian gives.

    variances: its diagonal, 0 on an island. typical: their geometric mean in each piece, 1 for an island.
    log_determinant: the sum of the logs of the Laplacian's positive eigenvalues.
    """

    variances: Array
    typical: Array
    log_determinant: float


class Graph:
    """Areas and their neighbours, from a symmetric matrix of non-negative weights with a zero diagonal.

    piece: each area's connected piece. sizes: the number of areas in each.
    counts: how many of the map's own areas each stands for, which is 1 unless it is a region. totals: by piece.
    degree: each area's total weight, but 1 on an island, which makes it N(0, 1) in every field.
    built: the structures made from this graph so far, so that fields share them.
    """

    def __init__(self, adjacency: Sparse, counts: Array | None = None) -> None:
        self.adjacency = sparse.csr_array(adjacency, dtype=float, copy=True)
        self.adjacency.eliminate_zeros()
        self.size = self.adjacency.shape[0]
        _, self.piece = connected_components(self.adjacency, directed=False)
        self.sizes = np.bincount(self.piece)
        self.counts = np.ones(self.size) if counts is None else counts
        self.totals = np.bincount(self.piece, self.counts)
        self.island = self.sizes[self.piece] == 1
        self.degree = np.where(self.island, 1.0, self.adjacency @ np.ones(self.size))
        self.built: dict[Hashable, Structure] = {}

    @cached_property
    def pencil(self) -> Pencil:
        """The pencil of the degree and adjacency matrices."""
        return Pencil((diagonal(self.degree), self.adjacency))

    def shifted_laplacian(self, shift: Array) -> Factor:
        """The factor of D - W + diag(shift)."""
        values = self.pencil.values[0] - self.pencil.values[1]
        values[self.pencil.analysis.diagonal] += shift
        return self.pencil.analysis.factor(values)

    def _piece_means(self, values: Array) -> Array:
        return np.bincount(self.piece, values) / self.sizes

    @cached_property
    def spread(self) -> Spread:
        # With one area of each piece pinned the inverse exists, and centring it gives the pseudo-inverse.
        pinned = np.unique(self.piece, return_index=True)[1][self.sizes > 1]
        pins = np.zeros(self.size)
        pins[pinned] = self.degree[pinned]
        factor = self.shifted_laplacian(pins)
        row_means = factor.solve(1 / self.sizes[self.piece])
        variances = factor.inverse()[self.pencil.analysis.diagonal]
        variances = variances - 2 * row_means + self._piece_means(row_means)[self.piece]
        variances[self.island] = 0
        typical = np.exp(self._piece_means(np.log(variances + self.island)))
        # The matrix-tree theorem.
        log_determinant = factor.log_determinant - np.log(pins[pinned]).sum() + np.log(self.sizes).sum()
        return Spread(variances, typical, float(log_determinant))

    def levelled_pieces(self) -> Array:
        """The pieces that can have a level added: not the largest, nor an island, which is one already."""
        return np.flatnonzero((self.totals > 1) & (np.arange(len(self.totals)) != self.totals.argmax()))

    def members(self, pieces: Array) -> Sparse:
        """(len(pieces), size): 1 where an area lies in the piece. The pieces are in rising order."""
        chosen = np.zeros(len(self.sizes), bool)
        chosen[pieces] = True
        areas = np.argsort(self.piece, kind="stable")
        areas = areas[chosen[self.piece[areas]]]
        entries = np.ones(len(areas)), areas, running_total(self.sizes[pieces])
        return sparse.csr_array(entries, shape=(len(pieces), self.size))
