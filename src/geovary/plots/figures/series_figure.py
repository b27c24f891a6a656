"""A time series of the response: observed, fitted and forecast."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.text.cautions import caution
from geovary.plots.cartography.palette import BLUE, CATEGORIES, FAINT, INK, MUTED
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_views import LEVELS, period_number
from geovary.plots.content.observed_rows import censoring_note
from geovary.plots.drawing.page import WIDTH, Page, add_legend, style_chart
from geovary.plots.figures.curve_figures import time_ticks
from geovary.plots.options import ChartOptions, axes_of, title_of
from geovary.results.model.fitted_model import FittedModel
from geovary.results.simulation.period_series import period_series, pooling
from geovary.translation import commas, sentences, tr

_FORECAST = CATEGORIES[5]


def series_figure(
    fit: FittedModel, new: Any, place: Any, since: Any, log: bool, seed: int, options: ChartOptions
) -> Page:
    design = fit.design
    at, where = (None, "") if place is None else basemap(fit).find(place)
    tables = period_series(fit, new, at, LEVELS, seed)
    periods = tables[0][design.axis.column]
    axis, before, _ = design.axis.extended(periods)
    position = axis.locate(periods)
    start = position[0] if since is None else max(position[0], period_number(fit, since) + before)
    # A period with no rows gets a blank one, so that no line is drawn across it.
    every = np.arange(start, position[-1] + 1)
    tables = [table.set_axis(position).reindex(every) for table in tables]
    x, has_data = axis.coordinates[every], tables[0]["has_data"].eq(True).to_numpy()
    ahead = every > every[has_data].max(initial=-1)

    unit, caption = _words(fit, tables[0], has_data, ahead)
    if charts := axes_of(options, 1):
        page, axes = Page.around(charts, caption, title_of(options, "")), charts[0]
    else:
        page = Page.of(title_of(options, commas([design.response, where])), caption, 3.1, WIDTH)
        axes = page.add_subplot()
    entries = {tr("observed"): _dots(axes, x, tables[0]["observed"].where(has_data), INK)}
    entries[tr("fitted")] = _ribbon(axes, x, tables, ~ahead, BLUE)
    if ahead.any():
        entries[tr("forecast")] = _ribbon(axes, x, tables, ahead, _FORECAST)
    if tables[0]["observed"][~has_data].notna().any():
        entries[tr("observed, not fitted")] = _dots(axes, x, tables[0]["observed"].where(~has_data), "white")
    edges = _edges(x)
    if ahead.any() and has_data.any():
        dashed: dict[str, Any] = {"color": MUTED, "linewidth": 0.7, "linestyle": (0, (4, 2))}
        entries[tr("end of the data")] = axes.axvline(edges[ahead.argmax()], **dashed)
    for first, end in _runs(~has_data & ~ahead):
        entries[tr("no data")] = axes.axvspan(
            edges[first], edges[end], color=FAINT, alpha=0.6, lw=0, zorder=0
        )
    if arguments.flag("log", log):  # it is linear near zero, which counts reach
        positive = tables[0]["estimate"][tables[0]["estimate"] > 0]
        linear = (
            1 if pooling(design) == "total" or positive.empty else 10 ** np.floor(np.log10(positive.min()))
        )
        axes.set_yscale("symlog", linthresh=linear, linscale=0.4)
        shown = tables[1][["observed", "lower", "upper"]]
        low = shown.min(axis=None)
        axes.set_ylim(min(low / 1.3, low * 1.3), 1.3 * max(shown.max(axis=None), linear))
    axes.yaxis.set_major_formatter("{x:,.10g}")
    time_ticks(axes, axis)
    axes.set_xlim(edges[0], edges[-1])
    style_chart(axes, axis.column, unit)
    add_legend(
        axes, entries, loc="lower right", bbox_to_anchor=(1, 1), ncols=6, frameon=False, borderaxespad=0
    )
    return page.finished()


def _words(fit: FittedModel, table: pd.DataFrame, has_data: Array, ahead: Array) -> tuple[str, str]:
    """The label of the values, and the caption."""
    response, rows = fit.design.response, table["rows"].dropna()
    unit = {
        "total": tr("total {response}", response=response),
        "mean": tr("mean {response}", response=response),
        "proportion": tr("proportion of {response}", response=response),
    }[pooling(fit.design)]
    unit = response if rows.max() == 1 and not fit.design.family.per else unit
    return unit, sentences(
        tr(
            "The {quantity} in each period. The line is the median of its expected value, and the dark and light "
            "bands hold a new observation with probability 50% and 95%.",
            quantity=unit,
        ),
        tr("The same rows made the fit, so its closeness to them flatters the model.") if has_data.any() else "",
        tr("The forecast takes the given covariates as known.") if ahead.any() else "",
        tr("Periods pool from {low:,.0f} to {high:,.0f} rows, which can itself move the series.",
           low=rows.min(), high=rows.max()) if rows.min() < rows.max() else "",
        censoring_note(fit),
        caution(fit, ("estimates", "intervals"), "", None),
    )  # fmt: skip


def _dots(axes: Axes, x: pd.Index, values: pd.Series, face: str) -> Any:
    size = float(np.clip(25 / len(x) ** 0.5, 1.6, 3.5))
    return axes.plot(x, values, "o", color=INK, mfc=face, markersize=size, mew=0.5, zorder=4)[0]


def _ribbon(axes: Axes, x: pd.Index, tables: list[pd.DataFrame], rows: Array, colour: str) -> Any:
    """A period with no neighbour to join gets bars."""
    tables = [
        table[["estimate", "lower", "upper"]].where(pd.Series(rows, table.index), axis=0) for table in tables
    ]
    known = np.pad(tables[0]["estimate"].notna(), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    for table, alpha in zip(tables, (0.3, 0.17), strict=True):
        axes.fill_between(x, table["lower"], table["upper"], color=colour, alpha=alpha, linewidth=0)
        axes.vlines(x[alone], table["lower"][alone], table["upper"][alone], colour, alpha=alpha, linewidth=6)
    marks: dict[str, Any] = {"marker": "_", "markevery": alone.tolist(), "mew": 1.4} if alone.any() else {}
    return axes.plot(x, tables[0]["estimate"], color=colour, linewidth=1.2, **marks)[0]


def _edges(x: pd.Index) -> list[Any]:
    """Where each period starts, and the last ends."""
    if len(x) == 1:
        half = pd.Timedelta(days=1) if isinstance(x, pd.DatetimeIndex) else 0.5
        return [x[0] - half, x[0] + half]
    halves = (x[1:] - x[:-1]) / 2
    return [x[0] - halves[0], *(x[:-1] + halves), x[-1] + halves[-1]]


def _runs(marked: Array) -> Array:
    """The first position of each run of marked ones, and the position after its last."""
    return np.flatnonzero(np.diff(np.pad(marked, 1))).reshape(-1, 2)
