"""Which notation a time column is in."""

from datetime import date, datetime

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.time.dates import Dates, as_text, date_formats
from geovary.domains.time.labels import Labels, label_notation
from geovary.domains.time.notation import Notation, Numbers
from geovary.errors import GeovaryError, listing


def recognise(values: pd.Index) -> Notation:
    """`values` are distinct, and carry the column's name."""
    notation = _dates(values) or _numbers(values) or _text(as_text(values))
    if notation is None:
        raise GeovaryError(
            f"The order and spacing of the periods in column {values.name!r} are not certain: "
            f"{listing(_telling(values), len(values))}. Use numbers or dates written in one way, or give the "
            f"order yourself: pandas.Categorical(data[{values.name!r}], categories=[...], ordered=True)."
        )
    return notation.fitted_to(values) if isinstance(notation, Dates) else notation


def _dates(values: pd.Index) -> Dates | None:
    if isinstance(values, pd.PeriodIndex):
        return Dates("period", [values.freqstr])
    if isinstance(values, pd.DatetimeIndex):
        zone = None if values.tz is None else str(values.tz)
        return Dates(f"datetime64[{values.unit}]", [], zone)
    if all(isinstance(value, date) for value in values):
        return Dates("datetime64[us]" if isinstance(values[0], datetime) else "date", [])
    return None


def _numbers(values: pd.Index) -> Notation | None:
    numeric = values.dtype.kind in "iuf"
    plain = Numbers(str(values.dtype) if numeric else "text")
    numbers = plain.read(values)
    if not np.isfinite(numbers).all():
        return None
    return _packed(values, numbers, numeric) or plain


def _packed(values: pd.Index, numbers: Array, numeric: bool) -> Notation | None:
    """20200131, 202001, 202053 and 20204 are calendar codes: as numbers they would leap at each new year."""
    if (numbers % 1).any():
        return None
    kind = "integer" if numeric else "text"
    for digits in (4, 2, 1):
        year, part = np.divmod(numbers.astype(np.int64), 10**digits)
        if year.min() < 1800 or year.max() > 2200 or part.min() < 1:
            continue
        if digits == 4 and pd.to_datetime(as_text(values), format="%Y%m%d", errors="coerce").notna().all():
            return Dates(kind, ["%Y%m%d"])
        if digits == 2 and part.max() <= 12:
            return Dates(kind, ["%Y%m"])
        if digits == 2 and part.max() <= 53:
            return Labels(["", "", ""], [4, 2], "week", integer=True)
        if digits == 1 and part.max() <= 4 and np.ptp(year) > 0:
            return Labels(["", "", ""], [4, 1], "quarter" if part.max() > 2 else "half-year", integer=True)
    return None


def _text(text: pd.Index) -> Notation | None:
    labels, formats = label_notation(text), date_formats(text)
    # "2007-08" is a span beside "2008-09", and a month beside "2007-09".
    if labels and not (formats and (labels.unit != "span" or len(text) == 1 or labels.length != 1)):
        return labels
    return Dates("text", formats) if formats else None


def _telling(values: pd.Index) -> list[object]:
    """The values, led by any stray ones among numbers."""
    stray = np.isnan(Numbers("text").read(values))
    return values[np.argsort(~stray, kind="stable")].tolist()
