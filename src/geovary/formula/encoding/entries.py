"""Sparse rows of equal width, which combine with a few array operations and become a matrix at the end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from geovary.arrays import Array, Sparse
from geovary.sparse.kernel import Floats, FloatsOut, Ints, IntsOut, SlotsOut, kernel


@dataclass(frozen=True, eq=False)
class Entries:
    """A sparse matrix with the same number of entries in every row.

    columns, values: (rows, width). A column of -1 is no entry. values=None stands for ones.
    """

    columns: Array
    values: Array | None = None

    @classmethod
    def at(cls, positions: Array) -> "Entries":
        return cls(positions[:, None])

    @classmethod
    def of(cls, matrix: Sparse) -> "Entries":
        matrix = matrix.tocsr()
        counts = np.diff(matrix.indptr)
        shape = (len(counts), int(counts.max(initial=0)))
        if matrix.nnz == shape[0] * shape[1]:
            ones = shape[1] == 1 and (matrix.data == 1).all()
            return cls(matrix.indices.reshape(shape), None if ones else matrix.data.reshape(shape))
        filled = np.arange(shape[1]) < counts[:, None]
        columns, values = np.full(shape, -1), np.zeros(shape)
        columns[filled], values[filled] = matrix.indices, matrix.data
        return cls(columns, values)

    def take(self, rows: Array | None) -> "Entries":
        if rows is None:
            return self
        return Entries(self.columns[rows], None if self.values is None else self.values[rows])

    def times(self, factor: Array | float | None) -> "Entries":
        """The entries with each row multiplied by its factor. None leaves them as they are."""
        if factor is None:
            return self
        factor = np.reshape(factor, (-1, 1))
        return Entries(
            self.columns,
            np.broadcast_to(factor, self.columns.shape) if self.values is None else self.values * factor,
        )

    def _joined(self, columns: Array, values: Array | None) -> "Entries":
        """Replaces each entry by several. The arguments have the shape (rows, width or 1, several)."""
        if self.values is not None:
            values = self.values[:, :, None] if values is None else self.values[:, :, None] * values
        shape = (len(columns), columns.shape[1] * columns.shape[2])
        if (absent := self.columns < 0).any():
            columns[absent] = -1
        return Entries(
            columns.reshape(shape),
            None if values is None else np.broadcast_to(values, columns.shape).reshape(shape),
        )

    def kron(self, inner: "Entries", size: int) -> "Entries":
        """The Kronecker product of each row with that of `inner`, which has `size` columns and runs fastest."""
        fast = inner.columns[:, None, :]
        columns = np.where(fast < 0, -1, self.columns[:, :, None].astype(np.intp) * size + fast)
        return self._joined(columns, None if inner.values is None else inner.values[:, None, :])

    def through(self, basis: "Entries") -> "Entries":
        """The matrix product."""
        return self._joined(
            basis.columns[self.columns], None if basis.values is None else basis.values[self.columns]
        )


@dataclass(frozen=True, eq=False)
class Block:
    """Entries for some rows (None is all), whose columns count from `start`."""

    entries: Entries
    start: int = 0
    rows: Array | None = None

    def times(self, factor: Array | float | None) -> "Block":
        return Block(self.entries.times(factor), self.start, self.rows)

    def plus(self, other: "Block") -> "Block":
        """The sum of two blocks that cover the same rows."""
        pairs = [(block.entries, block.start) for block in (self, other)]
        columns = [np.where(e.columns < 0, -1, e.columns.astype(np.intp) + start) for e, start in pairs]
        values = [np.ones(e.columns.shape) if e.values is None else e.values for e, _ in pairs]
        return Block(Entries(np.hstack(columns), np.hstack(values)), 0, self.rows)


def assemble(blocks: Sequence[Block], shape: tuple[int, int]) -> Sparse:
    """The sum of the blocks."""
    every, lengths, parts = np.arange(shape[0]), np.zeros(shape[0] + 2, np.int64), []
    for block in blocks:
        columns, values = block.entries.columns, block.entries.values
        rows = every if block.rows is None else np.ascontiguousarray(block.rows, np.int64)
        assert len(rows) == len(columns), "the kernels check no bounds"
        place = rows, columns.shape[1], np.ascontiguousarray(columns, np.int64).ravel()
        values = np.zeros(0) if values is None else np.broadcast_to(values, columns.shape)
        _count(*place, lengths[2:])
        parts.append((*place, block.start, np.ascontiguousarray(values, float).ravel()))
    # Each row's place to write moves from its start to its end, which is the next row's start.
    starts = np.cumsum(lengths)
    indices, data = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    for part in parts:
        _append(*part, starts[1:], indices.view(np.uint32), data)
    index = np.int32 if len(data) < 2**31 else np.int64
    matrix = csr_array((data, indices, starts[:-1].astype(index)), shape=shape)
    matrix.sum_duplicates()
    return matrix


@kernel
def _count(rows: Ints, width: int, columns: Ints, lengths: IntsOut) -> None:
    for i in range(len(rows)):
        for e in range(i * width, (i + 1) * width):
            lengths[rows[i]] += columns[e] >= 0


@kernel
def _append(
    rows: Ints,
    width: int,
    columns: Ints,
    start: int,
    values: Floats,
    ends: IntsOut,
    indices: SlotsOut,
    data: FloatsOut,
) -> None:
    """Writes a block's entries at the `ends` of its rows, and moves those on. No values stand for ones."""
    for i in range(len(rows)):
        end = ends[rows[i]]
        for e in range(i * width, (i + 1) * width):
            if columns[e] >= 0:
                indices[end], data[end] = columns[e] + start, values[e] if len(values) else 1.0
                end += 1
        ends[rows[i]] = end
