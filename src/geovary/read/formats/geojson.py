"""Maps in JSON. GDAL would fetch a `crs` that is a link, so it never sees one."""

import json
from pathlib import Path
from typing import Any

import geopandas
import pyproj

from geovary.read.formats.encodings import read_text
from geovary.read.notes import with_notes

_DEGREES = "EPSG:4326"


def read_geojson(path: Path, encoding: str | None) -> geopandas.GeoDataFrame:
    """GeoJSON, TopoJSON or Esri's JSON. A feature's own id becomes the column "id"."""
    import pyogrio

    text = read_text(path, encoding)
    try:
        document = json.loads(text, object_hook=_without_links, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"it is not JSON from line {error.lineno} on ({error.msg})" if text else "it is empty"
        ) from error
    if not isinstance(document, dict) or not {"features", "geometry", "objects"} & set(document):
        raise ValueError("it holds no features")
    stated = document.pop("crs", None)
    features = document.get("features") or []
    for feature in features or [document]:
        _keep_id(feature)
    # GDAL passes over a feature of any other type without a word.
    if document.get("type") == "FeatureCollection" and (
        odd := [f for f in features if f.get("type") != "Feature"]
    ):
        raise ValueError(f"one of its features has the type {odd[0].get('type')!r}, and not 'Feature'")
    frame = pyogrio.read_dataframe(json.dumps(document).encode(), force_2d=True, DATE_AS_STRING="YES")
    if not stated or not isinstance(frame, geopandas.GeoDataFrame):
        return frame
    crs = _named_system(stated)
    note = (
        f"Left out the CRS of {path.name!r}, which is a link or a name that is not known. Give one with crs=."
    )
    return with_notes(frame.set_crs(crs, allow_override=True), [] if crs else [note])


def _without_links(member: dict[str, Any]) -> dict[str, Any]:
    """Reduces a `crs` to a plain name, never a link. Any object may have one, and GDAL reads the key in any case."""
    for key in [key for key, value in member.items() if isinstance(value, dict) and key.lower() == "crs"]:
        about = member.pop(key).get("properties")
        about = about if isinstance(about, dict) else {}
        member["crs"] = str(about.get("name") or f"EPSG:{about.get('code')}")
    return member


def _keep_id(feature: dict[str, Any]) -> None:
    """GDAL keeps an id that is text, but takes a number for the row's number and drops it."""
    if "id" in feature:
        feature["properties"] = {
            **(own := feature.get("properties") or {}),
            "id": own.get("id", feature["id"]),
        }
        del feature["id"]


def _named_system(name: str) -> Any:
    try:
        system = pyproj.CRS(name)
    except pyproj.exceptions.CRSError:
        return None
    return _DEGREES if system.equals(_DEGREES, ignore_axis_order=True) else system
