"""One reader for every kind of table."""

import datetime
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geovary import arguments
from geovary.errors import GeovaryError, listing
from geovary.files import PathLike, existing
from geovary.read.formats import archives, parquet
from geovary.read.formats.delimited import read_delimited
from geovary.read.formats.shapefiles import SHAPEFILE_PARTS
from geovary.read.formats.statistical import PROGRAMS, read_statistical
from geovary.read.maps import MAP_SUFFIXES, read_attributes, read_map
from geovary.read.notes import with_notes
from geovary.read.parsing.cells import typed
from geovary.read.parsing.data_rows import data_rows, has_text
from geovary.read.parsing.headers import column_names
from geovary.translation import tr

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".raw", ".gz")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *PROGRAMS, ".dbf")


class PolarsFrame(Protocol):
    """A Polars DataFrame or LazyFrame, described so that Polars need not be installed."""

    def collect_schema(self) -> Any: ...


TableSource: TypeAlias = pd.DataFrame | PathLike | Mapping[str, Any] | pa.Table | PolarsFrame


def read_table(
    source: TableSource,
    *,
    text: Collection[str] = (),
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    codes: Collection[str] = (),
) -> pd.DataFrame:
    """Reads a table from a file, a pandas or Polars frame, or a dict of columns. The options apply to files.

    `check_data` and a fit's summary list whatever was left out of the file, such as a title or a total.

    Args:
        source: A text, Excel, OpenDocument, Parquet, dBASE, Stata, SPSS, SAS, R or map file, a zip that holds
            one, or a table in memory.
        text: Columns to keep exactly as they are spelled, such as ids.
        sheet: The table to read, when a workbook, a zip or an R data file has several.
        decimal: "." or ",", for a file whose numbers, such as 1.234, could be read either way.
        dayfirst: Turns 01/02/2024 into 1 February (True) or 2 January (False). Otherwise it stays text.
        encoding: Needed only for a file that is not Unicode, cp1252 or GBK.
        codes: Columns of a Stata, SPSS or R file to read as their numbers, and not as those numbers' labels.

    Returns:
        A pandas frame. One that was given as such is returned as it is.

    Example:
        >>> table = gv.read_table("cases.xlsx", sheet="2020", text=["FIPS"])
    """
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_object(source)
    if decimal not in (None, ".", ","):
        raise GeovaryError(f"decimal must be '.' or ',', not {decimal!r}.")
    text, codes = arguments.names("text", text, "FIPS"), arguments.names("codes", codes, "sex")
    path = existing(source, "table")
    options: dict[str, Any] = {"text": text, "decimal": decimal, "dayfirst": dayfirst, "encoding": encoding}
    suffix = path.suffix.lower()
    if path.is_dir():
        return parquet.read_partitions(path, text)
    if suffix == ".zip":
        return _from_zip(path, sheet, codes=codes, **options)
    if suffix in PROGRAMS:
        return read_statistical(path, sheet, encoding, codes)
    if suffix in PARQUET_SUFFIXES:
        table = parquet.read_file(path)
        return read_map(path) if b"geo" in (table.schema.metadata or {}) else parquet.from_arrow(table)
    if suffix == ".dbf":
        return read_attributes(path, encoding)
    if suffix in MAP_SUFFIXES:
        return read_map(path, layer=sheet, encoding=encoding)
    return _from_cells(path, sheet, **options)


def _from_zip(path: Path, sheet: str | None, **options: Any) -> pd.DataFrame:
    """The attributes of a zipped map, or else the zip's table."""
    every = archives.members(path)
    names = archives.with_suffix(every, {*TABLE_SUFFIXES, *MAP_SUFFIXES} - {".zip"})
    shapes = {name[:-4] for name in archives.with_suffix(names, [".shp"])}
    names = [name for name in names if not (name.lower().endswith(".dbf") and name[:-4] in shapes)]
    # Downloads often come with a README.txt or a metadata.json.
    likely = archives.with_suffix(names, {*TABLE_SUFFIXES, *MAP_SUFFIXES} - {".txt", ".json"}) or names
    # sheet= names either a file in the zip, or a sheet of its only workbook.
    outer = sheet if len(likely) > 1 or archives.matching(names, sheet) else None
    name = archives.choose(names if outer else likely, outer, path, "table")
    with archives.unzipped(path, name, SHAPEFILE_PARTS) as file:
        table = read_table(file, sheet=None if outer else sheet, **options)
    others = [other for other in names if other != name]
    note = tr(
        "Read {name!r} from {name2!r}, and left out {others}.",
        name=name,
        name2=path.name,
        others=listing(others),
    )
    return with_notes(table, [note] if others and not outer else [])


def _from_cells(path: Path, sheet: str | None, encoding: str | None, **options: Any) -> pd.DataFrame:
    """A workbook or a text file, in which the table must be found and its columns' types worked out."""
    source = repr(path.name)
    types: list[set[type]] = []
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        from geovary.read.formats.workbooks import read_workbook

        header, columns, types = read_workbook(path, sheet, source)
        usual = None
    else:
        header, columns, delimiter = read_delimited(path, encoding, source)
        usual = "." if delimiter in ", " else None
    columns, notes = data_rows(header.names, columns, source)
    empty = [
        not name.strip() and not pc.any(has_text(cells)).as_py()
        for name, cells in zip(header.names, columns, strict=True)
    ]
    names = column_names(header.names, empty, source)
    stored = [name for i, name in names.items() if types and str not in types[i]]
    table = typed({name: columns[i] for i, name in names.items()}, usual=usual, stored=stored, **options)
    for name in (names[i] for i, held in enumerate(types) if held & {datetime.date, datetime.datetime}):
        dates = pd.to_datetime(table[name], format="ISO8601", errors="coerce")
        if dates.count() == table[name].count():
            table[name] = dates
    return with_notes(table, [*header.notes, *notes])


def _from_object(source: Any) -> pd.DataFrame:
    if type(source).__module__.startswith("polars") and hasattr(source, "collect_schema"):
        return parquet.from_arrow(source.lazy().collect().to_arrow())
    if isinstance(source, pa.Table):
        return parquet.from_arrow(source)
    if isinstance(source, Mapping):
        try:
            one_row = bool(source) and not any(map(pd.api.types.is_list_like, source.values()))
            return pd.DataFrame([source] if one_row else source)
        except ValueError as error:
            raise GeovaryError(tr("The columns given do not make a table: {error}.", error=error)) from error
    raise GeovaryError(
        tr(
            "The table must be a path, a pandas or Polars frame, or a dict of columns, not {name}.",
            name=type(source).__name__,
        )
    )
