"""Kernels for the multifrontal factorisation K = L D L', D = +-1, and for the selected inverse.

A supernode with w columns and r rows below them keeps a panel of w + r rows, by columns. Its top holds X', where X is
the inverse of L's diagonal block, so that every later triangular solve is a product.

Each kernel does its supernodes in STEPS steps. It can do just one step, and of that just one of several `parts`, so
that threads can share a large supernode. The update of an heir is the whole front, so its parent works in it.
"""

from typing import Any

import numpy as np

from geovary.sparse.dense import ADD, LOWER, SET, fetch, multiply, plain, transposed
from geovary.sparse.kernel import Floats, FloatsOut, Ints, Slots, kernel, routine
from geovary.sparse.vectors import LEAF, TILE_ROWS, add_run, at, copy_run, eliminate

STEPS, EVERY_STEP = 4, -1

# Triangular factors are multiplied in blocks of this many columns, and updates are moved in blocks of that many.
_BLOCK, _MOVED = 2 * TILE_ROWS, 16


@routine
def _share(count: int, part: int, parts: int, triangular: bool) -> tuple[int, int]:
    """This part's span of so many rows, or of the columns of a lower triangle."""
    low, high = part / parts, (part + 1) / parts
    if triangular:
        low, high = 1 - np.sqrt(1 - low), 1 - np.sqrt(1 - high)
    return int(low * count), int(high * count)


@routine
def _before(slots: Any, r: int, slot: int) -> int:
    """How many of a child's rows lie before this place in its parent's front."""
    if slot == 0:
        return 0
    low = 0
    while r > 1:
        half = r >> 1
        low += half if slots[low + half] < slot else 0
        r -= half
    return low + (slots[low] < slot)


@routine
def _log_product(pivots: Any, count: int) -> float:
    """NaN unless all are positive and finite."""
    total, product = 0.0, 1.0
    for j in range(count):
        if 1e-30 < pivots[j] < 1e30:
            product *= pivots[j]
        else:
            total += np.log(pivots[j]) if 0 < pivots[j] < np.inf else np.nan
    return total + np.log(product)


@routine
def _invert_block(a: Any, w: int, lead: int, scratch: Any) -> float:
    """Replaces a diagonal block by its X', and gives its log determinant, or NaN.

    The column operations that make L from the block also make X' from the identity, so the rows above the diagonal
    hold X' as it grows. After each leaf, the latest half of the recursion on halves updates the next.
    """
    total = 0.0
    for j in range(0, w, LEAF):
        end, leaf = min(j + LEAF, w), at(a, j * (lead + 1))
        size = end - j
        eliminate(leaf, lead, size, scratch)
        total += _log_product(scratch, size)
        for first, count in ((0, j), (end, w - end)):
            if count:
                rows = at(a, j * lead + first)
                multiply(
                    count, size, size, 1.0, plain(rows, lead), plain(leaf, lead), rows, lead, SET, scratch
                )
        if end == w:
            break
        span = end & -end
        low, count = end - span, min(span, w - end)
        done, following = at(a, low * lead), at(a, end * lead)
        for k in range(count):
            for i in range(low, end):
                following[k * lead + i] = 0.0
        under, across = plain(at(done, end), lead), transposed(at(done, end), lead)
        multiply(end, count, span, -1.0, plain(done, lead), across, following, lead, ADD, scratch)
        multiply(w - end, count, span, -1.0, under, across, at(following, end), lead, ADD | LOWER, scratch)
        for k in range(span):
            for i in range(end, end + count):
                done[k * lead + i] = 0.0
    return total


@routine
def _add_columns(child: Any, span: tuple[int, int], target: Any, lead: int, shift: int) -> None:
    """Adds those columns of a child's update that fall in this span of its parent's front, from the diagonal down."""
    source, across, r, slots, runs = child
    low, high = _before(slots, r, span[0]), _before(slots, r, span[1])
    for first in range(low, high, _MOVED):
        i = first
        while i < r:
            count, into, out_of = runs[i], at(target, slots[i] - shift * (lead + 1)), at(source, i)
            for j in range(first, min(first + _MOVED, high, i + count)):
                add_run(at(into, slots[j] * lead), at(out_of, j * across), count)
            i += count


