"""Nothing about how the data are stored may change what a fit says."""

import geopandas
import numpy as np
import pandas as pd
import pytest
from shapely import box
from support.designs import AREAS, panel, square_mesh, survey

import geovary as gv

STVC = "cases ~ offset(log(pop)) + f + vary(x)"
NUMBERS = ["estimate", "sd", "lower", "upper"]


def fit_panel(table, formula=STVC, space=AREAS, method="bayes"):
    return gv.fit(formula, table, space=space, time="year", family="poisson", method=method)


def assert_same(found, expected, unit=1.0):
    """To a thousandth of a standard deviation, which is as closely as the search is asked to converge."""
    gaps = (found[NUMBERS].to_numpy() * unit - expected[NUMBERS].to_numpy()) / expected[["sd"]].to_numpy()
    assert abs(gaps).max() < 1e-3


def test_shuffling_rows_and_polygons_changes_no_result():
    cells = [box(i % 4, i // 4, i % 4 + 1, i // 4 + 1) for i in range(12)]
    polygons = geopandas.GeoDataFrame({"area": AREAS.ids}, geometry=cells)
    fit = fit_panel(panel(), space=gv.Areas(polygons, id="area"))
    shuffled = fit_panel(
        panel().sample(frac=1, random_state=1),
        space=gv.Areas(polygons.sample(frac=1, random_state=2), id="area"),
    )
    pd.testing.assert_frame_equal(shuffled.coef("x")[["area", "year"]], fit.coef("x")[["area", "year"]])
    assert_same(shuffled.coef("x"), fit.coef("x"))
    assert_same(shuffled.predict().sort_index(), fit.predict())


@pytest.mark.parametrize("method", ["bayes", "reml"])
@pytest.mark.parametrize(
    "right",
    ["f + vary(x)", "space(0 + x)", "x * z + (1 + x | province)", "s(z, by=x) + time(0 + x, per=province)"],
)
def test_a_covariates_unit_and_origin_change_no_slope_beyond_its_unit(right, method):
    formula = f"cases ~ offset(log(pop)) + {right}"
    fit = fit_panel(panel(), formula, method=method)
    moved = fit_panel(panel().assign(x=lambda d: 1e6 * d.x - 3e9), formula, method=method)
    assert_same(moved.coef("x"), fit.coef("x"), unit=1e6)
    assert_same(moved.predict(), fit.predict())


def test_the_responses_unit_and_origin_change_no_slope_beyond_its_unit():
    fit, moved = (
        gv.fit("y ~ vary(x)", table, space=AREAS, time="year")
        for table in (panel(), panel().assign(y=lambda d: 1e4 * d.y + 1e7))
    )
    assert_same(moved.coef("x"), fit.coef("x"), unit=1e-4)


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_metres_and_kilometres_give_the_same_slopes(method):
    fit = gv.fit("y ~ space(1 + x)", survey(), space=square_mesh(), method=method)
    table = survey().assign(east=lambda d: 1000 * d.east, north=lambda d: 1000 * d.north)
    metres = gv.fit("y ~ space(1 + x)", table, space=square_mesh(unit=1000), method=method)
    assert_same(metres.coef("x"), fit.coef("x"))


def test_a_forecast_is_the_same_from_new_rows_as_from_rows_without_a_response():
    future = panel().query("year == 2006").assign(year=2008, cases=np.nan)
    within = fit_panel(pd.concat([panel(), future], ignore_index=True)).predict().tail(12)
    assert_same(fit_panel(panel()).predict(future), within)


def test_a_straight_line_beside_its_spline_changes_no_prediction():
    table = panel().assign(y=lambda d: d.y + np.sin(3 * d.z))
    alone, beside = (gv.fit(formula, table, method="reml") for formula in ("y ~ s(z)", "y ~ z + s(z)"))
    assert_same(beside.predict(), alone.predict())
