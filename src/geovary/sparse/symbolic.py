"""Kernels that find the shape of a Cholesky factor. Patterns are compressed rows: `starts` and `indices`."""

from typing import Any

import numpy as np

from geovary.sparse.kernel import Floats, FloatsOut, Ints, IntsOut, SlotsOut, kernel, routine
from geovary.sparse.vectors import LANES, at

# What a supernode costs beyond its arithmetic, in floating-point operations.
_PER_SUPERNODE = 4_000.0
_PER_UPDATE_ENTRY = 5.0
_PER_STORED_ENTRY = 100.0
# One thread factors a supernode's diagonal block, so a wider one is cut.
_WIDEST = 256

_REMEMBERED = 1 << 14


@kernel
def elimination_tree(starts: Ints, indices: Ints, order: Ints, place: Ints, parent: IntsOut) -> None:
    top = np.empty(len(order), np.int64)
    for i in range(len(order)):
        parent[i] = top[i] = -1
        for e in range(starts[order[i]], starts[order[i] + 1]):
            j = place[indices[e]]
            while 0 <= j < i:
                above, top[j] = top[j], i
                if above < 0:
                    parent[j] = i
                j = above


@kernel
def postorder(parent: Ints, rank: IntsOut) -> None:
    """The rank of each node when every subtree is contiguous, for a tree whose parents follow their children."""
    n = len(parent)
    size, end = np.empty(n + 1, np.int64), np.empty(n + 1, np.int64)
    size[:] = 1
    for j in range(n):
        size[parent[j]] += size[j]
    end[n] = n
    for j in range(n - 1, -1, -1):
        rank[j] = end[j] = end[parent[j]] - 1
        end[parent[j]] -= size[j]


@kernel
def rows_below(starts: Ints, indices: Ints, order: Ints, place: Ints, parent: Ints, below: IntsOut) -> None:
    """Entries under the diagonal in each column of the factor, for a postordered tree.

    Row i of the factor is the union of the paths from its entries up to i. Each entry adds one at its own
    column and takes one away where its path joins that of the entry before; sums over subtrees give the counts.
    """
    n = len(order)
    last, top = np.empty(n, np.int64), np.empty(n, np.int64)
    for j in range(n):
        last[j], top[j], below[j] = -1, j, 0
    for j in range(n):
        for e in range(starts[order[j]], starts[order[j] + 1]):
            i = place[indices[e]]
            if i <= j:
                continue
            join = i
            if last[i] >= 0:
                join = last[i]
                while top[join] != join:
                    top[join] = top[top[join]]
                    join = top[join]
            below[j] += 1
            below[join] -= 1
            last[i] = j
        if parent[j] >= 0:
            top[j] = parent[j]
            below[parent[j]] += below[j]


@kernel
def amalgamate(parent: Ints, below: Ints, sign: Floats, head: IntsOut) -> None:
    """Joins a column's supernode to its parent's where the zeros that adds cost less than keeping them apart.

    head[j] becomes the last column of j's supernode.
    """
    n = len(parent)
    width, heir = np.empty(n, np.float64), np.empty(n, np.int64)
    child, sibling = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    child[:] = -1
    for j in range(n):
        head[j], width[j], heir[j] = j, 1.0, -1
        c = child[j]
        while c >= 0:
            if heir[j] < 0 or below[c] > below[heir[j]]:
                heir[j] = c
            c = sibling[c]
        # The child with most rows goes first: it is the one that may add no zeros at all.
        c, following = heir[j], child[j]
        while c >= 0:
            w, r, front = width[c], float(below[c]), width[j] + below[j]
            added = w * (front - r) * (front + r + w + _PER_STORED_ENTRY)
            cheaper = added <= _PER_SUPERNODE + _PER_UPDATE_ENTRY * r * r
            if cheaper and sign[c] == sign[j] and width[j] + w <= _WIDEST:
                head[c] = j
                width[j] += w
            if following == heir[j]:
                following = sibling[following]
            c = following
            if c >= 0:
                following = sibling[c]
        sibling[j], child[parent[j]] = child[parent[j]], j
    for j in range(n - 1, -1, -1):
        head[j] = head[head[j]]


@kernel
def first_neighbours(starts: Ints, indices: Ints, order: Ints, owner: Ints, found: IntsOut) -> None:
    """For each column, the first supernode that holds it or a neighbour. owner is by unpermuted node."""
    for j in range(len(order)):
        least = owner[order[j]]
        for e in range(starts[order[j]], starts[order[j] + 1]):
            least = min(least, owner[indices[e]])
        found[j] = least


@kernel
def lower_triangle(
    starts: Ints, indices: Ints, order: Ints, place: Ints, new_starts: IntsOut, new_indices: IntsOut
) -> None:
    """That of a symmetric pattern in this order, by sorted columns. `new_starts` comes as zeros, with one to spare."""
    for i in range(len(order)):
        for e in range(starts[order[i]], starts[order[i] + 1]):
            j = place[indices[e]]
            new_starts[j + 2] += j <= i
    for j in range(len(order)):
        new_starts[j + 2] += new_starts[j + 1]
    for i in range(len(order)):
        for e in range(starts[order[i]], starts[order[i] + 1]):
            j = place[indices[e]]
            if j <= i:
                new_indices[new_starts[j + 1]] = i
                new_starts[j + 1] += 1


