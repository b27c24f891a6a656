"""Responses that only let a model be built, for a study that has none yet."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from geovary.design.specification.part_formulas import given_texts
from geovary.errors import GeovaryError
from geovary.families.family import Family
from geovary.families.links import LINKS
from geovary.formula.parsing.syntax import parse


def with_stand_ins(
    formula: str | Sequence[str] | Mapping[str, str], data: pd.DataFrame, family: Family
) -> tuple[pd.DataFrame, str]:
    """The table with made-up responses that this family accepts, and the name of their column."""
    columns = [str(name) for name in data.columns]
    texts = given_texts(formula)
    response = next(filter(None, (parse(text, columns)[0] for text in texts)), None)
    if response is None or response.kind != "name" or family.categorical:
        raise GeovaryError(
            "A planned model needs one column of numbers before the '~', as in 'y ~ x'. For any other response, "
            "put made-up values in the table, and call simulate on an ordinary Model."
        )
    rng, support, count = np.random.default_rng(0), family.support, len(data)
    values = LINKS[support.link].inverse(rng.standard_normal(count))
    if support.discrete:
        values = np.ones(count) if family.per else np.ceil(values)
    if support.mass_at_zero:
        values = values * rng.permutation(np.arange(count) % 2)
    return data.assign(**{response.value: values}), response.value
