"""Finding a coefficient or an effect by the name that a user gives."""

import re
from collections.abc import Sequence

from geovary.design.assembly.effects import Effect
from geovary.design.queries.coefficients import Coefficient
from geovary.design.specification.model_formula import parse_formula
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family
from geovary.formula.encoding.column_coding import plain
from geovary.formula.encoding.factors import key_of
from geovary.formula.encoding.frame import Schema
from geovary.formula.parsing.products import INTERCEPT
from geovary.formula.parsing.syntax import WINDOW
from geovary.names import folded, suggestion


def _loose(name: object) -> str:
    return re.sub(r"[\s`]", "", folded(name))


def _aliases(coefficient: Coefficient) -> set[str]:
    if coefficient.name == INTERCEPT:
        return {"intercept", "(intercept)", "1"}
    names = {coefficient.name, ":".join(coefficient.name.split(":")[::-1])}
    windows = [m.node for _, column in coefficient.fixed for m in column.measures if m.node.kind == WINDOW]
    if windows and windows[0].label == coefficient.name:
        names |= {windows[0].text, f"lags({coefficient.name})"}
    return {
        _loose(name)
        for name in (*names, *([":".join(map(key_of, coefficient.own))] if coefficient.own else []))
    }


def named_coefficients(name: str, pool: Sequence[Coefficient], schema: Schema) -> list[Coefficient]:
    found = [c for c in pool if c.name == name] or [c for c in pool if _loose(name) in _aliases(c)]
    for coefficient in pool if not found else ():
        if len(coefficient.own) == 1:
            levels = schema.factors[plain(coefficient.own[0])].level_names()
            named = (
                (coefficient.name + levels[code], code) for code in coefficient.codes(coefficient.own[0])
            )
            labelled = {c.dummies[0][1] for _, c in coefficient.fixed if c.dummies and c.label == name}
            found += [
                coefficient.at_level(text, code, schema)
                for text, code in named
                if _loose(text) == _loose(name) or code in labelled
            ]
    return found


def find_coefficient(
    name: str, coefficients: Sequence[Coefficient], family: Family, part: int | str | None, schema: Schema
) -> Coefficient:
    index = family.part_index(part)
    pool = [c for c in coefficients if index in (None, c.part)]
    found = named_coefficients(name, pool, schema)
    if not found:
        raise GeovaryError(
            f"The model has no coefficient {name!r}. {suggestion(str(name), (c.name for c in pool), 'coefficients')}"
        )
    if len({c.part for c in found}) > 1:
        raise GeovaryError(
            f"{name!r} is in {'both' if len(family.parts) == 2 else 'several'} parts of the model. Choose one with "
            f"part=: {listing(family.parts)}."
        )
    if len(found) > 1:
        raise GeovaryError(
            f"{name!r} could mean {listing([c.name for c in found])}. Spell it exactly, or rename a column."
        )
    return found[0]


def find_effects(
    term: str, effects: Sequence[Effect], part: int | None, columns: Sequence[str]
) -> tuple[Effect, ...]:
    pool, key = [effect for effect in effects if part in (None, effect.part)], _loose(term)
    found = (
        [e for e in pool if e.term == term]
        or [e for e in pool if _loose(e.term) == key]
        or [e for e in pool if _loose(e.source.written) == key]
        or _described(str(term), pool, columns)
        or [e for e in pool if key in (e.kind, _loose(":".join(e.over)))]
    )
    if not found:
        raise GeovaryError(
            f"The model has no term {term!r}. {suggestion(str(term), (e.term for e in pool), 'terms')}"
        )
    return tuple(found)


def _described(text: str, pool: Sequence[Effect], columns: Sequence[str]) -> list[Effect]:
    """A term in the formula's own notation, with as many of its options as are needed to tell it from others."""
    try:
        terms = parse_formula(f"~ {text}", columns).terms
    except GeovaryError:
        return []
    return [
        effect
        for effect in pool
        for term in terms
        if term.describes(effect.source)
        and set(effect.multiplier.product) in map(set, term.multiplied)
        and term.options.get("model", effect.model) == effect.model
    ]
