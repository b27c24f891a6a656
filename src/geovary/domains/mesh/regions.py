"""A mesh's boundary and barrier: polygons, on its plane or, for a mesh on the sphere, in degrees."""

import os
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary.arrays import Array
from geovary.domains.areas.outlines import repaired
from geovary.domains.geometry import globe_shapes
from geovary.domains.geometry.points import extent_of, on_sphere
from geovary.domains.geometry.projection import within_degrees
from geovary.domains.geometry.sphere import degrees_of
from geovary.domains.mesh.coordinates import Coordinates
from geovary.domains.mesh.triangles import numeric_table
from geovary.errors import GeovaryError
from geovary.read.maps import read_map
from geovary.translation import tr


def region_wkb(source: Any, option: str, coordinates: Coordinates, points: Array) -> Array | None:
    if source is None:
        return None
    shapes = repaired(_shapes(source, option, coordinates))
    region = (
        _on_globe(shapes, option) if coordinates.spherical else _on_plane(shapes, option, coordinates, points)
    )
    wkb = np.frombuffer(shapely.to_wkb(region), dtype=np.uint8)
    if option == "barrier" and covers(wkb, points).mean() > 0.9:
        raise GeovaryError(
            "Nearly every point lies inside the barrier. Give the polygons that the field must not cross, "
            "such as land for a fish, rather than the area surveyed."
        )
    return wkb


def _on_globe(shapes: Array, option: str) -> Any:
    shapes = shapes[shapely.area(shapes) > 0]
    # Polygons that cross the date line may run on past it, in either direction.
    if not len(shapes) or not within_degrees(np.abs(shapely.get_coordinates(shapes))).all():
        raise GeovaryError(
            tr(
                "{option}= must be polygons in longitude and latitude, or a map that names its system.",
                option=option,
            )
        )
    return shapely.union_all(globe_shapes.clipped(shapes, globe_shapes.whole_turn()))


def _on_plane(shapes: Array, option: str, coordinates: Coordinates, points: Array) -> Any:
    if (projection := coordinates.projection) is not None:
        # Only the part near the points is kept: the far side of the Earth has no place on the plane.
        longitude, latitude = projection.inverse(points.mean(axis=0, keepdims=True))[0]
        reach = float(np.clip(extent_of(points) / 20, 1, 80))  # degrees: over five times the extent
        shapes = projection.shapes(shapes, globe_shapes.cap(longitude, latitude, reach))
    region = shapely.union_all(shapes[shapely.area(shapes) > 0])
    around = shapely.box(*points.min(axis=0), *points.max(axis=0))
    far = region.is_empty or region.distance(around.envelope) > extent_of(points)
    if far or (
        option == "boundary" and extent_of(np.reshape(region.bounds, (2, 2))) > 100 * extent_of(points)
    ):
        raise GeovaryError(
            f"The {option} has no polygon that fits the points: its box is {_box(region.bounds)} and theirs is "
            f"{_box(around.bounds)}. Give polygons in the same units and coordinate system as the points."
        )
    return region


def shape_of(wkb: Array) -> Any:
    return shapely.from_wkb(wkb.tobytes())


def covers(wkb: Any, positions: Array) -> Array:
    """Which positions lie inside the region."""
    if on_sphere(positions):  # with its edge, which the date line and the poles may be part of
        return shapely.intersects_xy(shape_of(wkb), *degrees_of(positions).T)
    return shapely.contains_xy(shape_of(wkb), *positions.T)


def barrier_triangles(wkb: Any, vertices: Array, triangles: Array) -> Array:
    return covers(wkb, vertices[triangles].mean(axis=1))


def _shapes(source: Any, option: str, coordinates: Coordinates) -> Array:
    """The polygons of a boundary or barrier in the user's coordinates, longitude first."""
    if isinstance(source, str | os.PathLike):
        source = read_map(source)
    if hasattr(source, "total_bounds"):
        if source.crs and source.crs.is_projected and coordinates.crs and coordinates.projection:
            return globe_shapes.in_degrees(source, coordinates.crs)
        source = source.to_crs(coordinates.crs) if source.crs and coordinates.crs else source
        return np.asarray(source.geometry.dropna())
    if isinstance(source, shapely.Geometry):
        return np.array([source])
    if isinstance(source, list | tuple | np.ndarray) and len(source) and shapely.is_geometry(source[0]).all():
        return np.array(source)
    named = isinstance(source, pd.DataFrame) and set(coordinates.names) <= set(source.columns)
    ring = numeric_table(source[list(coordinates.names)] if named else source, option, (2,))
    if len(ring) < 3:
        raise GeovaryError(f"The mesh's {option} must be polygons, or a ring of three points or more.")
    return np.array([shapely.Polygon(ring[:, ::-1] if coordinates.latitude_first else ring)])


def _box(bounds: tuple[float, ...]) -> str:
    return "({:.6g}, {:.6g}) to ({:.6g}, {:.6g})".format(*bounds)
