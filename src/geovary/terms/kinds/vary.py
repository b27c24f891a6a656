"""vary(): a coefficient that varies over whichever of space and time the model has."""

from collections.abc import Sequence
from dataclasses import replace

from geovary.formula.encoding.frame import Schema
from geovary.terms.kinds.baseline_drift import drift_options
from geovary.terms.kinds.field_terms import FieldTerm, SpaceTerm, SpaceTimeTerm, TimeTerm, TwoModelTerm
from geovary.terms.kinds.group import GroupTerm
from geovary.terms.options import Option, flag
from geovary.terms.term import Term


class VaryTerm(TwoModelTerm):
    """It has no fields of its own: it resolves to space(), time() and spacetime() terms."""

    kind = call = "vary"
    common_options = GroupTerm.common_options  # all but per=
    interaction = Option(flag, True)

    def describes(self, other: Term) -> bool:
        return isinstance(other, SpaceTerm | TimeTerm) and other.per is None

    def pieces(self, schema: Schema, notes: list[str]) -> Sequence[FieldTerm]:
        kinds: dict[type[FieldTerm], str | None] = (
            {} if schema.space is None else {SpaceTerm: self.space_model}
        )
        if schema.axis is not None and (schema.periods > 1 or not kinds):
            kinds[TimeTerm] = self.time_model
        elif schema.axis is not None:
            notes.append(f"The data have one period, so {self.written} varies over space only.")
        elif self.time_model not in (None, "iid"):
            raise self.error(
                "This term names a model over time, but there is no time column. Give time='Year'."
            )
        if not kinds:
            raise self.error(
                "vary() needs a map or a time column. Give space=gv.Areas(...), time='Year' or both."
            )
        if SpaceTerm not in kinds:
            notes.append(f"No map or mesh was given, so {self.written} varies over time only.")
        pieces = []
        for kind, model in kinds.items():
            taken = [name for name in kind.accepted() if kind.over_time or not name.startswith("rho")]
            options = {name: value for name, value in self.options.items() if name in taken}
            pieces.append(self.as_kind(kind, options).with_options(model=model))
        return pieces


def with_interactions(terms: Sequence[Term], pieces: Sequence[Sequence[Term]], schema: Schema) -> list[Term]:
    """All the terms' pieces, with a drifting baseline for the first vary() that has one over space and time.

    A formula that gives the baseline an interaction of its own keeps that one alone.
    """
    flat = [piece for split in pieces for piece in split]
    wanted = [
        split
        for term, split in zip(terms, pieces, strict=True)
        if isinstance(term, VaryTerm) and term.has_baseline and term.interaction and len(split) == 2
    ]
    if not wanted or any(isinstance(t, SpaceTimeTerm) and t.has_baseline and t.per is None for t in terms):
        return flat
    first = wanted[0][0]
    passed = {name: value for name, value in first.options.items() if name in Term.common_options}
    drifts = [
        SpaceTimeTerm(options={**options, **passed, "main": False}, written=first.written)
        for options in drift_options(schema)
    ]
    plain = [piece for piece in flat if _is_plain_walk(piece)]
    if schema.periods > 2 and all(any(piece is split[1] for split in wanted) for piece in plain):
        flat = [part for piece in flat for part in (_with_trend(piece) if _is_plain_walk(piece) else [piece])]
    return [*flat, *drifts]


def _is_plain_walk(term: Term) -> bool:
    chosen = {"model", "start", "scale", "correlated", "per"} & term.options.keys()
    return isinstance(term, TimeTerm) and term.has_baseline and not chosen


def _with_trend(term: Term) -> list[Term]:
    """A plain walk makes a steady trend look like strong evidence for any covariate that also has one."""
    baseline = replace(term, products=()).with_options(model="drift")
    slopes = term.keeping(False, term.products)
    return [baseline, slopes] if slopes else [baseline]
