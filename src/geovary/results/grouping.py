"""Sums and means over groups of rows, as sparse matrices."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geovary.arrays import Array, Sparse


def groups(keys: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The distinct rows in order of first appearance, and which of them each row is."""
    if keys.columns.empty:
        return pd.DataFrame(index=range(1)), np.zeros(len(keys), dtype=np.intp)
    keys = keys.reset_index(drop=True)  # an index level may have the name of a column
    group = keys.groupby(list(keys.columns), sort=False, observed=True, dropna=False).ngroup().to_numpy()
    return keys.iloc[np.unique(group, return_index=True)[1]].reset_index(drop=True), group


def summing(group: Array, weights: Array, size: int | None = None) -> Sparse:
    """The matrix that takes the weighted sum of each group's rows."""
    shape = (int(group.max()) + 1 if size is None else size, len(group))
    return csr_array((weights, (group, np.arange(len(group)))), shape=shape)


def mean_within(keys: pd.DataFrame, matrix: Sparse) -> tuple[pd.DataFrame, Sparse]:
    """The distinct keys, and the mean of each one's rows."""
    distinct, group = groups(keys)
    return distinct, summing(group, 1 / np.bincount(group)[group]) @ matrix
