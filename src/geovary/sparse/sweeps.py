"""Kernels that apply the inverse of the factor L, or of its transpose, to k vectors stored side by side.

Given `noise`, a sweep solves for the constraints alone and exchanges the other unknowns with it.
That is the projection which turns white noise into a draw that meets the constraints, and its adjoint.
"""

from typing import Any

from geovary.sparse.blas import LOWER, PLAIN, RIGHT, TRANSPOSED, at, gemm, gemv, trmm, trmv
from geovary.sparse.kernel import Floats, FloatsOut, Ints, kernel, routine


@routine
def _triangle(panel: Any, w: int, m: int, x: Any, k: int, transposed: bool) -> None:
    if k == 1:
        trmv(LOWER, TRANSPOSED if transposed else PLAIN, PLAIN, w, panel, m, x, 1)
    else:
        trmm(RIGHT, LOWER, PLAIN if transposed else TRANSPOSED, PLAIN, k, w, 1.0, panel, m, x, k)


@kernel
def forward(
    first: Ints,
    sign: Floats,
    panel_start: Ints,
    row_start: Ints,
    rows: Ints,
    panels: Floats,
    k: int,
    x: FloatsOut,
    noise: FloatsOut,
    scratch: FloatsOut,
) -> None:
    """x becomes D L^-1 x."""
    product = at(scratch, 0)
    for s in range(len(sign)):
        w, r = first[s + 1] - first[s], row_start[s + 1] - row_start[s]
        m, panel, own = w + r, at(panels, panel_start[s]), at(x, first[s] * k)
        if len(noise) and sign[s] > 0:
            given = at(noise, first[s] * k)
            for e in range(w * k):
                own[e] = given[e]
        else:
            _triangle(panel, w, m, own, k, False)
        under = at(rows, row_start[s])
        if k == 1:
            gemv(PLAIN, r, w, 1.0, at(panel, w), m, own, 1, 0.0, product, 1)
            for i in range(r):
                at(x, 0)[under[i]] -= product[i]
        else:
            gemm(PLAIN, TRANSPOSED, k, r, w, 1.0, own, k, at(panel, w), m, 0.0, product, k)
            for i in range(r):
                into, part = at(x, under[i] * k), at(product, i * k)
                for e in range(k):
                    into[e] -= part[e]
        if sign[s] < 0:
            for e in range(w * k):
                own[e] = -own[e]


@kernel
def backward(
    first: Ints,
    sign: Floats,
    panel_start: Ints,
    row_start: Ints,
    rows: Ints,
    panels: Floats,
    k: int,
    x: FloatsOut,
    noise: FloatsOut,
    scratch: FloatsOut,
) -> None:
    """x becomes L^-T x."""
    known = at(scratch, 0)
    for s in range(len(sign) - 1, -1, -1):
        w, r = first[s + 1] - first[s], row_start[s + 1] - row_start[s]
        m, panel, own = w + r, at(panels, panel_start[s]), at(x, first[s] * k)
        under = at(rows, row_start[s])
        if k == 1:
            for i in range(r):
                known[i] = at(x, 0)[under[i]]
            gemv(TRANSPOSED, r, w, -1.0, at(panel, w), m, known, 1, 1.0, own, 1)
        else:
            for i in range(r):
                source, part = at(x, under[i] * k), at(known, i * k)
                for e in range(k):
                    part[e] = source[e]
            gemm(PLAIN, PLAIN, k, w, r, -1.0, known, k, at(panel, w), m, 1.0, own, k)
        if len(noise) and sign[s] > 0:
            taken = at(noise, first[s] * k)
            for e in range(w * k):
                taken[e], own[e] = own[e], 0.0
        else:
            _triangle(panel, w, m, own, k, True)
