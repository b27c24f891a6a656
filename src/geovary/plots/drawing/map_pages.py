"""Drawing values on a layout."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from geovary.arrays import Array
from geovary.plots.cartography.map_data import SCHEMATIC, MapLayout, Maps, Overlays, Panel
from geovary.plots.cartography.palette import INK, MUTED
from geovary.plots.drawing.colour_scales import ColourScale
from geovary.plots.drawing.map_layers import add_overlays, shapes
from geovary.plots.drawing.page import SMALL, WIDTH, Page, set_title, style_chart
from geovary.translation import sentences, translated

_PAGE_HEIGHT = 9.0  # inches
_BAR = 0.72  # inches of height for a panel's title and colour bar
_BARE = Overlays()

# The axes that share a colour bar, with the panel of each.
_Group = list[tuple[Axes, Panel]]


def draw_maps(maps: Maps, overlays: Overlays = _BARE, axes: Sequence[Axes] = ()) -> Page:
    """On a page of their own, or else as many of them as there are `axes`, in their order."""
    if axes:
        page, groups = Page.around(axes, maps.caption, maps.title), _in_axes(maps, axes)
    else:
        page, groups = (_series_page if maps.series else _row_page)(maps)
    drawn: list[Axes] = []
    for group in groups:
        for one, panel in group:
            scale = ColourScale(panel)
            (_draw_raster if maps.layout.style == "raster" else _draw_shapes)(one, maps.layout, scale)
            frame(one, maps.layout)
            add_overlays(one, overlays, labelled=not drawn)
            set_title(one, panel.title)
            drawn.append(one)
        scale.add_bar(drawn[-len(group) :], _inches_across(drawn[-len(group) :]))
    add_scale_bar(drawn[0], maps.layout)
    return page.finished()


def _row_page(maps: Maps) -> tuple[Page, Iterable[_Group]]:
    layout, rows = maps.layout, maps.rows
    tallest = max(_PAGE_HEIGHT / len(rows), 1.2 + _BAR)
    heights = [min(_height(layout, len(row)) + _BAR, tallest if len(rows) > 2 else np.inf) for row in rows]
    page = _page(layout, maps.title, maps.caption, sum(heights), max(map(len, rows)))
    columns = int(np.lcm.reduce([len(row) for row in rows]))
    grid = page.add_gridspec(len(rows), columns, height_ratios=[height - _BAR for height in heights])
    # Made as they are drawn, so that each colour bar follows its maps among the figure's axes.
    return page, (
        [(page.add_subplot(grid[number, place * span : (place + 1) * span]), panel)]
        for number, row in enumerate(rows)
        for span in [columns // len(row)]
        for place, panel in enumerate(row)
    )


def _series_page(maps: Maps) -> tuple[Page, Iterable[_Group]]:
    layout, blocks, count = maps.layout, maps.rows, max(map(len, maps.rows))
    most = 3 if layout.aspect > 1.4 else 4 if layout.aspect > 0.7 else 6
    rows = -(-count // most)
    columns = -(-count // rows)
    height = len(blocks) * (rows * (_height(layout, columns) + 0.25) + 0.5)
    page = _page(layout, maps.title, maps.caption, height, columns)
    grid = page.add_gridspec(len(blocks) * rows, columns)
    return page, (
        [
            (page.add_subplot(grid[number * rows * columns + place]), panel)
            for place, panel in enumerate(block)
        ]
        for number, block in enumerate(blocks)
    )


def _in_axes(maps: Maps, axes: Sequence[Axes]) -> Iterable[_Group]:
    waiting = iter(axes)
    blocks = maps.rows if maps.series else [[panel] for row in maps.rows for panel in row]
    groups = [[(one, panel) for panel, one in zip(block, waiting, strict=False)] for block in blocks]
    return [group for group in groups if group]


def _inches_across(axes: Sequence[Axes]) -> float:
    """The width of the cells that these stand in, which their maps need not fill."""
    specs, figure = [one.get_subplotspec() for one in axes], axes[0].figure
    if specs[0] is None:
        share = axes[0].get_position(original=True).width
    else:
        share = (
            len({column for spec in specs if spec for column in spec.colspan}) / specs[0].get_geometry()[1]
        )
    return float(share * figure.bbox.width / figure.dpi)


def surface_page(x: Array, y: Array, data: Any, title: str, caption: str, panels: Sequence[Panel]) -> Page:
    """Values on the grid of two covariates, under the points of `data`, a table of those two."""
    page = Page.of(title, caption, 3.6)
    for place, panel in enumerate(panels):
        axes, scale = page.add_subplot(1, len(panels), place + 1), ColourScale(panel)
        values, colours = scale.values.reshape(len(y), -1), scale.colours
        axes.pcolormesh(x, y, values, cmap=colours.cmap, norm=colours.norm, rasterized=True)
        axes.plot(*data.to_numpy(float)[:: len(data) // 3000 + 1].T, ".", color=INK, markersize=1, alpha=0.5)
        style_chart(axes, str(data.columns[0]), str(data.columns[1]), panel.title)
        scale.add_bar([axes], WIDTH / len(panels))
    return page.finished()


def plain_page(layout: MapLayout, title: str, caption: str) -> tuple[Page, Axes]:
    page = _page(layout, title, caption, float(np.clip(WIDTH / layout.aspect, 2, 5)), 1)
    axes = page.add_subplot()
    frame(axes, layout)
    return page, axes


def frame(axes: Axes, layout: MapLayout) -> None:
    west, south, east, north = layout.view
    axes.set(xlim=(west, east), ylim=(south, north), aspect="equal")
    axes.set(xticks=[], yticks=[])  # hidden ticks would still be built and measured
    axes.set_axis_off()


def add_scale_bar(axes: Axes, layout: MapLayout) -> None:
    if not layout.unit:
        return
    (west, south), (width, height) = layout.corners[0], np.ptp(layout.corners, axis=0)
    decade = 10 ** np.floor(np.log10(width / 4))
    length = decade * max(step for step in (1, 2, 5) if step * decade <= width / 4 * 1.001)
    y = south - 0.03 * max(width, height)
    axes.plot([west, west + length], [y, y], color=MUTED, linewidth=1, solid_capstyle="butt")
    label = axes.annotate(
        f"{length:,.10g} {layout.unit}",
        (west + length, y),
        (3, 0),
        textcoords="offset points",
        va="center",
        color=MUTED,
    )
    label.set(fontsize=SMALL - 1, in_layout=False)


def _page(layout: MapLayout, title: str, caption: str, height: float, columns: int) -> Page:
    width = float(np.clip(columns * (_height(layout, columns) * layout.aspect + 0.6), 4.6, WIDTH))
    note = translated(SCHEMATIC) if layout.style == "schematic" else ""
    return Page.of(title, sentences(caption, note), height, width)


def _height(layout: MapLayout, columns: int) -> float:
    return float(np.clip((WIDTH / columns - 0.15) / layout.aspect, 0.7, 4.4))


def _draw_raster(axes: Axes, layout: MapLayout, scale: ColourScale) -> None:
    """Draws the cells as one image, which is far quicker than drawing them as polygons."""
    (low, high), side = layout.corners, np.ptp(layout.points[:4, 0])
    column, row = ((layout.centres - low) // side).astype(int).T
    # Matplotlib scales masked values too, and warns if unset memory overflows.
    image = np.ma.masked_array(np.zeros((row.max() + 1, column.max() + 1)), True)
    image[row, column] = scale.values
    extent, ramp = (low[0], high[0], low[1], high[1]), scale.colours.cmap.with_extremes(bad="none")
    axes.imshow(image, ramp, scale.colours.norm, origin="lower", extent=extent, interpolation="none")
    if layout.outline is not None:
        rings = [np.asarray(ring.coords) for ring in layout.outline]
        axes.add_collection(LineCollection(rings, colors="#8a8a8a", linewidths=0.5), autolim=False)


def _draw_shapes(axes: Axes, layout: MapLayout, scale: ColourScale) -> None:
    if layout.style == "cells":
        style: dict[str, Any] = {
            "linewidths": 0.1,
            "edgecolors": "face",
            "antialiased": False,
            "rasterized": True,
        }
    else:
        border = float(np.clip(3 / layout.size**0.5, 0.05, 0.35) if layout.style == "areas" else 0.25)
        style = {"linewidths": border, "edgecolors": "#737373", "rasterized": layout.size > 5000}
    style |= {"array": scale.values, "cmap": scale.colours.cmap, "norm": scale.colours.norm}
    axes.add_collection(shapes(layout, **style), autolim=False)
