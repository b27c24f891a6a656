"""The neighbour graph and the mesh. Neither needs a fit."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from scipy import sparse

from geovary.domains.areas.areas import Areas
from geovary.domains.mesh.mesh import Mesh
from geovary.plots.cartography.map_layouts import area_layout
from geovary.plots.cartography.palette import BLUE, CATEGORIES, FAINT, INK, MUTED, RED
from geovary.plots.drawing.map_pages import add_scale_bar, plain_page, shapes
from geovary.plots.drawing.page import WIDTH, Page, add_legend, style_chart
from geovary.translation import sentences, tr
from geovary.translation.message import capitalised


def neighbour_figure(areas: Areas, caption: str = "") -> Page:
    layout = area_layout(areas)
    page, axes = plain_page(layout, tr("Neighbours"), _described(areas.describe(), caption))
    fine = float(np.clip(12 / layout.size**0.5, 0.15, 1))
    if layout.style == "areas":
        axes.add_collection(shapes(layout, facecolors="#f6f7f8", edgecolors="#b8bfc6", linewidths=0.5 * fine))
    first, second = sparse.triu(areas.adjacency).nonzero()
    colours = np.array([BLUE, *CATEGORIES[1:5]])[np.where(areas.pieces, 1 + (areas.pieces - 1) % 4, 0)]
    links = np.stack([layout.centres[first], layout.centres[second]], axis=1)
    axes.add_collection(LineCollection(list(links), colors=colours[first].tolist(), linewidths=0.7 * fine))
    x, y = layout.centres.T
    axes.scatter(x, y, s=12 * fine**2, c=colours, linewidths=0, zorder=3)
    if len(areas.islands):
        rings = axes.scatter(
            x[areas.islands], y[areas.islands], s=45, facecolors="none", edgecolors=RED, zorder=4
        )
        add_legend(axes, {tr("No neighbour"): rings})
    add_scale_bar(axes, layout)
    return page.finished()


def _described(description: str, caption: str) -> str:
    return sentences(tr("{description}.", description=capitalised(description)), caption)


def mesh_figure(mesh: Mesh, table: Any = None, caption: str = "") -> Page:
    """`table` holds the points to show on it."""
    shown, triangles = np.unique(mesh.triangles[mesh.drawable], return_inverse=True)
    vertices, triangles = mesh.planar_vertices[shown], triangles.reshape(-1, 3)
    across, up = np.ptp(vertices, axis=0)
    caption = _described(mesh.describe(), caption)
    page = Page.of(tr("Mesh"), caption, float(np.clip(WIDTH * up / across, 2, 5.5)))
    axes, entries = page.add_subplot(aspect="equal"), {}
    if mesh.barrier is not None:
        land = PolyCollection(
            list(vertices[triangles[mesh.barrier[mesh.drawable]]]), facecolors=FAINT, linewidths=0
        )
        entries[tr("Barrier")] = axes.add_collection(land)
    axes.triplot(*vertices.T, triangles, color=MUTED, linewidth=np.clip(8 / mesh.size**0.5, 0.1, 0.45))
    if table is not None:
        points = mesh.planar(table)
        size = np.clip(70 / max(len(points), 1) ** 0.5, 0.4, 3.5)
        axes.plot(
            *points.T, "o", color=BLUE, markersize=size, markeredgewidth=0, rasterized=len(points) > 5000
        )
        entries[tr("Data")] = Line2D([], [], color=BLUE, marker="o", markersize=3, linewidth=0)  # type: ignore[assignment]
    if entries:
        add_legend(axes, entries, loc="upper right", labelcolor=INK)
    style_chart(axes, *((tr("East (km)"), tr("North (km)")) if mesh.geographic else map(str, mesh.coords)))
    if mesh.spherical:
        axes.set_axis_off()
    return page.finished()
