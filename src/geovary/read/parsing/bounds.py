"""Cells that give bounds in place of a number: <10, >=500, 1-9 or 85+."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from geovary.arrays import Array

_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)"
_NUMBER = rf"[-+]?{_UNSIGNED}(?:[eE][-+]?\d+)?"
SIGN = r"(?:[<>]=?|[≤≥⩽⩾≦≧])"
_CELL = (
    rf"^(?:(?P<sign>{SIGN})?\s*(?P<number>{_NUMBER})"
    rf"|(?P<first>{_UNSIGNED})\s*(?:[-–~]|to)\s*(?P<last>{_UNSIGNED})|(?P<least>{_UNSIGNED})\+)$"
)


class Bounds(NamedTuple):
    """For each cell. A bound is NaN where there is none, and both are where the cell cannot be read.

    strict: the bound itself is ruled out, as in <10. stated: the cell gives bounds, and not a bare number.
    """

    lower: Array
    upper: Array
    strict: Array
    stated: Array

    @property
    def unread(self) -> Array:
        return np.isnan(self.lower) & np.isnan(self.upper)


def read_bounds(cells: pd.Index | pd.Series) -> Bounds:
    text = pd.Series([str(cell) for cell in cells], dtype=object).str.normalize("NFKC").astype(object)
    parts = text.str.strip().str.replace("−", "-").astype(object).str.extract(_CELL)
    number, first, last, least = (
        parts[name].astype(float).to_numpy() for name in ("number", "first", "last", "least")
    )
    below, above = (
        parts["sign"].isin(signs).to_numpy() for signs in (("<", "<=", *"≤⩽≦"), (">", ">=", *"≥⩾≧"))
    )
    return Bounds(
        np.fmin(np.where(below, np.nan, number), np.fmin(first, least)),
        np.fmin(np.where(above, np.nan, number), last),
        parts["sign"].isin(("<", ">")).to_numpy(),
        below | above | ~np.isnan(np.fmin(first, least)),
    )


def holds_bounds(column: pd.Series) -> bool:
    """Whether a column is numbers of which some are given by their bounds, so that it can be a censored response."""
    if column.dtype.kind in "biufmM":
        return False
    found = read_bounds(column.dropna().astype(str).drop_duplicates())
    return bool(found.stated.any() and not found.unread.any())
