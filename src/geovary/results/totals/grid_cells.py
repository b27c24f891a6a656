"""The cells of a grid that a total is taken over: their periods and areas, and the faults that a grid can have."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column, match_column
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.predictors import PredictionRows, predictors, used_columns
from geovary.results.tabulation.grouping import groups
from geovary.translation import clauses, commas, joined, sentences, tr


@dataclass(frozen=True, eq=False)
class Grid:
    """A checked grid of cells.

    rows: the cells' predictors at offset 0. areas: the area of each cell.
    keys: a row for each total, with its period and its levels of `by=`. period: the total that each cell is in.
    """

    rows: PredictionRows
    keys: pd.DataFrame
    period: Array
    areas: Array


def read_grid(fit: FittedModel, grid: Any, area: Any, by: Any, cell: Any, exclude: Any) -> Grid:
    design = fit.design
    if grid is None:
        raise GeovaryError(
            tr("Give a grid: a table with one row per cell and period. gv.repeat_grid makes one.")
        )
    rows = predictors(fit, grid, offset=False, exclude=exclude, noise=False)
    table = rows.given
    if design.time and match_column(table.columns, design.time) is None:
        raise GeovaryError(
            tr(
                "The grid has no column {time!r}. Give it a row per cell and period, with "
                "gv.repeat_grid(grid, {time!r}, periods).",
                time=design.time,
            )
        )
    labels = _columns(
        table, [*design.time_columns, *([] if by is None else arguments.names("by", by, "stratum"))]
    )
    given = labels
    if design.time:
        # Periods go in the order of time, not of the alphabet, and two spellings of one are one.
        positions = rows.design.axis.positions(labels.iloc[:, 0])
        labels = labels.copy()
        labels.isetitem(0, positions)
    period = groups(labels, ordered=True)[1]
    keys = given.iloc[np.unique(period, return_index=True)[1]].reset_index(drop=True)
    areas = _areas(table, area)
    if np.any(empty := np.bincount(period, areas) == 0):
        raise GeovaryError(
            tr(
                "Every cell has area 0 for {totals}. Check area=.",
                totals=listing(keys[empty].to_dict("records")),
            )
        )
    _require_whole(rows, labels, period, cell)
    return Grid(rows, keys, period, areas)


def _columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    found = pd.DataFrame(table[list(dict.fromkeys(find_column(table.columns, n, "the grid") for n in names))])
    if found.isna().any(axis=None):
        raise GeovaryError(
            tr(
                "The grid has missing values in {columns}. Fill them.",
                columns=listing(found.columns[found.isna().any()]),
            )
        )
    return found


def _require_whole(rows: PredictionRows, labels: pd.DataFrame, period: Array, cell: Any) -> None:
    """Refuses a grid in which a total would count a cell twice, or whose periods cover different cells."""
    design, table = rows.design, rows.given
    if cell is not None:
        named = _columns(table, arguments.names("cell", cell, "cell_id"))
    else:
        keys = rows.keys
        named = keys[[name for name in design.place_columns if name in keys.columns]]
    # An area can hold many cells, and without coordinates only all its columns tell one cell from another.
    exact = cell is not None or (
        named.shape[1] > 0 and design.space is not None and not design.space.discrete
    )
    place = groups(_one_longitude(named, getattr(design.space, "longitude", None)))[1]
    marks = pd.DataFrame({"place": place, "period": period}) if exact else _hashable(table)
    if (repeats := marks.duplicated().to_numpy()).any():
        where = rows_of(table, repeats)
        if exact:
            repeated = tr(
                "An earlier row has the same {columns} as {rows}.", columns=listing(named.columns), rows=where
            )
        else:
            repeated = tr("An earlier row has every value in common with {rows}.", rows=where)
        advice = tr(
            'Drop the repeats. If they are separate years or strata, name that column, as by="year". If they are '
            'parts of one total, name the columns that tell them apart, as cell=["X", "Y", "age"], or number the '
            "cells in a column and name that."
        )
        raise GeovaryError(
            sentences(tr("The grid repeats cells, which a total would count twice."), repeated, advice)
        )

    modelled = {
        match_column(labels.columns, name) for name in used_columns(design, rows.left_out, offset=False)
    }
    layers = list(labels.columns[: len(design.time_columns)])
    for name in labels.columns[len(layers) :]:
        # A factor of the model that gives the same cell several levels repeats the grid, as the period does.
        if exact and name in modelled and name not in named.columns:
            within = place * len(table) + groups(labels[layers])[1]
            layers += [name] * bool(labels[name].groupby(within).nunique().max() > 1)
    _require_same_cells(table, layers, groups(labels[layers])[1], place)


def _one_longitude(cells: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """The cells with one number for each meridian, since -180 and 180 are the same place."""
    if name is None or name not in cells:
        return cells
    return cells.assign(**{name: (cells[name].astype(float) % 360).round(9) % 360})


def _require_same_cells(table: pd.DataFrame, names: list[str], layer: Array, place: Array) -> None:
    layers = int(layer.max()) + 1
    pairs, counts = np.unique(place * layers + layer, return_counts=True)
    most = np.zeros(place.max() + 1, np.int64)
    np.maximum.at(most, pairs // layers, counts)
    sizes = np.bincount(layer)
    if (short := np.flatnonzero(sizes < most.sum())).size:
        first = [int(np.argmax(layer == one)) for one in short[:5]]
        shown = [
            tr(
                "{layer} has {cells:,}",
                layer=commas(str(table[name].iloc[row]) for name in names),
                cells=sizes[one],
            )
            for one, row in zip(short, first, strict=False)
        ]
        raise GeovaryError(
            tr(
                "The grid has {cells:,} cells in all, but not all of them in every {columns}: {counts}. Totals over "
                "different cells cannot be compared. Build the grid with gv.repeat_grid, and give an area of 0 to a "
                "cell that should not count in some period.",
                cells=most.sum(),
                columns=joined(map(str, names)),
                counts=clauses([*shown, tr("and so on") if len(short) > 5 else ""]),
            )
        )


def _hashable(table: pd.DataFrame) -> pd.DataFrame:
    """The table with geometries and other objects as text, so that its rows can be compared."""
    columns = (
        c.astype(str) if c.dtype == object or c.dtype.name == "geometry" else c for _, c in table.items()
    )
    return pd.DataFrame({j: column.array for j, column in enumerate(columns)})


def _areas(grid: pd.DataFrame, area: Any) -> Array:
    given = grid[find_column(grid.columns, area, "the grid")] if isinstance(area, str) else area
    if (
        isinstance(given, pd.Series)
        and grid.index.is_unique
        and given.index.sort_values().equals(grid.index.sort_values())
    ):
        given = given.reindex(grid.index)
    values = np.asarray(given)
    if values.dtype.kind not in "fiu" or values.shape not in ((), (len(grid),)):
        raise GeovaryError(
            tr(
                "area= must be one number, a numeric column of the grid, or a number for each of its "
                "{count:,} rows.",
                count=len(grid),
            )
        )
    values = np.broadcast_to(values.astype(float), len(grid))
    if np.any(bad := ~(np.isfinite(values) & (values >= 0))):
        raise GeovaryError(
            tr(
                "area= is missing or negative in rows {rows}. Give each cell its area.",
                rows=listing(grid.index[bad], int(bad.sum())),
            )
        )
    return values