@kernel
def subgraph(starts: Ints, indices: Ints, place: Ints, new_starts: SlotsOut, new_indices: SlotsOut) -> None:
    """The edges among the nodes that have a place, which rises with them. There are no loops."""
    edges = new_starts[0] = 0
    for v in range(len(place)):
        if place[v] >= 0:
            for e in range(starts[v], starts[v + 1]):
                if place[indices[e]] >= 0 and indices[e] != v:
                    new_indices[edges] = place[indices[e]]
                    edges += 1
            new_starts[place[v] + 1] = edges


@kernel
def front_rows(
    starts: Ints, indices: Ints, order: Ints, owner: Ints, parent: Ints, row_start: Ints, rows: IntsOut
) -> None:
    """The rows under each supernode, ascending. owner gives the supernode of each unpermuted node."""
    count, seen = np.empty(len(parent), np.int64), np.empty(len(parent), np.int64)
    count[:] = 0
    seen[:] = -1
    for i in range(len(order)):
        own = owner[order[i]]
        for e in range(starts[order[i]], starts[order[i] + 1]):
            s = owner[indices[e]]
            while s < own and seen[s] != i:
                rows[row_start[s] + count[s]] = seen[s] = i
                count[s] += 1
                s = parent[s]


@kernel
def front_places(
    first: Ints,
    row_start: Ints,
    rows: Ints,
    child_start: Ints,
    children: Ints,
    starts: Ints,
    indices: Ints,
    in_parent: SlotsOut,
    run_lengths: SlotsOut,
    in_panel: SlotsOut,
) -> None:
    """Where each supernode's rows lie in its parent's front, and each entry of the matrix in its panel.

    run_lengths: how many rows from each one on are also adjacent in the parent, up to one vector's worth.
    """
    local = np.empty(first[-1], np.int64)
    for s in range(len(first) - 1):
        w, r = first[s + 1] - first[s], row_start[s + 1] - row_start[s]
        for j in range(w):
            local[first[s] + j] = j
        for i in range(r):
            local[rows[row_start[s] + i]] = w + i
        for c in range(child_start[s], child_start[s + 1]):
            run, following = 0, -1
            for e in range(row_start[children[c] + 1] - 1, row_start[children[c]] - 1, -1):
                slot = local[rows[e]]
                run = min(run + 1, LANES) if slot + 1 == following else 1
                in_parent[e], run_lengths[e], following = slot, run, slot
        for j in range(w):
            for e in range(starts[first[s] + j], starts[first[s] + j + 1]):
                in_panel[e] = j * (w + r) + local[indices[e]]


@routine
def _find(starts: Any, indices: Any, row: int, column: int) -> int:
    i, j = max(row, column), min(row, column)
    low, count = starts[j], starts[j + 1] - starts[j]
    while count > 1:
        half = count >> 1
        low += half if indices[low + half] <= i else 0
        count -= half
    return low if count and indices[low] == i else -1


@kernel
def find_entries(starts: Ints, indices: Ints, rows: Ints, columns: Ints, found: IntsOut) -> None:
    """The position of each pair in a sorted lower triangle, or -1."""
    for e in range(len(rows)):
        found[e] = _find(at(starts, 0), at(indices, 0), rows[e], columns[e])


@kernel
def find_pairs(
    starts: Ints, indices: Ints, row_starts: Ints, nodes: Ints, rows: Ints, found: SlotsOut, missing: IntsOut
) -> None:
    """The positions of every pair of each row's nodes, as far as its first pair that has none, if it is `missing`."""
    # Rows repeat their pairs, and a small table of the latest ones saves most searches.
    keys, known = np.empty(_REMEMBERED, np.int64), np.empty(_REMEMBERED, np.int64)
    keys[:] = -1
    end = 0
    for k in range(len(rows)):
        own, length = at(nodes, row_starts[rows[k]]), row_starts[rows[k] + 1] - row_starts[rows[k]]
        pair, end = end, end + length * (length + 1) // 2
        for i in range(length):
            if missing[k]:
                break
            for j in range(i + 1):
                key, slot = (own[i] << 32) + own[j], (own[i] * 389 + own[j]) & (_REMEMBERED - 1)
                if keys[slot] != key:
                    keys[slot], known[slot] = key, _find(at(starts, 0), at(indices, 0), own[i], own[j])
                found[pair] = max(known[slot], 0)
                missing[k] += known[slot] < 0
                pair += 1


@kernel
def bilinear(
    starts: Ints,
    indices: Ints,
    values: Floats,
    left_starts: Ints,
    left_indices: Ints,
    left: Floats,
    left_rows: Ints,
    right_starts: Ints,
    right_indices: Ints,
    right: Floats,
    right_rows: Ints,
    out: FloatsOut,
) -> None:
    # Each entry of left[i] M is worked out once, for all the pairs that follow with the same i.
    product, known_for = np.empty(len(starts), np.float64), np.empty(len(starts), np.int64)
    known_for[:] = -1
    for pair in range(len(out)):
        row, total = left_rows[pair], 0.0
        # Backwards, since the entries that are missing are seldom those of fixed effects, and one settles the pair.
        for j in range(right_starts[right_rows[pair] + 1] - 1, right_starts[right_rows[pair]] - 1, -1):
            node = right_indices[j]
            if known_for[node] != row:
                known_for[node], product[node] = row, 0.0
                for i in range(left_starts[row + 1] - 1, left_starts[row] - 1, -1):
                    e = _find(at(starts, 0), at(indices, 0), left_indices[i], node)
                    if e < 0:
                        product[node] = np.nan
                        break
                    product[node] += left[i] * values[e]
            total += right[j] * product[node]
            if np.isnan(total):
                break
        out[pair] = total
