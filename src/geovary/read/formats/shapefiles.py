"""Shapefiles, and the dBASE tables that hold their attributes."""

import codecs
import re
import tempfile
from pathlib import Path
from typing import Any

from geovary.errors import GeovaryError
from geovary.read.formats.encodings import encoding_of
from geovary.read.notes import counted, with_notes
from geovary.translation import tr

SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_ROLES = {
    ".shp": tr("the shapes"),
    ".dbf": tr("the ids and names of the areas"),
    ".shx": tr("the index of the shapes"),
}


def part_of(path: Path, suffix: str) -> Path | None:
    """The file of the same stem with this suffix, in either case."""
    return next((part for s in (suffix, suffix.upper()) if (part := path.with_suffix(s)).exists()), None)


def read_shapefile(path: Path, encoding: str | None) -> Any:
    parts = {suffix: part for suffix in SHAPEFILE_PARTS if (part := part_of(path, suffix))}
    for suffix, role in _ROLES.items():
        if suffix not in parts:
            raise GeovaryError(
                tr(
                    "The shapefile lacks {name!r}, which holds {role}. Keep the .shp, .dbf, .shx and .prj "
                    "files together, in one folder or zip.",
                    name=path.with_suffix(suffix).name,
                    role=role,
                )
            )
    files = {suffix: part.read_bytes() for suffix, part in parts.items()}
    # After a header of 100 bytes, the index has 8 for each shape.
    shapes, rows = (len(files[".shx"]) - 100) // 8, _row_count(files[".dbf"])
    if shapes != rows:
        raise GeovaryError(
            tr(
                "{name!r} has {rows}, but the shapefile has {shapes}, so names would be put on the wrong "
                "areas. Use the .dbf that came with the .shp, unedited.",
                name=parts[".dbf"].name,
                rows=counted(rows, "row"),
                shapes=counted(shapes, "shape"),
            )
        )
    return _read(files, path, encoding)


def read_dbf(path: Path, encoding: str | None) -> Any:
    files = {suffix: part.read_bytes() for suffix in (".dbf", ".cpg") if (part := part_of(path, suffix))}
    return _read(files, path, encoding)


def _read(files: dict[str, bytes], path: Path, encoding: str | None) -> Any:
    import pyogrio

    encoding = encoding or _encoding(files[".dbf"], files.pop(".cpg", b""))
    # GDAL reads a copy, as pyogrio would cut a path at "!" and GDAL would heed a .cpg that names no code page.
    with tempfile.TemporaryDirectory() as folder:
        for suffix, raw in files.items():
            Path(folder, f"map{suffix}").write_bytes(raw)
        main = Path(folder, "map.shp" if ".shp" in files else "map.dbf")
        frame = pyogrio.read_dataframe(main, encoding=encoding, force_2d=True)
    deleted = _row_count(files[".dbf"]) - len(frame)
    note = tr(
        "Left out {rows} that {name!r} marks as deleted.",
        rows=counted(deleted, "row"),
        name=path.with_suffix(".dbf").name,
    )
    return with_notes(frame, [note] if deleted else [])


def _row_count(table: bytes) -> int:
    """dBASE's header gives the number of rows, its own length and that of a row."""
    rows, start, width = (int.from_bytes(table[a:b], "little") for a, b in ((4, 8), (8, 10), (10, 12)))
    if start < 33 or len(table) < start + rows * width:
        raise ValueError("its dBASE table is cut short, or is no such table")
    return rows


def _encoding(table: bytes, cpg: bytes) -> str | None:
    """What the .cpg file names, or else what the text looks like. None leaves it to the table's own mark."""
    named = cpg.decode("utf-8-sig", errors="ignore").strip()
    # Esri writes "ANSI 936", "OEM 866", "1252" and "88591". "OEM" or "ANSI" alone names no code page.
    name = re.sub(r"(?i)^(?:ansi|oem|cp|windows)?[ _-]*(\d+)$", r"cp\1", named).replace("cp8859", "iso8859-")
    try:
        if name.upper() not in ("OEM", "ANSI"):
            return codecs.lookup(name).name
    except (LookupError, ValueError):
        pass
    # Byte 29 marks the code page, where 0x57 is "this machine's". A field's name opens each 32 bytes after it.
    if table[29:30] not in (b"\x00", b"\x57"):
        return None
    start = int.from_bytes(table[8:10], "little")
    names = [table[i : i + 11].partition(b"\0")[0] for i in range(32, start - 1, 32)]
    text = b" ".join([*names, *table[start:].replace(b"\0", b" ").rstrip(b"\x1a").split()])
    return encoding_of(text, ("utf-8", "cp850" if named.upper() == "OEM" else "cp1252", "gb18030"))
