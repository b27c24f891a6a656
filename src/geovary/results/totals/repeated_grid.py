"""Prediction grids."""

from typing import Any

import numpy as np
import pandas as pd

from geovary.errors import GeovaryError
from geovary.read.tables import read_table


def repeat_grid(grid: Any, time: str, periods: Any) -> pd.DataFrame:
    """The grid once for each distinct period, in order.

    Args:
        grid: a table with a row for each cell, or the path of one.
        time: the name of the model's column of periods.
        periods: one period, or several. They may repeat, so the data's own column will do.

    Returns:
        A row for each cell and period, for `Fit.index` or `Fit.predict`.

    Example:
        >>> grid = gv.repeat_grid(cells, "year", panel["year"])
    """
    table = read_table(grid)
    if not isinstance(time, str):
        raise GeovaryError(f"time={time!r} must be the name of the column of periods, such as 'year'.")
    given = list(periods) if isinstance(periods, set | frozenset) else periods
    distinct = pd.Series(given if pd.api.types.is_list_like(given) else [given]).dropna().drop_duplicates()
    if distinct.empty:
        raise GeovaryError(f"No periods were given for {time!r}. List them, or pass the data's own column.")
    if time in table.columns and table[time].nunique() > 1:
        raise GeovaryError(
            f"The grid already has several values of {time!r}, so repeating it would count each cell more "
            "than once. Keep one period's rows, or use the grid as it is."
        )
    if distinct.dtype.kind in "iufM" or isinstance(distinct.dtype, pd.CategoricalDtype):
        distinct = distinct.sort_values()
    repeated = table.iloc[np.tile(np.arange(len(table)), len(distinct))].reset_index(drop=True)
    repeated[time] = distinct.repeat(len(table)).array
    return repeated
