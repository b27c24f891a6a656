"""The centre of gravity of cells on the sphere: the point above their weighted mean position.

Averaged longitudes and latitudes would depend on where the date line is, and would miss a pole that the cells surround.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from geovary.arrays import Array
from geovary.domains.domain import Domain
from geovary.domains.geometry.sphere import degrees_of, unit_vectors, western_edge
from geovary.domains.mesh.mesh import Mesh
from geovary.results.totals.line_directions import Statistic


class SphericalCells(NamedTuple):
    """names: the columns of longitude and latitude. degrees: their values. west: where the longitudes start."""

    names: tuple[str, ...]
    degrees: Array
    west: float


def spherical_cells(space: Domain | None, columns: dict[str, Array]) -> SphericalCells | None:
    """The cells, if the columns hold the mesh's longitude and latitude and plain averages would not serve.

    They serve on a plane, unless the cells lie around a pole, where no half of the globe holds their longitudes.
    """
    if not isinstance(space, Mesh) or not space.geographic or not set(space.coords) <= set(columns):
        return None
    names = space.coords[:: 1 if space.longitude == space.coords[0] else -1]
    east, north = (columns[name] for name in names)
    if not space.spherical and np.ptp((east - western_edge(east)) % 360) < 180:
        return None
    return SphericalCells(names, np.column_stack([east, north]), 0.0 if east.max() > 180 else -180.0)


def centre_weights(degrees: Array) -> list[Array]:
    """Each cell's weight in four sums: 1, and 1 more than its x, y and z, so that none is negative."""
    return [np.ones(len(degrees)), *(1 + unit_vectors(degrees).T)]


def centre_statistics(at_mode: Array, west: float) -> tuple[Statistic, Statistic]:
    """The centre's longitude and latitude from the four sums. `at_mode` holds those at the estimate, (4, T).

    Longitudes run on past the date line, so that a track or an interval that crosses it has no jump.
    """
    # All periods share one cut, as far from their centres as can be.
    middles = degrees_of((at_mode[1:] - at_mode[0]).T, west)[:, 0]
    return partial(_longitude, western_edge(middles)), _latitude


def _longitude(west: float, sums: Array) -> tuple[Array, Array]:
    x, y, z = sums[1:] - sums[0]
    longitude = (np.degrees(np.arctan2(y, x)) - west) % 360 + west
    return longitude, _in_sums(np.array([-y, x, 0 * z]) / (x**2 + y**2))


def _latitude(sums: Array) -> tuple[Array, Array]:
    x, y, z = sums[1:] - sums[0]
    ring = np.hypot(x, y)
    return np.degrees(np.arctan2(z, ring)), _in_sums(
        np.array([-x * z, -y * z, ring**2]) / (ring * (ring**2 + z**2))
    )


def _in_sums(slopes: Array) -> Array:
    """From derivatives in x, y and z, in radians, to those in the four sums, in degrees."""
    return np.degrees(np.concatenate([-slopes.sum(axis=0, keepdims=True), slopes]))
