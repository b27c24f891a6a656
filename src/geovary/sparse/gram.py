"""Products between the rows of a sparse matrix A and a symmetric matrix held on an analysed pattern."""

from copy import copy
from typing import Self

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.sparse import threads
from geovary.sparse.analysis import Analysis
from geovary.sparse.kernel import Floats, FloatsOut, Ints, Slots, summing_kernel
from geovary.sparse.patterns import compressed, shared_patterns
from geovary.sparse.tree import running_total
from geovary.sparse.vectors import at

# What one thread takes at a time.
_PAIRS_AT_ONCE = 500_000


class Gram:
    """Rows with the same columns, such as the points in one triangle, share one table of positions.

    covered: for each row, whether the pattern holds every pair of its columns. Only those rows may be used.
    """

    def __init__(self, matrix: Sparse, analysis: Analysis) -> None:
        self._starts, indices = compressed(matrix)
        self._values = np.ascontiguousarray(matrix.data, float)
        group, leaders = shared_patterns(self._starts, indices)
        lengths = np.diff(self._starts)[leaders]
        table_start = running_total(lengths * (lengths + 1) // 2)
        self._tables, complete = analysis.pair_positions(self._starts, indices, leaders, table_start[-1])
        self._table_start = table_start[group]
        self._rows_at_once = 1 + _PAIRS_AT_ONCE * len(lengths) // max(int(table_start[-1]), 1)
        self.covered = complete[group]

    def with_values(self, entries: Array) -> Self:
        """That of a matrix with the same pattern and these stored entries."""
        other = copy(self)
        other._values = entries
        return other

    def add(self, weights: Array, values: Array) -> None:
        """Adds A' diag(weights) A to the values."""
        _add_outer(self._starts, self._values, self._table_start, self._tables, weights, values)

    def quadratic(self, values: Array) -> Array:
        """a' M a for each row a."""
        out, values = np.empty(len(self._table_start)), np.asarray(values, float)

        def run(low: int) -> None:
            rows = slice(low, low + self._rows_at_once)
            _quadratic(
                self._starts[low:], self._values, self._table_start[rows], self._tables, values, out[rows]
            )

        threads.each(run, range(0, len(out), self._rows_at_once))
        return out

    def products(self, values: Array) -> Array:
        """M a for each row a, at that row's own stored entries."""
        out = np.zeros(len(self._values))
        _products(self._starts, self._values, self._table_start, self._tables, np.asarray(values, float), out)
        return out


@summing_kernel
def _add_outer(
    starts: Ints, data: Floats, table_start: Ints, tables: Slots, weights: Floats, out: FloatsOut
) -> None:
    for row in range(len(table_start)):
        if weights[row] == 0:
            continue
        a, slots = at(data, starts[row]), at(tables, table_start[row])
        for i in range(starts[row + 1] - starts[row]):
            scaled = weights[row] * a[i]
            for j in range(i + 1):
                out[slots[j]] += scaled * a[j]
            slots = at(slots, i + 1)


@summing_kernel
def _quadratic(
    starts: Ints, data: Floats, table_start: Ints, tables: Slots, values: Floats, out: FloatsOut
) -> None:
    for row in range(len(table_start)):
        a, slots, total = at(data, starts[row]), at(tables, table_start[row]), 0.0
        for i in range(starts[row + 1] - starts[row]):
            part = 0.5 * a[i] * values[slots[i]]
            for j in range(i):
                part += a[j] * values[slots[j]]
            total += a[i] * part
            slots = at(slots, i + 1)
        out[row] = 2 * total


@summing_kernel
def _products(
    starts: Ints, data: Floats, table_start: Ints, tables: Slots, values: Floats, out: FloatsOut
) -> None:
    for row in range(len(table_start)):
        a, slots, first = at(data, starts[row]), at(tables, table_start[row]), starts[row]
        for i in range(starts[row + 1] - first):
            part = a[i] * values[slots[i]]
            for j in range(i):
                part += a[j] * values[slots[j]]
                out[first + j] += a[i] * values[slots[j]]
            out[first + i] += part
            slots = at(slots, i + 1)
