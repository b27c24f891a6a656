"""Whether the coordinates are sound, and whether the mesh is fine enough for the fields on it."""

import numpy as np
from scipy.special import k1

from geovary.assess.lines import Doubt, Line
from geovary.assess.places import places
from geovary.design.effects import Effect
from geovary.domains.mesh import Mesh
from geovary.domains.points import extent_of
from geovary.fields.matern import ROOT_8
from geovary.results.fit import Fit
from geovary.results.mesh_error import mesh_effects, natural_values, ranges_of
from geovary.results.refinement import EDGES_PER_RANGE, SETTLED

_EXTENTS_PER_RANGE = 1.5
_SHORTFALL_THAT_MATTERS = 0.05
_AUTOMATIC = (
    "Leave out cutoff=, vertices= and max_edge=, and the fit refines the mesh until the results settle."
)


def coordinates(fit: Fit) -> Line | None:
    space = fit.design.space
    if not isinstance(space, Mesh) or not (mistakes := space.mistakes(fit.design.table)):
        return None
    finding, advice = (
        " ".join(mistake.text for mistake in mistakes),
        "Correct them if need be, and fit again.",
    )
    if all(mistake.verdict == "note" for mistake in mistakes):
        return Line("coordinates", "note", finding, advice, len(mistakes))
    return Line("coordinates", "fail", finding, advice, len(mistakes), (Doubt("the coordinates look wrong"),))


def mesh(fit: Fit) -> Line | None:
    """An automatic mesh's estimated error, and each live field's range against the edges and the data's extent."""
    space, posterior = fit.design.space, fit.posterior
    if not isinstance(space, Mesh) or (points := places(fit).points) is None:
        return None
    at_zero = {posterior.model.hypers[i] for i in posterior.diagnostics.at_zero}
    live = [effect for effect in mesh_effects(fit.design) if not at_zero & set(effect.hypers)]
    if not (ranges := ranges_of(live, posterior)):
        return None
    unit, error = f" {space.unit}" if space.unit else "", posterior.diagnostics.figures.get("mesh_error")
    edge, extent, shortest, longest = space.edge_near(points), extent_of(points), min(ranges), max(ranges)
    spanned = shortest / edge
    finding = f"The range, {shortest:,.4g}{unit}, spans {spanned:.1f} edges of the mesh"
    noise = "If the range shrinks with the mesh, the field is only noise: drop it."
    too_coarse = (Doubt("the mesh is too coarse"),)
    finer = (
        _AUTOMATIC
        if error is None
        else f"For a finer mesh, give Mesh vertices={2 * space.size}; it takes longer."
    )
    if error is not None and error > SETTLED:
        finding = f"The automatic mesh reached its limit with an error of about {error:.2f} sd. {finding}."
        advice = f"{finer} Fewer fields or independent periods in place of a time model leave room for one. {noise}"
        return Line("mesh", "fail", finding, advice, spanned, too_coarse)
    if spanned < 1:
        finding += ", which is too coarse to show the field."
        return Line("mesh", "fail", finding, f"{finer} {noise}", spanned, too_coarse)
    if longest > _EXTENTS_PER_RANGE * extent:
        finding = f"The range, {longest:,.4g}{unit}, is {longest / extent:.1f} times the extent of the data."
        advice = (
            "The field acts as a trend, and its range and sd are not told apart by the data. Add the coordinates "
            "as covariates, or give the range a prior."
        )
        return Line("mesh", "fail" if fit.plug_in else "note", finding, advice, longest / edge)
    if (shortfall := _shortfall(fit, live, edge)) > _SHORTFALL_THAT_MATTERS:
        finding += (
            ". Its vertices lie on the data, so the field varies less between them than at them, and totals such "
            f"as an index come out low, by roughly {shortfall:.0%}."
        )
        return Line("mesh", "note", finding, _AUTOMATIC, spanned)
    if spanned < EDGES_PER_RANGE:
        return Line("mesh", "note", f"{finding}, which is coarse.", finer, spanned)
    finding += f", and {longest / extent:.0%} of the extent."
    if error is not None:
        finding += f" The results are within about {error:.2f} sd of a finer mesh's."
    return Line("mesh", "pass", finding, "", spanned)


def _shortfall(fit: Fit, effects: list[Effect], edge: float) -> float:
    """Roughly, the share of a total that is lost under a log link when the data sit on vertices and cells do not.

    Interpolation with weights w loses (1 - sum of w^2) (1 - correlation) of a field's variance. The first
    factor averages 1/2 over a triangle, and is 0 at a vertex.
    """
    design, values, lost = fit.design, natural_values(fit.posterior), 0.0
    weights = design.space.project(design.table)
    excess = weights.multiply(weights).sum() / weights.shape[0] - 0.5
    for effect in effects:
        if design.family.links[effect.part] == "log" and not effect.plan.column.product:
            own = {hyper.parameter: values[hyper] for hyper in effect.hypers}
            distance = ROOT_8 * edge / own["range"]
            lost += own["sd"] ** 2 * excess * (1 - distance * k1(distance))
    return float(-np.expm1(-lost / 2))
