"""Sets of points: on a plane, (n, 2), or positions on the sphere, (n, 3)."""

import numpy as np

from geovary.arrays import Array
from geovary.domains.geometry.sphere import diameter


def on_sphere(points: Array) -> bool:
    return points.shape[1] == 3


def distinct_points(points: Array) -> Array:
    """The points without repeats, sorted by x and then y."""
    if on_sphere(points):
        return numbered_points(points)[0]
    distinct = np.sort(points[:, 0] + 1j * points[:, 1])
    distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])[: len(distinct)]]
    return np.column_stack([distinct.real, distinct.imag])


def numbered_points(points: Array) -> tuple[Array, Array]:
    """The `distinct_points`, and which of them each point is."""
    distinct, which = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    if on_sphere(points):
        _, first, which = np.unique(which + 1j * points[:, 2], return_index=True, return_inverse=True)
        return points[first], which
    return np.column_stack([distinct.real, distinct.imag]), which


def extent_of(points: Array) -> float:
    """The diagonal of the box around the points. On the sphere, the distance across them."""
    if on_sphere(points):
        return diameter(distinct_points(points))
    return float(np.hypot(*np.ptp(points, axis=0)))
