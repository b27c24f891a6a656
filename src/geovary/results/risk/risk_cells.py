"""The rows of a table of risks, called cells, and the rows of the data that each one pools."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.design import Design
from geovary.design.queries import grids
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import require
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError
from geovary.formula.evaluation.values import as_labels, is_missing
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.grouping import groups


@dataclass(frozen=True, eq=False)
class Cells:
    """A cell is a place (an area, or a region of several) in a layer (a period and a level of `by=`).

    keys: a row for each cell. cell: the cell of each row of the data. layer: the layer of each cell.
    area, period: their positions for each row of the data; the period is 0 if the model has none.
    levels: the columns of `by=` that divide an area's rows, for each row of the data.
    """

    keys: pd.DataFrame
    cell: Array
    layer: Array
    area: Array
    period: Array
    levels: pd.DataFrame
    by_period: bool

    def __len__(self) -> int:
        return len(self.keys)

    def total(self, values: Array) -> Array:
        """The sum over each cell's rows."""
        return np.bincount(self.cell, values, len(self))

    def nests(self, column: pd.Series) -> bool:
        """Whether each level of a column lies in one area."""
        return not differs_within(as_labels(column).codes, pd.Series(self.area))

    def divides(self, column: pd.Series) -> bool:
        """Whether a column differs among the rows of some area in one period."""
        return differs_within(self.area * (self.period.max() + 1) + self.period, column)


def differs_within(group: Array, column: pd.Series) -> bool:
    """Whether some group holds two values of the column."""
    codes, last = as_labels(column).codes, np.empty(group.max() + 1, np.intp)
    last[group] = codes
    return bool((last[group] != codes).any())


def cells_of(fit: FittedModel, average: str | None, by: Any) -> Cells:
    """Every area of the map in every layer; or, if `by` names regions, those regions and layers that have rows."""
    design = fit.design
    arguments.choice("average", average, (None, "time"))
    space, axis, place = require(design.space, Areas, "A risk"), design.axis, design.place_columns[0]
    area = space.locate(design.table[place])
    period = np.zeros(len(area), np.intp) if axis is None else axis.locate(design.table[design.time])
    named = _named_columns(fit, by)
    by_period = axis is not None and (average is None or design.time in named)
    regions = {name: c for name, c in named.items() if name != design.time and not differs_within(area, c)}
    levels = {name: c for name, c in named.items() if name != design.time and name not in regions}

    if place in regions:
        regions[place] = pd.Series(space.ids[area])
    places, where = _distinct(regions) if regions else (pd.DataFrame({place: space.ids}), area)
    layers, layer = _layers(design, period if by_period else None, levels)
    keys, cell = grids.crossed([places, layers]), where * len(layers) + layer
    shown = np.unique(cell) if regions else np.arange(len(keys))
    keys, cell = keys.iloc[shown].reset_index(drop=True), np.searchsorted(shown, cell)
    divided = pd.DataFrame(levels, index=range(len(area)))
    return Cells(keys, cell, shown % len(layers), area, period, divided, by_period)


def _named_columns(fit: FittedModel, by: Any) -> dict[str, pd.Series]:
    columns = [
        fit.model.column(name) for name in ([] if by is None else arguments.names("by", by, "disease"))
    ]
    for column in columns:
        if (blank := is_missing(column)).any():
            raise GeovaryError(
                f"by={column.name!r} is missing in {rows_of(fit.design.table, blank)}. Give those rows a value."
            )
    return {str(column.name): column.reset_index(drop=True) for column in columns}


def _layers(design: Design, period: Array | None, levels: dict[str, pd.Series]) -> tuple[pd.DataFrame, Array]:
    """Every period; or the combinations of period and level that the data have. Then each row's layer."""
    if period is not None and not levels:
        return pd.DataFrame({design.time: design.axis.labels}), period
    if not levels:
        return pd.DataFrame(index=range(1)), np.zeros(len(design.table), np.intp)
    if period is None:
        return _distinct(levels)
    layers, layer = _distinct({str(design.time): pd.Series(period), **levels})
    layers[design.time] = design.axis.labels[layers[design.time]]
    return layers, layer


def _distinct(columns: dict[str, pd.Series]) -> tuple[pd.DataFrame, Array]:
    return groups(pd.DataFrame(columns), ordered=True)
