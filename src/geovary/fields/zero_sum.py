"""A sparse basis of the vectors that sum to zero."""

import math

import numpy as np
from scipy import sparse

from geovary.arrays import Sparse

# By the order of a penalty, the most values over which plain differences keep its condition number near 1e10.
_MOST_DIFFERENCES = {1: 512, 2: 64}


def safe_span(n: int, order: int) -> int:
    """The longest span for a penalty of this order, whose condition number grows as n^(2 order) span^2."""
    return max(_MOST_DIFFERENCES[order] ** (order + 1) // n**order, 1)


def zero_sum_basis(n: int, longest_span: int) -> tuple[Sparse, float]:
    """A basis B, (n, n - 1), and log|B'B|.

    A span that is too long has one column that sets its halves against each other, and is then split.
    Within each span that is left, a column sets one value against the next. Those are far sparser, so long spans
    make a fit quicker. With spans of 1 this is Haar's basis.
    """
    spans, log_volume = [(0, n)], 0.0
    rows, values = [np.zeros(0, int)], [np.zeros(0)]
    for first, end in spans:
        size = end - first
        if size <= longest_span:
            rows += list(np.add.outer(np.arange(first, end - 1), [0, 1]))
            values += [np.array([1.0, -1.0])] * (size - 1)
            log_volume += math.log(size)
        else:
            left, right = size // 2, size - size // 2
            rows.append(np.arange(first, end))
            values.append(np.repeat([right, -left], [left, right]) / math.sqrt(left * right * size))
            spans += [(first, first + left), (first + left, end)]
    arrays = np.concatenate(values), np.concatenate(rows), np.cumsum([*map(len, rows)])
    return sparse.csc_array(arrays, shape=(n, n - 1)).tocsr(), log_volume
