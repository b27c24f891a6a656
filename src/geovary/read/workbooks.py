"""Excel and OpenDocument workbooks as columns of cells."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column
from geovary.read.layout import HEAD_ROWS, header_row

_MARKED = re.compile(r"\d[.,]\d")


def _spelled(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _holds_table(rows: Sequence[Sequence[Any]]) -> bool:
    """Sheets of notes hold words alone."""
    return any(
        not isinstance(cell, str) and sum(other != "" for other in row) > 1
        for row in rows[:HEAD_ROWS]
        for cell in row
    )


def _sheet_rows(path: Path, sheet: str | None) -> list[list[Any]]:
    with CalamineWorkbook.from_path(path) as book:
        if sheet is not None:
            name = match_column(book.sheet_names, sheet)
            if name is None:
                raise GeovaryError(
                    f"{path.name!r} has no sheet {sheet!r}. Its sheets are "
                    f"{listing(book.sheet_names, most=25)}."
                )
            return book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=False).to_python()
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
        }
    names = [name for name, rows in sheets.items() if _holds_table(rows)]
    names = names or [name for name, rows in sheets.items() if rows and len(rows[0]) > 1]
    if len(names) > 1:
        raise GeovaryError(
            f"{path.name!r} has tables on several sheets: {listing(names, most=25)}. Choose one: "
            f"read_table(path, sheet={names[0]!r}), or --sheet on the command line."
        )
    return sheets[names[0]] if names else max(sheets.values(), key=len, default=[])


def read_workbook(path: Path, sheet: str | None = None) -> tuple[list[str], list[pa.Array], list[set[type]]]:
    """The header's cells, the columns beneath it as text, and the types of the cells in each."""
    try:
        rows = _sheet_rows(path, sheet)
    except (CalamineError, OSError) as error:
        raise GeovaryError(
            f"Could not open the workbook {path.name!r}: {error}. Open it in a spreadsheet program and save "
            "it again as .xlsx or CSV, without a password."
        ) from error
    head = [[_spelled(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    at = header_row(head, repr(path.name))
    columns = list(zip(*rows[at + 1 :], strict=True)) or [()] * len(head[at])
    # Text counts only where it could be a number with a mark in it, which a reader might mistake.
    types = [{type(c) for c in cells if not isinstance(c, str) or _MARKED.search(c)} for cells in columns]
    return head[at], [pa.chunked_array([list(map(_spelled, cells))], pa.string()) for cells in columns], types
