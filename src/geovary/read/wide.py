"""Which columns of a wide table hold one variable in several periods."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from geovary.names import folded

BARE = "value"
_PARTS = r"(?:[-–—/_.]\d+|[-_ ]?[QMWH]\d+)*"
_PERIOD = rf"\d+{_PARTS}"
_YEAR = rf"(?:1[89]|20)\d\d{_PARTS}"
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = "(?i:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|Sept)"
_FOOTNOTE = re.compile(r"\s*(\[YR\d{4}\]|[*†‡¹²³⁴⁵⁶⁷⁸⁹]+|\s\d/)$")
_REMARK = re.compile(r"(.*\d年?)\s*(\([^()]*\)|\[[^][]*\]|（[^（）]*）|[A-Za-z])")


class Heading(NamedTuple):
    """What a column's name says. remark: what follows the period, as the "(p)" of "2004 (p)"."""

    variable: str
    period: str
    remark: str = ""


def period_columns(names: Iterable[Any]) -> dict[Any, tuple[str, str]]:
    """The variable and period of each column that looks like one of a series, such as HC60, 2004* or Jan.

    A total, such as 2000-2004 among single years, is left out, and so is a variable with only one period.
    """
    found = {name: (h.variable, h.period) for name, h in headings(names).items()}
    totals = totals_among(found)
    found = {name: pair for name, pair in found.items() if name not in totals}
    periods = Counter(variable for variable, _ in set(found.values()))
    return {name: pair for name, pair in found.items() if periods[pair[0]] > 1}


def headings(names: Iterable[Any], stub: str | None = None) -> dict[Any, Heading]:
    """Every name that ends or begins with a period; or, given a `stub`, those that are it and a period."""
    read = {name: heading for name in names if (heading := _heading(str(name), stub))}
    spellings: dict[str, str] = {}
    read = {
        n: h._replace(variable=spellings.setdefault(folded(h.variable), h.variable)) for n, h in read.items()
    }
    claims = Counter(heading[:2] for heading in read.values())
    plain = {heading.variable for heading in read.values() if not heading.remark}
    for name, (variable, period, remark) in read.items():
        # "2004 (p)" carries on from "2003", but "2004 (men)" beside "2004 (women)" is another variable.
        if remark and not (variable in plain and claims[variable, period] == 1):
            read[name] = Heading(remark if variable == BARE else f"{variable} {remark}", period)
    return read


def totals_among(columns: dict[Any, tuple[str, str]]) -> list[Any]:
    """The columns whose period takes in other periods of the same variable."""
    periods = defaultdict(set)
    for variable, period in columns.values():
        periods[variable].add(period)
    return [
        name for name, (variable, period) in columns.items() if _covers(period, periods[variable] - {period})
    ]


def month_number(period: str) -> int | None:
    """The number of a month's name, from 0 for "Jan" or "January". None for any other text."""
    return [name[:3] for name in MONTHS].index(period[:3].title()) if re.fullmatch(_MONTH, period) else None


def _heading(name: str, stub: str | None) -> Heading | None:
    name, remark = _FOOTNOTE.sub("", name.strip()), ""
    if remarked := _REMARK.fullmatch(name):
        name, remark = remarked.groups()
    dated = rf"{_MONTH}[ _-]?\d{{4}}|\d{{4}}[ _-]?{_MONTH}|{_MONTH}"
    if stub is not None:
        found = re.fullmatch(rf"(?i:{re.escape(stub)})[ _.-]*({_PERIOD}|{dated})年?", name)
        return found and Heading(stub, found[1], remark)
    if found := re.fullmatch(rf"({_PERIOD}|{dated})年?", name):
        return Heading(BARE, found[1], remark)
    if found := re.fullmatch(rf"({_YEAR}|\d{{4}})[ _.年-]*(\D.*)", name):
        return Heading(found[2], found[1], remark)
    for pattern in (rf"(.+?)[ _.-]+({dated})", rf"(.+?)[ _.-]*(?<!\d)({_YEAR})年?", r"(.+?)[ _.-]*(\d+)"):
        if found := re.fullmatch(pattern, name):
            return Heading(found[1], found[2], remark)
    return None


def _covers(period: str, others: set[str]) -> bool:
    if re.fullmatch(r"\d{4}", period):  # a year beside its quarters or months
        return sum(period in other and not _span(other, others | {period}) for other in others) > 1
    if (span := _span(period, others)) is None:
        return False
    inner = [(int(o), int(o)) if re.fullmatch(r"\d{4}", o) else _span(o, others | {period}) for o in others]
    return any(span[0] <= first and last <= span[1] for first, last in filter(None, inner))


def _span(period: str, others: set[str]) -> tuple[int, int] | None:
    """The first and last year of 2000-2004, or of 2000-04 where it is not one of that year's months."""
    found = re.fullmatch(r"(\d{4})([-–—/_])(\d{4}|\d\d)", period)
    if found is None:
        return None
    first, end = int(found[1]), found[3]
    siblings = sum(other.startswith(found[1] + found[2]) for other in others - {period})
    if len(end) == 2 and int(end) <= 53 and siblings > 1:
        return None
    return first, int(end) if len(end) == 4 else first + (int(end) - first) % 100
