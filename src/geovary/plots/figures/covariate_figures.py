"""The table of `Fit.effect` as a figure: curves along a covariate, a surface over two, or intervals by level."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from geovary.assess.text import captions
from geovary.assess.text.cautions import caution
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.palette import MUTED
from geovary.plots.content.coefficient_panels import value_panels
from geovary.plots.content.coefficient_views import LEVELS, as_ratio, evenly, selection_note, some_of
from geovary.plots.content.term_pieces import split_rows
from geovary.plots.drawing.map_pages import surface_page
from geovary.plots.drawing.page import Page, style_chart
from geovary.plots.figures.coefficient_maps import MOST_PANELS
from geovary.plots.figures.curve_figures import BANDS, BARS, bands, chart_grid
from geovary.plots.figures.rank_figures import caterpillar
from geovary.plots.options import ChartOptions, title_of
from geovary.results.effects.effect_table import effect_table
from geovary.results.effects.references import in_words
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.summary_columns import keys_of
from geovary.translation import sentences, tr

_SURFACE_SIDE = 70


class Curve(NamedTuple):
    """A term in one predictor. along: the covariate of its curve, or the two of its surface."""

    term: str
    part: int | None
    along: tuple[str, ...]


class _Chart(NamedTuple):
    """tables: one for each of LEVELS, as `Fit.effect` gives them."""

    curve: Curve
    title: str
    ratio: bool
    tables: list[pd.DataFrame]

    @property
    def attrs(self) -> dict[Any, Any]:
        return self.tables[0].attrs

    @property
    def signed(self) -> bool:
        return self.attrs["measure"] != "mean"


def covariate_figure(fit: FittedModel, curves: list[Curve], style: ChartOptions, **options: Any) -> Page:
    name = ", ".join(dict.fromkeys(curve.term for curve in curves))
    title = tr("Term: {name}", name=name)
    if len(curves[0].along) == 2:
        return _surface(fit, curves[0], title, style, options)
    every = [
        chart for curve in curves for chart in _charts(fit, curve, None, LEVELS, options, len(curves) == 1)
    ]
    shown = some_of(every, MOST_PANELS)
    caption = sentences(
        _caption(fit, name, shown, options),
        BANDS if curves[0].along else BARS,
        selection_note(len(shown), len(every), tr("curves")),
    )
    page, grid = chart_grid(title, caption, len(shown), style)
    for axes, chart in zip(grid, shown, strict=True):
        _draw(axes, fit, chart, chart.title if shown[1:] else "")
    return page.finished()


def _charts(
    fit: FittedModel, curve: Curve, at: Any, levels: Any, options: dict[str, Any], alone: bool = True
) -> list[_Chart]:
    """One for each level of whatever else the curve depends on. If it is `alone`, its levels are title enough."""
    design, ratio = fit.design, options["ratio"]
    if options["scale"] == "link":
        ratio = as_ratio(design, curve.part or 0, ratio)
    options = options | {"ratio": bool(ratio), "at": at, "part": curve.part}
    tables = [effect_table(fit, curve.term, level=level, **options) for level in levels]
    keys = keys_of(tables[0])
    if (
        at is None
        and keys.shape[1] == len(curve.along) == 1
        and keys.dtypes.iloc[0].kind == "f"
        and len(keys) < 40
    ):
        # Straight lines between a few values would put corners in a smooth curve.
        finer = np.union1d(keys.iloc[:, 0], np.linspace(keys.min(axis=None), keys.max(axis=None), 80))
        return _charts(fit, curve, pd.DataFrame({curve.along[0]: finer}), levels, options, alone)
    label = curve.term if curve.part is None else design.family.labelled(curve.part, curve.term)
    return [
        _Chart(
            curve,
            ", ".join(filter(None, ["" if where and alone else label, where])),
            bool(ratio),
            [t.iloc[rows] for t in tables],
        )
        for where, rows in split_rows(keys.drop(columns=list(curve.along or keys.columns)))
    ]


def _unit(fit: FittedModel, chart: _Chart) -> str:
    part, response = chart.curve.part, captions.outcome_name(fit)
    if chart.attrs["measure"] == "mean":
        return tr("expected {response}", response=response)
    if chart.attrs["measure"] == "difference of means":
        return tr("difference in expected {response}", response=response)
    if chart.attrs["measure"] == "ratio of means":
        return tr("ratio of expected {response}", response=response)
    return captions.effect_unit(fit, part, chart.ratio)


def _caption(fit: FittedModel, name: str, charts: list[_Chart], options: dict[str, Any]) -> str:
    first = charts[0]
    references = dict.fromkeys(in_words(c.attrs["reference"]) for c in charts if c.attrs["reference"])
    against = tr("Each value is against {values}.", values="; ".join(references)) if references else ""
    if options["scale"] == "link":
        return sentences(
            captions.caption(fit, "effect", name, part=first.curve.part, ratio=first.ratio), against
        )
    return sentences(
        tr("The {quantity}, at offset 0, as {name} changes.", quantity=_unit(fit, first), name=name),
        tr("It is averaged over the rows of the data.")
        if options["others"] == "averaged"
        else tr("Other numeric covariates are held at their means, and all other terms at their average."),
        against,
        tr("It shows association, not cause."),
        caution(fit, ("estimates", "intervals"), name, first.curve.part),
    )


def _draw(axes: Axes, fit: FittedModel, chart: _Chart, title: str) -> None:
    keys, unit = keys_of(chart.tables[0]), _unit(fit, chart)
    if not chart.curve.along:
        labels = [", ".join(row) for row in zip(*(text_of(keys[c]) for c in keys), strict=True)]
        caterpillar(axes, chart.tables, labels, unit, title, 20, chart.signed, chart.ratio)
        return
    (column,) = chart.curve.along
    bands(axes, keys[column], chart.tables, chart.signed, chart.ratio)
    if column in (chart.attrs["reference"] or {}):
        axes.axvline(chart.attrs["reference"][column], color=MUTED, linewidth=0.6, linestyle=(0, (4, 2)))
    add_rug(axes, fit.design.table[column])
    style_chart(axes, column, unit, title)


def add_rug(axes: Axes, values: Any) -> None:
    """Marks along the x axis where the data are."""
    seen = np.unique(values)
    seen = seen[evenly(len(seen), 400)]
    style: dict[str, Any] = {"color": MUTED, "markersize": 4, "markeredgewidth": 0.4}
    axes.plot(seen, np.full(len(seen), 0.015), "|", transform=axes.get_xaxis_transform(), **style)


def _surface(
    fit: FittedModel, curve: Curve, title: str, style: ChartOptions, options: dict[str, Any]
) -> Page:
    if style.get("ax") is not None:
        raise GeovaryError(
            "A surface is drawn on a page of its own. Leave out ax=, or draw from fit.effect()."
        )
    data = fit.design.table[list(curve.along)]
    x, y = (np.linspace(v.min(), v.max(), _SURFACE_SIDE) for v in data.to_numpy(float).T)
    at = pd.DataFrame(dict(zip(curve.along, (axis.ravel() for axis in np.meshgrid(x, y)), strict=True)))
    every = _charts(fit, curve, None, LEVELS[1:], options)
    if (
        others := keys_of(every[0].tables[0])
        .columns.intersection(fit.design.table.columns)
        .difference(at.columns)
        .tolist()
    ):
        at = at.merge(every[0].tables[0][others].iloc[:1], how="cross")
    chart = _charts(fit, curve, at, LEVELS[1:], options)[0]
    table = chart.tables[0]
    if chart.ratio:
        table = pd.DataFrame({"estimate": np.log(table["estimate"]), "sd": table["sd"] / table["estimate"]})
    scheme = "coefficient" if chart.signed else "fitted"
    panels = value_panels(table, chart.title, scheme, _unit(fit, chart), chart.ratio)
    caption = sentences(
        _caption(fit, curve.term, [chart], options),
        selection_note(1, len(every), tr("surfaces")),
        tr("The dots are the data."),
    )
    return surface_page(x, y, data, title_of(style, title), caption, panels)
