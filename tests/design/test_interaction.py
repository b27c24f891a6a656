import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from support.fields import dense_precision, lattice
from support.grids import grid_areas
from support.truths import fitted, panel, persistent

import geovary as gv
from geovary.fields.spatial.aggregation import regions
from geovary.fields.temporal.ar1 import ar1, rho_hyper
from geovary.fields.temporal.drift import Drift, trend_hyper


def model(formula, periods=6, **options):
    data = panel(np.random.default_rng(0), 4, periods)
    return gv.Model(formula, data, **{"space": grid_areas(4, 4), "time": "period", **options})


def covariance(field, theta):
    """Of its values, for a field whose sum to zero is in its basis."""
    return field.basis @ np.linalg.inv(dense_precision(field, theta)) @ field.basis.T


@pytest.mark.parametrize(
    ("formula", "periods", "baselines"),
    [
        ("y ~ vary(x)", 6, ["bym2", "drift", "car x drift", "iid x drift"]),
        ("y ~ vary(x) + vary(z)", 6, ["bym2", "drift", "car x drift", "iid x drift"]),
        ("y ~ vary(x)", 2, ["bym2", "rw1", "car x drift"]),
        ("y ~ vary(x)", 1, ["besag"]),
        ("y ~ vary(x)", 30, ["bym2", "drift", "car x drift", "iid x ar1"]),
        ("y ~ vary(x, time_model='rw2')", 6, ["bym2", "rw2", "car x drift", "iid x drift"]),
        ("y ~ vary(x) + time(1)", 6, ["bym2", "rw1", "car x drift", "iid x drift"]),
        ("y ~ vary(x) + spacetime(1)", 6, ["bym2", "rw1", "besag x rw1"]),
        ("y ~ vary(x, interaction=False)", 6, ["bym2", "rw1"]),
        ("y ~ vary(0 + x)", 6, []),
    ],
)
def test_what_vary_gives_the_baseline(formula, periods, baselines):
    built = model(formula, periods)
    assert built.fields.query("coefficient == 'Intercept'").model.tolist() == baselines
    pd.testing.assert_frame_equal(model(str(built.design.formulas[0]), periods).fields, built.fields)


def test_without_the_interaction_it_is_the_additive_model():
    additive, spelled = (
        model(f).fit("reml") for f in ("y ~ vary(x, interaction=False)", "y ~ space(1 + x) + time(1 + x)")
    )
    assert additive.loglik == spelled.loglik


@pytest.mark.parametrize("knots", [7, 4])
def test_a_drift_is_a_walk_plus_a_line_at_its_knots_and_beyond(knots):
    field = Drift(7, knots, trend_hyper("f"), 1, 2).for_product()
    times, periods = np.r_[-1, np.linspace(0, 6, knots), 7, 8], np.arange(-1, 9)
    walk = np.linalg.pinv(np.diff(np.eye(7), axis=0).T @ np.diff(np.eye(7), axis=0))
    step = 1 / np.exp(np.log(np.diag(walk)).mean())
    at_knots = step * np.minimum.outer(times + 1, times + 1) + 3 * np.outer(times, times) / np.arange(7).var()
    lines = np.array([np.interp(periods, times, row) for row in np.eye(len(times))]).T
    centred = lines - lines[1:8].mean(axis=0)
    np.testing.assert_allclose(covariance(field, np.log([3.0])), centred @ at_knots @ centred.T, atol=1e-9)


def test_an_autoregression_on_knots_has_the_whole_one_s_covariance_there():
    at = np.array([-1, 0, 3, 5, 8, 9, 10])
    found = covariance(ar1(9, rho_hyper("f"), 1, 2, knots=4), np.log([9.0]))[np.ix_(at + 1, at + 1)]
    np.testing.assert_allclose(found, 0.8 ** abs(at[:, None] - at))


@pytest.mark.parametrize("count", [2, 13, 100])
def test_regions_are_connected_and_of_similar_sizes(count):
    adjacency = lattice(20, 20)
    members = regions(adjacency, count).T.toarray() > 0
    assert members.shape == (count, 400) and (members.sum(axis=0) == 1).all()
    assert all(connected_components(adjacency[inside][:, inside])[0] == 1 for inside in members)
    assert members.sum(axis=1).max() < 3 * 400 / count


def test_a_drifting_outcome_gives_an_honest_global_slope_and_a_better_forecast():
    missed, errors = np.zeros(2), np.zeros(2)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = panel(rng, 6, 9)
        trends = rng.normal(0, 0.3, 36)[data.area] * data.period
        data = data.assign(x=persistent(rng, data, 0.95), y=trends + rng.normal(0, 0.2, len(data)))
        past, last = data[data.period < 8], data[data.period == 8]
        for k, flag in enumerate((False, True)):
            fit = fitted(past, f"y ~ vary(x, interaction={flag})", integrate=False)
            missed[k] += (abs(fit.coef("x", average="time").p_positive - 0.5) > 0.475).mean() / 12
            errors[k] += np.mean((fit.predict(last).estimate.to_numpy() - last.y) ** 2)
    assert missed[0] > 0.2 and missed[1] < 0.05 and errors[1] < errors[0] / 10


def test_a_coarse_field_on_a_mesh_follows_the_data_and_not_the_mesh():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(0, 10, (1200, 2)), columns=["X", "Y"]).assign(
        year=rng.integers(12, size=1200)
    )
    data["drift"] = np.sin(data.X / 2 + data.year / 2)
    data["y"] = rng.normal(data.drift, 0.3)
    fits = [
        gv.fit(
            "y ~ vary(1)",
            rows,
            space=gv.Mesh(data, cutoff=cutoff, crs="planar"),
            time="year",
            integrate=False,
        )
        for rows, cutoff in ((data, 1.0), (data[::-1], 0.6))
    ]
    assert len({fit.design.latent.fields[-1].size for fit in fits}) == 1
    for fit in fits:
        assert np.std(fit.predict(data).estimate.to_numpy() - data.drift) < 0.15


def test_one_repeated_row_does_not_change_the_default_baseline():
    data = panel(np.random.default_rng(0), 10, 1)
    baselines = [
        gv.Model("y ~ space(1)", pd.concat([data, more]), space=grid_areas(10, 10)).fields.model[0]
        for more in (data.head(1), data.head(1).assign(y=0.0), data, data.assign(y=-data.y))
    ]
    assert baselines == ["besag", "besag", "besag", "bym2"]
