"""The periods of a model file of version 1, which holds the time column but not how it was read."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.domains.time.axis import TimeAxis
from geovary.domains.time.date_notation import Dates, as_text
from geovary.domains.time.label_notation import Labels
from geovary.domains.time.notation import Notation, Numbers
from geovary.domains.time.recognise import date_objects, labels_or_dates, plain_numbers


def version_1_axis(values: Any, column: str) -> TimeAxis:
    """The axis that release 0.1.0 made of a column that it accepted, even where it misread the column."""
    return TimeAxis(values, column, _recognise, merging=True)


def _recognise(values: pd.Index) -> Notation:
    if plain := plain_numbers(values):
        return _packed(values, plain) or plain
    notation = date_objects(values) or labels_or_dates(as_text(values))
    if notation is None:
        raise ValueError(f"column {values.name!r} holds no periods")
    return replace(notation, calendars=["ISO"]) if isinstance(notation, Labels) else notation


def _packed(values: pd.Index, plain: Numbers) -> Notation | None:
    numbers = plain.read(values)
    if (numbers % 1).any():
        return None
    kind = "text" if plain.dtype == "text" else "integer"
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
