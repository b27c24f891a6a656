"""Putting a table into shape: a wide one as a panel, columns in their right types, ids as the map has them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.errors import GeovaryError, listing
from geovary.names import folded
from geovary.read.columns import find_column, without_geometry
from geovary.read.notes import counted, notes_of, with_notes
from geovary.read.parsing.amounts import bare_amounts
from geovary.read.parsing.bounds import read_bounds
from geovary.read.parsing.cells import NOT_A_NUMBER, numbers_among_text
from geovary.read.parsing.dates import as_dates
from geovary.read.tables import TableSource, read_table
from geovary.read.wide import MONTHS, headings, month_number, period_columns, totals_among
from geovary.translation import tr

# The variable and the period of each column to stack.
_Stack = dict[Any, tuple[str, Any]]


def find_stubs(names: Any) -> list[str]:
    """The variables that have a column in two or more periods."""
    return list(dict.fromkeys(variable for variable, _ in period_columns(names).values()))


def to_panel(
    table: TableSource,
    id: str,
    stubs: Sequence[str] | None = None,
    *,
    time: str = "period",
    periods: Mapping[Any, Any] | None = None,
    columns: Mapping[Any, tuple[str, Any]] | None = None,
) -> pd.DataFrame:
    """Stacks a wide table, which has a row for each area and columns such as HC60 and HC70.

    Args:
        table: The wide table, or its file.
        id: The column that names each row's area.
        stubs: The variables to stack, such as ["HC", "PO"]; by default, all that have two or more periods.
            Columns named by a period alone are stacked as "value". Other columns are repeated in each period,
            and so is a total such as 2000-2004 among single years.
        time: The name of the new column of periods.
        periods: What each ending stands for, such as {"60": 1960, "70": 1970}; by default, itself.
        columns: In place of `stubs` and `periods`, each column to stack with its variable and period, such as
            {"first": ("cases", 2004), "second": ("cases", 2005)}.

    Returns:
        A table with a row for each area and period.

    Example:
        >>> wide = {"FIPS": ["01001", "01003"], "HC60": [1, 4], "HC70": [2, 3]}
        >>> panel = gv.to_panel(wide, "FIPS", ["HC"], time="year", periods={60: 1960, 70: 1970})
    """
    given = read_table(table, text=[id])
    id = find_column(given.columns, id)
    wide = without_geometry(given).reset_index(drop=True)
    repeated = wide[id][wide[id].duplicated()].unique()
    if len(repeated):
        raise GeovaryError(
            f"A wide table has one row per area, but {id!r} repeats {listing(repeated)}. "
            "If it has a row per area and period, it is a panel already."
        )
    names = [name for name in wide.columns if name != id]
    if columns is None:
        stack, notes = _found_columns(names, arguments.names("stubs", stubs or (), "HC"))
        labels = _labels(list(dict.fromkeys(ending for _, ending in stack.values())), periods)
    elif stubs or periods:
        raise GeovaryError("columns= says what is stacked and when, so leave out stubs and periods.")
    else:
        stack, notes = _given_columns(names, columns), []
        labels = {period: period for _, period in stack.values()}
        if all(map(arguments.is_number, labels)):
            labels = dict(sorted(labels.items()))
    by_period = _by_period(stack)
    constant = [name for name in names if name not in stack]
    made = pd.Index([id, time, *constant, *dict.fromkeys(variable for variable, _ in stack.values())])
    if made.has_duplicates:
        raise GeovaryError(
            f"The panel would have two columns named {listing(made[made.duplicated()])}. "
            "Rename that column, or choose other stubs or another name for the time column."
        )
    blocks = [
        wide[[id, *constant, *by_period[ending]]].rename(columns=by_period[ending]).assign(**{time: label})
        for ending, label in labels.items()
    ]
    panel = pd.concat(blocks).sort_index(kind="stable").reset_index(drop=True)[made]
    if months := _months_in_order(list(labels.values())):
        panel[time] = pd.Categorical(panel[time], months, ordered=True)
    return with_notes(panel, [*notes_of(given), *notes])


def _found_columns(names: list[Any], stubs: list[str]) -> tuple[_Stack, list[str]]:
    """The columns whose names say their variable and period, and notes on those that are less than plain."""
    proposed = period_columns(names)
    variables = find_stubs(names)
    stack: _Stack = {} if stubs else dict(proposed)
    for stub in stubs:
        own = {name: (stub, pair[1]) for name, pair in proposed.items() if folded(pair[0]) == folded(stub)}
        own = own or {n: (stub, h.period) for n, h in headings(names, stub).items() if h.variable == stub}
        if not own:
            known = f" Those with a column per period are {listing(variables, most=25)}." if variables else ""
            raise GeovaryError(f"No column is named {stub!r} followed by a period, as in {stub}2010.{known}")
        totals = totals_among(own)
        stack |= {name: pair for name, pair in own.items() if name not in totals}
    if not stack:
        raise GeovaryError(
            f"No columns end in a period, as HC1960 and HC1970 do. The columns are {listing(names, most=25)}."
        )
    if not stubs:
        _require_shared_periods(stack)
    notes = []
    stacked = {folded(variable) for variable, _ in stack.values()}
    # A name such as "2004 revised" begins like the others, but reads as a variable of its own.
    left = [
        name
        for name, heading in headings(names).items()
        if name not in stack
        and (folded(heading.variable) in stacked or name not in proposed and len(heading.period) > 3)
    ]
    if left:
        notes.append(
            f"Did not stack {listing(left, most=10)}, as totals or lone periods; they are repeated in each period. "
            "To stack one, name every column in to_panel(columns=), or with --stack-column."
        )
    if marked := [name for name, (_, period) in stack.items() if _is_marked(str(name), period)]:
        notes.append(f"Stacked {listing(marked)} as {listing(stack[name][1] for name in marked)}.")
    return stack, notes


def _is_marked(name: str, period: str) -> bool:
    """Whether a footnote or a remark follows the period, or the variable after it."""
    rest = name.partition(period)[2].strip(" 年")
    return bool(rest) and (len(rest) == 1 or not rest[-1].isalnum()) and not rest.startswith("YR", 1)


def _require_shared_periods(stack: _Stack) -> None:
    """PM10 and PM25 beside HC60 and HC70 are not a variable's periods, and the names cannot say which are."""
    periods: dict[str, set[Any]] = defaultdict(set)
    for variable, period in stack.values():
        periods[variable].add(period)
    fullest = max(periods, key=lambda variable: len(periods[variable]))
    if apart := [variable for variable, own in periods.items() if not own & periods[fullest]]:
        raise GeovaryError(
            f"The columns of {listing(apart)} share no period with those of {fullest!r}, so some of their numbers may "
            f"not be periods. Name the variables to stack: stubs=[{fullest!r}], or --stack on the command line."
        )


