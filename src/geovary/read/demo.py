"""Real counts that need no download: homicides around St Louis, from the files that libpysal ships.

Messner, Anselin, Hawkins, Deane, Tolnay and Baller (2000), An Atlas of the Spatial Patterning of
County-Level Homicide, 1960-1990. National Consortium on Violence Research.
"""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from geovary.errors import GeovaryError
from geovary.files import write_text
from geovary.read.maps import read_map

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

ID = "FIPS"
TIME = "year"
FAMILY = "nbinom2"
FORMULA = "homicides ~ offset(log(person_years)) + vary(deprivation + police)"

# The year that stands for each period, its span, and the years of its two covariates.
_PERIODS = {1980: ("7984", "80", "77"), 1985: ("8488", "85", "82"), 1990: ("8893", "90", "87")}


def demo_data() -> tuple[pd.DataFrame, GeoDataFrame]:
    """Homicides in 78 counties around St Louis in three periods, which need no download.

    Returns:
        The table and the map, both keyed by FIPS. In the table, the `year` 1980, 1985 or 1990 stands for 1979-84,
        1984-88 or 1988-93. `homicides` is the count, and `person_years` the population summed over those years.
        `deprivation` is a composite index of resource deprivation, and `police` is police spending per head.

    Example:
        >>> homicides, counties = gv.demo_data()
    """
    package = find_spec("libpysal")  # importing it takes seconds
    if package is None or package.origin is None:
        raise GeovaryError("The demo's data come with libpysal. Install it: pip install libpysal")
    wide = read_map(Path(package.origin).parent / "examples" / "stl" / "stl_hom.shp")
    wide["name"] = wide["NAME"] + ", " + wide["STATE_NAME"]
    periods = [
        wide[[ID, "name"]].assign(
            year=year,
            homicides=wide[f"HC{span}"].astype("int64"),
            person_years=wide[f"PO{span}"].astype("int64"),
            deprivation=wide[f"RDAC{index}"],
            police=wide[f"PE{spending}"],
        )
        for year, (span, index, spending) in _PERIODS.items()
    ]
    panel = pd.concat(periods).sort_values([ID, TIME], ignore_index=True)
    # Longitude and latitude, as its documentation says; the shapefile has no .prj.
    return panel, wide[[ID, "name", "geometry"]].set_crs("EPSG:4326")


def write_files(folder: Path) -> tuple[Path, Path]:
    """The table and the map as files, for the commands and the app. Any that are there already stay."""
    panel, counties = demo_data()
    table, shapes = folder / "homicides.csv", folder / "counties.geojson"
    if not table.exists():
        write_text(table, panel.to_csv(index=False))
    if not shapes.exists():
        write_text(shapes, counties.to_json(drop_id=True))
    return table, shapes
