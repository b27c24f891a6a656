"""Maps as the user wants them: with their title, colours and overlays, on a page or in their own axes."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap

from geovary import arguments
from geovary.errors import GeovaryError
from geovary.plots.cartography.map_data import Maps, Panel
from geovary.plots.content.map_overlays import overlays_of
from geovary.plots.drawing.map_pages import draw_maps
from geovary.plots.drawing.page import Page
from geovary.plots.options import MapOptions, axes_of, title_of
from geovary.results.model.fitted_model import FittedModel

_MOST_BREAKS = 20


def styled(fit: FittedModel, maps: Maps, options: MapOptions) -> Page:
    every = [panel for row in maps.rows for panel in row]
    beside = {"uncertainty", "probability"} if any(p.scheme != "probability" for p in every) else set()
    rows = [[p if p.scheme in beside else _restyled(p, options) for p in row] for row in maps.rows]
    estimates = [kept for row in rows if (kept := [p for p in row if p.scheme not in beside])]
    axes = axes_of(options, sum(map(len, estimates)), len(every))
    maps = maps._replace(
        title=title_of(options, "" if axes else maps.title),
        rows=estimates if 0 < len(axes) < len(every) else rows,
    )
    return draw_maps(maps, overlays_of(fit, maps.layout, options), axes)


def require_chart_options(options: MapOptions) -> None:
    """For a call that draws a map of some models and a chart of others, when it is a chart."""
    given = [name for name, value in options.items() if value is not None and name not in ("title", "ax")]
    if given:
        raise GeovaryError(f"{given[0]}= is an option of maps, and this figure is not one. Leave it out.")


def _restyled(panel: Panel, options: MapOptions) -> Panel:
    limits, breaks = (_rising(name, options.get(name), panel) for name in ("limits", "breaks"))
    if limits and breaks:
        raise GeovaryError("limits= makes a continuous scale and breaks= makes classes. Give one of them.")
    if len(limits) not in (0, 2):
        raise GeovaryError("limits= takes two numbers, the lowest and the highest, as in limits=(0.5, 2).")
    if len(breaks) == 1 or len(breaks) > _MOST_BREAKS:
        raise GeovaryError(f"breaks= takes 2 to {_MOST_BREAKS} numbers, as in breaks=[0.8, 1, 1.25].")
    legend = options.get("legend")
    label = panel.label if legend is None else str(legend)
    # A scale that is logarithmic only because its values are skewed gives way to one that includes zero.
    log = panel.log and min(limits + breaks, default=1) > 0
    return replace(
        panel, label=label, log=log, limits=limits, breaks=breaks, palette=_palette(options.get("palette"))
    )


def _rising(name: str, given: Any, panel: Panel) -> tuple[float, ...]:
    if given is None:
        return ()
    values = tuple(arguments.number(name, value) for value in np.ravel(np.array(given, dtype=object)))
    if not values or (np.diff(values) <= 0).any():
        raise GeovaryError(f"{name}= must be numbers that rise, and it is {given!r}.")
    if panel.log and panel.scheme in ("coefficient", "risk") and values[0] <= 0:
        raise GeovaryError(
            f"This map shows ratios ({panel.label}), so {name}= must be above 0, and it is {given!r}. "
            "For a coefficient on the scale of the link, add ratio=False."
        )
    return values


def _palette(given: Any) -> Colormap | None:
    if given is None or isinstance(given, Colormap):
        return given
    try:
        if isinstance(given, str):
            return colormaps[given]
        return LinearSegmentedColormap.from_list("", list(given), 1201)
    except (KeyError, TypeError, ValueError) as error:
        raise GeovaryError(
            f'palette={given!r} is neither a Matplotlib colormap, such as "viridis", nor a list of two or more '
            "colours."
        ) from error
