"""One term of the predictor: a spline's curve or surface, group effects, a time trend or a field."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from geovary.assess.captions import link_unit
from geovary.errors import GeovaryError
from geovary.plots.coefficient_maps import MOST_PANELS
from geovary.plots.curves import BANDS, bands, chart_grid, over_time
from geovary.plots.ground import ground
from geovary.plots.local import MOST_ROWS
from geovary.plots.mapping import map_page, surface_page
from geovary.plots.page import Page, style_chart
from geovary.plots.palette import MUTED
from geovary.plots.ranks import caterpillar
from geovary.plots.shapes import Panel
from geovary.plots.terms import curves_of
from geovary.plots.views import LEVELS, evenly, selection_note, some_of, text_of
from geovary.results.fit import Fit, Part
from geovary.results.linear import Linear


def effect_figure(fit: Fit, term: str | None, part: Part) -> Page:
    design = fit.design
    if term is None:
        effects = [e for e in design.effects if e.kind == "smooth" and len(e.over) == 1]
        effects = effects or list(design.effects[:1])
        if not effects:
            raise GeovaryError(
                "This model has only fixed effects, so there is no term to draw. Use fit.fixed()."
            )
    else:
        effects = list(design.find(term, part))
    first = effects[0]
    if len({(effect.kind, len(effect.over)) for effect in effects}) > 1 or first.kind == "spacetime":
        raise GeovaryError(
            f"{term or first.term!r} varies over more than one thing. Name one term of fit.model.fields, or draw "
            "the whole coefficient with fit.plot.panels."
        )
    name = ", ".join(dict.fromkeys(effect.term for effect in effects)) if term is None else term
    caption = fit.caption("effect", name, part=first.part)
    if first.kind == "space":
        return _field_maps(fit, effects, f"Term: {name}", caption)
    if first.kind == "smooth" and len(first.over) == 2:
        return _surface(
            fit, first, f"Term: {first.term}", caption + selection_note(1, len(effects), "surfaces")
        )
    pieces = [piece for effect in effects for piece in curves_of(fit, effect)]
    shown = some_of(pieces, MOST_PANELS)
    caption += BANDS.replace("band", "bar") if first.kind == "group" else BANDS
    page, charts = chart_grid(
        f"Term: {name}", caption + selection_note(len(shown), len(pieces), "curves"), len(shown)
    )
    for axes, (effect, label, linear) in zip(charts, shown, strict=True):
        _chart(axes, fit, effect, label if shown[1:] else "", linear)
    return page.finished()


def _chart(axes: Axes, fit: Fit, effect: Any, title: str, linear: Linear) -> None:
    design, tables, unit = fit.design, linear.tables(LEVELS), link_unit(fit, effect.part)
    if effect.kind == "time":
        over_time(axes, fit, linear, zero=True)
        style_chart(axes, str(design.time), unit, title)
    elif effect.kind == "group":
        labels = [", ".join(row) for row in zip(*(text_of(linear.keys[c]) for c in linear.keys), strict=True)]
        caterpillar(axes, tables, labels, unit, title, most_named=20)
    else:
        (column,) = linear.keys.columns
        bands(axes, linear.keys[column], tables, zero=True)
        seen = np.unique(design.table[column])
        rug: dict[str, Any] = {"color": MUTED, "markersize": 4, "markeredgewidth": 0.4}
        seen = seen[evenly(len(seen), 400)]
        axes.plot(seen, np.full(len(seen), 0.015), "|", transform=axes.get_xaxis_transform(), **rug)
        style_chart(axes, str(column), unit, title)


def _field_maps(fit: Fit, effects: Any, title: str, caption: str) -> Page:
    layout, places = ground(fit)
    pieces = [piece for effect in effects for piece in curves_of(fit, effect, places)]
    shown = some_of(pieces, MOST_ROWS)
    rows = [_pair(fit, effect, label, linear) for effect, label, linear in shown]
    return map_page(layout, title, caption + selection_note(len(shown), len(pieces), "maps"), rows)


def _surface(fit: Fit, effect: Any, title: str, caption: str) -> Page:
    columns = list(fit.design.effect_grid(effect).columns[:2])
    x, y = (
        np.linspace(values.min(), values.max(), 70) for values in fit.design.table[columns].to_numpy(float).T
    )
    at = pd.DataFrame(dict(zip(columns, (axis.ravel() for axis in np.meshgrid(x, y)), strict=True)))
    panels = _pair(fit, *curves_of(fit, effect, at)[0])
    return surface_page(x, y, fit.design.table[columns], title, caption + " The dots are the data.", panels)


def _pair(fit: Fit, effect: Any, label: str, linear: Linear) -> list[Panel]:
    table = linear.table()
    return [
        Panel(label, table["estimate"].to_numpy(), "coefficient", link_unit(fit, effect.part)),
        Panel("Uncertainty", table["sd"].to_numpy(), "uncertainty", "standard deviation"),
    ]