@routine
def _take_columns(child: Any, low: int, high: int, top: int, source: Any, lead: int, shift: int) -> None:
    """Fills these columns of a child's block, from row `top` down."""
    target, across, r, slots, runs = child
    for first in range(low, high, _MOVED):
        i = top
        while i < r:
            count, into, out_of = runs[i], at(target, i), at(source, slots[i] - shift * (lead + 1))
            for j in range(first, min(first + _MOVED, high)):
                copy_run(at(into, j * across), at(out_of, slots[j] * lead), count)
            i += count


@routine
def _block_of(c: int, blocks: Any) -> Any:
    """A supernode's update, the step between its columns, its size, and its rows' places and runs in the parent."""
    updates, start, lead, row_start, in_parent, run_lengths = blocks
    low, high = row_start[c], row_start[c + 1]
    return at(updates, start[c]), lead[c], high - low, at(in_parent, low), at(run_lengths, low)


@kernel
def factorise(
    supernodes: Ints,
    step: int,
    part: int,
    parts: int,
    first: Ints,
    sign: Floats,
    panel_start: Ints,
    row_start: Ints,
    child_start: Ints,
    children: Ints,
    heir: Ints,
    in_parent: Slots,
    run_lengths: Slots,
    entry_start: Ints,
    in_panel: Slots,
    update_start: Ints,
    update_lead: Ints,
    updates: FloatsOut,
    scratch: FloatsOut,
    values: Floats,
    panels: FloatsOut,
    log_determinants: FloatsOut,
) -> None:
    """Stops at a pivot of the wrong sign, and that supernode's log determinant is then NaN."""
    every, spare = step == EVERY_STEP, at(scratch, 0)
    blocks = (
        at(updates, 0),
        at(update_start, 0),
        at(update_lead, 0),
        at(row_start, 0),
        at(in_parent, 0),
        at(run_lengths, 0),
    )
    for s in supernodes:
        w, r = first[s + 1] - first[s], row_start[s + 1] - row_start[s]
        m, panel, update = w + r, at(panels, panel_start[s]), at(updates, update_start[s])
        if every or step == 0:
            low, high = _share(w, part, parts, False)
            for e in range(m * low, m * high):
                panel[e] = 0.0
            for e in range(entry_start[first[s] + low], entry_start[first[s] + high]):
                panel[at(in_panel, 0)[e]] = at(values, 0)[e]
            for k in range(child_start[s], child_start[s + 1]):
                _add_columns(_block_of(children[k], blocks), (low, high), panel, m, 0)
            if sign[s] < 0:
                for e in range(m * low, m * high):
                    panel[e] = -panel[e]
        if every or (step == 1 and part == 0):
            log_determinants[s] = _invert_block(panel, w, m, spare)
            if np.isnan(log_determinants[s]):
                return
        if every or step == 2:
            low, high = _share(r, part, parts, False)
            for i in range(w + low, w + high, 8 * TILE_ROWS):
                count, strip = min(8 * TILE_ROWS, w + high - i), plain(at(panel, i), m)
                for j in range(w - 1 - (w - 1) % _BLOCK, -1, -_BLOCK):
                    size, own, root = min(_BLOCK, w - j), at(panel, j * m + i), at(panel, j * m)
                    multiply(count, size, size, 1.0, plain(own, m), plain(at(root, j), m), own, m, SET, spare)
                    if j:
                        multiply(count, size, j, 1.0, strip, plain(root, m), own, m, ADD, spare)
        if every or step == 3:
            low, high = _share(r, part, parts, True)
            lead, mode = update_lead[s], LOWER | (ADD if heir[s] >= 0 else SET)
            under, own = at(panel, w + low), at(update, low * (lead + 1))
            left, right = plain(under, m), transposed(under, m)
            if w or heir[s] < 0:
                multiply(r - low, high - low, w, -sign[s], left, right, own, lead, mode, spare)
            for k in range(child_start[s], child_start[s + 1]):
                if children[k] != heir[s]:
                    _add_columns(_block_of(children[k], blocks), (w + low, w + high), update, lead, w)


