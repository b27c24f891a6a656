"""From version 1 of the model file, which release 0.1.0 wrote, to version 2.

A version 1 file holds only what the user gave. The rules by which that release filled in the rest are kept
here, wherever today's differ.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from geovary import families
from geovary.arrays import Array
from geovary.design.specification import model_frame
from geovary.design.specification.model_formula import Formula, formula_text
from geovary.design.specification.part_formulas import formula_texts, read_formulas
from geovary.domains.areas.areas import Areas
from geovary.domains.restore import space_from_state
from geovary.domains.time.version1_axis import version_1_axis
from geovary.families.family import Family
from geovary.formula.encoding.frame import Frame
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.evaluation.values import type_of
from geovary.terms import SmoothTerm, SpaceTerm, SpaceTimeTerm, Term, VaryTerm

# The only values that release 0.1.0 could leave null.
_NULLABLE = {
    *("time", "trials", "space", "names", "crs", "projection", "barrier"),
    *(f"recipe_{name}" for name in ("cutoff", "max_edge", "spacing", "margin", "boundary", "barrier")),
}
# Whole numbers that counted this many steps were taken to end one step short of a cyclic spline's cycle.
_CALENDAR = (4, 7, 12, 24, 52, 53, 60, 360, 365, 366)
# Over more periods than this, a walk in a spacetime() term was held in Haar's basis.
_MOST_DIFFERENCES = 64
_EXPECTED = re.compile(r"expect|esperad|期望|^(log[_.]?)?e$")
_PEOPLE = re.compile(r"(?<![a-z])(log)?pop|person|people|habitant|resident|人口")


def is_complete(value: Any, key: str = "") -> bool:
    """No value of the JSON is null where one is needed. Version 1 has no checksum to show an edit."""
    if isinstance(value, dict):
        return all(is_complete(item, name) for name, item in value.items())
    if isinstance(value, list):
        return all(is_complete(item, key) for item in value)
    return value is not None or key in _NULLABLE


def to_version_2(document: dict[str, Any]) -> dict[str, Any]:
    specification, table = dict(document["specification"]), document["table"]
    family, time = families.from_dict(specification["family"]), specification["time"]
    texts = formula_texts(specification["formula"], family)
    written = read_formulas(texts, family, list(table.columns))
    space = None if document["space"] is None else space_from_state(document["space"])
    axis = None if time is None else version_1_axis(table[time], time)
    frame = Frame(table, replace(model_frame.schema_of(space), axis=axis))
    assert written[0].response is not None
    observed = ~np.isnan(model_frame.response_values(frame, written[0].response))
    frame = model_frame.located(frame, time, observed, family)

    formulas, part = list(written), family.offset_part
    if frame.schema.on_areas and family.links[part] == "log" and not family.per:
        formulas[part] = _with_expected_counts(formulas[part], frame, document["responses"])
    formulas = [formula.with_options(VaryTerm, interaction=False) for formula in formulas]
    if formulas != written:
        specification["formula"] = _texts(formulas, family, len(texts))
    one_each = _one_response_per_area(frame, observed, family)
    resolved = {
        "formula": formula_text([_spelled_out(formula, frame, observed, one_each) for formula in formulas]),
        "family": specification["family"],
        "periods": None if axis is None else axis.state(),
        "factors": [name for name, cells in table.items() if type_of(cells) == "text"],
        "priors": None,
    }
    return {**document, "version": 2, "specification": specification, "resolved": resolved}


def _texts(formulas: list[Formula], family: Family, count: int) -> str | list[str]:
    """As many as the user gave. Of a formula that all parts share, only one part has the offsets."""
    return formula_text(
        formulas if count > 1 else [formulas[family.offset_part * all(p.shared for p in family.predictors)]]
    )


def _one_response_per_area(frame: Frame, observed: Array, family: Family) -> bool:
    if not (frame.schema.on_areas and family.additive_noise):
        return False
    return bool(np.bincount(frame.area_positions[observed]).max() == 1)


def _with_expected_counts(formula: Formula, frame: Frame, responses: Array) -> Formula:
    """Writes expected() for an offset that `risk` took, by its name or its size, for expected counts."""
    if len(formula.offsets) != 1 or any(n.kind not in ("name", "call") for n in formula.offsets[0].walk()):
        return formula
    offset, observed = formula.offsets[0], ~np.isnan(responses)
    name = " ".join(sources_of(offset)).casefold()
    with np.errstate(over="ignore"):
        counts = np.exp(frame.numbers(offset))
    like_cases = 0.5 <= responses[observed].sum() / counts[observed].sum() <= 2
    taken = _EXPECTED.search(name) or (like_cases and not _PEOPLE.search(name))
    if not (taken and np.isfinite(counts).all() and counts.all()):
        return formula
    logged = offset.value == "log" and len(offset.operands) == 1 and not offset.keywords
    return replace(formula, offsets=()).plus(
        f"expected({offset.operands[0] if logged else f'exp({offset})'})"
    )


def _spelled_out(formula: Formula, frame: Frame, observed: Array, one_each: bool) -> Formula:
    spelled = formula.resolved(frame.schema)[0]
    terms: list[Term] = []
    for term in spelled.terms:
        if isinstance(term, SpaceTerm) and frame.schema.on_areas and term.model is None:
            terms += term.with_models(_baseline_model(term, one_each), "besag")
        elif isinstance(term, SmoothTerm) and term.bounds is None:
            terms.append(term.with_options(bounds=_bounds(term, frame, observed)))
        elif isinstance(term, SpaceTimeTerm) and frame.schema.periods > _MOST_DIFFERENCES:
            over_time = term.models(frame.schema, term.has_baseline)[0]
            terms.append(term.with_options(haar=True) if "haar" in over_time.declared() else term)
        else:
            terms.append(term)
    space = frame.schema.space
    if isinstance(space, Areas) and space.n_pieces - len(space.islands) > 1:
        terms = [_with_levels_from_largest(term) for term in terms]
    return replace(spelled, terms=tuple(terms))


def _with_levels_from_largest(term: Term) -> Term:
    levelled = isinstance(term, SpaceTerm | SpaceTimeTerm) and term.options.get("piece_levels", True)
    return term.with_options(piece_levels="largest") if levelled else term


def _baseline_model(term: Term, one_each: bool) -> str:
    repeats_noise = one_each and not {"mixing", "mixing_prior"} & term.options.keys()
    return "besag" if term.correlated or repeats_noise else "bym2"


def _bounds(term: SmoothTerm, frame: Frame, observed: Array) -> tuple[float, ...]:
    """The two ends of each covariate of a spline."""
    ends: list[float] = []
    cycles = np.broadcast_to(term.cyclic, len(term.over))
    for node, cyclic in zip(term.over, cycles, strict=True):
        values = frame.finite(node)[observed]
        lower, upper = float(values.min()), float(values.max())
        if cyclic:
            upper += int(upper - lower + 1 in _CALENDAR and not (values % 1).any())
        elif term.model == "pspline":
            lower, upper = lower - 0.01 * (upper - lower), upper + 0.01 * (upper - lower)
        ends += [lower, upper]
    return tuple(ends)
