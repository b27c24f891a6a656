"""Model.simulate: responses from parameters that the user chooses."""

import numpy as np
import pandas as pd
import pytest
from support import studies

import geovary as gv
from geovary.sparse import threads

AREAS = studies.lattice()
ROWS = studies.panel()[["area", "year", "x", "pop"]].assign(x=lambda rows: 40 + 10 * rows.x)


def planned(formula, rows=ROWS, **options):
    return gv.Model.planned(formula, rows, **{"space": AREAS, "time": "year", **options})


def test_fixed_effects_are_per_original_unit_and_the_intercept_is_at_the_mean():
    model = planned("cases ~ offset(log(pop)) + x", family="nbinom2")
    assert model.parameters == ["Intercept", "x", "nbinom2: phi"]
    counts = model.simulate({"Intercept": -6, "x": 0.02, "nbinom2: phi": 5}, 4000)
    mean = ROWS["pop"] * np.exp(-6 + 0.02 * (ROWS.x - ROWS.x.mean()))
    assert np.allclose(counts.mean(axis=1), mean, rtol=0.04)
    assert np.mean(counts.var(axis=1) / (mean + mean**2 / 5)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "terms",
    [
        "space(1)",
        "space(1 + x, model='leroux', correlated=True)",
        "time(1, model='rw2')",
        "time(1, model='seasonal', period=3)",
        "spacetime(1, main=False)",
        "s(x, per=I(year > 2002), knots=4)",
    ],
)
def test_fields_have_the_covariance_of_their_prior(terms):
    model = planned(f"y ~ {terms}")
    values = {name: 0.0 if ":" not in name else 0.4 for name in model.parameters} | {"gaussian: sd": 1e-6}
    design, latent = model.design, model.design.latent
    theta = np.array(
        [h.scale.internal(0.4 / k) for h, k in zip(latent.hypers, design.sd_factors, strict=True)]
    )
    expected = 0
    for field, place, own in zip(latent.fields, latent.slices, latent.hyper_indices, strict=True):
        with threads.using(1):
            precision = sum(w * m for w, m in zip(field.weights(theta[own])[0], field.matrices, strict=True))
        held = np.vstack([field.constraints.toarray(), field.flat.T.toarray()])
        free = np.linalg.svd(held)[2][len(held) :].T if len(held) else np.eye(field.size)
        rows = latent.matrices[0][:, place] @ free
        expected += rows @ np.linalg.solve(free.T @ precision @ free, rows.T)
    sds = np.sqrt(np.diag(expected))
    assert np.abs((np.cov(model.simulate(values, 6000)) - expected) / np.outer(sds, sds)).max() < 0.08


def test_the_true_slopes_are_those_behind_the_responses():
    model = planned("y ~ space(1 + x, model='besag')")
    values = {"Intercept": 3, "x": 0.5, "gaussian: sd": 1e-9, "space(Intercept): sd": 0, "space(x): sd": 0.1}
    responses, slopes = model.simulate(values, 500, seed=4), model.simulate(values, 500, coef="x", seed=4)
    centred = (ROWS.x - ROWS.x.mean()).to_numpy()[:, None]
    assert np.allclose(responses, 3 + slopes.loc[ROWS.area].to_numpy() * centred)
    assert np.exp(np.log(slopes.std(axis=1)).mean()) == pytest.approx(0.1, rel=0.05)
    assert not np.allclose(responses, model.simulate(values, 500, seed=5))


def test_an_automatic_mesh_is_made_fine_enough_for_the_range():
    points = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (40, 2)), columns=["east", "north"])
    model = gv.Model.planned("y ~ space(1)", points, space=gv.Mesh(points, coords=("east", "north")))
    values = {"Intercept": 0, "gaussian: sd": 1e-6, "space(Intercept): sd": 2, "space: range": 1.5}
    assert model.simulate(values, 300).std(axis=1).mean() == pytest.approx(2, rel=0.08)


def test_a_planned_model_is_fitted_only_with_responses_and_the_stand_ins_leave_no_trace():
    model = planned("y ~ x + space(1, model='iid')")
    with pytest.raises(gv.GeovaryError, match="no responses to fit"):
        model.replace(formula="y ~ x").fit()
    y = model.simulate({"Intercept": 900, "x": 20, "gaussian: sd": 50, "space(Intercept): sd": 100})[0]
    expected = gv.fit(model.formula, ROWS.assign(y=y), space=AREAS, time="year", threads=1)
    pd.testing.assert_frame_equal(model.with_responses(y).fit(threads=1).hyper(), expected.hyper())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {"family": "binomial", "trials": 20}),
        ("y ~ x", {"family": "tweedie"}),
        ("y ~ x", {"family": "delta_gamma"}),
        ("y ~ x", {"family": "beta"}),
        ("y ~ x", {"family": "truncated_poisson"}),
        ({"mean": "y ~ x", "dispersion": "~ x"}, {}),
        ("y ~ breakpt(x)", {}),
        ("y ~ lags(x, 2)", {}),
    ],
)
def test_a_fit_recovers_the_parameters(formula, options):
    model = planned(formula, pd.concat([ROWS] * 8, ignore_index=True), **options)
    usual = {"x": 0.03, "slope": 0.2, "breakpoint": 42, "power": 1.5, "p": 1.5, "phi": 3}
    values = {name: usual.get(name.split(": ")[-1], 0.4) for name in model.parameters}
    draws = model.with_responses(model.simulate(values)[0]).fit("ml", threads=1).draws(400)
    shared = [name for name in values if name in draws and "lags" not in name]
    assert len(shared) > 1
    assert (np.abs(draws[shared].mean() - pd.Series(values)[shared]) < 4 * draws[shared].std()).all()


def test_a_draw_from_a_fit_will_do_and_a_held_effect_needs_no_value():
    fit = gv.fit("y ~ x + (1 | area)", studies.panel(), priors={"x": 0.3}, threads=1)
    assert "x" not in fit.model.parameters
    assert fit.model.simulate(fit.draws(1).iloc[0], 3).shape == (80, 3)
    assert np.allclose(fit.model.simulate(fit.draws(1).iloc[0].drop("x"), coef="x"), 0.3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": None}, "lacks 'x'"),
        ({"Intercpt": 1}, "Did you mean 'Intercept'"),
        ({"x": np.nan}, "x="),
        ({"space(Intercept): sd": -1}, "above 0"),
        ({"space(Intercept): mixing": 1.5}, "between 0 and 1"),
        ({"x": 30}, "per original unit"),
    ],
)
def test_bad_parameters_are_refused(changes, message):
    values = {"Intercept": 0, "x": 0, "space(Intercept): sd": 1, "space(Intercept): mixing": 1} | changes
    with pytest.raises(gv.GeovaryError, match=message):
        planned("y ~ x + space(1)", family="poisson").simulate(
            {k: v for k, v in values.items() if v is not None}
        )
