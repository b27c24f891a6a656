"""Range edges, weighted means, proportions and the residuals of each part, against brute force on draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import studies

import geovary as gv

ENDS = ["estimate", "lower", "upper"]


def summaries(draws):
    return np.array([draws.mean(), *np.quantile(draws, [0.025, 0.975])])


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_weighted_mean_is_that_of_the_predictions_or_their_draws(delta, grid, method):
    fit, area = delta[method], grid.X / 10
    table = fit.weighted_mean(grid.assign(warmth=-grid.Y), area, of=["depth", "warmth"])
    row, own = table.query("variable == 'warmth' and year == 2011").iloc[0], grid.year == 2011
    if method == "ml":
        weights = fit.predict(grid[own]).estimate * area[own]
        assert row.estimate == pytest.approx(np.average(-grid.Y[own], weights=weights))
    else:
        weights = fit.draws(4000, 1, new=grid[own]) * area[own]
        draws = weights @ -grid.Y[own] / weights.sum(axis=1)
        assert_allclose(row[ENDS].astype(float), summaries(draws), atol=0.15 * draws.std())


def test_the_corrected_centre_of_gravity_is_its_mean_over_the_fields(survey, mesh, grid):
    formula = "count ~ factor(year) + depth + spacetime(1, range=30, sd=0.5)"
    fit = gv.fit(formula, survey[survey.X < 50], space=mesh, time="year", family="poisson", method="ml")
    x = np.vstack([x for x, _ in fit.posterior.conditional().draws(20_000, np.random.default_rng(0))])
    weights = pd.DataFrame(np.exp(fit.design.rows(grid).matrices[0] @ x.T))
    truth = (weights.mul(grid.X, axis=0).groupby(grid.year).sum() / weights.groupby(grid.year).sum()).mean(
        axis=1
    )
    plain, corrected = (fit.center_of_gravity(grid, coords="X", bias_correct=flag) for flag in (False, True))
    assert (truth.to_numpy() - plain.estimate).min() > 0.4
    assert_allclose(corrected.estimate, truth, atol=0.08)
    assert_allclose(corrected.sd, plain.sd)


def test_the_edges_of_an_even_spread_are_its_quantiles(survey, mesh):
    fit = gv.fit("count ~ 1", survey, space=mesh, family="poisson", method="ml")
    cells = pd.DataFrame({"X": np.arange(5.0, 100, 10), "Y": 50.0, "size": [1] * 8 + [0] * 2})
    table = fit.range_edges(cells, "size", coords="X", quantiles=[0.1, 0.5, 0.9])
    assert_allclose(table[ENDS].T, [[8, 40, 72]] * 3)


def test_range_edges_agree_with_counting_individuals_in_each_draw(delta, grid):
    fit, own = delta["bayes"], grid[grid.year == 2012]
    table = fit.range_edges(grid, quantiles=[0.2, 0.8]).query("coordinate == 'Y' and year == 2012")
    rows = fit.draws(3000, 1, new=own).T.groupby(own.Y).sum()
    # Between two rows of cells lies half of each, spread evenly.
    fine = np.linspace(8, 92, 7 * 200, endpoint=False) + 0.03
    between = np.repeat((rows.to_numpy()[1:] + rows.to_numpy()[:-1]) / 400, 200, axis=0)
    below = (rows.iloc[0].to_numpy() / 2 + between.cumsum(axis=0)) / rows.sum().to_numpy()
    for row in table.itertuples():
        draws = fine[(below >= row.quantile).argmax(axis=0)]
        assert_allclose([row.estimate, row.lower, row.upper], summaries(draws), atol=0.3 * draws.std())


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_proportions_at_age_sum_to_one_and_have_the_spread_of_draws(survey, mesh, grid, method):
    ages = survey.assign(age=np.arange(len(survey)) % 3 + 1)
    formula = "count ~ factor(year) * factor(age) + depth + space(1)"
    fit = gv.fit(formula, ages, space=mesh, time="year", family="poisson", method=method)
    cells = gv.repeat_grid(grid, "age", [1, 2, 3])
    table = fit.proportions(cells, 4, of="age")
    assert_allclose(table.groupby("year").estimate.sum(), 1)
    totals = fit.draws(4000, 1, new=cells).T.groupby([cells.year, cells.age]).sum()
    shares = totals / totals.groupby("year").transform("sum")
    assert_allclose(table[ENDS], [summaries(row) for row in shares.to_numpy()], atol=0.25 * table.sd.max())
    assert_allclose(table.sd, shares.std(axis=1), rtol=0.08)
    if method == "ml":
        index = fit.index(cells, 4, by="age")
        assert_allclose(table.estimate, index.estimate / index.groupby("year").estimate.transform("sum"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, grid: fit.proportions(grid, of="year"), "all 1"),
        (lambda fit, grid: fit.proportions(grid, of="age"), "age"),
        (lambda fit, grid: fit.range_edges(grid, quantiles=[5, 95]), "between 0 and 1"),
        (lambda fit, grid: fit.weighted_mean(grid.assign(t="warm"), of="t"), "must hold a number"),
    ],
)
def test_a_mistaken_request_is_named(delta, grid, call, message):
    with pytest.raises(gv.GeovaryError, match=message):
        call(delta["ml"], grid)


@pytest.mark.parametrize("kind", ["quantile", "response", "pearson"])
def test_each_parts_residuals_are_those_of_that_part_fitted_alone(survey, kind):
    options = {"formula": "catch ~ depth", "method": "ml"}
    both, present = gv.fit(data=survey, family="delta_gamma", **options), survey.catch > 0
    sizes = gv.fit(data=survey[present], family="gamma", **options)
    found = both.residuals(kind, part="positive")
    assert_allclose(found[present], sizes.residuals(kind), atol=2e-3)
    assert found[~present].isna().all()
    chances = gv.fit(data=survey.assign(catch=present * 1), family="binomial", **options)
    assert_allclose(both.residuals(kind, part="presence"), chances.residuals(kind), atol=2e-3)


def test_each_parts_residuals_are_normal_under_the_poisson_link():
    table = studies.survey(n=3000)
    model = gv.Model("catch ~ depth", table, family=gv.families.delta_gamma(link="poisson"))
    fit = model.with_responses(model.fit("ml").simulate().iloc[:, 0]).fit("ml")
    for part in ("presence", "positive"):
        assert stats.kstest(fit.residuals(part=part).dropna(), "norm").pvalue > 0.05


def test_a_part_with_no_response_of_its_own_has_no_residuals(survey):
    with pytest.raises(gv.GeovaryError, match="no response of its own"):
        gv.fit("count ~ depth", survey, family="zi_poisson", method="ml").residuals(part="zero")


def test_a_family_of_categories_has_no_total_risk_mean_or_r2(panel, areas):
    table = panel.assign(grade=pd.cut(panel.y, [-9, 0.5, 1.5, 9], labels=["low", "middle", "high"]))
    fit = gv.fit("grade ~ x + space(1)", table, space=areas, family="ordinal", method="ml")
    for call in (lambda: fit.index(table), fit.risk, lambda: fit.effect("x", scale="response")):
        with pytest.raises(gv.GeovaryError, match="needs an expected response"):
            call()
    with pytest.raises(gv.GeovaryError, match="exact number"):
        fit.goodness_of_fit()
    assert fit.fixed(ratio=True).measure.iloc[-1] == "odds ratio"
    assert len(fit.coef("Intercept", deviation=True, ratio=True)) == 16


@pytest.mark.parametrize(
    ("correct", "recorded"),
    [(False, [44.417725, 35.972776, 0.7108371]), (True, [45.800069, 36.362400, 0.6982022])],
)
def test_the_centre_and_a_weighted_mean_are_those_of_sdmtmb(survey, grid, correct, recorded):
    """Recorded for 2010 from get_cog and get_weighted_average of sdmTMB 1.1.0.9004, on the same mesh."""
    side, nodes = np.linspace(-20, 120, 8), np.arange(64).reshape(8, 8)
    a, b, c, d = (
        corner.ravel() for corner in (nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1])
    )
    vertices, triangles = (
        np.array([(x, y) for y in side for x in side]),
        np.r_[np.c_[a, b, c], np.c_[a, c, d]],
    )
    options = {"time": "year", "family": "poisson", "method": "ml", "standardize": False}
    mesh = gv.Mesh.from_triangles(vertices, triangles, coords=("X", "Y"))
    fit = gv.fit("count ~ 0 + factor(year) + depth + space(1)", survey[survey.X < 50], space=mesh, **options)
    tables = [
        fit.center_of_gravity(grid, bias_correct=correct),
        fit.weighted_mean(grid, of="depth", bias_correct=correct),
    ]
    found = pd.concat(tables).query("year == 2010")
    assert_allclose(found.estimate, recorded, rtol=1e-4)
    assert_allclose(found.sd, [4.7684860, 3.0835968, 0.03648852], rtol=1e-3)
