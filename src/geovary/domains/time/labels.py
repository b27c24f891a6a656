"""Labels whose numbers fix their order and spacing: "wave 3", "2007-2008", "2020Q1", "2020-W05"."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.time.dates import as_text
from geovary.domains.time.notation import Notation, counted

_DIGITS = re.compile(r"([0-9]+)")
_DASHES = {"-", "/", "–", "—", "_", "~", "to"}
_PARTS = {
    "quarter": {"q", "qtr", "quarter", "t", "trimestre", "年季度", "年第季度", "年q"},
    "half-year": {"h", "s", "half", "semester", "semestre"},
    "week": {"w", "wk", "week", "年周", "年第周"},
}
_PER_YEAR = {"quarter": 4, "half-year": 2}


@dataclass(frozen=True)
class Labels(Notation):
    """words: the text around the numbers.
    widths: the least number of digits of each.
    unit: "count", "span", "quarter", "half-year" or "week".
    length: of a span, its last year less its first.
    year_last: as in "Q1 2020".
    integer: the labels are numbers such as 20201, with no word between the year and its part.
    """

    words: list[str]
    widths: list[int]
    unit: str
    length: int = 0
    year_last: bool = False
    integer: bool = False

    def read(self, values: pd.Index) -> Array:
        return np.array([self._number(text) for text in as_text(values)], dtype=float)

    def write(self, numbers: Array) -> pd.Index:
        labels = pd.Index([self._label(int(number)) for number in numbers])
        return labels.astype("int64") if self.integer else labels

    def describe_step(self, step: float) -> str:
        return f"{step:g}" if self.unit == "count" else counted(step, self.unit.replace("span", "year"))

    def _number(self, text: str) -> float:
        words, digits = _split(text)
        if self.integer and text.isdecimal() and len(text) > 4:
            words, digits = self.words, [text[:4], text[4:]]
        if _plain(words) != _plain(self.words):
            return np.nan
        if self.unit == "count":
            return int(digits[0])
        year, part = map(int, digits[::-1] if self.year_last else digits)
        if self.unit == "span":
            return year if (year + self.length) % 10 ** len(digits[1]) == part else np.nan
        if self.unit == "week":
            try:
                return date.fromisocalendar(year, part, 1).toordinal() // 7
            except ValueError:
                return np.nan
        return year * _PER_YEAR[self.unit] + part - 1 if 1 <= part <= _PER_YEAR[self.unit] else np.nan

    def _label(self, number: int) -> str:
        if self.unit == "count":
            parts = [number]
        elif self.unit == "span":
            parts = [number, (number + self.length) % 10 ** self.widths[1]]
        elif self.unit == "week":
            parts = list(date.fromordinal(number * 7 + 1).isocalendar()[:2])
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
    elif widths[0] == 4 and widths[1] in (2, 4) and words[1].strip() in _DASHES:
        length = (int(digits[1]) - int(digits[0])) % 10 ** len(digits[1])
        notation = Labels(words, widths, "span", length=length)
    else:
        units = [unit for unit, marks in _PARTS.items() if letters in marks and 4 in widths]
        notation = Labels(words, widths, units[0], year_last=widths[1] == 4) if units else None
    return notation if notation and np.isfinite(notation.read(text)).all() else None


def _split(text: str) -> tuple[list[str], list[str]]:
    pieces = _DIGITS.split(text)
    return pieces[::2], pieces[1::2]


def _plain(words: list[str]) -> list[str]:
    return [word.strip().casefold() for word in words]
