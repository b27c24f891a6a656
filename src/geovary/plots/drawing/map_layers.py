"""The layers of a map: its shapes, and the land, outlines, points, names and graticule that go with them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PathCollection, PolyCollection
from matplotlib.patches import Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from geovary.plots.cartography.map_data import GridLine, MapLayout, Overlays
from geovary.plots.cartography.palette import INK, LAND, MUTED
from geovary.plots.drawing.page import SMALL, shortened


def shapes(layout: MapLayout, **style: Any) -> Collection:
    if layout.style != "areas":
        return PolyCollection(layout.points.reshape(layout.size, -1, 2)[:, :-1], **style)  # type: ignore[arg-type]
    return PathCollection(_paths(layout), **style)


@lru_cache(maxsize=2)
def _paths(layout: MapLayout) -> list[Path]:
    """Made once for all the maps of a page."""
    codes = np.full(len(layout.points), Path.LINETO)
    codes[layout.rings[:-1]], codes[layout.rings[1:] - 1] = Path.MOVETO, Path.CLOSEPOLY
    ends = layout.rings[layout.starts[1:-1]]
    pieces = zip(np.split(layout.points, ends), np.split(codes, ends), strict=True)
    return [Path(*piece) for piece in pieces]


def add_overlays(axes: Axes, overlays: Overlays, labelled: bool) -> None:
    """Names and degrees are written only where `labelled`, as they would crowd a page of maps."""
    if len(overlays.land):
        land = MapLayout.of_shapes(np.asarray(overlays.land))
        axes.add_collection(
            shapes(land, facecolors=LAND, linewidths=0, zorder=1.5 if overlays.afloat else -1), autolim=False
        )
    _add_lines(axes, overlays.lines, colors=INK, linewidths=0.55, zorder=3)
    if overlays.points is not None:
        count = len(overlays.points)
        size = np.clip(50 / count**0.5, 0.6, 2.5)
        style: dict[str, Any] = {"markersize": size, "markeredgewidth": 0, "rasterized": count > 5000}
        axes.plot(*overlays.points.T, "o", color=INK, zorder=4, **style)
    if overlays.graticule:
        _add_graticule(axes, overlays.graticule, labelled)
    halo = [withStroke(linewidth=1.5, foreground="white")]
    for name, (x, y) in overlays.names if labelled else ():
        text = axes.text(x, y, shortened(name, 24), fontsize=SMALL - 1.5, color=INK, ha="center", va="center")
        text.set(path_effects=halo, zorder=5, in_layout=False)


def _add_lines(axes: Axes, lines: Sequence[Any], **style: Any) -> None:
    if len(lines):
        pieces = [shapely.get_coordinates(line) for line in shapely.get_parts(np.asarray(lines))]
        axes.add_collection(LineCollection(pieces, **style), autolim=False)


def _add_graticule(axes: Axes, graticule: Sequence[GridLine], labelled: bool) -> None:
    _add_lines(axes, [one.line for one in graticule], colors=MUTED, linewidths=0.25, alpha=0.6, zorder=2)
    border = Rectangle((0, 0), 1, 1, fill=False, edgecolor=MUTED, linewidth=0.5, clip_on=False)
    axes.add_artist(border).set_transform(axes.transAxes)
    for one in graticule if labelled else ():
        shift, across, up = ((0, -2), "center", "top") if one.meridian else ((-2, 0), "right", "center")
        text = axes.annotate(
            one.label, tuple(one.foot), shift, textcoords="offset points", annotation_clip=False
        )
        text.set(ha=across, va=up, fontsize=SMALL - 1, color=MUTED)
