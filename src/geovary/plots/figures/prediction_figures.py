"""Predictions as maps, or as a curve over time where the model has no map."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.text import captions
from geovary.assess.text.captions import link_unit
from geovary.domains.key_columns import text_of
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.plots.cartography.map_data import Maps, Panel
from geovary.plots.cartography.palette import MUTED
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_views import (
    LEVELS,
    evenly,
    listed,
    needs_median,
    period_number,
    selection_note,
)
from geovary.plots.drawing.page import Page, style_chart
from geovary.plots.drawing.ticks import log_axis
from geovary.plots.figures.coefficient_maps import MOST_PANELS
from geovary.plots.figures.curve_figures import BANDS, bands, chart_grid, intervals, time_ticks
from geovary.plots.figures.outcome_maps import is_skewed
from geovary.plots.figures.styled_maps import require_chart_options, styled
from geovary.plots.options import MapOptions
from geovary.read.columns import match_column
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.predict import predict
from geovary.translation import commas, sentences, tr


def prediction_figure(fit: FittedModel, new: Any, period: Any, style: MapOptions, **options: Any) -> Page:
    """`options` are those of `Fit.predict`."""
    design = fit.design
    table, times = _chosen_rows(fit, design.table if new is None else read_rows(new, design.space), period)
    if design.space is None and times is not None:
        require_chart_options(style)
        return _curve(fit, table, times, options, style)
    return styled(fit, _maps(fit, table, times, options), style)


def _chosen_rows(fit: FittedModel, table: pd.DataFrame, period: Any) -> tuple[pd.DataFrame, Array | None]:
    """The rows in these periods, and their positions on the time axis. A table with no periods is used in each."""
    axis = fit.design.axis
    if len(table) == 0:
        raise GeovaryError("The table has no rows to draw.")
    if period is not None and axis is None:
        period_number(fit, period)
    column = axis and match_column(table.columns, axis.column)
    if period is None:
        return table, axis.positions(table[column]) if column else None
    periods = listed("period", period)
    if not column:
        column = axis.column
        table = pd.concat([table.assign(**{column: one}) for one in periods], ignore_index=True)
    times, wanted = axis.positions(table[column]), axis.positions(periods)
    if absent := [one for one, position in zip(periods, wanted, strict=True) if position not in times]:
        raise GeovaryError(
            f"The table has no rows in period {listing(absent)}. It has {listing(table[column].unique(), most=12)}."
        )
    return table[np.isin(times, wanted)], times[np.isin(times, wanted)]


def _words(fit: FittedModel, median: bool, options: dict[str, Any]) -> tuple[str, str]:
    """The unit of the values, and the caption."""
    design, scale, part = fit.design, options["scale"], options["part"]
    caption = captions.caption(fit, "prediction", scale=scale, part=part, median=median)
    caption = sentences(caption, "" if options["offset"] else tr("The offset is 0."))
    if options["exclude"] is not None:
        terms = listing(np.atleast_1d(options["exclude"]).tolist())
        caption = sentences(caption, tr("It leaves out {terms}.", terms=terms))
    unit = link_unit(fit, design.family.part_index(part)) if scale == "link" else _subject(fit, part)
    return unit, caption


def _subject(fit: FittedModel, part: Part) -> str:
    """The response's name, or words such as "the sd of y" for a predictor that is no factor of its mean."""
    family, response = fit.design.family, fit.design.response
    index = family.part_index(part)
    return (
        response
        if index is None or family.predictors[index].sign
        else family.predictors[index].subject(response)
    )


