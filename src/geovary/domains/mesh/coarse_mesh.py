"""A mesh of a few vertices for one field, and the matrix that carries its values to the model's own mesh."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, KDTree

from geovary.arrays import Array, Sparse
from geovary.domains.geometry.points import distinct_points
from geovary.domains.geometry.sphere import EARTH_RADIUS, east_and_north, normalised
from geovary.domains.mesh import placement
from geovary.domains.mesh.delaunay import closed
from geovary.domains.mesh.locator import interpolation, locator_of, signed_areas
from geovary.domains.mesh.mesh import Mesh
from geovary.domains.mesh.sphere_lattice import SphereLattice

_ANGLES = 2 * np.pi * (np.arange(6) + 0.3) / 6
_RING = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# In radians: the spacing of the vertices that close a coarse mesh around the sphere.
_CLOSING = 1.0


class CoarseMesh(NamedTuple):
    """barrier: which triangles are in one. spread: (the fine mesh's vertices, this one's)."""

    vertices: Array
    triangles: Array
    barrier: Array | None
    spread: Sparse


def coarse_mesh(mesh: Mesh, points: Array, count: int) -> CoarseMesh:
    """About `count` vertices where the data are, and a few more to hold the whole mesh.

    They follow the data and not the mesh, so that refining the mesh leaves them where they are.
    """
    centres = _centres(distinct_points(points), count)
    vertices, triangles = _around_sphere(centres) if mesh.spherical else _in_ring(centres, points, mesh)
    barrier = None
    if mesh.barrier is not None:
        below = locator_of(mesh.vertices, mesh.triangles).locate(vertices[triangles].mean(axis=1))[0]
        barrier = (below >= 0) & mesh.barrier[below]
    found, weights = locator_of(vertices, triangles).locate(mesh.vertices)
    return CoarseMesh(vertices, triangles, barrier, interpolation(triangles[found], weights, len(vertices)))


def _in_ring(centres: Array, points: Array, mesh: Mesh) -> tuple[Array, Array]:
    gap = _gap(centres)
    inner = _with_margin(centres, (centres[:, None] + gap * _RING).reshape(-1, 2), gap)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    reach = 1.2 * np.linalg.norm(np.vstack([mesh.vertices, inner]) - middle, axis=1).max()
    vertices = np.vstack([inner, middle + reach * _RING])
    triangles = Delaunay((vertices - middle) / reach).simplices
    return vertices, triangles[np.abs(signed_areas(vertices, triangles)) > 1e-12 * reach**2]


def _around_sphere(centres: Array) -> tuple[Array, Array]:
    centres = normalised(centres)
    gap = min(_gap(centres), _CLOSING)
    around = centres[:, None] + gap * _RING @ np.stack(east_and_north(centres), axis=1)
    inner = _with_margin(centres, normalised(around.reshape(-1, 3)), gap)
    vertices = np.vstack([inner, placement.clear_of(inner, SphereLattice(_CLOSING).whole(), 0.6 * _CLOSING)])
    # Rounding must not choose the triangles of four points on one circle, since a saved model builds them again.
    nudges = 1e-6 * np.sin(np.arange(vertices.size) ** 2).reshape(-1, 3)
    return closed(EARTH_RADIUS * normalised(vertices + nudges))


def _gap(centres: Array) -> float:
    return 1.5 * float(np.median(KDTree(centres).query(centres, k=[2])[0])) if len(centres) > 1 else 0.0


def _with_margin(centres: Array, around: Array, gap: float) -> Array:
    """Adds a few of the points `around`. Long triangles beside the data would damp the field at their edge."""
    around, margin = around[KDTree(centres).query(around)[0] > 0.9 * gap], []
    while gap and len(around):
        margin.append(around[0])
        around = around[np.linalg.norm(around - around[0], axis=1) > 1.4 * gap]
    return np.vstack([centres, *margin])


def _centres(points: Array, count: int) -> Array:
    """The means of `count` compact groups, by splitting the most scattered group along its longest side."""
    groups, scatter = [points], [points.var(axis=0) * len(points)]
    tie_break = 1 + 1e-9 * np.arange(points.shape[1])[::-1]
    while len(groups) < min(count, len(points)):
        k = max(range(len(groups)), key=lambda k: scatter[k].sum())
        group, along = groups.pop(k), int(np.argmax(scatter.pop(k) * tie_break))
        side = group[:, along]
        low = side <= side.mean() + 1e-9 * np.ptp(side)
        groups += [group[low], group[~low]]
        scatter += [half.var(axis=0) * len(half) for half in groups[-2:]]
    return np.array([group.mean(axis=0) for group in groups])
