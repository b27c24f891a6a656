"""Excel and OpenDocument workbooks as columns of cells."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column
from geovary.read.parsing.headers import HEAD_ROWS, Header, find_header
from geovary.translation import tr

_MARKED = re.compile(r"\d[.,]\d")


def _spelled(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _holds_table(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether a sheet holds data. Sheets of notes hold words alone."""
    return any(
        not isinstance(cell, str) and sum(other != "" for other in row) > 1
        for row in rows[:HEAD_ROWS]
        for cell in row
    )


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            yield book
    except (CalamineError, OSError) as error:
        raise GeovaryError(
            tr(
                "Could not open the workbook {name!r}: {error}. Open it in a spreadsheet program and save "
                "it again as .xlsx or CSV, without a password.",
                name=path.name,
                error=error,
            )
        ) from error


def _visible(book: CalamineWorkbook) -> list[str]:
    return [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]


def sheet_names(path: Any) -> list[str]:
    """The worksheets that are not hidden."""
    with _opened(Path(path)) as book:
        return _visible(book)


def _sheet_rows(path: Path, sheet: str | None) -> tuple[list[list[Any]], list[str]]:
    """The rows of the sheet that is named or that holds a table, and a note on any others."""
    with _opened(path) as book:
        if sheet is not None:
            name = match_column(book.sheet_names, sheet)
            if name is None:
                raise GeovaryError(
                    tr(
                        "{name!r} has no sheet {sheet!r}. Its sheets are {sheet_names}.",
                        name=path.name,
                        sheet=sheet,
                        sheet_names=listing(book.sheet_names, most=25),
                    )
                )
            return book.get_sheet_by_name(name, load_merged_cells=False).to_python(), []
        sheets = {n: book.get_sheet_by_name(n, load_merged_cells=False).to_python() for n in _visible(book)}
        others = [name for name in book.sheet_names if sheets.get(name, True)]
    names = [name for name, rows in sheets.items() if _holds_table(rows)]
    names = names or [name for name, rows in sheets.items() if rows and len(rows[0]) > 1]
    names = names or [name for name, rows in sheets.items() if rows]
    if len(names) > 1:
        raise GeovaryError(
            tr(
                "{name!r} has tables on several sheets: {names}. Choose one: read_table(path, "
                "sheet={names2!r}), or --sheet on the command line.",
                name=path.name,
                names=listing(names, most=25),
                names2=names[0],
            )
        )
    if not names:
        return [], []
    others.remove(names[0])
    note = tr(
        "Read the sheet {names!r} of {name!r}, and left out {others}.",
        names=names[0],
        name=path.name,
        others=listing(others),
    )
    return sheets[names[0]], [note] if others else []


def read_workbook(
    path: Path, sheet: str | None, source: str
) -> tuple[Header, list[pa.Array], list[set[type]]]:
    """The header, the columns beneath it as text, and the types of the cells in each."""
    rows, notes = _sheet_rows(path, sheet)
    header = find_header([[_spelled(cell) for cell in row] for row in rows[:HEAD_ROWS]], source)
    header.notes.extend(notes)
    columns = list(zip(*rows[header.last + 1 :], strict=True)) or [()] * len(header.names)
    # Text counts only where it could be a number with a mark in it, which a reader might mistake.
    types = [{type(c) for c in cells if not isinstance(c, str) or _MARKED.search(c)} for cells in columns]
    return header, [pa.chunked_array([list(map(_spelled, cells))], pa.string()) for cells in columns], types
