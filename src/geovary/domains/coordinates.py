"""The user's coordinates of points, and the plane on which a mesh is built."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.columns import refuse_missing
from geovary.domains.projection import (
    DEGREES,
    EARTH_RADIUS,
    PLANAR,
    Projection,
    look_like_degrees,
    named_axes,
    parse_crs,
    within_degrees,
)
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column


@dataclass(frozen=True)
class Coordinates:
    """names: the table's two columns.
    crs: their system, where known.
    projection: for longitude and latitude.
    latitude_first: the columns were given as (latitude, longitude).
    """

    names: tuple[str, str]
    crs: str | None = None
    projection: Projection | None = None
    latitude_first: bool = False

    @classmethod
    def of(cls, table: pd.DataFrame, coords: Any, crs: Any) -> Self:
        """A projected `crs` beside columns of degrees is the projection to use."""
        if isinstance(coords, str) or len(coords) != 2 or coords[0] == coords[1]:
            raise GeovaryError(f"coords must name two different columns, as in ('X', 'Y'), not {coords!r}.")
        names = (coords[0], coords[1])
        points = cls(names).read(table)
        if len(points) == 0:
            raise GeovaryError(f"The table has no rows, so {listing(names)} give no points for a mesh.")
        if isinstance(crs, str) and crs == PLANAR:
            return cls(names)
        axes = named_axes(names)
        if crs is None and _has_points(table) and np.array_equal(points, _point_coordinates(table)):
            crs, axes = table.crs, "xy" * bool(axes)
        ordered = points[:, ::-1] if axes == "yx" else points
        system = None if crs is None else parse_crs(crs)
        # Columns called lon and lat often hold metres; values just out of range are faulty degrees.
        degrees = np.median(np.abs(ordered)) <= 360 if axes else look_like_degrees(points)
        if system is not None and system.is_geographic:
            own, target = system.to_string(), None
        elif degrees:
            own, target = DEGREES, None if system is None else system.to_string()
        else:
            return cls(names, None if system is None else system.to_string())
        _require_degrees(ordered, names[::-1] if axes == "yx" else names)
        coordinates = cls(names, own, Projection.around(ordered, target), axes == "yx")
        if target is None and not np.hypot(*coordinates.to_plane(points).T).max() < 2**0.5 * EARTH_RADIUS:
            raise GeovaryError(
                f"The points in {listing(names)} cover more than half the Earth, which no flat mesh can hold "
                "without gross distortion. Fit each region apart, or give a projection as crs=."
            )
        return coordinates

    def read(self, table: pd.DataFrame) -> Array:
        """(rows, 2), as the user has them. The points of a GeoDataFrame stand in for absent columns."""
        if _has_points(table) and not set(self.names) <= set(table.columns):
            points = _point_coordinates(table.to_crs(self.crs) if self.crs and table.crs else table)
            refuse_missing(np.isnan(points.sum(axis=1)), table.index, table.geometry.name)
            return points[:, ::-1] if self.latitude_first else points
        return np.column_stack([_numbers(table[find_column(table.columns, name)]) for name in self.names])

    def to_plane(self, points: Array) -> Array:
        if self.projection is None:
            return points
        order = -1 if self.latitude_first else 1
        _require_degrees(points[:, ::order], self.names[::order])
        return self.projection.forward(points[:, ::order])

    def from_plane(self, planar: Array) -> Array:
        if self.projection is None:
            return planar
        return self.projection.inverse(planar)[:, :: -1 if self.latitude_first else 1]

    def state(self) -> dict[str, Any]:
        return {**asdict(self), "names": list(self.names)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        projection = Projection(**state["projection"]) if state["projection"] else None
        return cls(tuple(state["names"]), state["crs"], projection, state["latitude_first"])


def _numbers(column: pd.Series) -> Array:
    numeric = column if column.dtype.kind in "iuf" else pd.to_numeric(column.astype(object), errors="coerce")
    values = numeric.to_numpy(dtype=float, na_value=np.nan)
    bad = ~np.isfinite(values)
    if bad.any():
        refuse_missing(column.isna().to_numpy(), column.index, column.name)
        raise GeovaryError(
            f"The coordinate {column.name!r} must be a finite number, but holds {listing(column[bad].tolist())} "
            f"in rows {listing(column.index[bad].tolist())}. Correct or remove those rows."
        )
    return values


def _require_degrees(points: Array, names: tuple[str, ...]) -> None:
    outside = ~within_degrees(points)
    if outside.any():
        shown = listing((f"({x:g}, {y:g})" for x, y in points[outside]), int(outside.sum()), most=3)
        raise GeovaryError(
            f"{names[0]!r} and {names[1]!r} are taken as longitude (-180 to 360) and latitude (-90 to 90), but "
            f"hold {shown}. Correct them, swap the columns, or build the mesh with crs={PLANAR!r}."
        )


def _has_points(table: pd.DataFrame) -> bool:
    if getattr(table, "active_geometry_name", None) is None:
        return False
    return bool((table.geom_type.dropna() == "Point").all())


def _point_coordinates(table: Any) -> Array:
    return np.column_stack([table.geometry.x, table.geometry.y])
