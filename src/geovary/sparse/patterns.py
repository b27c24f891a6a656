"""Which entries of a sparse matrix are there."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.sparse.kernel import Ints, IntsOut, kernel
from geovary.sparse.vectors import at


def coordinates(matrix: Sparse) -> tuple[Array, Array, Array]:
    """Rows, columns and values of the stored entries."""
    matrix = matrix.tocsr()
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices, matrix.data


def compressed(matrix: Sparse) -> tuple[Array, Array]:
    """Row starts and column indices, as kernels take them."""
    return np.ascontiguousarray(matrix.indptr, np.int64), np.ascontiguousarray(matrix.indices, np.int64)


def ones_at(rows: Array, columns: Array, size: int) -> Sparse:
    """A square pattern with these entries."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(size, size))


def pairs_pattern(matrix: Sparse) -> Sparse:
    """The pattern of A'A."""
    distinct = matrix[shared_patterns(*compressed(matrix))[1]]
    distinct = sparse.csr_array(
        (np.ones(distinct.nnz, bool), distinct.indices, distinct.indptr), distinct.shape
    )
    return distinct.T.tocsr() @ distinct


def shared_patterns(starts: Array, indices: Array) -> tuple[Array, Array]:
    """The group of each row, and the first row of each group, where a group's rows have the same columns."""
    n = len(starts) - 1
    group, leaders = np.empty(n, np.int64), np.empty(n, np.int64)
    table = np.full(1 << (2 * n).bit_length(), -1)
    count = _group(starts, indices, table, group, leaders)
    return group, leaders[:count]


@kernel
def _group(starts: Ints, indices: Ints, table: IntsOut, group: IntsOut, leaders: IntsOut) -> int:
    count = 0
    for i in range(len(group)):
        k, own, key = starts[i + 1] - starts[i], at(indices, starts[i]), 0
        for e in range(k):
            key = ((key ^ own[e]) * 1_000_003 + (key >> 15)) & 0xFFFFFFFFFF
        while True:
            key &= len(table) - 1
            if table[key] < 0:
                table[key], leaders[count] = count, i
                count += 1
            leader = leaders[table[key]]
            same = starts[leader + 1] - starts[leader] == k
            for e in range(k):
                same = same and own[e] == indices[starts[leader] + e]
            if same:
                break
            key += 1
        group[i] = table[key]
    return count