def _curve(
    fit: FittedModel, table: pd.DataFrame, times: Array, options: dict[str, Any], style: MapOptions
) -> Page:
    axis = fit.design.axis
    if len(np.unique(times)) < len(times):
        raise GeovaryError(
            "The table has several rows for one period, and a curve can show only one. Give a table with one "
            "row for each period."
        )
    table = table.iloc[np.argsort(times)]
    tables = [predict(fit, table, level=level, **options) for level in LEVELS]
    median = needs_median(fit, tables[0], times)
    unit, caption = _words(fit, median, options)
    labels = table[match_column(table.columns, axis.column)]
    longer, before, _ = axis.extended(labels)
    x, last = longer.coordinates[longer.locate(labels)], np.flatnonzero(axis.observed)[-1]
    ahead = times.max() > last
    caption = sentences(
        caption, BANDS, tr("The dashed line marks the last period with data.") if ahead else ""
    )
    page, (axes,) = chart_grid(
        tr("Prediction: {subject}", subject=_subject(fit, options["part"])), caption, 1, style
    )
    tables = [one.assign(estimate=one["median"]) for one in tables] if median else tables
    (bands if len(x) > 1 else intervals)(axes, x, tables, False)
    if ahead:
        axes.axvline(longer.coordinates[before + last], color=MUTED, linewidth=0.6, linestyle=(0, (4, 2)))
    # The interval of a forecast can span decades, which would flatten all the rest.
    if tables[1]["lower"].min() > 0 and tables[1]["upper"].max() > 20 * tables[0]["estimate"].max():
        log_axis(axes, "y")
    time_ticks(axes, longer)
    style_chart(axes, axis.column, unit)
    return page.finished()


def _maps(fit: FittedModel, table: pd.DataFrame, times: Array | None, options: dict[str, Any]) -> Maps:
    design, when = fit.design, np.zeros(len(table)) if times is None else times
    periods = np.unique(when)
    shown = periods[evenly(len(periods), MOST_PANELS)]
    table, when = table[np.isin(when, shown)], when[np.isin(when, shown)]
    layout, place = basemap(fit).row_layout(table, grid=True)
    if pd.MultiIndex.from_arrays([place, when]).has_duplicates:
        raise GeovaryError(
            "The table has several rows for one place and period, and a map can show only one. "
            "Give a table with one row for each, as gv.repeat_grid makes."
        )
    predicted = predict(fit, table, **options)
    median = needs_median(fit, predicted, None if times is None else when)
    unit, caption = _words(fit, median, options)
    caption = sentences(
        caption, basemap(fit).spread_note, selection_note(len(shown), len(periods), tr("periods"))
    )
    headings = text_of(table[match_column(table.columns, design.axis.column)]) if times is not None else []

    blocks = []
    for whole in _quantities(fit, table, predicted, median, unit, options):
        block = []
        for position in shown:
            rows, values = np.flatnonzero(when == position), np.full(layout.size, np.nan)
            values[place[rows]] = whole.values[rows]
            words = (
                {"title": headings[rows[0]], "label": f"{whole.title}: {whole.label}"}
                if shown[1:].size
                else {}
            )
            block.append(replace(whole, values=values, **words))
        blocks.append(block)
    title = tr("Prediction: {subject}", subject=_subject(fit, options["part"]))
    if len(shown) > 1:
        return Maps(layout, title, caption, blocks, series=True)
    title = commas([title, f"{design.time} {headings[0]}" if headings else ""])
    return Maps(layout, title, caption, [blocks[0] + blocks[1]])


def _quantities(
    fit: FittedModel,
    table: pd.DataFrame,
    predicted: pd.DataFrame,
    median: bool,
    unit: str,
    options: dict[str, Any],
) -> list[Panel]:
    """Panels of every row's value and uncertainty: the mean and sd, or the median and the interval's width."""
    family, column = fit.design.family, "median" if median else "estimate"
    part = family.part_index(options["part"])
    link = family.mean_link if part is None else family.links[part]
    relative = options["scale"] == "response" and link != "identity" and not family.per
    if median:
        title, measure, centre = tr("Predicted median"), tr("width of the 95% interval"), tr("median")
    else:
        title, measure, centre = tr("Predicted mean"), tr("standard deviation"), tr("mean")
    measure = f"{measure} / {centre}" if relative else measure

    def uncertainty(rows: pd.DataFrame) -> Array:
        own = predicted if rows is table else predict(fit, rows, **options)
        spread = own["upper"] - own["lower"] if median else own["sd"]
        return (spread / np.maximum(own[column], 1e-300) if relative else spread).to_numpy()

    values, spread = predicted[column].to_numpy(), basemap(fit).spread(table, uncertainty)
    # Where the value is next to nothing the ratio is huge, and would take the whole scale.
    like = np.minimum(spread, 3 * np.median(spread))
    return [
        Panel(title, values, "fitted", unit, is_skewed(values), values),
        Panel(tr("Uncertainty"), spread, "uncertainty", measure, like=like),
    ]
