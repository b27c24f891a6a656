"""A mesh's boundary and barrier: polygons, brought onto its plane."""

import os
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary.arrays import Array
from geovary.domains.areas.outlines import repaired
from geovary.domains.geometry.points import extent_of
from geovary.domains.mesh.coordinates import Coordinates
from geovary.domains.mesh.triangles import numeric_table
from geovary.errors import GeovaryError
from geovary.read.maps import read_map


def planar_wkb(source: Any, option: str, coordinates: Coordinates, points: Array) -> Array | None:
    if source is None:
        return None
    shapes = repaired(_shapes(source, option, coordinates))
    if coordinates.projection is not None:
        shapes = _projected(shapes, coordinates, points)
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
    if option == "barrier" and shapely.contains_xy(region, *points.T).mean() > 0.9:
        raise GeovaryError(
            "Nearly every point lies inside the barrier. Give the polygons that the field must not cross, "
            "such as land for a fish, rather than the area surveyed."
        )
    return np.frombuffer(shapely.to_wkb(region), dtype=np.uint8)


def shape_of(wkb: Array) -> Any:
    return shapely.from_wkb(wkb.tobytes())


def barrier_triangles(wkb: Any, vertices: Array, triangles: Array) -> Array:
    return shapely.contains_xy(shape_of(wkb), *vertices[triangles].mean(axis=1).T)


def _shapes(source: Any, option: str, coordinates: Coordinates) -> Array:
    """The polygons of a boundary or barrier in the user's coordinates, longitude first."""
    if isinstance(source, str | os.PathLike):
        source = read_map(source)
    if hasattr(source, "total_bounds"):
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


def _projected(shapes: Array, coordinates: Coordinates, points: Array) -> Array:
    """The polygons on the plane, cut to the part near the points: the far side of the Earth has no place there."""
    assert coordinates.projection is not None
    longitude, latitude = coordinates.projection.inverse(points.mean(axis=0, keepdims=True))[0]
    reach = float(np.clip(extent_of(points) / 20, 1, 80))  # degrees: over five times the extent
    wide = min(90, reach / max(np.cos(np.radians(latitude)), 1e-3))
    south, north = max(latitude - reach, -90), min(latitude + reach, 90)
    windows = [
        shapely.box(middle - wide, south, middle + wide, north)
        for middle in longitude + np.array([-360, 0, 360])
    ]
    near = shapely.segmentize(shapes & shapely.union_all(windows), reach / 100)
    return repaired(shapely.transform(near, coordinates.projection.forward))


def _box(bounds: tuple[float, ...]) -> str:
    return "({:.6g}, {:.6g}) to ({:.6g}, {:.6g})".format(*bounds)
