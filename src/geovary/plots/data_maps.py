"""Maps of the outcome: observed, fitted, residual, predicted, and as a risk. Each has colours of its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.captions import link_unit
from geovary.domains.areas import Areas
from geovary.domains.points import numbered_points
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError
from geovary.plots.coefficient_maps import MOST_PANELS
from geovary.plots.ground import ground, space_of
from geovary.plots.layout import dots, given_cells, unit_of
from geovary.plots.mapping import map_page, series_page
from geovary.plots.page import Page
from geovary.plots.rows import observed_rows, residuals
from geovary.plots.shapes import Layout, Panel
from geovary.plots.views import evenly, period_number, selection_note, text_of
from geovary.read.columns import match_column
from geovary.results.fit import Fit

_GREY = " Grey marks no data."


def outcome_map(fit: Fit, period: Any, kind: str) -> Page:
    """kind: "observed" or "fitted". The two share the limits of their colours."""
    design, rows = fit.design, observed_rows(fit)
    pool = _Pool.of(fit, period)
    exposure = pool.total(rows.exposure)
    with np.errstate(invalid="ignore"):
        rates = {name: pool.total(getattr(rows, name)) / exposure for name in ("observed", "fitted")}
    label, note = f"mean {design.response}", ""
    if design.family.takes_trials:
        label = f"proportion of {design.response}"
    elif np.ptp(rows.exposure) > 0:
        typical = np.nanmean(rates["fitted"])
        per = 10.0 ** np.ceil(-np.log10(typical)) if 0 < typical < 0.1 else 1.0
        rates = {name: per * values for name, values in rates.items()}
        label = f"{design.response} per {f'{per:,.0f} units' if per > 1 else 'unit'} of exposure"
        note = " It is divided by the exposure, which is exp of the offset."
    like = np.concatenate(list(rates.values()))
    panel = Panel("", rates[kind], kind, label, _skewed(like), like)
    title = f"{'Observed' if kind == 'observed' else 'Fitted mean'}: {design.response}{pool.when}"
    caption = fit.caption("outcome" if kind == "observed" else "fitted") + note + pool.note
    return map_page(pool.layout, title, caption, [[panel]])


def residual_map(fit: Fit, period: Any) -> Page:
    pool, values = _Pool.of(fit, period), residuals(fit)
    with np.errstate(invalid="ignore"):
        scores = pool.total(values) / np.sqrt(pool.total(np.ones(len(values))))
    panel = Panel("", scores, "residual", "quantile residual (standard normal)")
    caption = (
        f"{fit.caption('residual')} A place's residuals are summed and divided by the root of their number."
    )
    return map_page(
        pool.layout, f"Residuals: {fit.design.response}{pool.when}", caption + pool.note, [[panel]]
    )


def prediction_maps(fit: Fit, new: Any, period: Any, scale: str, offset: bool, part: Any) -> Page:
    design = fit.design
    table = design.table if new is None else read_rows(new, space_of(fit))
    column = design.time and match_column(table.columns, design.time)
    when = design.axis.positions(table[column]) if column else np.zeros(len(table))
    periods = np.unique(when)
    if period is not None:
        if design.axis is None:
            period_number(fit, period)
        periods = np.intersect1d(periods, design.axis.positions([period]))
    if len(periods) == 0:
        raise GeovaryError(
            "The table has no rows to draw" + ("." if period is None else f" in period {period!r}.")
        )
    shown = periods[evenly(len(periods), MOST_PANELS)]
    table, when = table[np.isin(when, shown)], when[np.isin(when, shown)]
    predicted = fit.predict(table, scale=scale, offset=offset, part=part)
    layout, place = _places(fit, table, cells=True)
    if pd.MultiIndex.from_arrays([place, when]).has_duplicates:
        raise GeovaryError(
            "The table has several rows for one place and period, and a map can show only one. "
            "Give a table with one row for each, as gv.repeat_grid makes."
        )
    estimate, sd = predicted["estimate"].to_numpy(), predicted["sd"].to_numpy()
    relative = (
        scale == "response" and set(design.family.links) != {"identity"} and not design.family.takes_trials
    )
    spread = sd / np.maximum(estimate, 1e-300) if relative else sd
    # Where the mean is next to nothing the ratio is huge, and would take the whole scale.
    like = {"fitted": estimate, "uncertainty": np.minimum(spread, 3 * np.median(spread))}
    unit = design.response if scale == "response" else link_unit(fit, design.family.part_index(part))
    blocks = []
    for name, values, scheme, label in (
        ("Predicted mean", estimate, "fitted", unit),
        ("Uncertainty", spread, "uncertainty", "standard deviation" + " / mean" * relative),
    ):
        block = []
        for position in shown:
            rows, on_map = np.flatnonzero(when == position), np.full(layout.size, np.nan)
            on_map[place[rows]] = values[rows]
            heading = text_of(table[column].iloc[rows[:1]])[0] if column else ""
            words = (name, label) if len(shown) == 1 else (heading, f"{name}: {label}")
            block.append(
                Panel(
                    words[0], on_map, scheme, words[1], scheme == "fitted" and _skewed(values), like[scheme]
                )
            )
        blocks.append(block)
    title = f"Prediction: {design.response}"
    caption = fit.caption("prediction", scale=scale, part=part) + selection_note(
        len(shown), len(periods), "periods"
    )
    caption += "" if offset else " The offset is 0."
    if len(shown) > 1:
        return series_page(layout, title, caption, blocks)
    return map_page(
        layout, title + (f", {design.time} {heading}" if column else ""), caption, [blocks[0] + blocks[1]]
    )


def risk_maps(fit: Fit, period: Any, threshold: float) -> Page:
    table, when = fit.risk(threshold, average="time" if period is None else None), ""
    if period is not None:
        number, axis = period_number(fit, period), fit.design.axis
        table, when = table.iloc[number :: axis.size], f", {axis.column} {text_of(axis.labels)[number]}"
    panels = [
        Panel("Relative risk", table["estimate"].to_numpy(), "risk", "ratio to the reference rate", log=True),
        Panel(
            "Evidence",
            table["p_exceed"].to_numpy(),
            "probability",
            f"probability of exceeding {threshold:g} (%)",
        ),
    ]
    title = f"Relative risk: {fit.design.response}{when}"
    return map_page(ground(fit)[0], title, fit.caption("risk", threshold=threshold), [panels])


@dataclass(frozen=True)
class _Pool:
    """Adds up the observed rows of one period, or of all, by place."""

    layout: Layout
    rows: Array
    place: Array
    when: str

    @classmethod
    def of(cls, fit: Fit, period: Any) -> "_Pool":
        table, axis = observed_rows(fit).table, fit.design.axis
        rows, when = np.arange(len(table)), "" if axis is None else ", all periods together"
        if period is not None:
            number = period_number(fit, period)
            rows = np.flatnonzero(axis.locate(table[axis.column]) == number)
            when = f", {axis.column} {text_of(axis.labels)[number]}"
        if len(rows) == 0:
            raise GeovaryError(
                f"No {fit.design.response!r} was observed in period {period!r}. Choose another."
            )
        layout, place = _places(fit, table.iloc[rows], cells=False)
        return cls(layout, rows, place, when)

    @property
    def note(self) -> str:
        return _GREY if len(np.unique(self.place)) < self.layout.size else ""

    def total(self, values: Array) -> Array:
        return np.bincount(self.place, values[self.rows], self.layout.size)


def _places(fit: Fit, table: pd.DataFrame, cells: bool) -> tuple[Layout, Array]:
    space = space_of(fit)
    if isinstance(space, Areas):
        return ground(fit)[0], space.locate(space.column(table))
    points, place = numbered_points(space.planar(table))
    return given_cells(points, unit_of(space)) if cells else dots(points, unit=unit_of(space)), place


def _skewed(values: Array) -> bool:
    """Whether a linear scale would leave nearly every place the same colour."""
    positive = values[values > 0]
    if len(positive) < 10 or (values < 0).any():
        return False
    return bool(np.quantile(positive, 0.995) > 8 * np.median(positive))
