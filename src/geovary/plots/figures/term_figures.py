"""One term of the predictor: a fixed effect, a spline's curve or surface, group effects, a trend or a field."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.assess.text import captions
from geovary.design import Effect
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.map_data import Maps, Panel, on_shared_scales
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import MOST_ROWS, value_panels
from geovary.plots.content.coefficient_views import as_ratio, evenly, selection_note, some_of
from geovary.plots.content.term_pieces import drawable, fixed_axes, pieces_of
from geovary.plots.drawing.page import Page, style_chart
from geovary.plots.figures.coefficient_maps import MOST_PANELS
from geovary.plots.figures.covariate_figures import Curve, covariate_figure
from geovary.plots.figures.curve_figures import BANDS, chart_grid, over_time
from geovary.plots.figures.lag_figures import lag_figure
from geovary.plots.figures.styled_maps import require_chart_options, styled
from geovary.plots.options import ChartOptions, MapOptions
from geovary.results.effects.response_effects import covariates_of
from geovary.results.estimates.lag_effects import lag_term
from geovary.results.estimates.term_effects import fixed_columns_of
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.translation import sentences, tr


def effect_figure(fit: FittedModel, term: str | None, part: Part, style: MapOptions, **options: Any) -> Page:
    """`options` are `reference`, `ratio`, `scale` and `others`, as for `Fit.effect`."""
    design = fit.design
    named = _default_effects(fit, part)[0].term if term is None else term
    if options["scale"] == "link" and options["others"] is None and lag_term(design, named, part):
        require_chart_options(style)
        return lag_figure(
            fit, named, style, reference=options["reference"], ratio=options["ratio"], part=part
        )
    if term is not None and options["scale"] == "response":
        along = drawable(fit, [name for name in covariates_of(fit, term, part) if drawable(fit, [name])])
        curves = [Curve(term, design.family.part_index(part), along)]
    elif term is not None and (fixed := fixed_columns_of(design, term, part)):
        parts = dict.fromkeys(design.fixed[j].part for j in fixed)
        curves = [Curve(term, one, fixed_axes(fit, term, one)) for one in parts]
    else:
        effects = _default_effects(fit, part) if term is None else list(design.find(term, part))
        name = ", ".join(dict.fromkeys(effect.term for effect in effects)) if term is None else term
        if len({(effect.kind, len(effect.over)) for effect in effects}) > 1:
            raise GeovaryError(
                f"{name!r} has fields over different things. Name one term of fit.model.fields, or draw the whole "
                "coefficient with fit.plot.panels."
            )
        if effects[0].over_space or effects[0].over_time:
            return _field_figure(fit, effects, name, style, **options)
        curves = [Curve(effect.term, effect.part, pieces_of(fit, effect)[0].along) for effect in effects]
    require_chart_options(style)
    return covariate_figure(fit, list(dict.fromkeys(curves)), style, **options)


def _default_effects(fit: FittedModel, part: Part) -> list[Effect]:
    index = fit.design.family.part_index(part)
    effects = [effect for effect in fit.design.effects if index in (None, effect.part)]
    if not effects:
        raise GeovaryError("There are only fixed effects to draw. Name one, as in fit.plot.effect('x').")
    return [e for e in effects if len(e.splines) == 1] or effects[:1]


def _field_figure(
    fit: FittedModel, effects: list[Effect], name: str, style: MapOptions, ratio: bool | None, **options: Any
) -> Page:
    if given := [option for option in ("reference", "others") if options[option] is not None]:
        raise GeovaryError(f"{name!r} is a field, which is drawn against its average. Leave out {given[0]}=.")
    ratio = all(as_ratio(fit.design, effect.part, ratio) for effect in effects)
    title = tr("Term: {name}", name=name)
    caption = captions.caption(fit, "effect", name, part=effects[0].part, ratio=ratio)
    if effects[0].over_space:
        return styled(fit, _field_maps(fit, effects, title, caption, ratio), style)
    require_chart_options(style)
    return _trends(fit, effects, title, caption, ratio, style)


def _trends(
    fit: FittedModel, effects: list[Effect], title: str, caption: str, ratio: bool, style: ChartOptions
) -> Page:
    pieces = [piece for effect in effects for piece in pieces_of(fit, effect)]
    shown = some_of(pieces, MOST_PANELS)
    caption = sentences(caption, BANDS, selection_note(len(shown), len(pieces), tr("curves")))
    page, charts = chart_grid(title, caption, len(shown), style)
    for axes, piece in zip(charts, shown, strict=True):
        over_time(axes, fit, piece.linear, zero=True, ratio=ratio)
        style_chart(
            axes,
            str(fit.design.time),
            captions.effect_unit(fit, piece.part, ratio),
            piece.label if shown[1:] else "",
        )
    return page.finished()


def _field_maps(fit: FittedModel, effects: list[Effect], title: str, caption: str, ratio: bool) -> Maps:
    base, axis = basemap(fit), fit.design.axis
    periods: Any = [None]
    if series := effects[0].over_time:
        periods = axis.labels[evenly(axis.size, max(MOST_PANELS // len(effects), 2))]
    every = []
    for effect in effects:
        for period in periods:
            own = _maps_of(fit, effect, period, ratio)
            if series:
                text, named = text_of(pd.Index([period]))[0], len(own) > 1 or len(effects) > 1
                own = [[replace(one, title=f"{one.title}, {text}" if named else text), sd] for one, sd in own]
            every += own
    rows = some_of(every, MOST_PANELS if series else MOST_ROWS)
    count = len(every) // len(periods) * (axis.size if series else 1)
    caption = sentences(caption, base.spread_note, selection_note(len(rows), count, tr("maps")))
    rows = on_shared_scales(rows, [row[0].title for row in rows]) if series else rows
    return Maps(base.tiling.layout, title, caption, rows, series)


def _maps_of(fit: FittedModel, effect: Effect, period: Any, ratio: bool) -> list[list[Panel]]:
    """The estimate and the sd of each piece of a field, in one period if it has periods."""
    base = basemap(fit)

    def outlines(places: pd.DataFrame | None) -> list[tuple[str, pd.DataFrame]]:
        if period is not None:
            when = pd.DataFrame({fit.design.axis.column: [period]})
            places = when if places is None else places.merge(when, how="cross")
        return [(piece.label, piece.linear.outline(signed=False)) for piece in pieces_of(fit, effect, places)]

    places = base.tiling.at
    own, unit = outlines(places), captions.effect_unit(fit, effect.part, ratio)
    if places is not None:
        spreads = base.spread(places, lambda at: np.column_stack([table["sd"] for _, table in outlines(at)]))
        own = [(label, table.assign(sd=sd)) for (label, table), sd in zip(own, spreads.T, strict=True)]
    return [value_panels(table, label, "coefficient", unit, ratio) for label, table in own]
