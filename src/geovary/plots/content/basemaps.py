"""How a domain's places are drawn and named. All that differs between areas and a mesh in figures is here."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geovary.arrays import Array
from geovary.design import Design
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import Domain
from geovary.domains.geometry.points import distinct_points, numbered_points
from geovary.domains.mesh.mesh import Mesh
from geovary.errors import GeovaryError
from geovary.plots.cartography import globe, map_layouts
from geovary.plots.cartography.georeference import Georeference
from geovary.plots.cartography.map_data import SCHEMATIC, MapLayout
from geovary.results.estimates.requested_points import points_at
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import tr, translated


class Tiling(NamedTuple):
    """Shapes that cover a map.

    at: the point at which each shape is evaluated; None if they are the domain's own places, in its order.
    note: a sentence for the report's captions, on what a shape stands for.
    """

    layout: MapLayout
    at: pd.DataFrame | None = None
    note: str = ""


class Basemap:
    """What figures can do on any `Domain`. Maps of its fields need a subclass that gives `tiling`."""

    # Follows the caption of a map of uncertainty.
    spread_note = ""

    def __init__(self, design: Design, space: Domain, unit: str = "") -> None:
        self.design, self.space, self.unit = design, space, unit

    @cached_property
    def tiling(self) -> Tiling:
        """The shapes on which figures map a field."""
        raise GeovaryError(
            f"Only gv.Areas and gv.Mesh have shapes to map, and this model's space is a {type(self.space).__name__}. "
            "Use fit.plot.ranked(), or draw the table from fit.coef()."
        )

    def report_tiling(self) -> Tiling:
        """The shapes of the report's maps, which store every value and so need few."""
        return self.tiling

    @cached_property
    def georeference(self) -> Georeference:
        return Georeference()

    def surveyed(self) -> Array:
        """The point on the map of each place that has a response."""
        layout, place = self.row_layout(self.design.table[self.design.observed], grid=False)
        return layout.centres[np.unique(place)]

    def spread(self, table: pd.DataFrame, measure: Callable[[pd.DataFrame], Any]) -> Array:
        """What to map for the uncertainty of a table's rows, given a function that measures it for any table."""
        return np.asarray(measure(table))

    def names(self) -> list[str]:
        """A label for each place of a discrete domain, in its order. Other domains have none."""
        return self.space.labels(self.space.locations(self.design.table)) if self.space.discrete else []

    def positions(self, keys: pd.DataFrame) -> Array:
        """The shape of each row of a result. An area has no row if no data say which `per=` level it is in."""
        return self.space.sites(keys)[0] if self.space.discrete else np.arange(len(keys))

    def sites(self, table: pd.DataFrame) -> tuple[Array, Array | None]:
        """The domain's `sites`, with their points on the map."""
        return self.space.sites(table)

    def row_layout(self, table: pd.DataFrame, grid: bool) -> tuple[MapLayout, Array]:
        """Shapes for the table's places, and the shape of each row. With `grid`, points on a grid become cells."""
        place, points = self.sites(table)
        if points is None:
            return self.tiling.layout, place
        return (map_layouts.given_cells if grid else map_layouts.dots)(points, unit=self.unit), place

    def painted(self, places: pd.DataFrame, values: Any) -> Array:
        """A value for each shape of `tiling`: that of its own place or else NaN, or that of the nearest point."""
        layout, (place, points) = self.tiling.layout, self.sites(places)
        if points is not None:
            return values[map_layouts.tree_of(points[place]).query(layout.centres)[1]]
        painted = np.full(layout.size, np.nan)
        painted[place] = values
        return painted

    def find(self, place: Any) -> tuple[pd.DataFrame, str]:
        """The one place that a user names, as an `at` table and in words."""
        at = points_at(self.design, place if pd.api.types.is_list_like(place) else [place])
        if at is None or len(at) != 1:
            raise GeovaryError(f"Give one place, by its {' and '.join(self.space.columns)}.")
        return at, self.space.labels(at)[0]


