"""Kernels that apply the inverse of the factor L, or of its transpose, to k vectors stored side by side.

Given `noise`, a sweep solves for the constraints alone and exchanges the other unknowns with it.
That is the projection which turns white noise into a draw that meets the constraints, and its adjoint.
`spare` has room for k of the largest front's rows.
"""

from geovary.sparse.dense import ADD, SET, fetch, multiply, plain, transposed
from geovary.sparse.kernel import Floats, FloatsOut, Ints, kernel
from geovary.sparse.vectors import LANES, add_run, at, copy_run, dot


@kernel
def forward(
    supernodes: Ints,
    first: Ints,
    sign: Floats,
    panel_start: Ints,
    row_start: Ints,
    rows: Ints,
    panels: Floats,
    k: int,
    x: FloatsOut,
    noise: FloatsOut,
    spare: FloatsOut,
    scratch: FloatsOut,
) -> None:
    """x becomes D L^-1 x."""
    solved, free = at(spare, 0), at(scratch, 0)
    for s in supernodes:
        w, r = first[s + 1] - first[s], row_start[s + 1] - row_start[s]
        m, panel, own = w + r, at(panels, panel_start[s]), at(x, first[s] * k)
        if len(noise) and sign[s] > 0:
            given = at(noise, first[s] * k)
            for e in range(w * k):
                solved[e] = given[e]
        elif k == 1:
            for j in range(w):
                solved[j] = dot(at(panel, j * m), own, j + 1)
        else:
            multiply(k, w, w, 1.0, plain(own, k), plain(panel, m), solved, k, SET, free)
        under, product = at(rows, row_start[s]), at(solved, w * k)
        if k == 1:
            multiply(r, 1, w, -1.0, plain(at(panel, w), m), plain(solved, w), product, r, SET, free)
            for i in range(r):
                at(x, 0)[under[i]] += product[i]
        else:
            multiply(k, r, w, -1.0, plain(solved, k), transposed(at(panel, w), m), product, k, SET, free)
            for i in range(r):
                for e in range(0, k, LANES):
                    add_run(at(x, under[i] * k + e), at(product, i * k + e), k - e)
        for e in range(w * k):
            own[e] = sign[s] * solved[e]


@kernel
def backward(
    supernodes: Ints,
    first: Ints,
    sign: Floats,
    panel_start: Ints,
    row_start: Ints,
    rows: Ints,
    panels: Floats,
    k: int,
    x: FloatsOut,
    noise: FloatsOut,
    spare: FloatsOut,
    scratch: FloatsOut,
) -> None:
    """x becomes L^-T x."""
    rest, free = at(spare, 0), at(scratch, 0)
    for back in range(len(supernodes) - 1, -1, -1):
        s = supernodes[back]
        w, r = first[s + 1] - first[s], row_start[s + 1] - row_start[s]
        m, panel, own = w + r, at(panels, panel_start[s]), at(x, first[s] * k)
        if s:
            fetch(at(panels, panel_start[s - 1]), panel_start[s] - panel_start[s - 1])
        under, known = at(rows, row_start[s]), at(rest, w * k)
        if k == 1:
            for i in range(r):
                known[i] = at(x, 0)[under[i]]
            for j in range(w):
                rest[j] = own[j] - dot(at(panel, j * m + w), known, r)
        else:
            for i in range(r):
                for e in range(0, k, LANES):
                    copy_run(at(known, i * k + e), at(x, under[i] * k + e), k - e)
            for e in range(w * k):
                rest[e] = own[e]
            multiply(k, w, r, -1.0, plain(known, k), plain(at(panel, w), m), rest, k, ADD, free)
        if len(noise) and sign[s] > 0:
            taken = at(noise, first[s] * k)
            for e in range(w * k):
                taken[e], own[e] = rest[e], 0.0
        elif k == 1:
            multiply(w, 1, w, 1.0, plain(panel, m), plain(rest, w), own, w, SET, free)
        else:
            multiply(k, w, w, 1.0, plain(rest, k), transposed(panel, m), own, k, SET, free)
