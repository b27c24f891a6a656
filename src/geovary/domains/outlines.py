"""The polygons of a map."""

import os
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary.arrays import Array
from geovary.domains.projection import PLANAR, look_like_degrees, parse_crs, within_degrees
from geovary.errors import GeovaryError, listing
from geovary.names import folded
from geovary.read.columns import find_column


def open_map(source: Any, id: str) -> Any:
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".bnd"):
        from geovary.read.boundaries import read_boundaries

        return read_boundaries(source, id)
    from geovary.read.maps import read_map

    frame = read_map(source)
    if frame.active_geometry_name not in frame.columns:
        raise GeovaryError("The map has no geometry column. Choose one with GeoDataFrame.set_geometry.")
    return frame.reset_index() if id not in frame.columns and id in frame.index.names else frame


def valid_shapes(shapes: Array, ids: pd.Index) -> Array:
    absent = shapely.is_missing(shapes) | shapely.is_empty(shapes) | ~np.isfinite(shapely.length(shapes))
    if absent.any():
        raise GeovaryError(
            f"The map has no outline for {ids.name} {listing(ids[absent].tolist())}. Draw or remove those "
            "areas, or give the neighbours yourself with Areas.from_edges."
        )
    return repaired(shapes)


def repaired(shapes: Array) -> Array:
    shapes = shapely.force_2d(shapes) if shapely.has_z(shapes).any() else shapes.copy()
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure")
    return shapes


def reference_system(frame: Any, crs: Any) -> tuple[str | None, bool]:
    """The system's name, and whether the map is in degrees."""
    corners = frame.total_bounds.reshape(2, 2)
    if isinstance(crs, str) and crs == PLANAR:
        return None, False
    if crs is None and frame.crs is None:
        return None, look_like_degrees(corners)
    system = frame.crs if crs is None else parse_crs(crs)
    if frame.crs is not None and not system.equals(frame.crs, ignore_axis_order=True):
        raise GeovaryError(
            f"The map says that it is in {frame.crs.name!r}, but crs={crs!r}. Leave out crs=, or convert the "
            "map with GeoDataFrame.to_crs."
        )
    # GeoJSON claims degrees whenever it says nothing.
    if system.is_geographic and not within_degrees(corners).all():
        return None, False
    return system.to_string(), system.is_geographic


def display_names(frame: pd.DataFrame, column: str | None) -> list[str] | None:
    if column is None:
        column = next((label for label in frame.columns if folded(label) in _NAME_COLUMNS), None)
    if column is None:
        return None
    names = frame[find_column(frame.columns, column, "the map")]
    return ["" if pd.isna(name) else str(name) for name in names]


_NAME_COLUMNS = ("name", "nome", "nombre", "nom", "名称")


def centres(shapes: Array, geographic: bool) -> Array:
    if geographic:
        # An area that the dateline cuts in two would otherwise be centred on the far side of the Earth.
        west, _, east, _ = shapely.bounds(shapes).T
        shapes, cut = shapes.copy(), east - west > 180
        shapes[cut] = shapely.transform(shapes[cut], lambda xy: xy + np.outer(xy[:, 0] < 0, [360, 0]))
    return shapely.get_coordinates(shapely.centroid(shapes))


def pack(shapes: Array) -> tuple[Array, Array]:
    """The bytes of every shape's WKB, and where each ends."""
    blobs = shapely.to_wkb(shapes)
    return np.frombuffer(b"".join(blobs), dtype=np.uint8), np.cumsum([len(blob) for blob in blobs])


def unpack(data: Array, ends: Array) -> Array:
    return shapely.from_wkb([part.tobytes() for part in np.split(data, ends[:-1])])
