"""Local coefficients for a GIS: one feature per place, and a column per coefficient, period and statistic."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.design import Design
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import require
from geovary.domains.mesh.mesh import Mesh
from geovary.io.export.key_text import labels
from geovary.io.export.sheets import STATISTICS, Quantity
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.grouping import groups

# SQLite allows 2,000 columns in a table.
_LAYER_COLUMNS = 1_900
_STATISTICS = list(STATISTICS[:5])
_PURPOSE = "A GeoPackage"
CAPTION = (
    "The local coefficients, one feature per place. Columns are named coefficient_period_statistic; those with "
    "no period are averages over time. lower and upper bound the 95% interval."
)


def has_places(fit: FittedModel) -> bool:
    """Whether the fit's places have shapes. Areas that were built from their neighbours alone have none."""
    space = fit.design.space
    return space is not None and (not space.discrete or require(space, Areas, _PURPOSE).geometry is not None)


def _places(design: Design) -> tuple[pd.DataFrame, Array | None, str | None, list[str] | None]:
    """The features' keys, shapes, coordinate system and names."""
    if design.space is not None and design.space.discrete:
        areas = require(design.space, Areas, _PURPOSE)
        names = None if areas.id.lower() == "name" else areas.names
        return areas.locations(design.table), areas.geometry, areas.crs, names
    import shapely

    places = design.table[list(design.place_columns)].drop_duplicates(ignore_index=True)
    points, crs = require(design.space, Mesh, _PURPOSE).for_gis(places)
    return places, shapely.points(points), crs, None


def _columns(fit: FittedModel, quantity: Quantity, places: pd.DataFrame) -> Iterator[tuple[str, Array]]:
    """The statistics at each place, for each combination of the other keys."""
    keys, own = quantity.keys, list(places.columns)
    others, group = groups(keys.drop(columns=own, errors="ignore"))
    statistics = quantity.statistics[_STATISTICS].to_numpy()
    values = np.full((len(others), len(places), len(_STATISTICS)), np.nan)
    if own[0] in keys:
        values[group, pd.MultiIndex.from_frame(places).get_indexer(pd.MultiIndex.from_frame(keys[own]))] = (
            statistics
        )
    else:
        values[group] = statistics[:, None]
    parts = fit.design.family.parts
    stem = [parts[quantity.part]] * (len(parts) > 1) + [quantity.name]
    spelled = [labels(cells).to_pylist() for _, cells in others.items()]
    for i, block in enumerate(values):
        for statistic, column in zip(_STATISTICS, block.T, strict=True):
            yield "_".join([*stem, *(level[i] for level in spelled), statistic]), column


def _unique(name: str, taken: set[str]) -> str:
    """SQLite does not tell names apart by letter case."""
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name


def write_geopackage(fit: FittedModel, quantities: Sequence[Quantity], path: Path) -> None:
    import pyogrio.raw
    import shapely
    from pyogrio.errors import CRSError, FieldError, GeometryError

    places, shapes, crs, names = _places(fit.design)
    taken: set[str] = set()
    keys = {_unique(name, taken): cells.to_numpy() for name, cells in places.items()}
    if names:
        keys[_unique("name", taken)] = np.array(names, dtype=object)
    columns = [
        (_unique(name, taken), values) for q in quantities for name, values in _columns(fit, q, places)
    ]

    kinds = set(shapely.get_type_id(shapes).tolist())
    kind = "Point" if kinds == {0} else "MultiPolygon" if kinds <= {3, 6} else "Unknown"
    options = {"FID": _unique("fid", taken), "GEOMETRY_NAME": _unique("geom", taken), "DESCRIPTION": CAPTION}
    for number, start in enumerate(range(0, max(len(columns), 1), _LAYER_COLUMNS), start=1):
        fields = keys | dict(columns[start : start + _LAYER_COLUMNS])
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "'crs' was not provided")
                pyogrio.raw.write(
                    str(path),
                    shapely.to_wkb(shapes),
                    list(fields.values()),
                    list(fields),
                    layer="coefficients" if number == 1 else f"coefficients_{number}",
                    driver="GPKG",
                    geometry_type=kind,
                    promote_to_multi=kind == "MultiPolygon",
                    crs=crs,
                    dataset_options={"VERSION": "1.2"},  # older GIS programs warn about later ones
                    layer_options=options,
                )
        except (CRSError, FieldError, GeometryError):
            raise
        except RuntimeError as error:  # how GDAL reports a full disk
            raise OSError(str(error)) from error
