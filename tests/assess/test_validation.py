import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from support.truths import fitted, lattice, panel

import geovary as gv
from geovary.assess.validation.predictive_scores import auc


def model(data, formula="y ~ z + space(1 + x)", **options):
    return gv.Model(formula, data, space=lattice(8), time="period", **options)


@pytest.mark.parametrize("scheme", ["random", "space", "forecast"])
def test_held_out_responses_cannot_reach_their_predictions(data, scheme):
    first = gv.cross_validate(model(data, "y ~ z + vary(x)"), scheme, 2).rows
    held = first.index[first.fold == 2]
    spoiled = data.assign(y=data.y.mask(data.index.isin(held), 100 * data.y + 50))
    second = gv.cross_validate(model(spoiled, "y ~ z + vary(x)"), scheme, 2).rows
    columns = ["estimate", "lower", "upper"]
    pd.testing.assert_frame_equal(first.loc[held, columns], second.loc[held, columns], rtol=1e-9)


def test_a_fold_is_a_fit_to_the_other_rows_with_the_offset_kept():
    rng = np.random.default_rng(0)
    data = panel(rng, 8, 3, "poisson", drift=0).assign(people=rng.uniform(1, 1000, 192))
    data["y"] = rng.poisson(data.people * np.exp(data.eta))
    formula = "y ~ offset(log(people)) + x + z + space(1)"
    rows = gv.cross_validate(model(data, formula, family="poisson"), folds=2).rows
    own = fitted(data.assign(y=data.y.where(rows.fold != 1)), formula, "poisson", integrate=True)
    np.testing.assert_allclose(
        rows.estimate[rows.fold == 1], own.predict().estimate[rows.fold == 1], rtol=1e-3
    )
    assert np.corrcoef(rows.estimate, data.y)[0, 1] > 0.9


def test_the_log_density_of_a_sharp_count_equals_its_integral():
    data = panel(np.random.default_rng(0), 8, 1, "poisson", level=8)
    formula = 'y ~ space(1, model="iid", sd=0.8)'
    rows = gv.cross_validate(gv.Model(formula, data, space=lattice(8), family="poisson"), folds=2).rows
    link = fitted(data.assign(y=data.y.where(rows.fold != 1)), formula, "poisson").predict(scale="link")
    for i in rows.index[rows.fold == 1][:5]:
        grid = np.log(data.y[i]) + np.linspace(-0.5, 0.5, 2001)
        density = stats.poisson.pmf(data.y[i], np.exp(grid)) * stats.norm.pdf(
            grid, link.estimate[i], link.sd[i]
        )
        assert rows.log_density[i] == pytest.approx(np.log(integrate.trapezoid(density, grid)), abs=1e-4)


def test_scores_are_those_of_the_rows(data):
    validation = gv.cross_validate(model(data, "y ~ z + vary(x)"))
    rows, scores = validation.rows, validation.scores.estimate
    assert list(scores.index) == ["log_score", "crps", "rmse", "mae", "coverage"] and list(
        rows.index
    ) == list(data.index)
    assert scores.rmse == pytest.approx(np.sqrt(np.mean((data.y - rows.estimate) ** 2)))
    assert scores.log_score == pytest.approx(np.log(scores.rmse * np.sqrt(2 * np.pi * np.e)), abs=0.03)
    assert 0.92 < scores.coverage < 0.98 and validation.folds.rows.sum() == len(data)


def test_binary_data_get_an_auc():
    data = panel(np.random.default_rng(0), 8, 4, "binomial", shared=1.5)
    validation = gv.cross_validate(model(data, "y ~ x", family="binomial"))
    ones, zeros = (validation.rows.estimate[data.y == value] for value in (1, 0))
    assert validation.scores.estimate.auc == pytest.approx(
        stats.mannwhitneyu(ones, zeros).statistic / ones.size / zeros.size
    )
    assert auc(np.array([True, True, False, False]), np.ones(4))[0] == 0.5


def test_blocks_are_compact_and_forecasts_use_only_the_past(data, survey, mesh):
    rows = gv.cross_validate(model(data, "y ~ x"), "space", 4).rows
    block = rows.groupby("area").fold.agg(["min", "max"])
    edges = lattice(8).edges()
    assert (block["min"] == block["max"]).all()
    assert np.mean(block["min"][edges["from"]].to_numpy() == block["min"][edges["to"]].to_numpy()) > 0.65
    points = gv.cross_validate(gv.Model("y ~ x + space(1)", survey, space=mesh), "space", 4, method="ml").rows
    assert (points.groupby("fold")[["X", "Y"]].agg(np.ptp) < 6).all(axis=None)
    ahead = gv.cross_validate(model(data, "y ~ 1"), "forecast", 2, method="ml").rows
    np.testing.assert_allclose(
        ahead.groupby("period").estimate.first(), [data.y[data.period < t].mean() for t in (4, 5)], atol=1e-5
    )


