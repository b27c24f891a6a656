"""Positions for areas that are known by their neighbours alone."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from geovary.arrays import Array, Sparse

_PIVOTS = 40


def graph_positions(adjacency: Sparse, pieces: Array) -> Array:
    """Neighbours are about 1 apart. Pieces stand side by side in rows, the largest first."""
    positions = np.zeros((len(pieces), 2))
    members = np.split(np.argsort(pieces, kind="stable"), np.cumsum(np.bincount(pieces))[:-1])
    x = y = height = width = 0.0
    for piece in members:
        own = _spread(adjacency[piece][:, piece]) if len(piece) > 1 else np.zeros((1, 2))
        across, down = np.ptp(own, axis=0) + 1.5
        width = width or max(across, 1.5 * len(members) ** 0.5)
        if x + across > width + 1e-9:
            x, y, height = 0.0, y - height, 0.0
        positions[piece] = own - [own[:, 0].min(), own[:, 1].max()] + [x, y]
        x, height = x + across, max(height, down)
    return positions


def _spread(adjacency: Sparse) -> Array:
    """Classical scaling of the steps to a few pivots; then, if the graph is small, stress majorisation."""
    size = adjacency.shape[0]
    steps = [shortest_path(adjacency, unweighted=True, indices=0)]
    while len(steps) < min(_PIVOTS, size):
        steps.append(shortest_path(adjacency, unweighted=True, indices=int(np.min(steps, axis=0).argmax())))
    squared = np.array(steps).T ** 2
    centred = squared - squared.mean(axis=0) - squared.mean(axis=1, keepdims=True) + squared.mean()
    left, values, _ = np.linalg.svd(centred, full_matrices=False)
    points = left[:, :2] * np.sqrt(values[:2])
    first, second = adjacency.nonzero()
    points /= np.linalg.norm(points[first] - points[second], axis=1).mean()
    points += np.random.default_rng(0).normal(
        0, 0.05, points.shape
    )  # areas with the same neighbours coincide
    if size <= 600:
        wanted = shortest_path(adjacency, unweighted=True) + np.diag(np.full(size, np.inf))
        weights = wanted**-2.0
        for _ in range(60):
            pull = 1 / wanted / (np.linalg.norm(points[:, None] - points, axis=2) + 1e-9)
            points = ((weights - pull) @ points + pull.sum(axis=1)[:, None] * points) / weights.sum(axis=1)[
                :, None
            ]
    return points
