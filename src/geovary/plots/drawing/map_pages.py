"""Drawing values on a layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import Collection, LineCollection, PathCollection, PolyCollection
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geovary.arrays import Array
from geovary.plots.cartography.map_data import SCHEMATIC, MapLayout, Panel
from geovary.plots.cartography.palette import INK, MUTED, NO_DATA, SCHEMES
from geovary.plots.drawing.page import SMALL, WIDTH, Page, set_title, shortened, style_chart, wrapped

_DECADES = 3
_PAGE_HEIGHT = 9.0  # inches
_BAR = 0.72  # inches of height for a panel's title and colour bar


def map_page(layout: MapLayout, title: str, caption: str, rows: Sequence[Sequence[Panel]]) -> Page:
    """Rows of maps, each with its own colour bar."""
    tallest = max(_PAGE_HEIGHT / len(rows), 1.2 + _BAR)
    heights = [min(_height(layout, len(row)) + _BAR, tallest if len(rows) > 2 else np.inf) for row in rows]
    page = _page(layout, title, caption, sum(heights), max(map(len, rows)))
    columns = int(np.lcm.reduce([len(row) for row in rows]))
    grid = page.add_gridspec(len(rows), columns, height_ratios=[height - _BAR for height in heights])
    for number, row in enumerate(rows):
        span = columns // len(row)
        for place, panel in enumerate(row):
            axes = page.add_subplot(grid[number, place * span : (place + 1) * span])
            _draw(axes, layout, panel)
            _colour_bar(page, [axes], panel, page.get_figwidth() / len(row))
    add_scale_bar(page.axes[0], layout)
    return page.finished()


def series_page(layout: MapLayout, title: str, caption: str, blocks: Sequence[Sequence[Panel]]) -> Page:
    """Blocks of small maps, as of several periods. The maps of a block share one colour bar."""
    count = len(blocks[0])
    most = 3 if layout.aspect > 1.4 else 4 if layout.aspect > 0.7 else 6
    rows = -(-count // most)
    columns = -(-count // rows)
    page = _page(
        layout, title, caption, len(blocks) * (rows * (_height(layout, columns) + 0.25) + 0.5), columns
    )
    grid = page.add_gridspec(len(blocks) * rows, columns)
    for number, block in enumerate(blocks):
        every = [page.add_subplot(grid[number * rows * columns + place]) for place in range(rows * columns)]
        for axes, panel in zip(every, block, strict=False):
            _draw(axes, layout, panel)
        for axes in every[count:]:
            axes.set_axis_off()
        _colour_bar(page, every, block[0], page.get_figwidth())
    add_scale_bar(page.axes[0], layout)
    return page.finished()


def surface_page(x: Array, y: Array, data: Any, title: str, caption: str, panels: Sequence[Panel]) -> Page:
    """Values on the grid of two covariates, under the points of `data`, a table of those two."""
    page = Page.of(title, caption, 3.6)
    for place, panel in enumerate(panels):
        axes, colours = page.add_subplot(1, len(panels), place + 1), _colours(panel)
        axes.pcolormesh(
            x, y, panel.values.reshape(len(y), -1), cmap=colours.cmap, norm=colours.norm, rasterized=True
        )
        axes.plot(*data.to_numpy(float)[:: len(data) // 3000 + 1].T, ".", color=INK, markersize=1, alpha=0.5)
        style_chart(axes, str(data.columns[0]), str(data.columns[1]), panel.title)
        _colour_bar(page, [axes], panel, WIDTH / len(panels))
    return page.finished()


def plain_page(layout: MapLayout, title: str, caption: str) -> tuple[Page, Axes]:
    page = _page(layout, title, caption, float(np.clip(WIDTH / layout.aspect, 2, 5)), 1)
    axes = page.add_subplot()
    frame(axes, layout)
    return page, axes


def frame(axes: Axes, layout: MapLayout) -> None:
    low, high = layout.corners
    pad = 0.015 * (high - low).max()
    below = 4 * pad if layout.unit else pad  # room for the scale bar
    axes.set(xlim=(low[0] - pad, high[0] + pad), ylim=(low[1] - below, high[1] + pad), aspect="equal")
    axes.set(xticks=[], yticks=[])  # hidden ticks would still be built and measured
    axes.set_axis_off()


def shapes(layout: MapLayout, **style: Any) -> Collection:
    if layout.style != "areas":
        return PolyCollection(layout.points.reshape(layout.size, -1, 2)[:, :-1], **style)  # type: ignore[arg-type]
    codes = np.full(len(layout.points), Path.LINETO)
    codes[layout.rings[:-1]], codes[layout.rings[1:] - 1] = Path.MOVETO, Path.CLOSEPOLY
    ends = layout.rings[layout.starts[1:-1]]
    pieces = zip(np.split(layout.points, ends), np.split(codes, ends), strict=True)
    return PathCollection([Path(*piece) for piece in pieces], **style)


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
    return Page.of(title, f"{caption} {SCHEMATIC}" if layout.style == "schematic" else caption, height, width)


def _height(layout: MapLayout, columns: int) -> float:
    return float(np.clip((WIDTH / columns - 0.15) / layout.aspect, 0.7, 4.4))


def _on_scale(panel: Panel, values: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log10(np.maximum(values, 1e-300)) if panel.log else np.asarray(values, dtype=float)


def _scale_values(panel: Panel) -> Array:
    values = panel.values if panel.like is None else panel.like
    if not panel.log:
        return values
    # Values near zero would stretch the scale over decades that nobody cares about.
    logs = _on_scale(panel, values[values > 0])
    return np.maximum(logs, np.quantile(logs, 0.995) - _DECADES)


def _colours(panel: Panel) -> Any:
    scheme = SCHEMES[panel.scheme]
    if scheme.cuts:
        norm = BoundaryNorm(scheme.cuts, len(scheme.colours), clip=True)
        return ScalarMappable(norm, ListedColormap(scheme.colours).with_extremes(bad=NO_DATA))
    ramp = LinearSegmentedColormap.from_list(panel.scheme, scheme.colours).with_extremes(bad=NO_DATA)
    return ScalarMappable(Normalize(*scheme.limits(_scale_values(panel))), ramp)


def _draw(axes: Axes, layout: MapLayout, panel: Panel) -> None:
    colours = _colours(panel)
    values = np.ma.masked_invalid(_on_scale(panel, panel.values))
    if layout.style == "raster":
        _draw_raster(axes, layout, values, colours)
    else:
        _draw_shapes(axes, layout, values, colours)
    frame(axes, layout)
    set_title(axes, panel.title)


def _draw_raster(axes: Axes, layout: MapLayout, values: Array, colours: Any) -> None:
    """Draws the cells as one image, which is far quicker than drawing them as polygons."""
    (low, high), side = layout.corners, np.ptp(layout.points[:4, 0])
    column, row = ((layout.centres - low) // side).astype(int).T
    image = np.ma.masked_all((row.max() + 1, column.max() + 1))
    image[row, column] = values
    extent, ramp = (low[0], high[0], low[1], high[1]), colours.cmap.with_extremes(bad="none")
    axes.imshow(image, ramp, colours.norm, origin="lower", extent=extent, interpolation="none")
    if layout.outline is not None:
        rings = [np.asarray(ring.coords) for ring in layout.outline]
        axes.add_collection(LineCollection(rings, colors="#8a8a8a", linewidths=0.5), autolim=False)


def _draw_shapes(axes: Axes, layout: MapLayout, values: Array, colours: Any) -> None:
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
    axes.add_collection(
        shapes(layout, array=values, cmap=colours.cmap, norm=colours.norm, **style), autolim=False
    )


def _colour_bar(page: Page, parents: list[Axes], panel: Panel, room: float) -> None:
    scheme, values = SCHEMES[panel.scheme], _scale_values(panel)
    low, high = scheme.limits(values)
    drawn = np.append(values, _on_scale(panel, panel.values))
    beyond = [not scheme.cuts and side.any() for side in (drawn < low, drawn > high)]
    length = min(0.88 * room, 3.0)
    bar = page.colorbar(
        _colours(panel),
        ax=parents,
        location="bottom",
        shrink=length / room,
        aspect=length / 0.085,
        pad=0.01,
        fraction=0.1,
        extend=("neither", "min", "max", "both")[beyond[0] + 2 * beyond[1]],
    )
    if scheme.cuts:
        times = 100 if panel.scheme == "probability" else 1
        bar.set_ticks(
            scheme.cuts[1:-1], labels=[f"{times * cut:g}".replace("-", "−") for cut in scheme.cuts[1:-1]]
        )
    elif panel.log:
        bar.set_ticks(np.log10(_ratio_ticks(*scheme.limits(values))).tolist())
        bar.ax.xaxis.set_major_formatter(FuncFormatter(_power_of_ten))
    else:
        bar.ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        bar.ax.xaxis.set_major_formatter("{x:,.6g}")
    bar.minorticks_off()
    bar.ax.yaxis.set_visible(False)  # it is empty, and would still be measured and drawn
    bar.outline.set(linewidth=0.4, edgecolor=MUTED)  # type: ignore[operator]
    bar.ax.tick_params(labelsize=SMALL, length=2, width=0.4, colors=MUTED, labelcolor=INK, pad=2)
    bar.set_label(wrapped(shortened(panel.label, 120), room, SMALL), fontsize=SMALL, color=INK, labelpad=2)


def _ratio_ticks(low: float, high: float) -> Array:
    """Round numbers between these powers of ten."""
    decades = 10.0 ** np.arange(np.floor(low), high + 1)
    for steps in ([1], [1, 3], [1, 2, 5], [1, 1.5, 2, 3, 5, 7]):
        ticks = np.outer(decades, steps).ravel()
        ticks = ticks[(ticks >= 10**low) & (ticks <= 10**high)]
        if len(ticks) >= 3:
            return ticks[:: len(ticks) // 6 + 1]
    return np.asarray(MaxNLocator(4).tick_values(10**low, 10**high))[1:-1]


def _power_of_ten(exponent: float, _: int) -> str:
    return f"{10**exponent:,.6g}"
