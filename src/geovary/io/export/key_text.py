"""Ids, periods and levels as they are written in a file."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa


def labels(column: pd.Series, spell: Callable[[str], str] = str) -> pa.Array:
    """A column as text, each distinct value spelled once. Dates lose a time of day that says nothing."""
    codes, distinct = pd.factorize(column)
    text = [spell(value) for value in pd.Index(np.asarray(distinct)).astype(str)]
    return pa.array(text, pa.string()).take(pa.array(codes, mask=codes < 0))
