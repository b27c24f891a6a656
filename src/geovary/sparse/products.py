"""A sparse matrix times a dense one of a few columns, such as draws, with each row's sums held in registers."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from geovary.arrays import Array, Sparse
from geovary.sparse.kernel import Floats, FloatsOut, Ints, kernel
from geovary.sparse.patterns import compressed
from geovary.sparse.vectors import _POINTER, LANES, _instructions, _Vectors, at

_VECTORS = 2


class Multiplier:
    """A sparse matrix that will multiply many dense ones."""

    def __init__(self, matrix: Sparse) -> None:
        matrix = matrix.tocsr()
        self._rows, self._shape = (
            (*compressed(matrix), np.ascontiguousarray(matrix.data, float)),
            matrix.shape,
        )

    def times(self, dense: Array, columns: slice = slice(None)) -> Array:
        """matrix @ dense[:, columns], for a run of columns."""
        if len(dense) != self._shape[1]:
            raise ValueError(f"A matrix of shape {self._shape} cannot multiply one of shape {dense.shape}.")
        low, high, _ = columns.indices(dense.shape[1])
        flat, out = np.ascontiguousarray(dense, float).reshape(-1), np.empty((self._shape[0], high - low))
        _multiply(*self._rows, flat[low:], dense.shape[1], high - low, out.reshape(-1))
        return out


@_instructions(
    types.void,
    _POINTER,
    types.int64,
    _POINTER,
    types.int64,
    types.CPointer(types.int64),
    _POINTER,
    types.int64,
)
def _weighted_rows(
    v: _Vectors, target: Any, width: Any, dense: Any, lead: Any, rows: Any, weights: Any, count: Any
) -> None:
    """target[:width] = weights[:count] @ dense[rows[:count], :width], for at most _VECTORS * LANES columns."""
    builder, sums = v.builder, v.sums(_VECTORS)
    masks = [v.mask(builder.sub(width, width.type(i * LANES))) for i in range(_VECTORS)]
    with cgutils.for_range(builder, count) as loop:
        row = v.moved(dense, builder.load(v.moved(rows, loop.index)), lead)
        weight = v.spread(builder.load(v.moved(weights, loop.index)))
        for i, slot in enumerate(sums):
            v.accumulate(slot, v.load(v.moved(row, i * LANES), masks[i]), weight)
    for i, slot in enumerate(sums):
        v.store(builder.load(slot), v.moved(target, i * LANES), masks[i])


@kernel
def _multiply(
    starts: Ints, indices: Ints, data: Floats, dense: Floats, lead: int, k: int, out: FloatsOut
) -> None:
    for row in range(len(starts) - 1):
        first, count = starts[row], starts[row + 1] - starts[row]
        for j in range(0, k, _VECTORS * LANES):
            _weighted_rows(
                at(out, row * k + j), k - j, at(dense, j), lead, at(indices, first), at(data, first), count
            )
