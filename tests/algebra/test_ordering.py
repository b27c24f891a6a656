"""The ordering changes no result, so these tests hold the size of the factor."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from scipy.spatial import Delaunay

from geovary.sparse import Analysis, separators
from geovary.sparse.dissection import nested_dissection
from geovary.sparse.separators import SEPARATOR


def graph(rows, columns, n):
    rows, columns = np.broadcast_arrays(rows, columns)
    edges = sparse.coo_array((1.0 * (rows != columns).ravel(), (rows.ravel(), columns.ravel())), (n, n))
    return (edges + edges.T).tocsr() > 0


def chain(n):
    return graph(np.arange(n - 1), np.arange(1, n), n)


def areas(n, seed=0):
    triangles = Delaunay(np.random.default_rng(seed).random((n, 2))).simplices
    return graph(triangles, np.roll(triangles, 1, axis=1), n)


def full(edges):
    return edges + sparse.eye_array(edges.shape[0], dtype=bool)


def random_graph(n, edges):
    return graph(*np.random.default_rng(0).integers(n, size=(2, edges)), n)


AWKWARD = {
    "one node": lambda: chain(1),
    "no edges": lambda: graph([0], [0], 1000),
    "chain": lambda: chain(5000),
    "star": lambda: graph(0, np.arange(3000), 3000),
    "tree": lambda: graph(np.arange(4000) // 7, np.arange(4000), 4000),
    "clique": lambda: graph(*np.triu_indices(300), 300),
    "clique with a tail": lambda: graph(*np.hstack([np.triu_indices(250), chain(600).nonzero()]), 600),
    "two crossed factors": lambda: graph(np.arange(150)[:, None], np.arange(150, 500), 500),
    "islands": lambda: random_graph(5000, 2700),
    "no small separator": lambda: random_graph(1500, 15000),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_any_graph_gets_every_node_once_and_the_same_order_each_time(name):
    edges = AWKWARD[name]()
    order = nested_dissection(edges.indptr, edges.indices)
    np.testing.assert_array_equal(np.sort(order), np.arange(edges.shape[0]))
    np.testing.assert_array_equal(order, nested_dissection(edges.indptr, edges.indices))


@pytest.mark.parametrize(("name", "bound"), [("star", 1), ("tree", 1.1), ("chain", 2), ("islands", 1.1)])
def test_graphs_that_need_no_fill_get_little(name, bound):
    """A stretch of a chain between two separators keeps one of them as a second neighbour throughout."""
    edges = AWKWARD[name]()
    order = nested_dissection(edges.indptr, edges.indices)
    later = [set(row[row > i]) for i, row in enumerate(map(np.array, edges[order][:, order].tolil().rows))]
    for column in filter(None, later):
        later[min(column)] |= column - {min(column)}
    assert sum(map(len, later)) <= bound * edges.nnz / 2


# Operations in a factorisation under METIS's ordering, from pymetis 2025.2.2.
AGAINST_METIS = {
    "areas": (lambda: full(areas(20_000)), 2.67e7),
    "a mesh": (lambda: full(areas(5000)) @ full(areas(5000)), 2.96e7),
    "areas by periods": (lambda: sparse.kron(full(areas(1000)), full(chain(10))), 2.05e8),
    "few areas by many periods": (lambda: sparse.kron(full(areas(40)), full(chain(200))), 3.99e7),
    "a mesh by periods": (lambda: sparse.kron(full(areas(400)) @ full(areas(400)), full(chain(10))), 3.01e8),
}


@pytest.mark.parametrize("name", AGAINST_METIS)
def test_the_factor_costs_about_as_much_as_under_metis_or_less(name):
    pattern, operations = AGAINST_METIS[name]
    assert Analysis(pattern()).operations < 1.1 * operations


@pytest.mark.parametrize("seed", range(6))
def test_a_minimum_cut_separates_and_is_as_small_as_the_maximum_flow(seed):
    n, rng = 600, np.random.default_rng(seed)
    place = np.arange(n).repeat(2)
    edges = graph(place, np.minimum(place + rng.integers(1, 40, 2 * n), n - 1), n)
    side = np.array([0] * 150 + [SEPARATOR] * 300 + [1] * 150, np.uint32)
    compressed = edges.indptr.astype(np.uint32), edges.indices.astype(np.uint32)
    separators.minimum_cut(*compressed, seed % 2, np.zeros(2, np.int64), side)
    assert (side[:150] == 0).all() and (side[450:] == 1).all()
    assert edges[side == 0][:, side == 1].nnz == 0

    # Each node is an entrance and an exit, joined by an edge that carries 1 if the node may be cut.
    through = sparse.diags_array([n] * 150 + [1] * 300 + [n] * 150, dtype=float)
    network = sparse.block_array([[None, through], [n * edges, None]]).tolil()
    network[0, 1:150] = network[n + 450 : 2 * n - 1, 2 * n - 1] = n
    assert (side == SEPARATOR).sum() == maximum_flow(
        network.tocsr().astype(np.int32), 0, 2 * n - 1
    ).flow_value
