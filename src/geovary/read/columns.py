"""Finding the column that a user means."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from geovary.errors import GeovaryError, listing
from geovary.names import did_you_mean, folded, nearest
from geovary.translation import in_words, tr


def match_column(names: Iterable[Any], wanted: str) -> str | None:
    """The column of that name, or else the only one that differs from it in letter case and spaces alone."""
    names = list(names)
    if wanted in names:
        return wanted
    alike = [name for name in names if folded(name) == folded(wanted)]
    return alike[0] if len(alike) == 1 else None


def match_columns(names: Iterable[Any], wanted: Iterable[str]) -> dict[str, str]:
    """The wanted name that each matching column stands for. Where both x and X are wanted, x stands only for x."""
    names, wanted = list(names), list(wanted)
    found = ((match_column(names, name), name) for name in wanted)
    return {column: name for column, name in found if column == name or column not in (None, *wanted)}  # type: ignore[misc]


def find_column(names: Iterable[Any], wanted: str, where: str = "the table") -> str:
    """As `match_column`, but a missing column is an error that offers the nearest names."""
    names = list(names)
    found = match_column(names, wanted)
    if found is not None:
        return found
    hint = did_you_mean(nearest(wanted, names))
    raise GeovaryError(
        tr(
            "There is no column {wanted!r} in {in_words}. {hint}Its columns are {names}.",
            wanted=wanted,
            in_words=in_words(where),
            hint=hint,
            names=listing(names, most=25),
        )
    )


def with_index_levels(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each named level of its index as a column too, unless it has a column of that very name."""
    named = [name for name in table.index.names if isinstance(name, str) and name not in table.columns]
    return table.assign(**{name: table.index.get_level_values(name) for name in named}) if named else table


def without_geometry(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.loc[:, table.dtypes.astype(str) != "geometry"])
