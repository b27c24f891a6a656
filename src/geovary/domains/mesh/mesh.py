"""A triangulation for point data."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geovary import limits
from geovary.arguments import choice, flag, positive
from geovary.arrays import Array, Sparse
from geovary.domains.domain import Mistake
from geovary.domains.geometry.points import distinct_points, extent_of, numbered_points
from geovary.domains.geometry.projection import DEGREES, CrsLike, Projection
from geovary.domains.geometry.sphere import EARTH_RADIUS, degrees_of
from geovary.domains.key_columns import as_table
from geovary.domains.mesh.coordinates import Coordinates
from geovary.domains.mesh.edges import Edges
from geovary.domains.mesh.locator import Locator, SphereLocator, interpolation, locator_of
from geovary.domains.mesh.recipe import Built, MeshRecipe
from geovary.domains.mesh.triangles import checked_triangles, edge_lengths, vertex_table
from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column
from geovary.read.maps import MapSource
from geovary.read.tables import TableSource
from geovary.translation import joined, tr


class Mesh:
    """A triangulation for data at points: fine around the data, and coarser beyond, to keep the field's edge away.

    The same points give the same mesh, in any order or unit. Longitudes and latitudes that are over 5,000 km apart
    get a mesh on the sphere, since no map would keep their distances. The attribute `vertices` holds x and y on the
    plane, or x, y and z in km on the sphere.

    Args:
        data: The table, or a GeoDataFrame of points.
        coords: The two columns of coordinates, here and in every table that is fitted or predicted.
        cutoff: Vertices lie on the points, and points closer than this share one. Without it they lie on a
            lattice. With no `cutoff`, `vertices` or `max_edge`, the fit refines that until the results settle.
        crs: The coordinates' system, such as "EPSG:4326", "EPSG:32609 km" for UTM in km, or "planar" for none.
            With longitude and latitude, every length is in km.
        vertices: About how many vertices, in place of a cutoff.
        max_edge: About the longest edge near the data.
        boundary: Polygons or a ring of points, to be covered finely as well as the data.
        margin: How far the mesh reaches beyond the data. One on the sphere covers it all, and needs none.
        barrier: Polygons that the field does not cross, such as land for a fish.
        barrier_fraction: The range inside a barrier, as a share of the range elsewhere.
        missing: "drop" builds the mesh without the rows that lack a coordinate.
        sphere: True puts longitude and latitude on the sphere, and False on a plane, however far apart they are.
        edge_terms: Whether a field has a term for each edge, which restores the detail that is lost between
            vertices. That is worth two to six times as many vertices. By default only an automatic mesh has them.

    Example:
        >>> mesh = gv.Mesh(tows, coords=("lon", "lat"), vertices=400)
    """

    discrete = False
    node_graph = names = None
    vertices: Array
    triangles: Array
    inner: Array
    barrier: Array | None = None
    automatic: bool = False
    edge_terms: bool = False
    _recipe: MeshRecipe | None = None

    def __init__(
        self,
        data: TableSource,
        coords: tuple[str, str] = ("X", "Y"),
        cutoff: float | None = None,
        crs: CrsLike | None = None,
        *,
        vertices: int | None = None,
        max_edge: float | None = None,
        boundary: MapSource | ArrayLike | None = None,
        margin: float | None = None,
        barrier: MapSource | ArrayLike | None = None,
        barrier_fraction: float = 0.1,
        missing: Literal["error", "drop"] = "error",
        sphere: bool | None = None,
        edge_terms: bool | None = None,
    ) -> None:
        from geovary.domains.mesh import meshing, regions

        table = as_table(data)
        choice("missing", missing, ("error", "drop"))
        self._coordinates = Coordinates.of(table, coords, crs, missing, sphere)
        table = table[self.frame(table).notna().all(axis=1).to_numpy()]
        refused = [mistake.text for mistake in self.mistakes(table) if mistake.verdict == "refuse"]
        if refused:
            raise GeovaryError(" ".join(refused))
        self.barrier_fraction = _fraction(barrier_fraction)
        self.automatic = cutoff is None and vertices is None and max_edge is None
        self.edge_terms = self.automatic if edge_terms is None else flag("edge_terms", edge_terms)
        recipe = MeshRecipe.checked(self.positions(table), self.coords, cutoff, vertices, max_edge, margin)
        recipe = replace(
            recipe,
            boundary=regions.region_wkb(boundary, "boundary", self._coordinates, recipe.points),
            barrier=regions.region_wkb(barrier, "barrier", self._coordinates, recipe.points),
        )
        self._adopt(*meshing.first_mesh(recipe, vertices))

    @classmethod
    def from_triangles(
        cls,
        vertices: TableSource | ArrayLike,
        triangles: TableSource | ArrayLike,
        coords: tuple[str, str] = ("X", "Y"),
        crs: CrsLike | None = None,
        *,
        barrier: MapSource | ArrayLike | None = None,
        barrier_fraction: float = 0.1,
        sphere: bool | None = None,
    ) -> Self:
        """A mesh that was made elsewhere, such as in sdmTMB or fmesher.

        Args:
            vertices: An array, a table or a file with a row for each vertex, in the same coordinates as the data.
                For data in longitude and latitude, it may instead hold x, y and z on a sphere of any radius.
            triangles: Likewise, with the three vertices of each triangle, numbered from 0.
            coords: The two columns of coordinates in every table that is fitted or predicted.
            crs: The coordinates' system, as for `Mesh`.
            barrier: Polygons that the field does not cross.
            barrier_fraction: The range inside a barrier, as a share of the range elsewhere.
            sphere: Whether longitude and latitude lie on the sphere, as for `Mesh`.

        Returns:
            That very mesh, which a fit never refines.

        Example:
            >>> mesh = gv.Mesh.from_triangles("vertices.csv", "triangles.csv", coords=("X", "Y"))
        """
        mesh = cls.__new__(cls)
        table, solid = vertex_table(vertices, coords)
        if solid:
            crs, sphere = crs or DEGREES, True if sphere is None else sphere
        mesh._coordinates = Coordinates.of(table, coords, crs, sphere=sphere)
        mesh.vertices = mesh.positions(table)
        mesh.triangles = checked_triangles(triangles, mesh.vertices)
        mesh.inner = np.ones(mesh.size, dtype=bool)
        mesh.barrier_fraction = _fraction(barrier_fraction)
        if barrier is not None:
            from geovary.domains.mesh import regions

            land = regions.region_wkb(barrier, "barrier", mesh._coordinates, mesh.vertices)
            mesh.barrier = regions.barrier_triangles(land, mesh.vertices, mesh.triangles)
        return mesh

    def refined(
        self, factor: float = 0.7, *, edge: float | None = None, budget: int = limits.MAX_VERTICES // 2
    ) -> Self | None:
        """A finer or coarser mesh of the same points.

        Args:
            factor: The new length of the edges, as a multiple of the present one.
            edge: About how long the edges are to be, in place of `factor`.
            budget: The most vertices that it may have.

        Returns:
            The new mesh. None if the budget leaves it hardly finer, or this one came from `from_triangles`.

        Example:
            >>> finer = mesh.refined(0.5)
        """
        if self._recipe is None:
            return None
        from geovary.domains.mesh import meshing

        factor = positive("factor", factor if edge is None else edge / self.edge)
        built = meshing.rescaled(self._recipe, factor, self.size, budget)
        return None if built is None else self._with(built)

    @property
    def coords(self) -> tuple[str, str]:
        return self._coordinates.names

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.coords)

    @property
    def crs(self) -> str | None:
        return self._coordinates.crs

    @property
    def geographic(self) -> bool:
        """Whether the coordinates are longitude and latitude."""
        return self._coordinates.projection is not None

    @property
    def spherical(self) -> bool:
        """Whether the mesh lies on the sphere, and not on a plane."""
        return self._coordinates.spherical

    @property
    def radius(self) -> float | None:
        """The sphere's radius in km, or None on a plane."""
        return EARTH_RADIUS if self.spherical else None

    @property
    def projection(self) -> Projection | None:
        """The projection of its maps, or None if the coordinates are not longitude and latitude."""
        return self._coordinates.projection

    @cached_property
    def planar_vertices(self) -> Array:
        """The vertices on the plane of its maps, (size, 2). The point opposite a map's centre is at infinity."""
        return self.to_planar(self.vertices)

    @cached_property
    def drawable(self) -> Array:
        """Which triangles a map can show: all but those across its edge."""
        if self.spherical and self.projection is not None:
            return self.projection.unbroken(degrees_of(self.vertices)[self.triangles])
        return np.ones(len(self.triangles), bool)

    @property
    def longitude(self) -> str | None:
        """The name of the column of longitudes, or None if the coordinates are planar."""
        return self.coords[self._coordinates.latitude_first] if self.geographic else None

    @property
    def unit(self) -> str | None:
        """The unit of every length: "km", or None for that of the user's coordinates."""
        return "km" if self.geographic else None

    @property
    def size(self) -> int:
        return len(self.vertices)

    @property
    def node_points(self) -> Array:
        return self.vertices

    @property
    def cutoff(self) -> float | None:
        return self._recipe.cutoff if self._recipe else None

    @property
    def extent(self) -> float:
        """The distance across the data; for a ready mesh, across the vertices."""
        return extent_of(self._recipe.points if self._recipe else self.vertices)

    @cached_property
    def edge(self) -> float:
        """The typical length of an edge near the data."""
        if self._recipe:
            return self.edge_near(self._recipe.points)
        return float(np.median(edge_lengths(self.vertices, self.triangles)))

    @cached_property
    def edges(self) -> Edges:
        return Edges(self.vertices, self.triangles, self.barrier, self.barrier_fraction)

    @property
    def places(self) -> int:
        """The number of distinct points that it was built on; for a ready mesh, of its vertices."""
        return len(self._recipe.points) if self._recipe else self.size

    def surveyed(self, count: int) -> Array:
        """About `count` positions, evenly spread among the points that the mesh was built on."""
        from geovary.domains.mesh import meshing

        assert self._recipe is not None
        return meshing.surveyed(self._recipe, self.edge, count)

    def edge_near(self, positions: Array) -> float:
        """The median, over these points, of the mean edge of the triangle under each."""
        found = self._locator.locate(positions)[0]
        return float(np.median(edge_lengths(self.vertices, self.triangles).mean(axis=1)[found[found >= 0]]))

    def frame(self, table: TableSource) -> pd.DataFrame:
        """The two coordinate columns alone, with NaN where one is missing."""
        table = as_table(table)
        points = self._coordinates.read(table, allow_missing=True)
        return pd.DataFrame(points, columns=list(self.coords), index=table.index)

    def has_places(self, table: pd.DataFrame) -> bool:
        found = [match_column(table.columns, name) for name in self.coords]
        return None not in found or hasattr(table, "crs")

    def with_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        if all(name in table.columns for name in self.coords):
            return table
        found = self.frame(table)
        return table.assign(**{name: found[name].to_numpy() for name in self.coords})

    def sites(self, table: pd.DataFrame) -> tuple[Array, Array]:
        points, place = numbered_points(self.positions(table))
        return place, points

    def locations(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table's distinct points, sorted."""
        return pd.DataFrame(distinct_points(self.frame(table).to_numpy()), columns=list(self.coords))

    def table_at(self, values: Any) -> pd.DataFrame:
        pairs = np.atleast_2d(np.asarray(values, dtype=object))
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise GeovaryError(tr("at= must be a table, or pairs of {coords}.", coords=listing(self.coords)))
        return pd.DataFrame(pairs, columns=list(self.coords)).infer_objects()

    def labels(self, table: pd.DataFrame) -> list[str]:
        return [
            f"{self.coords[0]} {x:.7g}, {self.coords[1]} {y:.7g}" for x, y in self.frame(table).to_numpy()
        ]

    def span(self, table: pd.DataFrame) -> float:
        return extent_of(self.positions(table)) or self.extent

    def alternatives(self, table: pd.DataFrame) -> Iterator[tuple[str, "Mesh"]]:
        """A finer mesh and a coarser one, where they can be built."""
        from geovary.domains.mesh import meshing

        for name, factor in (tr("finer mesh"), 0.7), (tr("coarser mesh"), 1.4):
            other: Mesh | None = self.refined(factor)
            if other is None and self.barrier is None:  # given as triangles, or at the budget
                count = max(round(self.size / factor**2), 20)
                recipe = MeshRecipe.checked(self.positions(table), self.coords, None, count, None, None)
                other = self._with(meshing.first_mesh(recipe, count))
                other.automatic = False
            if other is not None:
                yield name, other

    def mistakes(self, table: TableSource) -> list[Mistake]:
        """What looks wrong in a table's coordinates, such as rows at (0, 0) or packed degrees and minutes."""
        return self._coordinates.mistakes(as_table(table))

    def positions(self, table: TableSource) -> Array:
        """Each row's point as the mesh measures distances: on the plane, (rows, 2), or on the sphere, (rows, 3)."""
        return self._coordinates.positions(self._coordinates.read(as_table(table)))

    def coordinates_at(self, positions: Array) -> Array:
        """Positions, such as the vertices, in the user's own coordinates."""
        return self._coordinates.from_positions(np.asarray(positions, dtype=float))

    def to_planar(self, positions: Array) -> Array:
        """Positions on the plane of the mesh's maps, (n, 2)."""
        return self._coordinates.to_plane(self.coordinates_at(positions)) if self.spherical else positions

    def planar(self, table: TableSource) -> Array:
        """Each row's point on the plane of the mesh's maps, (rows, 2)."""
        return self._coordinates.to_plane(self._coordinates.read(as_table(table)))

    def for_gis(self, table: TableSource) -> tuple[Array, str | None]:
        """The rows' points, east first, and their system, as a GIS file must hold them to place them rightly."""
        return self._coordinates.for_gis(self._coordinates.read(as_table(table)))

    def unproject(self, planar: Array) -> Array:
        """Points on the plane of the maps, (n, 2), in the user's own coordinates. NaN if off the globe."""
        return self._coordinates.from_plane(np.asarray(planar, dtype=float))

    def contains(self, table: TableSource) -> Array:
        """Which rows of a table lie on the mesh.

        Args:
            table: Any table with the mesh's two coordinates.

        Returns:
            True or False for each row.

        Example:
            >>> fit.predict(grid[mesh.contains(grid)])
        """
        return self._locator.locate(self.positions(table))[0] >= 0

    def in_barrier(self, table: TableSource) -> Array:
        """Which rows of a table lie in a triangle of the barrier."""
        found = self._locator.locate(self.positions(table))[0]
        return np.zeros(len(found), bool) if self.barrier is None else (found >= 0) & self.barrier[found]

    def project(self, table: TableSource) -> Sparse:
        """(rows, vertices): the weights that interpolate a field at each row's point."""
        found, weights = self._located(table)
        return interpolation(self.triangles[found], weights, self.size)

    def project_with_edges(self, table: TableSource) -> Sparse:
        """(rows, vertices + edges): the same, followed by the weight of each edge's term."""
        found, weights = self._located(table)
        columns = np.hstack([self.triangles[found], self.size + self.edges.of_triangles[found]])
        weights = np.hstack([weights, np.sqrt(weights * np.roll(weights, -1, axis=1))])
        return interpolation(columns, weights, self.size + len(self.edges.lengths))

    def describe(self) -> str:
        """One line with the number of vertices and the typical length of an edge."""
        unit = " km" if self.geographic else ""
        size = {"vertices": self.size, "edge": f"{float(f'{self.edge:.3g}'):,.12g}{unit}"}
        if self.automatic:
            text = tr("automatic mesh of {vertices:,} vertices, edges about {edge}", **size)
        else:
            text = tr("mesh of {vertices:,} vertices, edges about {edge}", **size)
        named = {"mesh": text, "columns": ", ".join(map(str, self.coords))}
        if self.spherical and self.geographic:
            text = tr("{mesh}, on the sphere, from longitude and latitude ({columns})", **named)
        elif self.geographic:
            text = tr("{mesh}, projected from longitude and latitude ({columns})", **named)
        if self.edge_terms:
            text = tr("{mesh}, with a term for each edge", mesh=text)
        if self.barrier is not None:
            text = tr("{mesh}, {count:,} barrier triangles", mesh=text, count=int(self.barrier.sum()))
        return text

    def __repr__(self) -> str:
        return f"<Mesh: {self.describe()}>"

    def state(self) -> dict[str, Any]:
        recipe = asdict(self._recipe) if self._recipe else {}
        return {
            "kind": "mesh",
            "coordinates": self._coordinates.state(),
            "edge_terms": self.edge_terms,
            **{key: getattr(self, key) for key in _STORED},
            **{f"recipe_{key}": value for key, value in recipe.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        mesh = cls.__new__(cls)
        mesh._coordinates = Coordinates.from_state(state["coordinates"])
        for key in _STORED:
            setattr(mesh, key, state[key])
        mesh.edge_terms = state.get("edge_terms", False)
        recipe = {key.removeprefix("recipe_"): state[key] for key in state if key.startswith("recipe_")}
        mesh._recipe = MeshRecipe(**recipe) if recipe else None
        return mesh

    @cached_property
    def _locator(self) -> Locator | SphereLocator:
        return locator_of(self.vertices, self.triangles)

    def _located(self, table: TableSource) -> tuple[Array, Array]:
        """Each row's triangle, and its weights on the three corners."""
        table = as_table(table)
        found, weights = self._locator.locate(self.positions(table))
        if (found < 0).any():
            raise self._off_mesh(table, found < 0)
        return found, weights

    def _with(self, built: Built) -> Self:
        """Another mesh in the same coordinates."""
        mesh = type(self).__new__(type(self))
        mesh._coordinates, mesh.barrier_fraction = self._coordinates, self.barrier_fraction
        mesh.automatic, mesh.edge_terms = self.automatic, self.edge_terms
        mesh._adopt(*built)
        return mesh

    def _adopt(self, recipe: MeshRecipe, vertices: Array, triangles: Array, inner: Array) -> None:
        from geovary.domains.mesh import regions

        self._recipe, self.vertices, self.triangles, self.inner = recipe, vertices, triangles, inner
        if recipe.barrier is not None:
            self.barrier = regions.barrier_triangles(recipe.barrier, self.vertices, self.triangles)

    def _off_mesh(self, table: pd.DataFrame, off: Array) -> GeovaryError:
        def box(points: Array) -> str:
            sides = zip(self.coords, points.min(axis=0), points.max(axis=0), strict=True)
            return joined(
                tr("{name} {low:.7g} to {high:.7g}", name=name, low=low, high=high)
                for name, low, high in sides
            )

        return GeovaryError(
            tr(
                "{count:,} of {count2:,} points lie off the mesh, in rows {table}. The points' extent is "
                "{box}; the mesh's is {box2}. Check that both are in the same units and coordinate "
                "system. Otherwise drop those points (mesh.contains(table) finds them), or build a mesh "
                "that covers them, with boundary= or margin=.",
                count=off.sum(),
                count2=len(off),
                table=listing(table.index[off], int(off.sum())),
                box=box(self._coordinates.read(table)),
                box2=box(self.coordinates_at(self.vertices)),
            )
        )


_STORED = ("vertices", "triangles", "inner", "barrier", "barrier_fraction", "automatic")


def _fraction(value: float) -> float:
    if positive("barrier_fraction", value) > 1:
        raise GeovaryError(f"barrier_fraction must be above 0 and at most 1, not {value!r}.")
    return float(value)
