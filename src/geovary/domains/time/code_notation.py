"""Codes that pack a year and a part of it, such as 202053 or 2019.10, and years of two digits.

Read as plain numbers, these would leap at each new year or century, or fall out of order.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.time.date_notation import Dates, as_text
from geovary.domains.time.label_notation import Labels
from geovary.domains.time.notation import Notation
from geovary.domains.time.weeks import fitting_calendars
from geovary.errors import GeovaryError, listing
from geovary.read.parsing.cells import has_dotted_periods
from geovary.read.parsing.dates import from_serials
from geovary.translation import tr

_YEAR = r"(1[89]\d\d|2[01]\d\d)"
_CALENDAR_FORMATS = {7: "%Y%j", 8: "%Y%m%d", 10: "%Y%m%d%H"}
_EXCEL_1970 = 25_569
_ALWAYS_YEARS = re.compile(r"(s?fy|[acmst]y|(fiscal|school|crop)( year)?)?['’]|s?fy|[acmst]y|fiscal( year)?")
_MAYBE_YEARS = re.compile(r"|y|yr|year|年|年度")


def number_codes(values: pd.Index, numbers: Array) -> Notation | None:
    """The calendar that these numbers are codes in, or None if they are plain numbers."""
    numeric = values.dtype.kind in "iuf"
    if (numbers % 1).any():
        return _dotted(values, numbers, numeric)
    text = pd.Index([str(int(number)) for number in numbers], name=values.name)
    if notation := _packed(text, numbers, numeric) or _serials(numbers):
        return notation
    if not numeric and as_text(values).str.fullmatch(r"\d\d").all():
        labels = short_years(Labels(["", ""], [2], "count"), as_text(values))
        return labels if labels.first_year is not None else None
    if _crosses_century(numbers):
        raise _unclear_century(text)
    year, part = np.divmod(numbers.astype(np.int64), 100)
    if len(numbers) > 3 and 10 <= year.max() < 100 and part.min() > 0 and _turns_year(year, part, 100):
        raise _unclear(text, tr("plain numbers, or two-digit years with their months or weeks"))
    return None


def separated_codes(text: pd.Index) -> Labels | None:
    """Labels such as 2019-52 and 2020-00. Months such as 2019-12 are left to the formats of dates."""
    parts = _parts(text, r"([-/_ ])(\d\d?)")
    if parts is None:
        return None
    year, mark, part, width = parts
    if width == 1 and part.max() <= 4 and np.ptp(year) > 0:
        raise _unclear(text, tr("months, quarters or half-years"))
    if part.min() > 0 and part.max() <= 12:
        return None
    return _months_or_weeks(text, year, part, Labels(["", mark, ""], [4, width], "month"))


def short_years(labels: Labels, text: pd.Index) -> Labels:
    """Labels such as FY99 or 99/00, with the century's turn put where it keeps the years together."""
    digits = [re.findall(r"[0-9]+", label)[0] for label in text]
    numbers = np.array(digits, dtype=float)
    if labels.unit == "count" and np.ptp(numbers) > 0 and not _even(numbers):
        inner = _packed(pd.Index(digits, name=text.name), numbers, False)
        if inner is not None and len({number[:4] for number in digits}) > 1:
            raise _unclear(text, tr("a count, or a year and a part of it"))
    if labels.unit not in ("count", "span") or any(len(number) != 2 for number in digits):
        return labels
    words = "".join(labels.words).strip(" _.").casefold()
    crosses = _crosses_century(numbers)
    if labels.unit == "span" or _ALWAYS_YEARS.fullmatch(words) or (crosses and _MAYBE_YEARS.fullmatch(words)):
        ordered, gaps = _around_century(numbers)
        # Most of the unused years are kept for forecasts, and the rest for earlier periods.
        return replace(labels, first_year=int(np.roll(ordered, -1)[gaps.argmax()] - gaps.max() // 3) % 100)
    if crosses:
        raise _unclear_century(text)
    return labels


def _around_century(numbers: Array) -> tuple[Array, Array]:
    """The distinct numbers, and the gap after each if 99 is followed by 00."""
    ordered = np.unique(numbers)
    return ordered, np.diff(ordered, append=ordered[0] + 100)


def _crosses_century(numbers: Array) -> bool:
    """Whether numbers under 100 run up to 99 and on from 0, with one long gap between the two runs."""
    if numbers.min() < 0 or numbers.max() > 99 or np.ptp(numbers) == 0:
        return False
    gaps = _around_century(numbers)[1].astype(np.int64)
    others = np.delete(gaps, gaps.argmax())
    joined = gaps[-1] <= max(5, np.gcd.reduce(others)) and gaps[-1] < gaps.max()
    return bool(joined and gaps.max() > max(25, 2 * others.max()) and (len(gaps) > 2 or gaps[-1] <= 10))


def _packed(text: pd.Index, numbers: Array, numeric: bool) -> Notation | None:
    if not 5 <= min(map(len, text.tolist())) <= 10 or text.str.match(_YEAR).mean() < 0.75:
        return None
    parts = _parts(text, r"()(\d\d?)")
    if parts is None:
        return _packed_dates(text, numbers, "integer" if numeric else "text")
    year, _, part, width = parts
    labels = Labels(["", "", ""], [4, width], "month", integer=numeric)
    if width == 1 and text.str.len().max() == 5:
        return None if part.min() == 0 else _quarters(text, year, part, labels)
    if len(text) > 1 and ((year + 1) % 100 == part).all():
        return replace(labels, unit="span", length=1)
    if part.min() > 0 and part.max() <= 12 and width == 2:
        return Dates("integer" if numeric else "text", ["%Y%m"])
    if np.ptp(year) > 0 and (part.min() == 0 or part.max() > 53):
        if _even(numbers) or (part <= 53).mean() < 0.75:
            return None
        if part.max() > 53:
            raise _strays(text, part > 53)
    if part.max() > 12 and np.ptp(year) > 0 and _fits(text, "%y%m%d").all():
        raise _unclear(text, tr("weeks, or dates with two-digit years"))
    return _months_or_weeks(text, year, part, labels)


def _packed_dates(text: pd.Index, numbers: Array, kind: str) -> Dates | None:
    form = _CALENDAR_FORMATS.get(text.str.len().max())
    if form is None:
        return None
    fits = _fits(text, form) & np.asarray(text.str.len() == text.str.len().max())
    if fits.all():
        return Dates(kind, [form])
    if fits.mean() >= 0.75 and not _even(numbers):
        raise _strays(text, ~fits)
    return None


def _dotted(values: pd.Index, numbers: Array, numeric: bool) -> Labels | None:
    """2019.01 to 2019.12, or 2019.1 to 2019.4, as against years with a decimal fraction."""
    text = as_text(values)
    if not numeric and has_dotted_periods(text.to_series()) and (parts := _parts(text, r"(\.)(\d\d?)")):
        return _months_or_weeks(text, parts[0], parts[2], Labels(["", ".", ""], [4, 1], "month"))
    if len(np.unique(numbers[numbers % 1 > 0])) < text[numbers % 1 > 0].nunique():
        twins = text[pd.Index(numbers).duplicated(keep=False)]
        raise GeovaryError(
            tr(
                "Column {name!r} holds {twins}, which differ as labels but not as numbers. Spell each "
                "period in one way, or write months as 2019-10.",
                name=text.name,
                twins=listing(twins),
            )
        )
    year, part = np.divmod(np.rint(100 * numbers).astype(np.int64), 100)
    if year.min() < 1800 or year.max() >= 2200 or np.abs(year + part / 100 - numbers).max() > 1e-9:
        return None
    unpadded = (part >= 10) & ((part <= 53) | (part % 10 == 0))
    if unpadded.all() and {11, 12} <= set(part) and (part.max() > 53 or np.ptp(year) > 0):
        raise GeovaryError(
            tr(
                "Column {name!r} holds {text}, which look like months or weeks stored as numbers, where "
                ".1 and .10 are the same. From their source, write the periods as 2019-01 or 2019-W01. If "
                "they are decimal years, subtract the first year from them.",
                name=text.name,
                text=listing(text[np.isin(part, (10, 11, 12))]),
            )
        )
    labels = Labels(["", ".", ""], [4, 2], "month", decimal=numeric)
    if np.ptp(year) > 0 and _even(100 * year + part):
        return None
    if set(part) <= {10, 20, 30, 40}:
        return _quarters(text, year, part // 10, replace(labels, widths=[4, 1]))
    if _turns_year(year, part):
        return _months_or_weeks(text, year, part, labels)
    if part.min() > 0 and part.max() <= 12:
        if np.ptp(year) == 0:  # Both readings space these alike, but only one can forecast the next year.
            return labels
        raise _unclear(text, tr("months, or years with a decimal fraction"))
    return None


def _turns_year(year: Array, part: Array, cycle: int = 10_000) -> bool:
    """Whether the parts could all be months or weeks, and the last of one year is followed by the next's first."""
    last = 12 if part.max() <= 12 else 52
    return bool(part.max() <= 53 and np.isin((year[part >= last] + 1) % cycle, year[part <= 1]).any())


def _quarters(text: pd.Index, year: Array, part: Array, labels: Labels) -> Labels | None:
    if (np.ptp(year) == 0 and set(part) != {1, 2, 3, 4}) or part.max() > 6:
        return None
    if part.max() in (1, 2, 4):
        return replace(labels, unit="quarter" if part.max() == 4 else "half-year")
    if _even(10 * year + part):
        return None
    raise _unclear(text, tr("quarters, months or other parts of a year"))


def _months_or_weeks(text: pd.Index, year: Array, part: Array, labels: Labels) -> Labels | None:
    if part.min() > 0 and part.max() <= 12:
        return labels
    if part.max() <= 13 and np.ptp(year) > 0:
        raise _unclear(text, tr("weeks, or months beside a total for the year"))
    calendars = fitting_calendars(np.column_stack([year, part]).tolist())
    return replace(labels, unit="week", calendars=calendars) if calendars else None


def _serials(numbers: Array) -> Dates | None:
    """Excel's day numbers, where they keep to one day of the month. Days and weeks are even as they are."""
    if len(numbers) < 3 or numbers.max() < _EXCEL_1970:
        return None
    dates = pd.DatetimeIndex(from_serials(pd.Series(numbers)))
    monthly = not dates.hasnans and Dates("date", []).fitted_to(dates).day is not None
    return Dates("serial", []) if monthly else None


def _parts(text: pd.Index, rest: str) -> tuple[Array, str, Array, int] | None:
    """The years, the mark after them, the parts, and the least digits in a part."""
    found = text.str.extract(f"^{_YEAR}{rest}$")
    if found.isna().any(axis=None) or found[1].nunique() > 1:
        return None
    return (
        found[0].to_numpy(np.int64),
        found[1][0],
        found[2].to_numpy(np.int64),
        int(found[2].str.len().min()),
    )


def _fits(text: pd.Index, form: str) -> Array:
    return np.asarray(pd.to_datetime(text, format=form, errors="coerce").notna())


def _even(numbers: Array) -> bool:
    return len(np.unique(np.diff(np.unique(numbers)))) <= 1


def _unclear(text: pd.Index, readings: str) -> GeovaryError:
    return GeovaryError(
        tr(
            "The periods in column {name!r} could be {readings}: {text}. Write them as 2019-01-31, "
            "2019M01, 2019-W01, 2019-Q1 or 2019-H1, or as numbers that start from 1.",
            name=text.name,
            readings=readings,
            text=listing(sorted(text)),
        )
    )


def _strays(text: pd.Index, stray: Array) -> GeovaryError:
    return GeovaryError(
        tr(
            "Column {name!r} holds calendar codes such as {text}, but the calendar has no {text2}. "
            "Correct those, or remove their rows.",
            name=text.name,
            text=listing(text[~stray][:2]),
            text2=listing(text[stray]),
        )
    )


def _unclear_century(text: pd.Index) -> GeovaryError:
    ordered = sorted(text, key=lambda label: int(re.findall(r"[0-9]+", label)[0]))
    return GeovaryError(
        tr(
            "Column {name!r} holds {ordered} and {ordered2}, which could be years on both sides of 2000. "
            "If so, write them with four digits. If they are plain numbers, add 100 to each.",
            name=text.name,
            ordered=listing(ordered[:2]),
            ordered2=listing(ordered[-2:]),
        )
    )
