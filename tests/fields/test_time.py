import numpy as np
import pytest
from scipy.linalg import null_space, toeplitz
from support.fields import (
    broken_map,
    covariance,
    dense_precision,
    difference_matrix,
    laplacian,
    lattice,
    scaled_inverse,
)

from geovary import GeovaryError
from geovary.fields.composite.combine import copies, kronecker, scaled
from geovary.fields.composite.correlated import correlated, correlation_hypers
from geovary.fields.iid import iid
from geovary.fields.spatial.besag import besag
from geovary.fields.spatial.graph import Graph
from geovary.fields.temporal.ar1 import ar1, rho_hyper
from geovary.fields.temporal.walks import random_walk, seasonal
from geovary.parameters.priors import sd_hyper


@pytest.mark.parametrize(("periods", "order"), [(2, 1), (9, 1), (3, 2), (9, 2), (95, 2)])
def test_a_walk_sums_to_zero_with_typical_variance_one(periods, order):
    expected = scaled_inverse(difference_matrix(periods, order))
    np.testing.assert_allclose(covariance(random_walk(periods, order)), expected, atol=1e-6)


def test_a_long_walk_keeps_its_exact_determinant():
    n = 5000
    found = random_walk(n, order=2, scale=False).log_determinant(np.empty(0))
    assert found == pytest.approx(np.log(n**2 * (n**2 - 1) / 12), abs=1e-8)


def test_a_proper_start_is_one_more_step_and_a_flat_one_has_density_one():
    steps = np.arange(1, 6)
    np.testing.assert_allclose(covariance(random_walk(5, start="proper")), np.minimum.outer(steps, steps))
    flat = random_walk(5, start="flat", scale=False)
    basis = flat.basis.toarray()
    np.testing.assert_allclose(basis.T @ difference_matrix(5, 1) @ basis, flat.matrices[0].toarray())
    assert abs(np.linalg.det(basis)) == pytest.approx(1)
    assert flat.log_determinant(np.empty(0)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("periods", [1, 2, 6])
def test_ar1_has_marginal_variance_one(periods):
    field, theta = ar1(periods, rho_hyper("a")), np.array([np.log(3)])
    np.testing.assert_allclose(covariance(field, theta), toeplitz(0.5 ** np.arange(periods)))
    assert field.flow(theta, np.ones(periods)).shape == (1, periods)


def test_seasonal_sums_over_a_season_are_independent():
    sums = sum(np.eye(8, 11, k) for k in range(4))
    np.testing.assert_allclose(covariance(seasonal(11, 4)), scaled_inverse(sums.T @ sums), atol=1e-10)


@pytest.mark.parametrize("periods", [2, 5, 70])
def test_knorr_helds_interactions_have_their_exact_constraints(periods):
    links = lattice(2, 2)
    times = (
        (iid(periods), np.eye(periods)),
        (random_walk(periods), scaled_inverse(difference_matrix(periods, 1))),
    )
    spaces = (iid(4), np.eye(4)), (besag(Graph(links)), scaled_inverse(laplacian(links)))
    for time, over_time in times:
        for space, over_space in spaces:
            field = kronecker(time, space)
            np.testing.assert_allclose(covariance(field), np.kron(over_time, over_space), atol=1e-8)
            inside = null_space(field.constraints.toarray())
            dense = np.linalg.slogdet(inside.T @ dense_precision(field, np.empty(0)) @ inside)[1]
            assert field.log_determinant(np.empty(0)) == pytest.approx(dense, abs=1e-6)


def test_a_place_without_data_still_has_a_proper_trend():
    for time in (random_walk(6, order=2), seasonal(6, 3), random_walk(4, start="flat")):
        field = kronecker(time, iid(2))
        assert field.rank == field.size
        dense = np.linalg.slogdet(dense_precision(field, np.empty(0)))[1]
        assert field.log_determinant(np.empty(0)) == pytest.approx(dense)


def test_one_period_leaves_a_centred_walk_empty():
    for unit in (random_walk(1), kronecker(random_walk(1), besag(Graph(lattice(2, 2))))):
        field = scaled(unit, sd_hyper("a"))
        assert field.size == field.rank == field.log_determinant(np.zeros(1)) == 0
        assert field.flow(np.zeros(1), np.empty(0)).shape == (1, 0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: random_walk(2, order=2), "at least 3 periods"),
        (lambda: random_walk(4, start="zero"), "start='zero'"),
        (lambda: seasonal(12, 12), "season of 12"),
        (lambda: seasonal(12, 2.5), "whole number"),
    ],
)
def test_an_impossible_field_is_refused(build, message):
    with pytest.raises(GeovaryError, match=message):
        build()


