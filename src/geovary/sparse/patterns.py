"""Which entries of a sparse matrix are there."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.sparse.bits import lowest_bit
from geovary.sparse.kernel import Ints, IntsOut, kernel
from geovary.sparse.vectors import at

_NONE = np.zeros(0, np.int64)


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


def pairs_pattern(matrix: Sparse, rows: Array = _NONE, columns: Array = _NONE) -> Sparse:
    """The pattern of A'A, and further entries at these rows and columns. A row's columns are in no order."""
    size, (starts, indices) = matrix.shape[1], compressed(matrix)
    leaders = shared_patterns(starts, indices)[1]
    entries = int((starts[leaders + 1] - starts[leaders]).sum())
    rows, columns = np.ascontiguousarray(rows, np.int64), np.ascontiguousarray(columns, np.int64)
    given = starts, indices, leaders, entries, rows, columns
    new_starts, new_indices = np.zeros(size + 1, np.int64), np.empty(8 * entries + len(rows), np.int64)
    _pairs(*given, new_starts, new_indices)
    if new_starts[-1] > len(new_indices):
        _pairs(*given, new_starts, new_indices := np.empty(new_starts[-1], np.int64))
    return _square(new_starts, new_indices)


def with_full_rows(pattern: Sparse, nodes: Array, part: Array) -> Sparse:
    """A symmetric pattern in which each of these distinct nodes meets every node of its part.

    part: a number for each node. No entry of the pattern joins two parts.
    """
    size = pattern.shape[0]
    new_starts, new_indices = (
        np.zeros(size + 1, np.int64),
        np.empty(pattern.nnz + 2 * size * len(nodes), np.int64),
    )
    _fill(*compressed(pattern), nodes.astype(np.int64), part.astype(np.int64), new_starts, new_indices)
    return _square(new_starts, new_indices)


def bordered_pattern(pattern: Sparse, constraints: Sparse) -> Sparse:
    """The pattern of [[H + I, C'], [C, 0]]. No two constraints share a column."""
    size = sum(constraints.shape)
    new_starts, most = np.zeros(size + 1, np.int64), pattern.nnz + size + 2 * constraints.nnz
    new_indices = np.empty(most, np.int64)
    _border(*compressed(pattern), *compressed(constraints), new_starts, new_indices)
    return _square(new_starts, new_indices)


def _square(starts: Array, indices: Array) -> Sparse:
    count, size = starts[-1], len(starts) - 1
    return sparse.csr_array((np.ones(count, bool), indices[:count], starts), shape=(size, size))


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


@kernel
def _pairs(
    starts: Ints,
    indices: Ints,
    leaders: Ints,
    entries: int,
    rows: Ints,
    columns: Ints,
    new_starts: IntsOut,
    new_indices: IntsOut,
) -> None:
    """Joins, for each column, the rows that hold it. A row is kept as bits, 64 columns to a word.

    entries: the number that the leading rows have together. Each further entry acts as a row with one column.
    `new_starts` is right even if `new_indices` is too short for them all.
    """
    size, count = len(new_starts) - 1, len(leaders) + len(rows)
    first_word, first_holder = np.empty(count + 1, np.int64), np.empty(size + 2, np.int64)
    word, bits = np.empty(entries + len(rows), np.int64), np.empty(entries + len(rows), np.int64)
    holders = np.empty(entries + len(rows), np.int64)
    seen, seen_for = np.empty((size >> 6) + 1, np.int64), np.empty((size >> 6) + 1, np.int64)
    for j in range(size + 2):
        first_holder[j], seen_for[min(j, size) >> 6] = 0, -1
    words = first_word[0] = 0
    for r in range(len(leaders)):
        for e in range(starts[leaders[r]], starts[leaders[r] + 1]):
            if words == first_word[r] or word[words - 1] != indices[e] >> 6:
                word[words], bits[words] = indices[e] >> 6, 0
                words += 1
            bits[words - 1] |= 1 << (indices[e] & 63)
            first_holder[indices[e] + 2] += 1
        first_word[r + 1] = words
    for e in range(len(rows)):
        word[words + e], bits[words + e] = columns[e] >> 6, 1 << (columns[e] & 63)
        first_word[len(leaders) + e + 1] = words + e + 1
        first_holder[rows[e] + 2] += 1

    for j in range(size):
        first_holder[j + 2] += first_holder[j + 1]
    for r in range(len(leaders)):
        for e in range(starts[leaders[r]], starts[leaders[r] + 1]):
            holders[first_holder[indices[e] + 1]] = r
            first_holder[indices[e] + 1] += 1
    for e in range(len(rows)):
        holders[first_holder[rows[e] + 1]] = len(leaders) + e
        first_holder[rows[e] + 1] += 1

    found = 0
    for j in range(size):
        for h in range(first_holder[j], first_holder[j + 1]):
            for w in range(first_word[holders[h]], first_word[holders[h] + 1]):
                k = word[w]
                before = seen[k] if seen_for[k] == j else 0
                new, seen[k], seen_for[k] = bits[w] & ~before, bits[w] | before, j
                while new:
                    if found < len(new_indices):
                        new_indices[found] = 64 * k + lowest_bit(new)
                    found += 1
                    new &= new - 1
        new_starts[j + 1] = found


@kernel
def _fill(
    starts: Ints, indices: Ints, nodes: Ints, part: Ints, new_starts: IntsOut, new_indices: IntsOut
) -> None:
    size, found = len(part), 0
    full = np.empty(size, np.int64)
    for v in range(size):
        full[v] = 0
    for k in range(len(nodes)):
        full[nodes[k]] = 1
    for v in range(size):
        for k in range(size if full[v] else len(nodes)):
            u = k if full[v] else nodes[k]
            if part[u] == part[v]:
                new_indices[found] = u
                found += 1
        for e in range(starts[v], starts[v] if full[v] else starts[v + 1]):
            if not full[indices[e]]:
                new_indices[found] = indices[e]
                found += 1
        new_starts[v + 1] = found


@kernel
def _border(
    starts: Ints, indices: Ints, member_starts: Ints, members: Ints, new_starts: IntsOut, new_indices: IntsOut
) -> None:
    n, found = len(starts) - 1, 0
    owner, seen_in = np.empty(n, np.int64), np.empty(n, np.int64)
    for v in range(n):
        owner[v] = seen_in[v] = -1
    for c in range(len(member_starts) - 1):
        for e in range(member_starts[c], member_starts[c + 1]):
            owner[members[e]] = n + c
    for v in range(n):
        new_indices[found] = seen_in[v] = v
        found += 1
        for e in range(starts[v], starts[v + 1]):
            if seen_in[indices[e]] != v:
                new_indices[found], seen_in[indices[e]] = indices[e], v
                found += 1
        if owner[v] >= 0:
            new_indices[found] = owner[v]
            found += 1
        new_starts[v + 1] = found
    for c in range(len(member_starts) - 1):
        for e in range(member_starts[c], member_starts[c + 1]):
            new_indices[found] = members[e]
            found += 1
        new_starts[n + c + 1] = found
