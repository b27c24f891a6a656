"""Evenly spaced points on the unit sphere: rings of latitude, each with as many points as fit.

Lengths are in radians. Only the nodes that are wanted are made, so the spacing can be very fine.
"""

import numpy as np
from scipy.spatial import KDTree

from geovary.arrays import Array

_ROW = 3**0.5 / 2


class SphereLattice:
    def __init__(self, spacing: float) -> None:
        self.spacing = spacing
        self._rings = max(round(np.pi / (_ROW * spacing)), 3)

    def whole(self) -> Array:
        counts = self._counts(np.arange(self._rings + 1))
        ring = np.repeat(np.arange(len(counts)), counts)
        return self._nodes(ring, np.arange(len(ring)) - (np.cumsum(counts) - counts)[ring])

    def within(self, points: Array, reach: float) -> Array:
        """The nodes that are less than `reach` from some of these unit vectors."""
        across = int(reach * self._rings / np.pi) + 1
        # Near a pole the way along a ring is up to pi / 2 times the straight one.
        along = int(np.pi / 2 * (reach / self.spacing + 1)) + 2
        ring = np.rint(np.arccos(points[:, 2].clip(-1, 1)) * self._rings / np.pi).astype(np.int64)
        ring, step = self._distinct(ring, self._steps(ring, np.arctan2(points[:, 1], points[:, 0])))
        rings = (ring[:, None] + np.arange(-across, across + 1)).clip(0, self._rings)
        ring, step = self._distinct(rings, self._steps(rings, self._longitudes(ring, step)[:, None]))
        steps = step[:, None] + np.arange(-along, along + 1)
        nodes = self._nodes(*self._distinct(np.broadcast_to(ring[:, None], steps.shape), steps))
        return nodes[KDTree(points).query(nodes, distance_upper_bound=reach)[0] < reach]

    def _counts(self, ring: Array) -> Array:
        around = 2 * np.pi * np.sin(ring * np.pi / self._rings)
        return np.maximum(np.rint(around / self.spacing), 1).astype(np.int64)

    def _longitudes(self, ring: Array, step: Array) -> Array:
        return 2 * np.pi * (step + ring % 2 / 2) / self._counts(ring)

    def _steps(self, ring: Array, longitude: Array) -> Array:
        return np.rint(longitude / (2 * np.pi) * self._counts(ring) - ring % 2 / 2).astype(np.int64)

    def _distinct(self, ring: Array, step: Array) -> tuple[Array, Array]:
        return np.divmod(np.unique((ring << 32) + step % self._counts(ring)), 1 << 32)

    def _nodes(self, ring: Array, step: Array) -> Array:
        down, longitude = ring * np.pi / self._rings, self._longitudes(ring, step)
        return np.column_stack(
            [np.sin(down) * np.cos(longitude), np.sin(down) * np.sin(longitude), np.cos(down)]
        )
