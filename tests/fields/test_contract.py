"""Every field against dense algebra and finite differences."""

import pickle

import numpy as np
import pytest
from scipy.linalg import null_space
from support.fields import FIELDS, dense_precision


@pytest.fixture(params=FIELDS)
def field(request):
    return FIELDS[request.param]()


@pytest.fixture
def theta(field):
    start = np.array([hyper.scale.internal(hyper.start) for hyper in field.hypers])
    return start + np.random.default_rng(0).normal(0, 0.5, len(start))


def differences(function, theta, step=1e-5):
    return np.array([function(theta + h) - function(theta - h) for h in step * np.eye(len(theta))]) / (
        2 * step
    )


def allowed(field):
    return null_space(field.constraints.toarray())


def test_matrices_are_symmetric_and_constraints_disjoint(field):
    for matrix in field.matrices:
        assert matrix.format == "csr"
        np.testing.assert_allclose(matrix.toarray(), matrix.toarray().T, atol=1e-12)
    used = field.constraints.toarray() != 0
    assert used.shape[1] == field.basis.shape[1] == field.size
    assert (used.sum(axis=0) <= 1).all() and (used.sum(axis=1) >= 2).all()


def test_rank_and_log_determinant_equal_the_dense_eigenvalues(field, theta):
    inside = allowed(field)
    values = np.linalg.eigvalsh(inside.T @ dense_precision(field, theta) @ inside)
    positive = values[np.abs(values) > 1e-11 * values.max()]
    assert len(positive) == field.rank
    assert field.log_determinant(theta) == pytest.approx(np.log(positive).sum(), abs=1e-7)


def test_the_flat_directions_are_an_orthonormal_basis_of_what_is_left(field, theta):
    flat = field.flat.toarray()
    np.testing.assert_allclose(flat.T @ flat, np.eye(allowed(field).shape[1] - field.rank), atol=1e-10)
    np.testing.assert_allclose(field.constraints @ flat, 0, atol=1e-10)
    np.testing.assert_allclose(dense_precision(field, theta) @ flat, 0, atol=1e-8)


def test_derivatives_equal_finite_differences(field, theta):
    weights, slopes = field.weights(theta)
    expected = differences(lambda t: field.weights(t)[0], theta)
    np.testing.assert_allclose(slopes, expected, rtol=1e-6, atol=1e-8 * np.abs(weights).max())
    expected = differences(field.log_determinant, theta)
    np.testing.assert_allclose(field.log_determinant_gradient(theta), expected, rtol=1e-6, atol=1e-6)
    for hyper, t in zip(field.hypers, theta, strict=True):
        slope = (hyper.prior(t + 1e-5)[0] - hyper.prior(t - 1e-5)[0]) / 2e-5
        assert hyper.prior(t)[1] == pytest.approx(slope, abs=1e-6)


def test_flow_solves_its_equation_within_the_constraints(field, theta):
    inside = allowed(field)
    x = inside @ np.random.default_rng(1).normal(size=inside.shape[1])
    flow = field.flow(theta, x)
    expected = -differences(lambda t: dense_precision(field, t) @ x, theta) @ inside
    found = flow @ dense_precision(field, theta) @ inside
    np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())
    np.testing.assert_allclose(field.constraints @ flow.T, 0, atol=1e-10)
    several = field.flow(theta, np.column_stack([x, -2 * x]))
    np.testing.assert_allclose(several, np.stack([flow, -2 * flow], axis=-1), atol=1e-9)


def test_a_used_field_reaches_a_worker_process(field, theta):
    expected = field.log_determinant(theta)
    copy = pickle.loads(pickle.dumps(field))
    assert copy.log_determinant(theta) == expected
    assert [h.prior(0.3) for h in copy.hypers] == [h.prior(0.3) for h in field.hypers]
