"""The user's coordinates of points, and the plane on which a mesh is built."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.domain import Mistake
from geovary.domains.geometry import area_of_use
from geovary.domains.geometry.projection import (
    DEGREES,
    EARTH_RADIUS,
    PLANAR,
    Projection,
    named_axes,
    parse_crs,
    stated_unit,
    within_degrees,
)
from geovary.domains.key_columns import refuse_missing
from geovary.domains.mesh import coordinate_checks
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column


@dataclass(frozen=True)
class Coordinates:
    """names: the table's two columns.
    crs: their system, where known.
    projection: for longitude and latitude.
    latitude_first: the columns were given as (latitude, longitude).
    assumed: nothing said what the columns hold, so they were taken as planar.
    """

    names: tuple[str, str]
    crs: str | None = None
    projection: Projection | None = None
    latitude_first: bool = False
    assumed: bool = False

    @classmethod
    def of(cls, table: pd.DataFrame, coords: Any, crs: Any, missing: str = "error") -> Self:
        """Degrees only where a system or the columns' names say so. A projected `crs` then is the projection."""
        if isinstance(coords, str) or len(coords) != 2 or coords[0] == coords[1]:
            raise GeovaryError(f"coords must name two different columns, as in ('X', 'Y'), not {coords!r}.")
        names = (coords[0], coords[1])
        given = cls(names).read(table, allow_missing=missing == "drop")
        located = np.isfinite(given).all(axis=1)
        if not located.any():
            raise GeovaryError(f"The table has no rows with both {listing(names)}, so no points for a mesh.")
        if isinstance(crs, str) and crs == PLANAR:
            return cls(names)
        points, axes, system = given[located], named_axes(names), None if crs is None else parse_crs(crs)
        # Said first, as a copied column also lies outside its system's area.
        for copied in coordinate_checks.in_columns(points, names):
            raise GeovaryError(copied.text)
        if _has_points(table) and table.crs and np.array_equal(points, _point_coordinates(table)[located]):
            if table.crs.is_geographic and not (system and system.is_geographic):
                return cls._of_degrees(points, names, table.crs.to_string(), system, False)
            axes, system = "", system or table.crs
            points = cls(names, system.to_string()).read(table, allow_missing=True)[located]
        if system is not None and system.is_geographic:
            return cls._of_degrees(points, names, system.to_string(), None, axes == "yx")
        # Columns called lon and lat often hold metres; values just out of range are faulty degrees.
        if axes and np.median(np.abs(points)) <= 360:
            return cls._of_degrees(points, names, DEGREES, system, axes == "yx")
        if system is None:
            return cls(names, assumed=True)
        area_of_use.require_in_area(points, system, names, bool(stated_unit(crs)))
        return cls(names, system.to_string())

    @classmethod
    def _of_degrees(
        cls, points: Array, names: tuple[str, str], own: str, target: Any, latitude_first: bool
    ) -> Self:
        ordered, east_first = (points[:, ::-1], names[::-1]) if latitude_first else (points, names)
        _require_degrees(ordered, east_first)
        if own != DEGREES:
            area_of_use.require_in_area(ordered, parse_crs(own), east_first)
        if target is not None:
            area_of_use.require_degrees_in_area(ordered, target, east_first)
        projection = Projection.around(ordered, None if target is None else target.to_string())
        if target is None and not np.hypot(*projection.forward(ordered).T).max() < 2**0.5 * EARTH_RADIUS:
            raise GeovaryError(
                f"The points in {listing(names)} cover more than half the Earth, which no flat mesh can hold "
                "without gross distortion. Fit each region apart, or give a projection as crs=."
            )
        return cls(names, own, projection, latitude_first)

    def read(self, table: pd.DataFrame, *, allow_missing: bool = False) -> Array:
        """(rows, 2), as the user has them. The points of a GeoDataFrame stand in for absent columns."""
        if _has_points(table) and not set(self.names) <= set(table.columns):
            points = _point_coordinates(table.to_crs(self.crs) if self.crs and table.crs else table)
            if not allow_missing:
                refuse_missing(np.isnan(points.sum(axis=1)), table.index, table.geometry.name)
            return points[:, ::-1] if self.latitude_first else points
        columns = (table[find_column(table.columns, name)] for name in self.names)
        return np.column_stack([_numbers(column, allow_missing) for column in columns])

    def mistakes(self, table: pd.DataFrame) -> list[Mistake]:
        """What looks wrong in the table's coordinates. Rows that lack one are passed over."""
        given = self.read(table, allow_missing=True)
        located = np.isfinite(given).all(axis=1)
        points, rows = given[located], table.index[located]
        if not len(points):
            return []
        found = coordinate_checks.in_rows(
            points, self.to_plane(points), rows, self.names, self.projection is not None
        )
        if self.crs or self.assumed:
            found += coordinate_checks.in_columns(points, self.names)
        if self.projection is not None:
            return found + coordinate_checks.in_degrees(points, self.names)
        if self.assumed:
            return found + coordinate_checks.in_unstated(points, self.names)
        note = self.crs and area_of_use.area_note(points, parse_crs(self.crs))
        return found + ([Mistake("note", note)] if note else [])

    def for_gis(self, points: Array) -> tuple[Array, str | None]:
        if self.latitude_first:
            return points[:, ::-1], self.crs
        return area_of_use.for_gis(points, self.crs, self.names) if self.crs else (points, None)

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
        return cls(
            tuple(state["names"]),
            state["crs"],
            projection,
            state["latitude_first"],
            state.get("assumed", False),
        )


def _numbers(column: pd.Series, allow_missing: bool) -> Array:
    numeric = column if column.dtype.kind in "iuf" else pd.to_numeric(column.astype(object), errors="coerce")
    values = numeric.to_numpy(dtype=float, na_value=np.nan)
    bad = ~np.isfinite(values)
    if bad.any():
        blank = column.isna().to_numpy()
        if not allow_missing:
            refuse_missing(blank, column.index, column.name)
        bad &= ~blank
    if bad.any():
        raise GeovaryError(
            f"The coordinate {column.name!r} must be a finite number, but holds {listing(column[bad].tolist())} "
            f"in rows {listing(column.index[bad].tolist())}. Correct or remove those rows."
        )
    return values


def _require_degrees(points: Array, names: tuple[str, ...]) -> None:
    outside = ~within_degrees(points)
    if outside.any():
        if packed := coordinate_checks.packed_whole(points, names):
            raise GeovaryError(packed)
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
