"""Intervals in rank order, and the shares of importance."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from geovary.assess.text import captions
from geovary.assess.variation.importance import importance
from geovary.plots.cartography.palette import BLUE, INK, MUTED, RED
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import joint_caption, period_words
from geovary.plots.content.coefficient_views import CoefficientView, selection_note
from geovary.plots.content.importance_bars import part_styles, share_rows
from geovary.plots.drawing.page import SMALL, Page, add_legend, shortened, style_chart
from geovary.plots.drawing.ticks import log_axis
from geovary.plots.figures.curve_figures import BARS, chart_grid
from geovary.plots.options import ChartOptions, title_of
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import commas, sentences, tr

_MOST_NAMED = 90
_MOST_DRAWN = 4000
_MOST_SHARES = 30


def ranked_figure(views: list[CoefficientView], period: Any, deviation: bool, options: ChartOptions) -> Page:
    fit, shown = views[0].fit, views[:6]
    when, average = period_words(shown, period)
    coloured = (
        tr("Coloured intervals exclude 1.") if shown[0].ratio else tr("Coloured intervals exclude zero.")
    )
    caption = sentences(
        joint_caption(shown, average=average, deviation=deviation),
        BARS,
        coloured if deviation or shown[0].signed else "",
        tr("The order itself is uncertain."),
        selection_note(len(shown), len(views), tr("coefficients")),
    )
    labels = basemap(fit).names()
    title = commas([tr("Deviations in rank order") if deviation else tr("Coefficients in rank order"), when])
    if len(shown) == 1 and 0 < len(labels) <= _MOST_NAMED and options.get("ax") is None:
        page = Page.of(title_of(options, title), caption, 0.9 + 0.105 * len(labels), 5.6)
        charts = [page.add_subplot()]
    else:
        page, charts = chart_grid(title, caption, len(shown), options)
    for axes, view in zip(charts, shown, strict=True):
        linear = view.in_period(period, deviation=deviation)
        tables, own = (
            view.tables(linear),
            [labels[place] for place in basemap(fit).positions(linear.keys) if labels],
        )
        named = _MOST_NAMED if len(shown) == 1 else 0
        caterpillar(
            axes,
            tables,
            own,
            view.unit_of(deviation),
            view.title,
            named,
            deviation or view.signed,
            view.ratio,
        )
    return page.finished()


def caterpillar(
    axes: Axes,
    tables: list[pd.DataFrame],
    labels: list[str],
    unit: str,
    title: str,
    most_named: int,
    signed: bool = True,
    ratio: bool = False,
) -> None:
    """Horizontal 50% and 95% intervals in the order of their estimates, labelled if there are few enough."""
    order = np.argsort(tables[0]["estimate"].to_numpy(), kind="stable")
    rank = np.arange(1, len(order) + 1)[:: len(order) // _MOST_DRAWN + 1]
    inner, outer = (table.iloc[order[rank - 1]] for table in tables)
    side = np.select([outer["lower"] > int(ratio), outer["upper"] < int(ratio)], [RED, BLUE], MUTED)
    colours = side.tolist() if signed else MUTED
    width = float(np.clip(200 / len(rank), 0.25, 3))
    for table, alpha in ((outer, 0.3), (inner, 0.6)):
        axes.hlines(rank, table["lower"], table["upper"], colors=colours, linewidth=width, alpha=alpha)
    axes.plot(inner["estimate"], rank, "o", color=INK, markersize=max(width, 0.8), markeredgewidth=0)
    if ratio:
        log_axis(axes, "x")
    if signed:
        axes.axvline(int(ratio), color=INK, linewidth=0.6)
    axes.set_ylim(0.3 - 0.005 * len(order), 1.005 * len(order) + 0.7)
    named = 0 < len(labels) <= most_named
    style_chart(axes, unit, "" if named else tr("rank"), title)
    if named:
        axes.set_yticks(rank, [shortened(labels[position], 36) for position in order])
        axes.tick_params(axis="y", labelsize=SMALL - 1, length=0)


def importance_figure(fit: FittedModel, level: float, **options: Any) -> Page:
    every = share_rows(importance(fit, level=level, **options))
    rows = every[:_MOST_SHARES]
    caption = captions.caption(fit, "importance", level=level, stvpi=False)
    caption = sentences(caption, selection_note(len(rows), len(every), tr("shares")))
    page = Page.of(
        tr("Importance: shares of the variance of {response}", response=fit.design.response),
        caption,
        0.95 + 0.3 * len(rows),
        6.2,
    )
    axes, entries, styles = page.add_subplot(), {}, part_styles(rows)
    for y, row in enumerate(rows):
        left = 0.0
        for part, share in row.parts.items():
            label, colour = styles[part]
            entries[label] = axes.barh(y, share, 0.62, left, color=colour, linewidth=0)
            left += share
        axes.plot([row.lower, row.upper], [y, y], "|-", color=INK, linewidth=0.8, markersize=4)
        place = (max(row.upper, row.estimate), y)
        axes.annotate(
            f"{row.estimate:.1%}", place, (4, 0), textcoords="offset points", va="center", fontsize=SMALL
        )
    axes.set_yticks(range(len(rows)), [shortened(row.label, 36) for row in rows])
    axes.set(xlim=(0, 1.12 * max(max(row.upper, row.estimate) for row in rows)), ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    style_chart(axes, tr("share of the variance"))
    axes.tick_params(axis="y", length=0)
    ordered = {label: entries[label] for label, _ in styles.values()}
    add_legend(
        axes, ordered, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, borderaxespad=0
    )
    return page.finished()
