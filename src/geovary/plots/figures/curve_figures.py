"""Curves with 50% and 95% bands: over time, or along a covariate."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.palette import BLUE, INK, MUTED
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import joint_caption
from geovary.plots.content.coefficient_views import (
    LEVELS,
    CoefficientView,
    selection_note,
    some_of,
    varying,
    views_of,
)
from geovary.plots.drawing.page import WIDTH, Page, add_legend, style_chart
from geovary.plots.drawing.ticks import log_axis
from geovary.plots.figures.coefficient_maps import MOST_PANELS
from geovary.plots.options import ChartOptions, axes_of, title_of
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear
from geovary.translation import commas, sentences, tr

BANDS = tr("The dark band is the 50% interval and the light one the 95% interval.")
BARS = tr("The dark bar is the 50% interval and the light one the 95% interval.")


def time_curves(views: list[CoefficientView], place: Any, deviation: bool, options: ChartOptions) -> Page:
    """Each coefficient over time, at one place or averaged over space."""
    fit, shown = views[0].fit, some_of(views, MOST_PANELS)
    spatial = any(view.coefficient.over_space for view in shown)
    at, where = (
        (None, tr("averaged over space") if spatial else "") if place is None else basemap(fit).find(place)
    )
    average = "space" if place is None and spatial else None
    caption = sentences(
        joint_caption(shown, average=average, deviation=deviation),
        BANDS,
        selection_note(len(shown), len(views), tr("curves")),
    )
    title = commas([tr("Deviation over time") if deviation else tr("Coefficient over time"), where])
    page, charts = chart_grid(title, caption, len(shown), options)
    for axes, view in zip(charts, shown, strict=True):
        linear = view.linear(at if view.coefficient.over_space else None, average, deviation)
        over_time(axes, fit, linear, zero=deviation or view.signed, ratio=view.ratio)
        style_chart(axes, str(fit.design.time), view.unit_of(deviation), view.title)
    return page.finished()


def place_profile(fit: FittedModel, place: Any, ratio: bool | None, options: ChartOptions) -> Page:
    """Every varying coefficient at one place, against its average over space."""
    at, where = basemap(fit).find(place)
    views = [view.shown(ratio) for coefficient in varying(fit) for view in views_of(fit, coefficient)]
    if not views:
        raise GeovaryError("No coefficient of this model varies, so every place is alike. Use fit.fixed().")
    shown = views[:MOST_PANELS]
    caption = sentences(
        joint_caption(shown),
        BANDS,
        tr("The dashed line is the average over space."),
        selection_note(len(shown), len(views), tr("curves")),
    )
    page, charts = chart_grid(tr("Coefficients of {place}", place=where), caption, len(shown), options)
    for axes, view in zip(charts, shown, strict=True):
        linear = view.linear(at if view.coefficient.over_space else None)
        overall = view.linear(None, "space")
        average = overall.matrix @ overall.posterior.estimate
        average = np.exp(average) if view.ratio else average
        dashed: dict[str, Any] = {"color": INK, "linestyle": (0, (4, 2)), "linewidth": 0.9}
        if view.coefficient.over_time:
            x = over_time(axes, fit, linear, zero=view.signed, ratio=view.ratio)
            axes.plot(x, average, **dashed)
        else:
            intervals(axes, np.zeros(1), view.tables(linear), zero=view.signed, ratio=view.ratio)
            axes.axhline(average[0], **dashed)
            axes.set(xlim=(-1, 1), xticks=[])
        first = next(
            other for other, peer in zip(charts, shown, strict=True) if peer.coefficient is view.coefficient
        )
        if first is not axes:
            axes.sharey(first)
            axes.autoscale(axis="y")
        style_chart(axes, str(fit.design.time) if view.coefficient.over_time else "", view.unit, view.title)
    return page.finished()


def chart_grid(
    title: str, caption: str, count: int, options: ChartOptions | None = None
) -> tuple[Page, list[Axes]]:
    options = options or {}
    if charts := axes_of(options, count):
        return Page.around(charts, caption, title_of(options, "")), charts
    rows = -(-count // 3)
    columns = -(-count // rows)
    height, width = (2.9, 5.2) if count == 1 else (2.2 * rows, WIDTH)
    page = Page.of(title_of(options, title), caption, height, width)
    return page, [page.add_subplot(rows, columns, place + 1) for place in range(count)]


def over_time(axes: Axes, fit: FittedModel, linear: Linear, zero: bool, ratio: bool = False) -> pd.Index:
    """Draws a quantity over time with its bands, and returns the x coordinate of each row."""
    axis, tables = fit.design.axis, linear.tables(LEVELS, ratio=ratio)
    periods = axis.locate(linear.keys[axis.column])
    x = axis.coordinates[periods]
    (bands if len(x) > 1 else intervals)(axes, x, tables, zero, ratio)
    if axis.size <= 40:
        for observed, face in ((True, BLUE), (False, "white")):
            rows = axis.observed[periods] == observed
            style: dict[str, Any] = {
                "color": BLUE,
                "markerfacecolor": face,
                "markersize": 3,
                "markeredgewidth": 0.7,
            }
            (marks,) = axes.plot(x[rows], tables[0]["estimate"][rows], "o", **style)
        if not axis.observed[periods].all():
            add_legend(axes, {tr("no data"): marks})
    time_ticks(axes, axis)
    return x


def bands(axes: Axes, x: Any, tables: list[pd.DataFrame], zero: bool, ratio: bool = False) -> None:
    for table, alpha in zip(tables, (0.28, 0.15), strict=True):
        axes.fill_between(x, table["lower"], table["upper"], color=BLUE, alpha=alpha, linewidth=0)
    axes.plot(x, tables[0]["estimate"], color=BLUE, linewidth=1.4)
    _scale(axes, zero, ratio)


def intervals(
    axes: Axes, x: Any, tables: list[pd.DataFrame], zero: bool, ratio: bool = False, width: float = 5
) -> None:
    for table, alpha in zip(tables, (0.5, 0.25), strict=True):
        axes.vlines(x, table["lower"], table["upper"], color=BLUE, alpha=alpha, linewidth=width)
    axes.plot(x, tables[0]["estimate"], "o", color=BLUE, markersize=max(0.8 * width, 2))
    _scale(axes, zero, ratio)


def time_ticks(axes: Axes, axis: Any) -> None:
    """Sets the ticks of a time axis. Periods that are not plain numbers or dates keep the user's labels."""
    x, labels = axis.coordinates, text_of(axis.labels)
    if isinstance(x, pd.DatetimeIndex) and axis.size > 4:
        locator = AutoDateLocator(minticks=3, maxticks=6)
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, show_offset=True))
    elif labels == text_of(x) and axis.size > 6:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=x.dtype.kind == "i", steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:.10g}")
    else:
        stride = -(-axis.size // max(2, 32 // (max(map(len, labels)) + 1)))
        axes.set_xticks(x[::stride], labels[::stride])


def _scale(axes: Axes, zero: bool, ratio: bool) -> None:
    """`zero` draws the line of no effect, which for ratios is at 1 on a logarithmic axis."""
    if ratio:
        log_axis(axes, "y")
    if zero:
        axes.axhline(int(ratio), color=MUTED, linewidth=0.6, zorder=0)
