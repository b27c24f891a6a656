"""The rules that make two areas neighbours."""

from numbers import Integral
from typing import Any

import numpy as np

from geovary.arguments import positive
from geovary.arrays import Array, Sparse
from geovary.domains.areas.adjacency import refuse_too_many, symmetric_adjacency
from geovary.domains.areas.contiguity import touching
from geovary.domains.areas.outlines import centres
from geovary.domains.geometry.sphere import EARTH_RADIUS, unit_vectors
from geovary.errors import GeovaryError
from geovary.translation import tr

_OPTIONS = {"k": ("knn", "inverse_distance"), "distance": ("distance", "inverse_distance")}

# Areas that are equally far, but for rounding, are treated alike, so that no id or unit breaks the tie.
_TIE = 1 + 1e-7


def find_neighbours(
    shapes: Array, geographic: bool, rule: str, k: int | None, distance: float | None, power: float
) -> Sparse:
    for option, value in (("k", k), ("distance", distance)):
        if value is not None and rule not in _OPTIONS[option]:
            raise GeovaryError(
                tr(
                    "{option}= goes with neighbours={options!r}, not {rule!r}.",
                    option=option,
                    options=_OPTIONS[option][0],
                    rule=rule,
                )
            )
    if k is not None and distance is not None:
        raise GeovaryError(tr("Give the neighbours either k= or distance=, not both."))
    if rule in ("queen", "rook"):
        return symmetric_adjacency(len(shapes), *touching(shapes, geographic, rook=rule == "rook"))

    from scipy.spatial import KDTree

    # On the Earth, distances are chords until they are reported.
    points = centres(shapes, geographic)
    tree = KDTree(EARTH_RADIUS * unit_vectors(points) if geographic else points)
    if rule == "knn" or k is not None:
        reach = tree.query(tree.data, [_checked_k(k, len(shapes)) + 1])[0][:, 0]
    elif distance is None:
        reach = tree.query(tree.data, [min(2, len(shapes))])[0].max()
    else:
        reach = positive("distance", distance)
        reach = 2 * EARTH_RADIUS * np.sin(min(reach / EARTH_RADIUS, np.pi) / 2) if geographic else reach
    first, second = _within(tree, reach * _TIE)
    if rule != "inverse_distance" or len(first) == 0:
        return symmetric_adjacency(len(shapes), first, second)
    apart = np.linalg.norm(tree.data[first] - tree.data[second], axis=1)
    if geographic:
        apart = np.arcsin(np.minimum(apart / (2 * EARTH_RADIUS), 1))
    return symmetric_adjacency(len(shapes), first, second, _inverse(apart, positive("power", power)))


def _checked_k(k: int | None, size: int) -> int:
    if k is None:
        return min(6, size - 1)
    if not isinstance(k, Integral) or not 1 <= k < size:
        raise GeovaryError(
            f"k must be a whole number from 1 to {size - 1:,}, the number of other areas, not {k!r}."
        )
    refuse_too_many(k * size // 2)
    return k


def _within(tree: Any, reach: Array | float) -> tuple[Array, Array]:
    if np.ndim(reach) == 0:
        refuse_too_many((int(tree.count_neighbors(tree, reach)) - tree.n) // 2)
        first, second = tree.query_pairs(reach, output_type="ndarray").T
        return first, second
    found = tree.query_ball_point(tree.data, reach)
    first, second = np.repeat(np.arange(tree.n), [len(others) for others in found]), np.concatenate(found)
    return first[first != second], second[first != second]


def _inverse(apart: Array, power: float) -> Array:
    """1 at the typical distance, so that the map's unit changes no weight."""
    typical = np.median(apart[apart > 0]) if apart.any() else 1.0
    # A ring-shaped area can share its centre with the town inside it.
    return np.maximum(apart / typical, 0.01) ** -power
