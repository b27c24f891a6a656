"""Parquet files, folders of them, and Arrow tables."""

from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from geovary.errors import GeovaryError, listing
from geovary.read.notes import notes_of, with_notes
from geovary.read.parsing.cells import typed

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Decimals become floats and dates timestamps, which pandas would hold as Python objects."""
    for i, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type):
            table = table.set_column(i, field.name, table.column(i).cast(pa.float64()))
    frame = table.to_pandas(date_as_object=False)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)


def read_file(path: Path) -> pa.Table:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise GeovaryError(f"{path.name!r} is not a whole Parquet file: {error}") from error


def read_partitions(folder: Path, text: list[str]) -> pd.DataFrame:
    """The rows of every file in a folder. Folders named as year=2020 give a column.

    Arrow's own reader of such folders would take state=06 for 6, and drop columns that the first file lacks.
    """
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    names = [name for name in names if not any(part.startswith((".", "_")) for part in name.parts)]
    if not names:
        raise GeovaryError(f"The folder {folder.name!r} holds no table. Give the path of a file.")
    tables = [read_file(folder / name) for name in names]
    try:
        table = from_arrow(pa.concat_tables(tables, promote_options="permissive"))
    except pa.ArrowException as error:
        raise GeovaryError(f"The files in {folder.name!r} do not make one table: {error}.") from error
    keys = pd.DataFrame([_keys(name) for name in names])
    cells = {
        key: pa.chunked_array([own.replace(_NO_VALUE, "").fillna("").tolist()]) for key, own in keys.items()
    }
    keys = typed({key: own for key, own in cells.items() if key not in table}, text=text, usual=".")
    notes = notes_of(keys)
    if plain := sorted({part for name in names for part in name.parent.parts if "=" not in part}):
        notes.append(
            f"Left out the names of the folders {listing(plain)}. Name them as year=2020 to get a column."
        )
    owner = pd.RangeIndex(len(names)).repeat([len(part) for part in tables])
    return with_notes(table.assign(**{key: own.array.take(owner) for key, own in keys.items()}), notes)


def _keys(name: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in name.parent.parts if "=" in part)
    return {unquote(key): unquote(value) for key, value in pairs}
