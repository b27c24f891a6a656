"""What can be known of a factorisation from the pattern alone."""

import threading
import zlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.sparse import symbolic, threads
from geovary.sparse.dissection import OPERATIONS_PER_SEARCH, USES_IN_A_FIT
from geovary.sparse.factor import Factor, FactorLayout
from geovary.sparse.ordering import choices_of_last, elimination_order
from geovary.sparse.patterns import bordered_pattern, compressed, coordinates, ones_at
from geovary.sparse.schedule import Schedule
from geovary.sparse.tree import Tree

_LAYING_OUT = threading.Lock()
_PAIRS_AT_ONCE = 5_000


class Ordering(NamedTuple):
    """An order of elimination, with the size and checksums of the pattern for which it was found."""

    key: tuple[int, ...]
    order: Array


class Analysis:
    """Prepares to factor any symmetric H with this pattern, on the space {x: constraints @ x = 0}.

    A matrix is passed as a vector with one value per stored entry: one triangle, and the diagonal.
    No two constraints may share a column, and each needs at least two.
    `hubs` marks nodes that may be cheaper to eliminate last, such as a field that ties the periods together.
    `known` is the `ordering` of another analysis. If that had the same pattern, it spares the search for one.
    `uses` is about how many matrices will be factored. The search is as thorough as they can repay.
    """

    def __init__(
        self,
        pattern: Sparse,
        constraints: Sparse | None = None,
        hubs: Array | None = None,
        known: Ordering | None = None,
        uses: int = USES_IN_A_FIT,
    ) -> None:
        pattern = pattern.tocsr()
        self.size = n = int(pattern.shape[0])
        constraints = sparse.csr_array((0, n)) if constraints is None else constraints.tocsr()
        self.n_constraints = m = int(constraints.shape[0])
        owners, members, weights = coordinates(constraints)
        bordered = bordered_pattern(pattern, constraints)
        self._graph = compressed(bordered)
        # A row's columns are in no order, so they are summed.
        squares = np.add.reduceat(np.square(self._graph[1]), self._graph[0][:-1])
        key, sign = (
            (n, m, zlib.crc32(self._graph[0].data), zlib.crc32(squares.data)),
            np.repeat([1.0, -1.0], [n, m]),
        )
        if known is not None and known.key == key:
            self.tree, order = Tree(*self._graph, known.order, sign), known.order
        else:
            self.tree, order = self._cheapest_tree(bordered, constraints, hubs, sign, uses)
        self.ordering = Ordering(key, order)

        self._starts, self._indices = np.zeros(n + m + 2, np.int64), np.empty(bordered.nnz, np.int64)
        symbolic.lower_triangle(*self._graph, self.tree.order, self.tree.place, self._starts, self._indices)
        self._starts, self._indices = self._starts[:-1], self._indices[: self._starts[-1]].copy()
        self.n_entries = len(self._indices)
        self._layout: FactorLayout | None = None
        self.diagonal = self._starts[self.tree.place[:n]]
        self._border = self.positions(n + owners, members)
        # Rows of length 1 make the determinant that of H in an orthonormal basis of the constrained space.
        self._border_values = weights / np.sqrt(np.bincount(owners, weights**2))[owners]

    def _cheapest_tree(
        self, bordered: Sparse, constraints: Sparse, hubs: Array | None, sign: Array, uses: int
    ) -> tuple[Tree, Array]:
        trees, orders = [], []
        for last in choices_of_last(bordered, hubs):
            orders.append(elimination_order(bordered, constraints, last, uses))
            trees.append(Tree(*self._graph, orders[-1], sign))
            if uses * trees[-1].operations.sum() < OPERATIONS_PER_SEARCH * bordered.nnz:
                break  # another ordering would cost more than it could save
            if len(trees) > 1 and trees[-1].cost > trees[0].cost:
                break  # the choices that follow differ little from this one
        return min(zip(trees, orders, strict=True), key=lambda pair: pair[0].cost)

    @cached_property
    def operations(self) -> float:
        """Floating-point operations in one factorisation."""
        return float(self.tree.operations.sum())

    @cached_property
    def factor_bytes(self) -> int:
        return 8 * int(self.tree.panel_start[-1])

    @cached_property
    def workspace_bytes(self) -> int:
        return 8 * (
            Schedule(self.tree, 1).update_size + 3 * int(np.diff(self.tree.panel_start).max(initial=0))
        )

    @cached_property
    def multiplicity(self) -> Array:
        """How often each stored entry stands in the whole matrix."""
        count = np.full(self.n_entries, 2, np.int8)
        count[self.diagonal], count[self._border] = 1, 0
        return count

    def positions(self, rows: Array, columns: Array) -> Array:
        """Where each entry is stored, or -1."""
        found = np.empty(len(rows), np.int64)
        symbolic.find_entries(
            self._starts, self._indices, self.tree.place[rows], self.tree.place[columns], found
        )
        return found

    def pair_positions(self, starts: Array, indices: Array, rows: Array, count: int) -> tuple[Array, Array]:
        """Where the `count` pairs within these rows of a compressed matrix are stored, and which rows have all."""
        found, missing = np.zeros(count, np.uint32), np.zeros(len(rows), np.int64)
        symbolic.find_pairs(
            self._starts, self._indices, starts, self.tree.place[indices], rows, found, missing
        )
        return found, missing == 0

    def entries(self) -> tuple[Array, Array, Array]:
        """The position, row and column of each of H's stored entries."""
        held = np.flatnonzero(self.multiplicity)
        columns = np.repeat(self.tree.order, np.diff(self._starts))
        return held, self.tree.order[self._indices[held]], columns[held]

    def pattern(self) -> Sparse:
        """H's, in both triangles."""
        _, rows, columns = self.entries()
        return ones_at(np.concatenate([rows, columns]), np.concatenate([columns, rows]), self.size)

    def bilinear(self, values: Array, left: Sparse, i: Array, right: Sparse, j: Array) -> Array:
        """left[i] M right[j]' for each pair of rows; NaN where that needs an entry of M that is not stored."""
        out, place = np.empty(len(i)), self.tree.place
        ours, theirs = ((m.indptr.astype(np.int64), place[m.indices], m.data) for m in (left, right))
        i, j, step = (
            i.astype(np.int64),
            j.astype(np.int64),
            max(len(i) // (4 * threads.allowed()), _PAIRS_AT_ONCE),
        )

        def run(low: int) -> None:
            own = slice(low, low + step)
            symbolic.bilinear(self._starts, self._indices, values, *ours, i[own], *theirs, j[own], out[own])

        threads.each(run, range(0, len(i), step))
        return out

    def scatter(self, matrix: Sparse) -> Array:
        rows, columns, values = coordinates(matrix)
        kept = (rows >= columns) & (values != 0)
        return np.bincount(self.positions(rows[kept], columns[kept]), values[kept], self.n_entries).astype(
            float
        )

    def factor(self, values: Array, *, overwrite: bool = False) -> Factor:
        """Raises NotPositiveDefinite. `overwrite` lets the constraints be written into `values`."""
        values = values if overwrite else np.array(values, float)
        values[self._border] = self._border_values
        with _LAYING_OUT:
            self._layout = self._layout or self._laid_out()
        return Factor(self._layout, values)

    def _laid_out(self) -> FactorLayout:
        """Built on first use, so that a model too large for memory can be refused before it."""
        tree = self.tree
        rows = np.empty(tree.row_start[-1], np.int64)
        owner = np.repeat(np.arange(len(tree.width)), tree.width)[tree.place]
        symbolic.front_rows(*self._graph, tree.order, owner, tree.parent, tree.row_start, rows)
        tree.fill_collectors(rows)
        del self._graph
        places = [np.empty(count, np.uint32) for count in (len(rows), len(rows), self.n_entries)]
        family = tree.child_start, tree.children
        symbolic.front_places(tree.first, tree.row_start, rows, *family, self._starts, self._indices, *places)
        return FactorLayout(tree, self.size, rows, self._starts, *places)
