"""Sums and means over groups of rows, as sparse matrices."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geovary.arrays import Array, Sparse
from geovary.formula.evaluation.values import as_labels


def groups(keys: pd.DataFrame, ordered: bool = False) -> tuple[pd.DataFrame, Array]:
    """The distinct rows, and which of them each row is.

    They come in order of first appearance; or, if `ordered`, in the order that a factor's levels have.
    """
    if keys.columns.empty:
        return pd.DataFrame(index=range(1)), np.zeros(len(keys), dtype=np.intp)
    keys = keys.reset_index(drop=True)  # an index level may have the name of a column
    by = [as_labels(column).codes for _, column in keys.items()] if ordered else list(keys.columns)
    group = keys.groupby(by, sort=ordered, observed=True, dropna=False).ngroup().to_numpy()
    return keys.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True), group


def summing(group: Array, weights: Array, size: int | None = None) -> Sparse:
    """The matrix that takes the weighted sum of each group's rows."""
    shape = (int(group.max()) + 1 if size is None else size, len(group))
    return csr_array((weights, (group, np.arange(len(group)))), shape=shape)


def mean_within(keys: pd.DataFrame, matrix: Sparse) -> tuple[pd.DataFrame, Sparse]:
    """The distinct keys, and the mean of each one's rows."""
    distinct, group = groups(keys)
    return distinct, summing(group, 1 / np.bincount(group)[group]) @ matrix
