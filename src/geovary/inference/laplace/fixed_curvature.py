"""The curvature of the marginal likelihood in the fixed effects, without an evaluation for each of them.

Let e_a be the change in the predictors per unit of fixed effect a once the fields have followed it, and
D_a = A' (dW / d eta . e_a) A. With the tilt t, log|H| adds

    e_a' (dt / d eta - dW / d eta . A S A' t) e_b - tr(S D_a S D_b) / 2.

The trace would need all of S. It is the mean of (u' D_a v)(u' D_b v) over independent draws u and v from N(0, S).
"""

import numpy as np
from scipy.sparse import issparse

from geovary.arrays import Array
from geovary.inference.laplace.marginal_likelihood import Point

# Draws come in independent groups, whose spread measures their error. Within one, every two make a pair.
_GROUPS, _IN_A_GROUP = 8, 9
# The relative error that the draws may leave in a standard error. Differences of the gradient leave about as much.
_MOST_ERROR = 7e-4
# Twice what the draws cost, in floating-point operations.
_PER_ROW, _PER_BYTE = 4e4, 25
_VALUES_AT_ONCE = 1 << 21
_STEP = 1e-4


def fixed_curvature(point: Point, information: Array, free: Array) -> tuple[Array, Array]:
    """Those of the `free` fixed effects whose curvature is cheaper to find so, and that curvature among them.

    `information` is the curvature without log|H|, over all of theta.
    """
    system, curvature = point.system, information[np.ix_(free, free)]
    if point.leverage is None:
        return free, curvature
    if len(free) * system.cost < _PER_ROW * point.mode.eta.size + _PER_BYTE * system.analysis.factor_bytes:
        return free[:0], curvature[:0, :0]
    (exact, forms), own = _addition(point), free - system.n_hypers
    forms = forms[own] / np.sqrt(2 * forms[0].size)
    flat = forms.reshape(len(own), -1)
    curvature = curvature + exact[np.ix_(own, own)] - flat @ flat.T
    covariance, kept = np.linalg.pinv(curvature, hermitian=True), np.ones(len(own), bool)
    while True:
        # What each group adds to each effect's variance, with the others unknown and with them known.
        shares = [
            (np.tensordot(covariance * kept, forms, 1) ** 2).sum(axis=2).T / np.diag(covariance),
            (forms**2).sum(axis=2).T / np.diag(curvature),
        ]
        errors = np.std(shares, axis=1, ddof=1).max(axis=0) * np.sqrt(_GROUPS) / 2
        if not (unsure := kept & ~(errors < _MOST_ERROR)).any():
            return free[kept], curvature[np.ix_(kept, kept)]
        kept &= ~unsure


def _addition(point: Point) -> tuple[Array, Array]:
    """Its exact part, and u' D_a v for each fixed effect, group and pair."""
    system, eta, (count, n) = point.system, point.mode.eta, point.mode.eta.shape
    assert point.leverage is not None
    exact = np.zeros((system.n_outer,) * 2)
    third, nudges = point.likelihood.third(eta), _STEP * np.eye(count)[..., None]
    fourth = [point.likelihood.third(eta + nudge) - point.likelihood.third(eta - nudge) for nudge in nudges]
    bend = np.einsum("pqn,spqrn->rsn", point.leverage, fourth) / (4 * _STEP)
    bend -= np.einsum("pqrn,rn->pqn", third, system.push(point.shift))

    tangent = np.ascontiguousarray(point.response()[1][:, system.n_hypers :])
    # RandomState's stream is frozen across NumPy versions.
    noise = np.random.RandomState(0).standard_normal((system.size, _GROUPS * _IN_A_GROUP))
    draws = point.mode.factor.colour(noise)
    forms = np.zeros((_IN_A_GROUP // 2, system.n_outer, draws.shape[1]))
    step = max(1, _VALUES_AT_ONCE // (count * max(forms.shape[1:])))
    for low in range(0, n, step):
        own = slice(low, low + step)
        rows = np.arange(count * n).reshape(count, n)[:, own].ravel()
        inner, outer = system.matrix[rows], system.outer[rows]
        changes = inner @ tangent + (outer.toarray() if issparse(outer) else outer)
        bent = np.einsum("pqn,qna->pna", bend[..., own], changes.reshape(count, -1, system.n_outer))
        exact += changes.T @ bent.reshape(changes.shape)
        drawn = (inner @ draws).reshape(count, -1, draws.shape[1])
        weighted = np.einsum("pqrn,pnk->qrnk", third[..., own], drawn)
        for lag, form in enumerate(forms, 1):
            paired = np.einsum("qrnk,qnk->rnk", weighted, np.roll(drawn, lag * _GROUPS, axis=2))
            form += changes.T @ paired.reshape(len(rows), -1)
    return exact, np.hstack(list(forms)).reshape(system.n_outer, -1, _GROUPS).swapaxes(1, 2)
