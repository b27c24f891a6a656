"""Weights, standard errors or trials that are given as arrays, as columns of the table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from geovary.design.specification.response_reader import ResponseReader
from geovary.errors import GeovaryError
from geovary.read.columns import match_column


def with_option_columns(
    table: pd.DataFrame, options: Mapping[str, Any]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table with a column for each such array, and the options with that column's name in its place.

    As a column, the values follow their rows through dropping, folds, groups and saving.
    """
    named = dict(options)
    for option in ResponseReader.OPTIONS:
        if not pd.api.types.is_list_like(options.get(option)):
            continue
        column = _by_row(options[option], table, option)
        name = column.name
        if not (isinstance(name, str) and name in table and table[name].equals(column)):
            names = (option, *(f"{option}_{k + 2}" for k in range(table.shape[1])))
            name = next(name for name in names if match_column(table.columns, name) is None)
            table = table.assign(**{name: column.array})
        named[option] = name
    return table, named


def _by_row(values: Any, table: pd.DataFrame, option: str) -> pd.Series:
    """A pandas Series is matched to the rows by its index, and anything else by position."""
    if not isinstance(values, pd.Series):
        if np.shape(np.asarray(values, object)) != (len(table),):
            raise GeovaryError(
                f"{option}= needs a column's name, or one number for each of the {len(table):,} rows of the data."
            )
        return pd.Series(np.asarray(values))
    if values.index.equals(table.index):
        return values
    if not (values.index.is_unique and table.index.is_unique and table.index.isin(values.index).all()):
        raise GeovaryError(
            f"{option}= is a Series whose index is not that of the data. To match rows by position, give its "
            ".to_numpy()."
        )
    return values.reindex(table.index)