def _given_columns(names: list[Any], columns: Any) -> _Stack:
    pairs = list(columns.values()) if isinstance(columns, Mapping) else []
    if not pairs or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise GeovaryError("columns= gives each column's variable and period, as {'2004*': ('cases', 2004)}.")
    return {find_column(names, name): (str(variable), period) for name, (variable, period) in columns.items()}


def _by_period(stack: _Stack) -> dict[Any, dict[Any, str]]:
    """For each period, its columns and their variables."""
    seen: dict[tuple[str, Any], Any] = {}
    by_period: dict[Any, dict[Any, str]] = defaultdict(dict)
    for name, (variable, period) in stack.items():
        if (other := seen.setdefault((variable, period), name)) != name:
            raise GeovaryError(
                f"Columns {other!r} and {name!r} both stand for {variable!r} in {period}. Rename one."
            )
        by_period[period][name] = variable
    return by_period


def _labels(suffixes: list[str], periods: Mapping[Any, Any] | None) -> dict[str, Any]:
    """The period that each suffix stands for, in order of time."""
    if periods is not None:
        given = {str(suffix): label for suffix, label in periods.items()}
        if absent := [suffix for suffix in suffixes if suffix not in given]:
            raise GeovaryError(
                f"periods does not say what the endings {listing(absent)} stand for. Add them."
            )
        labels = {suffix: label for suffix, label in given.items() if suffix in suffixes}
    elif all(suffix.isdecimal() for suffix in suffixes):
        labels = {suffix: int(suffix) for suffix in sorted(suffixes, key=int)}
        numbers = list(labels.values())
        gaps = np.diff(numbers, append=numbers[0] + 100)
        if all(len(suffix) == 2 for suffix in suffixes) and gaps.max() > gaps[-1]:
            raise GeovaryError(
                f"The endings {listing(labels, most=12)} look like years on both sides of 2000, so their "
                "order is unclear. Give the years: periods={'90': 1990, '00': 2000}, or --period 90=1990."
            )
    else:
        labels = {suffix: suffix for suffix in suffixes}
    if len(set(labels.values())) < len(labels):
        raise GeovaryError(f"Two of the endings {listing(labels, most=12)} stand for one period. Rename one.")
    return labels


def _months_in_order(labels: list[Any]) -> list[str]:
    """If the labels are months' names that run on from the first, every month from it to the last."""
    numbers = [number for label in labels if (number := month_number(str(label))) is not None]
    steps = [(number - numbers[0]) % 12 for number in numbers]
    if len(numbers) < len(labels) or steps != sorted(set(steps)):
        return []
    own = dict(zip(steps, labels, strict=True))
    return [own.get(step, MONTHS[(numbers[0] + step) % 12][:3]) for step in range(steps[-1] + 1)]


