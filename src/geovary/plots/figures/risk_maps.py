"""Maps of relative risk, which state what it is relative to."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.text import captions
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.map_data import Maps, Panel, on_shared_scales
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import MOST_ROWS
from geovary.plots.content.coefficient_views import listed, period_number, selection_note, some_of
from geovary.plots.figures.coefficient_maps import MOST_PANELS
from geovary.results.model.fitted_model import FittedModel
from geovary.results.risk.relative_risk import mapped_factors, risk
from geovary.results.risk.risk_cells import Cells, cells_of
from geovary.translation import commas, sentences, tr


def risk_maps(fit: FittedModel, period: Any, threshold: float, by: Any, crude: bool, **options: Any) -> Maps:
    """A row of maps for each level of `by`, or a series over several periods.

    An area in a region shows its region's risk.
    """
    options |= {
        "average": "time" if period is None else None,
        "by": mapped_factors(fit) if by is None else by,
    }
    table, cells = risk(fit, threshold, **options), cells_of(fit, options["average"], options["by"])
    axis, layers, when = fit.design.axis, np.unique(cells.layer), ""
    series = pd.api.types.is_list_like(period) or period == "each"
    named = [
        *cells.levels.columns,
        *([axis.column] if cells.by_period and (period is None or series) else []),
    ]
    if period is not None:
        if isinstance(period, str) and series:
            period = axis.labels if axis is not None else period
        numbers = [period_number(fit, one) for one in listed("period", period)]
        layers = np.unique(cells.layer[np.isin(axis.locate(cells.keys[axis.column]), numbers)])
        when = "" if series else f"{axis.column} {text_of(axis.labels)[numbers[0]]}"
    if len(layers) == 0:
        raise GeovaryError(f"Period {period!r} has no data to give a risk by {by!r}. Choose another.")

    rows, shown = [], some_of(layers.tolist(), MOST_PANELS if series else MOST_ROWS)
    label, titles = tr("ratio to {reference}", reference=table["relative_to"].iloc[0]), []
    for layer in shown:
        keys = cells.keys[cells.layer == layer].iloc[:1]
        titles.append(
            ", ".join(f"{name} = {text_of(keys[name])[0]}" for name in named) or tr("Relative risk")
        )
        raw, ratio, chance = (
            _on_areas(fit, cells, layer, table[c]) for c in ("ratio", "estimate", "p_exceed")
        )
        risks = [Panel(titles[-1], ratio, "risk", label, log=True)]
        if crude:
            unsmoothed = Panel(
                commas([titles[-1], tr("crude")]), raw, "risk", tr("observed over expected"), log=True
            )
            risks = [unsmoothed, replace(risks[0], title=commas([titles[-1], tr("smoothed")]))]
        exceeding = tr("probability of exceeding {threshold:g} (%)", threshold=threshold)
        rows.append([*risks, Panel(tr("Evidence"), chance, "probability", exceeding)])
    like = np.concatenate([panel.values for row in rows for panel in row[:-1]])
    if not (like > 0).any():
        raise GeovaryError("No cases are expected there, so no risk is defined. Give a rate as reference=.")
    rows = on_shared_scales(rows, titles) if series else rows
    rows = [[replace(p, like=like) if p.scheme == "risk" else p for p in row] for row in rows]
    caption = sentences(
        captions.caption(fit, "risk", threshold=threshold, **options),
        tr("The crude ratio is not smoothed, and has the same colours.") if crude else "",
        selection_note(len(shown), len(layers), tr("maps")),
    )
    title = commas([tr("Relative risk: {response}", response=fit.design.response), when])
    return Maps(basemap(fit).tiling.layout, title, caption, rows, series)


def _on_areas(fit: FittedModel, cells: Cells, layer: int, column: pd.Series) -> Array:
    """One layer's value in each area of the map; NaN in an area that the data put in no region."""
    areas, own = basemap(fit), cells.layer == layer
    if areas.space.columns[0] in cells.keys:
        return areas.painted(cells.keys[own], column[own])
    values, rows = np.full(areas.space.size, np.nan), own[cells.cell]
    values[cells.area[rows]] = column.to_numpy()[cells.cell[rows]]
    return values
