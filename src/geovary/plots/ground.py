"""The places at which a fit's coefficients are mapped."""

from typing import Any

import pandas as pd

from geovary.domains.areas import Areas
from geovary.domains.points import distinct_points
from geovary.errors import GeovaryError
from geovary.plots.layout import area_layout, footprint, raster
from geovary.plots.shapes import Layout
from geovary.results.cache import remembered
from geovary.results.fit import Fit


@remembered
def ground(fit: Fit) -> tuple[Layout, pd.DataFrame | None]:
    """The shapes, and their `at` table: None for every area of the map."""
    space = space_of(fit)
    return (area_layout(space), None) if isinstance(space, Areas) else raster(space, surveyed(fit))


@remembered
def surveyed(fit: Fit) -> Any:
    """The part of a mesh that the data cover."""
    mesh = fit.design.space
    return footprint(mesh, distinct_points(mesh.planar(fit.design.table)))


def space_of(fit: Fit, kind: type | None = None) -> Any:
    space = fit.design.space
    if space is None or (kind is not None and not isinstance(space, kind)):
        needed = "gv.Areas(...) or gv.Mesh(...)" if kind is None else f"gv.{kind.__name__}(...)"
        raise GeovaryError(f"This figure needs a model fitted with space={needed}.")
    return space
