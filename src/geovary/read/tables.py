"""One reader for every kind of table."""

import datetime
import os
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geovary.errors import GeovaryError
from geovary.files import existing
from geovary.read.cells import typed
from geovary.read.layout import HEAD_ROWS, column_names, footer_length, is_total, is_units
from geovary.read.maps import MAP_SUFFIXES, read_map

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(
    source: Any,
    *,
    text: Collection[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A pandas table from a file, a pandas or Polars frame, or a dict of columns.

    A pandas frame is returned as it is. The options apply to files:

    text: columns to keep exactly as they are spelled, such as ids.
    sheet: the sheet to read, when a workbook has several tables.
    decimal: "." or ",", for a file whose numbers, such as 1.234, could be read either way.
    dayfirst: turns 01/02/2024 into 1 February (True) or 2 January (False). Otherwise it stays text.
    encoding: needed only for a file that is not Unicode, cp1252 or GBK.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_object(source)
    if decimal not in (None, ".", ","):
        raise GeovaryError(f"decimal must be '.' or ',', not {decimal!r}.")
    path = existing(source, "table")
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        return _from_parquet(path)
    if suffix in MAP_SUFFIXES:
        return read_map(path, encoding=encoding)
    types: list[set[type]] = []
    if suffix in WORKBOOK_SUFFIXES:
        from geovary.read.workbooks import read_workbook

        header, columns, types = read_workbook(path, sheet)
        usual = None
    else:
        from geovary.read.delimited import read_delimited

        header, columns, delimiter = read_delimited(path, encoding)
        usual = "." if delimiter == "," else None
    names, columns = _body(header, columns, repr(path.name))
    table = typed(
        {name: columns[i] for i, name in names.items()},
        text=[text] if isinstance(text, str) else text,
        decimal=decimal,
        usual=usual,
        stored=[name for i, name in names.items() if types and str not in types[i]],
        dayfirst=dayfirst,
    )
    for name in (names[i] for i, held in enumerate(types) if held & {datetime.date, datetime.datetime}):
        dates = pd.to_datetime(table[name], format="ISO8601", errors="coerce")
        if dates.count() == table[name].count():
            table[name] = dates
    return table


def _body(
    header: Sequence[str], columns: list[pa.Array], source: str
) -> tuple[dict[int, str], list[pa.Array]]:
    """The names by position, and the columns without empty rows, units, a total and footnotes."""
    tail = list(zip(*(column[-HEAD_ROWS:].to_pylist() for column in columns), strict=True))
    length = len(columns[0]) - footer_length(tail, sum(bool(cell.strip()) for cell in header))
    columns = [column[:length] for column in columns]

    def filled(column: pa.Array) -> pa.Array:
        return pc.not_equal(pc.utf8_trim_whitespace(column), "")

    if not pc.all(filled(columns[0])).as_py():
        kept = reduce(pc.or_, map(filled, columns))
        columns = [column.filter(kept) for column in columns]
    if len(columns[0]) > 1 and is_units([column[0].as_py() for column in columns]):
        columns = [column[1:] for column in columns]
    if len(columns[0]) > 1 and is_total(columns):
        columns = [column[:-1] for column in columns]
    if not len(columns[0]):
        raise GeovaryError(f"{source} has no rows beneath its column names.")
    empty = [
        not name.strip() and not pc.any(filled(cells)).as_py()
        for name, cells in zip(header, columns, strict=True)
    ]
    return column_names(header, empty, source), columns


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    """Decimals become floats and dates timestamps, which pandas would hold as Python objects."""
    for i, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            table = table.set_column(i, field.name, table.column(i).cast(pa.float64()))
    frame = table.to_pandas(date_as_object=False)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)


def _from_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise GeovaryError(f"{path.name!r} is not a whole Parquet file: {error}") from error
    return read_map(path) if b"geo" in (table.schema.metadata or {}) else _from_arrow(table)


def _from_object(source: Any) -> pd.DataFrame:
    if type(source).__module__.startswith("polars") and hasattr(source, "collect_schema"):
        return _from_arrow(source.lazy().collect().to_arrow())
    if isinstance(source, pa.Table):
        return _from_arrow(source)
    if isinstance(source, Mapping):
        try:
            one_row = bool(source) and not any(map(pd.api.types.is_list_like, source.values()))
            return pd.DataFrame([source] if one_row else source)
        except ValueError as error:
            raise GeovaryError(f"The columns given do not make a table: {error}.") from error
    raise GeovaryError(
        f"The table must be a path, a pandas or Polars frame, or a dict of columns, "
        f"not {type(source).__name__}."
    )
