"""The copies that `per=` makes of a field, for periods that the fit has not seen.

A new period's copy of the field follows its prior. The mean that comes with each copy is a fixed effect and has
no prior, so a new period's mean is predicted as one more draw from the distribution of the fitted ones.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from geovary.arrays import Array
from geovary.design.assembly.components import TermComponent
from geovary.design.assembly.effects import Effect, FixedColumn
from geovary.design.specification.model_formula import Formula
from geovary.fields.iid import iid
from geovary.fields.structure import Structure
from geovary.formula.encoding.column_coding import Column, plain
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import FactorKey, Schema
from geovary.formula.evaluation.values import type_of
from geovary.terms import GroupTerm, Levels


class _NewMean(GroupTerm):
    """The source of the effects that `new_means` adds. No formula can name it."""

    kind = "mean"


def period_factors(effects: Sequence[Effect], formulas: Sequence[Formula], schema: Schema) -> set[FactorKey]:
    """The factors of `per=` that may gain levels: those that label periods and are not also ordinary terms.

    The time column says which factors label periods. Without one, numbers and dates may gain levels, and text not.
    """
    ordinary = {plain(node) for formula in formulas for product in formula.fixed for node in product}
    ordinary |= {plain(node) for effect in effects for node in effect.multiplier.factors}

    def labels_periods(key: FactorKey) -> bool:
        factor = schema.factors[key]
        return type_of(factor.levels) != "text" if schema.axis is None else factor.by_period is not None

    copied = {effect.component.copies for effect in effects if effect.per and effect.component.copies}
    return set(filter(labels_periods, copied - ordinary))


def new_means(
    fixed: Sequence[FixedColumn],
    effects: Sequence[Effect],
    schema: Schema,
    estimate: Array,
    first_field: int,
    start: int,
) -> tuple[list[Structure], list[Effect]]:
    """A field and an effect for each set of means whose factor has gained levels.

    The effect is zero at a fitted level. At a new one it is the average of the fitted means, plus an independent
    normal term whose 95% interval is the t interval for one more of them.

    Args:
        estimate: the fitted latent vector, which starts with the fixed effects.
        first_field, start: the number of fields so far, and their end in the latent vector.
    """
    fields: list[Structure] = []
    added: list[Effect] = []
    copied = {
        (e.part, e.component.copies): e.source.per for e in effects if e.source.per and e.component.copies
    }
    for (part, key), per in copied.items():
        factor = schema.factors[key]
        count, new = factor.fitted, factor.size - factor.fitted
        for column, positions in _means(fixed, part, key) if new and count > 1 else ():
            # A level without a column is the reference, whose mean is zero.
            means = np.append(estimate[positions], np.zeros(count - len(positions)))
            sd = means.std(ddof=1) * np.sqrt(1 + 1 / count) * stdtrit(count - 1, 0.975) / ndtri(0.975)
            columns = np.full((factor.size, len(positions) + 1), -1)
            columns[count:, :-1], columns[count:, -1] = positions, start + np.arange(new)
            weights = np.tile(np.append(np.full(len(positions), 1 / count), sd), (factor.size, 1))
            label = f"new mean({column.name}, per={per.label})"
            component = TermComponent(_NewMean(options={"per": per}), column, part, (Levels(key),), label)
            index, whole = first_field + len(fields), slice(0, start + new)
            added.append(
                Effect(component, (), Entries(columns, weights), label, factor.size, 0, index, whole)
            )
            fields.append(iid(new))
            start += new
    return fields, added


def _means(fixed: Sequence[FixedColumn], part: int, key: FactorKey) -> list[tuple[Column, list[int]]]:
    """Each column that has a fixed effect for the factor's levels, with the positions of those effects."""
    node = key[0][0]
    found: dict[object, tuple[Column, list[int]]] = {}
    for position, one in enumerate(fixed):
        if one.part == part and node in one.column.factors:
            product = tuple(other for other in one.column.product if other != node)
            dummies = tuple(dummy for dummy in one.column.dummies if dummy[0] != node)
            levels = tuple(w for f, w in zip(one.column.factors, one.levels, strict=True) if f != node)
            rest = replace(one.column, product=product, dummies=dummies, levels=levels)
            name = ":".join(piece for piece in rest.name.split(":") if not piece.startswith(node.label))
            rest = replace(rest, name=name or Column().name)
            found.setdefault(rest.identity, (rest, []))[1].append(position)
    return list(found.values())
