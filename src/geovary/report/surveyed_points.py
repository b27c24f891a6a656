"""The surveyed points of a fit on a mesh, with what was observed and fitted at each."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from geovary.assess.text import captions
from geovary.assess.text.outcome_captions import compared_name
from geovary.plots.cartography.map_data import MapLayout
from geovary.plots.cartography.palette import SCHEMES
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_views import evenly, selection_note
from geovary.plots.content.observed_rows import observed_rows
from geovary.report.packing import counts, floats, on_grid
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

MOST_POINTS = 20_000


def survey_data(fit: FittedModel, layout: MapLayout) -> dict[str, Any]:
    """The totals of each point in each period. The page pools them, and divides by the exposure."""
    design, rows = fit.design, observed_rows(fit)
    point, points = basemap(fit).sites(rows.table)
    assert points is not None
    period = 0 if design.axis is None else design.axis.locate(rows.table[design.time])
    columns = {name: getattr(rows, name) for name in ("observed", "fitted", "exposure")}
    visits = pd.DataFrame({"point": point, "period": period, **columns}).groupby(["point", "period"]).sum()
    shown = evenly(len(points), MOST_POINTS)
    visits = visits.loc[shown].reset_index()
    scheme = SCHEMES["fitted"]
    # Classes of equal size suit a catch that spans many powers of ten as well as they do a measurement.
    cuts = np.nanquantile(visits["fitted"] / visits["exposure"], np.linspace(0, 1, len(scheme.colours) + 1))
    unit = compared_name(design) if design.family.categorical else captions.outcome_name(fit)
    if design.family.survival:
        unit = tr("events over expected")
    elif design.family.per or design.family.categorical:
        unit = tr("proportion of {response}", response=unit)
    elif (rows.exposure != 1).any():
        unit = tr("{response} per unit of exposure", response=unit)
    return {
        "points": floats(on_grid(layout, points[shown])),
        "point": counts(np.searchsorted(shown, visits["point"])),
        "period": counts(visits["period"].to_numpy()),
        **{name: floats(visits[name].to_numpy()) for name in columns},
        "scheme": {**asdict(scheme), "cuts": cuts.tolist()},
        "unit": unit,
        "caption": sentences(
            captions.caption(fit, "fitted"),
            tr("Each colour holds an equal share of the fitted values."),
            selection_note(len(shown), len(points), tr("points")),
        ),
    }
