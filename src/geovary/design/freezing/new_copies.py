"""The copies that `per=` makes, for periods that have no response: new ones, or blank in the table.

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
from geovary.formula.encoding.column_coding import Column, plain
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import FactorKey, Schema
from geovary.terms import GroupTerm, Levels


class _NewMean(GroupTerm):
    """The source of the effects that stand for the means of such periods. No formula can name it."""

    kind = "mean"
    has_variance = False


def period_factors(effects: Sequence[Effect], formulas: Sequence[Formula], schema: Schema) -> set[FactorKey]:
    """The factors of `per=` that may gain levels: those that label periods and are not also ordinary terms.

    A spline's copies count as ordinary terms, since the straight line of each has no prior.
    """
    ordinary = {plain(node) for formula in formulas for product in formula.fixed for node in product}
    ordinary |= {plain(node) for effect in effects for node in effect.multiplier.factors}
    ordinary |= {effect.component.copies for effect in effects if effect.smooth and effect.component.copies}
    copied = {effect.component.copies for effect in effects if effect.per and effect.component.copies}
    return set(filter(schema.labels_periods, copied - ordinary))


def mean_components(
    fixed: Sequence[FixedColumn], components: Sequence[TermComponent], schema: Schema
) -> list[TermComponent]:
    """One for each set of means whose factor has unfitted levels, unless `components` has it already."""
    copied = {(c.part, c.copies): c.source.per for c in components if c.source.per and c.copies}
    done = {(c.part, c.copies) for c in components if isinstance(c.source, _NewMean)}
    return [
        TermComponent(_NewMean(options={"per": per}), column, part, (Levels(key),), label)
        for (part, key), per in copied.items()
        if (part, key) not in done and schema.factors[key].unfitted and schema.factors[key].fitted > 1
        for column, _ in _means(fixed, part, key)
        for label in [f"new mean({column.name}, per={per.label})"]
    ]


def is_mean(effect: Effect) -> bool:
    return isinstance(effect.source, _NewMean)


def mean_effect(
    component: TermComponent,
    fixed: Sequence[FixedColumn],
    schema: Schema,
    estimate: Array | None,
    field: int,
    noise: Array,
) -> Effect:
    """The effect of a mean's component. It is zero at a fitted level.

    At any other it is the average of the fitted means, plus an independent normal term whose 95% interval is the t
    interval for one more of them.

    Args:
        estimate: the fitted latent vector, which starts with the fixed effects. Without it there is no such term.
        field, noise: the position of the field of those terms, and where that of each unfitted level lies in x.
    """
    assert component.copies is not None
    factor, identity = schema.factors[component.copies], component.column.identity
    means = _means(fixed, component.part, component.copies)
    positions = next(found for column, found in means if column.identity == identity)
    count, unfitted, sd = factor.fitted, list(factor.unfitted), 0.0
    if estimate is not None:
        # A level without a column is the reference, whose mean is zero.
        values = np.append(estimate[positions], np.zeros(count - len(positions)))
        sd = values.std(ddof=1) * np.sqrt(1 + 1 / count) * stdtrit(count - 1, 0.975) / ndtri(0.975)
    columns = np.full((factor.size, len(positions) + 1), -1)
    columns[unfitted, :-1], columns[unfitted, -1] = positions, noise
    weights = np.tile(np.append(np.full(len(positions), 1 / count), sd), (factor.size, 1))
    whole = slice(0, int(noise.max()) + 1)
    return Effect(component, (), Entries(columns, weights), component.label, factor.size, 0, field, whole)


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
