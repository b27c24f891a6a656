"""The tutorials' steps, from raw files to final tables and figures, on real data."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def require_tidy(figure):
    """Nothing that is written lies off the page."""
    figure.draw_without_rendering()
    box, page = figure.get_tightbbox(), figure.bbox_inches
    assert min(box.x0, box.y0, page.x1 - box.x1, page.y1 - box.y1) > -0.02


def test_lung_cancer_in_pennsylvania(shared):
    folder = shared / "data/pennsylvania"
    formula = "cases ~ offset(log(population)) + age * sex + race + smoking + space(1)"
    fit = gv.fit(
        formula,
        folder / "strata.csv",
        space=gv.Areas(folder / "counties.geojson", "county"),
        family="poisson",
    )
    risks = fit.risk().set_index("county")
    assert risks["estimate"].idxmax() == "philadelphia" and risks["ratio"].std() > 2 * risks["estimate"].std()
    for figure in fit.plot.forest(per="iqr"), fit.plot.risk(by="sex", crude=True, graticule=True):
        require_tidy(figure)


def test_dengue_with_lags_and_a_forecast(shared):
    folder = shared / "data/dengue"
    panel = gv.read_table(folder / "panel.csv").query("time > 150")
    formula = (
        "dengue_cases ~ offset(log(population)) + lags(tmin, 6) + s(month, cyclic=True)"
        ' + time(1, model="ar1") + space(1)'
    )
    areas = gv.Areas(folder / "microregions.geojson", "micro_code", name="micro_name")
    fit = gv.fit(
        formula, panel[panel["time"] <= 237], space=areas, time="time", family="nbinom2", integrate=False
    )
    later = panel[panel["time"] > 237]
    forecast = fit.predict(later, interval="observation")
    assert later["dengue_cases"].between(forecast["lower"], forecast["upper"]).mean() > 0.8
    for figure in fit.plot.effect("lags(tmin)"), fit.plot.series(later, log=True), fit.plot.risk([230, 231]):
        require_tidy(figure)


def test_pollock_by_region(shared):
    folder = shared / "data/pollock"
    tows = gv.read_table(folder / "pollock.csv").query("year >= 2019")
    mesh = gv.Mesh(tows, coords=("lon", "lat"), vertices=200)
    formula = "density ~ 0 + factor(year) + space(1) + spacetime(1)"
    fit = gv.fit(formula, tows, space=mesh, time="year", family="tweedie", method="ml")
    cells = pd.read_csv(folder / "grid.csv").assign(
        region=lambda t: np.where(t["lat"] > 60.5, "north", "south")
    )
    grid = gv.repeat_grid(cells, "year", tows["year"])
    surveyed = tows.groupby("year")["density"].mean().to_numpy() * cells["area"].sum()
    np.testing.assert_allclose(fit.index(grid, "area")["estimate"], surveyed, rtol=0.3)
    require_tidy(fit.plot.index(grid, "area", by="region", log=True))
    require_tidy(fit.plot.prediction(grid, 2022, outlines=folder / "survey_area.geojson", graticule=True))
