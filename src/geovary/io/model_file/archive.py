"""A zip of one JSON document, with its arrays and tables stored beside it. Nothing in it is code."""

import hashlib
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

DOCUMENT = "model.json"
_LINK = "$file"
_CHECKSUM = "checksum"


def write_archive(path: Path, document: dict[str, Any]) -> None:
    with zipfile.ZipFile(path, "w") as archive:

        def store(name: str, content: bytes) -> dict[str, str]:
            # A fixed date, so that the same fit gives the same bytes.
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED if _shrinks(content) else None, 1)
            return {_LINK: name}

        def plain(value: Any, name: str) -> Any:
            if isinstance(value, dict):
                return {key: plain(item, f"{name}/{key}".lstrip("/")) for key, item in value.items()}
            if isinstance(value, pd.DataFrame):
                return store(f"{name}.arrow", _table_bytes(value))
            if isinstance(value, np.ndarray):
                buffer = io.BytesIO()
                np.save(buffer, value, allow_pickle=False)
                return store(f"{name}.npy", buffer.getvalue())
            return value

        linked = plain(document, "")
        store(DOCUMENT, _text({**linked, _CHECKSUM: _checksum(linked)}))


def _text(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=1, ensure_ascii=False, default=lambda value: value.item()).encode()


def _checksum(document: dict[str, Any]) -> str:
    return hashlib.sha256(
        _text({key: value for key, value in document.items() if key != _CHECKSUM})
    ).hexdigest()


def is_as_written(document: dict[str, Any]) -> bool:
    """Whether the JSON still has the checksum that it was written with."""
    return document.get(_CHECKSUM) == _checksum(document)


def _shrinks(content: bytes) -> bool:
    """Estimates hardly compress, and trying takes most of the time of saving."""
    sample = content[len(content) // 2 :][:20_000]
    return len(zlib.compress(sample, 1)) < 0.8 * len(sample)


def read_document(archive: zipfile.ZipFile) -> Any:
    """The JSON alone, whose links `with_members` follows."""
    if sum(member.file_size for member in archive.infolist()) > psutil.virtual_memory().total:
        raise MemoryError
    return json.loads(archive.read(DOCUMENT))


def with_members(archive: zipfile.ZipFile, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if _LINK not in value:
        return {key: with_members(archive, item) for key, item in value.items()}
    content = archive.read(value[_LINK])
    if value[_LINK].endswith(".npy"):
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    table = pa.ipc.open_file(content).read_all()
    table.validate(full=True)
    return table.to_pandas()


def _table_bytes(frame: pd.DataFrame) -> bytes:
    """Arrow's own format, which unlike Parquet keeps the order of categories of every type."""
    levels = [frame.index.get_level_values(j) for j in range(frame.index.nlevels)]
    levels = [level if _storable(level) else level.map(str, na_action="ignore") for level in levels]
    index = pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]
    columns = {name: (cells if _storable(cells) else _as_text(cells)).array for name, cells in frame.items()}
    table = pa.Table.from_pandas(pd.DataFrame(columns, index=index), nthreads=1)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def _storable(values: pd.Series | pd.Index) -> bool:
    """Arrow refuses a column that mixes numbers and text."""
    try:
        pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        return False
    return True


def _as_text(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.cat.rename_categories(str)
    return cells.map(str, na_action="ignore")
