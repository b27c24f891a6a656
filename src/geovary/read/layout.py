"""Where the table lies in a sheet that also holds a title, blank rows and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from geovary.errors import GeovaryError, listing

HEAD_ROWS = 200
_NOTE = re.compile(r"#|\*|(sources?|notes?|fontes?|notas?|fuentes?)\b|(数据|资料)?来源|备?注", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?( geral)?:?|合计|总计", re.IGNORECASE)
_UNIT = re.compile(r"[-–—]*|[(\[（].*[^\d.,].*[)\]）]")
_NUMBER = re.compile(r"[-+]?[\d.,]+")


def _filled(row: Sequence[str]) -> list[int]:
    return [i for i, cell in enumerate(row) if cell.strip()]


def header_row(rows: Sequence[Sequence[str]], source: str) -> int:
    """Which of the first rows names the columns."""
    used = [(i, cells) for i, row in enumerate(rows) if (cells := _filled(row))]
    if not used:
        raise GeovaryError(f"{source} is empty. It needs a row of column names, then the data.")
    widest = max(len(cells) for _, cells in used)
    used = [(i, cells) for i, cells in used if 2 * len(cells) > widest] or used
    for (i, cells), (j, below) in zip(used, used[1:], strict=False):
        # A line such as "Source, INE" gives way to a fuller line of words. R leaves the first name blank.
        fuller = set(below) - {0, *cells} and not any(_NUMBER.fullmatch(rows[j][k].strip()) for k in below)
        if not (fuller or (rows[i][0].startswith("# ") and not _NUMBER.fullmatch(rows[j][below[-1]]))):
            return i
    return used[-1][0]


def column_names(header: Sequence[str], empty: Sequence[bool], source: str) -> dict[int, str]:
    """The name of each column to keep, by position: all but those with neither a name nor a value."""
    cells = [" ".join(cell.split()) for cell in header] + [""] * (len(empty) - len(header))
    names = {i: name or f"column {i + 1}" for i, name in enumerate(cells) if name or not empty[i]}
    if all(_NUMBER.fullmatch(cell) for cell in cells):
        raise GeovaryError(
            f"{source} begins with the numbers {listing(cells)}. Add a first row that names its columns."
        )
    twice = [name for name, count in Counter(names.values()).items() if count > 1]
    if twice:
        raise GeovaryError(
            f"{source} has more than one column named {listing(twice)}. "
            "Its first row must give each column a name of its own."
        )
    return names


def is_note(row: Sequence[str]) -> bool:
    """Whether a row is a remark such as "Source: INE", which no reader would take for data."""
    cells = _filled(row)
    return (
        bool(cells)
        and len(cells) <= 2
        and bool(_NOTE.match(row[cells[0]].strip()))
        and not any(_NUMBER.fullmatch(row[i].strip()) for i in cells)
    )


def footer_length(rows: Sequence[Sequence[str]], width: int) -> int:
    """How many of the last rows are footnotes: lone cells that follow a blank row or open like a note."""
    length = 0
    for count, row in enumerate(reversed(rows), start=1):
        cells = _filled(row)
        if not cells or (is_note(row) and len(cells) < width):
            length = count
        elif width == 1 or len(cells) > 1 or " " not in row[cells[0]].strip():
            break
    return length


def is_units(row: Sequence[str]) -> bool:
    """Whether a row holds nothing but dashes and bracketed units, such as "(kg)"."""
    return all(_UNIT.fullmatch(cell.strip()) for cell in row)


def is_total(columns: Sequence[pa.Array]) -> bool:
    """Whether the last row is a lone "Total" followed by numbers, and not one level among others."""
    row = [column[-1].as_py() for column in columns]
    first, *rest = _filled(row)
    return (
        bool(_TOTAL.fullmatch(row[first].strip()))
        and not any(character.isalpha() for i in rest for character in row[i])
        and pc.sum(pc.equal(columns[first], row[first])).as_py() == 1
    )
