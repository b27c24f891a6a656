"""Matrices of size 1 or 2, one for each row, stacked along their last axes.

LAPACK's stacked forms take fifty times as long.
"""

import numpy as np

from geovary.arrays import Array


def times(matrix: Array, vector: Array) -> Array:
    return matrix[0] * vector if len(matrix) == 1 else np.einsum("pq...,q...->p...", matrix, vector)


def product(left: Array, right: Array) -> Array:
    return np.einsum("pq...,qr...->pr...", left, right)


def root(covariance: Array) -> Array:
    """The lower Cholesky factor."""
    root = np.zeros_like(covariance)
    root[0, 0] = np.sqrt(np.maximum(covariance[0, 0], 0))
    if len(root) == 2:
        np.divide(covariance[1, 0], root[0, 0], out=root[1, 0], where=root[0, 0] > 0)
        root[1, 1] = np.sqrt(np.maximum(covariance[1, 1] - root[1, 0] ** 2, 0))
    return root


def largest_eigenvalue(m: Array) -> Array:
    if len(m) == 1:
        return m[0, 0].copy()
    return (m[0, 0] + m[1, 1]) / 2 + np.hypot((m[0, 0] - m[1, 1]) / 2, m[0, 1])


def inverse(m: Array) -> tuple[Array, Array]:
    """With the determinant."""
    if len(m) == 1:
        return 1 / m, m[0, 0]
    determinant = np.maximum(m[0, 0] * m[1, 1] - m[0, 1] ** 2, 1e-200)
    return np.array([[m[1, 1], -m[0, 1]], [-m[0, 1], m[0, 0]]]) / determinant, determinant
