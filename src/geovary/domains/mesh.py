"""A triangulation for point data."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import limits
from geovary.arguments import choice, positive
from geovary.arrays import Array, Sparse
from geovary.domains.columns import as_table
from geovary.domains.coordinates import Coordinates
from geovary.domains.locator import Locator
from geovary.domains.mistakes import Mistake
from geovary.domains.points import extent_of
from geovary.domains.recipe import Recipe
from geovary.domains.triangles import checked_triangles, edge_lengths, vertex_table
from geovary.errors import GeovaryError, listing


class Mesh:
    """Fine triangles around the data, and coarser ones beyond, which keep the field's edge away from it.

    coords: the two columns, here and in every table that is fitted or predicted.
    cutoff: vertices lie on the points, and points closer than this share one. Without it they lie on a regular
        lattice. With no `cutoff`, `vertices` or `max_edge`, the fit refines that lattice until the results settle.
    crs: the coordinates' system, such as "EPSG:4326", "EPSG:32609 km" for UTM in km, or "planar" for none.
        Longitude and latitude are projected, and every length is then in km.
    vertices: about how many vertices, in place of a cutoff.
    max_edge: about the longest edge near the data.
    boundary: polygons or a ring of points, to be covered finely as well as the data.
    margin: how far the mesh reaches beyond the data.
    barrier: polygons that the field does not cross, such as land for a fish.
    barrier_fraction: the range inside a barrier, as a share of the range elsewhere.
    missing: "drop" builds the mesh without the rows that lack a coordinate.

    The attribute `vertices` is on the plane. The same points give the same mesh, in any order or unit.
    """

    vertices: Array
    triangles: Array
    inner: Array
    barrier: Array | None = None
    automatic: bool = False
    _recipe: Recipe | None = None

    def __init__(
        self,
        data: Any,
        coords: tuple[str, str] = ("X", "Y"),
        cutoff: float | None = None,
        crs: Any = None,
        *,
        vertices: int | None = None,
        max_edge: float | None = None,
        boundary: Any = None,
        margin: float | None = None,
        barrier: Any = None,
        barrier_fraction: float = 0.1,
        missing: str = "error",
    ) -> None:
        from geovary.domains import meshing, regions

        table = as_table(data)
        choice("missing", missing, ("error", "drop"))
        self._coordinates = Coordinates.of(table, coords, crs, missing)
        table = table[self.frame(table).notna().all(axis=1).to_numpy()]
        refused = [mistake.text for mistake in self.mistakes(table) if mistake.verdict == "refuse"]
        if refused:
            raise GeovaryError(" ".join(refused))
        self.barrier_fraction = _fraction(barrier_fraction)
        self.automatic = cutoff is None and vertices is None and max_edge is None
        recipe = Recipe.checked(self.planar(table), self.coords, cutoff, vertices, max_edge, margin)
        recipe = replace(
            recipe,
            boundary=regions.planar_wkb(boundary, "boundary", self._coordinates, recipe.points),
            barrier=regions.planar_wkb(barrier, "barrier", self._coordinates, recipe.points),
        )
        self._adopt(*meshing.first_mesh(recipe, vertices))

    @classmethod
    def from_triangles(
        cls,
        vertices: Any,
        triangles: Any,
        coords: tuple[str, str] = ("X", "Y"),
        crs: Any = None,
        *,
        barrier: Any = None,
        barrier_fraction: float = 0.1,
    ) -> Self:
        """A ready mesh, in the same coordinates as the data. Vertex numbers start at 0."""
        mesh = cls.__new__(cls)
        table = vertex_table(vertices, coords)
        mesh._coordinates = Coordinates.of(table, coords, crs)
        mesh.vertices = mesh.planar(table)
        mesh.triangles = checked_triangles(triangles, mesh.vertices)
        mesh.inner = np.ones(mesh.size, dtype=bool)
        mesh.barrier_fraction = _fraction(barrier_fraction)
        if barrier is not None:
            from geovary.domains import regions

            land = regions.planar_wkb(barrier, "barrier", mesh._coordinates, mesh.vertices)
            mesh.barrier = regions.barrier_triangles(land, mesh.vertices, mesh.triangles)
        return mesh

    def refined(
        self, factor: float = 0.7, *, edge: float | None = None, budget: int = limits.MAX_VERTICES // 2
    ) -> Self | None:
        """A mesh of the same points, with edges `factor` times as long, or about `edge` long.

        It stops short at `budget` vertices. None if that leaves it hardly finer, or the mesh came ready made.
        """
        if self._recipe is None:
            return None
        from geovary.domains import meshing

        factor = positive("factor", factor if edge is None else edge / self.edge)
        built = meshing.rescaled(self._recipe, factor, self.size, budget)
        if built is None:
            return None
        mesh = type(self).__new__(type(self))
        mesh._coordinates, mesh.barrier_fraction = self._coordinates, self.barrier_fraction
        mesh.automatic = self.automatic
        mesh._adopt(*built)
        return mesh

    @property
    def coords(self) -> tuple[str, str]:
        return self._coordinates.names

    @property
    def crs(self) -> str | None:
        return self._coordinates.crs

    @property
    def geographic(self) -> bool:
        return self._coordinates.projection is not None

    @property
    def longitude(self) -> str | None:
        """Which of `coords` it is, on a geographic mesh."""
        return self.coords[self._coordinates.latitude_first] if self.geographic else None

    @property
    def unit(self) -> str | None:
        """Of every length: None for the unit of the user's coordinates."""
        return "km" if self.geographic else None

    @property
    def size(self) -> int:
        return len(self.vertices)

    @property
    def cutoff(self) -> float | None:
        return self._recipe.cutoff if self._recipe else None

    @property
    def extent(self) -> float:
        """The diagonal of the box around the data; for a ready mesh, around the vertices."""
        return extent_of(self._recipe.points if self._recipe else self.vertices)

    @cached_property
    def edge(self) -> float:
        """The typical length of an edge near the data."""
        if self._recipe:
            return self.edge_near(self._recipe.points)
        return float(np.median(edge_lengths(self.vertices, self.triangles)))

    @property
    def places(self) -> int:
        """The number of distinct points that it was built on; for a ready mesh, of its vertices."""
        return len(self._recipe.points) if self._recipe else self.size

    def surveyed(self, count: int) -> Array:
        """About `count` points on the plane, evenly spread among those that the mesh was built on."""
        from geovary.domains import meshing

        assert self._recipe is not None
        return meshing.surveyed(self._recipe, self.edge, count)

    def edge_near(self, planar: Array) -> float:
        """The median, over these points, of the mean edge of the triangle under each."""
        found = self._locator.locate(planar)[0]
        return float(np.median(edge_lengths(self.vertices, self.triangles).mean(axis=1)[found[found >= 0]]))

    def frame(self, table: Any) -> pd.DataFrame:
        """The two coordinate columns alone, with NaN where one is missing."""
        table = as_table(table)
        points = self._coordinates.read(table, allow_missing=True)
        return pd.DataFrame(points, columns=list(self.coords), index=table.index)

    def mistakes(self, table: Any) -> list[Mistake]:
        """What looks wrong in a table's coordinates, such as rows at (0, 0) or packed degrees and minutes."""
        return self._coordinates.mistakes(as_table(table))

    def planar(self, table: Any) -> Array:
        return self._coordinates.to_plane(self._coordinates.read(as_table(table)))

    def for_gis(self, table: Any) -> tuple[Array, str | None]:
        """The rows' points, east first, and their system, as a GIS file must hold them to place them rightly."""
        return self._coordinates.for_gis(self._coordinates.read(as_table(table)))

    def unproject(self, planar: Array) -> Array:
        """Back to the user's coordinates."""
        return self._coordinates.from_plane(np.asarray(planar, dtype=float))

    def contains(self, table: Any) -> Array:
        return self._locator.locate(self.planar(table))[0] >= 0

    def project(self, table: Any) -> Sparse:
        """(rows, vertices): the weights that interpolate a field at each row's point."""
        table = as_table(table)
        found, weights = self._locator.locate(self.planar(table))
        if (found < 0).any():
            raise self._off_mesh(table, found < 0)
        entries = weights.ravel(), self.triangles[found].ravel(), np.arange(0, weights.size + 1, 3)
        matrix = sparse.csr_array(entries, shape=(len(found), self.size))
        matrix.sort_indices()
        return matrix

    def describe(self) -> str:
        unit = " km" if self.geographic else ""
        text = f"{self.size:,} vertices, edges about {self.edge:,.3g}{unit}"
        if self.geographic:
            text += f", projected from longitude and latitude ({', '.join(map(str, self.coords))})"
        if self.barrier is not None:
            text += f", {int(self.barrier.sum()):,} barrier triangles"
        return f"{'automatic mesh' if self.automatic else 'mesh'} of {text}"

    def __repr__(self) -> str:
        return f"<Mesh: {self.describe()}>"

    def state(self) -> dict[str, Any]:
        recipe = asdict(self._recipe) if self._recipe else {}
        return {
            "kind": "mesh",
            "coordinates": self._coordinates.state(),
            **{key: getattr(self, key) for key in _STORED},
            **{f"recipe_{key}": value for key, value in recipe.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        mesh = cls.__new__(cls)
        mesh._coordinates = Coordinates.from_state(state["coordinates"])
        for key in _STORED:
            setattr(mesh, key, state[key])
        recipe = {key.removeprefix("recipe_"): state[key] for key in state if key.startswith("recipe_")}
        mesh._recipe = Recipe(**recipe) if recipe else None
        return mesh

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.vertices, self.triangles)

    def _adopt(self, recipe: Recipe, vertices: Array, triangles: Array, inner: Array) -> None:
        from geovary.domains import regions

        self._recipe, self.vertices, self.triangles, self.inner = recipe, vertices, triangles, inner
        if recipe.barrier is not None:
            self.barrier = regions.barrier_triangles(recipe.barrier, self.vertices, self.triangles)

    def _off_mesh(self, table: pd.DataFrame, off: Array) -> GeovaryError:
        def box(points: Array) -> str:
            sides = zip(self.coords, points.min(axis=0), points.max(axis=0), strict=True)
            return " and ".join(f"{name} {low:.7g} to {high:.7g}" for name, low, high in sides)

        return GeovaryError(
            f"{off.sum():,} of {len(off):,} points lie off the mesh, in rows "
            f"{listing(table.index[off], int(off.sum()))}. The points' extent is "
            f"{box(self._coordinates.read(table))}; the mesh's is {box(self.unproject(self.vertices))}. "
            "Check that both are in the same units and coordinate system. Otherwise drop those points "
            "(mesh.contains(table) finds them), or build a mesh that covers them, with boundary= or margin=."
        )


_STORED = ("vertices", "triangles", "inner", "barrier", "barrier_fraction", "automatic")


def _fraction(value: float) -> float:
    if positive("barrier_fraction", value) > 1:
        raise GeovaryError(f"barrier_fraction must be above 0 and at most 1, not {value!r}.")
    return float(value)
