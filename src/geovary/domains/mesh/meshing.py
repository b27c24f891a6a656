"""Building a quality mesh from a recipe."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from geovary import limits
from geovary.arrays import Array
from geovary.domains.geometry.points import distinct_points, extent_of, on_sphere
from geovary.domains.mesh import placement, sphere_meshing
from geovary.domains.mesh.delaunay import refined_on_plane
from geovary.domains.mesh.recipe import Built, MeshRecipe
from geovary.domains.mesh.regions import shape_of
from geovary.domains.mesh.triangles import refuse_past_limit
from geovary.errors import GeovaryError

# Lengths as shares of the data's extent.
_MARGIN = 0.25
_LONGEST_INSIDE = 0.08
_FIRST_CUTOFF = 1 / 30
_GRID = 2.0**-26

# The lattice that fills the gaps between data is this many cutoffs wide.
_FILL = 1.6
# A lattice among scattered vertices leaves edges up to this many spacings long.
_STRETCH = 1.7
# A turn of 17 degrees. A lattice in line with the mesh's would meet the same spot of many triangles.
_ASKEW = np.array([[np.cos(0.3), -np.sin(0.3)], [np.sin(0.3), np.cos(0.3)]])


def first_mesh(recipe: MeshRecipe, count: int | None) -> Built:
    """Settles whichever of the cutoff and the spacing the user left open."""
    plane = _Plane(recipe.points)
    if recipe.cutoff is not None and recipe.cutoff > plane.extent:
        raise GeovaryError(
            f"cutoff={recipe.cutoff:g} is more than the whole extent of the points, {plane.extent:.4g}. Give it "
            "in the unit of the coordinates, or leave it out. It is in km for longitude and latitude, which "
            "need crs='EPSG:4326' unless the columns are named so."
        )
    if recipe.max_edge is not None:
        spacing = recipe.max_edge / _STRETCH
        return triangulate(replace(recipe, cutoff=recipe.cutoff or spacing / _FILL, spacing=spacing))
    if recipe.cutoff is not None:
        # A tiny cutoff asks for a vertex at every point, and not for a tiny lattice around each.
        seeds = placement.thinned(plane.points, plane.length(recipe.cutoff))
        apart = np.median(KDTree(seeds).query(seeds, [2])[0])
        spacing = max(_FILL * recipe.cutoff, plane.extent * min(1.5 * apart, 1 / 120))
        return triangulate(replace(recipe, spacing=spacing))
    cutoff = plane.extent * _resolving_cutoff(plane.points)
    first = triangulate(replace(recipe, cutoff=cutoff, spacing=_FILL * cutoff))
    if count is None and len(first.vertices) <= limits.AUTOMATIC_VERTICES:
        return first
    return _sized(first, count or limits.AUTOMATIC_VERTICES, exceed=count is not None)


def rescaled(recipe: MeshRecipe, factor: float, size: int, budget: int) -> Built | None:
    """The mesh with edges `factor` times as long, or None if no clearly finer one fits the budget."""
    if factor >= 1:
        return triangulate(_scaled(recipe, factor))
    if budget < 1.15 * size:
        return None
    # Vertices grow no faster than the inverse square of the edge, so this cannot overshoot by much.
    built = triangulate(_scaled(recipe, max(factor, 0.5 * (size / budget) ** 0.5)))
    if len(built.vertices) > budget:
        built = _sized(built, budget, exceed=False)
    return built if size < len(built.vertices) <= budget else None


def triangulate(recipe: MeshRecipe) -> Built:
    return (sphere_meshing.triangulate if on_sphere(recipe.points) else _on_plane)(recipe)


def _on_plane(recipe: MeshRecipe) -> Built:
    plane = _Plane(recipe.points)
    cutoff, spacing = plane.length(recipe.cutoff), plane.length(recipe.spacing)
    margin = plane.length(recipe.margin) if recipe.margin else max(_MARGIN, 1.5 * cutoff)
    boundary = plane.shape(recipe.boundary)
    hull = (shapely.linestrings(plane.points).convex_hull | boundary).convex_hull
    coarsest = max(margin / 2, _MARGIN / 2, 1.5 * spacing)
    ring = placement.ring_around(hull.buffer(margin), min(coarsest, 2 * margin))
    outline = shapely.Polygon(ring)
    near = hull.buffer(min(spacing, margin))
    coast, shores = placement.coastline(plane.shape(recipe.barrier), outline.buffer(-margin / 4), spacing)

    seeds = placement.thinned(plane.points, cutoff)
    # A vertex close beside a stretch of coast would make a sliver.
    shore = (np.linspace([0, 1], [1, 0], 7) @ coast[shores]).reshape(-1, 2)
    # A field's variance is higher at a vertex than inside a triangle. So vertices on the data make it higher where
    # it is observed than where it is predicted, which biases totals. A lattice treats the two alike.
    placed = np.vstack([ring, coast, placement.clear_of(shore, seeds, spacing / 3)][: 2 + recipe.on_points])
    finely = near if recipe.max_edge else boundary.buffer(spacing / 2)
    step = spacing
    while True:
        last = step * 1.5 > coarsest
        covered = outline if last else finely if step < _LONGEST_INSIDE / 2 else near
        if recipe.on_points:
            nodes, beyond = placement.lattice_near(seeds, step), step
        else:
            nodes, beyond = placement.lattice_within(seeds, step, placement.REACH * step), 1.5 * step
        nodes = nodes[shapely.contains_xy(hull.buffer(beyond), *nodes.T)]
        if not covered.is_empty:
            lattice = placement.lattice_over(covered, step)
            nodes = np.vstack([lattice, placement.clear_of(lattice, nodes, step / 2)])
        nodes = nodes[shapely.contains_xy(outline.buffer(-step / 2), *nodes.T)]
        nodes = placement.clear_of(shore, nodes, step / 2)
        placed = np.vstack([placed, placement.clear_of(placed, nodes, 0.62 * step)])
        refuse_past_limit(len(placed), placement.COARSER)
        if last:
            break
        step *= 2

    around = np.column_stack([np.arange(len(ring)), np.roll(np.arange(len(ring)), -1)])
    vertices, triangles = refined_on_plane(
        placed, np.vstack([around, shores + len(ring)]), min(cutoff, spacing) / 16
    )
    inner = shapely.contains_xy(near, *vertices.T)
    return Built(recipe, plane.origin + plane.extent * vertices, triangles, inner)


def surveyed(recipe: MeshRecipe, edge: float, count: int) -> Array:
    """About `count` points, evenly spread over the area near the recipe's own and outside its barrier."""
    nodes = (sphere_meshing.surveyed if on_sphere(recipe.points) else _surveyed_plane)(recipe, edge, count)
    return nodes if len(nodes) else recipe.points[:: -(-len(recipe.points) // count)]


def _surveyed_plane(recipe: MeshRecipe, edge: float, count: int) -> Array:
    plane = _Plane(recipe.points)
    points = plane.points
    reach = max(edge / plane.extent / 3, np.quantile(KDTree(points).query(points, [2])[0], 0.95))
    spacing = reach / 2 * (len(placement.lattice_within(points, reach / 2, reach)) / count) ** 0.5
    nodes = placement.lattice_within(points @ _ASKEW, spacing, reach) @ _ASKEW.T
    nodes = nodes[shapely.contains_xy(shapely.linestrings(points).convex_hull, *nodes.T)]
    nodes = nodes[~shapely.contains_xy(plane.shape(recipe.barrier), *nodes.T)]
    return plane.origin + plane.extent * nodes


class _Plane:
    """The points with their unit and origin taken out, and rounded, so that neither changes the mesh."""

    def __init__(self, points: Array) -> None:
        self.origin, self.extent = points.min(axis=0), extent_of(points)
        self.points = distinct_points(self._place(points))

    def length(self, length: Any) -> float:
        return max(round(length / self.extent / _GRID), 16) * _GRID

    def shape(self, wkb: Array | None) -> Any:
        if wkb is None:
            return shapely.Polygon()
        return shapely.make_valid(shapely.transform(shape_of(wkb), self._place), method="structure")

    def _place(self, points: Array) -> Array:
        return np.rint((points - self.origin) / self.extent / _GRID) * _GRID


def _resolving_cutoff(points: Array) -> float:
    """Short enough that clustered data are not collapsed onto a few vertices."""
    cutoff = _FIRST_CUTOFF
    sample = points[:: max(1, len(points) // 20_000)]
    while cutoff > 1e-5 and len(placement.thinned(sample, cutoff)) < min(60, len(points) / 3):
        cutoff *= 0.7
    return cutoff


def _scaled(recipe: MeshRecipe, factor: float) -> MeshRecipe:
    assert recipe.cutoff is not None and recipe.spacing is not None
    factor = min(factor, extent_of(recipe.points) / recipe.cutoff)
    return replace(recipe, cutoff=recipe.cutoff * factor, spacing=recipe.spacing * factor)


def _sized(start: Built, count: float, *, exceed: bool) -> Built:
    """The mesh nearest to `count` vertices, among a few tries. Without `exceed`, no larger if that can be."""
    tried, target = [start], count if exceed else 0.96 * count
    for attempt in range(12):
        size = len(tried[-1].vertices)
        if abs(size / target - 1) < 0.03:
            break
        if attempt == 3 and size < 0.9 * target:
            # The lattices around sparse points have stopped growing, so fill the gaps between them too.
            spacing = extent_of(start.recipe.points) / target**0.5
            tried.append(
                triangulate(replace(start.recipe, max_edge=spacing, spacing=spacing, cutoff=spacing / _FILL))
            )
        else:
            tried.append(triangulate(_scaled(tried[-1].recipe, (size / target) ** (0.6 - 0.02 * attempt))))
    return min(tried, key=lambda b: (not exceed and len(b.vertices) > count, abs(len(b.vertices) - target)))
