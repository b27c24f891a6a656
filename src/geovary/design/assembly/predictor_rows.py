"""Freezing one linear predictor, and building its rows for any table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from geovary import limits
from geovary.arrays import Array, Sparse
from geovary.design.assembly.components import TermComponent, components_of
from geovary.design.assembly.effects import Effect, FixedColumn
from geovary.design.assembly.fixed_effects import fixed_columns, has_intercept
from geovary.design.specification.model_formula import Formula
from geovary.errors import GeovaryError
from geovary.families.family import Response
from geovary.formula.encoding.column_coding import Coder, ColumnSet, plain
from geovary.formula.encoding.entries import assemble
from geovary.formula.encoding.frame import Frame, Schema
from geovary.formula.parsing.syntax import Node
from geovary.inference import memory
from geovary.translation import tr

# A sparse entry and the work arrays that make it.
_ENTRY_BYTES = 32


class Rows(NamedTuple):
    """A table's linear predictors, eta[p] = offset[p] + matrices[p] @ x, and what the family reads from it."""

    matrices: tuple[Sparse, ...]
    offset: Array
    response: Response


@dataclass
class PredictorDraft:
    """One predictor, before its columns are checked against one another."""

    formula: Formula
    fixed: list[FixedColumn]
    components: list[TermComponent]
    notes: list[str]

    def without(self, dropped: Sequence[int]) -> "PredictorDraft":
        """The predictor without these fixed columns.

        Its formula names the implied global effects, so that they stay when a variant drops their fields.
        """
        broken = {self.fixed[j].column.product for j in dropped}
        per = {
            component.copies[0][0]
            for component in self.components
            if component.copies and not component.copies[1]
        }
        brought = dict.fromkeys(column.column.product for column in self.fixed if column.implied)
        broken |= {product for term in self.formula.terms for product in term.global_products}
        products = [
            product for product in brought if product and product not in broken and per.isdisjoint(product)
        ]
        formula = replace(
            self.formula,
            intercept=any(not column.column.product for column in self.fixed),
            fixed=tuple(sorted((*self.formula.fixed, *products), key=len)),
        )
        gone = [self.fixed[j].column for j in dropped]

        def measured(fixed: FixedColumn) -> FixedColumn:
            ours = fixed.column
            cells = [c for c in gone if (c.product, c.measures) == (ours.product, ours.measures)]
            return replace(fixed, left_out=cells[0]) if ours.overlaps and len(cells) == 1 else fixed

        kept = [measured(fixed) for j, fixed in enumerate(self.fixed) if j not in dropped]
        return replace(self, formula=formula, fixed=kept)


def draft_predictor(
    formula: Formula, frame: Frame, observed: Array, standardize: bool, part: int
) -> PredictorDraft:
    formula, notes = formula.resolved(frame.schema)
    coder = Coder(frame, observed, standardize)
    coder.centred = has_intercept(formula, coder)
    if coder.centred and not formula.intercept:
        notes.append(
            tr("The baseline's field sums to zero, so an intercept comes with it. mean=False leaves it out.")
        )
    components, merges = components_of(formula.terms, coder, part)
    fixed = fixed_columns(formula, coder, part, coder.centred)
    if not (fixed or components):
        raise GeovaryError(
            tr(
                "The formula '{formula}' leaves nothing to estimate. Add an intercept or a term.",
                formula=formula,
            )
        )
    return PredictorDraft(formula, fixed, components, notes + coder.notes + merges)


def check_size(components: Sequence[TermComponent], schema: Schema, rows: int) -> None:
    """Refuses a model that is too large, before any field is built. The engine checks the factorisation itself."""
    sizes = [c.unknowns(schema) for c in components]
    if sum(sizes) > limits.MAX_LATENT:
        largest = components[int(np.argmax(sizes))]
        raise GeovaryError(
            tr(
                "The model has {count:,} latent values, and the limit is {max_latent:,}. The largest term "
                "is {label}, with {value}. Use fewer places, periods or levels, or let fewer coefficients "
                "vary.",
                count=sum(sizes),
                max_latent=limits.MAX_LATENT,
                label=largest.label,
                value=" x ".join(f"{n:,}" for n in largest.shape(schema)),
            )
        )
    memory.require_for_fit(_ENTRY_BYTES * sum(_entries(c, schema, rows) for c in components), sum(sizes))


def _entries(component: TermComponent, schema: Schema, rows: int) -> float:
    """About how many sparse entries a component takes, in the predictor and in a precision matrix of its own."""
    in_row = math.prod(axis.width for axis in component.axes)
    levels = math.prod(schema.factors[plain(node)].size for node in component.column.factors)
    neighbours = math.prod(axis.neighbours for axis in component.axes)
    own = component.unknowns(schema) * neighbours + component.size(schema)
    return rows * in_row / levels + own * (len(component.axes) > 1)


def predictor_matrix(
    frame: Frame, fixed: Sequence[FixedColumn], effects: Sequence[Effect], part: int, size: int
) -> Sparse:
    ours = [effect for effect in effects if effect.part == part]
    per = [effect.grouping[0] for effect in ours if effect.per]
    placed = ((j, column.column) for j, column in enumerate(fixed) if column.part == part)
    blocks = ColumnSet(placed, frame).blocks(frame, look_up=per) + [effect.block(frame) for effect in ours]
    return assemble(blocks, (frame.size, size))


def offsets(frame: Frame, formulas: Sequence[Formula]) -> Array:
    """Each part's offset, (parts, rows). It is minus infinity in a row with no exposure."""
    total = np.zeros((len(formulas), frame.size))
    for part, formula in enumerate(formulas):
        for node in formula.offsets:
            if not frame.shows((node,)):
                raise GeovaryError(
                    tr(
                        "The table lacks the columns of {offset_text}. Add them, or ask for rates with "
                        "offset=False.",
                        offset_text=formula.offset_text(node),
                    )
                )
            total[part] += _offset(frame, node)
    return total


def _offset(frame: Frame, node: Node) -> Array:
    if (key := ("offset", node)) not in frame.cache:
        values = frame.numbers(node)
        advice = tr("An exposure must be zero or more. Correct or remove those rows.")
        frame.require_finite(node, np.where(values == -np.inf, 0, values), advice)
        frame.cache[key] = values
    return frame.cache[key]


def require_exposure(frame: Frame, formulas: Sequence[Formula]) -> None:
    """Refuses a zero exposure in the fitted table, from which rows with neither exposure nor cases are gone."""
    offsets(frame, formulas)
    advice = tr(
        "No family can give a response above zero where the exposure is zero, not even poisson or "
        "nbinom2. Correct the exposure, or remove those rows."
    )
    for node in (node for formula in formulas for node in formula.offsets):
        frame.require_finite(node, _offset(frame, node), advice)
