"""Predictions as maps, or as a curve over time where the model has no map."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.text import captions
from geovary.assess.text.captions import link_unit
from geovary.assess.text.outcome_captions import probability_name
from geovary.domains.key_columns import text_of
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
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.outcomes import outcomes_of, predict_outcomes
from geovary.results.prediction.survival import middle_time
from geovary.translation import commas, sentences, tr


def prediction_figure(fit: FittedModel, new: Any, period: Any, style: MapOptions, **options: Any) -> Page:
    """`options` are those of `Fit.predict`."""
    design = fit.design
    table, times = _chosen_rows(fit, design.table if new is None else fit.model.with_lags(new), period)
    each = _each_outcome(fit, options)
    subject = _subject(fit, each[0]) if len(each) == 1 else probability_name(design)
    if design.space is None and times is not None:
        require_chart_options(style)
        return _curves(fit, table, times, each, subject, style)
    first, *others = (_maps(fit, table, times, own, subject) for own in each)
    if others:
        # A row of maps for each category or time. Over several periods there is room only for the estimates.
        rows = [maps.rows[0] for maps in (first, *others)]
        first = first._replace(rows=rows)
    return styled(fit, first, style)


def _each_outcome(fit: FittedModel, options: dict[str, Any]) -> list[dict[str, Any]]:
    """The options of each prediction to draw: one, or else one for each category or time, or each of their parts."""
    family, whole = fit.design.family, options["scale"] == "response" and options["part"] is None
    if family.survival and whole and options["times"] is None:
        options = options | {"times": middle_time(fit.design.latent.response)}
    if outcomes := outcomes_of(fit, options["category"], options["times"], whole):
        if len(outcomes.labels) > MOST_PANELS:
            raise GeovaryError(
                tr(
                    "The figure has room for {most_panels}. Choose some with category= or times=.",
                    most_panels=MOST_PANELS,
                )
            )
        return [
            options | {"times" if family.survival else "category": one} for one in outcomes.labels.tolist()
        ]
    if family.categorical and options["part"] is None and len(family.parts) > 1:
        raise GeovaryError(
            tr(
                "Each category has its own predictor. Choose one with part=: {parts}.",
                parts=listing(family.parts),
            )
        )
    return [options]


def _is_probability(options: dict[str, Any]) -> bool:
    return options["category"] is not None or options["times"] is not None


def _chosen_rows(fit: FittedModel, table: pd.DataFrame, period: Any) -> tuple[pd.DataFrame, Array | None]:
    """The rows in these periods, and their positions on the time axis. A table with no periods is used in each."""
    axis = fit.design.axis
    if len(table) == 0:
        raise GeovaryError(tr("The table has no rows to draw."))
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
            tr(
                "The table has no rows in period {absent}. It has {table}.",
                absent=listing(absent),
                table=listing(table[column].unique(), most=12),
            )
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
    unit = link_unit(fit, design.family.part_index(part)) if scale == "link" else _subject(fit, options)
    return unit, caption


def _subject(fit: FittedModel, options: dict[str, Any]) -> str:
    """The response's name, or words such as "the sd of y" for a predictor that is no factor of its mean."""
    if _is_probability(options):
        return probability_name(fit.design, options["category"], options["times"])
    family, response = fit.design.family, fit.design.response
    index = family.part_index(options["part"])
    return (
        response
        if index is None or family.predictors[index].sign
        else family.predictors[index].subject(response)
    )


def _curves(
    fit: FittedModel,
    table: pd.DataFrame,
    times: Array,
    each: list[dict[str, Any]],
    subject: str,
    style: MapOptions,
) -> Page:
    axis = fit.design.axis
    if len(np.unique(times)) < len(times):
        raise GeovaryError(
            tr(
                "The table has several rows for one period, and a curve can show only one. Give a table "
                "with one row for each period."
            )
        )
    table = table.iloc[np.argsort(times)]
    predicted = [[predict_outcomes(fit, table, level=level, **own) for level in LEVELS] for own in each]
    median = needs_median(fit, predicted[0][0], times)
    caption = _words(fit, median, each[0])[1]
    labels = table[match_column(table.columns, axis.column)]
    longer, before, _ = axis.extended(labels)
    x, last = longer.coordinates[longer.locate(labels)], np.flatnonzero(axis.observed)[-1]
    ahead = times.max() > last
    caption = sentences(
        caption, BANDS, tr("The dashed line marks the last period with data.") if ahead else ""
    )
    page, charts = chart_grid(tr("Prediction: {subject}", subject=subject), caption, len(each), style)
    for axes, tables, options in zip(charts, predicted, each, strict=True):
        shown = [one.assign(estimate=one["median"]) for one in tables] if median else tables
        (bands if len(x) > 1 else intervals)(axes, x, shown, False)
        if ahead:
            axes.axvline(longer.coordinates[before + last], color=MUTED, linewidth=0.6, linestyle=(0, (4, 2)))
        # The interval of a forecast can span decades, which would flatten all the rest.
        if shown[1]["lower"].min() > 0 and shown[1]["upper"].max() > 20 * shown[0]["estimate"].max():
            log_axis(axes, "y")
        time_ticks(axes, longer)
        style_chart(axes, axis.column, _words(fit, median, options)[0])
    return page.finished()


def _maps(
    fit: FittedModel, table: pd.DataFrame, times: Array | None, options: dict[str, Any], subject: str
) -> Maps:
    design, when = fit.design, np.zeros(len(table)) if times is None else times
    periods = np.unique(when)
    shown = periods[evenly(len(periods), MOST_PANELS)]
    table, when = table[np.isin(when, shown)], when[np.isin(when, shown)]
    layout, place = basemap(fit).row_layout(table, grid=True)
    if pd.MultiIndex.from_arrays([place, when]).has_duplicates:
        raise GeovaryError(
            tr(
                "The table has several rows for one place and period, and a map can show only one. Give a "
                "table with one row for each, as gv.repeat_grid makes."
            )
        )
    predicted = predict_outcomes(fit, table, **options)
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
    title = tr("Prediction: {subject}", subject=subject)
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
    relative = (
        options["scale"] == "response" and link != "identity" and not (family.per or _is_probability(options))
    )
    if median:
        title, measure, centre = tr("Predicted median"), tr("width of the 95% interval"), tr("median")
    else:
        title, measure, centre = tr("Predicted mean"), tr("standard deviation"), tr("mean")
    measure = f"{measure} / {centre}" if relative else measure

    def uncertainty(rows: pd.DataFrame) -> Array:
        own = predicted if rows is table else predict_outcomes(fit, rows, **options)
        spread = own["upper"] - own["lower"] if median else own["sd"]
        return (spread / np.maximum(own[column], 1e-300) if relative else spread).to_numpy()

    values, spread = predicted[column].to_numpy(), basemap(fit).spread(table, uncertainty)
    # Where the value is next to nothing the ratio is huge, and would take the whole scale.
    like = np.minimum(spread, 3 * np.median(spread))
    return [
        Panel(title, values, "fitted", unit, is_skewed(values), values),
        Panel(tr("Uncertainty"), spread, "uncertainty", measure, like=like),
    ]
