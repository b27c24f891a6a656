"""Maps of coefficients, which always carry their uncertainty."""

from dataclasses import replace
from typing import Any

from geovary.domains.key_columns import text_of
from geovary.plots.cartography.map_data import on_shared_scales
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import (
    joint_caption,
    local_maps,
    panels_of,
    period_words,
    sign_panel,
    subject_of,
    table_at,
)
from geovary.plots.content.coefficient_views import (
    CoefficientView,
    listed,
    period_number,
    selection_note,
    some_of,
)
from geovary.plots.drawing.map_pages import map_page, series_page
from geovary.plots.drawing.page import Page

MOST_PANELS = 12


def sign_maps(views: list[CoefficientView], period: Any, threshold: float, deviation: bool) -> Page:
    shown = some_of(views, MOST_PANELS)
    when, average = period_words(shown, period)
    panels = [
        sign_panel(
            table_at(view, period, deviation, threshold=threshold), view.label if shown[1:] else "", threshold
        )
        for view in shown
    ]
    title = f"Evidence that the {subject_of(shown, deviation)} is above {threshold:g}{when}"
    caption = shown[0].caption("sign", average=average, deviation=deviation, threshold=threshold)
    caption += selection_note(len(shown), len(views), "maps")
    return series_page(basemap(shown[0].fit).tiling.layout, title, caption, [panels])


def panel_maps(views: list[CoefficientView], periods: Any, deviation: bool) -> Page:
    """A small map per period, or per level of a factor, and below them the same maps' uncertainty."""
    first = views[0]
    axis, average, when = first.fit.design.axis, None, ""
    if periods is not None or (len(views) == 1 and first.coefficient.over_time):
        chosen = list(first.periods()) if periods is None else listed("periods", periods)
        numbers = [period_number(first.fit, period) for period in chosen]
        labels = text_of(axis.labels[numbers])
        cells = [
            (view, period, f"{view.label}, {label}" if views[1:] else label)
            for view in views
            for period, label in zip(chosen, labels, strict=True)
        ]
    elif len(views) == 1:
        return map_page(*local_maps(views, None, deviation))
    else:
        when, average = period_words(views, None)
        cells = [(view, None, view.label) for view in views]
    shown = some_of(cells, MOST_PANELS)
    columns = [panels_of(view, table_at(view, period, deviation), deviation) for view, period, _ in shown]
    labelled = [
        [replace(p, label=f"{p.title}: {p.label}") for p in (row[0], row[len(columns[0]) - 1])]
        for row in columns
    ]
    blocks = on_shared_scales(labelled, [heading for _, _, heading in shown])
    title = f"Coefficient: {subject_of(views, deviation)}{when}"
    caption = joint_caption(views, average=average, deviation=deviation)
    return series_page(
        basemap(first.fit).tiling.layout,
        title,
        caption + selection_note(len(shown), len(cells), "maps"),
        blocks,
    )
