"""Questions about a model's columns and terms that several checks and tests share."""

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.assembly.effects import Effect, FixedColumn


def multiplier(contribution: Sparse, field: Sparse) -> Array:
    """The value, (n,), by which an effect's field is multiplied in each row."""
    return contribution.multiply(field).sum(axis=1) / np.maximum(field.multiply(field).sum(axis=1), 1e-300)


def fixed_column(design: Design, j: int) -> Array:
    """The standardised values of fixed effect j's covariate, at each observed row."""
    return design.latent.matrices[design.fixed[j].part] @ np.eye(1, design.latent.size, j)[0]


def column_of(design: Design, effect: Effect) -> Array:
    """The standardised covariate that an effect's field multiplies, at each observed row."""
    for j, column in enumerate(design.fixed):
        if (column.part, column.name) == (effect.part, effect.column):
            return fixed_column(design, j)
    table = design.table[design.observed]
    return multiplier(design.contribution(effect, table), design.effect_matrix(effect, table))


def stands_alone(design: Design, column: FixedColumn) -> bool:
    """Whether a fixed effect can be read by itself. A part of a curve, a power or an interaction cannot."""
    others = [e.variables for e in design.effects if e.smooth and e.part == column.part]
    same = (column.part, column.term) if not column.column.measures else None
    others += [
        c.variables
        for c in design.fixed
        if c is not column and c.part == column.part and (c.part, c.term) != same
    ]
    return not any(set(column.variables) & set(variables) for variables in others)


def drifting_baselines(design: Design) -> list[Effect]:
    """The fields that let the baseline change over time differently in each place."""
    return [e for e in design.effects if e.is_baseline and e.over_space and e.over_time]
