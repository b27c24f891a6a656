"""Where and when each observed row lies, and which places are neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.domains.areas import Areas
from geovary.domains.points import numbered_points
from geovary.results.cache import remembered
from geovary.results.fit import Fit

_NEAREST = 6


@dataclass(frozen=True)
class Places:
    """place, period: a number for each observed row. points: where each place is, on a mesh."""

    place: Array
    period: Array
    points: Array | None


def places_of(design: Design) -> Places:
    table, space = design.table[design.observed], design.space
    nowhere = np.zeros(len(table), np.intp)
    period = nowhere if design.axis is None else design.axis.locate(table[design.time])
    if space is None:
        return Places(nowhere, period, None)
    if isinstance(space, Areas):
        return Places(space.locate(table[design.place_columns[0]]), period, None)
    distinct, place = numbered_points(space.planar(table))
    return Places(place, period, distinct)


@remembered
def places(fit: Fit) -> Places:
    return places_of(fit.design)


@remembered
def cells(fit: Fit) -> tuple[Array, Sparse]:
    """The place-and-period cell of each observed row, and the symmetric graph of neighbours within a period."""
    where = places(fit)
    size = fit.design.space.size if where.points is None else len(where.points)
    keys, cell = np.unique(where.period * size + where.place, return_inverse=True)
    period, place = np.divmod(keys, size)
    if where.points is not None:
        # Periods are set so far apart that a neighbour from another one comes last.
        apart = 2 * np.ptp(where.points, axis=0).sum() + 1
        first, second = nearest_pairs(np.column_stack([where.points[place], apart * period]))
        kept = period[first] == period[second]
    else:
        around = fit.design.space.adjacency[place].tocoo()
        first, wanted = around.row, period[around.row] * size + around.col
        second = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        kept = keys[second] == wanted
    graph = sparse.csr_array((np.ones(kept.sum()), (first[kept], second[kept])), shape=(len(keys),) * 2)
    return cell, graph.maximum(graph.T)


@remembered
def neighbourhoods(fit: Fit) -> tuple[Array, Sparse, Array | None]:
    """The place of each observed row, the symmetric graph of neighbouring places, and their names if they have any.

    On a mesh, a place is the points nearest to one vertex, since that is the detail that a field can show.
    """
    where, space = places(fit), fit.design.space
    if where.points is None:
        return where.place, (space.adjacency != 0).astype(float), space.ids.to_numpy()
    from scipy.spatial import KDTree

    vertices, nearest = np.unique(KDTree(space.vertices).query(where.points)[1], return_inverse=True)
    pairs = nearest_pairs(space.vertices[vertices])
    graph = sparse.csr_array((np.ones(len(pairs[0])), pairs), shape=(len(vertices),) * 2)
    return nearest[where.place], graph.maximum(graph.T), None


def nearest_pairs(points: Array) -> tuple[Array, Array]:
    from scipy.spatial import KDTree

    count = min(_NEAREST, len(points) - 1)
    if count < 1:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    found = KDTree(points).query(points, k=list(range(2, count + 2)))[1]
    return np.repeat(np.arange(len(points)), count), found.ravel()
