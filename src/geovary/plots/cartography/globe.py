"""The shapes of a map whose mesh lies on the sphere. Distances are measured there, and not on the map."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary.arrays import Array
from geovary.domains.geometry.points import distinct_points, extent_of
from geovary.domains.geometry.projection import Projection
from geovary.domains.mesh.mesh import Mesh
from geovary.plots.cartography.map_data import MapLayout

_STEPS = 400


def globe_footprint(mesh: Mesh, positions: Array) -> Any:
    """The region of the map that is near the data, less any barrier."""
    from scipy.ndimage import label
    from scipy.spatial import KDTree

    assert mesh.projection is not None
    tree, extent = KDTree(positions := distinct_points(positions)), extent_of(positions) or mesh.extent
    # Wide enough to close the gaps between points, and no wider, so that continents stay blank.
    gaps = tree.query(positions, [min(5, len(positions))])[0]
    reach = float(np.clip(np.quantile(gaps, 0.9), extent / 70, extent / 8))
    points, globe = mesh.to_planar(positions), mesh.projection.globe().buffer(-1)
    low, high = points.min(axis=0) - 2 * reach, points.max(axis=0) + 2 * reach
    side = (high - low).max() / _STEPS
    x, y = np.meshgrid(*(np.arange(start, end, side) for start, end in zip(low, high, strict=True)))
    near = shapely.contains_xy(globe, x, y)
    cells = pd.DataFrame(mesh.unproject(np.column_stack([x[near], y[near]])), columns=list(mesh.coords))
    far = np.ones(near.shape, bool)
    far[near] = tree.query(mesh.positions(cells), distance_upper_bound=reach)[0] > reach
    holes = label(far)[0]
    far &= np.bincount(holes.ravel())[holes] * side**2 > (3 * reach) ** 2
    near[near] = ~far[near] & mesh.contains(cells) & ~mesh.in_barrier(cells)
    # Each run of cells in a row is one box.
    row, column = np.nonzero(np.diff(near, axis=1, prepend=False, append=False))
    boxes = shapely.union_all(shapely.box(column[::2], row[::2], column[1::2], row[::2] + 1))
    region = shapely.transform(boxes.simplify(0.8), lambda steps: low + side * (steps - 0.5)) & globe
    shapely.prepare(region)
    return region


def projected_cells(cells: MapLayout, projection: Projection) -> MapLayout:
    """Cells of longitude and latitude, on the map. One that the map's edge cuts keeps the half with its centre."""
    centres = cells.centres.repeat(np.diff(cells.rings), axis=0)
    corners = np.column_stack([cells.points[:, 0], cells.points[:, 1].clip(-90, 90)])
    cut = ~projection.unbroken(np.stack([centres, corners], axis=1))
    corners[cut, 0] = centres[cut, 0]
    return replace(cells, points=projection.forward(corners), centres=projection.forward(cells.centres))
