"""Which observed rows each fold of a validation learns from, and which it predicts."""

from typing import NamedTuple

import numpy as np

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.assess.observed.places import places_of
from geovary.design import Design
from geovary.errors import GeovaryError

SCHEMES = ("random", "space", "forecast")
_FOLDS = 5


class Fold(NamedTuple):
    """Two masks over the observed rows: those that the fold is fitted to, and those that it predicts."""

    train: Array
    test: Array


def make_folds(design: Design, scheme: str, folds: int | None, seed: int) -> list[Fold]:
    """The folds of a scheme. `folds` is their number, or None for the default."""
    arguments.choice("scheme", scheme, SCHEMES)
    if scheme == "space" and design.space is None:
        raise GeovaryError('scheme="space" needs a model with space=. Give it one, or use scheme="random".')
    if scheme == "forecast" and design.time is None:
        raise GeovaryError('scheme="forecast" needs a model with time=. Give it one, or use scheme="random".')
    where = places_of(design)
    if scheme == "forecast":
        periods = np.unique(where.period)
        count = _count(folds, len(periods) - 2, "periods after the first two", 1, max(len(periods) // 2, 1))
        return [Fold(where.period < t, where.period == t) for t in periods[-count:]]
    if scheme == "random":
        count = _count(folds, len(where.place), "rows with a response")
        label = np.empty(len(where.place), int)
        # In order of place and period, so that shuffling a panel changes no fold.
        label[np.lexsort([where.period, where.place])] = (
            arguments.generator(seed).permutation(len(label)) % count
        )
    else:
        used, place = np.unique(where.place, return_inverse=True)
        count = _count(folds, len(used), "places with a response")
        points = where.points
        if points is None and design.space is not None:
            points = design.space.node_points
        blocks = (
            _graph_blocks(where.graph[used][:, used], count)
            if points is None
            else _blocks(points[used], count)
        )
        label = blocks[place]
    return [Fold(label != k, label == k) for k in np.unique(label)]


def _count(asked: int | None, most: int, what: str, least: int = 2, usual: int = _FOLDS) -> int:
    count = max(min(usual, _FOLDS, most), least) if asked is None else arguments.count("folds", asked, least)
    if count > most:
        raise GeovaryError(
            f"{count} folds need as many {what}, and there are {max(most, 0)}. Use fewer, or another scheme."
        )
    return count


def _blocks(points: Array, count: int) -> Array:
    """Compact blocks with equally many points, by cutting across the longer side again and again."""
    label = np.zeros(len(points), int)
    if count > 1:
        order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
        half = count // 2
        first, second = np.split(order, [len(order) * half // count])
        label[first], label[second] = (
            _blocks(points[first], half),
            half + _blocks(points[second], count - half),
        )
    return label


def _graph_blocks(graph: Sparse, count: int) -> Array:
    """Compact blocks of a map without geometry. An area's coordinates are its graph distances from five far ones."""
    from scipy.sparse.csgraph import dijkstra

    steps, nearest, landmark = [], np.full(graph.shape[0], np.inf), 0
    for _ in range(5):
        distance = dijkstra(graph, indices=landmark, unweighted=True)
        steps.append(np.where(np.isfinite(distance), distance, distance[np.isfinite(distance)].max() + 1))
        nearest = np.minimum(nearest, steps[-1])
        landmark = int(nearest.argmax())
    return _blocks(np.column_stack(steps), count)
