"""What a page of maps shows, as plain data that needs neither a fit nor Matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import shapely

from geovary.arrays import Array

SCHEMATIC = "The areas have no outlines, so this is a diagram of their neighbours and not a map."


@dataclass(frozen=True)
class MapLayout:
    """The shapes of a map, one for each place.

    points: the corners of every ring, each ring closed. rings: where each ring starts, and the last ends.
    starts: the first ring of each place, and the end of the last.
    style: "areas", "cells" (drawn without borders), "raster" (cells that are upright squares),
        "dots" or "schematic".
    unit: of the scale bar, if there is to be one. outline: a line around cells, which have no borders.
    """

    points: Array
    rings: Array
    starts: Array
    centres: Array
    style: str
    unit: str = ""
    outline: Array | None = None

    @classmethod
    def of_shapes(cls, shapes: Array, style: str = "areas", unit: str = "") -> Self:
        parts, owner = shapely.get_parts(shapes, return_index=True)
        rings, part = shapely.get_rings(shapely.orient_polygons(parts), return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        starts = np.searchsorted(owner[part], np.arange(len(shapes) + 1))
        centres = shapely.get_coordinates(shapely.point_on_surface(shapes))
        return cls(points, np.searchsorted(ring, np.arange(len(rings) + 1)), starts, centres, style, unit)

    @classmethod
    def of_stamps(cls, centres: Array, stamp: Array, style: str, unit: str = "") -> Self:
        """A layout with the same small ring, `stamp`, around every centre."""
        starts = np.arange(len(centres) + 1)
        return cls(
            (centres[:, None] + stamp).reshape(-1, 2), starts * len(stamp), starts, centres, style, unit
        )

    @property
    def size(self) -> int:
        return len(self.centres)

    @cached_property
    def corners(self) -> Array:
        """The south-west and north-east corners of the box around the shapes, (2, 2)."""
        x, y = self.points.T
        return np.array([(x.min(), y.min()), (x.max(), y.max())])

    @property
    def aspect(self) -> float:
        """Width over height."""
        width, height = np.ptp(self.corners, axis=0)
        return float(width / height)


@dataclass(frozen=True)
class Panel:
    """One map. `label` goes under its colour bar. With `log`, colours follow the logarithm.

    like: the values that set the colour scale, if not its own.
    """

    title: str
    values: Array
    scheme: str
    label: str = ""
    log: bool = False
    like: Array | None = None


def on_shared_scales(rows: list[list[Panel]], titles: list[str]) -> list[list[Panel]]:
    """Blocks for `series_page`: each takes one panel from every row, under that row's title, on one scale."""
    blocks = []
    for panels in zip(*rows, strict=True):
        like = np.concatenate([panel.values for panel in panels])
        blocks.append([replace(p, title=title, like=like) for p, title in zip(panels, titles, strict=True)])
    return blocks


class Maps(NamedTuple):
    """The arguments of `map_page`."""

    layout: MapLayout
    title: str
    caption: str
    rows: Sequence[Sequence[Panel]]
