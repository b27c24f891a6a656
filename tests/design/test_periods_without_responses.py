"""A period of per= that is in the table with no response is predicted as one that is not in the table at all."""

import numpy as np
import pandas as pd
import pytest
from support import studies

import geovary as gv

FORMULA = 'y ~ space(1 + x, per=year, model="besag")'
PANEL, AREAS = studies.panel(), studies.lattice()


def fitted(table, method="reml", formula=FORMULA, **options):
    return gv.fit(formula, table, space=AREAS, time="year", method=method, threads=1, **options)


def blank(year):
    return PANEL.assign(y=PANEL.y.mask(PANEL.year == year))


@pytest.mark.parametrize(("year", "method"), [(2001, "reml"), (2003, "ml"), (2005, "bayes")])
def test_a_blank_year_is_predicted_as_a_new_one(year, method, tmp_path):
    fit, without = fitted(blank(year), method), fitted(PANEL[PANEL.year != year], method)
    columns, later = ["estimate", "sd"], PANEL.assign(year=PANEL.year + 3)
    assert fit.loglik == pytest.approx(without.loglik, abs=1e-3)
    for ours in (fit, gv.load(fit.save(tmp_path / "saved"))):
        assert np.allclose(ours.predict()[columns], without.predict(PANEL)[columns], rtol=5e-3, atol=2e-3)
    assert np.allclose(fit.predict(later)[columns], without.predict(later)[columns], rtol=5e-3, atol=2e-3)
    slopes = fit.coef("x").query("year == @year")
    assert np.allclose(slopes[columns], without.coef("x", at={"year": year})[columns], rtol=5e-3, atol=2e-3)


def test_the_rest_of_the_results_follow(tmp_path):
    fit = fitted(blank(2001), "bayes", integrate=False)
    assert fit.coef("factor(year)").reference.unique().tolist() == ["2002"]
    assert np.isfinite(fit.importance().estimate).all()
    assert fit.report(tmp_path / "report.html").is_file()
    sampled = fitted(blank(2001), "mcmc", draws=150, chains=2).predict()
    assert np.allclose(sampled.sd[PANEL.year == 2001], fit.predict().sd[PANEL.year == 2001], rtol=0.3)


def test_a_forecast_can_be_validated():
    validation = gv.cross_validate(fitted(PANEL), "forecast", folds=1, threads=1)
    assert not validation.failures
    expected = fitted(PANEL[PANEL.year < 2005]).predict(PANEL[PANEL.year == 2005])
    assert np.allclose(validation.rows.estimate, expected.estimate, atol=1e-3)


@pytest.mark.parametrize("terms", ["factor(year) + space(1, per=year)", "s(x, per=year, knots=4)"])
def test_a_year_that_needs_an_effect_of_its_own_is_still_refused(terms):
    with pytest.raises(gv.GeovaryError, match="which have no response"):
        fitted(blank(2005), formula=f"y ~ {terms}")


def test_responses_for_the_blank_year_need_a_model_built_afresh():
    model = gv.Model(FORMULA, blank(2005), space=AREAS, time="year")
    with pytest.raises(gv.GeovaryError, match="Build it afresh"):
        model.with_responses(PANEL.y).fit("reml", threads=1)
    pd.testing.assert_frame_equal(
        model.replace(data=PANEL).fit("reml", threads=1).fixed(), fitted(PANEL).fixed()
    )
