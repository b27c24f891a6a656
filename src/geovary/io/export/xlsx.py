"""Tables as an Excel workbook. Text is stored as text, so no cell can become a formula or a link.

XlsxWriter makes the file, with its headers and styles. It takes longer to write a national map's rows than the
model takes to fit, so those are spelled here a column at a time (ECMA-376 part 1, 18.3.1).
"""

import io
import re
import zipfile
from collections.abc import Mapping
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geovary.io.export.key_text import labels

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
_CELL_LETTERS = 32_767
_WIDEST = 90
_BLOCK_ROWS = 20_000
# XML cannot hold these characters. Excel spells them _x0007_, and so must escape text that looks like that.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def fits_a_sheet(table: pd.DataFrame) -> bool:
    return len(table) < EXCEL_ROWS and table.shape[1] <= EXCEL_COLUMNS


def _is_number(cells: pd.Series) -> bool:
    """Excel keeps 15 digits, which a long id would not survive."""
    return cells.dtype.kind == "f" or (cells.dtype.kind in "iu" and not (cells.abs() >= 10**15).any())


def _width(name: object, cells: pd.Series) -> int:
    longest = 10 if _is_number(cells) else max((len(str(cell)) for cell in cells.iloc[:1000]), default=0)
    return min(max(len(str(name)), longest) + 2, _WIDEST)


def _text(text: str) -> str:
    return escape(_UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text[:_CELL_LETTERS]), quote=False)


def _cells(cells: pd.Series, letter: str, rows: pa.Array, style: int) -> pa.Array:
    if _is_number(cells):
        # A sheet has no infinity.
        values = pa.array(cells.to_numpy(dtype=float, na_value=np.nan).clip(-1e308, 1e308), from_pandas=True)
        parts = '"><v>', values.cast(pa.string()), "</v></c>"
    else:
        parts = (
            f'" s="{style}" t="inlineStr"><is><t xml:space="preserve">',
            labels(cells, _text),
            "</t></is></c>",
        )
    return pc.binary_join_element_wise(f'<c r="{letter}', rows, *parts, "")


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    import xlsxwriter
    from xlsxwriter.utility import xl_col_to_name, xl_range

    outline = io.BytesIO()
    with xlsxwriter.Workbook(outline, {"in_memory": True}) as book:
        bold, wrapped = book.add_format({"bold": True}), book.add_format({"text_wrap": True, "valign": "top"})
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for j, (column, cells) in enumerate(table.items()):
                sheet.write_string(0, j, str(column), bold)
                sheet.set_column(j, j, _width(column, cells), wrapped)

    tables = {f"xl/worksheets/sheet{i}.xml": table for i, table in enumerate(sheets.values(), start=1)}
    with (
        zipfile.ZipFile(outline) as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for member in source.namelist():
            if (table := tables.get(member)) is None:
                book.writestr(member, source.read(member))
                continue
            head, end, tail = source.read(member).decode().partition("</sheetData>")
            extent = f'<dimension ref="{xl_range(0, 0, len(table), table.shape[1] - 1)}"/>'
            styles = [wrapped.xf_index if _width(*column) == _WIDEST else 0 for column in table.items()]
            with book.open(member, "w", force_zip64=table.size > 10**7) as file:
                file.write(re.sub("<dimension [^>]*>", extent, head).encode())
                for start in range(0, len(table), _BLOCK_ROWS):
                    block = table.iloc[start : start + _BLOCK_ROWS]
                    rows = pa.array(start + 2 + np.arange(len(block))).cast(pa.string())
                    cells = [
                        _cells(block.iloc[:, j], xl_col_to_name(j), rows, s) for j, s in enumerate(styles)
                    ]
                    lines = pc.binary_join_element_wise(
                        '<row r="', rows, '">', *cells, "</row>", "", null_handling="replace"
                    )
                    file.write("".join(lines.to_pylist()).encode())
                file.write((end + tail).encode())