def test_a_fold_that_cannot_be_predicted_is_reported_and_loses_no_other(data):
    validation = gv.cross_validate(
        model(data.assign(era=np.array(list("ababac"))[data.period]), "y ~ era + x"), "forecast", 2
    )
    assert list(validation.failures) == [2] and "era" in validation.failures[2]
    assert set(validation.rows.period) == {4} and "FAILED" in repr(validation)


def test_impossible_schemes_are_refused(data):
    plain = gv.Model("y ~ x", data)
    for call, words in (
        ((plain, "space"), "space="),
        ((plain, "forecast"), "time="),
        ((plain, "spatial"), "space"),
        ((model(data), "forecast", 5), "Use fewer"),
        (("y ~ x",), "gv.Model"),
    ):
        with pytest.raises(gv.GeovaryError, match=words):
            gv.cross_validate(*call)


@pytest.mark.parametrize("scheme", [None, "random"])
def test_the_ladder_finds_that_slopes_vary(fit, scheme):
    table = gv.ladder(fit, scheme)
    assert list(table.model) == ["varying slopes", "varying baseline", "shared slopes"]
    assert table.difference[0] == 0 and (table.difference[1:] > 2 * table.difference_se[1:]).all()
    assert ("rmse" if scheme else "waic") in table and fit.last_comparison.equals(table)


def test_the_ladder_builds_the_rungs_that_a_formula_lacks(data, fit):
    table = gv.ladder(model(data, "y ~ x + z")).set_index("model")
    assert table.log_score["varying slopes"] == pytest.approx(fit.criteria().log_score, abs=1e-3)
    assert table.log_score["varying baseline"] == pytest.approx(
        fitted(data, "y ~ x + z + vary(1)").criteria().log_score
    )


def test_the_error_of_a_difference_is_that_of_paired_rows(data):
    a, b = (gv.cross_validate(model(data, formula)) for formula in ("y ~ x", "y ~ z"))
    worse = gv.compare(with_x=a, with_z=b).iloc[1]
    assert worse.model == "with_z" and worse.difference_se == pytest.approx(
        (a.rows.log_density - b.rows.log_density).sem()
    )
    with pytest.raises(gv.GeovaryError, match="different folds"):
        gv.compare(a, gv.cross_validate(model(data, "y ~ z"), seed=1))


def test_models_of_different_things_are_not_compared(data):
    data = data.assign(y=np.round(np.exp(data.y / 2)) + 1)
    base = fitted(data, "y ~ x")
    for other, words in (
        (fitted(data, "log(y) ~ x"), "lognormal"),
        (fitted(data[1:], "y ~ x"), "same rows"),
        (fitted(data, "y ~ x", "poisson"), "probabilities"),
    ):
        with pytest.raises(gv.GeovaryError, match=words):
            gv.compare(base, other)
    assert "aic" in gv.compare(*(fitted(data, f, method="ml") for f in ("y ~ x", "y ~ z")))
    assert "aic" not in gv.compare(*(fitted(data, f, method="reml") for f in ("y ~ x", "y ~ z")))


def test_a_covariate_that_only_the_held_out_rows_inform_fails_its_fold(data):
    validation = gv.cross_validate(model(data.assign(w=(data.area == 5) * data.z), "y ~ w + x"), "space", 3)
    assert len(validation.failures) == 1 and 5 not in set(validation.rows.area)


def test_the_ladder_of_correlated_fields(data):
    assert len(gv.ladder(model(data, "y ~ space(1 + x, model='iid', correlated=True)"), method="ml")) == 3


def test_a_sampled_fit_is_assessed_like_any_other(data):
    nested = fitted(data, "y ~ z + space(1 + x)")
    sampled = fitted(data, "y ~ z + space(1 + x)", method="mcmc", draws=200, chains=1)
    np.testing.assert_allclose(sampled.varies().evidence, nested.varies().evidence, rtol=0.1)
    np.testing.assert_allclose(sampled.importance().estimate, nested.importance().estimate, atol=0.015)
    first, second = (gv.cross_validate(fit, folds=2).scores.estimate for fit in (nested, sampled))
    np.testing.assert_allclose(first, second, atol=0.02)


def test_the_ladder_leaves_the_extra_zeros_constant():
    rng = np.random.default_rng(0)
    data = panel(rng, family="poisson", slope=0.3)
    data["y"] *= rng.random(len(data)) < 0.7
    options = {"family": "zi_poisson", "method": "ml"}
    table = gv.ladder(fitted(data, "y ~ space(1 + x)", **options)).set_index("model")
    for rung, formula in ("varying slopes", "y ~ space(1 + x)"), ("varying baseline", "y ~ x + space(1)"):
        assert table.aic[rung] == pytest.approx(fitted(data, formula, **options).criteria().aic)
