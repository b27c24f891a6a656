"""Tables as CSV files and workbooks, in which a user's text stays text."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geovary.errors import GeovaryError
from geovary.files import PathLike, atomic

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*$)|[\t\r]")


def labels(column: pd.Series, spell: Any = str) -> pa.Array:
    """A column as text, each distinct value spelled once. Dates lose a time of day that says nothing."""
    codes, distinct = pd.factorize(column)
    text = [spell(value) for value in pd.Index(np.asarray(distinct)).astype(str)]
    return pa.array(text, pa.string()).take(pa.array(codes, mask=codes < 0))


def _inert(text: str) -> str:
    """A spreadsheet runs a CSV cell that opens with =, +, - or @, unless an apostrophe comes first."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, path: Path) -> None:
    names = [_inert(str(name)) for name in table.columns]
    columns = [
        pa.array(cells, from_pandas=True) if cells.dtype.kind in "iufb" else labels(cells, _inert)
        for _, cells in table.items()
    ]
    text = [pa.array(names, pa.string()), *(column for column in columns if pa.types.is_string(column.type))]

    def anywhere(pattern: str) -> bool:
        return any(pc.any(pc.match_substring_regex(pc.unique(column), pattern)).as_py() for column in text)

    with open(path, "wb") as file:
        # Excel takes a file for UTF-8 only if it has this mark, and other programs are happier without it.
        file.write(b"\xef\xbb\xbf" if anywhere(r"[^\x00-\x7f]") else b"")
        file.write(pd.DataFrame(columns=names).to_csv(index=False, lineterminator="\n").encode())
        quoting = "needed" if anywhere(r'[",;\t\r\n]') else "none"
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
        pyarrow.csv.write_csv(pa.table(columns, names=names), file, options)


def fits_a_sheet(table: pd.DataFrame) -> bool:
    return len(table) < EXCEL_ROWS and table.shape[1] <= EXCEL_COLUMNS


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": str(path.parent)}) as book:
            bold, wrapped = (
                book.add_format({"bold": True}),
                book.add_format({"text_wrap": True, "valign": "top"}),
            )
            for name, table in sheets.items():
                _fill(book.add_worksheet(name), table, bold, wrapped)
    except FileCreateError as error:
        raise OSError(str(error)) from error


def _fill(sheet: Any, table: pd.DataFrame, bold: Any, wrapped: Any) -> None:
    """Cells go in through write_string and write_number, which never make a formula or a link."""
    columns: list[list[Any]] = []
    writers = []
    for j, (name, cells) in enumerate(table.items()):
        numeric = cells.dtype.kind in "iuf" and not (cells.dtype.kind != "f" and cells.abs().max() >= 10**15)
        if numeric:
            values = cells.to_numpy(dtype=float, na_value=np.nan)
            # A sheet has no infinity.
            columns.append(
                [None if value != value else value for value in values.clip(-1e308, 1e308).tolist()]
            )
        else:
            columns.append(labels(cells).to_pylist())
        writers.append(sheet.write_number if numeric else sheet.write_string)
        width = max([len(str(name)), 10, *(len(cell) for cell in columns[-1][:1000] if not numeric and cell)])
        sheet.set_column(j, j, min(width + 2, 90), wrapped if width > 88 else None)
        sheet.write_string(0, j, str(name), bold)
    sheet.freeze_panes(1, 0)
    for i, row in enumerate(zip(*columns, strict=True), start=1):
        for j, cell in enumerate(row):
            if cell is not None:
                writers[j](i, j, cell)


def require_table_path(path: PathLike) -> str:
    """The suffix, if it is that of a format that `write_table` writes."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".xlsx", ".parquet"):
        raise GeovaryError(
            f"Cannot tell which format {str(path)!r} should have. End it in .csv, .xlsx or .parquet."
        )
    return suffix


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """In the format that the suffix names."""
    suffix = require_table_path(path)
    if suffix == ".xlsx" and not fits_a_sheet(table):
        raise GeovaryError(
            f"A sheet holds {EXCEL_ROWS - 1:,} rows, and this table has {len(table):,}. Write a .csv or .parquet file."
        )
    with atomic(path) as scratch:
        if suffix == ".csv":
            write_csv(table, scratch)
        elif suffix == ".xlsx":
            write_workbook({"table": table}, scratch)
        else:
            mixed = {
                name: labels(cells).to_pandas().array
                for name, cells in table.items()
                if cells.dtype == object
            }
            table.assign(**mixed).to_parquet(scratch, index=False)
