"""Linear finite elements on a triangulation."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.fields.spatial.pencil import Pencil
from geovary.fields.structure import Structure, diagonal


class Elements:
    """The matrices that the Matern fields on one mesh share.

    Within the `barrier` triangles the range is `barrier_fraction` of its value elsewhere.
    radius: of the sphere on which vertices (n, 3) lie. None for vertices (n, 2) on a plane.
    mass: the lumped mass matrix's diagonal. noise: the variance of the white noise at each vertex.
    built: the structures made from this mesh so far, so that fields share them.
    """

    def __init__(
        self,
        vertices: Array,
        triangles: Array,
        barrier: Array | None = None,
        barrier_fraction: float = 0.1,
        radius: float | None = None,
    ) -> None:
        self.size, self.radius = len(vertices), radius
        self._triangles = np.asarray(triangles)
        corners = np.asarray(vertices, dtype=float)[self._triangles]
        if radius is not None:
            corners = _laid_flat(corners)
        # The gradient of a corner's hat function is the opposite edge, turned, over twice the area.
        edges = corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]
        area = np.abs(edges[:, 0, 0] * edges[:, 1, 1] - edges[:, 0, 1] * edges[:, 1, 0]) / 2
        reach = np.ones(len(area)) if barrier is None else np.where(barrier, barrier_fraction, 1.0)
        scale = (reach / np.sqrt(4 * area))[:, None]
        self._dx, self._dy = -edges[..., 1] * scale, edges[..., 0] * scale
        self.mass, self.noise = self._lumped(area), self._lumped(area * reach**2)
        self.built: dict[Hashable, Structure] = {}

    def _lumped(self, area: Array) -> Array:
        return np.bincount(self._triangles.ravel(), np.repeat(area / 3, 3), self.size)

    def _stiffness(self, *pairs: tuple[Array, Array]) -> Sparse:
        local = sum(a[:, :, None] * b[:, None, :] for a, b in pairs)
        rows, columns = np.repeat(self._triangles, 3, axis=1), np.tile(self._triangles, 3)
        return sparse.csr_array(
            (np.ravel(local), (rows.ravel(), columns.ravel())), shape=(self.size, self.size)
        )

    @cached_property
    def isotropic(self) -> Pencil:
        """The pencil of the mass and stiffness matrices."""
        return Pencil((diagonal(self.mass), self._stiffness((self._dx, self._dx), (self._dy, self._dy))))

    @cached_property
    def anisotropic(self) -> Pencil:
        """The pencil of the mass, and of the stiffness for H = I, [[1, 0], [0, -1]] and [[0, 1], [1, 0]]."""
        dx, dy = self._dx, self._dy
        forms = ((dx, dx), (dy, dy)), ((dx, dx), (dy, -dy)), ((dx, dy), (dy, dx))
        return Pencil((diagonal(self.mass), *(self._stiffness(*pairs) for pairs in forms)))


def _laid_flat(corners: Array) -> Array:
    """Triangles on a sphere, (n, 3, 3), each in its own plane with x to the east and y to the north, (n, 3, 2)."""
    up = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    middle = corners.mean(axis=1)
    up *= (np.sign((up * middle).sum(axis=1)) / np.linalg.norm(up, axis=1))[:, None]
    east = np.cross([0.0, 0.0, 1.0], middle)
    east[~east.any(axis=1), 1] = 1.0
    north = np.cross(up, east)
    north /= np.linalg.norm(north, axis=1, keepdims=True)
    return (corners - middle[:, None]) @ np.stack([np.cross(north, up), north], axis=2)
