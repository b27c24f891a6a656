"""The key columns of a user's table: taking them from it, and writing their values as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column, with_index_levels
from geovary.read.tables import TableSource, read_table
from geovary.translation import tr


def as_table(data: TableSource) -> pd.DataFrame:
    """Any table that a user may pass, as a frame. An index level is not lost to a column in another letter case."""
    if isinstance(data, pd.DataFrame):
        shadowed = any(name and match_column(data.columns, name) for name in data.index.names)
        return with_index_levels(data) if shadowed else data
    if isinstance(data, Mapping):
        return pd.DataFrame({name: np.atleast_1d(values) for name, values in data.items()})
    return read_table(data)


def as_series(values: Any) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if not pd.api.types.is_list_like(values):
        return pd.Series([values])
    return pd.Series(values if isinstance(values, np.ndarray | pd.Index | pd.Categorical) else list(values))


def text_of(values: Any) -> list[str]:
    """Ids and periods as a reader expects them: no ".0", and no midnight."""
    values = pd.Index(values)
    if values.dtype.kind == "f":
        return [f"{value:.10g}" for value in values]
    return values.astype(str).tolist()


def refuse_missing(missing: Array, rows: pd.Index, column: str) -> None:
    if missing.any():
        raise GeovaryError(
            tr(
                "Column {column!r} is missing in rows {rows}. Fill them in, or drop those rows with "
                'missing="drop".',
                column=column,
                rows=listing(rows[missing], int(missing.sum())),
            )
        )
