"""Maps of relative risk, which state what it is relative to."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.text import captions
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.plots.cartography.map_data import Panel
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import MOST_ROWS
from geovary.plots.content.coefficient_views import period_number, selection_note, some_of
from geovary.plots.drawing.map_pages import map_page
from geovary.plots.drawing.page import Page
from geovary.results.model.fitted_model import FittedModel
from geovary.results.risk.relative_risk import mapped_factors, risk
from geovary.results.risk.risk_cells import Cells, cells_of


def risk_maps(fit: FittedModel, period: Any, threshold: float, by: Any, **options: Any) -> Page:
    """A row of maps for each level of `by`. An area in a region shows its region's risk."""
    options |= {
        "average": "time" if period is None else None,
        "by": mapped_factors(fit) if by is None else by,
    }
    table, cells = risk(fit, threshold, **options), cells_of(fit, options["average"], options["by"])
    axis, layers, when = fit.design.axis, np.unique(cells.layer), ""
    named = [*([axis.column] if cells.by_period and period is None else []), *cells.levels.columns]
    if period is not None:
        number = period_number(fit, period)
        layers = np.unique(cells.layer[axis.locate(cells.keys[axis.column]) == number])
        when = f", {axis.column} {text_of(axis.labels)[number]}"
    if len(layers) == 0:
        raise GeovaryError(f"Period {period!r} has no data to give a risk by {by!r}. Choose another.")

    rows, shown = [], some_of(layers.tolist(), MOST_ROWS)
    label = f"ratio to {table['relative_to'].iloc[0]}"
    for layer in shown:
        keys = cells.keys[cells.layer == layer].iloc[:1]
        title = ", ".join(f"{name} = {text_of(keys[name])[0]}" for name in named) or "Relative risk"
        ratio, chance = (_on_areas(fit, cells, layer, table[name]) for name in ("estimate", "p_exceed"))
        rows.append(
            [
                Panel(title, ratio, "risk", label, log=True),
                Panel("Evidence", chance, "probability", f"probability of exceeding {threshold:g} (%)"),
            ]
        )
    like = np.concatenate([row[0].values for row in rows])
    if not (like > 0).any():
        raise GeovaryError("No cases are expected there, so no risk is defined. Give a rate as reference=.")
    rows = [[replace(ratio, like=like), chance] for ratio, chance in rows]
    caption = captions.caption(fit, "risk", threshold=threshold, **options) + selection_note(
        len(shown), len(layers), "maps"
    )
    return map_page(basemap(fit).tiling.layout, f"Relative risk: {fit.design.response}{when}", caption, rows)


def _on_areas(fit: FittedModel, cells: Cells, layer: int, column: pd.Series) -> Array:
    """One layer's value in each area of the map; NaN in an area that the data put in no region."""
    areas, own = basemap(fit), cells.layer == layer
    if areas.space.columns[0] in cells.keys:
        return areas.painted(cells.keys[own], column[own])
    values, rows = np.full(areas.space.size, np.nan), own[cells.cell]
    values[cells.area[rows]] = column.to_numpy()[cells.cell[rows]]
    return values
