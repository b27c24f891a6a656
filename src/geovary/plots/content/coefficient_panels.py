"""The panels and words that show local coefficients, ready to be drawn."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.domains.key_columns import text_of
from geovary.plots.cartography.map_data import Maps, Panel
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_views import (
    CoefficientView,
    choose,
    period_number,
    selection_note,
    some_of,
    varying,
    views_of,
)
from geovary.results.estimates.ratios import Per
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import commas, sentences, tr

MOST_ROWS = 6
_MOST_SLOPES = 60


def slope_maps(fit: FittedModel, period: Any, ratio: bool | None, per: Per) -> Maps:
    """A row for each slope that varies in space, or else for the baseline."""
    spatial = [c for c in varying(fit) if c.over_space and c.name != "Intercept"]
    if not spatial:
        return local_maps(choose(fit, None, None, "space", ratio), period, False)
    # A number of units is for the numeric covariates among them.
    views = [v.shown(ratio, per if v.noun == "Slope" else "unit") for c in spatial for v in views_of(fit, c)]
    return local_maps(views, period, False, most=_MOST_SLOPES)


def local_maps(views: list[CoefficientView], period: Any, deviation: bool, most: int = MOST_ROWS) -> Maps:
    """Each view's estimate, beside its sd and the probability of its sign."""
    shown = some_of(views, most)
    first, layout = shown[0], basemap(shown[0].fit).tiling.layout
    when, average = period_words(shown, period)
    rows = [panels_of(view, table_at(view, period, deviation), deviation) for view in shown]
    if len(shown) == 1:
        title = commas([coefficient_title([first], deviation), when])
        if layout.aspect > 1.4:
            rows = [rows[0][:1], rows[0][1:]]
    else:
        title = commas([tr("Local coefficients"), tr("as deviations") if deviation else "", when])
        _share_scales(shown, rows)
        rows = [[replace(row[0], title=view.title), *row[1:]] for view, row in zip(shown, rows, strict=True)]
    caption = sentences(
        joint_caption(shown, average=average, deviation=deviation),
        basemap(first.fit).spread_note,
        selection_note(len(shown), len(views), tr("maps")),
    )
    return Maps(layout, title, caption, rows)


def table_at(
    view: CoefficientView, period: Any, deviation: bool, threshold: float | None = None
) -> pd.DataFrame:
    """A row for each shape of the map, on the link scale, in one period or averaged over all."""
    base = basemap(view.fit)
    layout, places, _ = base.tiling
    linear = view.in_period(period, places, deviation)
    table = linear.outline(threshold, signed=deviation or view.signed or threshold is not None)
    if places is not None and threshold is None:
        table["sd"] = base.spread(
            places, lambda at: view.in_period(period, at, deviation).outline(signed=False)["sd"]
        )
    return table.set_axis(base.positions(linear.keys)).reindex(range(layout.size))


def period_words(views: list[CoefficientView], period: Any) -> tuple[str, str | None]:
    """The end of a title that names the period or the average, and the `average` option of its caption."""
    design = views[0].fit.design
    number = None if period is None else period_number(views[0].fit, period)
    if not any(view.coefficient.over_time for view in views):
        return "", None
    labels = text_of(design.axis.labels)
    if number is None:
        return tr("averaged over {first} to {last}", first=labels[0], last=labels[-1]), "time"
    return f"{design.time} {labels[number]}", None


def joint_caption(views: list[CoefficientView], **options: Any) -> str:
    """One caption for several coefficients: the first sentence of each, then each other sentence once."""
    texts = dict.fromkeys(view.caption("coefficient", **options) for view in views)
    split = [re.split(r"(?<=\.) |(?<=。)", caption) for caption in texts]
    ordered = [parts[0] for parts in split] + [sentence for parts in split for sentence in parts[1:]]
    return sentences(*dict.fromkeys(ordered))


def panels_of(view: CoefficientView, table: pd.DataFrame, deviation: bool) -> list[Panel]:
    signed = deviation or view.signed
    scheme = "coefficient" if signed else "baseline"
    panels = value_panels(table, tr("Estimate"), scheme, view.unit_of(deviation), view.ratio)
    return [*panels, sign_panel(table, tr("Evidence of the sign"), int(view.ratio))] if signed else panels


def value_panels(table: pd.DataFrame, title: str, scheme: str, unit: str, ratio: bool) -> list[Panel]:
    """The estimate and the sd of a table on the link scale. With `ratio`, the estimate is shown as its exp."""
    values = table["estimate"].to_numpy()
    spread = tr("standard deviation of its logarithm") if ratio else tr("standard deviation")
    return [
        Panel(title, np.exp(np.clip(values, -690, 690)) if ratio else values, scheme, unit, log=ratio),
        Panel(tr("Uncertainty"), table["sd"].to_numpy(), "uncertainty", spread),
    ]


def sign_panel(table: pd.DataFrame, title: str, threshold: float) -> Panel:
    chance = table["p_above" if "p_above" in table else "p_positive"].to_numpy()
    return Panel(
        title, chance, "probability", tr("probability of being above {threshold:g} (%)", threshold=threshold)
    )


def _share_scales(views: list[CoefficientView], rows: list[list[Panel]]) -> None:
    """Gives the levels of one factor the same colour scales, since they are in the same unit."""
    for view, row in zip(views, rows, strict=True):
        alike = [
            other for peer, other in zip(views, rows, strict=True) if peer.coefficient is view.coefficient
        ]
        for which in (0, 1):
            row[which] = replace(row[which], like=np.concatenate([other[which].values for other in alike]))


def coefficient_title(views: list[CoefficientView], deviation: bool) -> str:
    return tr("Coefficient: {subject}", subject=subject_of(views, deviation))


def subject_of(views: list[CoefficientView], deviation: bool) -> str:
    first = views[0]
    name = first.coefficient.name if views[1:] else first.label
    if first.baseline:
        subject = tr("local baseline") + ("" if views[1:] else name.removeprefix(tr("Baseline")))
    elif first.coefficient.factor:
        subject = tr("local effect of {name}", name=name)
    else:
        subject = tr("local slope of {name}", name=name)
    return tr("deviation of the {subject}", subject=subject) if deviation else subject
