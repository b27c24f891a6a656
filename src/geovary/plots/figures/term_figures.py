"""One term of the predictor: a fixed effect, a spline's curve or surface, group effects, a trend or a field."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from geovary.assess.text import captions
from geovary.assess.text.captions import link_unit
from geovary.design import Effect
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.map_data import Panel, on_shared_scales
from geovary.plots.cartography.palette import MUTED
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import MOST_ROWS
from geovary.plots.content.coefficient_views import LEVELS, evenly, selection_note, some_of
from geovary.plots.content.term_pieces import TermPiece, fixed_pieces, pieces_of
from geovary.plots.drawing.map_pages import map_page, series_page, surface_page
from geovary.plots.drawing.page import Page, style_chart
from geovary.plots.figures.coefficient_maps import MOST_PANELS
from geovary.plots.figures.curve_figures import BANDS, bands, chart_grid, over_time
from geovary.plots.figures.rank_figures import caterpillar
from geovary.results.estimates.term_effects import fixed_columns_of
from geovary.results.model.fitted_model import FittedModel, Part

_SURFACE_SIDE = 70


def effect_figure(fit: FittedModel, term: str | None, part: Part) -> Page:
    design = fit.design
    if term is not None and fixed_columns_of(design, term, part):
        return _figure(fit, term, lambda at=None: fixed_pieces(fit, term, part, at))
    effects = _default_effects(fit, part) if term is None else list(design.find(term, part))
    name = ", ".join(dict.fromkeys(effect.term for effect in effects)) if term is None else term
    if len({(effect.kind, len(effect.over)) for effect in effects}) > 1:
        raise GeovaryError(
            f"{name!r} has fields over different things. Name one term of fit.model.fields, or draw the whole "
            "coefficient with fit.plot.panels."
        )
    if effects[0].over_space:
        return _field_maps(fit, effects, name)
    return _figure(fit, name, lambda at=None: [p for effect in effects for p in pieces_of(fit, effect, at)])


def _default_effects(fit: FittedModel, part: Part) -> list[Effect]:
    index = fit.design.family.part_index(part)
    effects = [effect for effect in fit.design.effects if index in (None, effect.part)]
    if not effects:
        raise GeovaryError("There are only fixed effects to draw. Name one, as in fit.plot.effect('x').")
    return [e for e in effects if e.smooth and len(e.over) == 1] or effects[:1]


def _figure(fit: FittedModel, name: str, pieces_at: Callable[..., list[TermPiece]]) -> Page:
    """`pieces_at` gives the term's pieces at its own values, or at those of a table."""
    pieces = pieces_at()
    first, title = pieces[0], f"Term: {name}"
    caption = captions.caption(fit, "effect", name, part=first.part)
    if len(first.along) == 2:
        data = fit.design.table[list(first.along)]
        x, y = (np.linspace(v.min(), v.max(), _SURFACE_SIDE) for v in data.to_numpy(float).T)
        at = pd.DataFrame(dict(zip(first.along, (axis.ravel() for axis in np.meshgrid(x, y)), strict=True)))
        caption += selection_note(1, len(pieces), "surfaces") + " The dots are the data."
        return surface_page(x, y, data, title, caption, _pair(fit, pieces_at(at)[0]))
    shown = some_of(pieces, MOST_PANELS)
    caption += BANDS if first.along else BANDS.replace("band", "bar")
    page, charts = chart_grid(title, caption + selection_note(len(shown), len(pieces), "curves"), len(shown))
    for axes, piece in zip(charts, shown, strict=True):
        _chart(axes, fit, piece, piece.label if shown[1:] else "")
    return page.finished()


def _chart(axes: Axes, fit: FittedModel, piece: TermPiece, title: str) -> None:
    keys, unit = piece.linear.keys, link_unit(fit, piece.part)
    if piece.over_time:
        over_time(axes, fit, piece.linear, zero=True)
        style_chart(axes, str(fit.design.time), unit, title)
    elif len(piece.along) == 1:
        (column,) = piece.along
        bands(axes, keys[column], piece.linear.tables(LEVELS), zero=True)
        seen = np.unique(fit.design.table[column])
        rug: dict[str, Any] = {"color": MUTED, "markersize": 4, "markeredgewidth": 0.4}
        seen = seen[evenly(len(seen), 400)]
        axes.plot(seen, np.full(len(seen), 0.015), "|", transform=axes.get_xaxis_transform(), **rug)
        style_chart(axes, column, unit, title)
    else:
        labels = [", ".join(row) for row in zip(*(text_of(keys[c]) for c in keys), strict=True)]
        caterpillar(axes, piece.linear.tables(LEVELS), labels, unit, title, most_named=20)


def _field_maps(fit: FittedModel, effects: list[Effect], name: str) -> Page:
    layout, places, _ = basemap(fit).tiling
    title, caption = f"Term: {name}", captions.caption(fit, "effect", name, part=effects[0].part)
    if not effects[0].over_time:
        pieces = [piece for effect in effects for piece in pieces_of(fit, effect, places)]
        rows = [_pair(fit, piece) for piece in some_of(pieces, MOST_ROWS)]
        return map_page(layout, title, caption + selection_note(len(rows), len(pieces), "maps"), rows)

    axis, pieces = fit.design.axis, []
    periods = axis.labels[evenly(axis.size, max(MOST_PANELS // len(effects), 2))]
    for effect in effects:
        for period, text in zip(periods, text_of(periods), strict=True):
            when = pd.DataFrame({axis.column: [period]})
            own = pieces_of(fit, effect, when if places is None else places.merge(when, how="cross"))
            named = len(own) > 1 or len(effects) > 1
            pieces += [replace(piece, label=f"{piece.label}, {text}" if named else text) for piece in own]
    shown = some_of(pieces, MOST_PANELS)
    blocks = on_shared_scales([_pair(fit, piece) for piece in shown], [piece.label for piece in shown])
    count = len(pieces) // len(periods) * axis.size
    return series_page(layout, title, caption + selection_note(len(shown), count, "maps"), blocks)


def _pair(fit: FittedModel, piece: TermPiece) -> list[Panel]:
    table = piece.linear.outline(signed=False)
    return [
        Panel(piece.label, table["estimate"].to_numpy(), "coefficient", link_unit(fit, piece.part)),
        Panel("Uncertainty", table["sd"].to_numpy(), "uncertainty", "standard deviation"),
    ]
