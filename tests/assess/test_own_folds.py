"""The user's own folds, horizons, CRPS and stacking, against fits and integrals made by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import studies

import geovary as gv
from geovary.assess.validation.stacking import stacking_weights

WALK = "y ~ x + time(1) + space(1)"


@pytest.fixture(scope="module")
def panel():
    return studies.panel()


def model(table, formula=WALK, **options):
    return gv.Model(formula, table, space=studies.lattice(), time="year", **options)


def validated(table, formula=WALK, family="gaussian", **options):
    return gv.cross_validate(model(table, formula, family=family, missing="drop"), threads=1, **options)


def test_a_column_an_array_and_a_series_give_the_same_folds(panel):
    table = panel.assign(x=panel.x.mask(panel.index == 3), y=panel.y.mask(panel.index == 7))
    named = validated(table, "y ~ x", folds="kind", method="ml")
    assert list(named.folds.fold) == ["a", "b", "c"]
    assert list(named.rows.fold) == list(table.kind.drop([3, 7]))
    for given in (table.kind.to_numpy(), list(table.kind), table.kind[::-1]):
        pd.testing.assert_frame_equal(validated(table, "y ~ x", folds=given, method="ml").rows, named.rows)
    others, own = table[table.kind != "b"].dropna(), named.rows[named.rows.fold == "b"]
    assert_allclose(
        own.estimate, np.polyval(np.polyfit(others.x, others.y, 1), table.x[own.index]), atol=1e-6
    )


def test_a_row_with_no_label_is_never_held_out(panel):
    rows = validated(panel, "y ~ 1", folds=panel.kind.where(panel.kind == "a"), method="ml").rows
    assert_allclose(rows.estimate, [panel.y[panel.kind != "a"].mean()] * (panel.kind == "a").sum(), atol=1e-6)


def test_a_forecast_learns_from_the_periods_a_horizon_or_more_before(panel):
    several = validated(panel, folds=2, horizon=[1, 2])
    assert list(several.horizons.rows) == [32, 32]
    for (year, ahead), rows in several.rows.groupby(["year", "horizon"]):
        known = panel.assign(y=panel.y.where(panel.year <= year - ahead))
        own = (
            model(known[known.year <= rows.year.max()]).fit().predict(interval="observation").loc[rows.index]
        )
        assert_allclose(rows[["estimate", "lower", "upper"]], own[["estimate", "lower", "upper"]], atol=0.02)
    alone = validated(panel, scheme="forecast", folds=2, horizon=2).rows
    assert_allclose(alone.estimate, several.rows.query("horizon == 2").estimate, atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": "forecast"}, "scheme='forecast'"),
        ({"folds": "forecast", "horizon": 2}, "scheme='forecast'"),
        ({"folds": "vessel"}, "vessel"),
        ({"folds": [1, 2]}, "each of the 80 rows"),
        ({"folds": np.ones(80)}, "two labels"),
        ({"folds": pd.Series(range(80), index=range(1, 81))}, "to_numpy"),
        ({"folds": "kind", "scheme": "space"}, "Leave out scheme="),
        ({"horizon": 2, "scheme": "space"}, "belongs to"),
        ({"horizon": 4}, "4 or more after the second"),
        ({"horizon": 0}, "whole number"),
    ],
)
def test_folds_that_cannot_be_are_refused(panel, options, message):
    with pytest.raises(gv.GeovaryError, match=message):
        validated(panel, **options)


def test_the_crps_of_a_normal_prediction_has_its_closed_form(panel):
    rows = validated(panel, folds=2, method="reml").rows
    sd = (rows.upper - rows.lower) / (2 * stats.norm.ppf(0.975))
    z = (rows.observed - rows.estimate) / sd
    exact = sd * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    assert rows.crps.mean() == pytest.approx(exact.mean(), rel=0.015)
    assert_allclose(rows.crps, exact, atol=0.12 * sd.mean())


def test_the_crps_of_a_count_is_the_sum_over_its_distribution(panel):
    formula = "cases ~ offset(log(pop)) + x + space(1)"
    rows = validated(panel, formula, "nbinom2", folds="region").rows.query("fold == 'south'")
    fit = model(
        panel.assign(cases=panel.cases.where(panel.region == "north")), formula, family="nbinom2"
    ).fit()
    simulated, counts = fit.simulate(4000, new=panel.loc[rows.index]).to_numpy(), np.arange(300)
    below = (simulated[:, :, None] <= counts).mean(axis=1)
    exact = ((below - (rows.observed.to_numpy()[:, None] <= counts)) ** 2).sum(axis=1)
    assert rows.crps.mean() == pytest.approx(exact.mean(), rel=0.03)


def test_stacking_finds_the_best_mixture_and_splits_a_tie():
    y = np.random.default_rng(0).normal([-1] * 700 + [1.5] * 300)
    logs = stats.norm.logpdf(y[:, None], [-1, 1.5, 30, 1.5])
    shares = np.linspace(0, 1, 2001)
    best = shares[np.log(np.exp(logs[:, :2]) @ [shares, 1 - shares]).sum(axis=0).argmax()]
    assert_allclose(
        stacking_weights(logs, np.ones(1000)), [best, (1 - best) / 2, 0, (1 - best) / 2], atol=1e-3
    )


def test_compare_gives_the_weights_of_the_best_mixture_on_the_users_folds(panel):
    table = panel.assign(y=panel.y + np.where(panel.index % 2, 0, 0.4 * panel.index % 3))
    models = {
        "slope": model(table, "y ~ x"),
        "tails": model(table, "y ~ x", family="student"),
        "flat": model(table, "y ~ 1"),
    }
    weights = gv.compare(models, folds="kind", threads=1).set_index("model").weight[list(models)]
    densities = np.exp(
        [gv.cross_validate(m, folds="kind", threads=1).rows.log_density for m in models.values()]
    )
    tried = np.random.default_rng(0).dirichlet([0.3] * 3, 2000)
    assert weights.sum() == pytest.approx(1)
    assert np.log(weights @ densities).mean() >= np.log(tried @ densities).mean(axis=1).max() - 1e-9
    assert gv.compare(models, threads=1).weight.sum() == pytest.approx(1)


def test_a_row_of_weight_two_scores_as_two_rows(panel):
    table = panel.assign(w=1 + panel.index % 3, high=(panel.y > 1) * 1)
    repeated = table.loc[table.index.repeat(table.w)].reset_index(drop=True)
    weighted, plain = (
        gv.fit("high ~ x", rows, family="binomial", method="ml", weights=weights)
        for rows, weights in ((table, "w"), (repeated, None))
    )
    first, second = (
        gv.cross_validate(fit, folds="kind", threads=1).scores.estimate for fit in (weighted, plain)
    )
    assert_allclose(first.drop("crps"), second.drop("crps"), rtol=1e-4)
    assert_allclose(weighted.goodness_of_fit()[:3], plain.goodness_of_fit()[:3], rtol=1e-4)
    for others in ("held", "averaged"):
        assert_allclose(
            *(f.effect("x", scale="response", others=others).upper for f in (weighted, plain)), rtol=1e-4
        )
    with pytest.raises(gv.GeovaryError, match="weight the rows differently"):
        gv.compare(weighted, weighted.model.replace(weights=None))


def test_a_censored_response_is_scored_by_the_probability_of_its_bounds_alone(panel):
    table = panel.assign(low=panel.y.mask(panel.y < 0.5), high=panel.y.clip(lower=0.5))
    family = gv.families.gaussian(sd=0.6)
    fit = gv.fit("censored(low, high) ~ x", table, family=family, method="ml")
    validation = gv.cross_validate(fit, folds="kind", threads=1)
    rows = validation.rows[table.low.isna()]
    assert list(validation.scores.index) == ["log_score"] and rows.observed.isna().all()
    sd = (rows.upper - rows.lower) / (2 * stats.norm.ppf(0.975))
    assert_allclose(rows.log_density, stats.norm.logcdf(0.5, rows.estimate, sd), atol=5e-3)
    with pytest.raises(gv.GeovaryError, match="exact number"):
        fit.goodness_of_fit()


def test_a_forecast_cannot_look_past_a_lag_of_its_own_response(panel):
    lagged = model(panel, "y ~ lag(y, 1)", missing="drop")
    assert len(gv.cross_validate(lagged, horizon=1, threads=1).rows) == 32
    with pytest.raises(gv.GeovaryError, match="would not know"):
        gv.cross_validate(lagged, horizon=2)
