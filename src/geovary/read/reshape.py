"""Putting a table into shape: a wide one as a panel, and columns as the type that they should have."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from geovary.errors import GeovaryError, listing
from geovary.names import folded
from geovary.read.cells import numbers_among_text
from geovary.read.columns import find_column, without_geometry
from geovary.read.tables import read_table

_PERIOD = r"\d+(?:[-/_.]\d+|[-_ ]?[QM]\d+)*"
_BARE = "value"


def _split(name: str) -> tuple[str, str] | None:
    """The stub and the period of a name such as HC60, PM2.5_2010, 2010_pop, 2010年 or 2010."""
    if bare := re.fullmatch(rf"({_PERIOD})年?", name):
        return _BARE, bare[1]
    if found := re.fullmatch(r"(\d{4})[ _.年-]*(\D.*)", name):
        return found[2], found[1]
    year = r"(?:19|20)\d\d(?:[-/_.]\d+|[-_ ]?[QM]\d+)*"
    found = re.fullmatch(rf"(.+?)[ _.-]*(?<!\d)({year})年?", name) or re.fullmatch(r"(.+?)[ _.-]*(\d+)", name)
    return (found[1], found[2]) if found else None


def find_stubs(names: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """For each variable that has a column in two or more periods, its column by period."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for name in names:
        if parts := _split(str(name)):
            stub, period = parts
            if period in groups[stub]:
                raise GeovaryError(
                    f"Columns {groups[stub][period]!r} and {name!r} both stand for {stub!r} in {period}. "
                    "Rename one."
                )
            groups[stub][period] = name
    return {stub: columns for stub, columns in groups.items() if len(columns) > 1}


def _columns_of(stub: str, names: Sequence[Any], found: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    for name, columns in found.items():
        if folded(name) == folded(stub):
            return columns
    pattern = re.compile(rf"{re.escape(stub)}[ _.-]*({_PERIOD})", re.IGNORECASE)
    columns = {match[1]: name for name in names if (match := pattern.fullmatch(str(name)))}
    if not columns:
        known = f"Those with a column per period are {listing(found, most=25)}." if found else ""
        raise GeovaryError(
            f"No column is named {stub!r} followed by a period, as in {stub}2010. {known}".strip()
        )
    return columns


def _labels(suffixes: list[str], periods: Mapping[Any, Any] | None) -> dict[str, Any]:
    """The period that each suffix stands for, in order of time."""
    if periods is not None:
        given = {str(suffix): label for suffix, label in periods.items()}
        if absent := [suffix for suffix in suffixes if suffix not in given]:
            raise GeovaryError(
                f"periods does not say what the endings {listing(absent)} stand for. Add them."
            )
        labels = {suffix: label for suffix, label in given.items() if suffix in suffixes}
    elif all(suffix.isdigit() for suffix in suffixes):
        labels = {suffix: int(suffix) for suffix in sorted(suffixes, key=int)}
        steps = pd.Series(list(labels.values())).diff()
        if all(len(suffix) == 2 for suffix in suffixes) and steps.max() > 50:
            raise GeovaryError(
                f"The endings {listing(labels, most=12)} look like years on both sides of 2000, so their "
                "order is unclear. Give the years: periods={'90': 1990, '00': 2000}, or --period 90=1990."
            )
    else:
        labels = {suffix: suffix for suffix in suffixes}
    if len(set(labels.values())) < len(labels):
        raise GeovaryError(f"Two of the endings {listing(labels, most=12)} stand for one period. Rename one.")
    return labels


def to_panel(
    table: Any,
    id: str,
    stubs: Sequence[str] | None = None,
    *,
    time: str = "period",
    periods: Mapping[Any, Any] | None = None,
) -> pd.DataFrame:
    """A row per area and period, from a table with a row per area and columns such as HC60, HC70.

    stubs: the variables to stack, such as ["HC", "PO"]; by default, all that have two or more periods.
        Columns named by a period alone are stacked as "value". Other columns are repeated in each period.
    time: the name of the new column of periods.
    periods: what each ending stands for, such as {"60": 1960, "70": 1970}; by default, itself.
    """
    wide = read_table(table, text=[id])
    id = find_column(wide.columns, id)
    wide = without_geometry(wide).reset_index(drop=True)
    repeated = wide[id][wide[id].duplicated()].unique()
    if len(repeated):
        raise GeovaryError(
            f"A wide table has one row per area, but {id!r} repeats {listing(repeated)}. "
            "If it has a row per area and period, it is a panel already."
        )
    names = [name for name in wide.columns if name != id]
    groups = find_stubs(names)
    if stubs:
        groups = {s: _columns_of(s, names, groups) for s in ([stubs] if isinstance(stubs, str) else stubs)}
    if not groups:
        raise GeovaryError(
            f"No columns end in a period, as HC1960 and HC1970 do. The columns are {listing(names, most=25)}."
        )
    labels = _labels(
        list(dict.fromkeys(suffix for columns in groups.values() for suffix in columns)), periods
    )
    stacked = {name for columns in groups.values() for name in columns.values()}
    constant = [name for name in names if name not in stacked]
    made = pd.Index([id, time, *constant, *groups])
    if made.has_duplicates:
        raise GeovaryError(
            f"The panel would have two columns named {listing(made[made.duplicated()])}. "
            "Rename that column, or choose other stubs or another name for the time column."
        )
    blocks = []
    for suffix, label in labels.items():
        present = {columns[suffix]: stub for stub, columns in groups.items() if suffix in columns}
        blocks.append(wide[[id, *constant, *present]].rename(columns=present).assign(**{time: label}))
    return pd.concat(blocks).sort_index(kind="stable").reset_index(drop=True)[made]


def retype(
    table: Any,
    *,
    categories: Sequence[str] = (),
    numbers: Sequence[str] = (),
    order: Mapping[str, Sequence[Any]] | None = None,
) -> pd.DataFrame:
    """A copy of the table with some columns read another way.

    categories: columns of codes, such as 1, 2 and 3 for three regions, that are not amounts.
    numbers: columns of numbers among which is some text, such as "<5". That text becomes missing.
    order: for a column of labels such as seasons, all its values from first to last.
    """
    result = read_table(table).copy()
    for name in (find_column(result.columns, wanted) for wanted in categories):
        whole = result[name].dtype.kind == "f" and (result[name].dropna() % 1 == 0).all()
        result[name] = (result[name].astype("Int64") if whole else result[name]).astype("category")
    for name in (find_column(result.columns, wanted) for wanted in numbers):
        if result[name].dtype.kind not in "iufb":
            result[name] = numbers_among_text(name, result[name])
    for wanted, levels in (order or {}).items():
        name = find_column(result.columns, wanted)
        cells, levels = result[name].map(str, na_action="ignore"), list(dict.fromkeys(map(str, levels)))
        if absent := list(cells[cells.notna() & ~cells.isin(levels)].unique()):
            raise GeovaryError(f"The order of {name!r} leaves out {listing(absent)}. List every value.")
        result[name] = pd.Categorical(cells, levels, ordered=True)
    return result
