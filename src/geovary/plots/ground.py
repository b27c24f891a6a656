"""The places at which a fit's coefficients are mapped."""

from typing import Any

import pandas as pd

from geovary.arrays import Array
from geovary.assess.memory import remembered
from geovary.domains.areas import Areas
from geovary.domains.recipe import distinct_points
from geovary.errors import GeovaryError
from geovary.plots.layout import Layout, area_layout, raster
from geovary.results.fit import Fit


@remembered
def ground(fit: Fit) -> tuple[Layout, pd.DataFrame | None]:
    """The shapes, and their `at` table: None for every area of the map."""
    space = space_of(fit)
    return (area_layout(space), None) if isinstance(space, Areas) else raster(space, data_points(fit))


def data_points(fit: Fit) -> Array:
    return distinct_points(fit.design.space.planar(fit.design.table))


def space_of(fit: Fit, kind: type | None = None) -> Any:
    space = fit.design.space
    if space is None or (kind is not None and not isinstance(space, kind)):
        needed = "gv.Areas(...) or gv.Mesh(...)" if kind is None else f"gv.{kind.__name__}(...)"
        raise GeovaryError(f"This figure needs a model fitted with space={needed}.")
    return space
