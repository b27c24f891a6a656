"""Maps of coefficients, which always carry their uncertainty."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.errors import GeovaryError
from geovary.plots.ground import ground
from geovary.plots.mapping import Panel, map_page, series_page
from geovary.plots.page import Page
from geovary.plots.views import View, evenly, period_number, selection_note, text_of

MOST_ROWS = 6
MOST_PANELS = 12


def coefficient_maps(views: list[View], period: Any, deviation: bool) -> Page:
    """Each view's estimate, beside its sd and the probability of its sign."""
    shown = [views[position] for position in evenly(len(views), MOST_ROWS)]
    first, layout = shown[0], ground(shown[0].fit)[0]
    when, average = moment(shown, period)
    rows = [_panels(view, table_at(view, period, deviation), deviation) for view in shown]
    if len(shown) == 1:
        title = _title(first, deviation) + when
        if layout.aspect > 1.4:
            rows = [rows[0][:1], rows[0][1:]]
    else:
        title = f"Local coefficients{', as deviations' if deviation else ''}{when}"
        _share_scales(shown, rows)
        rows = [[replace(row[0], title=view.title), *row[1:]] for view, row in zip(shown, rows, strict=True)]
    caption = joint_caption(shown, average=average, deviation=deviation)
    return map_page(layout, title, caption + selection_note(len(shown), len(views), "maps"), rows)


def sign_maps(views: list[View], period: Any, threshold: float, deviation: bool) -> Page:
    shown = [views[position] for position in evenly(len(views), MOST_PANELS)]
    when, average = moment(shown, period)
    panels = [
        _sign(
            table_at(view, period, deviation, threshold=threshold), view.label if shown[1:] else "", threshold
        )
        for view in shown
    ]
    title = f"Evidence that the {_subject(shown, deviation)} is above {threshold:g}{when}"
    caption = shown[0].caption("sign", average=average, deviation=deviation, threshold=threshold)
    caption += selection_note(len(shown), len(views), "maps")
    return series_page(ground(shown[0].fit)[0], title, caption, [panels])


def panel_maps(views: list[View], periods: Any, deviation: bool) -> Page:
    """A small map per period, or per level of a factor, and below them the same maps' uncertainty."""
    first = views[0]
    axis, average, when = first.fit.design.axis, None, ""
    if periods is not None or (len(views) == 1 and first.coefficient.over_time):
        chosen = list(first.periods()) if periods is None else _listed(periods)
        labels = (
            text_of(axis.labels[[period_number(first.fit, period) for period in chosen]]) if chosen else []
        )
        cells = [
            (view, period, f"{view.label}, {label}" if views[1:] else label)
            for view in views
            for period, label in zip(chosen, labels, strict=True)
        ]
    elif len(views) == 1:
        return coefficient_maps(views, None, deviation)
    else:
        when, average = moment(views, None)
        cells = [(view, None, view.label) for view in views]
    if not cells:
        raise GeovaryError("periods= is empty. Name at least one period, or leave it out.")
    shown = [cells[position] for position in evenly(len(cells), MOST_PANELS)]
    columns = [_panels(view, table_at(view, period, deviation), deviation) for view, period, _ in shown]
    blocks = []
    for which in (0, len(columns[0]) - 1):
        like = np.concatenate([panels[which].values for panels in columns])
        label = f"{columns[0][which].title}: {columns[0][which].label}"
        pairs = zip(columns, shown, strict=True)
        blocks.append(
            [replace(panels[which], title=cell[2], label=label, like=like) for panels, cell in pairs]
        )
    title = f"Coefficient: {_subject(views, deviation)}{when}"
    caption = joint_caption(views, average=average, deviation=deviation)
    return series_page(
        ground(first.fit)[0], title, caption + selection_note(len(shown), len(cells), "maps"), blocks
    )


def table_at(view: View, period: Any, deviation: bool, **options: Any) -> pd.DataFrame:
    """A row per place of the fit's ground, in one period or averaged over all."""
    layout, places = ground(view.fit)
    linear = view.in_period(period, places, deviation)
    return linear.table(**options).set_axis(view.positions(linear)).reindex(range(layout.size))


def moment(views: list[View], period: Any) -> tuple[str, str | None]:
    """The end of a title, and the caption's `average`."""
    design = views[0].fit.design
    number = None if period is None else period_number(views[0].fit, period)
    if not any(view.coefficient.over_time for view in views):
        return "", None
    labels = text_of(design.axis.labels)
    if number is None:
        return f", averaged over {labels[0]} to {labels[-1]}", "time"
    return f", {design.time} {labels[number]}", None


def joint_caption(views: list[View], **options: Any) -> str:
    """Each coefficient's own first sentence, and then what they share, once."""
    captions = dict.fromkeys(view.caption("coefficient", **options) for view in views)
    sentences = [caption.rstrip(".").split(". ") for caption in captions]
    ordered = [parts[0] for parts in sentences] + [sentence for parts in sentences for sentence in parts[1:]]
    return ". ".join(dict.fromkeys(ordered)) + "."


def _panels(view: View, table: pd.DataFrame, deviation: bool) -> list[Panel]:
    signed = deviation or view.signed
    panels = [
        Panel("Estimate", table["estimate"].to_numpy(), "coefficient" if signed else "baseline", view.unit),
        Panel("Uncertainty", table["sd"].to_numpy(), "uncertainty", "standard deviation"),
    ]
    return [*panels, _sign(table, "Evidence of the sign", 0)] if signed else panels


def _sign(table: pd.DataFrame, title: str, threshold: float) -> Panel:
    chance = table["p_above" if "p_above" in table else "p_positive"].to_numpy()
    return Panel(title, chance, "probability", f"probability of being above {threshold:g} (%)")


def _share_scales(views: list[View], rows: list[list[Panel]]) -> None:
    """The levels of one factor are in one unit, so they share their colours."""
    for view, row in zip(views, rows, strict=True):
        alike = [
            other for peer, other in zip(views, rows, strict=True) if peer.coefficient is view.coefficient
        ]
        for which in (0, 1):
            row[which] = replace(row[which], like=np.concatenate([other[which].values for other in alike]))


def _title(view: View, deviation: bool) -> str:
    return f"Coefficient: {_subject([view], deviation)}"


def _subject(views: list[View], deviation: bool) -> str:
    first = views[0]
    title = first.title
    if views[1:]:
        title = "baseline" if first.baseline else f"{first.noun} of {first.coefficient.name}"
    return f"{'deviation of the ' if deviation else ''}local {title[0].lower()}{title[1:]}"


def _listed(periods: Any) -> list[Any]:
    return list(periods) if pd.api.types.is_list_like(periods) else [periods]
