"""Small matrices, one for each row, stacked along their last axes.

Closed forms are up to fifty times as fast as LAPACK's stacked routines.
"""

from collections.abc import Sequence

import numpy as np

from geovary.arrays import Array


def times(matrix: Array, vector: Array) -> Array:
    return matrix[0] * vector if len(matrix) == 1 else np.einsum("pq...,q...->p...", matrix, vector)


def product(left: Array, right: Array) -> Array:
    return left * right if len(right) == 1 == len(left) else np.einsum("pq...,qr...->pr...", left, right)


def root(covariance: Array, pivots: Sequence[int] | None = None) -> Array:
    """The lower Cholesky factor; or only its columns for these pivots, taken in this order."""
    if len(covariance) == 1 and pivots is None:
        return np.sqrt(np.maximum(covariance, 0))
    pivots = list(range(len(covariance)) if pivots is None else pivots)
    root = np.zeros((len(covariance), len(pivots), *covariance.shape[2:]))
    for j, p in enumerate(pivots):
        column = covariance[:, p] - times(root[:, :j], root[p, :j]) if j else covariance[:, p]
        sd = np.sqrt(np.maximum(column[p], 0))
        rest = [q for q in range(len(root)) if q not in pivots[: j + 1]]
        root[p, j], root[rest, j] = sd, column[rest] / np.where(sd > 0, sd, np.inf)
    return root


def largest_eigenvalue(m: Array) -> Array:
    if len(m) == 1:
        return m[0, 0].copy()
    if len(m) > 2:
        return np.linalg.eigvalsh(np.nan_to_num(m.T))[..., -1].T
    return (m[0, 0] + m[1, 1]) / 2 + np.hypot((m[0, 0] - m[1, 1]) / 2, m[0, 1])


def shortfall(m: Array, floor: float) -> Array:
    """How far the least eigenvalue of a symmetric matrix lies below the floor, or 0."""
    if len(m) <= 2:
        return np.maximum(floor + largest_eigenvalue(-m), 0)
    # Gershgorin's circles clear nearly all of them.
    doubtful = (2 * np.einsum("pp...->p...", m) - np.abs(m).sum(axis=1)).min(axis=0) < floor
    found = np.zeros(doubtful.shape)
    found[doubtful] = np.maximum(floor + largest_eigenvalue(-m[:, :, doubtful]), 0)
    return found


def inverse(m: Array) -> tuple[Array, Array]:
    """The inverse of a symmetric positive definite matrix, and its determinant."""
    if len(m) == 1:
        return 1 / m, m[0, 0]
    if len(m) > 2:
        # By blocks: all but the last row and column, and then what is left of the last.
        rest, determinant = inverse(m[:-1, :-1])
        slopes = np.append(-times(rest, m[:-1, -1]), np.ones_like(m[0, :1]), axis=0)
        left = np.maximum((slopes * m[-1]).sum(axis=0), 1e-60)
        whole = slopes[:, None] * (slopes / left)
        whole[:-1, :-1] += rest
        return whole, determinant * left
    determinant = np.maximum(m[0, 0] * m[1, 1] - m[0, 1] ** 2, 1e-200)
    return np.array([[m[1, 1], -m[0, 1]], [-m[0, 1], m[0, 0]]]) / determinant, determinant
