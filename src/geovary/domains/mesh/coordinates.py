"""The user's coordinates of points, and the plane or sphere on which a mesh is built."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from geovary.arguments import flag
from geovary.arrays import Array
from geovary.domains.domain import Mistake
from geovary.domains.geometry import area_of_use
from geovary.domains.geometry.projection import (
    DEGREES,
    PLANAR,
    Projection,
    named_axes,
    parse_crs,
    stated_unit,
    within_degrees,
)
from geovary.domains.geometry.sphere import EARTH_RADIUS, degrees_of, fits_on_a_plane, positions_of
from geovary.domains.key_columns import refuse_missing
from geovary.domains.mesh import coordinate_checks
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column
from geovary.translation import tr


@dataclass(frozen=True)
class Coordinates:
    """names: the table's two columns.
    crs: their system, where known.
    projection: for longitude and latitude. On the sphere it serves for drawing alone.
    latitude_first: the columns were given as (latitude, longitude).
    assumed: nothing said what the columns hold, so they were taken as planar.
    spherical: distances are measured on the sphere.
    """

    names: tuple[str, str]
    crs: str | None = None
    projection: Projection | None = None
    latitude_first: bool = False
    assumed: bool = False
    spherical: bool = False

    @classmethod
    def of(
        cls, table: pd.DataFrame, coords: Any, crs: Any, missing: str = "error", sphere: bool | None = None
    ) -> Self:
        """Degrees lie on the sphere if no map keeps their distances, unless `sphere` or a projected `crs` decides."""
        sphere = None if sphere is None else flag("sphere", sphere)
        found = cls._recognised(table, coords, crs, missing)
        if found.projection is None or (crs is not None and not parse_crs(crs).is_geographic):
            if sphere:
                raise GeovaryError(
                    tr(
                        "A mesh on the sphere needs longitude and latitude, and no projection. Give such columns "
                        "as coords=, longitude first, with crs='EPSG:4326'."
                    )
                )
            return found
        degrees = found._east_first(found.read(table, allow_missing=True))
        degrees = degrees[np.isfinite(degrees).all(axis=1)]
        if sphere or (sphere is None and not fits_on_a_plane(degrees)):
            return replace(found, projection=Projection.for_map(degrees), spherical=True)
        if not np.hypot(*found.projection.forward(degrees).T).max() < 2**0.5 * EARTH_RADIUS:
            raise GeovaryError(
                tr(
                    "The points in {columns} cover more than half the Earth, which no flat mesh can hold without "
                    "gross distortion. Leave out sphere=False, or give a projection as crs=.",
                    columns=listing(found.names),
                )
            )
        return found

    @classmethod
    def _recognised(cls, table: pd.DataFrame, coords: Any, crs: Any, missing: str) -> Self:
        """Degrees only where a system or the columns' names say so. A projected `crs` then is the projection."""
        if isinstance(coords, str) or len(coords) != 2 or coords[0] == coords[1]:
            raise GeovaryError(f"coords must name two different columns, as in ('X', 'Y'), not {coords!r}.")
        names = (coords[0], coords[1])
        given = cls(names).read(table, allow_missing=missing == "drop")
        located = np.isfinite(given).all(axis=1)
        if not located.any():
            raise GeovaryError(
                tr("The table has no rows with both {names}, so no points for a mesh.", names=listing(names))
            )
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
            points, self.positions(points), rows, self.names, self.projection is not None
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

    def positions(self, points: Array) -> Array:
        """Where the points lie for measuring distances: on the plane, (n, 2), or on the sphere, (n, 3)."""
        return positions_of(self._degrees(points)) if self.spherical else self.to_plane(points)

    def from_positions(self, positions: Array) -> Array:
        if self.spherical and self.projection is not None:
            return self._east_first(degrees_of(positions, self.projection.west))
        return self.from_plane(positions)

    def to_plane(self, points: Array) -> Array:
        return points if self.projection is None else self.projection.forward(self._degrees(points))

    def from_plane(self, planar: Array) -> Array:
        return planar if self.projection is None else self._east_first(self.projection.inverse(planar))

    def _east_first(self, points: Array) -> Array:
        """From the user's order of columns to longitude first, or back."""
        return points[:, ::-1] if self.latitude_first else points

    def _degrees(self, points: Array) -> Array:
        _require_degrees(degrees := self._east_first(points), self.names[:: -1 if self.latitude_first else 1])
        return degrees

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
            state.get("spherical", False),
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
            tr(
                "The coordinate {name!r} must be a finite number, but holds {column} in rows {column2}. "
                "Correct or remove those rows.",
                name=column.name,
                column=listing(column[bad].tolist()),
                column2=listing(column.index[bad].tolist()),
            )
        )
    return values


def _require_degrees(points: Array, names: tuple[str, ...]) -> None:
    outside = ~within_degrees(points)
    if outside.any():
        if packed := coordinate_checks.packed_whole(points, names):
            raise GeovaryError(packed)
        shown = listing((f"({x:g}, {y:g})" for x, y in points[outside]), int(outside.sum()), most=3)
        raise GeovaryError(
            tr(
                "{names!r} and {names2!r} are taken as longitude (-180 to 360) and latitude (-90 to 90), "
                "but hold {shown}. Correct them, swap the columns, or build the mesh with crs={planar!r}.",
                names=names[0],
                names2=names[1],
                shown=shown,
                planar=PLANAR,
            )
        )


def _has_points(table: pd.DataFrame) -> bool:
    if getattr(table, "active_geometry_name", None) is None:
        return False
    return bool((table.geom_type.dropna() == "Point").all())


def _point_coordinates(table: Any) -> Array:
    return np.column_stack([table.geometry.x, table.geometry.y])
