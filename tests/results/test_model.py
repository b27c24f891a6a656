import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import geovary as gv


def test_listing_the_fields_without_fitting(panel, areas):
    fields = gv.Model("y ~ vary(x, interaction=False)", panel, space=areas, time="year").fields
    assert list(fields.columns) == ["term", "coefficient", "model", "size"]
    assert sorted(zip(fields.model, fields["size"], strict=True)) == [
        ("besag", 16),
        ("bym2", 16),
        ("rw1", 5),
        ("rw1", 5),
    ]


def test_a_path_or_a_polars_frame_fits_like_a_pandas_one(held, panel, tmp_path):
    import polars

    panel.to_csv(tmp_path / "panel.csv", index=False)
    for data in (tmp_path / "panel.csv", polars.from_pandas(panel)):
        assert_frame_equal(held.model.replace(data=data).fit("reml").coef("x"), held.coef("x"))


def test_editing_the_table_after_fitting_changes_no_result(panel, areas):
    table = panel.copy()
    fit = gv.fit("y ~ x + space(1)", table, space=areas, method="ml")
    before = fit.predict()
    table.loc[:, "x"] = 0.0
    assert_frame_equal(fit.predict(), before)
    assert fit.model.replace().fit("ml").loglik == pytest.approx(fit.loglik)


def test_a_fit_goes_to_another_process_without_its_progress_function(held):
    stages = []
    fit = held.model.replace(family="gaussian").fit(progress=lambda stage, done, total: stages.append(stage))
    assert stages
    assert_frame_equal(pickle.loads(pickle.dumps(fit)).coef("x"), fit.coef("x"))


def test_a_linear_model_has_the_textbook_likelihood_and_criteria(panel):
    fit = gv.fit("y ~ x", panel, method="ml")
    residuals = panel.y - np.polyval(np.polyfit(panel.x, panel.y, 1), panel.x)
    loglik = -len(panel) / 2 * (np.log(2 * np.pi * np.mean(residuals**2)) + 1)
    assert (fit.loglik, fit.df) == (pytest.approx(loglik), 3)
    assert_allclose(fit.criteria()[["aic", "caic"]], 6 - 2 * loglik)
    assert fit.model.fit("reml").df == 3
    assert "aic" not in fit.model.fit("bayes").criteria()


def test_conditional_aic_counts_the_trace_of_the_hat_matrix(held, dense, panel):
    rows = dense.rows(panel)
    trace = np.trace(rows @ dense.covariance @ rows.T) / 0.25
    deviance = np.sum(np.log(2 * np.pi * 0.25) + (panel.y - rows @ dense.mean) ** 2 / 0.25)
    assert held.edf().edf.sum() == pytest.approx(trace, rel=1e-4)
    assert held.criteria()["caic"] == pytest.approx(deviance + 2 * trace, rel=1e-5)


def test_an_anisotropic_field_reports_its_two_ranges():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, 100, (400, 2)), columns=["X", "Y"])
    waves = table.to_numpy() @ rng.normal(0, [[0.04], [0.16]], (2, 40)) + rng.uniform(0, 7, 40)
    table["y"] = np.cos(waves).sum(axis=1) / 4 + rng.normal(0, 0.5, 400)
    fit = gv.fit("y ~ space(1, anisotropy=True)", table, space=gv.Mesh(table, cutoff=8), method="ml")
    rows = fit.hyper().set_index("parameter")
    assert rows.estimate["range_max"] > 2 * rows.estimate["range_min"]
    assert rows.estimate["range_max"] * rows.estimate["range_min"] == pytest.approx(
        rows.estimate["range"] ** 2
    )
    assert abs(rows.estimate["angle"]) < 15


def test_a_given_mesh_is_kept(delta, mesh):
    assert delta["ml"].model.space is mesh
    assert not delta["ml"].notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"famly": "poisson"}, "Did you mean 'family'"),
        ({"offset": "pop"}, "in the formula"),
        ({"method": "laplace"}, "'bayes', 'ml', 'reml', 'mcmc'"),
        ({"threads": 0}, "threads=0"),
        ({"draws": 1e3, "method": "mcmc"}, "whole number"),
        ({"integrate": "no"}, "True or False"),
        ({"progress": True}, "function"),
        ({"start": [1, 2, 3]}, "start="),
    ],
)
def test_a_mistaken_option_is_named(panel, options, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.fit("y ~ x", panel, **options)


def test_an_option_of_fit_given_to_model_is_sent_there(panel):
    with pytest.raises(gv.GeovaryError, match=r"belongs to Model\(...\).fit"):
        gv.Model("y ~ x", panel, method="ml")


SURVEYS = {
    "pcod": ("density ~ 0 + factor(year) + depth_scaled + depth_scaled2 + space(1)", "tweedie"),
    "dogfish": (
        "catch_weight ~ 0 + factor(year) + offset(log(area_swept)) + log(depth) + space(1)",
        "tweedie",
    ),
    "yelloweye": (
        "catch_count ~ 0 + factor(year) + offset(log(hook_count)) + log(depth) + space(1)",
        "nbinom2",
    ),
}


@pytest.mark.parametrize("name", SURVEYS)
def test_the_default_method_fits_a_real_survey_with_no_settings(shared, name):
    table, (formula, family) = pd.read_csv(shared / "data" / name / f"{name}.csv"), SURVEYS[name]
    fit = gv.fit(formula, table, space=gv.Mesh(table), family=family)
    assert not fit.posterior.diagnostics.problems
    ours, likelihood = fit.fixed(), fit.model.fit("reml").fixed()
    assert np.abs((ours.estimate - likelihood.estimate) / likelihood.sd).max() < 1.5
    assert np.isfinite(fit.predict()[["estimate", "sd", "lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_spline_that_comes_out_straight_costs_one_parameter_in_any_unit(unit):
    table = pd.DataFrame({"x": np.repeat(np.linspace(0, 1, 50), 2)})
    table["y"] = unit * (table.x + np.tile([-0.3, 0.3], 50))
    line, spline = (gv.fit(formula, table, method="ml") for formula in ("y ~ x", "y ~ s(x)"))
    assert spline.df == line.df + 1
    assert spline.loglik == pytest.approx(line.loglik, abs=0.02)


def test_a_panel_indexed_by_area_and_year_fits_as_the_flat_one_does(counts, panel, areas):
    indexed = panel.set_index(["area", "year"])
    fit = gv.fit("cases ~ offset(log(pop)) + vary(x)", indexed, space=areas, time="year", family="nbinom2")
    for call in (
        lambda f, t: f.predict(t),
        lambda f, t: f.coef("x", at=t, average="time"),
        lambda f, t: f.index(t, area="pop"),
        lambda f, t: f.risk(),
        lambda f, t: f.contrast("x", {"region": "north"}, {"region": "south"}),
    ):
        np.testing.assert_allclose(call(fit, indexed).estimate, call(counts, panel).estimate)
    assert fit.predict().index.equals(indexed.index)
    assert fit.summary() == counts.summary()
