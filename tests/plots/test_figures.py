import io
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.stats import mannwhitneyu
from support.shown import COVARIATE, NAMES, YEARS, fitted, panel, survey

import geovary as gv

# A missing glyph and a layout that does not fit are warnings.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def mapped(figure):
    """The values on each map of a figure."""
    maps = [axes for axes in figure.axes if not axes.axison and axes.collections]
    return [axes.collections[0].get_array().filled(np.nan) for axes in maps]


def texts(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def grid():
    lon, lat = np.meshgrid(np.linspace(10.2, 11.8, 12), np.linspace(55.1, 55.9, 8))
    return gv.repeat_grid(pd.DataFrame({"lon": lon.ravel(), "lat": lat.ravel(), "x": 0.0}), "year", YEARS)


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("counts", lambda plot: plot.slopes()),
        ("counts", lambda plot: plot.sign("x", 2003, threshold=0.2)),
        ("counts", lambda plot: plot.area("0003")),
        ("counts", lambda plot: plot.risk(2002)),
        ("counts", lambda plot: plot.residuals()),
        ("counts", lambda plot: plot.fit()),
        ("counts", lambda plot: plot.effect("time(x)")),
        ("edges", lambda plot: plot.map("Intercept", deviation=True)),
        ("edges", lambda plot: plot.neighbours()),
        ("edges", lambda plot: plot.area(3)),
        ("edges", lambda plot: plot.effect("space(x)")),
        ("spacetime", lambda plot: plot.panels(periods=[2001, 2004])),
        ("strata", lambda plot: plot.effect("time")),
        ("phases", lambda plot: plot.panels()),
        ("factor", lambda plot: plot.panels("gear")),
        ("sampled", lambda plot: plot.map()),
        ("mesh", lambda plot: plot.mesh()),
        ("mesh", lambda plot: plot.residual_map()),
        ("mesh", lambda plot: plot.ranked()),
        ("delta", lambda plot: plot.map()),
        ("delta", lambda plot: plot.roc()),
        ("delta", lambda plot: plot.importance()),
        ("delta", lambda plot: plot.prediction(grid())),
        ("delta", lambda plot: plot.curve(place=(11, 55.5))),
        ("no space", lambda plot: plot.effect("(1 | id)")),
        ("no space", lambda plot: plot.curve()),
        ("plain", lambda plot: plot.importance()),
    ],
)
def test_every_figure_draws_and_carries_its_caption(kind, draw):
    settings = dict(matplotlib.rcParams)
    figure = draw(fitted(kind).plot)
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert isinstance(figure, Figure)
    assert len(figure.caption) > 60
    assert figure.get_supxlabel().split() == figure.caption.split()
    assert dict(matplotlib.rcParams) == settings
    assert "matplotlib.pyplot" not in sys.modules or not sys.modules["matplotlib.pyplot"].get_fignums()


@pytest.mark.parametrize("options", [{"period": 2003}, {}, {"deviation": True}])
def test_a_coefficient_map_shows_coef_with_its_uncertainty_and_is_centred_on_zero(options):
    fit = fitted("counts")
    figure = fit.plot.map("x", **options)
    where = {"at": {"year": 2003}} if "period" in options else {"average": "time", **options}
    table = fit.coef("x", **where)
    np.testing.assert_allclose(mapped(figure), table[["estimate", "sd", "p_positive"]].T)
    colours = figure.axes[0].collections[0]
    assert colours.norm(0) == pytest.approx(0.5)
    # The shape drawn for an id is that area's own.
    outline = panel()[0].set_index("id").geometry[table["id"][7]]
    assert colours.get_paths()[7].contains_point(outline.centroid.coords[0])


def test_panels_share_one_scale_and_keep_periods_in_order():
    fit = fitted("counts")
    figure = fit.plot.panels("x")
    np.testing.assert_allclose(
        mapped(figure)[:4], fit.coef("x").pivot(index="year", columns="id")["estimate"]
    )
    assert len({axes.collections[0].get_clim() for axes in figure.axes[:4]}) == 1


def test_a_map_on_a_mesh_shows_the_coefficient_at_each_cell():
    fit = fitted("mesh")
    image = fit.plot.map("x").axes[0].images[0]
    values, (west, east, south, _) = image.get_array(), image.get_extent()
    row, column = np.argwhere(~values.mask)[::500].T
    centres = (np.column_stack([column, row]) + 0.5) * (east - west) / values.shape[1] + [west, south]
    expected = fit.coef("x", at=fit.design.space.unproject(centres))["estimate"]
    assert image.origin == "lower"
    np.testing.assert_allclose(values[row, column], expected, atol=1e-6)


def test_an_area_whose_stratum_is_unknown_is_left_blank():
    fit = fitted("strata")
    values = mapped(fit.plot.map("x", 2002))[0]
    np.testing.assert_allclose(values, [*fit.coef("x", at={"year": 2002})["estimate"], np.nan])


def test_counts_are_mapped_as_rates_and_no_data_is_not_zero():
    table = panel()[1].query("year == 2002").groupby("id")[["cases", "people"]].sum()
    figure = fitted("counts").plot.observed(2002)
    np.testing.assert_allclose(mapped(figure)[0], [*(1000 * table["cases"] / table["people"]), np.nan])
    assert "per 1,000 units" in texts(figure)


