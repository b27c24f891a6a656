"""The edges of a triangulation."""

import numpy as np

from geovary.arrays import Array
from geovary.domains.mesh.triangles import edge_lengths


class Edges:
    """of_triangles: (triangles, 3), the edge from each corner to the next.

    lengths: of each edge. Inside a barrier the range is shorter, so there an edge counts as longer.
    """

    def __init__(
        self, vertices: Array, triangles: Array, barrier: Array | None, barrier_fraction: float
    ) -> None:
        ends = triangles.astype(np.int64), np.roll(triangles, -1, axis=1).astype(np.int64)
        keys, which = np.unique(np.minimum(*ends) * len(vertices) + np.maximum(*ends), return_inverse=True)
        self.of_triangles = which.reshape(-1, 3)
        sides = edge_lengths(vertices, triangles)
        if barrier is not None:
            sides[barrier] /= barrier_fraction
        self.lengths = np.full(len(keys), np.inf)
        np.minimum.at(self.lengths, self.of_triangles, sides)
