"""The shapes that a map is drawn with: one per place."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geovary.arrays import Array
from geovary.domains.areas.areas import Areas
from geovary.domains.geometry.points import distinct_points, extent_of
from geovary.domains.geometry.projection import Projection, parse_crs
from geovary.domains.mesh.mesh import Mesh
from geovary.plots.cartography.graph_layout import graph_positions
from geovary.plots.cartography.map_data import MapLayout
from geovary.translation import tr

_CELLS = 14_000


def area_layout(areas: Areas) -> MapLayout:
    if areas.geometry is None:
        return dots(graph_positions(areas.adjacency, areas.pieces), "schematic", crowding=0.45)
    shapes, unit = areas.geometry, ""
    if projection := area_projection(areas):
        even = projection.keeps_distances(shapely.bounds(shapes).reshape(-1, 2))
        shapes, unit = (
            (shapely.transform(shapes, projection.forward), "km") if even else (projection.shapes(shapes), "")
        )
    extent = extent_of(shapely.total_bounds(shapes).reshape(2, 2)) or 1.0
    flat = shapely.area(shapes) == 0
    shapes = np.where(flat, shapely.buffer(shapely.centroid(shapes), extent / 8 / len(shapes) ** 0.5), shapes)
    if shapely.get_num_coordinates(shapes).sum() > 150_000:
        shapes = shapely.simplify(shapes, extent / 5000)
    return MapLayout.of_shapes(shapes, "areas", unit)


def area_projection(areas: Areas) -> Projection | None:
    if areas.geometry is None or not areas.geographic:
        return None
    return Projection.for_map(shapely.bounds(areas.geometry).reshape(-1, 2))


def dots(points: Array, style: str = "dots", unit: str = "", crowding: float = 0.7) -> MapLayout:
    extent = extent_of(points) or 1.0
    radius = np.clip(crowding * _spacing(points), extent / 500, extent / (25 if style == "schematic" else 90))
    angles = np.linspace(0, 2 * np.pi, 17 if len(points) < 5000 else 7)
    return MapLayout.of_stamps(
        points, radius * np.column_stack([np.cos(angles), np.sin(angles)]), style, unit
    )


def given_cells(points: Array, unit: str) -> MapLayout:
    """Squares for a prediction grid, and dots for scattered points."""
    apart = _nearest(points)
    if len(points) < 9 or np.quantile(apart, 0.8) > 1.25 * np.quantile(apart, 0.2):
        return dots(points, unit=unit)
    # A grid may be oblong, or turned by the projection: its commonest step to a farther neighbour covers both.
    steps = (
        points[tree_of(points).query(points[:: len(points) // 500 + 1], 9)[1]]
        - points[:: len(points) // 500 + 1, None]
    )[:, 1:]
    areas = np.abs(steps[:, :1, 0] * steps[..., 1] - steps[:, :1, 1] * steps[..., 0])
    across = np.argmax(areas > 0.3 * np.median(apart) ** 2, axis=1)
    typical = np.argsort(areas[np.arange(len(steps)), across])[len(steps) // 2]
    sides = steps[typical, [0, across[typical]]]
    if across[typical] == 0:
        return dots(points, unit=unit)
    return MapLayout.of_stamps(points, 1.04 * _SQUARE @ sides, "cells", unit)


def raster(mesh: Mesh, region: Any) -> tuple[MapLayout, pd.DataFrame]:
    """Fine cells over a region, and their centres in the user's coordinates."""
    west, south, east, north = region.bounds
    side = max((region.area / _CELLS) ** 0.5, max(east - west, north - south) / 1500)
    x, y = np.meshgrid(np.arange(west + side / 2, east, side), np.arange(south + side / 2, north, side))
    points = np.column_stack([x.ravel(), y.ravel()])
    points = points[shapely.contains_xy(region, *points.T)]
    points = points[mesh.contains(user_coordinates(mesh, points))]
    layout = MapLayout.of_stamps(points, side * _SQUARE, "raster", unit_of(mesh))
    return replace(layout, outline=shapely.get_rings(shapely.get_parts(region))), user_coordinates(
        mesh, points
    )


def vertex_cells(mesh: Mesh, region: Any) -> tuple[MapLayout, pd.DataFrame]:
    """The Voronoi cell of each vertex, clipped to a region, and those vertices in the user's coordinates."""
    shown = np.flatnonzero(np.isfinite(mesh.planar_vertices).all(axis=1))
    points = shapely.multipoints(mesh.planar_vertices[shown])
    cells = shapely.get_parts(shapely.voronoi_polygons(points, ordered=True))
    kept = np.flatnonzero(shapely.intersects(region, cells))
    cells = cells[kept]
    edge = ~shapely.contains(region, cells)
    cells[edge] = cells[edge] & region
    solid = shapely.area(cells) > 0
    layout = MapLayout.of_shapes(cells[solid], "areas", unit_of(mesh))
    return layout, pd.DataFrame(
        mesh.coordinates_at(mesh.vertices[shown[kept[solid]]]), columns=list(mesh.coords)
    )


def footprint(mesh: Mesh, data: Array) -> Any:
    """The region near the data, less any barrier. Farther out a field only repeats its prior."""
    extent = extent_of(data) or mesh.extent
    step = extent / 150
    points = distinct_points(np.rint(data / step)) * step
    reach = float(np.clip(2 * _spacing(points), extent / 50, extent / 8))
    # Growing and then shrinking closes the gaps between points.
    region = shapely.union_all(shapely.buffer(shapely.points(points), 3.5 * reach, quad_segs=5)).buffer(
        -2.5 * reach
    )
    region &= shapely.multipoints(mesh.vertices).convex_hull
    if mesh.barrier is not None:
        region -= shapely.union_all(shapely.polygons(mesh.vertices[mesh.triangles[mesh.barrier]]))
    shapely.prepare(region)
    return region


def unit_of(mesh: Mesh) -> str:
    """The unit of a scale bar. A map of the sphere has no one scale, and so no bar."""
    if mesh.spherical or mesh.unit:
        return "" if mesh.spherical else str(mesh.unit)
    stated = mesh.crs and {"metre": "m", "kilometre": "km"}.get(parse_crs(mesh.crs).axis_info[0].unit_name)
    return stated or tr("units of {name}", name=mesh.coords[0])


def user_coordinates(mesh: Mesh, planar: Array) -> pd.DataFrame:
    return pd.DataFrame(mesh.unproject(planar), columns=list(mesh.coords))


_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) / 2


def tree_of(points: Array) -> Any:
    """A k-d tree, for finding the nearest of these points."""
    from scipy.spatial import KDTree  # slow to import, and maps of areas never need it

    return KDTree(points)


def _nearest(points: Array) -> Array:
    return tree_of(points).query(points[:: len(points) // 2000 + 1], [2])[0][:, 0]


def _spacing(points: Array) -> float:
    return float(np.median(_nearest(points)))
