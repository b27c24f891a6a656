"""The ordering changes no result, so these tests hold the size of the factor."""

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian, maximum_flow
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
    order, _ = nested_dissection(edges.indptr, edges.indices)
    np.testing.assert_array_equal(np.sort(order), np.arange(edges.shape[0]))
    np.testing.assert_array_equal(order, nested_dissection(edges.indptr, edges.indices)[0])


@pytest.mark.parametrize(("name", "bound"), [("star", 1), ("tree", 1.1), ("chain", 2), ("islands", 1.1)])
def test_graphs_that_need_no_fill_get_little(name, bound):
    """A stretch of a chain between two separators keeps one of them as a second neighbour throughout."""
    edges = AWKWARD[name]()
    order, _ = nested_dissection(edges.indptr, edges.indices)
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


def test_constraints_are_applied_as_their_periods_end_and_the_algebra_is_exact():
    """A Besag field in each period, singular but for its constraint, beside an intercept with a flat prior."""
    places, periods, rng = 12, 60, np.random.default_rng(0)
    walk = laplacian(1.0 * chain(periods)) + 0.1 * sparse.eye_array(periods)
    prior = sparse.block_diag([np.zeros((1, 1)), sparse.kron(walk, laplacian(1.0 * areas(places)))])
    design = sparse.hstack([np.ones((places * periods, 1)), sparse.eye_array(places * periods)]).tocsr()
    design = design[: places * periods // 2]  # the later periods have no data
    matrix = sparse.csr_array(prior + design.T @ design)
    sums = sparse.block_diag([np.zeros((0, 1)), *rng.uniform(0.5, 2, (periods, 1, places))], format="csr")
    analysis = Analysis(matrix, sums)
    assert np.median(analysis.tree.place[analysis.size :]) < 0.7 * len(analysis.tree.place)

    basis = linalg.null_space(sums.toarray())
    reduced = basis.T @ matrix @ basis
    covariance = basis @ np.linalg.solve(reduced, basis.T)
    factor = analysis.factor(analysis.scatter(matrix))
    root = factor.colour(np.eye(analysis.size))
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(reduced)[1])
    np.testing.assert_allclose(factor.inverse()[analysis.diagonal], np.diag(covariance))
    np.testing.assert_allclose(factor.solve(np.eye(analysis.size)), covariance, atol=1e-10)
    np.testing.assert_allclose(root @ root.T, covariance, atol=1e-10)
    np.testing.assert_allclose(factor.colour_adjoint(np.eye(analysis.size)), root.T, atol=1e-10)


def test_hubs_go_last_only_where_that_is_cheaper():
    """A field for each of 12 years, tied by the data to one static field at a third of the vertices."""
    near, years = full(areas(1500)), 12
    seen = np.arange(1500) % 3 == 0
    ties = sparse.hstack(
        [sparse.diags_array(1.0 * seen) @ near @ near @ sparse.diags_array(1.0 * seen)] * years
    )
    yearly = sparse.kron(sparse.eye_array(years), near @ near)
    pattern = sparse.block_array([[near @ near, ties], [ties.T, yearly]], format="csr")
    pattern.eliminate_zeros()
    plain = Analysis(pattern).operations
    assert Analysis(pattern, hubs=np.pad(seen, (0, 1500 * years))).operations < plain / 2
    assert Analysis(pattern, hubs=np.arange(pattern.shape[0]) % 7 == 0).operations == plain


def test_equal_parts_are_cut_alike():
    edges = sparse.block_diag([areas(1500)] * 2, format="csr")
    order, _ = nested_dissection(edges.indptr, edges.indices)
    np.testing.assert_array_equal(order[1500:], order[:1500] + 1500)


def test_a_given_first_separator_comes_last():
    edges, last = areas(400), np.arange(400) % 9 == 0
    order, _ = nested_dissection(edges.indptr, edges.indices, last)
    np.testing.assert_array_equal(np.sort(order), np.arange(400))
    assert last[order[-last.sum() :]].all()
