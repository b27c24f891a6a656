"""Sparse rows of equal width, which combine with a few array operations and become a matrix at the end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from geovary.arrays import Array, Sparse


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
    # Blocks on separate rows, such as the fields of a factor's levels, share columns of the work arrays.
    places, width = [], 0
    taken: Array | None = None
    for block in blocks:
        needed = block.entries.columns.shape[1]
        if block.rows is None or taken is None or taken[block.rows].any():
            places.append(width)
            taken = None if block.rows is None else np.zeros(shape[0], bool)
        else:
            places.append(places[-1])
        if taken is not None:
            taken[block.rows] = True
        width = max(width, places[-1] + needed)
    index = np.int32 if max(shape[0] * width, shape[1]) < 2**31 else np.int64
    columns, values = np.full((width, shape[0]), -1, index), np.ones((width, shape[0]))
    for block, place in zip(blocks, places, strict=True):
        entries = block.entries
        where = (
            slice(place, place + entries.columns.shape[1]),
            slice(None) if block.rows is None else block.rows,
        )
        columns[where] = np.where(entries.columns < 0, -1, entries.columns + block.start).T
        if entries.values is not None:
            values[where] = entries.values.T
    present = columns >= 0
    if present.all():
        parts = values.T.ravel(), columns.T.ravel(), np.arange(shape[0] + 1, dtype=index) * width
    else:
        ends = np.cumsum(present.sum(axis=0), dtype=index)
        parts = values.T[present.T], columns.T[present.T], np.insert(ends, 0, 0)
    matrix = csr_array(parts, shape=shape)
    matrix.sum_duplicates()
    return matrix
