"""Maps from local files."""

from __future__ import annotations

import os
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from geovary.errors import GeovaryError, listing
from geovary.files import existing
from geovary.read.columns import find_column

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# How each kind of file begins. GDAL goes by content, and some of its other formats can name remote sources.
_OPENINGS = {
    ".shp": b"\x00\x00\x27\x0a",
    ".gpkg": b"SQLite format 3",
    ".geojson": b"{",
    ".json": b"{",
    ".parquet": b"PAR1",
    ".geoparquet": b"PAR1",
}
SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
MAP_SUFFIXES = (*_OPENINGS, ".zip")
LARGEST_UNZIPPED = 4 * 2**30
_KINDS = "a shapefile (loose or zipped), a GeoPackage, GeoJSON or GeoParquet"


def read_map(
    source: Any,
    *,
    layer: str | None = None,
    encoding: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> GeoDataFrame:
    """A GeoDataFrame from a shapefile, a zip or folder holding one, a GeoPackage, GeoJSON or GeoParquet.

    Its `crs` is None if the file states none, or claims degrees for coordinates that cannot be.

    layer: which map to read, when the file holds several.
    encoding: of a shapefile's text, when it has no .cpg file and is not UTF-8, cp1252 or GBK.
    rename: new names for columns, as when the map calls its ids "GEOID" and the table "FIPS".
    """
    frame = _whole(source, layer, encoding)
    if not rename:
        return frame
    names = {find_column(frame.columns, old, "the map"): new for old, new in rename.items()}
    displaced = [name for name in names.values() if name in frame.columns and name not in names]
    return frame.drop(columns=displaced).rename(columns=names)


def _whole(source: Any, layer: str | None, encoding: str | None) -> GeoDataFrame:
    import geopandas

    if isinstance(source, geopandas.GeoDataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise GeovaryError(f"The map must be a path or a GeoDataFrame, not {type(source).__name__}.")
    path = existing(source, "map").absolute()
    if path.is_dir():
        path = path / _choose([entry.name for entry in path.iterdir()], layer, path)
    elif path.suffix.lower() in SHAPEFILE_PARTS:
        path = _part(path, ".shp") or path
    elif path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory() as folder:
            return _read(_unzip(path, layer, Path(folder)), layer, encoding)
    return _read(path, layer, encoding)


def _one(names: list[str], layer: str | None, path: Path) -> str:
    chosen = names if layer is None else [name for name in names if layer in (name, PurePosixPath(name).stem)]
    if len(chosen) == 1:
        return chosen[0]
    if not names:
        raise GeovaryError(f"{path.name!r} holds no map. Give {_KINDS}.")
    raise GeovaryError(
        f"{path.name!r} holds the maps {listing(names, most=25)}. Choose one of them: "
        f"read_map(path, layer={names[0]!r}), or --layer on the command line."
    )


def _choose(names: list[str], layer: str | None, path: Path) -> str:
    """The map among the files of a folder or a zip."""
    files = [PurePosixPath(name) for name in sorted(names) if not PurePosixPath(name).name.startswith(".")]
    maps = [file for file in files if file.suffix.lower() in _OPENINGS]
    certain = [file for file in maps if file.suffix.lower() not in (".json", ".parquet")]
    maps = certain or maps
    return _one([str(file) for file in maps], layer if len(maps) > 1 else None, path)


def _unzip(path: Path, layer: str | None, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(m.filename.replace("\\", "/")): m for m in archive.infolist()}
            chosen = PurePosixPath(_choose([str(name) for name in members], layer, path))
            wanted = {
                name: member
                for name, member in members.items()
                if (name.parent, name.stem) == (chosen.parent, chosen.stem)
                and name.suffix.lower() in (*SHAPEFILE_PARTS, chosen.suffix.lower())
            }
            if sum(member.file_size for member in wanted.values()) > LARGEST_UNZIPPED:
                raise GeovaryError(f"The map in {path.name!r} is over 4 GB. Unzip it and give its path.")
            for name, member in wanted.items():
                member.filename = name.name
                archive.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, OSError, RuntimeError, EOFError) as error:
        raise GeovaryError(
            f"Could not unzip {path.name!r}: {error}. Unzip it and give the map's path."
        ) from error
    return folder / chosen.name


def _part(path: Path, suffix: str) -> Path | None:
    return next((part for s in (suffix, suffix.upper()) if (part := path.with_suffix(s)).exists()), None)


def _require_parts(path: Path) -> None:
    roles = {
        ".shp": "the shapes",
        ".dbf": "the ids and names of the areas",
        ".shx": "the index of the shapes",
    }
    for suffix, role in roles.items():
        if _part(path, suffix) is None:
            raise GeovaryError(
                f"The shapefile lacks {path.with_suffix(suffix).name!r}, which holds {role}. "
                "Keep the .shp, .dbf, .shx and .prj files together, in one folder or zip."
            )


def _shapefile_encoding(path: Path) -> str | None:
    """None where a .cpg file tells GDAL; many shapefiles have none."""
    from geovary.read.delimited import encoding_of

    table = _part(path, ".dbf")
    if _part(path, ".cpg") or table is None:
        return None
    raw = table.read_bytes()
    # dBASE: the header's length, a code page at byte 29 (0x57 is "this machine's"), then 32 bytes a field.
    if raw[29:30] not in (b"\x00", b"\x57"):
        return None
    start = int.from_bytes(raw[8:10], "little")
    names = [raw[i : i + 11].partition(b"\0")[0] for i in range(32, start - 1, 32)]
    return encoding_of(b" ".join([*names, *raw[start:].replace(b"\0", b" ").rstrip(b"\x1a").split()]))


def _read(path: Path, layer: str | None, encoding: str | None) -> GeoDataFrame:
    from shapely.errors import ShapelyError

    suffix = path.suffix.lower()
    if suffix in SHAPEFILE_PARTS:
        _require_parts(path)
    if suffix not in _OPENINGS:
        raise GeovaryError(f"{path.name!r} is not a map. Give {_KINDS}.")
    try:
        with open(path, "rb") as file:
            if not file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(_OPENINGS[suffix]):
                raise ValueError(f"its content is not that of a {suffix} file")
        with warnings.catch_warnings(action="ignore"):
            frame = _open(path, layer, encoding)
    except GeovaryError:
        raise
    except (OSError, RuntimeError, ValueError, LookupError, ShapelyError) as error:
        reason = str(error).replace(str(path), path.name).rstrip(".")
        raise GeovaryError(
            f"Could not read the map {path.name!r}: {reason}. Export it again from a GIS, as {_KINDS}."
        ) from error
    if not hasattr(frame, "total_bounds") or frame.geometry.isna().all():
        raise GeovaryError(f"{path.name!r} holds no shapes. Give {_KINDS}.")
    west, south, east, north = frame.total_bounds
    if frame.crs is not None and frame.crs.is_geographic and max(-west / 4, east / 4, -south, north) > 91:
        # GeoJSON is in degrees unless it says otherwise, and often fails to say.
        frame = frame.set_crs(None, allow_override=True)
    return frame


def _open(path: Path, layer: str | None, encoding: str | None) -> GeoDataFrame:
    suffix = path.suffix.lower()
    if _OPENINGS[suffix] == b"PAR1":
        import geopandas

        frame = geopandas.read_parquet(path)
        return frame.reset_index(drop=frame.index.name is None or frame.index.name in frame.columns)
    import pyogrio

    if suffix == ".shp":
        return pyogrio.read_dataframe(path, encoding=encoding or _shapefile_encoding(path), force_2d=True)
    if suffix == ".gpkg":
        layers = [name for name, shape in pyogrio.list_layers(path) if shape is not None]
        name = _one(layers, layer if len(layers) > 1 else None, path)
        return pyogrio.read_dataframe(path, layer=name, force_2d=True)
    return pyogrio.read_dataframe(path, force_2d=True, DATE_AS_STRING="YES")
