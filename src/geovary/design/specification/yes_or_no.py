"""A yes/no response that is written as two words or categories."""

import re

import numpy as np
import pandas as pd

from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.formula.evaluation.values import FactorValues, level_name
from geovary.formula.parsing.syntax import Node
from geovary.translation import tr

# Words that themselves mean no, or that the thing was not there.
_NO = re.compile(
    r"(no|not|non)([ _-].*)?|none|n|false|absent|absence|negative|neg|control|failure|undetected|nein|n[aã]o"
    r"|否|阴性|对照|[不无未非没].*"
)


def no_and_yes(labels: FactorValues, node: Node, table: pd.DataFrame, ordered: bool) -> tuple[str, str]:
    """The value that counts as no, and that which counts as yes.

    Yes is the second of the two, as for a factor, unless the second alone is a word for no and the user gave no order.
    """
    names = [level_name(level) for level in labels.levels.tolist()]
    if len(names) > 2:
        usual = np.argsort(-np.bincount(labels.codes + 1)[1:], kind="stable")[:2]
        others = (labels.codes >= 0) & ~np.isin(labels.codes, usual)
        raise GeovaryError(
            tr(
                "A yes/no response has two values, but {name!r} has {values}. Those beyond the two commonest are in "
                "{rows}. Correct them, or say which value is yes, as in {example} ~ x.",
                name=node.label,
                values=listing(names),
                rows=rows_of(table, others),
                example=comparison(node, names[usual[0]]),
            )
        )
    if len(names) < 2:
        raise GeovaryError(
            tr(
                "A yes/no response has two values, but {name!r} has only {values}. "
                "Check that it is the column you meant.",
                name=node.label,
                values=listing(names),
            )
        )
    means_no = [bool(_NO.fullmatch(name.strip().casefold())) for name in names]
    return (names[1], names[0]) if means_no == [False, True] and not ordered else (names[0], names[1])


def comparison(node: Node, value: str) -> str:
    """The response, as a formula spells it, for which this value is yes."""
    mark = "'" if '"' in value else '"'
    return f"({node} == {mark}{value}{mark})"