class AreaBasemap(Basemap):
    """Each area has its outline, or else a dot in a diagram of neighbours."""

    space: Areas

    @cached_property
    def tiling(self) -> Tiling:
        layout = map_layouts.area_layout(self.space)
        return Tiling(layout, note=translated(SCHEMATIC) if layout.style == "schematic" else "")

    @cached_property
    def georeference(self) -> Georeference:
        return Georeference(map_layouts.area_projection(self.space), self.space.crs)

    def find(self, place: Any) -> tuple[pd.DataFrame, str]:
        """An area may also go by its name, if that is no id and no other area has it."""
        areas = self.space
        if pd.api.types.is_list_like(place):
            raise GeovaryError(f"Give one {areas.id}, not {place!r}.")
        named = [n for n, name in enumerate(areas.names or []) if name == place and areas.match(place)[0] < 0]
        return super().find(areas.ids[named[0] if len(named) == 1 else areas.locate([place])[0]])


class MeshBasemap(Basemap):
    """A field is drawn only near the data: as a fine raster, or in the report as a cell for each vertex."""

    space: Mesh
    spread_note = tr("The uncertainty is interpolated between the mesh's vertices.")

    @cached_property
    def georeference(self) -> Georeference:
        return Georeference(self.space.projection, self.space.crs)

    def spread(self, table: pd.DataFrame, measure: Callable[[pd.DataFrame], Any]) -> Array:
        """Each row's is interpolated from the same row moved to the corners of its triangle.

        Within a triangle a field is an average of three values, and so less uncertain than any of them. Mapped
        as it is, that draws the mesh and hides where the data are.
        """
        mesh = self.space
        weights, own = mesh.project(table), pd.DataFrame(mesh.with_columns(table))
        rows, vertices = weights.tocoo().coords
        corners = mesh.coordinates_at(mesh.vertices)[vertices]
        moved = own.iloc[rows].assign(**dict(zip(mesh.coords, corners.T, strict=True)))
        # Rows that are only places share their corners.
        keys = vertices if own.shape[1] == 2 else np.arange(len(rows))
        _, first, same = np.unique(keys, return_index=True, return_inverse=True)
        values = np.asarray(measure(moved.iloc[first].reset_index(drop=True)))
        return csr_array((weights.data, same, weights.indptr), (len(table), len(first))) @ values

    @cached_property
    def _footprint(self) -> Any:
        footprint = globe.globe_footprint if self.space.spherical else map_layouts.footprint
        return footprint(self.space, distinct_points(self.space.positions(self.design.table)))

    def sites(self, table: pd.DataFrame) -> tuple[Array, Array]:
        place, positions = self.space.sites(table)
        return place, self.space.to_planar(positions)

    def row_layout(self, table: pd.DataFrame, grid: bool) -> tuple[MapLayout, Array]:
        if grid and self.space.spherical and self.space.projection:
            degrees, place = numbered_points(self.space.for_gis(table)[0])
            if (cells := map_layouts.given_cells(degrees, self.unit)).style == "cells":
                return globe.projected_cells(cells, self.space.projection), place
        return super().row_layout(table, grid)

    @cached_property
    def tiling(self) -> Tiling:
        return Tiling(*map_layouts.raster(self.space, self._footprint))

    def report_tiling(self) -> Tiling:
        note = tr(
            "Each cell is the ground nearest to one vertex of the mesh, and shows the value at that vertex."
        )
        return Tiling(*map_layouts.vertex_cells(self.space, self._footprint), note)


@cached
def basemap(fit: FittedModel) -> Basemap:
    design, space = fit.design, fit.design.space
    if space is None:
        raise GeovaryError("This figure needs a model fitted with space=gv.Areas(...) or gv.Mesh(...).")
    if isinstance(space, Mesh):
        return MeshBasemap(design, space, map_layouts.unit_of(space))
    return AreaBasemap(design, space) if isinstance(space, Areas) else Basemap(design, space)
