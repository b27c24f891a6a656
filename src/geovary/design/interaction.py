"""The terms with which vary() lets the baseline drift differently in each place.

Without them a slope's field takes up that drift whenever its covariate drifts too, and seems to vary.
The fields are coarser than the data where that keeps them cheap. docs/mathematics.md gives the reasons.
"""

import math
from dataclasses import replace
from typing import Any

from geovary.design.formula import Term
from geovary.design.frame import Setting
from geovary.parameters.priors import uniform

# The cost of the smooth field grows faster with its periods than with its regions or vertices.
_SMOOTH_VALUES, _FEWEST_SMOOTH_VALUES, _FEWEST_PLACES = 3500, 500, 6
_AREAS_PER_REGION = 250
_MESH_VALUES = 600
# Over more periods than this an area's departures come and go, and no longer act as a trend.
_LONG_PANEL = 24
_LONG_PANEL_VALUES, _LONGEST_GAP = 3500, 8
_MOST_OWN_VALUES = 300_000


def with_interactions(terms: list[Term], pieces: list[list[Term]], setting: Setting) -> list[Term]:
    """All the pieces, with a drifting baseline for the first vary() that has a baseline over space and time.

    A formula that gives the baseline an interaction of its own keeps that one alone.
    """
    flat = [piece for split in pieces for piece in split]
    if any(term.kind == "spacetime" and term.has_baseline and "per" not in term.options for term in terms):
        return flat
    wanted = [
        split
        for term, split in zip(terms, pieces, strict=True)
        if term.kind == "vary"
        and term.has_baseline
        and term.options.get("interaction", True)
        and len(split) == 2
    ]
    if not wanted:
        return flat
    passed = {name: value for name, value in wanted[0][0].options.items() if name in ("prior", "sd", "mean")}
    drifts = [
        Term("spacetime", options={**options, **passed, "main": False}, written=wanted[0][0].written)
        for options in _drift_options(setting)
    ]
    ours = [split[1] for split in wanted]
    plain = [piece for piece in flat if _is_plain_walk(piece)]
    if setting.periods > 2 and all(any(piece is own for own in ours) for piece in plain):
        flat = [part for piece in flat for part in (_with_trend(piece) if _is_plain_walk(piece) else [piece])]
    return flat + drifts


def _drift_options(setting: Setting) -> list[dict[str, Any]]:
    periods, places = setting.periods, setting.places
    if setting.mesh is not None:
        vertices = max(_MESH_VALUES // periods, _FEWEST_PLACES)
        return [{"space_model": "matern", "time_model": "ar1", "vertices": vertices, "range": "own"}]
    values = max(int(_SMOOTH_VALUES / math.sqrt(periods)), _FEWEST_SMOOTH_VALUES)
    regions = min(max(values // periods, _FEWEST_PLACES), max(places // 2, 2))
    knots = min(values // regions, periods)
    regions = max(regions, min(places // _AREAS_PER_REGION, places // (25 * knots)))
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
        knots = min(periods // 2 + 1, max(_MOST_OWN_VALUES // places, 3))
        found.append({"space_model": "iid", "time_model": "drift", "knots": knots, "trend": "shared"})
    return found


def _is_plain_walk(term: Term) -> bool:
    chosen = {"model", "start", "scale", "correlated", "per"} & term.options.keys()
    return term.kind == "time" and term.has_baseline and not chosen


def _with_trend(term: Term) -> list[Term]:
    """A plain walk makes a steady trend look like strong evidence for any covariate that also has one."""
    baseline = replace(term, products=(), options={**term.options, "model": "drift"})
    slopes = term.keeping(False, term.products)
    return [baseline, slopes] if slopes else [baseline]
