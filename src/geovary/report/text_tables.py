"""Tables of results, as text for a page."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geovary.translation import in_words, tr

_MOST_ROWS = 200
_HEADINGS = {
    "p_positive": tr("P(above 0)"),
    "p_above": tr("P(above the threshold)"),
    "p_value": "p",
    "dic": "DIC",
    "waic": "WAIC",
    "aic": "AIC",
    "caic": "cAIC",
}
# Columns whose cells are the library's own words.
_WORDED = ("part", "over", "verdict", "parameter", "note", "measure", "score")
_DECIMALS = {"p_positive": 3, "p_value": 3, "dic": 1, "waic": 1, "aic": 1, "caic": 1, "log_score": 4}


@dataclass(frozen=True)
class TextTable:
    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    more: int


def table_of(frame: pd.DataFrame, users: Collection[str] = (), ratio: bool = False) -> TextTable:
    """The frame as text, with `lower` and `upper` in one column and without empty columns.

    users: the columns that are the user's own, whose names and cells are never translated.
    ratio: its estimates are ratios.
    """
    headings = _HEADINGS | ({"p_positive": tr("P(above 1)")} if ratio else {})
    shown = frame.iloc[:_MOST_ROWS]
    columns: dict[str, tuple[bool, list[str]]] = {}
    for name, values in shown.items():
        cells = [_cell(value, _DECIMALS.get(str(name))) for value in values]
        if name in _WORDED and name not in users:
            cells = list(map(in_words, cells))
        elif name in ("p_value", "p_positive"):
            cells = [{"0.000": "<0.001", "1.000": ">0.999"}.get(cell, cell) for cell in cells]
        elif name in ("estimate", "lower") and "upper" in shown:
            cells = list(map(_precise, values, shown["upper"] - shown["lower"]))
        if name == "lower" and "upper" in shown:
            ends = zip(cells, map(_precise, shown["upper"], shown["upper"] - values), strict=True)
            columns[tr("95% interval")] = (
                True,
                [lower and tr("{lower} to {upper}", lower=lower, upper=upper) for lower, upper in ends],
            )
        elif name != "upper" and any(cells):
            heading = (
                str(name)
                if name in users
                else headings.get(str(name)) or in_words(str(name).replace("_", " "))
            )
            columns[heading] = values.dtype.kind in "iuf", cells
    rows = list(zip(*(cells for _, cells in columns.values()), strict=True))
    return TextTable(
        list(columns), [numeric for numeric, _ in columns.values()], rows, len(frame) - len(shown)
    )


def _precise(value: float, width: float) -> str:
    """A number as text, with enough digits to tell the ends of an interval of this width apart."""
    narrow = 1e-9 * abs(value) < width < 0.1 * abs(value) < np.inf
    return _cell(value, max(0, 1 - int(np.floor(np.log10(width)))) if narrow else None)


def _cell(value: Any, decimals: int | None = None) -> str:
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    value = float(value)
    if np.isnan(value):
        return ""
    if decimals is None and 999.5 <= abs(value) < 1e9:
        decimals = 0
    text = f"{value:#.3g}".removesuffix(".") if decimals is None else f"{value:,.{decimals}f}"
    return "0" if value == 0 and decimals is None else text.replace("-", "−")
