"""The categories of an ordinal or multinomial response: which there are, in what order, and which each row has."""

from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.design.specification.model_formula import Formula, parse_formula, response_form
from geovary.design.specification.part_formulas import given_texts
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.families.distributions.categories import Categories, plain_category
from geovary.families.family import Family
from geovary.formula.encoding.frame import Frame, Schema
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.evaluation.values import is_categorical, type_of
from geovary.formula.parsing.syntax import Node
from geovary.translation import tr


def with_categories(family: Family, formula: Any, data: pd.DataFrame) -> Family:
    """A family of categories that knows them, since they decide how many predictors it has. Any other, as it is."""
    if not isinstance(family, Categories):
        return family
    texts = given_texts(formula)
    columns = [str(name) for name in data.columns.tolist()]
    formulas = [parse_formula(text, columns) for text in texts]
    node = next((f.response for f in formulas if f.response is not None), None)
    # What is wrong with any other formula is said where formulas are read.
    if node is not None and family.categories is None and sources_of(node) and not response_form(node):
        family = family.with_categories(
            (_in_order if family.ordered else _reference_first)(Frame(data, Schema()), node)
        )
    _refuse_shared_offset(formulas, family)
    return family


def _reference_first(frame: Frame, node: Node) -> list[Any]:
    """Fields belong to the odds against the reference, so that of plain text must not depend on how it is spelled."""
    labels = frame.labels(node).used()
    levels, chosen = (
        labels.levels.tolist(),
        node.kind == "call" and len(node.operands) + len(node.keywords) > 1,
    )
    if (
        levels
        and type_of(labels.levels) == "text"
        and not (chosen or is_categorical(frame.column(sources_of(node)[0])))
    ):
        levels.insert(0, levels.pop(int(np.bincount(labels.codes + 1)[1:].argmax())))
    return levels


def _in_order(frame: Frame, node: Node) -> list[Any]:
    """The order that the user gave, with cut() or as ordered pandas categories, or else that of numbers or dates."""
    labels = frame.labels(node).used()
    levels = labels.levels.tolist()
    declared = node.kind == "name" and getattr(frame.column(node.value).dtype, "ordered", False)
    if declared or (node.kind == "call" and node.value == "cut"):
        return levels
    if type_of(labels.levels) != "text":
        return sorted(levels)
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce")
    if numbers.notna().all() and numbers.is_unique:
        return [levels[j] for j in numbers.argsort()]
    raise GeovaryError(
        tr(
            "The categories of {name!r} have no order yet: {values}. List them from the lowest to the highest, in "
            "gv.families.ordinal(categories=[...]), or with --categories on the command line. If they have no order, "
            'use family="multinomial".',
            name=node.label,
            values=listing(levels, most=12),
        )
    )


def _refuse_shared_offset(formulas: list[Formula], family: Family) -> None:
    if len(formulas) == 1 < len(family.parts) and formulas[0].offsets:
        raise (
            formulas[0]
            .offsets[0]
            .error(
                "An offset that all categories share cancels out of their probabilities. Remove it, or give each "
                f"of {listing(family.parts)} its own formula."
            )
        )


def category_codes(frame: Frame, node: Node, family: Any) -> tuple[Array, str]:
    """Each row's position among the family's categories, NaN where it is missing; and a note that lists them."""
    labels, places = frame.labels(node).used(), {str(name): k for k, name in enumerate(family.levels)}
    known = np.array(
        [places.get(str(plain_category(level)), np.nan) for level in labels.levels.tolist()], float
    )
    if (unknown := np.isnan(known)).any():
        raise GeovaryError(
            tr(
                "The response {name!r} is {values} in {rows}, which is not among the categories {categories}. "
                "Correct those rows, or add it to the categories.",
                name=node.label,
                values=listing(labels.levels[unknown]),
                rows=rows_of(frame.table, np.append(unknown, False)[labels.codes]),
                categories=listing(family.levels, most=len(family.levels)),
            )
        )
    if family.ordered:
        order = " < ".join(map(str, family.levels))
        note = tr("The categories of {name!r} are in the order {order}.", name=node.label, order=order)
    else:
        note = tr(
            "Each category of {name!r} is compared with the reference, {first!r}.",
            name=node.label,
            first=family.levels[0],
        )
    return np.append(known, np.nan)[labels.codes], note


def as_positions(family: Family, values: Any) -> Any:
    """Responses that are given as text or pandas categories, as positions. Numbers are positions already."""
    if not family.categorical or np.ndim(values) != 1:
        return values
    column = pd.Series(values)
    if not is_categorical(column) and type_of(column) == "numbers":
        return values
    return category_codes(
        Frame(column.to_frame("values"), Schema()), Node("values", "name", "values"), family
    )[0]
