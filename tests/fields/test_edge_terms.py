"""A Matern field with a term for each edge, against the exact Matern field."""

import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import k1
from scipy.stats import multivariate_normal
from support.saved_state import stored

import geovary as gv
from geovary.domains.restore import space_from_state
from geovary.fields.spatial.edge_terms import WithEdgeTerms
from geovary.fields.spatial.elements import Elements
from geovary.fields.spatial.matern import anisotropy_hypers, matern, range_hyper
from geovary.sparse import threads

POINTS = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (500, 2)), columns=["X", "Y"])


@pytest.fixture(autouse=True)
def one_thread():
    with threads.using(1):
        yield


def field_on(mesh, anisotropy=None):
    elements = Elements(mesh.vertices, mesh.triangles, mesh.barrier, mesh.barrier_fraction)
    return WithEdgeTerms(matern(elements, range_hyper("a", 1.0), anisotropy), mesh.edges.lengths)


def precision(field, theta):
    return sum(w * m for w, m in zip(field.weights(theta)[0], field.matrices, strict=True)).toarray()


def covariances(mesh, reach, points=POINTS):
    """At the points, with the edge terms and without."""
    rows, size = mesh.project_with_edges(points).toarray(), mesh.size
    whole = precision(field_on(mesh), np.log([reach]))
    plain = rows[:, :size] @ np.linalg.solve(whole[:size, :size], rows[:, :size].T)
    return plain + rows[:, size:] / np.diag(whole)[size:] @ rows[:, size:].T, plain


def exact(reach):
    distances = 8**0.5 / reach * cdist(POINTS, POINTS) + 1e-12
    return distances * k1(distances)


def divergence(true, other, noise=0.2):
    true, other = (matrix + noise * np.eye(len(matrix)) for matrix in (true, other))
    ratio = np.linalg.solve(other, true)
    return (np.trace(ratio) - len(true) - np.linalg.slogdet(ratio)[1]) / 2


@pytest.mark.parametrize("edges_per_range", [0.3, 1.0, 1.5, 3.0])
def test_the_variance_between_vertices_is_restored(edges_per_range):
    mesh = gv.Mesh(POINTS, vertices=300)
    whole, plain = covariances(mesh, edges_per_range * mesh.edge)
    assert np.diag(whole).mean() == pytest.approx(1, abs=0.05)
    assert np.diag(plain).mean() < 0.93


def test_they_are_worth_twice_the_vertices_even_among_dense_points():
    coarse, fine = (covariances(gv.Mesh(POINTS, vertices=count), 1.5) for count in (200, 400))
    assert divergence(exact(1.5), coarse[0]) < divergence(exact(1.5), fine[1])


def test_they_do_not_cross_a_barrier():
    mesh = gv.Mesh(POINTS, vertices=200, barrier=shapely.box(4.9, -9, 5.1, 19))
    sides = pd.DataFrame({"X": np.repeat([4.89, 5.11], 20), "Y": np.tile(np.linspace(1, 9, 20), 2)})
    whole, plain = covariances(mesh, 2.0, sides)
    assert np.abs(whole - plain)[:20, 20:].max() < 1e-12 < np.diag(whole - plain).min()


def test_the_determinant_and_the_derivatives_are_exact():
    field = field_on(gv.Mesh(POINTS, vertices=40), anisotropy_hypers("a"))
    theta, x = np.array([1.0, 0.3, -0.2]), np.random.default_rng(1).normal(size=(field.size, 2))
    whole = precision(field, theta)
    assert field.log_determinant(theta) == pytest.approx(np.linalg.slogdet(whole)[1])
    for k, step in enumerate(1e-6 * np.eye(3)):
        rise = (precision(field, theta + step) - precision(field, theta - step)) / 2e-6
        stated = sum(w * m for w, m in zip(field.weights(theta)[1][k], field.matrices, strict=True))
        assert_allclose(stated.toarray(), rise, atol=1e-6)
        moved = np.linalg.solve(whole, rise)
        assert field.log_determinant_gradient(theta)[k] == pytest.approx(np.trace(moved), abs=1e-5)
        assert_allclose(field.flow(theta, x)[k], -moved @ x, atol=1e-6)
        assert_allclose(field.flow(theta, x[:, 0])[k], -moved @ x[:, 0], atol=1e-6)


def test_a_fit_is_kriging_with_that_covariance(tmp_path):
    mesh = gv.Mesh(POINTS, vertices=100, edge_terms=True)
    y = np.random.default_rng(2).multivariate_normal(np.zeros(500), exact(2.0) + 0.2 * np.eye(500))
    fit = gv.fit(
        "y ~ 0 + space(1, sd=1, range=2)", POINTS.assign(y=y)[:400], space=mesh, method="ml", threads=1
    )
    whole, noise = covariances(mesh, 2.0)[0], np.exp(2 * fit.posterior.theta[0])
    seen = whole[:400, :400] + noise * np.eye(400)
    assert fit.posterior.log_marginal == pytest.approx(multivariate_normal(cov=seen).logpdf(y[:400]))
    fit.save(tmp_path / "fit.gv")
    for one in fit, gv.load(tmp_path / "fit.gv"):
        found, weights = one.predict(POINTS[400:]), np.linalg.solve(seen, whole[:400, 400:])
        assert_allclose(found.estimate, y[:400] @ weights, atol=1e-6)
        assert_allclose(found.sd**2, np.diag(whole[400:, 400:] - whole[400:, :400] @ weights), rtol=0.02)


def test_only_an_automatic_mesh_has_them_unasked_and_an_older_one_has_none():
    mesh = gv.Mesh(POINTS)
    assert mesh.edge_terms and mesh.refined().edge_terms and not gv.Mesh(POINTS, vertices=100).edge_terms
    state = mesh.state()
    assert space_from_state(stored(state)).edge_terms
    del state["edge_terms"]  # as release 0.1.0 wrote it
    assert not space_from_state(stored(state)).edge_terms
