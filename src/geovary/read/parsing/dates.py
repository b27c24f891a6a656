"""Dates that a file holds as text, or as a spreadsheet's count of days."""

import pandas as pd

from geovary.errors import GeovaryError, listing
from geovary.translation import sentences, tr

# Excel counts a 29 February 1900, so this is day 0 for every later date.
EXCEL_EPOCH = pd.Timestamp("1899-12-30")
# From 1 March 1900 to the end of 2199.
_SERIALS = (61, 109_575)

DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})( .*)?$"


def from_serials(numbers: pd.Series) -> pd.Series:
    """The dates that Excel's day numbers stand for, to the second. Any other number gives NaT."""
    seconds = (numbers.where(numbers.between(*_SERIALS)) * 86_400.0).round()
    return EXCEL_EPOCH + pd.to_timedelta(seconds, unit="s")


def from_day_and_month(text: pd.Series, dayfirst: bool, column: str) -> pd.Series:
    """Dates written as 01/02/2024 or 1.2.24, with or without a time of day."""
    first, second, year, clock = (part for _, part in text.str.extract(DAY_AND_MONTH).items())
    short = year.str.len() == 2
    year = year.mask(short, year.where(short).map(_century, na_action="ignore").astype(year.dtype))
    day, month = (first, second) if dayfirst else (second, first)
    dates = pd.to_datetime(year + "-" + month + "-" + day + clock.fillna(""), format="mixed", errors="coerce")
    # pandas swaps a day and a month that fit only the other way round.
    if (wrong := dates.dt.month != month.astype(int)).any():
        values = {"column": column, "values": listing(text[wrong])}
        fault = (
            tr("Column {column!r} holds {values}, which cannot be dates with the day first.", **values)
            if dayfirst
            else tr("Column {column!r} holds {values}, which cannot be dates with the month first.", **values)
        )
        raise GeovaryError(sentences(fault, tr("Correct them, or choose the other order.")))
    require_clear_century(pd.DatetimeIndex(dates[short]), column)
    return dates


def _century(year: str) -> str:
    return str(pd.to_datetime(year, format="%y").year)


def require_clear_century(dates: pd.DatetimeIndex, column: object) -> None:
    """Two-digit years are read as 1969 to 2068, which tears a series that runs through 1968 in two."""
    years = dates.year.unique().sort_values().to_series()
    if len(years) > 1 and years.diff().max() > years.min() + 100 - years.max():
        raise GeovaryError(
            tr(
                "The dates in column {column!r} have two-digit years, and {value:02d} could come before "
                "or after {value2:02d}. Write the years with four digits.",
                column=column,
                value=years.max() % 100,
                value2=years.min() % 100,
            )
        )


def as_dates(cells: pd.Series, column: str) -> pd.Series:
    """A column of Excel's day numbers, of year-month-day text, or of both, as dates."""
    if cells.dtype.kind == "M":
        return cells
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    text = cells.astype(object).where(numbers.isna()).map(str, na_action="ignore")
    dates = from_serials(numbers).fillna(pd.to_datetime(text, format="ISO8601", errors="coerce"))
    if (unread := cells.notna() & dates.isna()).any():
        raise GeovaryError(
            tr(
                "Column {column!r} holds {cells}, which are neither Excel's day numbers, such as 43831, "
                "nor dates such as 2020-01-31. Write them in one of those ways.",
                column=column,
                cells=listing(cells[unread].unique().tolist()),
            )
        )
    return dates
