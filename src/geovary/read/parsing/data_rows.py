"""Which rows beneath the header are data, and which are units, totals and footnotes."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geovary.errors import GeovaryError, listing
from geovary.read.notes import counted
from geovary.read.parsing.cells import NOT_A_NUMBER, column_numbers
from geovary.read.parsing.headers import HEAD_ROWS, Row, filled, is_number, quoted_rows
from geovary.translation import tr

_TAIL_ROWS = 1000
_NOTE = re.compile(r"#|\*|(sources?|notes?|fontes?|notas?|fuentes?)\b|(数据|资料)?来源|备?注", re.IGNORECASE)
_RULE = re.compile(r"-{3,}|={3,}|_{3,}|`{3}")
_TOTALS = [
    spelling(word) + end
    for word in ("total", "totals", "grand total", "total geral", "合计", "总计")
    for spelling in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":", " ")
]
_UNIT = re.compile(r"[-–—]*|[(\[（].*[^\d.,].*[)\]）]")
_WORD = re.compile(r"[(\[]?([^\W\d]|[%‰°$€£]).*", re.DOTALL)
_WITHHELD = re.compile(r"suppress|unreliable|withheld|confidential|not a|no data|\(?[A-Z]\)?$", re.IGNORECASE)

Columns = list[pa.Array]


def data_rows(header: Row, columns: Columns, source: str) -> tuple[Columns, list[str]]:
    """The columns without the rows that are no data, and a note on each kind that was left out."""
    notes = []
    tail = _rows(columns, -_TAIL_ROWS, None)
    if length := _footer_length(tail, len(filled(header))):
        columns = [column[:-length] for column in columns]
        if lines := [row for row in tail[-length:] if filled(row)]:
            notes.append(
                tr(
                    "Left out {rows} of notes below {source}: {quoted_rows}.",
                    rows=counted(len(lines), "row"),
                    source=source,
                    quoted_rows=quoted_rows(lines),
                )
            )
    if not pc.all(has_text(columns[0])).as_py():
        kept = reduce(pc.or_, map(has_text, columns))
        columns = [column.filter(kept) for column in columns]
    head = _rows(columns, 0, HEAD_ROWS)
    if len(head) > 1 and _describes_columns(head[0], head[1:]):
        columns = [column[1:] for column in columns]
        notes.append(
            tr(
                "Left out the row of units or descriptions in {source}: {quoted_rows}.",
                source=source,
                quoted_rows=quoted_rows(head[:1]),
            )
        )
    if not len(columns[0]):
        raise GeovaryError(tr("{source} has no rows beneath its column names.", source=source))
    columns, about_totals = _without_totals(header, columns, source)
    return columns, notes + about_totals


def has_text(column: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "")


def is_note(row: Row) -> bool:
    """Whether a row is a remark such as "Source: INE", which no reader would take for data."""
    cells = filled(row)
    return (
        bool(cells)
        and len(cells) <= 2
        and bool(_NOTE.match(row[cells[0]].strip()))
        and not any(is_number(row[i]) for i in cells)
    )


def is_rule(row: Row) -> bool:
    """Whether a row is a line such as "---", which sets the data apart from the notes."""
    return filled(row) == [0] and bool(_RULE.fullmatch(row[0].strip()))


def _rows(columns: Columns, start: int, stop: int | None) -> list[Row]:
    return list(zip(*(column[start:stop].to_pylist() for column in columns), strict=True))


def _footer_length(rows: Sequence[Row], width: int) -> int:
    """How many of the last rows are lone cells that follow a rule or a note, or phrases after a blank row."""
    length, phrases = 0, True
    for count, row in enumerate(reversed(rows), start=1):
        cells = filled(row)
        if not cells:
            length = count if phrases or length == count - 1 else length
        elif len(cells) < width and (is_note(row) or is_rule(row)):
            length = count
        elif width == 1 or len(cells) > 1:
            break
        else:
            phrases &= " " in row[cells[0]].strip()
    return length


def _describes_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row holds bracketed units alone, or a word above each column of numbers."""
    if all(_UNIT.fullmatch(cell.strip()) for cell in row):
        return True
    columns = [[cell for cell in column if not _is_blank(cell)] for column in zip(*below, strict=True)]
    above = [
        cell.strip() for cell, rest in zip(row, columns, strict=True) if rest and all(map(is_number, rest))
    ]
    words = {cell for cell in above if not _is_blank(cell)}
    if not all(_WORD.fullmatch(word) for word in words) or all(map(_WITHHELD.match, words)):
        return False
    return len(words) > 1 or (_is_blank(row[0]) and len(columns[0]) == len(below))


def _is_blank(cell: str) -> bool:
    return cell.strip().lower() in NOT_A_NUMBER


def _without_totals(header: Row, columns: Columns, source: str) -> tuple[Columns, list[str]]:
    """A row labelled "Total" goes only if the rest of the table shows that it is one."""
    for at in dict.fromkeys(filled(row)[0] for row in _rows(columns, 0, 1) + _rows(columns, -1, None)):
        marked = pc.is_in(columns[at], pa.array(_TOTALS))
        count = pc.sum(marked).as_py()
        if count in (0, len(marked)):
            continue
        totals = [column.filter(marked) for column in columns]
        others = [column.filter(pc.invert(marked)) for column in columns]
        rows = tr(
            "{rows} of {source} labelled {to_pylist}",
            rows=counted(count, "row"),
            source=source,
            to_pylist=listing(totals[at][:1].to_pylist()),
        )
        # "Total" cannot be one more value of a column that is otherwise blank, or holds ids or years.
        if not pc.any(pc.match_substring_regex(others[at], r"\pL")).as_py() and count == 1:
            return others, [tr("Left out {rows}, as a total.", rows=rows)]
        if not pc.any(has_text(others[at])).as_py():
            return others, [tr("Left out {rows}, as totals.", rows=rows)]
        if count == 1 and any(map(_shows_total, totals, others)):
            return others, [tr("Left out {rows}, as a total.", rows=rows)]
        return columns, [
            tr(
                "Kept {rows} in {header!r} as data. Remove any that add up the other rows, or those would "
                "count twice.",
                rows=rows,
                header=header[at].strip(),
            )
        ]
    return columns, []


def _shows_total(total: pa.Array, others: pa.Array) -> bool:
    """Whether one cell is the sum of the others, or is blank where every other row has a label."""
    numbers = column_numbers(pa.chunked_array([*others.chunks, *total.chunks]))
    if numbers is None:
        return not has_text(total)[0].as_py() and pc.all(has_text(others)).as_py()
    parts = np.nan_to_num(numbers[:-1])
    # Parts that were rounded one by one miss their total by a little.
    return bool(np.count_nonzero(parts) > 1 and np.isclose(parts.sum(), numbers[-1], rtol=2e-3, atol=0))
