"""What a reader of the summary must know about how the formula was understood."""

from collections.abc import Sequence

import numpy as np

from geovary.design.columns import Column
from geovary.design.expressions import sources_of
from geovary.design.formula import product_name
from geovary.design.frame import Setting
from geovary.design.models import SPACE_MODELS
from geovary.design.plans import Plan
from geovary.design.predictor import Draft
from geovary.design.spelling import sums_to_zero
from geovary.errors import listing


def predictor_notes(draft: Draft, setting: Setting) -> list[str]:
    return [
        *draft.notes,
        *_pivots(draft),
        *_interactions(draft),
        *_curves(draft),
        *_means(draft, setting),
        *_cycles(draft.plans),
    ]


def _centres(columns: Sequence[Column]) -> str:
    centres = {m.name: m.centre for column in columns for m in column.measures if m.centre}
    return ", ".join(f"{name} = {centre:.4g}" for name, centre in centres.items())


def _pivots(draft: Draft) -> list[str]:
    def axes(plan: Plan) -> tuple[object, ...]:
        return plan.source.kind, plan.source.over

    baselines = {axes(plan) for plan in draft.plans if not plan.column.measures}
    alone = [plan for plan in draft.plans if axes(plan) not in baselines and _centres([plan.column])]
    if all(fixed.column.product for fixed in draft.fixed):
        slopes = [p.label for p in draft.plans if any(not m.binary for m in p.column.measures)]
        return [
            f"With no fixed intercept, covariates are not centred, so the local lines of {listing(slopes)} pivot at 0 "
            "and depend on the covariate's origin. If 0 is far from the data, centre it or keep the intercept."
        ] * bool(slopes)
    if not alone:
        return []
    return [
        f"No baseline varies along with {listing([plan.label for plan in alone])}, so the local lines pivot at the "
        f"covariate's mean ({_centres([plan.column for plan in alone])})."
    ]


def _interactions(draft: Draft) -> list[str]:
    columns = [fixed.column for fixed in draft.fixed if not fixed.implied and len(fixed.column.product) > 1]
    centres = _centres(columns)
    return [
        f"Interactions use centred covariates, so the other effects in them hold at the mean ({centres})."
    ] * bool(centres)


def _curves(draft: Draft) -> list[str]:
    """x + I(x^2) + vary(x) has no one slope in a place, so the reader must know which is shown."""
    terms = [(f.term, f.column.product) for f in draft.fixed if not f.stands_for]
    terms += [(plan.label, (plan.splines[0].node,)) for plan in draft.plans if len(plan.splines) == 1]
    notes = []
    for column in (plan.column for plan in draft.plans if plan.column.measures and not plan.column.dummies):
        others = [
            name
            for name, product in terms
            if len(product) == 1
            and name != product_name(column.product)
            and tuple(sources_of(product[0])) == column.variables
        ]
        if others:
            notes.append(
                f"The local coefficient of {column.name} is what multiplies that column. It leaves out the curve "
                f"that {listing(dict.fromkeys(others))} adds."
            )
    return list(dict.fromkeys(notes))


def _means(draft: Draft, setting: Setting) -> list[str]:
    present = {frozenset(fixed.column.product) for fixed in draft.fixed}
    notes = []
    for plan in draft.plans:
        column, copies = plan.column, plan.copies[0] if plan.copies and not plan.copies[1] else ()
        if not (column.factors or copies):
            continue
        levels = ":".join(node.label for node in (*column.factors, *copies))
        if (
            not sums_to_zero(plan.source, setting, plan.models)
            and frozenset((*column.product, *copies)) not in present
        ):
            model = "Matern" if plan.models[0] == "matern" else plan.model
            notes.append(
                f"The {model} fields by level of {levels} add no mean for each level. For one, add "
                f"{levels} as an ordinary term."
            )
        if copies:
            factor = setting.factors[copies, False]
            for lookup, what in ((factor.by_area, "areas"), (factor.by_period, "periods")):
                if lookup is not None and (unknown := int((lookup < 0).sum())):
                    notes.append(
                        f"The data give no {factor.keys[0]} for {unknown:,} of the {what}, which "
                        "coefficients that depend on it leave out."
                    )
    return list(dict.fromkeys(notes))


def _cycles(plans: Sequence[Plan]) -> list[str]:
    splines = dict.fromkeys(spline for plan in plans for spline in plan.splines if spline.cyclic)
    return [
        f"The cycle of {s.node.label} joins {s.upper:g} to {s.lower:g}. bounds= sets other ends."
        for s in splines
    ]


def map_notes(plans: Sequence[Plan], setting: Setting) -> list[str]:
    areas = setting.areas
    intrinsic = [plan for plan in plans if plan.models[0] and SPACE_MODELS[plan.models[0]].centred]
    if areas is None or not intrinsic:
        return []
    notes = []
    if len(areas.islands):
        notes.append(
            f"Islands, with no neighbours: {listing(areas.ids[areas.islands])}. "
            "Each has an independent effect with the field's own sd."
        )
    if (pieces := int((np.bincount(areas.pieces) > 1).sum())) > 1:
        own = all(plan.options.get("piece_levels", True) for plan in intrinsic)
        levels = (
            "all but the largest have a level of their own"
            if own
            else "piece_levels=False holds them to one level"
        )
        notes.append(
            f"The map is in {pieces:,} pieces, not counting islands. Each is scaled on its own, and {levels}."
        )
    return notes


def baseline_notes(plans: Sequence[Plan], setting: Setting) -> list[str]:
    changed = setting.noise_per_area and any(
        plan.source.kind == "space"
        and not plan.column.product
        and "model" not in plan.source.options
        and plan.models[0] == "besag"
        for plan in plans
    )
    return [
        "With one response per area, or next to no repeats, an area's own effect cannot be told from the noise, "
        "so the baseline is besag and not bym2."
    ] * changed
