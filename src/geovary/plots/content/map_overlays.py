"""What the user asks to have drawn with a map: borders, a coast, the data's places, names and a graticule."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary import arguments
from geovary.arrays import Array
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import require
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError, listing
from geovary.plots.cartography.map_data import GridLine, MapLayout, Overlays
from geovary.plots.content.basemaps import Basemap, basemap
from geovary.plots.options import MapOptions
from geovary.read.columns import match_column
from geovary.read.maps import read_map
from geovary.results.model.fitted_model import FittedModel

_MOST_NAMES = 500


def overlays_of(fit: FittedModel, layout: MapLayout, options: MapOptions) -> Overlays:
    base, land, lines = basemap(fit), [], []
    if (coast := options.get("coastline")) is not None and coast is not False:
        shapes = _placed(base, layout, "coastline", coast)
        land, lines = list(shapes[shapely.area(shapes) > 0]), _edges(shapes)
    if (borders := options.get("outlines")) is not None and borders is not False:
        column = isinstance(borders, str) and match_column(fit.model.data.columns, borders)
        lines += _edges(
            _regions(base, fit.model.data, column) if column else _placed(base, layout, "outlines", borders)
        )
    marked = arguments.flag("points", options.get("points") or False)
    return Overlays(
        land,
        lines,
        base.surveyed() if marked else None,
        _names(base, options.get("labels")),
        _graticule(base, layout, options.get("graticule")),
        _at_sea(base, land),
    )


def _at_sea(base: Basemap, land: list[Any]) -> bool:
    """Whether most of the data's points lie off the land."""
    if not land or base.space.discrete:
        return False
    points = base.surveyed()
    return len(set(shapely.STRtree(land).query(shapely.points(points), "within")[0])) < len(points) / 2


def _edges(shapes: Array) -> list[Any]:
    return list(np.where(shapely.area(shapes) > 0, shapely.boundary(shapes), shapes))


def _require_outlines(layout: MapLayout, option: str) -> None:
    if layout.style == "schematic":
        raise GeovaryError(
            f"These areas have no outlines, so their diagram is no map on which to draw {option}=."
        )


def _placed(base: Basemap, layout: MapLayout, option: str, source: Any) -> Array:
    _require_outlines(layout, option)
    if source is True:
        raise GeovaryError(
            f"geovary holds no map of the world, so {option}= takes a map file or a GeoDataFrame. Natural Earth "
            "offers land polygons and borders free of charge."
        )
    from geopandas import GeoSeries

    if isinstance(source, shapely.Geometry):
        source = GeoSeries([source])
    shapes = base.georeference.placed(source if hasattr(source, "total_bounds") else read_map(source), layout)
    if len(shapes) == 0:
        raise GeovaryError(
            f"No line or polygon of {option}= lies on this map. If they are in another coordinate system than the "
            "data, both must state theirs: give crs= to gv.Areas or gv.Mesh."
        )
    return shapes


def _regions(base: Basemap, table: pd.DataFrame, column: str) -> Array:
    """The areas, merged by the value that the data give them in this column."""
    areas = require(base.space, Areas, f"outlines={column!r}, a column,")
    table = areas.with_columns(table)
    table = table[table[areas.id].notna()]
    _require_outlines(base.tiling.layout, "outlines")
    pairs = pd.DataFrame({"area": areas.sites(table)[0], "region": table[column].to_numpy()})
    pairs = pairs.dropna().drop_duplicates()
    if len(split := pairs["area"][pairs["area"].duplicated()].unique()):
        raise GeovaryError(
            f"outlines={column!r} must give each area one region, but it has several values in "
            f"{areas.id} {listing(areas.ids[split])}."
        )
    shapes = base.georeference.drawn(np.asarray(areas.geometry))
    return np.array(
        [shapely.union_all(shapes[own]) for _, own in pairs.groupby("region", sort=False)["area"]]
    )


def _names(base: Basemap, wanted: Any) -> list[tuple[str, Array]]:
    if wanted is None or wanted is False:
        return []
    areas = require(base.space, Areas, "labels=, which names areas,")
    if wanted is True:
        places = list(range(areas.size))
    else:
        listed = wanted if pd.api.types.is_list_like(wanted) else [wanted]
        places = [int(areas.sites(base.find(one)[0])[0][0]) for one in listed]
    if len(places) > _MOST_NAMES:
        raise GeovaryError(f"A map has room for {_MOST_NAMES} names at most. List those you want in labels=.")
    names = areas.names or text_of(areas.ids)
    return [(names[place], base.tiling.layout.centres[place]) for place in places]


def _graticule(base: Basemap, layout: MapLayout, wanted: Any) -> list[GridLine]:
    if wanted is None or wanted is False:
        return []
    _require_outlines(layout, "graticule")
    if not base.georeference.known:
        raise GeovaryError("A graticule needs the map's coordinate system. Give crs= to gv.Areas or gv.Mesh.")
    step = None if wanted is True else arguments.positive("graticule", wanted)
    return base.georeference.graticule(layout, step)
