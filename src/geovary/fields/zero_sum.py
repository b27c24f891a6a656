"""Sparse bases of the vectors that sum to zero."""

import math

import numpy as np
from scipy import sparse

from geovary.arrays import Sparse

# Differences are the sparsest basis, but multiply a penalty's condition number by about n^2.
MOST_DIFFERENCES = 64


def zero_sum_basis(n: int, most_differences: int = MOST_DIFFERENCES) -> tuple[Sparse, float]:
    """A basis B, (n, n - 1), of the vectors that sum to zero, and log|B'B|."""
    if n <= most_differences:
        return sparse.csr_array(np.eye(n, n - 1) - np.eye(n, n - 1, -1)), math.log(n)
    return _haar_basis(n), 0.0


def _haar_basis(n: int) -> Sparse:
    """An orthonormal basis in which each column sets one half of a span against the other."""
    spans, rows, values = [(0, n)], [], []
    for first, end in spans:
        middle = (first + end) // 2
        left, right = middle - first, end - middle
        rows.append(np.arange(first, end))
        values.append(np.repeat([right, -left], [left, right]) / math.sqrt(left * right * (left + right)))
        spans += [half for half in ((first, middle), (middle, end)) if half[1] - half[0] > 1]
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((np.concatenate(values), np.concatenate(rows), starts), shape=(n, n - 1)).tocsr()
