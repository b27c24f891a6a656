"""An index over time, whole or by group."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from geovary import arguments
from geovary.assess.text import captions
from geovary.errors import GeovaryError
from geovary.plots.cartography.palette import BLUE
from geovary.plots.content.coefficient_views import LEVELS, needs_median
from geovary.plots.content.term_pieces import split_rows
from geovary.plots.drawing.page import Page, style_chart
from geovary.plots.drawing.ticks import log_axis
from geovary.plots.figures.curve_figures import BARS, chart_grid, intervals, time_ticks
from geovary.plots.options import ChartOptions
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.summary_columns import keys_of
from geovary.results.totals.abundance import index
from geovary.translation import sentences, tr

_MOST_GROUPS = 24


def index_figure(
    fit: FittedModel, grid: Any, area: Any, log: bool, style: ChartOptions, **options: Any
) -> Page:
    """A chart for each group, or with no time axis one chart of them all. `options` are those of `Fit.index`."""
    tables = [index(fit, grid, area, level=level, **options) for level in LEVELS]
    axis, keys = fit.design.axis, keys_of(tables[0])
    times = axis.positions(keys[axis.column]) if axis is not None and axis.column in keys else None
    if median := needs_median(fit, tables[0], times):
        tables = [table.assign(estimate=table["median"]) for table in tables]
    if arguments.flag("log", log) and (tables[0]["estimate"] <= 0).any():
        raise GeovaryError("Some totals are zero or negative, which a log axis cannot show. Leave out log=.")
    labels, rows = zip(*split_rows(keys.drop(columns=[] if times is None else axis.column)), strict=True)
    if len(labels) > _MOST_GROUPS:
        raise GeovaryError(
            f"A figure has room for {_MOST_GROUPS} groups, not {len(labels)}. Use fit.index(by=)."
        )
    caption = sentences(
        captions.caption(fit, "index", median=median),
        BARS,
        tr("The axis is logarithmic.") if log else "",
    )
    title = tr("Index: total {response}", response=fit.design.response)
    page, charts = chart_grid(title, caption, 1 if times is None else len(labels), style)
    for number, axes in enumerate(charts):
        own = tables if times is None else [table.iloc[rows[number]] for table in tables]
        if times is None:
            intervals(axes, np.concatenate(rows).argsort(), own, zero=False)
            axes.set_xticks(range(len(labels)), labels)
        else:
            _over_time(axes, axis, own, narrow=len(charts) > 1)
        if log:
            log_axis(axes, "y")
        else:
            axes.set_ylim(bottom=min(0, own[1]["lower"].min()))
            axes.yaxis.set_major_formatter("{x:,.10g}")
        unit = tr("{response} × area", response=fit.design.response)
        style_chart(axes, str(fit.design.time or ""), unit, "" if times is None else labels[number])
    return page.finished()


def _over_time(axes: Axes, axis: Any, tables: list[pd.DataFrame], narrow: bool) -> None:
    periods = tables[0][axis.column]
    longer = axis.extended(periods)[0]
    x = longer.coordinates[longer.locate(periods)]
    axes.plot(x, tables[0]["estimate"], color=BLUE, linewidth=0.6, alpha=0.5)
    intervals(axes, x, tables, zero=False, width=float(np.clip((60 if narrow else 170) / len(x), 1, 5)))
    time_ticks(axes, longer)
