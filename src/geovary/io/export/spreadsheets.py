"""Tables as files for a spreadsheet, in which a user's text stays text."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geovary.errors import GeovaryError
from geovary.files import PathLike, atomic
from geovary.io.export.key_text import labels
from geovary.io.export.xlsx import EXCEL_ROWS, fits_a_sheet, write_workbook

_FORMULA = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*$)|[\t\r]")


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


def require_table_path(path: PathLike) -> str:
    """The suffix, if it is that of a format that `write_table` writes."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".xlsx", ".parquet"):
        raise GeovaryError(
            f"Cannot tell which format {str(path)!r} should have. End it in .csv, .xlsx or .parquet."
        )
    return suffix


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Writes a table in the format that the path's suffix names."""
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
