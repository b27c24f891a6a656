"""Figures of predictions and risks show the numbers of their tables, and say which."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.saved_by_010 import panel, squares

import geovary as gv

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@cache
def fitted(terms):
    table = panel().assign(region=lambda t: t.area // 8, disease=lambda t: np.where(t.when % 2, "a", "b"))
    formula, time = f"cases ~ offset(log(people)) + {terms}", None if "disease" in terms else "when"
    return gv.fit(formula, table, space=squares(), time=time, family="poisson", integrate=False)


def mapped(figure):
    return [axes.collections[0].get_array().filled(np.nan) for axes in figure.axes if not axes.axison]


def grid(periods):
    return gv.repeat_grid(pd.DataFrame({"area": range(16), "people": 100}), "when", periods)


@pytest.mark.parametrize("rows", [grid([2001, 2002, 2004]), grid([2001]).drop(columns="when")])
def test_a_list_of_periods_gives_a_map_of_each(rows):
    fit = fitted("space(1) + time(1)")
    figure = fit.plot.prediction(rows, [2001, 2004])
    assert_allclose(np.concatenate(mapped(figure)[:2]), fit.predict(grid([2001, 2004]))["estimate"])
    assert "median" not in figure.caption


def test_a_period_that_the_table_lacks_is_named():
    with pytest.raises(gv.GeovaryError, match="no rows in period 2003"):
        fitted("space(1) + time(1)").plot.prediction(grid([2001, 2002]), [2001, 2003])


def test_a_forecast_shows_medians_in_every_period():
    fit, rows = fitted("space(1) + time(1)"), grid([2004, 2009])
    figure = fit.plot.prediction(rows)
    assert_allclose(np.concatenate(mapped(figure)[:2]), fit.predict(rows)["median"])
    index = fit.plot.index(rows)
    assert_allclose(index.axes[0].lines[0].get_ydata(), fit.index(rows)["median"])
    assert "median" in figure.caption and "median" in index.caption


def test_a_forecast_with_no_map_is_a_curve_of_medians():
    rng, weeks = np.random.default_rng(0), pd.DataFrame({"week": range(44)})
    table = weeks.head(30).assign(cases=lambda t: rng.poisson(np.exp(4 + 1.5 * np.sin(t.week / 3))))
    fit = gv.fit('cases ~ time(1, model="rw2")', table, time="week", family="poisson")
    figure = fit.plot.prediction(weeks[::-1])
    figure.draw_without_rendering()
    assert_allclose(figure.axes[0].lines[0].get_ydata(), fit.predict(weeks)["median"])


def test_a_prediction_can_leave_out_a_term():
    fit, rows = fitted("space(1) + time(1)"), grid([2002])
    figure = fit.plot.prediction(rows, exclude="time")
    assert_allclose(mapped(figure)[0], fit.predict(rows, exclude="time")["estimate"])
    assert "leaves out 'time'" in figure.caption


@pytest.mark.parametrize("reference", [None, 0.05])
def test_a_map_of_risk_states_its_reference(reference):
    fit = fitted("space(1) + time(1)")
    figure, table = fit.plot.risk(2002, reference=reference), fit.risk(reference=reference)
    assert_allclose(np.exp(mapped(figure)[0]), table.query("when == 2002")["estimate"])
    assert table["relative_to"][0] in figure.caption
    assert table["relative_to"][0] in " ".join(figure.axes[1].get_xlabel().split())


def test_an_area_shows_the_risk_of_its_region():
    fit = fitted("space(1) + time(1)")
    risks = fit.risk(average="time", by="region")["estimate"]
    assert_allclose(np.exp(mapped(fit.plot.risk(by="region"))[0]), risks.repeat(8))


def test_diseases_with_a_map_each_are_drawn_and_exported_apart(tmp_path):
    fit = fitted("disease + space(0 + disease)")
    table = fit.risk(by="disease")
    for values, (_, rows) in zip(mapped(fit.plot.risk())[::2], table.groupby("disease"), strict=True):
        assert_allclose(np.exp(values), rows["estimate"])
    assert len(mapped(fit.plot.risk(by=[]))) == 2
    fit.export(tmp_path)
    written = pd.read_csv(tmp_path / "risk_by_level.csv")
    assert_allclose(written["estimate"], table["estimate"])
    assert written["relative_to"].tolist() == table["relative_to"].tolist()


def test_a_rate_is_called_one_though_every_exposure_is_the_same():
    table = panel().assign(people=500)
    fit = gv.fit("cases ~ offset(log(people))", table, space=squares(), family="poisson")
    figure = fit.plot.observed()
    assert figure.axes[1].get_xlabel() == "cases per 100 units of exposure"
    assert_allclose(mapped(figure)[0], table.groupby("area")["cases"].mean() / 5)
