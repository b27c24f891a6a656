"""Delaunay triangulations with no sharp angles, on a plane and on the sphere."""

from typing import Any, cast

import numpy as np
import pythoncdt as cdt
from scipy.spatial import ConvexHull, KDTree

from geovary import limits
from geovary.arrays import Array
from geovary.domains.geometry.sphere import east_and_north
from geovary.domains.mesh.locator import signed_areas

SMALLEST_ANGLE = 25  # degrees
_FRAME = 6


def refined_on_plane(points: Array, edges: Array, shortest: float) -> tuple[Array, Array]:
    """The vertices and triangles inside the outermost `edges`. No edge under `shortest` is split to mend an angle."""
    mesh = cdt.Triangulation(cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.TRY_RESOLVE, 0.0)
    mesh.insert_vertices(cast(Any, np.ascontiguousarray(points)))
    mesh.insert_edges(cast(Any, np.ascontiguousarray(edges, dtype=np.uintc)))
    outside = mesh.collect_outer_triangles()
    budget = min(4 * len(points) + 500, limits.MAX_VERTICES - len(points))
    mesh.refine_triangles(
        budget, cdt.RefinementCriterion.SMALLEST_ANGLE, np.radians(SMALLEST_ANGLE), outside, shortest
    )
    mesh.finalize_triangulation(outside)
    vertices = mesh.vertices_array()
    return _used(np.column_stack([vertices["x"], vertices["y"]]), mesh.triangles_array()["vertices"])


def refined_on_sphere(points: Array, edges: Array, shortest: float, pole: int) -> tuple[Array, Array]:
    """The same for unit vectors all over the sphere.

    A stereographic map keeps angles and circles, so a good mesh on it is a good one on the sphere. The point `pole`
    has no place on the map, and the few triangles around it are left as they are.
    """
    axes = np.vstack([*east_and_north(points[[pole]]), points[pole]])
    others = np.delete(points, pole, axis=0)
    turned = others @ axes.T
    flat = 2 * turned[:, :2] / (1 - turned[:, 2:])
    edges = edges[(edges != pole).all(axis=1)]
    # The frame stands in for the pole. It is far enough out that what its sides add to the mesh can be dropped.
    sides = np.column_stack([np.arange(_FRAME), np.roll(np.arange(_FRAME), -1)])
    angles, reach = 2 * np.pi * sides[:, 0] / _FRAME, np.linalg.norm(flat, axis=1).max()
    frame = 2 * reach * np.column_stack([np.cos(angles), np.sin(angles)])
    joins = np.vstack([sides, edges - (edges > pole) + _FRAME])
    flat = refined_on_plane(np.vstack([frame, flat]), joins, shortest)[0]
    flat = flat[np.linalg.norm(flat, axis=1) < 0.7 * reach]
    squares = (flat**2).sum(axis=1, keepdims=True)
    found = np.hstack([4 * flat, squares - 4]) / (squares + 4) @ axes
    added = KDTree(others).query(found)[0] > shortest / 100
    return closed(np.vstack([points, found[added]]))


def closed(points: Array) -> tuple[Array, Array]:
    """The Delaunay triangles of points all over a sphere, which are the faces of their convex hull."""
    triangles = ConvexHull(points).simplices
    inward = signed_areas(points, triangles) < 0
    triangles[inward] = triangles[inward, ::-1]
    return _used(points, triangles)


def _used(vertices: Array, triangles: Array) -> tuple[Array, Array]:
    used, triangles = np.unique(triangles, return_inverse=True)
    return vertices[used], triangles.reshape(-1, 3)
