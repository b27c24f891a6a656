"""Means and medians far ahead, new periods of per=, excluded terms, and rasters."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import geovary as gv
from geovary.results.prediction.predictors import PredictionRows

ALL = ["estimate", "sd", "lower", "upper"]


@pytest.fixture(scope="module")
def weeks():
    rng, week = np.random.default_rng(0), np.arange(30)
    cases = rng.poisson(np.exp(4 + 1.5 * np.sin(week / 3) + 0.15 * rng.normal(size=30)))
    return pd.DataFrame({"week": week, "cases": cases})


@pytest.fixture(scope="module")
def vessels(survey, mesh):
    table = survey.assign(vessel=np.array(list("pqrs"))[survey.index % 4])
    table["count"] *= 1 + 2 * (table.vessel == "p")
    formula = "count ~ factor(year) + depth + space(1) + (1 | vessel)"
    return gv.fit(formula, table, space=mesh, time="year", family="nbinom2", integrate=False)


@pytest.mark.parametrize("interval", ["mean", "observation"])
def test_a_forecast_grows_less_certain(weeks, interval):
    fit = gv.fit('cases ~ time(1, model="rw2")', weeks, time="week", family="poisson")
    ahead = fit.predict({"week": range(30, 110)}, interval=interval)
    assert ahead.sd.is_monotonic_increasing
    assert np.isfinite(ahead).all(axis=None)
    assert ahead["median"].between(ahead.lower, ahead.upper).all()
    assert ahead.far_tail.is_monotonic_increasing and not ahead.far_tail[0]
    assert ahead.far_tail[ahead.estimate > ahead.upper].all()


def test_every_row_holds_the_lognormal_mean_and_median(weeks, monkeypatch):
    monkeypatch.setattr(PredictionRows, "skewed", False)
    fit = gv.fit('cases ~ time(1, model="rw2", sd=3)', weeks, time="week", family="poisson")
    new = {"week": range(30, 37)}
    link, found = fit.predict(new, scale="link"), fit.predict(new)
    exact = stats.lognorm(link.sd, scale=np.exp(link.estimate))
    assert link.sd.min() < 1.96 < 4 < link.sd.max()
    assert_allclose(
        found[["estimate", "sd", "median"]].T, [exact.mean(), exact.std(), exact.median()], rtol=1e-6
    )
    assert list(found.far_tail) == list(link.sd > 1.96)
    assert_allclose(fit.predict(new, interval="observation").sd ** 2, found.sd**2 + found.estimate, rtol=0.01)
    assert_frame_equal(fit.predict(new, interval=None), found[["week", "estimate", "far_tail"]])


@pytest.mark.parametrize("method", ["reml", "bayes", "mcmc"])
@pytest.mark.parametrize("time", ["year", None])
def test_a_new_year_of_per_has_the_spread_of_the_fitted_ones(panel, areas, method, time):
    table = panel.assign(y=panel.y + np.array([3, -1, 0, 2, -2])[panel.year - 2001])
    options = {"draws": 400, "chains": 2} if method == "mcmc" else {}
    family = gv.families.gaussian(sd=0.5)
    formula = "y ~ space(1, per=year, model='iid', sd=0.4) + space(1, per=year, model='besag', sd=1e-3)"
    fit = gv.fit(formula, table, space=areas, time=time, family=family, method=method, **options)
    new = pd.DataFrame({"area": "003", "year": [2005, 2007, 2008]})
    found, means = fit.predict(new), table.groupby("year").y.mean()
    between = means.std() * np.sqrt(1 + 1 / 5) * stats.t.ppf(0.975, 4) / 1.96
    slack = 0.4 if method == "mcmc" else 0.01
    assert_allclose(found.estimate[1:], means.mean(), atol=slack)
    assert_allclose(found.sd[1:], np.hypot(between, 0.4), atol=slack)
    assert_allclose(found[ALL][:1], fit.predict(new.head(1))[ALL], rtol=1e-5)
    assert_allclose(fit.coef("Intercept", at=new)[ALL], found[ALL], rtol=1e-5)
    assert_allclose(fit.predict(new, exclude="space").estimate[1:], means.mean(), atol=slack)


def test_a_new_year_of_per_on_a_mesh_equals_independent_yearly_fields(survey, mesh, grid):
    options = {"space": mesh, "time": "year", "family": "poisson", "method": "ml"}
    per, yearly = (
        gv.fit(f"count ~ depth + {term}, range=30, sd=0.5)", survey, **options)
        for term in ("space(1, per=year", "spacetime(1")
    )
    later = grid.assign(year=grid.year + 2)
    assert_allclose(per.predict(later)[ALL], yearly.predict(later)[ALL], rtol=1e-3)


def test_a_slope_for_a_new_period_is_the_average_of_the_fitted_ones(panel, areas):
    fit = gv.fit("y ~ space(0 + x, per=year, sd=0.05)", panel, space=areas, time="year", method="reml")
    ahead = fit.coef("x", at={"year": 2006})
    assert_allclose(ahead.estimate, fit.coef("x").estimate.mean(), rtol=1e-6)
    assert_allclose(fit.coef("x", at={"year": 2006}, deviation=True).estimate, 0, atol=1e-8)


@pytest.mark.parametrize(
    ("terms", "change"),
    [("factor(year) + space(1, per=year)", {"year": 2009}), ("space(1, per=kind)", {"kind": "z"})],
)
def test_a_new_level_that_is_no_period_or_has_a_fixed_effect_is_refused(panel, areas, terms, change):
    fit = gv.fit(f"y ~ {terms}", panel, space=areas, time="year", method="reml")
    with pytest.raises(gv.GeovaryError, match="not fitted to"):
        fit.predict(panel.assign(**change))


@pytest.mark.parametrize("blank", [None, np.nan, "", "absent"])
def test_every_call_that_predicts_can_leave_out_a_vessel(vessels, grid, blank):
    new, without = grid if blank == "absent" else grid.assign(vessel=blank), {"exclude": "vessel"}
    found = vessels.predict(new, **without)
    whole = vessels.predict(grid.assign(vessel="q"), scale="link", terms=True)
    assert_allclose(
        vessels.predict(new, scale="link", **without).estimate, whole.estimate - whole["(1 | vessel)"]
    )
    assert_allclose(vessels.draws(4000, new=new.head(3), **without).mean(), found.estimate[:3], rtol=0.04)
    assert_allclose(
        vessels.simulate(4000, new=new.head(3), **without).mean(axis=1), found.estimate[:3], rtol=0.08
    )


def test_an_excluded_field_needs_no_coordinates(vessels, grid):
    new = grid.assign(vessel="q")
    found = vessels.predict(new.assign(X=np.nan), exclude="space")
    assert_allclose(found[ALL], vessels.predict(new, exclude="space")[ALL])
    with pytest.raises(gv.GeovaryError, match="one value in every row"):
        vessels.predict(new, exclude="depth")


def test_an_area_still_gives_its_region_when_its_field_is_excluded(panel, areas):
    fit = gv.fit("y ~ space(1) + time(1, per=region)", panel, space=areas, time="year", integrate=False)
    assert_frame_equal(
        fit.predict(panel.drop(columns="region"), exclude="space"), fit.predict(exclude="space")
    )


def test_a_raster_comes_back_on_its_own_grid(vessels):
    coords = {"year": [2011, 2012], "y": [70.0, 50.0, 30.0], "x": [20.0, 40.0, 60.0, 80.0], "spatial_ref": 0}
    depth = np.random.default_rng(0).normal(size=(3, 4))
    depth[0, 1] = np.nan
    raster = xr.Dataset({"depth": (("y", "x"), depth), "unused": ("band", [np.nan, 1])}, coords)
    found = vessels.predict(raster, exclude="vessel")
    assert dict(found.estimate.sizes) == {"y": 3, "x": 4, "year": 2}
    assert found.coords.equals(raster.coords)
    cell = vessels.predict({"X": 60.0, "Y": 30.0, "year": 2011, "depth": depth[2, 2]}, exclude="vessel")
    for name in (*ALL, "median"):
        assert found[name].sel(x=60, y=30, year=2011).item() == pytest.approx(cell[name].item())
        assert (found[name].isnull() == raster.depth.isnull()).all()
    one = vessels.predict(raster.depth.assign_coords(year=2011), exclude="vessel")
    assert_allclose(one.estimate, found.estimate.sel(year=2011))
    with pytest.raises(gv.GeovaryError, match="vessel"):
        vessels.predict(raster)


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_draws_of_a_fit_with_every_sd_at_its_bound(panel, areas, method):
    table = panel.assign(cases=5 + (panel.year == 2002))
    fit = gv.fit(
        "cases ~ space(1, model='besag') + (1 | area)", table, space=areas, family="poisson", method=method
    )
    assert (fit.hyper().note == "no sign of variation").all()
    draws = fit.draws(2000)
    assert draws.Intercept.std() == pytest.approx(fit.fixed().sd[0], rel=0.06)
    assert (draws.iloc[:, 1:] < 0.01).all(axis=None)


@pytest.mark.parametrize("values", [np.arange(1, 14), np.arange(0, 360, 10), np.arange(0, 24, 0.5)])
def test_any_cycle_joins_one_step_after_its_last_value(values):
    table = pd.DataFrame({"t": values, "y": np.sin(2 * np.pi * np.arange(len(values)) / len(values))})
    fit = gv.fit("y ~ s(t, cyclic=True, knots=8)", table, family=gv.families.gaussian(sd=0.01), method="reml")
    assert_allclose(fit.predict().estimate, table.y, atol=0.01)
