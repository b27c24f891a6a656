"""Which polygons touch. Real maps have borders that share no vertices, and hairline gaps."""

import numpy as np
import shapely
from scipy import sparse

from geovary.arrays import Array
from geovary.domains.geometry.points import numbered_points
from geovary.errors import GeovaryError
from geovary.translation import tr

# A gap narrower than this share of the smaller area's width is a fault of drawing, and no strait.
HAIRLINE = 1e-3


def touching(shapes: Array, geographic: bool, *, rook: bool) -> tuple[Array, Array]:
    """Pairs that meet anywhere, or with `rook`, along a stretch of border."""
    if not (shapely.area(shapes) > 0).any():
        raise GeovaryError(
            tr(
                "The map holds points or lines, which have no borders to share. Use neighbours='knn' or "
                "'distance', or a Mesh for point data."
            )
        )
    owner = np.arange(len(shapes))
    west, _, east, _ = shapely.bounds(shapes).T
    if geographic and east.max() > 179.999:
        across = np.flatnonzero(west < -179.999)
        owner = np.append(owner, across)
        shapes = np.append(shapes, shapely.transform(shapes[across], lambda points: points + [360, 0]))
    slack = HAIRLINE * np.sqrt(shapely.area(shapes))
    boxes = shapely.bounds(shapes) + np.outer(slack, [-1, -1, 1, 1])
    first, second = shapely.STRtree(shapes).query(shapely.box(*boxes.T))
    first, second = first[first < second], second[first < second]
    if len(first) == 0:
        return first, second
    gap = np.minimum(slack[first], slack[second])

    # Shared vertices settle nearly every pair, far sooner than geometry does.
    meet = _sharing(shapes, rook)[first, second] > 0
    rest = ~meet
    if rook:
        overlap = np.minimum(boxes[first, 2:], boxes[second, 2:]) - np.maximum(
            boxes[first, :2], boxes[second, :2]
        )
        rest &= overlap.max(axis=1) > slack[first] + slack[second] + gap
    rest[rest] = shapely.dwithin(shapes[first[rest]], shapes[second[rest]], gap[rest])
    if rook:
        rest[rest] = _along_a_stretch(shapes[first[rest]], shapes[second[rest]], gap[rest])
    return owner[first[meet | rest]], owner[second[meet | rest]]


def _sharing(shapes: Array, segments: bool) -> sparse.csr_array:
    """(areas, areas): positive where two share a vertex, or a whole segment."""
    if segments:
        parts, part_owner = shapely.get_parts(shapes, return_index=True)
        rings, ring_part = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        owner = part_owner[ring_part[ring]]
    else:
        points, owner = shapely.get_coordinates(shapes, return_index=True)
    distinct, item = numbered_points(points)
    if segments:
        real = (ring[:-1] == ring[1:]) & (item[:-1] != item[1:])
        ends = np.minimum(item[:-1], item[1:]) * len(distinct) + np.maximum(item[:-1], item[1:])
        distinct, item = np.unique(ends[real], return_inverse=True)
        owner = owner[:-1][real]
    incidence = sparse.csr_array((np.ones(len(item)), (owner, item)), shape=(len(shapes), len(distinct)))
    return incidence @ incidence.T


def _along_a_stretch(first: Array, second: Array, gap: Array) -> Array:
    # Near a corner, the border within reach doubles when the reach does. Along a stretch it hardly grows.
    border = shapely.boundary(first)
    near, far = (
        shapely.length(border & shapely.buffer(second, reach * gap, quad_segs=4)) for reach in (1, 2)
    )
    return (2 * near - far > 2 * gap) | shapely.contains(first, second)
