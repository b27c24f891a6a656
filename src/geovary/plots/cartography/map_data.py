"""What a page of maps shows, as plain data that needs neither a fit nor Matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from geovary.arrays import Array
from geovary.translation import tr

SCHEMATIC = tr("The areas have no outlines, so this is a diagram of their neighbours and not a map.")


@dataclass(frozen=True, eq=False)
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

    @cached_property
    def view(self) -> tuple[float, float, float, float]:
        """The west, south, east and north edges of a map of the shapes."""
        low, high = self.corners
        pad = 0.015 * (high - low).max()
        below = 4 * pad if self.unit else pad  # room for the scale bar
        return low[0] - pad, low[1] - below, high[0] + pad, high[1] + pad

    @property
    def aspect(self) -> float:
        """Width over height."""
        width, height = np.ptp(self.corners, axis=0)
        return float(width / height)


@dataclass(frozen=True)
class Panel:
    """One map. `label` goes under its colour bar. With `log`, colours follow the logarithm.

    like: the values that set the colour scale, if not its own.
    limits, breaks, palette: the user's ends of the scale, cuts between classes, and Matplotlib colormap.
    """

    title: str
    values: Array
    scheme: str
    label: str = ""
    log: bool = False
    like: Array | None = None
    limits: tuple[float, ...] = ()
    breaks: tuple[float, ...] = ()
    palette: Any = None


def on_shared_scales(rows: list[list[Panel]], titles: list[str]) -> list[list[Panel]]:
    """Blocks for a series of `Maps`: each takes one panel from every row, under that row's title, on one scale."""
    blocks = []
    for panels in zip(*rows, strict=True):
        like = np.concatenate([panel.values for panel in panels])
        blocks.append([replace(p, title=title, like=like) for p, title in zip(panels, titles, strict=True)])
    return blocks


class Maps(NamedTuple):
    """A page of maps.

    series: each row is a block of small maps, as of several periods, that share one colour bar.
    """

    layout: MapLayout
    title: str
    caption: str
    rows: Sequence[Sequence[Panel]]
    series: bool = False


class GridLine(NamedTuple):
    """A meridian or a parallel, with its label and where that stands."""

    line: Any
    label: str
    foot: Array
    meridian: bool


@dataclass(frozen=True)
class Overlays:
    """What is drawn with every map of a page, in the layout's coordinates.

    land: polygons. lines: coasts and outlines. names: each text, with its point.
    afloat: the values end at the coast, and so the land covers them. Areas lie on it.
    """

    land: Sequence[Any] = ()
    lines: Sequence[Any] = ()
    points: Array | None = None
    names: Sequence[tuple[str, Array]] = ()
    graticule: Sequence[GridLine] = ()
    afloat: bool = False
