"""Kernels for the multifrontal factorisation K = L D L', D = +-1, and for the selected inverse.

A supernode with w columns and r rows below them keeps a panel of w + r rows, by columns. Its top holds the
inverse of L's diagonal block, so that every later triangular solve is a product, which BLAS does far faster.
"""

from typing import Any

import numpy as np

from geovary.sparse.blas import LEFT, LOWER, PLAIN, RIGHT, TRANSPOSED, at, gemm, symm, syrk, trmm
from geovary.sparse.kernel import Floats, FloatsOut, Ints, Slots, kernel, routine

_BLOCK = 16


@routine
def _invert_root(a: Any, w: int, lead: int) -> float:
    """Replaces a small block by the inverse of its Cholesky factor. Gives half its log determinant, or NaN."""
    half = 0.0
    for j in range(w):
        column = at(a, j * lead)
        if not 0 < column[j] < np.inf:
            return np.nan
        scale = 1 / np.sqrt(column[j])
        half -= np.log(scale)
        column[j] = scale
        for i in range(j + 1, w):
            column[i] *= scale
        for k in range(w):
            other = at(a, k * lead)
            if k < j:
                other[j] *= scale
            elif k == j:
                continue
            multiple = other[j] if k < j else column[k]
            for i in range(max(j + 1, k), w):
                other[i] -= multiple * column[i]
        for i in range(j + 1, w):
            column[i] *= -scale
    return half


@routine
def _invert_cholesky(a: Any, w: int, lead: int) -> float:
    """The same for a block of any size, as a recursion on halves unrolled into a loop over its leaves."""
    half = 0.0
    for j in range(0, w, _BLOCK):
        end = min(j + _BLOCK, w)
        half += _invert_root(at(a, j * (lead + 1)), end - j, lead)
        low, span = j, _BLOCK
        while low > 0 and (end == w or low // span % 2 == 1):
            if low // span % 2 == 1:
                # Both halves are inverted, so the block under the first becomes -X22 L21 X11.
                first, second = at(a, (low - span) * (lead + 1)), at(a, low * (lead + 1))
                trmm(RIGHT, LOWER, PLAIN, PLAIN, end - low, span, 1.0, first, lead, at(first, span), lead)
                trmm(LEFT, LOWER, PLAIN, PLAIN, end - low, span, -1.0, second, lead, at(first, span), lead)
                low -= span
            span *= 2
        if end < w:
            first, r = at(a, low * (lead + 1)), min(span, w - end)
            trmm(RIGHT, LOWER, TRANSPOSED, PLAIN, r, span, 1.0, first, lead, at(first, span), lead)
            syrk(LOWER, PLAIN, r, span, -1.0, at(first, span), lead, 1.0, at(a, end * (lead + 1)), lead)
    return half


@routine
def _add_columns(
    source: Any, r: int, slots: Any, low: int, high: int, target: Any, lead: int, shift: int
) -> None:
    for j in range(low, high):
        column, into = at(source, j * r), at(target, (slots[j] - shift) * lead - shift)
        for i in range(j, r):
            into[slots[i]] += column[i]


@routine
def _take_columns(
    target: Any, r: int, slots: Any, low: int, high: int, source: Any, lead: int, shift: int
) -> None:
    for j in range(low, high):
        column, out_of = at(target, j * r), at(source, (slots[j] - shift) * lead - shift)
        for i in range(j, r):
            column[i] = out_of[slots[i]]


@routine
def _within(slots: Any, r: int, w: int) -> int:
    """How many of a child's rows are columns of its parent."""
    count = 0
    while count < r and slots[count] < w:
        count += 1
    return count


@kernel
def factorise(
    supernodes: Ints,
    width: Ints,
    below: Ints,
    sign: Floats,
    panel_start: Ints,
    update_start: Ints,
    row_start: Ints,
    child_start: Ints,
    children: Ints,
    in_parent: Slots,
    entry_start: Ints,
    in_panel: Slots,
    values: Floats,
    panels: FloatsOut,
    updates: FloatsOut,
) -> float:
    """Gives these supernodes' share of log|det K|, or NaN where a pivot has the wrong sign."""
    total = 0.0
    for s in supernodes:
        w, r = width[s], below[s]
        m, panel, update = w + r, at(panels, panel_start[s]), at(updates, update_start[s])
        for e in range(m * w):
            panel[e] = 0.0
        for e in range(entry_start[s], entry_start[s + 1]):
            panel[in_panel[e]] = values[e]
        for k in range(child_start[s], child_start[s + 1]):
            c = children[k]
            slots, source = at(in_parent, row_start[c]), at(updates, update_start[c])
            _add_columns(source, below[c], slots, w - w, _within(slots, below[c], w), panel, m, w - w)
        if sign[s] < 0:
            for e in range(m * w):
                panel[e] = -panel[e]
        total += 2 * _invert_cholesky(panel, w, m)
        if np.isnan(total):
            break
        if r > 0:
            trmm(RIGHT, LOWER, TRANSPOSED, PLAIN, r, w, 1.0, panel, m, at(panel, w), m)
            syrk(LOWER, PLAIN, r, w, -sign[s], at(panel, w), m, 0.0, update, r)
            for k in range(child_start[s], child_start[s + 1]):
                c = children[k]
                slots, source = at(in_parent, row_start[c]), at(updates, update_start[c])
                _add_columns(source, below[c], slots, _within(slots, below[c], w), below[c], update, r, w)
    return total


@kernel
def invert(
    supernodes: Ints,
    width: Ints,
    below: Ints,
    sign: Floats,
    panel_start: Ints,
    update_start: Ints,
    row_start: Ints,
    child_start: Ints,
    children: Ints,
    in_parent: Slots,
    entry_start: Ints,
    in_panel: Slots,
    values: FloatsOut,
    panels: Floats,
    updates: FloatsOut,
) -> None:
    """K's inverse Z at the stored entries, from the root down.

    With X the inverted diagonal block and B the rows of L below it: Z_rw = -Z_rr B X and
    Z_ww = X' (d + B' Z_rr B) X. A child's Z_rr is part of its parent's front, and takes the place of its update.
    """
    largest = 0
    for s in supernodes:
        largest = max(largest, panel_start[s + 1] - panel_start[s])
    scratch = np.empty(largest + 1, np.float64)
    front = at(scratch, 0)
    for back in range(len(supernodes) - 1, -1, -1):
        s = supernodes[back]
        w, r = width[s], below[s]
        m, panel, known = w + r, at(panels, panel_start[s]), at(updates, update_start[s])
        if r > 0:
            symm(LEFT, LOWER, r, w, -1.0, known, r, at(panel, w), m, 0.0, at(front, w), m)
        gemm(TRANSPOSED, PLAIN, w, w, r, -1.0, at(panel, w), m, at(front, w), m, 0.0, front, m)
        for j in range(w):
            front[j * (m + 1)] += sign[s]
        trmm(RIGHT, LOWER, PLAIN, PLAIN, m, w, 1.0, panel, m, front, m)
        trmm(LEFT, LOWER, TRANSPOSED, PLAIN, w, w, 1.0, panel, m, front, m)
        for e in range(entry_start[s], entry_start[s + 1]):
            values[e] = front[in_panel[e]]
        for k in range(child_start[s], child_start[s + 1]):
            c = children[k]
            slots, target = at(in_parent, row_start[c]), at(updates, update_start[c])
            split = _within(slots, below[c], w)
            _take_columns(target, below[c], slots, w - w, split, front, m, w - w)
            _take_columns(target, below[c], slots, split, below[c], known, r, w)
    scratch[0] = 0.0  # keeps the array alive for as long as the pointer is used
