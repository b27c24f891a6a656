"""Lines and polygons in longitude and latitude, across the date line and around the poles."""

from typing import Any

import numpy as np
import shapely

from geovary.arrays import Array


def whole_turn(middle: float = 0.0) -> Any:
    """The whole Earth, as the box of longitudes within 180 degrees of `middle`."""
    return shapely.box(middle - 180, -90, middle + 180, 90)


def cap(longitude: float, latitude: float, radius: float) -> Any:
    """The polygon of all places within `radius` degrees of a point. Its longitudes may pass 180."""
    along = np.linspace(max(latitude - radius, -90), min(latitude + radius, 90), 181)
    here, there = np.radians(latitude), np.radians(along)
    cosine = (np.cos(np.radians(radius)) - np.sin(here) * np.sin(there)) / (np.cos(here) * np.cos(there))
    half = np.degrees(np.arccos(cosine.clip(-1, 1)))
    ring = np.vstack(
        [np.column_stack([longitude + half, along]), np.column_stack([longitude - half, along])[::-1]]
    )
    return shapely.make_valid(shapely.Polygon(ring), method="structure")


def clipped(shapes: Array, window: Any) -> Array:
    """The part of each shape that lies in the window, on whichever turn of the globe its longitudes are written."""
    turns = [
        shapely.transform(shapes, lambda xy, east=east: xy + [east, 0]) & window for east in (-360, 0, 360)
    ]
    # A polygon that only touches the window leaves a line, which is no part of it.
    kept = [np.where(shapely.get_dimensions(t) == shapely.get_dimensions(shapes), t, None) for t in turns]
    return shapely.union_all(np.array(kept), axis=0)


def in_degrees(frame: Any, crs: str) -> Array:
    """The polygons of a projected GeoDataFrame in longitude and latitude. They may hold a pole or cross 180."""
    shapes = frame.geometry.dropna().explode()
    shapes = shapes[shapes.area > 0]
    if shapes.empty:
        return np.asarray(shapes)
    # A side that is straight on the map is curved in degrees.
    shapes = shapes.segmentize(shapes.length.to_numpy() / 500).to_crs(crs)
    filled = ([_enclosed(ring) for ring in shapely.get_rings(shape)] for shape in shapes)
    return np.array([outer - shapely.union_all(holes) for outer, *holes in filled])


def _enclosed(ring: Any) -> Any:
    """What a ring of short sides encloses. One that goes round the globe encloses the nearer pole."""
    points = shapely.get_coordinates(ring)
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    if abs(points[-1, 0] - points[0, 0]) > 180:
        pole = np.copysign(90, points[:, 1].mean())
        points = np.vstack([points, [points[-1, 0], pole], [points[0, 0], pole]])
    return clipped(np.array([shapely.make_valid(shapely.Polygon(points), method="structure")]), whole_turn())[
        0
    ]
