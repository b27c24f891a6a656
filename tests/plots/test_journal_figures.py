"""Forest plots, time series, ratios and indices by group show the numbers of their tables."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support.saved_models import counties, panel, tows

import geovary as gv
from geovary.plots.drawing.ticks import ratio_ticks
from geovary.plots.figures.forest_figure import interval_text

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@cache
def counts(terms="g + space(1 + x) + time(1)", method="bayes"):
    formula, areas = f"cases ~ offset(log(pop)) + {terms}", gv.Areas(counties(), id="id")
    options = {"integrate": False} if method == "bayes" else {}
    return gv.fit(formula, panel(), space=areas, time="year", family="poisson", method=method, **options)


def mapped(figure):
    return [axes.collections[0].get_array().filled(np.nan) for axes in figure.axes if not axes.axison]


def lines(figure):
    """The lines that the legend names."""
    legend, axes = figure.axes[0].get_legend(), figure.axes[0]
    return [text.get_text() for text in legend.get_texts()], axes.lines


def test_a_forest_plot_has_ratios_levels_and_references():
    fit = counts()
    axes, table = fit.plot.forest(per=10).axes[0], fit.fixed(per=10, ratio=True).iloc[1:]
    texts = [text.get_text() for text in axes.texts]
    assert texts[:3] == ["g", "a", "1 (reference)"] and "x, per 10 units" in texts
    bars = [line.get_xdata() for line in axes.lines[1:] if len(line.get_xdata()) == 2]
    assert_allclose(bars, table[["lower", "upper"]])
    assert (axes.get_xscale(), axes.get_xlabel()) == ("log", "rate ratio")
    assert interval_text(*table.iloc[0][["estimate", "lower", "upper"]]) in texts


def test_a_forest_plot_of_chosen_terms_on_the_link_scale():
    fit = counts()
    axes = fit.plot.forest("x", ratio=False, level=0.8).axes[0]
    assert_allclose(
        axes.lines[1].get_xdata(), fit.fixed(level=0.8).iloc[-1][["lower", "upper"]].astype(float)
    )
    with pytest.raises(gv.GeovaryError, match="no fixed effect 'z'"):
        fit.plot.forest("z")


def test_each_part_of_a_delta_model_has_its_own_ratio():
    fit = gv.fit("catch ~ x", tows(), family="delta_gamma", method="ml")
    assert [axes.get_xlabel() for axes in fit.plot.forest().axes] == ["odds ratio", "ratio of means"]


@pytest.mark.parametrize(
    ("values", "text"),
    [((1.0049, 1.0012, 1.0087), "1.0049 (1.0012 to 1.0087)"), ((-12.34, -40.2, 15.5), "−12 (−40 to 16)")],
)
def test_an_interval_has_the_digits_that_its_width_needs(values, text):
    assert interval_text(*values) == text


@pytest.mark.parametrize("ends", [(0.97, 1.02), (0.4, 2.6), (0.9, 700), (1e-30, 1e30), (3e7, 9e7)])
def test_a_log_scale_has_a_few_round_ticks(ends):
    ticks = ratio_ticks(*ends)
    assert 3 <= len(ticks) <= 8 and ends[0] * 0.999 <= ticks.min() and ticks.max() <= ends[1] * 1.001
    assert np.isclose(ticks, 1).any() == (ends[0] < 1)


def test_a_map_speaks_of_ratios_per_any_amount():
    fit = counts()
    figure = fit.plot.map("x", per=10)
    assert_allclose(np.exp(mapped(figure)[0]), fit.coef("x", per=10, ratio=True)["estimate"])
    assert figure.axes[1].get_xlabel() == "rate ratio per 10 units"
    assert "log rate" not in figure.caption and "log rate" in fit.plot.map("x", ratio=False).caption
    chance = fit.coef("x", ratio=True, threshold=1.3)["p_above"]
    assert_allclose(mapped(fit.plot.sign("x", threshold=1.3, ratio=True))[0], chance)


def test_every_slope_is_mapped():
    table = panel().assign(**{f"z{k}": np.random.default_rng(k).normal(size=104) for k in range(10)})
    terms = " + ".join(f"z{k}" for k in range(10))
    areas = gv.Areas(counties(), id="id")
    fit = gv.fit(f'x ~ space(0 + {terms}, model="besag", sd=0.2)', table, space=areas, method="ml")
    titles = [axes.get_title("left") for axes in fit.plot.slopes().axes]
    assert [title for title in titles if "Slope" in title] == [f"Slope of z{k}" for k in range(10)]


def test_a_spline_is_read_against_its_reference_or_on_the_response_scale():
    fit = counts("s(x)", "reml")
    for options in {"reference": 1.0, "ratio": True}, {"scale": "response"}:
        line = fit.plot.effect("s(x)", **options).axes[0].lines[0]
        table = fit.effect("s(x)", at={"x": line.get_xdata()}, **options)
        assert_allclose(line.get_ydata(), table["estimate"])
    assert "against x = 1" in fit.plot.effect("s(x)", reference=1).caption


def test_crude_ratios_are_centred_on_one():
    table = panel().groupby("id", as_index=False)[["cases", "pop"]].sum().assign(E=lambda t: t["pop"] / 25)
    fit = gv.fit(
        "cases ~ expected(E) + space(1)", table, space=gv.Areas(counties(), id="id"), family="poisson"
    )
    for figure in fit.plot.observed(), fit.plot.risk(crude=True):
        assert_allclose(np.exp(mapped(figure)[0]), table["cases"] / table["E"])
        assert figure.axes[0].collections[0].norm(0.0) == pytest.approx(0.5)


def test_risk_is_mapped_in_each_period():
    fit = counts()
    table = fit.risk().pivot(index="year", columns="id", values="estimate")
    assert_allclose(np.exp(mapped(fit.plot.risk("each"))[:5]), table)
    assert_allclose(np.exp(mapped(fit.plot.risk([2002, 2005]))[:2]), table.loc[[2002, 2005]])


def test_a_series_shows_the_data_the_gap_and_the_forecast():
    fit = counts()
    later = gv.repeat_grid(panel().query("year == 2005").drop(columns="cases"), "year", [2006, 2007])
    figure = fit.plot.series(later)
    names, (observed, fitted, forecast, end) = lines(figure)
    assert names == ["observed", "fitted", "forecast", "end of the data", "no data"]
    totals = panel().groupby("year")["cases"].sum().reindex(range(2001, 2008))
    assert_allclose(observed.get_ydata(), totals)
    means = (fit.predict()["estimate"].groupby(panel()["year"]).sum()).reindex(range(2001, 2008))
    assert_allclose(fitted.get_ydata(), means, rtol=0.005)
    assert np.isfinite(forecast.get_ydata()).tolist() == [False] * 5 + [True] * 2
    (gap,) = figure.axes[0].patches
    assert (end.get_xdata()[0], gap.get_x(), gap.get_width()) == (2005.5, 2003.5, 1)


def test_the_band_of_a_series_is_that_of_a_new_total():
    table = pd.DataFrame(
        {"week": np.repeat(np.arange(300), 4), "cases": np.random.default_rng(0).poisson(25, 1200)}
    )
    fit = gv.fit("cases ~ 1", table, time="week", family="poisson")
    band = pd.DataFrame(fit.plot.series().axes[0].collections[2].get_paths()[0].vertices).groupby(0)[1]
    exact = stats.poisson.ppf([0.025, 0.975], 4 * table["cases"].mean())
    assert_allclose([band.min().mean(), band.max().mean()], exact, atol=0.7)


def test_a_series_pools_the_same_rows_in_the_data_and_the_fit():
    table = panel().assign(ill=lambda t: t["cases"].where((t["id"] > "006") | (t["year"] != 2002)))
    areas = gv.Areas(counties(), id="id")
    fit = gv.fit("ill ~ factor(year)", table, space=areas, time="year", family="binomial", trials="pop")
    figure = fit.plot.series()
    observed, fitted = (line.get_ydata()[[0, 1, 2, 4]] for line in figure.axes[0].lines)
    seen = table.dropna().groupby("year")[["ill", "pop"]].sum()
    assert_allclose(observed, seen["ill"] / seen["pop"])
    assert_allclose(fitted, observed, rtol=0.01)
    assert "from 14 to 26 rows" in figure.caption
    one = fit.plot.series(place="São 001", since=2002)
    assert lines(one)[0] == ["observed", "fitted", "no data"] and one.axes[0].get_xlim() == (2001.5, 2005.5)


def test_in_a_series_a_weight_of_two_is_the_row_given_twice():
    table = panel().assign(w=np.where(panel()["x"] > 0, 2, 1))
    weighted = gv.fit("cases ~ x", table, time="year", family="poisson", weights="w").plot.series()
    repeated = gv.fit("cases ~ x", table.loc[table.index.repeat(table["w"])], time="year", family="poisson")
    ours, theirs = weighted.axes[0], repeated.plot.series().axes[0]
    assert_allclose(ours.lines[0].get_ydata(), theirs.lines[0].get_ydata())
    widths = [np.ptp(axes.collections[3].get_segments()[0][:, 1]) for axes in (ours, theirs)]
    assert widths[0] == pytest.approx(widths[1], rel=0.12)


def test_a_series_refuses_what_it_cannot_draw():
    with pytest.raises(gv.GeovaryError, match="nothing to forecast"):
        counts().plot.series(panel())
    with pytest.raises(gv.GeovaryError, match="needs a model fitted with time="):
        gv.fit("cases ~ x", panel()).plot.series()


def test_an_index_has_a_chart_for_each_group_and_a_log_axis():
    fit, grid = counts(method="ml"), panel().drop_duplicates(["id", "year"]).assign(x=0.0, g="a")
    grid["side"] = np.where(grid["id"] > "006", "east", "west")
    figure, table = fit.plot.index(grid, by="side", log=True), fit.index(grid, by="side")
    for axes, (side, own) in zip(figure.axes, table.groupby("side"), strict=True):
        assert (axes.get_title("left"), axes.get_yscale()) == (f"side = {side}", "log")
        assert_allclose(axes.lines[0].get_ydata(), own["estimate"])
