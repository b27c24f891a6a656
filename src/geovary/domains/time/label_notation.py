"""Labels whose numbers fix their order and spacing: "wave 3", "2007-2008", "2020Q1", "2020-W05"."""

import re
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.time.date_notation import as_text
from geovary.domains.time.notation import Notation, counted
from geovary.domains.time.weeks import fitting_calendars, week_number, year_and_week

_DIGITS = re.compile(r"([0-9]+)")
_DASHES = {"-", "/", "–", "—", "_", "~", "to"}
_PARTS = {
    "quarter": {"q", "fyq", "qtr", "quarter", "t", "trimestre", "年季度", "年第季度", "年q"},
    "half-year": {"h", "s", "half", "semester", "semestre"},
    "week": {"w", "wk", "week", "ew", "epiweek", "年周", "年第周"},
}
_PER_YEAR = {"month": 12, "quarter": 4, "half-year": 2}


@dataclass(frozen=True)
class Labels(Notation):
    """words: the text around the numbers.
    widths: the least number of digits of each.
    unit: "count", "span", "quarter", "half-year", "month" or "week".
    length: of a span, its last year less its first.
    year_last: as in "Q1 2020".
    integer: the labels are numbers such as 20201, with no word between the year and its part.
    decimal: the labels are floats such as 2020.01.
    first_year: for years of two digits, the earliest. Smaller ones belong to the next century.
    calendars: for weeks, the numberings that suit the fitted values, of which the first is used.
    """

    words: list[str]
    widths: list[int]
    unit: str
    length: int = 0
    year_last: bool = False
    integer: bool = False
    decimal: bool = False
    first_year: int | None = None
    calendars: list[str] = field(default_factory=lambda: ["ISO"])

    def read(self, values: pd.Index) -> Array:
        text = as_text(values)
        if values.dtype.kind == "f" and self.words[1] == ".":
            if self.widths[1] == 1 and self.unit in ("month", "week"):
                # As floats, 2019.1 and 2019.10 are the same.
                return np.full(len(values), np.nan)
            text = [
                f"{value:.{max(self.widths[1], len(label) - 5)}f}"
                for value, label in zip(values, text, strict=True)
            ]
        return np.array([self._number(label) for label in text], dtype=float)

    def write(self, numbers: Array) -> pd.Index:
        labels = pd.Index([self._label(int(number)) for number in numbers])
        return labels.astype("int64" if self.integer else float) if self.integer or self.decimal else labels

    def alternatives(self) -> list[Self]:
        return [replace(self, calendars=[calendar]) for calendar in self.calendars[1:]]

    def describe_step(self, step: float) -> str:
        if self.unit == "week":
            return f"{counted(step, 'week')} ({self.calendars[0]})"
        return f"{step:g}" if self.unit == "count" else counted(step, self.unit.replace("span", "year"))

    def _number(self, text: str) -> float:
        words, digits = _split(text)
        if self.words == ["", "", ""] and text.isdecimal() and len(text) > 4:
            words, digits = self.words, [text[:4], text[4:]]
        if _plain(words) != _plain(self.words):
            return np.nan
        if self.unit == "count":
            return self._year(int(digits[0]))
        year, part = map(int, digits[::-1] if self.year_last else digits)
        if self.unit == "span":
            return self._year(year) if (year + self.length) % 10 ** len(digits[1]) == part else np.nan
        if self.unit == "week":
            return week_number(self.calendars[0], year, part)
        return year * _PER_YEAR[self.unit] + part - 1 if 1 <= part <= _PER_YEAR[self.unit] else np.nan

    def _year(self, number: int) -> float:
        if self.first_year is None:
            return number
        return number + 100 * (number < self.first_year) if number < 100 else np.nan

    def _label(self, number: int) -> str:
        number = number if self.first_year is None else number % 100
        if self.unit == "count":
            parts = [number]
        elif self.unit == "span":
            parts = [number, (number + self.length) % 10 ** self.widths[1]]
        elif self.unit == "week":
            parts = year_and_week(self.calendars[0], number)
        else:
            parts = [number // _PER_YEAR[self.unit], number % _PER_YEAR[self.unit] + 1]
        parts = parts[::-1] if self.year_last else parts
        pieces = zip(parts, self.widths, self.words[1:], strict=True)
        return self.words[0] + "".join(f"{part:0{width}d}{word}" for part, width, word in pieces)


def label_notation(text: pd.Index) -> Labels | None:
    """The notation that reads every one of these labels, if there is one."""
    words, digits = _split(text[0])
    split = [_split(label)[1] for label in text]
    if len(digits) not in (1, 2) or any(len(other) != len(digits) for other in split):
        return None
    widths = [min(map(len, place)) for place in zip(*split, strict=True)]
    letters = "".join(filter(str.isalpha, "".join(words))).casefold()
    if len(digits) == 1:
        # A dash before the number could be its sign, and "Jan-20" could be a day or a year.
        signed = any(re.search(r"[-−]\s*[0-9]", label) for label in text) and widths[0] < 4
        notation = None if signed else Labels(words, widths, "count")
    elif widths in ([4, 2], [4, 4]) and words[1].strip() in _DASHES:
        length = (int(digits[1]) - int(digits[0])) % 10 ** len(digits[1])
        notation = Labels(words, widths, "span", length=length)
    elif widths == [2, 2] and words[1].strip() in _DASHES:
        notation = Labels(words, widths, "span", length=1)
    else:
        units = [unit for unit, marks in _PARTS.items() if letters in marks and 4 in widths]
        notation = Labels(words, widths, units[0], year_last=widths[1] == 4) if units else None
    if notation and notation.unit == "week":
        weeks = [list(map(int, pair[::-1] if notation.year_last else pair)) for pair in split]
        notation = replace(notation, calendars=fitting_calendars(weeks) or ["ISO"])
    return notation if notation and np.isfinite(notation.read(text)).all() else None


def _split(text: str) -> tuple[list[str], list[str]]:
    pieces = _DIGITS.split(text)
    return pieces[::2], pieces[1::2]


def _plain(words: list[str]) -> list[str]:
    return [word.strip().casefold() for word in words]
