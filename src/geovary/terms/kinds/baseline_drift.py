"""The terms with which vary() lets the baseline drift differently in each place.

Without them a slope's field takes up that drift whenever its covariate drifts too, and seems to vary.
The fields are coarser than the data where that keeps them cheap. docs/mathematics.md gives the reasons.
"""

import math
from typing import Any

from geovary.formula.encoding.frame import Schema
from geovary.parameters.priors import uniform

# The cost of the smooth field grows faster with its periods than with its regions or vertices.
_SMOOTH_VALUES, _FEWEST_SMOOTH_VALUES, _FEWEST_PLACES = 3500, 500, 6
_AREAS_PER_REGION = 250
_MESH_VALUES = 600
# Over more periods than this an area's departures come and go, and no longer act as a trend.
_LONG_PANEL = 24
_LONG_PANEL_VALUES, _LONGEST_GAP = 3500, 8
# On the largest maps, memory leaves room for little more than each area's straight trend.
_MOST_OWN_VALUES, _MOST_SMOOTH_VALUES = 200_000, 1800


def drift_options(schema: Schema) -> list[dict[str, Any]]:
    """The options of each spacetime(1) term that vary() adds."""
    periods, places = schema.periods, schema.places
    if schema.on_mesh:
        vertices = max(_MESH_VALUES // periods, _FEWEST_PLACES)
        return [{"space_model": "matern", "time_model": "ar1", "vertices": vertices, "range": "own"}]
    values = max(int(_SMOOTH_VALUES / math.sqrt(periods)), _FEWEST_SMOOTH_VALUES)
    regions = min(max(values // periods, _FEWEST_PLACES), max(places // 2, 2))
    knots = min(values // regions, periods)
    regions = max(regions, min(places // _AREAS_PER_REGION, places // (25 * knots)))
    knots = min(knots, max(_MOST_SMOOTH_VALUES // regions, 4))
    # With this dependence the field is all but Besag's, and needs no constraint in each period.
    smooth = {"space_model": "car", "dependence": round(1 - 1 / regions, 5), "regions": regions}
    found = [{**smooth, "time_model": "drift", "knots": knots, "trend": "shared"}]
    # An area's own drift must not be able to stand in for the noise. So it has a memory, or lacks every other knot.
    if periods > _LONG_PANEL:
        knots = min(max(_LONG_PANEL_VALUES // places, periods // _LONGEST_GAP, _LONG_PANEL // 2), periods)
        found.append(
            {"space_model": "iid", "time_model": "ar1", "knots": knots, "rho_prior": uniform(0.5, 1)}
        )
    elif periods > 2:
        knots = min(periods // 2 + 1, max(_MOST_OWN_VALUES // places, 2))
        found.append({"space_model": "iid", "time_model": "drift", "knots": knots, "trend": "shared"})
    return found
