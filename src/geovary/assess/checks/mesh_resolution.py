"""Whether the coordinates are sound, and whether the mesh is fine enough for the fields on it."""

import numpy as np
from scipy.special import k1

from geovary.assess.checks.check_row import Caveat, CheckRow
from geovary.assess.observed.places import places
from geovary.design.assembly.effects import Effect
from geovary.domains.domain import require
from geovary.domains.geometry.points import extent_of
from geovary.domains.mesh.mesh import Mesh
from geovary.fields.spatial.matern import ROOT_8
from geovary.results.fitting.mesh_error import mesh_effects, natural_values, ranges_of
from geovary.results.fitting.mesh_refinement import SETTLED, edges_needed
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_EXTENTS_PER_RANGE = 1.5
_SHORTFALL_THAT_MATTERS = 0.05
_AUTOMATIC = tr(
    "Leave out cutoff=, vertices= and max_edge=, and the fit refines the mesh until the results settle."
)


def coordinates(fit: FittedModel) -> CheckRow | None:
    """Reports what the domain finds wrong in the places of the rows."""
    space = fit.design.space
    if space is None or not (mistakes := space.mistakes(fit.design.table)):
        return None
    finding, advice = (
        sentences(*(mistake.text for mistake in mistakes)),
        tr("Correct them if need be, and fit again."),
    )
    if all(mistake.verdict == "note" for mistake in mistakes):
        return CheckRow("coordinates", "note", finding, advice, len(mistakes))
    return CheckRow(
        "coordinates", "fail", finding, advice, len(mistakes), (Caveat(tr("the coordinates look wrong")),)
    )


def mesh(fit: FittedModel) -> CheckRow | None:
    """Checks an automatic mesh's estimated error, and each field's range against the edges and the data's extent."""
    posterior, points = fit.posterior, places(fit).points
    at_zero = {posterior.model.hypers[i] for i in posterior.diagnostics.at_zero}
    live = [effect for effect in mesh_effects(fit.design) if not at_zero & set(effect.hypers)]
    if points is None or not (ranges := ranges_of(live, posterior)):
        return None
    space = require(fit.design.space, Mesh, "The check of a mesh")
    unit, error = f" {space.unit}" if space.unit else "", posterior.diagnostics.figures.get("mesh_error")
    edge, extent, shortest, longest = space.edge_near(points), extent_of(points), min(ranges), max(ranges)
    spanned = shortest / edge
    span = {"range": f"{shortest:,.4g}{unit}", "edges": spanned}
    finding = tr("The range, {range}, spans {edges:.1f} edges of the mesh.", **span)
    noise = tr("If the range shrinks with the mesh, the field is only noise: drop it.")
    too_coarse = (Caveat(tr("the mesh is too coarse")),)
    finer = (
        _AUTOMATIC
        if error is None
        else tr(
            "For a finer mesh, give Mesh vertices={count} and edge_terms=True; it takes longer.",
            count=2 * space.size,
        )
    )
    if error is not None and error > SETTLED:
        finding = sentences(
            tr("The automatic mesh reached its limit with an error of about {error:.2f} sd.", error=error),
            finding,
        )
        advice = sentences(
            finer,
            tr("Fewer fields or independent periods in place of a time model leave room for one."),
            noise,
        )
        return CheckRow("mesh", "fail", finding, advice, spanned, too_coarse)
    if spanned < 1:
        finding = tr(
            "The range, {range}, spans {edges:.1f} edges of the mesh, which is too coarse to show the field.",
            **span,
        )
        return CheckRow("mesh", "fail", finding, sentences(finer, noise), spanned, too_coarse)
    if longest > _EXTENTS_PER_RANGE * extent:
        finding = tr(
            "The range, {range}, is {times:.1f} times the extent of the data.",
            range=f"{longest:,.4g}{unit}",
            times=longest / extent,
        )
        advice = tr(
            "The field acts as a trend, and its range and sd are not told apart by the data. Add the "
            "coordinates as covariates, or give the range a prior."
        )
        return CheckRow("mesh", "fail" if fit.plug_in else "note", finding, advice, longest / edge)
    if (shortfall := _shortfall(fit, space, live, edge)) > _SHORTFALL_THAT_MATTERS:
        finding = sentences(
            finding,
            tr(
                "Its vertices lie on the data, so the field varies less between them than at them, and "
                "totals such as an index come out low, by roughly {shortfall:.0%}.",
                shortfall=shortfall,
            ),
        )
        return CheckRow("mesh", "note", finding, _AUTOMATIC, spanned)
    if spanned < edges_needed(space):
        finding = tr("The range, {range}, spans {edges:.1f} edges of the mesh, which is coarse.", **span)
        return CheckRow("mesh", "note", finding, finer, spanned)
    finding = tr(
        "The range, {range}, spans {edges:.1f} edges of the mesh, and {share:.0%} of the extent.",
        **span,
        share=longest / extent,
    )
    if error is not None:
        finding = sentences(
            finding, tr("The results are within about {error:.2f} sd of a finer mesh's.", error=error)
        )
    return CheckRow("mesh", "pass", finding, "", spanned)


def _shortfall(fit: FittedModel, space: Mesh, effects: list[Effect], edge: float) -> float:
    """Roughly, the share of a total that is lost under a log link when the data sit on vertices and cells do not.

    Interpolation with weights w loses (1 - sum of w^2) (1 - correlation) of a field's variance. The first
    factor averages 1/2 over a triangle, and is 0 at a vertex. Edge terms restore about half of the loss.
    """
    design, values, lost = fit.design, natural_values(fit.posterior), 0.0
    weights = space.project(design.table)
    excess = weights.multiply(weights).sum() / weights.shape[0] - 0.5
    for effect in effects:
        own = {hyper.parameter: values[hyper] for hyper in effect.hypers}
        if effect.part in design.family.log_parts and effect.is_baseline and "range" in own:
            distance = ROOT_8 * edge / own["range"]
            lost += own["sd"] ** 2 * excess * (1 - distance * k1(distance))
    return float(-np.expm1(-lost / (4 if space.edge_terms else 2)))
