"""Points on the Earth as positions (n, 3): x, y and z in km from its centre.

The straight line between two positions grows with the distance over the surface, so nearest neighbours among
positions are right across the date line and the poles.
"""

import numpy as np

from geovary.arrays import Array

EARTH_RADIUS = 6371.0088  # km
# Over this distance, in km, the best centred map stretches or shrinks some lengths by 2%.
WIDEST_ON_A_PLANE = 5000.0


def unit_vectors(degrees: Array) -> Array:
    longitude, latitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def positions_of(degrees: Array) -> Array:
    """From longitude and latitude. Two spellings of one place, as at 180 and -180 or at a pole, give one position."""
    wrapped = np.column_stack([np.round(degrees[:, 0] % 360, 11) % 360, degrees[:, 1]])
    return np.round(EARTH_RADIUS * unit_vectors(wrapped), 9) + 0.0


def degrees_of(positions: Array, west: float = -180.0) -> Array:
    """The longitude, from `west` eastwards, and the latitude of vectors of any length."""
    x, y, z = positions.T
    longitude, latitude = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    return np.column_stack([(longitude - west) % 360 + west, latitude])


def western_edge(longitudes: Array) -> float:
    """The longitude from which to count eastwards so that these have no jump: the middle of their widest gap.

    That is the gap outside their own range, unless another is clearly wider.
    """
    ordered = np.unique(longitudes)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    widest = gaps[:-1].argmax() if gaps[:-1].max(initial=0) > 1.01 * gaps[-1] else -1
    edge = float(ordered[widest] + gaps[widest] / 2)
    return edge - 360 * bool(widest == -1 or edge > 90)


def normalised(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def angles_between(first: Array, second: Array) -> Array:
    """In radians, for vectors of any length."""
    return np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(axis=-1))


def diameter(positions: Array) -> float:
    """The distance in km between two points that are about the farthest apart. Turning the globe keeps it."""
    start, end = positions.mean(axis=0), positions[0]
    for _ in range(3):
        end, start = start, positions[np.argmin(positions @ start)]
    return EARTH_RADIUS * float(angles_between(start, end))


def fits_on_a_plane(degrees: Array) -> bool:
    """Whether a map of these points, as longitude and latitude, can keep their distances to about 2%."""
    return diameter(np.unique(positions_of(degrees), axis=0)) <= WIDEST_ON_A_PLANE


def east_and_north(normals: Array) -> tuple[Array, Array]:
    """The two unit vectors, each (n, 3), in the plane at right angles to each normal. At a pole, east is any."""
    east = np.column_stack([-normals[:, 1], normals[:, 0], np.zeros(len(normals))])
    east[~east.any(axis=1), 1] = 1.0
    east = normalised(east)
    return east, np.cross(normalised(normals), east)
