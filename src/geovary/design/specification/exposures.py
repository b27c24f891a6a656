"""Offsets as exposures: which ones the model exponentiates, and the refusal of one that cannot be a log."""

from collections.abc import Iterator, Sequence

import pandas as pd

from geovary.arrays import Array
from geovary.design.specification.model_formula import Formula
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError
from geovary.formula.evaluation.expressions import Evaluator, Memory
from geovary.formula.parsing.syntax import Node
from geovary.translation import tr

_TO_LINK_SCALE = {"log", "log1p", "log2", "log10", "logit", "qlogis"}
# The log of no exposure is larger than this.
_LARGEST_LOG = 100.0


def exponentiated_offsets(
    formulas: Sequence[Formula], links: Sequence[str], table: pd.DataFrame
) -> Iterator[tuple[int, Node, Array]]:
    """The part, the expression and the values of each offset that is read as a log."""
    reader = Evaluator(table, Memory())
    for part, (formula, link) in enumerate(zip(formulas, links, strict=True)):
        if link in ("log", "logit", "cloglog"):
            yield from ((part, node, reader.numbers(node)) for node in formula.offsets)


def takes_log(node: Node) -> bool:
    return any(inner.kind == "call" and inner.value in _TO_LINK_SCALE for inner in node.walk())


def advice_to_take_log(node: Node, values: Array) -> str:
    advice = tr(
        "If {node} is the exposure itself, such as a population or expected counts, write "
        "offset(log({node})).",
        node=node,
    )
    return advice if values.all() else tr("{advice} Remove the rows where it is zero first.", advice=advice)


def refuse_impossible_offsets(formulas: Sequence[Formula], links: Sequence[str], table: pd.DataFrame) -> None:
    if all(takes_log(node) for formula in formulas for node in formula.offsets):
        return
    for _, node, values in exponentiated_offsets(formulas, links, table):
        if not takes_log(node) and (large := values > _LARGEST_LOG).any():
            raise GeovaryError(
                tr(
                    "offset({node}) has no log, so the model would take the exposure to be exp({node}), "
                    "but {node} is above {largest_log:g} in {rows} and reaches {most:.15g}. "
                    "{advice_to_take_log} If that is a code for a missing value, make it missing.",
                    node=node,
                    largest_log=_LARGEST_LOG,
                    rows=rows_of(table, large),
                    most=values.max(),
                    advice_to_take_log=advice_to_take_log(node, values),
                )
            )
