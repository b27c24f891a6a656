"""A predictor's fixed columns: those written, and the global effects that come with varying terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.design.assembly.effects import FixedColumn
from geovary.design.specification.model_formula import Formula
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family, Response
from geovary.formula.encoding.column_coding import Coder, Spanned, plain
from geovary.formula.parsing.products import Product
from geovary.formula.parsing.syntax import Node
from geovary.terms import FieldTerm, Term
from geovary.translation import tr

_SLOPE_VARIANCE = 1000.0
_LIMIT = f"{limits.MAX_FIXED:,} fixed effects"


def implied_products(term: Term, coder: Coder) -> list[Product]:
    schema = coder.frame.schema
    if not term.brings_global_effects(schema):
        return []
    found = list(term.global_products)
    for product in term.multiplied:
        if numeric := tuple(node for node in product if not coder.is_factor(node)):
            found.append(numeric)
        if term.sums_to_zero(schema, not product):
            found.append(product)
            if term.per is not None and term.per not in product:
                found.append((*product, coder.as_factor(term.per)))
    return found


def has_intercept(formula: Formula, coder: Coder) -> bool:
    """Whether there is an intercept. A baseline that sums to zero brings one, unless a factor's levels stand in."""
    if formula.intercept:
        return True
    levels = any(all(map(coder.is_factor, product)) for product in formula.fixed)
    return not levels and any(() in implied_products(term, coder) for term in formula.terms)


def fixed_columns(formula: Formula, coder: Coder, part: int, intercept: bool) -> list[FixedColumn]:
    spanned, copied = Spanned(coder), _periods_of_copies(formula, coder)
    implied = sorted((p for term in formula.terms for p in implied_products(term, coder)), key=len)
    columns: list[FixedColumn] = []
    for products, brought in (([()] * intercept + list(formula.fixed), False), (implied, True)):
        for product in products:
            if not (brought and product in spanned):
                coded = coder.columns(product, spanned, limits.MAX_FIXED - len(columns), _LIMIT)
                columns += [FixedColumn(column, column.name, part, brought) for column in coded]
    for node in dict.fromkeys(node for fixed in columns for node in fixed.column.factors):
        if node not in copied:
            _require_responses(coder, node)
    return columns


def _periods_of_copies(formula: Formula, coder: Coder) -> set[Node]:
    """The factors that label periods and are used only by per=. A period of theirs with no response gets no column."""
    schema, found = coder.frame.schema, set()
    ordinary = {node for term in formula.terms for product in term.multiplied for node in product}
    ordinary |= {node for product in formula.fixed for node in product}
    per = [(coder.as_factor(term.per), term) for term in formula.terms if term.per is not None]
    ordinary |= {node for node, term in per if not isinstance(term, FieldTerm)}
    for node, term in per:
        means = any(node in product for product in implied_products(term, coder))
        if means and node not in ordinary and schema.labels_periods(plain(node)):
            factor, unseen = schema.factors[plain(node)], _without_responses(coder, node)
            if factor.size - unseen.sum() > 1:  # the means of the others must have a spread
                schema.factors[plain(node)] = replace(factor, unfitted=tuple(np.flatnonzero(unseen).tolist()))
                found.add(node)
    return found


def _without_responses(coder: Coder, node: Node) -> Array:
    """Marks the levels that no row with a response has."""
    size = coder.frame.schema.factors[plain(node)].size
    return np.bincount(coder.frame.codes(plain(node))[coder.observed], minlength=size) == 0


def _require_responses(coder: Coder, node: Node) -> None:
    frame = coder.frame
    if coder.observed.all():
        return
    factor, codes = frame.schema.factors[plain(node)], frame.codes(plain(node))
    if (unseen := _without_responses(coder, node)).any():
        raise GeovaryError(
            tr(
                "{name} is {levels} only in {rows}, which have no response, so that fixed effect cannot "
                "be estimated. Remove those rows, or use a group effect such as (1 | g); in a varying "
                "term, mean=False leaves the fixed effect out.",
                name=factor.name,
                levels=listing(factor.levels[unseen]),
                rows=rows_of(frame.table, unseen[codes]),
            )
        )


def fixed_precision(
    columns: Sequence[FixedColumn], family: Family, response: Response, offset: Array
) -> Array:
    """The prior precision of each fixed effect: N(0, 1000) per sd of its column, in the predictor's unit.

    The intercept's prior is flat.
    """
    variances = np.array(
        [_SLOPE_VARIANCE * family.unit(response, p) ** 2 for p in range(len(family.parts))], float
    )
    for part in set(range(len(variances))) - {fixed.part for fixed in columns if not fixed.column.product}:
        # Without an intercept the other effects must carry the predictor's level, however far it is from zero.
        variances[part] += (
            _SLOPE_VARIANCE * response.average(family.start(response)[part] - offset[part]) ** 2
        )

    def precision(fixed: FixedColumn) -> float:
        usual = 1 / variances[fixed.part] if fixed.column.product else 0.0
        return float(
            max(usual, family.predictors[fixed.part].least_precision) * (fixed.spread / fixed.scale) ** 2
        )

    return np.array([precision(fixed) for fixed in columns], float)
