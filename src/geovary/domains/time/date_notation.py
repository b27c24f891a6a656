"""Dates, counted in months where they keep to one day of the month, and otherwise in microseconds."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.time.notation import Notation, counted
from geovary.errors import GeovaryError
from geovary.read.parsing.dates import EXCEL_EPOCH, from_serials
from geovary.translation import tr

_SECOND = 10**6
_DAY = 86_400 * _SECOND
_UNITS = {"week": 7 * _DAY, "day": _DAY, "hour": 3600 * _SECOND, "minute": 60 * _SECOND}

_DAYS = [
    *(
        sep.join(order)
        for sep in "-/."
        for order in (("%Y", "%m", "%d"), ("%d", "%m", "%Y"), ("%m", "%d", "%Y"))
    ),
    *(
        sep.join(order)
        for sep in "-/."
        for order in (("%d", "%m", "%y"), ("%m", "%d", "%y"), ("%y", "%m", "%d"))
    ),
    *(form.replace("%b", month) for month in ("%b", "%B") for form in ("%d %b %Y", "%d-%b-%Y", "%d%b%Y")),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%Y年%m月%d日"),
]
_MONTHS = [
    *("%Y-%m", "%Y/%m", "%Y_%m", "%m/%Y", "%m-%Y", "%YM%m", "%Y-M%m", "%Y年%m月"),
    *(form.replace("%b", month) for month in ("%b", "%B") for form in ("%b %Y", "%b-%Y", "%Y %b", "%Y-%b")),
]
_CLOCKS = (" %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S", "T%H:%M:%SZ", " %H:%M:%S.%f", "T%H:%M:%S.%f")


@dataclass(frozen=True)
class Dates(Notation):
    """kind: "date", "text", "integer" (202001), "serial" (Excel's day numbers), "period", or the name of a
        datetime64 type.
    formats: for text and integers, every strptime format that fits the fitted values; for periods, the frequency.
    day, clock: for months, the day (31 is the last) and the microsecond of it on which each period falls.
    universal: count in UTC, so that hours stay even when the clocks change.
    """

    kind: str
    formats: list[str]
    zone: str | None = None
    day: int | None = None
    clock: int = 0
    universal: bool = False

    def fitted_to(self, values: pd.Index) -> Self:
        stamps = self.stamps(values)
        clocks = _ticks(stamps) % _DAY
        if np.ptp(clocks) > 0:
            return replace(self, universal=self.zone is not None)
        day = 31 if stamps.is_month_end.all() else int(stamps.day.max())
        if (stamps.day == np.minimum(day, stamps.days_in_month)).all():
            return replace(self, day=day, clock=int(clocks[0]))
        return self

    def read(self, values: pd.Index) -> Array:
        stamps = self.stamps(values)
        known = np.asarray(stamps.notna())
        ticks = _ticks(stamps[known])
        numbers = np.full(len(values), np.nan)
        if self.day is None:
            numbers[known] = ticks
        else:
            month = ticks.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
            month -= ticks < self._month_ticks(month)
            start, end = self._month_ticks(month), self._month_ticks(month + 1)
            numbers[known] = month + (ticks - start) / (end - start)
        return numbers

    def write(self, numbers: Array) -> pd.Index:
        stamps = self.coordinates(numbers)
        if self.kind == "date":
            return pd.Index(stamps.date)
        if self.kind == "serial":
            return (stamps - EXCEL_EPOCH).days.astype("int64")
        if self.kind == "period":
            return stamps.to_period(self.formats[0])
        if self.kind in ("text", "integer"):
            text = pd.Index([stamp.strftime(self.formats[0]) for stamp in stamps])
            return text.astype("int64") if self.kind == "integer" else text
        stamps = stamps.astype(self.kind)
        if self.universal:
            return stamps.tz_localize("UTC").tz_convert(self.zone)
        summer = np.ones(len(stamps), dtype=bool)
        return stamps.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")

    def coordinates(self, numbers: Array) -> pd.DatetimeIndex:
        whole = np.rint(numbers).astype(np.int64)
        ticks = whole if self.day is None else self._month_ticks(whole)
        return pd.DatetimeIndex(ticks.astype("datetime64[us]"))

    def describe_step(self, step: float) -> str:
        if self.day is not None:
            return counted(step / 12, "year") if step % 12 == 0 else counted(step, "month")
        whole = [counted(step / size, unit) for unit, size in _UNITS.items() if step % size == 0]
        return whole[0] if whole else counted(step / _SECOND, "second")

    def _month_ticks(self, month: Array) -> Array:
        first, following = (
            (month + shift).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
            for shift in (0, 1)
        )
        return (np.minimum(first + (self.day or 1), following) - 1) * _DAY + self.clock

    def stamps(self, values: pd.Index) -> pd.DatetimeIndex:
        """The values as timestamps without a time zone, and NaT for what is no date."""
        if isinstance(values, pd.PeriodIndex):
            return values.to_timestamp()
        if isinstance(values, pd.DatetimeIndex):
            stamps = values
        elif (dated := np.array([isinstance(value, date | np.datetime64) for value in values], bool)).all():
            zoned = any(getattr(value, "tzinfo", None) for value in values)
            stamps = pd.DatetimeIndex(pd.to_datetime(values, utc=zoned))
        elif dated.any():
            both = self.stamps(values[dated]).append(self.stamps(values[~dated]))
            return pd.DatetimeIndex(both[np.argsort(np.argsort(~dated, kind="stable"))])
        else:
            stamps = self._parse(values)
        if self.zone and stamps.tz is not None:
            return stamps.tz_convert("UTC" if self.universal else self.zone).tz_localize(None)
        if self.universal:
            return stamps.tz_localize(self.zone, ambiguous="NaT", nonexistent="NaT").tz_convert(None)
        return stamps.tz_localize(None)

    def _parse(self, values: pd.Index) -> pd.DatetimeIndex:
        text = as_text(values)
        if self.kind == "period":
            with suppress(ValueError):
                return pd.PeriodIndex(text, freq=self.formats[0]).to_timestamp()
        if self.kind == "serial" and (serials := pd.to_numeric(text, errors="coerce")).notna().all():
            return pd.DatetimeIndex(from_serials(pd.Series(serials)))
        own = self.formats if self.kind in ("text", "integer") else []
        formats = _fitting(text, own) or date_formats(text)
        if formats:
            return _agreed(text, formats, values.name)
        return pd.to_datetime(text, format=own[0] if own else "%Y-%m-%d", errors="coerce")


def date_formats(text: pd.Index) -> list[str]:
    """The formats that fit every value."""
    timed = [day + clock for day in _DAYS[:18] for clock in _CLOCKS]
    formats = timed if ":" in text[0] else _DAYS + _MONTHS
    return _fitting(text, formats)


def as_text(values: pd.Index) -> pd.Index:
    return pd.Index([str(value).strip().removesuffix(".0") for value in values], name=values.name)


def _fitting(text: pd.Index, formats: list[str]) -> list[str]:
    # Most formats fail on the first value, which spares reading the rest.
    for sample in (text[:1], text):
        formats = [
            form for form in formats if pd.to_datetime(sample, format=form, errors="coerce").notna().all()
        ]
    return formats


def _agreed(text: pd.Index, formats: list[str], column: object) -> pd.DatetimeIndex:
    first, *others = (pd.to_datetime(text, format=form) for form in formats)
    for other in others:
        if (differ := np.flatnonzero(first != other)).size:
            at = differ[0]
            raise GeovaryError(
                tr(
                    "The dates in column {column!r} are ambiguous: {text!r} could be {first:%d %B %Y} or "
                    "{other:%d %B %Y}. Write them as year-month-day ({first:%Y-%m-%d}), or say which "
                    "comes first: read_table(path, dayfirst=True), --day-first or --month-first; for a "
                    "table in memory, pandas.to_datetime(..., format={formats!r}).",
                    column=column,
                    text=text[at],
                    first=first[at],
                    other=other[at],
                    formats=formats[0],
                )
            )
    return first


def _ticks(stamps: pd.DatetimeIndex) -> Array:
    return stamps.to_numpy().astype("datetime64[us]").astype(np.int64)
