"""Sets of points on a plane, (n, 2)."""

import numpy as np

from geovary.arrays import Array


def distinct_points(points: Array) -> Array:
    """The points without repeats, sorted by x and then y."""
    distinct = np.sort(points[:, 0] + 1j * points[:, 1])
    distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])[: len(distinct)]]
    return np.column_stack([distinct.real, distinct.imag])


def numbered_points(points: Array) -> tuple[Array, Array]:
    """The `distinct_points`, and which of them each point is."""
    distinct, which = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    return np.column_stack([distinct.real, distinct.imag]), which


def extent_of(points: Array) -> float:
    """The diagonal of the box around the points."""
    return float(np.hypot(*np.ptp(points, axis=0)))
