"""The layout shared by every table of results."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.inference.moments import Moments
from geovary.sparse import threads

Columns = dict[str, Array]
_TEXT = pd.Series([], dtype=str).dtype

# Rows times components, past which the two ends of an interval are worth finding side by side.
_WORTH_THREADS = 50_000


def keys_of(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that say what each row of a result is: those before `estimate`."""
    return table.loc[:, :"estimate"].iloc[:, :-1]


def keyed(keys: pd.DataFrame, columns: Mapping[str, Array]) -> pd.DataFrame:
    """The keys, then our columns. A key named like one of ours, as the area code "sd", gains a "_"."""
    taken = {*columns, *keys.columns}
    shown = {}
    for name in keys.columns:
        label = name
        if name in columns:
            while label in taken:
                label += "_"
            taken.add(label)
        shown[label] = keys[name].array
    return pd.DataFrame({**shown, **columns}, index=keys.index)


def text_column(values: Iterable[str]) -> ExtensionArray:
    """A column that is of pandas' type for text even if it is empty."""
    return pd.array(list(values), dtype=_TEXT)


def joined(chunks: Iterable[Columns]) -> Columns:
    chunks = list(chunks)
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def quotient(above: Array, below: Array) -> Array:
    """`above / below`, with NaN where `below` is not above zero."""
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


def saturated(values: Array) -> Array:
    """Positive values, with the largest float in place of those whose computation overflowed."""
    return np.nan_to_num(values, nan=np.finfo(float).max)


def with_median(columns: Columns, median: Array | None = None) -> Columns:
    """Adds `median` and `far_tail` for an estimate that no tail decides. A value at the mode is its own median."""
    estimate = columns["estimate"]
    return columns | {
        "median": estimate if median is None else median,
        "far_tail": np.zeros(len(estimate), bool),
    }


def moment_columns(moments: Moments, tail: float) -> Columns:
    columns = {"estimate": moments.mean, "sd": moments.sd}
    most = None if moments.means.size > _WORTH_THREADS else 1
    lower, upper = threads.each(moments.quantile, [tail, 1 - tail], most)
    return columns | {"lower": lower, "upper": upper}


def normal_columns(estimate: Array, sd: Array, tail: float) -> Columns:
    reach = ndtri(1 - tail) * sd
    return {"estimate": estimate, "sd": sd, "lower": estimate - reach, "upper": estimate + reach}


def lognormal_columns(estimate: Array, log_sd: Array, tail: float) -> Columns:
    """The delta method for a positive quantity, with the interval made on the log scale."""
    with np.errstate(over="ignore", divide="ignore"):
        centre, reach = np.log(estimate), ndtri(1 - tail) * log_sd
        lower, upper = np.exp(centre - reach), saturated(np.exp(centre + reach))
    return {"estimate": estimate, "sd": estimate * log_sd, "lower": lower, "upper": upper}


def sample_columns(draws: Array, tail: float) -> Columns:
    """The mean, sd and interval of each column of `draws`, which is (n, quantities)."""
    lower, upper = np.quantile(draws, [tail, 1 - tail], axis=0)
    return {"estimate": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "lower": lower, "upper": upper}
