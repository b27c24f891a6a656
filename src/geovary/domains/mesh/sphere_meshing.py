"""A mesh of the whole sphere: fine near the data, and ever coarser beyond. It has no edge.

Lengths here are in radians.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely
from scipy.spatial import ConvexHull, KDTree

from geovary.arrays import Array
from geovary.domains.geometry.points import distinct_points, extent_of, numbered_points
from geovary.domains.geometry.sphere import EARTH_RADIUS, normalised, unit_vectors
from geovary.domains.mesh import placement
from geovary.domains.mesh.delaunay import refined_on_sphere
from geovary.domains.mesh.recipe import Built, MeshRecipe
from geovary.domains.mesh.regions import covers, shape_of
from geovary.domains.mesh.sphere_lattice import SphereLattice
from geovary.domains.mesh.triangles import refuse_past_limit

# A lattice this wide covers the whole sphere, and none is wider than the second.
_FAR_SPACING, _WIDEST_SPACING = 0.27, 0.8
# A region is searched on a lattice this wide before a finer one fills it.
_SEARCH_SPACING = 0.01
_GRID = 2.0**-30


def triangulate(recipe: MeshRecipe) -> Built:
    assert recipe.cutoff is not None and recipe.spacing is not None
    globe = _Globe(recipe.points)
    cutoff, spacing = (globe.length(length) for length in (recipe.cutoff, recipe.spacing))
    seeds = placement.thinned(globe.points, cutoff)
    filled = np.empty((0, 3))
    if recipe.boundary is not None:
        edge = globe.coast(recipe.boundary, spacing)[0]
        filled = _filling(lambda nodes: globe.covers(recipe.boundary, nodes), edge, spacing)
    if recipe.max_edge:
        among = np.vstack([seeds, filled])
        filled = _filling(_among(SphereLattice(spacing).within(among, 1.5 * spacing)), among, spacing)
    centres = np.vstack([seeds, filled])
    coast, shores = globe.coast(recipe.barrier, spacing, centres)

    shore = normalised((np.linspace([0, 1], [1, 0], 7) @ coast[shores]).reshape(-1, 3))
    placed = np.vstack([coast, placement.clear_of(shore, seeds, spacing / 3)][: 1 + recipe.on_points])
    step = spacing
    while True:
        lattice = SphereLattice(step)
        nodes = lattice.whole() if step > _FAR_SPACING else lattice.within(centres, placement.REACH * step)
        nodes = placement.clear_of(shore, nodes, step / 2)
        placed = np.vstack([placed, placement.clear_of(placed, nodes, 0.62 * step)])
        refuse_past_limit(len(placed), placement.COARSER)
        if step > _FAR_SPACING:
            break
        step *= 2

    farthest = int(KDTree(np.vstack([centres, coast])).query(placed)[0].round(9).argmax())
    vertices, triangles = refined_on_sphere(placed, shores, min(cutoff, spacing) / 16, farthest)
    inner = KDTree(centres).query(vertices, distance_upper_bound=2 * spacing)[0] < np.inf
    return Built(recipe, globe.positions(vertices), triangles, inner)


def surveyed(recipe: MeshRecipe, edge: float, count: int) -> Array:
    """About `count` positions, evenly spread over the area near the recipe's own and outside its barrier."""
    globe = _Globe(recipe.points)
    points = globe.points
    reach = max(edge / EARTH_RADIUS / 3, np.quantile(KDTree(points).query(points, [2])[0], 0.95))
    spacing = reach / 2 * (len(SphereLattice(reach / 2).within(points, reach)) / count) ** 0.5
    nodes = SphereLattice(spacing).within(points, reach)
    if recipe.barrier is not None:
        nodes = nodes[~globe.covers(recipe.barrier, nodes)]
    return globe.positions(nodes)


class _Globe:
    """The points as unit vectors, turned to a mean longitude of 0, so that the mesh turns with the data."""

    def __init__(self, positions: Array) -> None:
        x, y, _ = positions.mean(axis=0) / EARTH_RADIUS
        # Points that are spread evenly around the axis have no mean longitude but that of their rounding.
        cosine, sine = normalised(np.array([x, y])) if np.hypot(x, y) > 1e-6 else (1.0, 0.0)
        self._turn = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
        self._extent = extent_of(positions) / EARTH_RADIUS
        self.points = normalised(distinct_points(self._place(positions / EARTH_RADIUS)))

    def length(self, km: float) -> float:
        return min(max(round(km / EARTH_RADIUS / _GRID), 1024) * _GRID, _WIDEST_SPACING)

    def positions(self, vectors: Array) -> Array:
        return EARTH_RADIUS * normalised(vectors) @ self._turn.T

    def covers(self, wkb: Any, vectors: Array) -> Array:
        return covers(wkb, self.positions(vectors))

    def coast(self, wkb: Array | None, spacing: float, near: Array | None = None) -> tuple[Array, Array]:
        """Points along the polygons' edges, and the pairs to join. With `near`, only those around these points."""
        if wkb is None:
            return np.empty((0, 3)), np.empty((0, 2), np.intp)
        shape = shape_of(wkb)
        degrees, pairs = placement.coastline(shape, shapely.box(-181, -91, 181, 91), np.degrees(spacing))
        points, which = numbered_points(self._place(unit_vectors(degrees)))
        # The date line and the poles end a polygon on a map. They are a coast only if the other side is open.
        middles = degrees[pairs].mean(axis=1)
        across = shapely.intersects_xy(shape, -middles[:, 0], middles[:, 1]) & (np.abs(middles[:, 0]) == 180)
        pairs = which[pairs[~across]]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        if near is not None:
            reach = max(self._extent / 4, placement.REACH * spacing)
            pairs = pairs[KDTree(near).query(points[pairs[:, 0]], distance_upper_bound=reach)[0] < reach]
        used, pairs = np.unique(pairs, return_inverse=True)
        return normalised(points[used]), pairs.reshape(-1, 2)

    def _place(self, vectors: Array) -> Array:
        return np.rint(vectors @ self._turn / _GRID) * _GRID + 0.0


def _among(points: Array) -> Callable[[Array], Array]:
    """The test of whether vectors lie in the points' convex hull on the sphere. Past a hemisphere, all do."""
    faces = ConvexHull(np.vstack([points, np.zeros(3)])).equations
    sides = faces[np.abs(faces[:, 3]) < 1e-12, :3]

    def inside(vectors: Array) -> Array:
        found = np.ones(len(vectors), bool)
        for side in sides:
            found &= vectors @ side <= 0
        return found

    return inside


def _filling(inside: Callable[[Array], Array], known: Array, spacing: float) -> Array:
    """The lattice over a region, and some `known` points of it, without which a small region would be missed."""
    wide = max(spacing, _SEARCH_SPACING)
    nodes = SphereLattice(wide).whole()
    nodes = nodes[inside(nodes)]
    if wide > spacing:
        refuse_past_limit(len(nodes) * (wide / spacing) ** 2, placement.COARSER)
        around = placement.thinned(distinct_points(np.vstack([nodes, known])), wide / 2)
        refuse_past_limit(len(around) * (wide / spacing) ** 2 / 20, placement.COARSER)
        nodes = SphereLattice(spacing).within(around, 1.5 * wide)
        nodes = nodes[inside(nodes)]
    return np.vstack([nodes, known])
