"""Which rows name a table's columns, beneath any title."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from geovary.errors import GeovaryError, listing
from geovary.read.notes import counted
from geovary.translation import tr

HEAD_ROWS = 200
NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")

Row = Sequence[str]


class Header(NamedTuple):
    """names: one for each column, blank where the file gives none. last: the row after which the data begin."""

    names: list[str]
    last: int
    notes: list[str]


def filled(row: Row) -> list[int]:
    return [i for i, cell in enumerate(row) if cell.strip()]


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip()))


def quoted_rows(rows: Sequence[Row]) -> str:
    """The beginnings of the first rows, for a note."""
    lines = [" ".join(" ".join(row).split()) for row in rows]
    return listing([line if len(line) <= 60 else f"{line[:57]}..." for line in lines], most=3)


def find_header(rows: Sequence[Row], source: str) -> Header:
    """The names among a file's first rows. They may take two rows, of which the upper names groups."""
    first = last = _header_row(rows, source)
    names, notes = list(rows[first]), []
    for upper in (first - 1, first):
        if _is_pair(rows, upper, first):
            first, last, names = upper, upper + 1, _joined(rows[upper], rows[upper + 1])
            notes.append(
                tr(
                    "Joined the two rows of names in {source}, as {filter}.",
                    source=source,
                    filter=listing(filter(None, names)),
                )
            )
            break
    if last + 1 < len(rows) and _is_data(names, rows[last + 1]):
        raise GeovaryError(
            tr(
                "{source} has no row of column names above {quoted_rows}. Add one, with a cell for each "
                "column.",
                source=source,
                quoted_rows=quoted_rows([names]),
            )
        )
    if title := [row for row in rows[:first] if filled(row)]:
        notes.append(
            tr(
                "Left out {rows} above the names in {source}: {quoted_rows}.",
                rows=counted(len(title), "row"),
                source=source,
                quoted_rows=quoted_rows(title),
            )
        )
    return Header(names, last, notes)


def _header_row(rows: Sequence[Row], source: str) -> int:
    used = [(i, cells) for i, row in enumerate(rows) if (cells := filled(row))]
    if not used:
        raise GeovaryError(
            tr("{source} is empty. It needs a row of column names, then the data.", source=source)
        )
    widest = max(len(cells) for _, cells in used)
    used = [(i, cells) for i, cells in used if 2 * len(cells) > widest] or used
    for (i, cells), (j, below) in zip(used, used[1:], strict=False):
        # A line such as "Source, INE" gives way to a fuller line of words. R leaves the first name blank.
        fuller = set(below) - {0, *cells} and not any(is_number(rows[j][k]) for k in below)
        named_rows = all(
            len(row) == len(rows[i]) + 1 and not any(map(is_number, row)) for row in rows[j:] if row
        )
        if not (
            (fuller and not named_rows) or (rows[i][0].startswith("# ") and not is_number(rows[j][below[-1]]))
        ):
            return i
    return used[-1][0]


def _is_data(row: Row, below: Row) -> bool:
    """Names can be numbers, such as years or depths, but then they run in order."""
    pairs = [(a, b) for a, b in zip(row, below, strict=False) if b.strip() not in ("", "NA")]
    alike = bool(pairs) and all(is_number(a) == is_number(b) for a, b in pairs)
    if not (alike and any(re.search(r"\d[.,]\d", cell) for cell in row if is_number(cell))):
        return False
    numbers = [float(cell) for cell in row if re.fullmatch(r"[-+]?\d+(\.\d+)?", cell.strip())]
    return numbers not in (sorted(numbers), sorted(numbers, reverse=True))


def _is_pair(rows: Sequence[Row], upper: int, header: int) -> bool:
    """Whether the header's row leaves columns without a name of their own, which these two rows supply."""
    if not 0 <= upper < len(rows) - 2:
        return False
    top, bottom, data = _padded(*rows[upper : upper + 3])
    own = top if upper == header else bottom
    lacking = [i for i in filled(data) if (own.count(own[i]) > 1 if own[i] else i > 0)]
    # A lone cell at the left is a title, unless it names a column that has no other name.
    if not lacking or not filled(bottom) or set(filled(top)) <= {0}:
        return bool(upper < header and filled(top) == [0] and not bottom[0] and is_number(bottom[-1]))
    if upper == header:
        words = not any(map(is_number, bottom)) and any(is_number(data[i]) for i in lacking)
        if not (words or (top[0] and data[0] and not bottom[0])):
            return False
    names = _joined(top, bottom)
    return all(names[i] and names.count(names[i]) == 1 for i in lacking)


def _padded(*rows: Row) -> list[list[str]]:
    width = max(map(len, rows))
    return [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]


def _joined(upper: Row, lower: Row) -> list[str]:
    """A merged cell is stored in its first column alone, so a group's name runs on until the next."""
    names, group = [], ""
    for above, below in zip(*_padded(upper, lower), strict=True):
        group = above or (group if below else "")
        names.append(group if below in ("", group) else f"{group} {below}".strip())
        group = group if below not in ("", group) else ""
    return names


def column_names(header: Row, empty: Sequence[bool], source: str) -> dict[int, str]:
    """The name of each column to keep, by position: all but those with neither a name nor a value."""
    cells = [" ".join(cell.split()) for cell in header] + [""] * (len(empty) - len(header))
    names = {i: name or f"column {i + 1}" for i, name in enumerate(cells) if name or not empty[i]}
    if all(map(is_number, cells)):
        raise GeovaryError(
            tr(
                "{source} begins with the numbers {cells}. Add a first row that names its columns.",
                source=source,
                cells=listing(cells),
            )
        )
    twice = [name for name, count in Counter(names.values()).items() if count > 1]
    if twice:
        raise GeovaryError(
            tr(
                "{source} has more than one column named {twice}. Its first row must give each column a "
                "name of its own.",
                source=source,
                twice=listing(twice),
            )
        )
    return names
