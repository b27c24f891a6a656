"""Where and when each observed row lies, and which places are neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel

_NEAREST = 6


@dataclass(frozen=True)
class Places:
    """The place and the period of each observed row, as numbers.

    Attributes:
        place, period: (n,). Without a space or a time axis, they are all zero.
        points: (places, 2), the position of each place on a continuous domain; otherwise None.
        adjacency: the neighbours of a discrete domain; otherwise None.
    """

    place: Array
    period: Array
    points: Array | None = None
    adjacency: Sparse | None = None

    @cached_property
    def graph(self) -> Sparse:
        """The symmetric graph of neighbouring places. Two points that are each other's neighbours weigh twice."""
        if self.points is None:
            return sparse.csr_array((1, 1)) if self.adjacency is None else self.adjacency
        nearest = _graph(*nearest_pairs(self.points), len(self.points))
        return nearest + nearest.T


def places_of(design: Design) -> Places:
    table, space = design.table[design.observed], design.space
    nowhere = np.zeros(len(table), np.intp)
    period = nowhere if design.axis is None else design.axis.locate(table[design.time])
    if space is None:
        return Places(nowhere, period)
    place, points = space.sites(table)
    return Places(place, period, points, space.node_graph)


@cached
def places(fit: FittedModel) -> Places:
    return places_of(fit.design)


@cached
def cells(fit: FittedModel) -> tuple[Array, Sparse]:
    """The place-and-period cell of each observed row, and the symmetric graph of neighbours within a period."""
    where = places(fit)
    size = where.graph.shape[0] if where.points is None else len(where.points)
    keys, cell = np.unique(where.period * size + where.place, return_inverse=True)
    period, place = np.divmod(keys, size)
    if where.points is not None:
        first, second = nearest_pairs(in_layers(where.points, place, period))
        kept = period[first] == period[second]
    else:
        around = where.graph[place].tocoo()
        first, wanted = around.row, period[around.row] * size + around.col
        second = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        kept = keys[second] == wanted
    graph = _graph(first[kept], second[kept], len(keys))
    return cell, graph.maximum(graph.T)


@cached
def neighbourhoods(fit: FittedModel) -> tuple[Array, Sparse, Array | None]:
    """The place of each observed row, the symmetric graph of neighbouring places, and their names if they have any.

    On a mesh, a place is the points nearest to one vertex, since that is the detail that a field can show.
    """
    where, space = places(fit), fit.design.space
    assert space is not None
    if where.points is None:
        ids = space.locations(fit.design.table)[space.columns[0]].to_numpy()
        return where.place, (where.graph != 0).astype(float), ids
    from scipy.spatial import KDTree

    nodes = where.points if space.node_points is None else space.node_points
    used, nearest = np.unique(KDTree(nodes).query(where.points)[1], return_inverse=True)
    graph = _graph(*nearest_pairs(nodes[used]), len(used))
    return nearest[where.place], graph.maximum(graph.T), None


def in_layers(points: Array, place: Array, period: Array) -> Array:
    """Each place's point with its period as a height, so large that any point of the same period is nearer."""
    return np.column_stack([points[place], (2 * np.ptp(points, axis=0).sum() + 1) * period])


def _graph(first: Array, second: Array, size: int) -> Sparse:
    return sparse.csr_array((np.ones(len(first)), (first, second)), shape=(size, size))


def nearest_pairs(points: Array) -> tuple[Array, Array]:
    """The positions of each point and of each of its nearest neighbours, as two arrays of equal length."""
    from scipy.spatial import KDTree

    count = min(_NEAREST, len(points) - 1)
    if count < 1:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    found = KDTree(points).query(points, k=list(range(2, count + 2)))[1]
    return np.repeat(np.arange(len(points)), count), found.ravel()
