"""Fields over time that have values at a few times only."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse


def interpolation(knots: Array, times: Array) -> Sparse:
    """(times, knots): the straight line between the two knots around each time."""
    left = np.clip(np.searchsorted(knots, times, side="right") - 1, 0, len(knots) - 2)
    share = np.round((times - knots[left]) / np.diff(knots)[left], 12)
    rows = np.arange(len(times))
    entries = np.r_[1 - share, share], (np.r_[rows, rows], np.r_[left, left + 1])
    matrix = sparse.csr_array(entries, shape=(len(times), len(knots)))
    matrix.eliminate_zeros()
    return matrix