@kernel
def invert(
    supernodes: Ints,
    step: int,
    part: int,
    parts: int,
    first: Ints,
    sign: Floats,
    panel_start: Ints,
    row_start: Ints,
    child_start: Ints,
    children: Ints,
    heir: Ints,
    in_parent: Slots,
    run_lengths: Slots,
    entry_start: Ints,
    in_panel: Slots,
    update_start: Ints,
    update_lead: Ints,
    updates: FloatsOut,
    scratch: FloatsOut,
    values: FloatsOut,
    panels: Floats,
    fronts: FloatsOut,
) -> None:
    """K's inverse Z at the stored entries, from the root down. `fronts` has room for two of the largest panel.

    With B the rows of L below the diagonal block and U = B X: Z_rw = -Z_rr U and Z_ww = d X'X - U' Z_rw.
    A child's Z_rr is part of its parent's front, and takes the place of its update.
    """
    every, spare, front = step == EVERY_STEP, at(scratch, 0), at(fronts, 0)
    blocks = (
        at(updates, 0),
        at(update_start, 0),
        at(update_lead, 0),
        at(row_start, 0),
        at(in_parent, 0),
        at(run_lengths, 0),
    )
    for back in range(len(supernodes) - 1, -1, -1):
        s = supernodes[back]
        w, r = first[s + 1] - first[s], row_start[s + 1] - row_start[s]
        m, panel, known = w + r, at(panels, panel_start[s]), at(updates, update_start[s])
        u, (low, high) = at(front, m * w), _share(r, part, parts, False)
        if every or step == 0:
            for i in range(low, high, 8 * TILE_ROWS):
                for j in range(0, w, _BLOCK):
                    count, size = min(8 * TILE_ROWS, high - i), min(_BLOCK, w - j)
                    rows, root = plain(at(panel, j * m + w + i), m), transposed(at(panel, j * (m + 1)), m)
                    multiply(count, size, w - j, 1.0, rows, root, at(u, j * r + i), r, SET, spare)
        if every and s:
            fetch(at(panels, panel_start[s - 1]), panel_start[s] - panel_start[s - 1])
        if every or step == 1:
            rows, own = plain(at(known, low), update_lead[s]), at(front, w + low)
            multiply(high - low, w, r, -1.0, rows, plain(u, r), own, m, SET, spare)
        if every or step == 2:
            for i in range(part * TILE_ROWS, w, parts * TILE_ROWS):
                end, own = min(i + TILE_ROWS, w), at(front, i)
                rows, root = plain(at(panel, i * (m + 1)), m), transposed(at(panel, i * m), m)
                multiply(end - i, end, w - i, sign[s], rows, root, own, m, SET, spare)
                rows, under = transposed(at(u, i * r), r), plain(at(front, w), m)
                multiply(end - i, end, r, -1.0, rows, under, own, m, ADD, spare)
                for j in range(i, end):
                    for k in range(j):
                        front[j * m + k] = front[k * m + j]
        if every or step == 3:
            low, high = _share(w, part, parts, False)
            for e in range(entry_start[first[s] + low], entry_start[first[s] + high]):
                at(values, 0)[e] = front[at(in_panel, 0)[e]]
            for k in range(child_start[s], child_start[s + 1]):
                target, across, size, slots, _ = child = _block_of(children[k], blocks)
                split = _before(slots, size, w)
                low, high = _share(split, part, parts, False)
                _take_columns(child, low, high, 0, front, m, 0)
                low, high = _share(size - split, part, parts, False)
                if children[k] != heir[s]:
                    _take_columns(child, split + low, split + high, split, known, update_lead[s], w)
                for j in range(split + low, split + high):
                    column, row = at(target, j * across), at(front, slots[j])
                    for i in range(split):
                        column[i] = row[slots[i] * m]
