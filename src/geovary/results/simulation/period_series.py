"""The response in each period, over all places or in one: observed, fitted and forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.design import Design
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError
from geovary.read.columns import find_column, match_column
from geovary.results.model.fitted_model import FittedModel
from geovary.results.model.observed_values import completed_values
from geovary.results.prediction.predictors import predictors
from geovary.results.simulation.sampling import prediction_draws, simulate
from geovary.results.tabulation.grouping import summing

_DRAWS = 1000
# Rows times draws, past which there are fewer draws, though never under _FEWEST.
_WORK, _FEWEST = 20_000_000, 200
_HELD = 10_000_000  # rows times draws in memory at once


def pooling(design: Design) -> str:
    """How the rows of a period are pooled: as a "proportion" of trials, a "total" of counts, or else a "mean"."""
    return "proportion" if design.family.per else "total" if design.family.support.discrete else "mean"


def period_series(
    fit: FittedModel, new: Any, at: pd.DataFrame | None, levels: Sequence[float], seed: Any
) -> list[pd.DataFrame]:
    """A table for each level, with a row for each period that has rows, in order of time.

    `estimate` is the posterior median of the expected value, and `lower` and `upper` bound a new observation. In a
    period with data, they and `observed` pool the same rows: those with a response. `new` gives the rows of other
    periods, where `observed` is its own response if each row has one. `at` keeps the rows of one place.
    """
    design, rng = fit.design, arguments.generator(seed)
    if design.family.categorical or design.family.survival:
        figure = "categories" if design.family.categorical else "survival"
        raise GeovaryError(
            f"Responses of the {design.family.name} family cannot be added up over a period. To compare periods, "
            f"use fit.plot.{figure}(by=...) with their column."
        )
    if design.axis is None:
        raise GeovaryError("A time series needs a model fitted with time=.")
    if design.family.survival or design.family.categorical:
        raise GeovaryError(
            f"A {design.family.name} response cannot be added up over a period. Draw a coefficient over time, "
            "with fit.plot.curve."
        )
    values = completed_values(design, fit.posterior)
    axis, table, here = design.axis, design.table, _in_place(design, design.table, at)
    times = axis.positions(table[axis.column])
    with_data = np.isin(times, times[design.observed & here])
    own = here & (design.observed | ~with_data)
    pieces = []
    if new is not None:
        later = _other_periods(design, new, at, times[with_data])
        own &= ~np.isin(times, axis.positions(later[axis.column]))
        pieces.append((later, _given_response(design, later), False))
    pieces += [(table[own & with_data], values[own & with_data], True)]
    pieces += [(table[own & ~with_data], values[own & ~with_data], False)]
    pooled = [_pooled(fit, *piece, levels, rng) for piece in pieces if len(piece[0])]
    if not pooled:
        raise GeovaryError("The data have no rows in that place. Choose another, or give its rows as new=.")
    return [pd.concat(own).sort_index().reset_index(drop=True) for own in zip(*pooled, strict=True)]


def _in_place(design: Design, table: pd.DataFrame, at: pd.DataFrame | None) -> Array:
    if at is None or design.space is None:
        return np.ones(len(table), bool)
    places = design.space.sites(pd.concat([design.space.frame(at), design.space.frame(table)]))[0]
    return places[1:] == places[0]


def _other_periods(design: Design, new: Any, at: pd.DataFrame | None, with_data: Array) -> pd.DataFrame:
    table, column = design.new_rows(read_rows(new, design.space)), design.axis.column
    table = table.rename(columns={find_column(table.columns, column, "new="): column})
    table = table[_in_place(design, table, at) & ~np.isin(design.axis.positions(table[column]), with_data)]
    if table.empty:
        raise GeovaryError(
            "new= has no rows in a period without data, or none in that place, so there is nothing to forecast. "
            "Give it the later periods, as gv.repeat_grid makes, or leave it out."
        )
    return table


def _given_response(design: Design, table: pd.DataFrame) -> Array:
    column = match_column(table.columns, design.response)
    numeric = column is not None and pd.api.types.is_numeric_dtype(table[column])
    return table[column].to_numpy(float, na_value=np.nan) if numeric else np.full(len(table), np.nan)


def _weights(design: Design, table: pd.DataFrame) -> Array:
    name = design.response_reader.weights
    if name is None:
        return np.ones(len(table))
    return table[find_column(table.columns, name, "new=")].to_numpy(float, na_value=1.0)


def _pooled(
    fit: FittedModel,
    table: pd.DataFrame,
    observed: Array,
    fitted: bool,
    levels: Sequence[float],
    rng: np.random.Generator,
) -> list[pd.DataFrame]:
    axis, count = fit.design.axis, int(np.clip(_WORK // len(table), _FEWEST, _DRAWS))
    times, first, period = np.unique(
        axis.positions(table[axis.column]), return_index=True, return_inverse=True
    )
    weights = _weights(fit.design, table)
    # The noise of a row that counts w times adds up as that of w rows.
    total, noise = (summing(period, own, len(times)) for own in (weights, np.sqrt(weights)))
    trials, batches = predictors(fit, table).required_response().multiplier, []
    for share in np.array_split(np.arange(count), min(count * len(table) // _HELD + 1, count)):
        seed = int(rng.integers(2**32))
        means = (
            prediction_draws(fit, len(share), seed, table, "response", True, None, None).to_numpy() * trials
        )
        scatter = simulate(fit, len(share), seed, table).to_numpy().T - means
        batches.append([means @ total.T, means @ total.T + scatter @ noise.T])
    expected, simulated = np.concatenate(batches, axis=1)
    size = {"total": 1.0, "mean": total.sum(axis=1), "proportion": total @ trials}[pooling(fit.design)]
    size = np.where(size, size, np.nan)
    common = {
        axis.column: table[axis.column].iloc[first].to_numpy(),
        "has_data": fitted,
        "rows": np.bincount(period),
        "observed": total @ observed / size,
        "estimate": np.median(expected, axis=0) / size,
    }
    ends = (np.quantile(simulated, [(1 - level) / 2, (1 + level) / 2], axis=0) / size for level in levels)
    return [pd.DataFrame({**common, "lower": lower, "upper": upper}, times) for lower, upper in ends]
