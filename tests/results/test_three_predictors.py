"""Totals, risks and coefficients of families with three predictors, against joint draws."""

import numpy as np
import pytest
from families.test_own_families import Hurdle, Inflated
from numpy.testing import assert_allclose

import geovary as gv


@pytest.fixture(scope="module", params=[Inflated, Hurdle])
def fit(request, panel, areas):
    rng, family = np.random.default_rng(0), request.param()
    data = panel.loc[panel.index.repeat(8)].reset_index(drop=True)
    eta = np.array(
        [1 + 0.2 * data.x, np.full(len(data), 1.0 if request.param is Inflated else -0.7), 0.1 * data.x]
    )
    data["y"] = family.sample(rng, eta, np.zeros(0), None)
    return gv.fit(["y ~ x + space(1, model='iid')", "~ x", "~ x"], data, space=areas, family=family)


def test_the_index_is_the_sum_of_the_predictions(fit, panel):
    grid = panel[panel.year == 2001]
    totals, index = fit.draws(20_000, new=grid).sum(axis=1), fit.index(grid).iloc[0]
    expected = [totals.mean(), *totals.quantile([0.025, 0.975])]
    assert_allclose(index[["estimate", "lower", "upper"]].to_numpy(float), expected, atol=0.15 * totals.std())


def test_a_risk_is_the_mean_prediction_of_its_area_over_the_overall_rate(fit):
    data = fit.model.data
    risks = fit.draws(4000, new=data).T.groupby(data["area"].to_numpy()).mean() / data["y"].mean()
    found = fit.risk(strata=[])
    assert_allclose(found["estimate"], risks.mean(axis=1), rtol=0.01)
    assert_allclose(found["sd"], risks.std(axis=1), rtol=0.1)


def test_a_coefficient_has_a_row_for_each_predictor_and_place(fit):
    table, fixed = fit.coef("Intercept"), fit.fixed().query("term == 'Intercept'")
    assert table.groupby("part", sort=False).size().to_dict() == dict.fromkeys(fit.design.family.parts, 16)
    assert_allclose(table["estimate"][16:], fixed["estimate"][1:].repeat(16))
