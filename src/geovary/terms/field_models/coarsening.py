"""A coarser map or mesh for one field, and the matrix that carries its values to the model's own places."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.domains.geometry.points import distinct_points
from geovary.domains.mesh.locator import Locator, signed_areas
from geovary.domains.mesh.mesh import Mesh
from geovary.fields.spatial.aggregation import regions
from geovary.fields.spatial.elements import Elements
from geovary.fields.spatial.graph import Graph

_ANGLES = 2 * np.pi * (np.arange(6) + 0.3) / 6
_RING = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def coarse_graph(graph: Graph, count: int) -> tuple[Graph, Sparse]:
    """Regions of neighbouring areas. Two regions are neighbours if any of their areas are."""
    members = regions(graph.adjacency, count)
    touching = sparse.triu(members.T @ graph.adjacency @ members, 1) != 0
    return Graph(touching + touching.T), members


def coarse_elements(mesh: Mesh, points: Array, count: int) -> tuple[Elements, Sparse]:
    """About `count` vertices where the data are, inside a ring that holds the whole mesh.

    They follow the data and not the mesh, so that refining the mesh leaves them where they are.
    """
    from scipy.spatial import Delaunay

    inner = _with_margin(_centres(distinct_points(points), count))
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    reach = 1.2 * np.linalg.norm(np.vstack([mesh.vertices, inner]) - middle, axis=1).max()
    vertices = np.vstack([inner, middle + reach * _RING])
    triangles = Delaunay((vertices - middle) / reach).simplices
    triangles = triangles[np.abs(signed_areas(vertices, triangles)) > 1e-12 * reach**2]
    barrier = None
    if mesh.barrier is not None:
        below = Locator(mesh.vertices, mesh.triangles).locate(vertices[triangles].mean(axis=1))[0]
        barrier = (below >= 0) & mesh.barrier[below]
    found, weights = Locator(vertices, triangles).locate(mesh.vertices)
    spread = sparse.csr_array(
        (weights.ravel(), triangles[found].ravel(), 3 * np.arange(len(found) + 1)),
        (len(found), len(vertices)),
    )
    return Elements(vertices, triangles, barrier, mesh.barrier_fraction), spread


def _with_margin(centres: Array) -> Array:
    """Adds a few vertices just outside. Long triangles to the ring would damp the field at the data's edge."""
    from scipy.spatial import KDTree

    if len(centres) < 2:
        return centres
    tree = KDTree(centres)
    gap = 1.5 * np.median(tree.query(centres, k=[2])[0])
    around = (centres[:, None] + gap * _RING).reshape(-1, 2)
    around, margin = around[tree.query(around)[0] > 0.9 * gap], []
    while len(around):
        margin.append(around[0])
        around = around[np.linalg.norm(around - around[0], axis=1) > 1.4 * gap]
    return np.vstack([centres, *margin])


def _centres(points: Array, count: int) -> Array:
    """The means of `count` compact groups, by splitting the most scattered group along its longer side."""
    groups, scatter = [points], [points.var(axis=0) * len(points)]
    while len(groups) < min(count, len(points)):
        k = max(range(len(groups)), key=lambda k: scatter[k].sum())
        group, along = groups.pop(k), int(np.argmax(scatter.pop(k) * [1 + 1e-9, 1]))
        side = group[:, along]
        low = side <= side.mean() + 1e-9 * np.ptp(side)
        groups += [group[low], group[~low]]
        scatter += [half.var(axis=0) * len(half) for half in groups[-2:]]
    return np.array([group.mean(axis=0) for group in groups])
