"""Which notation a time column is in."""

from datetime import date, datetime

import numpy as np
import pandas as pd

from geovary.domains.time.code_notation import number_codes, separated_codes, short_years
from geovary.domains.time.date_notation import Dates, as_text, date_formats
from geovary.domains.time.label_notation import Labels, label_notation
from geovary.domains.time.notation import Notation, Numbers
from geovary.errors import GeovaryError, listing
from geovary.read.parsing.dates import require_clear_century
from geovary.translation import tr


def recognise(values: pd.Index) -> Notation:
    """`values` are distinct, and carry the column's name."""
    if plain := plain_numbers(values):
        return number_codes(values, plain.read(values)) or plain
    notation = date_objects(values) or _text(as_text(values))
    if notation is None:
        raise GeovaryError(
            tr(
                "The order and spacing of the periods in column {name!r} are not certain: {telling}. Use "
                "numbers or dates written in one way, or give the order yourself: "
                "pandas.Categorical(data[{name!r}], categories=[...], ordered=True).",
                name=values.name,
                telling=listing(_telling(values), len(values)),
            )
        )
    return notation


def date_objects(values: pd.Index) -> Dates | None:
    """The notation of values that are dates already, and not text or numbers."""
    if isinstance(values, pd.PeriodIndex):
        return Dates("period", [values.freqstr])
    if isinstance(values, pd.DatetimeIndex):
        zone = None if values.tz is None else str(values.tz)
        return Dates(f"datetime64[{values.unit}]", [], zone)
    if all(isinstance(value, date) for value in values):
        return Dates("datetime64[us]" if isinstance(values[0], datetime) else "date", [])
    return None


def plain_numbers(values: pd.Index) -> Numbers | None:
    """The notation that takes numbers, or text that spells them, at face value."""
    if isinstance(values, pd.PeriodIndex):
        return None
    plain = Numbers(str(values.dtype) if values.dtype.kind in "iuf" else "text")
    return plain if np.isfinite(plain.read(values)).all() else None


def labels_or_dates(text: pd.Index) -> Notation | None:
    labels, formats = label_notation(text), date_formats(text)
    # "2007-08" is a span beside "2008-09", and a month beside "2007-09".
    if labels and not (formats and (labels.unit != "span" or len(text) == 1 or labels.length != 1)):
        return labels
    return Dates("text", formats) if formats else None


def _text(text: pd.Index) -> Notation | None:
    notation = labels_or_dates(text)
    if isinstance(notation, Labels):
        return short_years(notation, text)
    if isinstance(notation, Dates) and all("%y" in form for form in notation.formats):
        require_clear_century(notation.stamps(text), text.name)
    return separated_codes(text) or notation


def _telling(values: pd.Index) -> list[object]:
    """The values, led by any stray ones among numbers."""
    stray = np.isnan(Numbers("text").read(values))
    return values[np.argsort(~stray, kind="stable")].tolist()
