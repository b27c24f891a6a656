"""What a reader of the summary must know about how the formula was understood."""

from collections.abc import Sequence

from geovary.design.assembly.components import TermComponent
from geovary.design.assembly.predictor_rows import PredictorDraft
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import require
from geovary.errors import listing
from geovary.formula.encoding.column_coding import Column
from geovary.formula.encoding.frame import Schema
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.parsing.products import product_name
from geovary.terms import SpaceTerm
from geovary.terms.field_models.geostatistical import MaternModel
from geovary.translation import sentences, tr


def predictor_notes(draft: PredictorDraft, schema: Schema) -> list[str]:
    return [
        *draft.notes,
        *_pivots(draft),
        *_interactions(draft),
        *_curves(draft),
        *_means(draft, schema),
        *_cycles(draft.components),
    ]


def _centres(columns: Sequence[Column]) -> str:
    centres = {m.name: m.centre for column in columns for m in column.measures if m.centre}
    return ", ".join(f"{name} = {centre:.4g}" for name, centre in centres.items())


def _pivots(draft: PredictorDraft) -> list[str]:
    def axes(component: TermComponent) -> tuple[object, ...]:
        return type(component.source), component.source.over

    baselines = {axes(c) for c in draft.components if not c.column.measures}
    alone = [c for c in draft.components if axes(c) not in baselines and _centres([c.column])]
    if all(fixed.column.product for fixed in draft.fixed):
        slopes = [p.label for p in draft.components if any(not m.binary for m in p.column.measures)]
        return [
            tr(
                "With no fixed intercept, covariates are not centred, so the local lines of {slopes} "
                "pivot at 0 and depend on the covariate's origin. If 0 is far from the data, centre it or "
                "keep the intercept.",
                slopes=listing(slopes),
            )
        ] * bool(slopes)
    if not alone:
        return []
    return [
        tr(
            "No baseline varies along with {values}, so the local lines pivot at the covariate's mean "
            "({centres}).",
            values=listing([c.label for c in alone]),
            centres=_centres([c.column for c in alone]),
        )
    ]


def _interactions(draft: PredictorDraft) -> list[str]:
    columns = [fixed.column for fixed in draft.fixed if not fixed.implied and len(fixed.column.product) > 1]
    centres = _centres(columns)
    return [
        tr(
            "Interactions use centred covariates, so the other effects in them hold at the mean ({centres}).",
            centres=centres,
        )
    ] * bool(centres)


def _curves(draft: PredictorDraft) -> list[str]:
    """Notes which slope is shown where, as in x + I(x^2) + vary(x), a covariate has no one slope in a place."""
    terms = [(f.term, f.column.product) for f in draft.fixed if not f.stands_for]
    terms += [(c.label, (c.splines[0].node,)) for c in draft.components if len(c.splines) == 1]
    notes = []
    for column in (c.column for c in draft.components if c.column.measures and not c.column.dummies):
        others = [
            name
            for name, product in terms
            if len(product) == 1
            and name != product_name(column.product)
            and tuple(sources_of(product[0])) == column.variables
        ]
        if others:
            notes.append(
                tr(
                    "The local coefficient of {name} is what multiplies that column. It leaves out the "
                    "curve that {fromkeys} adds.",
                    name=column.name,
                    fromkeys=listing(dict.fromkeys(others)),
                )
            )
    return list(dict.fromkeys(notes))


def _means(draft: PredictorDraft, schema: Schema) -> list[str]:
    present = {frozenset(fixed.column.product) for fixed in draft.fixed}
    notes = []
    for component in draft.components:
        column = component.column
        copies = component.copies[0] if component.copies and not component.copies[1] else ()
        if not (column.factors or copies):
            continue
        levels = ":".join(node.label for node in (*column.factors, *copies))
        if (
            not component.source.sums_to_zero(schema, not column.product)
            and frozenset((*column.product, *copies)) not in present
        ):
            model = "Matern" if isinstance(component.space, MaternModel) else component.model
            notes.append(
                tr(
                    "The {model} fields by level of {levels} add no mean for each level. For one, add "
                    "{levels} as an ordinary term.",
                    model=model,
                    levels=levels,
                )
            )
        if copies:
            factor = schema.factors[copies, False]
            for lookup, what in ((factor.by_area, "areas"), (factor.by_period, "periods")):
                if lookup is not None and (unknown := int((lookup < 0).sum())):
                    notes.append(
                        tr(
                            "The data give no {keys} for {unknown:,} of the {what}, which coefficients "
                            "that depend on it leave out.",
                            keys=factor.keys[0],
                            unknown=unknown,
                            what=what,
                        )
                    )
    return list(dict.fromkeys(notes))


def _cycles(components: Sequence[TermComponent]) -> list[str]:
    splines = dict.fromkeys(
        spline for component in components for spline in component.splines if spline.cyclic
    )
    return [
        tr(
            "The cycle of {label} joins {upper:g} to {lower:g}. bounds= sets other ends.",
            label=s.node.label,
            upper=s.upper,
            lower=s.lower,
        )
        for s in splines
    ]


def map_notes(components: Sequence[TermComponent], schema: Schema) -> list[str]:
    intrinsic = [c.space for c in components if c.space and c.space.centred]
    if not (schema.on_areas and intrinsic):
        return []
    areas = require(schema.space, Areas, "A note on islands")
    notes = []
    if len(areas.islands):
        notes.append(
            tr(
                "Islands, with no neighbours: {ids}. Each has an independent effect with the field's own sd.",
                ids=listing(areas.ids[areas.islands]),
            )
        )
    if (pieces := areas.n_pieces - len(areas.islands)) > 1:
        chosen = {model.piece_levels for model in intrinsic}
        if False in chosen:
            levels = [tr("Each is scaled on its own, and piece_levels=False holds them to one level.")]
        else:
            levels = [tr("Each is scaled on its own, and has a level of its own.")]
        if "largest" in chosen:
            levels.append(
                tr(
                    "With piece_levels=\"largest\", a global effect is the largest piece's, not the whole map's."
                )
            )
        count = tr("The map is in {pieces:,} pieces, not counting islands.", pieces=pieces)
        notes.append(sentences(count, *levels))
    return notes


def baseline_notes(components: Sequence[TermComponent], schema: Schema) -> list[str]:
    changed = schema.noise_per_area and any(
        isinstance(c.source, SpaceTerm)
        and c.source.model is None
        and not c.column.product
        and c.model == "besag"
        for c in components
    )
    return [
        tr(
            "With one response per area, or next to no repeats, an area's own effect cannot be told from "
            "the noise, so the baseline is besag and not bym2."
        )
    ] * changed
