"""A column of a table as numbers or as labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.read.parsing.amounts import amounts_among, is_plain
from geovary.translation import tr

_TYPES = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"), "numbers"),
    **dict.fromkeys(("datetime64", "datetime", "date", "period"), "dates"),
    **dict.fromkeys(("timedelta64", "timedelta"), "durations"),
}
_FEW_LEVELS = 50


@dataclass(frozen=True, eq=False)
class FactorValues:
    """Each row's place in `levels`, or -1 where it is missing."""

    codes: Array
    levels: pd.Index

    def used(self) -> "FactorValues":
        present = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        return self if present.all() else self.reordered(np.flatnonzero(present))

    def reordered(self, order: Any) -> "FactorValues":
        return FactorValues(_renumbered(self.codes, order, len(self.levels)), self.levels[order])


def _renumbered(codes: Array, order: Any, count: int) -> Array:
    """The codes of `count` levels once those in `order` are numbered from 0. Any other becomes -1."""
    place = np.full(count + 1, -1)
    place[order] = np.arange(len(order))
    return place[codes]


def type_of(column: pd.Series | pd.Index) -> str:
    """Whether a column holds numbers, dates, durations or text. For categories, the type of their labels."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return type_of(dtype.categories)
    if dtype.kind in "biuf":
        return "numbers"
    return _TYPES.get(pd.api.types.infer_dtype(column, skipna=True), "text")


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def is_numpy_number(column: pd.Series) -> bool:
    """Whether a column is a NumPy array of numbers or truth values, which needs no conversion."""
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


def is_missing(column: pd.Series) -> Array:
    if is_numpy_number(column):
        return np.isnan(column.to_numpy())
    return np.asarray(column.array.isna())


def as_numbers(column: pd.Series) -> Array:
    """A column as floats, NaN where missing. Durations become days, and dates days since 1970."""
    if is_numpy_number(column):
        return np.asarray(column.to_numpy(), float)
    if (kind := type_of(column)) in ("dates", "durations"):
        labels = as_labels(column)
        spans = labels.levels - pd.Timestamp(0) if kind == "dates" else labels.levels
        return np.append(np.asarray(spans / pd.Timedelta(days=1), float), np.nan)[labels.codes]
    if column.dtype == object or is_categorical(column):
        return column.astype(object).where(column.notna(), np.nan).to_numpy(float)
    return column.to_numpy(float, na_value=np.nan)


def as_labels(column: pd.Series) -> FactorValues:
    """A column as a factor. Categories keep their order; other values are sorted, text without regard to case."""
    if is_categorical(column):
        return FactorValues(np.asarray(column.array.codes, np.intp), _plain(column.dtype.categories))
    try:
        codes, levels = column.array.factorize()
    except TypeError:
        raise GeovaryError(
            tr(
                "The column {name!r} holds lists or other objects, such as {column!r}. Give one number or "
                "label in each cell.",
                name=column.name,
                column=column.iloc[0],
            )
        ) from None
    if not isinstance(column.dtype, pd.StringDtype):
        levels = _plain(pd.Index(levels))
        if not levels.is_unique:
            merged, levels = pd.factorize(levels)
            codes = np.append(merged, -1)[codes]
        if levels.dtype != object:
            return FactorValues(codes, levels).reordered(levels.argsort())
    texts = levels.tolist()
    order = sorted(range(len(texts)), key=lambda j: (texts[j].casefold(), texts[j]))
    return FactorValues(
        _renumbered(codes, order, len(texts)), pd.Index([texts[j] for j in order], dtype=object)
    )


def _plain(levels: pd.Index) -> pd.Index:
    """Levels in a type that compares equal to the same values from any other table."""
    kind = type_of(levels)
    if kind == "dates":
        dates = pd.DatetimeIndex(levels.to_timestamp() if isinstance(levels, pd.PeriodIndex) else levels)
        return dates.tz_localize(None)
    if kind == "durations":
        return pd.TimedeltaIndex(levels)
    if kind == "text":
        return pd.Index([str(level) for level in levels.tolist()], dtype=object)
    if isinstance(levels.dtype, np.dtype) and levels.dtype != object:
        return levels
    values = np.array(levels.tolist())
    return pd.Index(values.astype(float) if values.dtype == object else values)


def level_name(level: Any) -> str:
    """A factor level's name, as R prints it."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    if isinstance(level, pd.Timestamp):
        return str(level).removesuffix(" 00:00:00")
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def check_numbers_as_text(labels: FactorValues, name: str, spelled: str) -> list[str]:
    """Refuses a column of numbers that a stray cell has turned into text, as it would quietly become a factor.

    Whole numbers that repeat, such as years, are an ordinary factor; the result is a note that says so.
    """
    counts = np.bincount(labels.codes + 1, minlength=len(labels.levels) + 1)[1:]
    amounts = amounts_among(labels.levels, counts)
    if amounts is None:
        return []
    levels = labels.levels.tolist()
    repeats = len(labels.codes) / len(levels) >= (2 if len(levels) <= _FEW_LEVELS else 5)
    if repeats and all(level.strip().removesuffix(".0").lstrip("-").isdigit() for level in levels):
        return [
            tr(
                "{name} holds whole numbers as text, so it is a factor with {count:,} levels.",
                name=name,
                count=len(levels),
            )
        ]
    stray = labels.levels[~is_plain(labels.levels) if amounts.all() else ~amounts]
    cause = (
        tr("because of {stray}", stray=listing(stray))
        if len(stray)
        else tr("such as {levels}", levels=listing(levels[:3]))
    )
    raise GeovaryError(
        tr(
            "The column {name!r} looks numeric but is text, {cause}. Convert it to numbers, or write "
            "factor({spelled}) if its values are categories. gv.retype(table, amounts=[{name!r}]) reads "
            "$1.7 as 1.7 and (3.2) as -3.2, and gv.retype(table, numbers=[{name!r}]) makes all that is no "
            "bare number missing.",
            name=name,
            cause=cause,
            spelled=spelled,
        )
    )