def test_the_four_kinds_of_map_differ_in_title_and_colours():
    plot = fitted("counts").plot
    figures = {
        "Observed": plot.observed(),
        "Fitted": plot.fitted(),
        "Residual": plot.residual_map(),
        "Coefficient": plot.map(),
    }
    assert all(figure.get_suptitle().startswith(word) for word, figure in figures.items())
    ramps = [figure.axes[0].collections[0].cmap(np.linspace(0, 1, 9)) for figure in figures.values()]
    assert min(np.abs(a - b).mean() for a, b in combinations(ramps, 2)) > 0.08


def band_edges(axes):
    edges = [pd.DataFrame(band.get_paths()[0].vertices).groupby(0)[1] for band in axes.collections[:2]]
    return [np.column_stack([edge.min(), edge.max()]) for edge in edges]


def test_curves_have_50_and_95_percent_bands():
    counts, smooth = fitted("counts"), fitted("no space")
    curve, spline = counts.plot.curve("x", "São João").axes[0], smooth.plot.effect().axes[0]
    for level, drawn, bent in zip((0.5, 0.95), band_edges(curve), band_edges(spline), strict=True):
        np.testing.assert_allclose(
            drawn, counts.coef("x", at={"id": 3}, ratio=True, level=level)[["lower", "upper"]]
        )
        np.testing.assert_allclose(bent, smooth.effect("s(z)", level=level)[["lower", "upper"]])


def test_ranked_intervals_keep_each_name_with_its_estimate():
    fit = fitted("counts")
    axes, table = (
        fit.plot.ranked("x").axes[0],
        fit.coef("x", average="time", ratio=True).sort_values("estimate"),
    )
    assert [label.get_text()[-5:-1] for label in axes.get_yticklabels()] == table["id"].tolist()
    np.testing.assert_allclose(axes.lines[0].get_xdata(), table["estimate"])


def test_the_area_under_the_roc_curve_is_the_rank_statistic():
    fit, ill = fitted("factor"), panel()[1]["ill"]
    chance = fit.predict()["estimate"]
    area = mannwhitneyu(chance[ill], chance[~ill]).statistic / (ill.sum() * (~ill).sum())
    assert f"curve: {area:.3f}" in texts(fit.plot.roc())


def test_the_index_and_prediction_figures_show_their_tables():
    fit = fitted("delta")
    np.testing.assert_allclose(
        fit.plot.index(grid(), 2).axes[0].lines[0].get_ydata(), fit.index(grid(), 2)["estimate"]
    )
    shown = mapped(fit.plot.prediction(grid(), 2004))[0]
    np.testing.assert_allclose(np.sort(shown), np.sort(fit.predict(grid().query("year == 2004"))["estimate"]))


@pytest.mark.parametrize("format", ["png", "svg", "pdf"])
def test_names_stay_text_in_any_script(format):
    plot = fitted("names").plot
    for figure, names in (
        (plot.ranked(), NAMES),
        (plot.map(), [COVARIATE]),
        (plot.area(NAMES[4]), NAMES[4:5]),
    ):
        image = io.BytesIO()
        figure.savefig(image, format=format, dpi=40)
        assert all(name in " ".join(texts(figure).split()) for name in names)
        if format == "svg":
            assert image.getvalue().count(b"</svg>") - image.getvalue().count(b"<!-- </svg>") == 1


def test_a_figure_shows_in_a_notebook_and_can_drop_its_caption():
    figure = fitted("plain").plot.fit().without_caption()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.caption not in texts(figure)


@pytest.mark.parametrize(
    ("kind", "draw", "message"),
    [
        ("counts", lambda plot: plot.map("income"), "income"),
        ("counts", lambda plot: plot.map("x", 1999), "1999.*2001 to 2004"),
        ("counts", lambda plot: plot.map("x", [2001, 2002]), "one period"),
        ("counts", lambda plot: plot.area("Atlantis"), "Atlantis"),
        ("counts", lambda plot: plot.observed(2003), "observed in period 2003"),
        ("counts", lambda plot: plot.roc(), "binomial"),
        ("counts", lambda plot: plot.mesh(), "gv.Mesh"),
        ("counts", lambda plot: plot.prediction(), "several rows"),
        ("factor", lambda plot: plot.map("x"), "'x' does not vary over space.*'gear'"),
        ("edges", lambda plot: plot.map("x", 2001), "no time column"),
        ("edges", lambda plot: plot.curve("x"), "does not vary over time"),
        ("mesh", lambda plot: plot.area((50, 50)), "off the mesh"),
        ("delta", lambda plot: plot.prediction(survey(), 2003), "no rows"),
        ("plain", lambda plot: plot.map(), "No coefficient"),
        ("plain", lambda plot: plot.observed(), "space="),
        ("plain", lambda plot: plot.effect(), "only fixed effects"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(kind, draw, message):
    with pytest.raises(gv.GeovaryError, match=message):
        draw(fitted(kind).plot)


@pytest.mark.parametrize(
    ("part", "unit"),
    [
        (None, "log mean of catch,"),
        ("presence", "log odds of catch being above zero,"),
        ("positive", "log mean of catch where it is above zero,"),
    ],
)
def test_a_two_part_prediction_on_the_link_scale_names_its_unit(part, unit):
    assert unit in fitted("delta").plot.prediction(grid(), 2004, scale="link", part=part).caption
