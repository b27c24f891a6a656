import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from support.fields import broken_map, covariance, dense_precision, laplacian, lattice, scaled_inverse

from geovary.fields.spatial.autoregressive import car, dependence_hyper, sar
from geovary.fields.spatial.besag import besag
from geovary.fields.spatial.bym import bym, bym2
from geovary.fields.spatial.graph import Graph
from geovary.fields.spatial.mixing import mixing_hyper
from geovary.parameters.priors import sd_hyper

MAPS = {
    "lattice": lattice(4, 5),
    "pieces": broken_map(),
    "tiny weights": 1e-12 * broken_map(),
    "two areas": lattice(1, 2),
    "one area": lattice(1, 1),
    "islands": sparse.csr_array((3, 3)),
}


def expected_covariance(adjacency, piece_levels):
    count, piece = connected_components(adjacency)
    expected = np.zeros(adjacency.shape)
    for p in range(count):
        block = np.ix_(piece == p, piece == p)
        if (piece == p).sum() == 1:
            expected[block] = 1
        else:
            level = piece_levels and p != np.bincount(piece).argmax()
            expected[block] = scaled_inverse(laplacian(adjacency)[block]) + level
    if piece_levels is True and (joined := np.bincount(piece)[piece] > 1).any():
        centring = np.eye(len(piece)) - joined / joined.sum()
        return centring @ expected @ centring.T
    return expected


@pytest.mark.parametrize("piece_levels", [True, False, "largest"])
@pytest.mark.parametrize("name", MAPS)
def test_each_piece_is_scaled_and_centred_on_its_own(name, piece_levels):
    field = besag(Graph(MAPS[name]), piece_levels=piece_levels)
    np.testing.assert_allclose(covariance(field), expected_covariance(MAPS[name], piece_levels), atol=1e-10)


def test_an_unscaled_field_has_the_plain_laplacian():
    field = besag(Graph(lattice(3, 4)), scale=False)
    np.testing.assert_array_equal(field.matrices[0].toarray(), laplacian(lattice(3, 4)))


@pytest.mark.parametrize("name", MAPS)
def test_bym_and_bym2_add_independent_effects_to_besag(name):
    graph = Graph(MAPS[name])
    structured, unit = expected_covariance(MAPS[name], True), np.eye(graph.size)
    two_sds = bym(graph, sd_hyper("a"), sd_hyper("b"))
    np.testing.assert_allclose(covariance(two_sds, np.log([2, 3])), 4 * structured + 9 * unit, atol=1e-9)
    mixed = bym2(graph, mixing_hyper("a", graph))
    np.testing.assert_allclose(covariance(mixed, [np.log(3)]), 0.75 * structured + 0.25 * unit, atol=1e-9)
    for part, expected in (("structured", 0.75 * structured), ("unstructured", 0.25 * unit)):
        alone = bym2(graph, mixed.hypers[0])
        alone.basis = mixed.parts[part]
        np.testing.assert_allclose(covariance(alone, [np.log(3)]), expected, atol=1e-9)


def test_car_and_sar_have_their_textbook_precisions():
    links = lattice(3, 4).toarray()
    graph, degree = Graph(links), links.sum(axis=1)
    conditional = car(graph, dependence_hyper("a", "car"))
    np.testing.assert_allclose(dense_precision(conditional, [np.log(3)]), np.diag(degree) - 0.75 * links)
    lagged = np.eye(12) - 0.5 * links / degree[:, None]
    simultaneous = sar(graph, dependence_hyper("a", "sar"))
    np.testing.assert_allclose(dense_precision(simultaneous, [np.log(3)]), lagged.T @ lagged)


def test_fields_on_one_map_share_their_structure():
    graph, rho = Graph(lattice(2, 3)), dependence_hyper("a", "car")
    assert besag(graph) is besag(graph)
    assert car(graph, rho) is car(graph, rho) is not car(graph, dependence_hyper("b", "car"))
