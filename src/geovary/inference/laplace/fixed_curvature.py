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

# Each draw is paired with this many that follow it. The trace then has a relative error of about a tenth.
_DRAWS, _PARTNERS = 64, 8
# Where the trace is under this share of a variance, a standard error is within about 0.1%, as it is by differences.
_MOST_SAMPLED = 0.02
# Twice what the draws cost, in floating-point operations.
_PER_ROW, _PER_BYTE = 6e4, 25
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
    own = np.ix_(free - system.n_hypers, free - system.n_hypers)
    exact, sampled = (part[own] for part in _addition(point))
    covariance = np.linalg.pinv(curvature, hermitian=True)
    # The draws' share of each effect's variance, with the others unknown and with them known.
    shares = np.maximum(
        -np.diag(covariance @ sampled @ covariance) / np.diag(covariance),
        -np.diag(sampled) / np.diag(curvature),
    )
    kept = shares < _MOST_SAMPLED
    return free[kept], (curvature + exact + sampled)[np.ix_(kept, kept)]


def _addition(point: Point) -> tuple[Array, Array]:
    """Its exact part, and the part that comes from draws."""
    system, eta, (count, n) = point.system, point.mode.eta, point.mode.eta.shape
    assert point.leverage is not None
    exact = np.zeros((system.n_outer,) * 2)
    third, nudges = point.likelihood.third(eta), _STEP * np.eye(count)[..., None]
    fourth = [point.likelihood.third(eta + nudge) - point.likelihood.third(eta - nudge) for nudge in nudges]
    bend = np.einsum("pqn,spqrn->rsn", point.leverage, fourth) / (4 * _STEP)
    bend -= np.einsum("pqrn,rn->pqn", third, system.push(point.shift))

    tangent = np.ascontiguousarray(point.response()[1][:, system.n_hypers :])
    # RandomState's stream is frozen across NumPy versions.
    draws = point.mode.factor.colour(np.random.RandomState(0).standard_normal((system.size, _DRAWS)))
    forms = np.zeros((_PARTNERS, system.n_outer, _DRAWS))
    step = max(1, _VALUES_AT_ONCE // (count * max(system.n_outer, _DRAWS)))
    for low in range(0, n, step):
        own = slice(low, low + step)
        rows = np.arange(count * n).reshape(count, n)[:, own].ravel()
        inner, outer = system.matrix[rows], system.outer[rows]
        changes = inner @ tangent + (outer.toarray() if issparse(outer) else outer)
        bent = np.einsum("pqn,qna->pna", bend[..., own], changes.reshape(count, -1, system.n_outer))
        exact += changes.T @ bent.reshape(changes.shape)
        drawn = (inner @ draws).reshape(count, -1, _DRAWS)
        weighted = np.einsum("pqrn,pnk->qrnk", third[..., own], drawn)
        for lag in range(_PARTNERS):
            paired = np.einsum("qrnk,qnk->rnk", weighted, np.roll(drawn, 1 + lag, axis=2))
            forms[lag] += changes.T @ paired.reshape(-1, _DRAWS)
    forms = np.hstack(forms)
    return exact, -forms @ forms.T / (2 * forms.shape[1])
