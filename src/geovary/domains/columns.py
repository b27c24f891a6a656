"""Taking a key column from the user's table."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing


def find_column(table: pd.DataFrame, name: str, role: str, holder: str = "table") -> Any:
    """The column's label: `name` itself, or the only one that differs from it in case and outer spaces."""
    labels = list(table.columns)
    found = [label for label in labels if label == name]
    found = found or [label for label in labels if _plain(label) == _plain(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise GeovaryError(f"The {holder} has {len(found)} columns named {name!r} ({role}). Keep only one.")
    close = get_close_matches(str(name), [str(label) for label in labels], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise GeovaryError(
        f"The {holder} has no column {name!r} ({role}).{hint} Its columns are {listing(labels, most=15)}."
    )


def as_table(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return pd.DataFrame({name: np.atleast_1d(values) for name, values in data.items()})
    from geovary.read.tables import read_table

    return read_table(data)


def as_series(values: Any) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if not pd.api.types.is_list_like(values):
        return pd.Series([values])
    return pd.Series(values if isinstance(values, np.ndarray | pd.Index | pd.Categorical) else list(values))


def refuse_missing(missing: Array, rows: pd.Index, column: str) -> None:
    if missing.any():
        raise GeovaryError(
            f"Column {column!r} is missing in rows {listing(rows[missing], int(missing.sum()))}. "
            'Fill them in, or drop those rows with missing="drop".'
        )


def _plain(label: object) -> str:
    return str(label).strip().casefold()
