"""Finding the column that a user means."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from geovary.errors import GeovaryError, listing
from geovary.names import did_you_mean, folded, nearest


def match_column(names: Iterable[Any], wanted: str) -> str | None:
    """The column of that name, or else the only one that differs from it in letter case and spaces alone."""
    names = list(names)
    if wanted in names:
        return wanted
    alike = [name for name in names if folded(name) == folded(wanted)]
    return alike[0] if len(alike) == 1 else None


def find_column(names: Iterable[Any], wanted: str, where: str = "the table") -> str:
    """As `match_column`, but a missing column is an error that offers the nearest names."""
    names = list(names)
    found = match_column(names, wanted)
    if found is not None:
        return found
    hint = did_you_mean(nearest(wanted, names))
    raise GeovaryError(
        f"There is no column {wanted!r} in {where}. {hint}Its columns are {listing(names, most=25)}."
    )


def stray_text(column: pd.Series) -> list[str]:
    """The values that keep a column of numbers from being one, such as "<5" or "12 kg".

    Empty unless the column is text and most of its cells hold a number, bare or with a sign such as % or $.
    """
    if not (pd.api.types.is_object_dtype(column) or pd.api.types.is_string_dtype(column)):
        return []
    counts = column.dropna().astype(str).value_counts(sort=False)
    cells = counts.index.astype(str).str.strip()
    numeric = cells.str.fullmatch(r"[-+(<>≤≥~ ]*(R?[$€£¥] ?)?-?[.,]?\d[\d.,]*([eE][-+]?\d+)? ?[-)%‰*$€]*")
    plain = cells.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
    return list(counts.index[~plain]) if 2 * counts[numeric].sum() > counts.sum() else []


def without_geometry(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.loc[:, table.dtypes.astype(str) != "geometry"])
