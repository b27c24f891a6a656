"""Maps of coefficients, which always carry their uncertainty."""

from dataclasses import replace
from math import log
from typing import Any

from geovary import arguments
from geovary.domains.key_columns import text_of
from geovary.plots.cartography.map_data import Maps, on_shared_scales
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import (
    coefficient_title,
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
from geovary.translation import commas, sentences, tr

MOST_PANELS = 12


def sign_maps(views: list[CoefficientView], period: Any, threshold: float | None, deviation: bool) -> Maps:
    shown, ratio = some_of(views, MOST_PANELS), views[0].ratio
    threshold = int(ratio) if threshold is None else threshold
    cut = log(arguments.positive("threshold", threshold)) if ratio else threshold
    when, average = period_words(shown, period)
    panels = [
        sign_panel(
            table_at(view, period, deviation, threshold=cut), view.label if shown[1:] else "", threshold
        )
        for view in shown
    ]
    title = commas(
        [
            tr(
                "Evidence that the {subject} is above {threshold:g}",
                subject=subject_of(shown, deviation),
                threshold=threshold,
            ),
            when,
        ]
    )
    caption = shown[0].caption("sign", average=average, deviation=deviation, threshold=threshold)
    caption = sentences(caption, selection_note(len(shown), len(views), tr("maps")))
    return Maps(basemap(shown[0].fit).tiling.layout, title, caption, [panels], series=True)


def panel_maps(views: list[CoefficientView], periods: Any, deviation: bool, named: bool = False) -> Maps:
    """A small map per period, or per level of a factor, and below them the same maps' uncertainty.

    Each of a family's predictors has scales of its own. With `named`, each title has the coefficient's label.
    """
    first = views[0]
    if len({view.coefficient.part for view in views}) > 1:
        if periods is None and not any(view.coefficient.over_time for view in views):
            return local_maps(views, None, deviation)
        parts = [[view for view in views if view.coefficient is own] for own in _coefficients(views)]
        pages = [panel_maps(own, periods, deviation, named=True) for own in parts]
        caption = sentences(*dict.fromkeys(page.caption for page in pages))
        rows = [block for page in pages for block in page.rows]
        return Maps(pages[0].layout, coefficient_title(views, deviation), caption, rows, series=True)
    axis, average, when = first.fit.design.axis, None, ""
    if periods is not None or (len(views) == 1 and first.coefficient.over_time):
        chosen = list(first.periods()) if periods is None else listed("periods", periods)
        numbers = [period_number(first.fit, period) for period in chosen]
        labels = text_of(axis.labels[numbers])
        cells = [
            (view, period, f"{view.label}, {label}" if views[1:] or named else label)
            for view in views
            for period, label in zip(chosen, labels, strict=True)
        ]
    elif len(views) == 1 and not named:
        return local_maps(views, None, deviation)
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
    title = commas([coefficient_title(views, deviation), when])
    caption = joint_caption(views, average=average, deviation=deviation)
    caption = sentences(caption, selection_note(len(shown), len(cells), tr("maps")))
    return Maps(basemap(first.fit).tiling.layout, title, caption, blocks, series=True)


def _coefficients(views: list[CoefficientView]) -> list[Any]:
    return list({view.coefficient.part: view.coefficient for view in views}.values())
