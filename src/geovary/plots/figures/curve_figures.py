"""Curves with 50% and 95% bands: over time, along a covariate, and of an index."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from geovary.assess.text import captions
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.palette import BLUE, INK, MUTED
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import joint_caption
from geovary.plots.content.coefficient_views import (
    LEVELS,
    CoefficientView,
    needs_median,
    selection_note,
    some_of,
    varying,
    views_of,
)
from geovary.plots.drawing.page import WIDTH, Page, add_legend, style_chart
from geovary.plots.figures.coefficient_maps import MOST_PANELS
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear
from geovary.results.totals.abundance import index

BANDS = " The dark band is the 50% interval and the light one the 95% interval."


def time_curves(views: list[CoefficientView], place: Any, deviation: bool) -> Page:
    """Each coefficient over time, at one place or averaged over space."""
    fit, shown = views[0].fit, some_of(views, MOST_PANELS)
    spatial = any(view.coefficient.over_space for view in shown)
    at, where = (None, ", averaged over space" * spatial) if place is None else basemap(fit).find(place)
    average = "space" if place is None and spatial else None
    caption = joint_caption(shown, average=average, deviation=deviation) + BANDS
    page, charts = chart_grid(
        f"{'Deviation' if deviation else 'Coefficient'} over time{where}",
        caption + selection_note(len(shown), len(views), "curves"),
        len(shown),
    )
    for axes, view in zip(charts, shown, strict=True):
        linear = view.linear(at if view.coefficient.over_space else None, average, deviation)
        over_time(axes, fit, linear, zero=deviation or view.signed)
        style_chart(axes, str(fit.design.time), view.unit, view.title)
    return page.finished()


def place_profile(fit: FittedModel, place: Any) -> Page:
    """Every varying coefficient at one place, against its average over space."""
    at, where = basemap(fit).find(place)
    views = [view for coefficient in varying(fit) for view in views_of(fit, coefficient)]
    if not views:
        raise GeovaryError("No coefficient of this model varies, so every place is alike. Use fit.fixed().")
    shown = views[:MOST_PANELS]
    caption = joint_caption(shown) + BANDS + " The dashed line is the average over space."
    page, charts = chart_grid(
        f"Coefficients{where}", caption + selection_note(len(shown), len(views), "curves"), len(shown)
    )
    for axes, view in zip(charts, shown, strict=True):
        linear = view.linear(at if view.coefficient.over_space else None)
        overall = view.linear(None, "space")
        average = overall.matrix @ overall.posterior.estimate
        dashed: dict[str, Any] = {"color": INK, "linestyle": (0, (4, 2)), "linewidth": 0.9}
        if view.coefficient.over_time:
            x = over_time(axes, fit, linear, zero=view.signed)
            axes.plot(x, average, **dashed)
        else:
            intervals(axes, np.zeros(1), linear.tables(LEVELS), zero=view.signed)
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


def index_curve(fit: FittedModel, grid: Any, area: Any, **options: Any) -> Page:
    tables = [index(fit, grid, area, level=level, **options) for level in LEVELS]
    axis = fit.design.axis
    times = axis.positions(tables[0][axis.column]) if axis is not None and axis.column in tables[0] else None
    if median := needs_median(fit, tables[0], times):
        tables = [table.assign(estimate=table["median"]) for table in tables]
    caption = captions.caption(fit, "index", median=median) + BANDS.replace("band", "bar")
    page, (axes,) = chart_grid(f"Index: total {fit.design.response}", caption, 1)
    if times is not None:
        longer = axis.extended(tables[0][axis.column])[0]
        x = longer.coordinates[longer.locate(tables[0][axis.column])]
        axes.plot(x, tables[0]["estimate"], color=BLUE, linewidth=0.6, alpha=0.5)
        intervals(axes, x, tables, zero=False)
        time_ticks(axes, longer)
    else:
        intervals(axes, np.arange(len(tables[0])), tables, zero=False)
        axes.set_xticks([])
    axes.set_ylim(bottom=min(0, tables[1]["lower"].min()))
    axes.yaxis.set_major_formatter("{x:,.10g}")
    style_chart(axes, str(fit.design.time or ""), f"{fit.design.response} × area")
    return page.finished()


def chart_grid(title: str, caption: str, count: int) -> tuple[Page, list[Axes]]:
    rows = -(-count // 3)
    columns = -(-count // rows)
    page = Page.of(title, caption, 2.9 if count == 1 else 2.2 * rows, 5.2 if count == 1 else WIDTH)
    return page, [page.add_subplot(rows, columns, place + 1) for place in range(count)]


def over_time(axes: Axes, fit: FittedModel, linear: Linear, zero: bool) -> pd.Index:
    """Draws a quantity over time with its bands, and returns the x coordinate of each row."""
    axis, tables = fit.design.axis, linear.tables(LEVELS)
    periods = axis.locate(linear.keys[axis.column])
    x = axis.coordinates[periods]
    (bands if len(x) > 1 else intervals)(axes, x, tables, zero)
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
            add_legend(axes, {"no data": marks})
    time_ticks(axes, axis)
    return x


def bands(axes: Axes, x: Any, tables: list[pd.DataFrame], zero: bool) -> None:
    for table, alpha in zip(tables, (0.28, 0.15), strict=True):
        axes.fill_between(x, table["lower"], table["upper"], color=BLUE, alpha=alpha, linewidth=0)
    axes.plot(x, tables[0]["estimate"], color=BLUE, linewidth=1.4)
    _zero_line(axes, zero)


def intervals(axes: Axes, x: Any, tables: list[pd.DataFrame], zero: bool) -> None:
    for table, alpha in zip(tables, (0.5, 0.25), strict=True):
        axes.vlines(x, table["lower"], table["upper"], color=BLUE, alpha=alpha, linewidth=5)
    axes.plot(x, tables[0]["estimate"], "o", color=BLUE, markersize=4)
    _zero_line(axes, zero)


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


def _zero_line(axes: Axes, wanted: bool) -> None:
    if wanted:
        axes.axhline(0, color=MUTED, linewidth=0.6, zorder=0)