def match_ids(
    table: TableSource, id: str, *, rename: Mapping[Any, Any] | None = None, drop: Collection[Any] = ()
) -> pd.DataFrame:
    """Respells some of a table's ids as the map has them, and leaves out the rows of others.

    Args:
        table: The table, or its file.
        id: The column of ids. They are compared as text.
        rename: The map's spelling for each id that differs.
        drop: The ids whose rows to leave out.

    Returns:
        A copy of the table. `check_data` and a fit's summary list the changes.

    Example:
        >>> table = gv.match_ids(table, "province", rename={"Beijing": "Beijing Shi"}, drop=["Total"])
    """
    result = read_table(table, text=[id]).copy()
    id = find_column(result.columns, id)
    ids = result[id].map(_id_text, na_action="ignore").astype(object)
    new = {_id_text(old): _id_text(name) for old, name in (rename or {}).items()}
    gone = [_id_text(value) for value in (drop if pd.api.types.is_list_like(drop) else [drop])]
    if absent := sorted({*new, *gone} - set(ids)):
        raise GeovaryError(f"Column {id!r} does not hold {listing(absent)}. Spell each id as the table does.")
    notes = []
    if new:
        result[id] = ids.replace(new)
        shown = ", ".join(f"{old!r} as {name!r}" for old, name in new.items())
        notes.append(f"Respelled ids of {id!r}, as asked: {shown}.")
    if gone:
        rows = counted(ids.isin(gone).sum(), "row")
        notes.append(f"Left out {rows} whose {id!r} is {listing(gone, most=25)}, as asked.")
    return with_notes(result[~ids.isin(gone)], notes)


def _id_text(value: Any) -> str:
    """A missing cell turns a column of whole numbers into floats, which must not change their spelling."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def retype(
    table: TableSource,
    *,
    categories: Sequence[str] = (),
    numbers: Sequence[str] = (),
    amounts: Sequence[str] = (),
    dates: Sequence[str] = (),
    order: Mapping[str, Sequence[Any]] | None = None,
) -> pd.DataFrame:
    """Reads some of a table's columns as another type.

    Args:
        table: The table, or its file.
        categories: Columns of codes, such as 1, 2 and 3 for three regions, that are not amounts.
        numbers: Columns of numbers among which is some text, such as "<5". That text becomes missing.
        amounts: Columns of numbers with one currency or unit, which is dropped: $1.7, 12%. Both (3.2) and 3.2-
            are negative.
        dates: Columns of Excel's day numbers, such as 43831 for 1 January 2020.
        order: For a column of labels such as seasons, all its values from first to last.

    Returns:
        A copy of the table.

    Example:
        >>> table = gv.retype(table, categories=["zone"], order={"season": ["spring", "summer", "autumn"]})
    """
    result, notes = read_table(table).copy(), []

    def named(argument: str, wanted: Any) -> list[str]:
        return [find_column(result.columns, name) for name in arguments.names(argument, wanted, "cases")]

    for name in named("categories", categories):
        whole = result[name].dtype.kind == "f" and (result[name].dropna() % 1 == 0).all()
        result[name] = (result[name].astype("Int64") if whole else result[name]).astype("category")
    lenient, signed = named("numbers", numbers), named("amounts", amounts)
    for name in dict.fromkeys([*signed, *lenient]):
        if (cells := result[name]).dtype.kind in "iufb":
            continue
        result[name] = numbers_among_text(name, bare_amounts(cells, name) if name in signed else cells)
        lost = cells[cells.notna() & result[name].isna()]
        if (
            name not in lenient
            and (words := lost[~lost.astype(str).str.strip().str.lower().isin(NOT_A_NUMBER)]).size
        ):
            raise GeovaryError(
                f"Column {name!r} holds {listing(words.unique())}, which are no amounts. Correct them, or name the "
                "column in numbers= too (--number), which makes them missing."
            )
        if len(lost):
            notes.append(
                f"Read {listing(lost.unique())} as missing in {counted(len(lost), 'cell')} of {name!r}."
            )
            if read_bounds(lost.drop_duplicates()).stated.any():
                notes.append(
                    tr(
                        "Leaving out bounds biases a response. Keep {name!r} as text to have them censored.",
                        name=name,
                    )
                )
    for name in named("dates", dates):
        result[name] = as_dates(result[name], name)
    for wanted, levels in (order or {}).items():
        name = find_column(result.columns, wanted)
        cells, levels = result[name].map(str, na_action="ignore"), list(dict.fromkeys(map(str, levels)))
        if absent := list(cells[cells.notna() & ~cells.isin(levels)].unique()):
            raise GeovaryError(f"The order of {name!r} leaves out {listing(absent)}. List every value.")
        result[name] = pd.Categorical(cells, levels, ordered=True)
    return with_notes(result, notes)
