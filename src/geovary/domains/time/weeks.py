"""The ways in which the weeks of a year are numbered."""

from calendar import MONDAY, SUNDAY, isleap
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache

import numpy as np

from geovary.arrays import Array

_YEARS = range(1000, 3000)


def _whole_weeks(year: int, start: int) -> tuple[int, int]:
    """A week belongs to the year that holds its fourth day."""
    before_fourth = (start + 3 - date(year, 1, 1).weekday()) % 7
    return 1, 53 if before_fourth <= isleap(year) else 52


def _cut_weeks(year: int, start: int) -> tuple[int, int]:
    """A year's weeks as strftime's %U and %W number them: the days before its first whole week are week 0."""
    before_start = (start - date(year, 1, 1).weekday()) % 7
    return int(before_start == 0), 53 if before_start <= isleap(year) else 52


# The numbers of a year's first and last week. Of calendars that fit equally well, the earlier is used.
CALENDARS: dict[str, Callable[[int], tuple[int, int]]] = {
    "ISO": lambda year: _whole_weeks(year, MONDAY),
    "CDC": lambda year: _whole_weeks(year, SUNDAY),
    "%W": lambda year: _cut_weeks(year, MONDAY),
    "%U": lambda year: _cut_weeks(year, SUNDAY),
    "1 to 53": lambda year: (1, 53),
    "0 to 52": lambda year: (0, 52),
    "0 to 53": lambda year: (0, 53),
}


@cache
def _table(calendar: str) -> tuple[Array, Array, Array]:
    """For each year: its first week, its last week, and the number of weeks before it."""
    first, last = np.array([CALENDARS[calendar](year) for year in _YEARS]).T
    return first, last, np.append(0, np.cumsum(last - first + 1)[:-1])


def week_number(calendar: str, year: int, week: int) -> float:
    """The week's place in an unbroken count of weeks, or NaN if the calendar has no such week."""
    if year not in _YEARS:
        return np.nan
    first, last, before = (column[year - _YEARS.start] for column in _table(calendar))
    return before + week - first if first <= week <= last else np.nan


def year_and_week(calendar: str, number: int) -> list[int]:
    first, _, before = _table(calendar)
    at = int(np.searchsorted(before, number, side="right")) - 1
    return [_YEARS[at], int(number - before[at] + first[at])]


def fitting_calendars(weeks: Sequence[Sequence[int]]) -> list[str]:
    """The calendars that have every one of these (year, week) pairs, and leave the fewest gaps among them."""
    places = {name: np.array([week_number(name, *week) for week in weeks]) for name in CALENDARS}
    places = {name: numbers - numbers.min() for name, numbers in places.items() if np.isfinite(numbers).all()}
    best = min(places.values(), key=np.max, default=np.empty(0))
    return [name for name, numbers in places.items() if np.array_equal(numbers, best)]
