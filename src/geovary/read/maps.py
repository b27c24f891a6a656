"""Maps from local files."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from geovary.errors import GeovaryError
from geovary.files import PathLike, existing
from geovary.read.columns import find_column
from geovary.read.formats import archives
from geovary.read.formats.shapefiles import SHAPEFILE_PARTS, part_of, read_dbf, read_shapefile
from geovary.read.notes import with_notes
from geovary.translation import tr

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MapSource: TypeAlias = PathLike | pd.DataFrame  # a GeoDataFrame, which is slow to import

# How each binary file begins. GDAL goes by content, and some of its other formats can name remote sources.
_OPENINGS = {
    ".shp": b"\x00\x00\x27\x0a",
    ".gpkg": b"SQLite format 3",
    ".parquet": b"PAR1",
    ".geoparquet": b"PAR1",
}
_FILE_SUFFIXES = (*_OPENINGS, ".geojson", ".json", ".bnd")
MAP_SUFFIXES = (*_FILE_SUFFIXES, ".zip")
_KINDS = tr("a shapefile (loose or zipped), a GeoPackage, GeoJSON or GeoParquet")


def read_map(
    source: MapSource,
    *,
    layer: str | None = None,
    encoding: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> GeoDataFrame:
    """Reads a map from a local file.

    A GeoPackage's primary key is a column. GeoJSON's feature ids, and the names in a .bnd file, are the column "id".

    Args:
        source: A shapefile, a zip or folder holding one, a GeoPackage, GeoJSON, GeoParquet or BayesX .bnd file,
            or a GeoDataFrame.
        layer: Which map to read, when the file holds several.
        encoding: That of a shapefile's text, when no .cpg file names it and it is not UTF-8, cp1252 or GBK.
        rename: New names for columns, as when the map calls its ids "GEOID" and the table "FIPS".

    Returns:
        A GeoDataFrame. Its `crs` is None if the file states none, or claims degrees for coordinates that cannot be.

    Example:
        >>> counties = gv.read_map("counties.zip", rename={"GEOID": "FIPS"})
    """
    frame = _whole(source, layer, encoding)
    if not rename:
        return frame
    names = {find_column(frame.columns, old, "the map"): new for old, new in rename.items()}
    displaced = [name for name in names.values() if name in frame.columns and name not in names]
    return frame.drop(columns=displaced).rename(columns=names)


def layer_names(source: Any) -> list[str]:
    """What `layer=` may be for a GeoPackage, a zip or a folder. Other files have no layers."""
    path = existing(source, "map").absolute()
    if path.is_dir() or path.suffix.lower() == ".zip":
        return _map_files(path)
    if path.suffix.lower() != ".gpkg":
        return []
    with _reading(path):
        return _layers(_for_gdal(path))


def read_attributes(path: Path, encoding: str | None) -> Any:
    """A dBASE table alone, as a pandas frame."""
    with _reading(path, tr("Save it again as dBASE or CSV.")):
        return read_dbf(path, encoding)


def _whole(source: Any, layer: str | None, encoding: str | None) -> GeoDataFrame:
    import geopandas

    if isinstance(source, geopandas.GeoDataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise GeovaryError(
            tr("The map must be a path or a GeoDataFrame, not {name}.", name=type(source).__name__)
        )
    path = existing(source, "map").absolute()
    if not (path.is_dir() or path.suffix.lower() == ".zip"):
        main = part_of(path, ".shp") if path.suffix.lower() in SHAPEFILE_PARTS else None
        if layer is not None:
            archives.choose(layer_names(path) or [path.name], layer, path, "map")
        return _read(main or path, layer, encoding)
    if not (names := _map_files(path)):
        raise GeovaryError(tr("{name!r} holds no map. Give {kinds}.", name=path.name, kinds=_KINDS))
    # layer= names either one of several files, or a layer of the only one.
    outer = layer if len(names) > 1 or archives.matching(names, layer) else None
    name = archives.choose(names, outer, path, "map")
    if path.is_dir():
        return _read(path / name, layer, encoding)
    with archives.unzipped(path, name, SHAPEFILE_PARTS) as file:
        return _read(file, layer, encoding)


def _map_files(path: Path) -> list[str]:
    """The maps among the files of a folder or a zip. JSON and Parquet may be something else, so come last."""
    names = [entry.name for entry in path.iterdir()] if path.is_dir() else archives.members(path)
    certain = archives.with_suffix(names, set(_FILE_SUFFIXES) - {".json", ".parquet", ".bnd"})
    return certain or archives.with_suffix(names, _FILE_SUFFIXES)


@contextmanager
def _reading(
    path: Path, advice: str = tr("Export it again from a GIS, as {kinds}.", kinds=_KINDS)
) -> Iterator[None]:
    from shapely.errors import ShapelyError

    try:
        with open(path, "rb") as file:
            if not file.read(16).startswith(_OPENINGS.get(path.suffix.lower(), b"")):
                raise ValueError(f"its content is not that of a {path.suffix.lower()} file")
        with warnings.catch_warnings(action="ignore"):
            yield
    except GeovaryError:
        raise
    except (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError, ShapelyError) as error:
        reason = str(error).replace(str(path), path.name).rstrip(".")
        raise GeovaryError(
            tr("Could not read {name!r}: {reason}. {advice}", name=path.name, reason=reason, advice=advice)
        ) from error


def _read(path: Path, layer: str | None, encoding: str | None) -> GeoDataFrame:
    if path.suffix.lower() not in (*_FILE_SUFFIXES, *SHAPEFILE_PARTS):
        raise GeovaryError(tr("{name!r} is not a map. Give {kinds}.", name=path.name, kinds=_KINDS))
    with _reading(path):
        frame = _open(path, layer, encoding)
    if not hasattr(frame, "total_bounds") or frame.geometry.isna().all():
        raise GeovaryError(
            tr("{name!r} holds no shapes with valid coordinates. Give {kinds}.", name=path.name, kinds=_KINDS)
        )
    west, south, east, north = frame.total_bounds
    if is_undefined(frame.crs):
        return frame.set_crs(None, allow_override=True)
    if frame.crs.is_geographic and max(-west / 4, east / 4, -south, north) > 91:
        # GeoJSON is in degrees unless it says otherwise, and often fails to say.
        note = tr(
            "Left out the CRS of {name!r}: it claims degrees, which its coordinates cannot be.",
            name=path.name,
        )
        return with_notes(frame.set_crs(None, allow_override=True), [note])
    return frame


def is_undefined(crs: Any) -> bool:
    """Whether a map has no place on the Earth, as a GeoPackage says with an srs_id of -1 or 0."""
    return crs is None or crs.is_engineering or crs.name.lower().startswith("undefined")


def _open(path: Path, layer: str | None, encoding: str | None) -> GeoDataFrame:
    suffix = path.suffix.lower()
    if suffix in SHAPEFILE_PARTS:
        return read_shapefile(path, encoding)
    if suffix == ".gpkg":
        return _from_geopackage(path, layer)
    if suffix == ".bnd":
        from geovary.read.formats.bnd import read_boundaries

        return read_boundaries(path, "id")
    if suffix in (".geojson", ".json"):
        from geovary.read.formats.geojson import read_geojson

        return read_geojson(path, encoding)
    import geopandas

    frame = geopandas.read_parquet(path)
    return frame.reset_index(drop=frame.index.name is None or frame.index.name in frame.columns)


def _from_geopackage(path: Path, layer: str | None) -> GeoDataFrame:
    import pyogrio

    source = _for_gdal(path)
    layers = _layers(source)
    name = archives.choose(layers, layer if len(layers) > 1 else None, path, "map")
    frame = pyogrio.read_dataframe(source, layer=name, force_2d=True, fid_as_index=True)
    key = pyogrio.read_info(source, layer=name)["fid_column"]
    if key and key not in frame.columns:
        frame.insert(frame.shape[1] - 1, key, frame.index)
    return frame.reset_index(drop=True)


def _for_gdal(path: Path) -> Path | bytes:
    """pyogrio takes what comes before a "!" in a path for an archive."""
    return path.read_bytes() if "!" in str(path) else path


def _layers(source: Path | bytes) -> list[str]:
    import pyogrio

    return [str(name) for name, shape in pyogrio.list_layers(source) if shape is not None]