TIMES = {
    "iid": lambda **reach: iid(5, **reach),
    "ar1": lambda **reach: ar1(5, rho_hyper("a"), **reach),
    "rw1": lambda **reach: random_walk(5, **reach),
    "rw1 of one period": lambda **reach: random_walk(1, **reach),
    "rw1 flat": lambda **reach: random_walk(5, start="flat", **reach),
    "rw1 proper": lambda **reach: random_walk(5, start="proper", **reach),
    "rw2": lambda **reach: random_walk(5, 2, **reach),
    "rw2 proper": lambda **reach: random_walk(5, 2, start="proper", **reach),
    "seasonal": lambda **reach: seasonal(7, 3, **reach),
}
WRAPPERS = {
    "alone": lambda time: scaled(time, sd_hyper("a")),
    "by space": lambda time: scaled(kronecker(time, besag(Graph(broken_map()))), sd_hyper("a")),
    "copies": lambda time: copies(scaled(time, sd_hyper("a")), 2),
    "correlated": lambda time: correlated(
        time, [sd_hyper("a"), sd_hyper("b")], correlation_hypers("c", "ab")
    ),
}


def assert_marginal(old, new, kept):
    """Integrating the new entries out, within the constraints, leaves the old precision and constraints."""
    theta = np.linspace(0.3, 0.6, len(new.hypers))
    precision, constraints = dense_precision(new, theta), new.constraints.toarray()
    added = np.setdiff1d(np.arange(new.size), kept)
    ours = constraints[:, kept].any(axis=1)
    assert not constraints[ours][:, added].any()
    np.testing.assert_array_equal(constraints[ours][:, kept], old.constraints.toarray())
    inside = null_space(constraints[:, added])
    across = precision[np.ix_(kept, added)] @ inside
    within = inside.T @ precision[np.ix_(added, added)] @ inside
    marginal = precision[np.ix_(kept, kept)] - across @ np.linalg.solve(within, across.T)
    np.testing.assert_allclose(marginal, dense_precision(old, theta), atol=1e-8)

    inside = null_space(constraints)
    values = np.linalg.eigvalsh(inside.T @ precision @ inside)
    assert new.log_determinant(theta) == pytest.approx(np.log(values[-new.rank :]).sum())
    assert (values[: -new.rank] < 1e-9).all()


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("time", TIMES)
def test_forecasting_and_backcasting_leave_the_fitted_field_as_it_was(time, wrapper):
    old, new = (WRAPPERS[wrapper](TIMES[time](**reach)) for reach in ({}, {"before": 2, "after": 3}))
    blocks, places = 1 + (wrapper in ("copies", "correlated")), besag(Graph(broken_map())).size
    shape = blocks, -1, places if wrapper == "by space" else 1
    kept = np.arange(new.size).reshape(shape)[:, 2:-3].ravel()
    assert_marginal(old, new, kept)
    periods = TIMES[time]().basis.shape[0]
    shape = (1, periods + 5, -1) if wrapper == "by space" else (-1, periods + 5, 1)
    fitted = np.arange(new.basis.shape[0]).reshape(shape)[:, 2:-3].ravel()
    expected = np.zeros((len(fitted), new.size))
    expected[:, kept] = old.basis.toarray()
    np.testing.assert_array_equal(new.basis.toarray()[fitted], expected)


def test_each_stratum_has_an_independent_copy():
    walk = scaled(random_walk(4), sd_hyper("a"))
    expected = np.kron(np.eye(3), covariance(walk, [0.2]))
    np.testing.assert_allclose(covariance(copies(walk, 3), [0.2]), expected, atol=1e-12)
