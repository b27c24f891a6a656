"""First guesses at what the user will choose. Each is shown in a control, where it can be changed."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from geovary.domains.areas.ids import loose_key
from geovary.names import folded
from geovary.read.columns import without_geometry
from geovary.read.parsing.bounds import holds_bounds, read_bounds

TIME_NAMES = (
    "year",
    "period",
    "date",
    "time",
    "week",
    "month",
    "ano",
    "año",
    "data",
    "年份",
    "年",
    "时间",
    "日期",
)
EVENT_NAMES = ("yes", "y", "true", "sim", "是")
_COORDINATES = (
    "lon lat",
    "longitude latitude",
    "long lat",
    "lng lat",
    "经度 纬度",
    "easting northing",
    "x y",
    "x_km y_km",
)


def named(columns: Iterable[str], usual: Iterable[str]) -> str:
    """The first column with one of the usual names, or ""."""
    known = {folded(column): column for column in columns}
    return next((known[name] for name in map(folded, usual) if name in known), "")


def likely_coordinates(columns: Collection[str]) -> list[str]:
    pairs = ([named(columns, [name]) for name in pair.split()] for pair in _COORDINATES)
    return next(filter(all, pairs), ["", ""])


def is_counter(cells: pd.Series) -> bool:
    """Whether a column holds only small whole numbers, which any row number or count would match by chance."""
    values = cells.dropna().drop_duplicates().astype(str).str.removesuffix(".0")
    if values.empty or not values.str.fullmatch(r"0|[1-9][0-9]{0,8}").all():
        return False
    return bool(values.astype(int).max() <= 10 * len(values))


def likely_ids(table: pd.DataFrame, shapes: pd.DataFrame) -> tuple[str, str]:
    """The table's column and the map's that name the areas, or blanks if no pair is likely.

    Shared codes or names come first, then columns of one name, whose values may be spelled differently.
    A counter comes last, and only if the table has the same one under the same name.
    """
    keys = {
        str(name): (_distinct(cells), is_counter(cells), is_counter(cells.map(loose_key)))
        for name, cells in without_geometry(shapes).items()
        if cells.astype(str).is_unique and not _has_fractions(cells)
    }
    ranks = {}
    for name, cells in without_geometry(table).items():
        if _has_fractions(cells) or cells.astype(str).nunique() > 2 * len(shapes):
            continue
        values = _distinct(cells)
        for key, (ids, counter, small) in keys.items():
            shared, alike = len(values & ids), folded(name) == folded(key)
            if counter:
                rank = int(alike and values <= ids)
            elif values == ids if small else 2 * shared > len(values):
                rank = 3
            else:
                rank = 2 * alike
            if rank:
                ranks[str(name), key] = rank, shared, alike, all(value.isdigit() for value in values)
    return max(ranks, key=ranks.__getitem__, default=("", ""))


def _distinct(cells: pd.Series) -> set[str]:
    return set(map(loose_key, cells.dropna().astype(str).unique()))


def _has_fractions(cells: pd.Series) -> bool:
    return cells.dtype.kind == "f" and bool((cells.dropna() % 1 != 0).any())


def likely_family(response: pd.Series) -> str:
    values = response.dropna()
    if holds_bounds(values):
        bounds = read_bounds(values.drop_duplicates())
        numbers = np.fmax(bounds.lower, bounds.upper)
        return "gaussian" if numbers.min() < 0 else "lognormal" if (numbers % 1).any() else "nbinom2"
    if values.dtype.kind not in "iuf" or values.nunique() <= 2:
        return "binomial"
    if values.min() >= 0 and (values % 1 == 0).all():
        return "nbinom2"
    return "tweedie" if values.min() == 0 and (values == 0).mean() > 0.1 else "gaussian"
