"""Where a mesh's vertices go: on the data or on a lattice among them, then on ever coarser lattices beyond.

Lengths here are shares of the data's extent.
"""

from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from geovary.arrays import Array
from geovary.domains.geometry.points import distinct_points, numbered_points
from geovary.domains.mesh.triangles import refuse_past_limit

COARSER = "Use a larger cutoff or max_edge, or leave them out and let the fit choose."

# With no vertices on the points, each lattice reaches this many of its spacings from them.
REACH = 3.0

# The rows span the lattice of equilateral triangles.
_LATTICE = np.array([[1, 0], [0.5, 3**0.5 / 2]])


def thinned(points: Array, cutoff: float) -> Array:
    """Some of the sorted points: no two within the cutoff, and none of the others much farther from one."""
    cells = np.floor(points / (cutoff / 4))
    points = points[np.sort(np.unique(numbered_points(cells)[1], return_index=True)[1])]
    refuse_past_limit(len(distinct_points(np.floor(points / cutoff))) / 2, COARSER)
    tree, free, kept = KDTree(points), np.ones(len(points), dtype=bool), []
    for position in range(len(points)):
        if free[position]:
            kept.append(position)
            free[tree.query_ball_point(points[position], 0.999 * cutoff)] = False
    return points[kept]


def lattice_near(points: Array, spacing: float, rings: int = 2) -> Array:
    """The node at each point, and so many rings of nodes around it."""
    steps = range(-rings, rings + 1)
    around = np.array([(i, j) for i in steps for j in steps if abs(i + j) <= rings])
    nodes = distinct_points(np.rint(points @ np.linalg.inv(_LATTICE) / spacing))
    return distinct_points((nodes[:, None] + around).reshape(-1, 2)) @ _LATTICE * spacing


def lattice_within(points: Array, spacing: float, reach: float) -> Array:
    """The nodes that are less than `reach` from some point."""
    nodes = lattice_near(points, spacing, int(reach / spacing / _LATTICE[1, 1]) + 2)
    return nodes[KDTree(points).query(nodes, distance_upper_bound=reach)[0] < reach]


def lattice_over(region: Any, spacing: float) -> Array:
    refuse_past_limit(region.area / (spacing**2 * _LATTICE[1, 1]), COARSER)
    west, south, east, north = np.array(region.bounds) / spacing
    rows = np.arange(np.floor(south / _LATTICE[1, 1]), north / _LATTICE[1, 1] + 1)
    across, up = np.meshgrid(np.arange(np.floor(west) - 1, east + 1), rows)
    nodes = np.column_stack([(across + up % 2 / 2).ravel(), up.ravel() * _LATTICE[1, 1]]) * spacing
    return nodes[shapely.contains_xy(region, *nodes.T)]


def clear_of(placed: Array, candidates: Array, distance: float) -> Array:
    if len(placed) == 0:
        return candidates
    return candidates[KDTree(placed).query(candidates, distance_upper_bound=distance)[0] >= distance]


def ring_around(region: Any, spacing: float) -> Array:
    count = max(10, int(np.ceil(region.length / spacing)))
    refuse_past_limit(count, "Use a wider margin.")
    along = shapely.line_interpolate_point(region.exterior, np.arange(count) / count, normalized=True)
    return shapely.get_coordinates(along)


def coastline(barrier: Any, within: Any, spacing: float) -> tuple[Array, Array]:
    """Points along the barrier's edge, and the pairs of them that the mesh must join."""
    parts = shapely.get_parts(barrier & within)
    west, south, east, north = shapely.bounds(parts).T
    parts = parts[(shapely.area(parts) > 0) & (np.hypot(east - west, north - south) > spacing)]
    # A spit narrower than a triangle keeps its width, or the field would leak across it.
    parts = shapely.simplify(parts, np.minimum(spacing / 4, shapely.area(parts) / shapely.length(parts) / 2))
    lines = shapely.get_parts(shapely.line_merge(shapely.union_all(shapely.get_rings(parts))))
    points, line = shapely.get_coordinates(shapely.segmentize(lines, 1.5 * spacing), return_index=True)
    distinct, which = numbered_points(points)
    pairs = np.column_stack([which[:-1], which[1:]])[line[:-1] == line[1:]]
    return distinct, pairs[pairs[:, 0] != pairs[:, 1]]
