"""The polygons of a map."""

import os
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary.arrays import Array
from geovary.domains.geometry.area_of_use import area_note
from geovary.domains.geometry.projection import PLANAR, look_like_degrees, parse_crs, within_degrees
from geovary.errors import GeovaryError, listing
from geovary.names import folded
from geovary.read.columns import find_column
from geovary.read.maps import is_undefined, read_map
from geovary.translation import tr


def open_map(source: Any, id: str) -> Any:
    # A .bnd file has one column, with no name.
    nameless = isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".bnd")
    frame = read_map(source, rename={"id": id} if nameless else None)
    if frame.active_geometry_name not in frame.columns:
        raise GeovaryError(tr("The map has no geometry column. Choose one with GeoDataFrame.set_geometry."))
    return frame.reset_index() if id not in frame.columns and id in frame.index.names else frame


def valid_shapes(shapes: Array, ids: pd.Index) -> Array:
    absent = shapely.is_missing(shapes) | shapely.is_empty(shapes) | ~np.isfinite(shapely.length(shapes))
    if absent.any():
        raise GeovaryError(
            tr(
                "The map has no outline for {name} {ids}. Draw or remove those areas, or give the "
                "neighbours yourself with Areas.from_edges.",
                name=ids.name,
                ids=listing(ids[absent].tolist()),
            )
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
    own = None if is_undefined(frame.crs) else frame.crs
    if crs is None and own is None:
        return None, look_like_degrees(corners)
    system: Any = own if crs is None else parse_crs(crs)
    if own is not None and not system.equals(own, ignore_axis_order=True):
        raise GeovaryError(
            tr(
                "The map says that it is in {name!r}, but crs={crs!r}. Leave out crs=, or convert the map "
                "with GeoDataFrame.to_crs.",
                name=own.name,
                crs=crs,
            )
        )
    # GeoJSON claims degrees whenever it says nothing.
    if system.is_geographic and not within_degrees(corners).all():
        return None, False
    return system.to_string(), system.is_geographic


def misplaced(shapes: Array, crs: str | None) -> list[str]:
    """A note if the map lies outside the part of the Earth that its system is made for."""
    note = crs and area_note(shapely.bounds(shapes)[:, :2], parse_crs(crs))
    return [note.replace(tr("The points"), tr("The map's areas"))] if note else []


def display_names(frame: pd.DataFrame, column: str | None, id: str) -> list[str] | None:
    """A name that several areas share is followed by what sets them apart, as in "Cook, Illinois"."""
    if column is None:
        column = next((label for label in frame.columns if folded(label) in _NAME_COLUMNS), None)
    if column is None:
        return None
    column = find_column(frame.columns, column, "the map")
    names = _as_text(frame[column])
    shared = (names.duplicated(keep=False) & (names != "")).to_numpy()
    if not shared.any():
        return names.tolist()
    others = [
        _as_text(cells) for name, cells in frame.items() if name not in (column, id) and _is_text(cells)
    ]
    telling = [
        cells for cells in others if (names + "\n" + cells)[shared].duplicated(keep=False).mean() < 0.5
    ]
    if not telling:
        return names.tolist()
    # Words before codes, and then the fewest and longest: the state's name, and not its postal code.
    best = min(telling, key=lambda c: (c.str.contains(r"\d").mean() > 0.5, c.nunique(), -c.str.len().mean()))
    return names.mask(shared & (best != ""), names + ", " + best).tolist()


def _is_text(cells: pd.Series) -> bool:
    return cells.dtype.name != "geometry" and pd.api.types.infer_dtype(cells) in ("string", "categorical")


def _as_text(cells: pd.Series) -> pd.Series:
    return pd.Series(["" if pd.isna(cell) else str(cell) for cell in cells])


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
