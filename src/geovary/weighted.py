"""Summaries of rows that count by their weights, so that a weight of 2 equals the row given twice."""

import numpy as np

from geovary.arrays import Array


def degrees_of_freedom(rows: int, weights: Array | None) -> float:
    """The divisor of a variance: the total weight less 1, or less the mean weight if that is smaller."""
    if weights is None:
        return rows - 1.0
    total = float(weights.sum())
    return total - min(1.0, total / rows)


def spread(values: Array, weights: Array | None = None) -> float:
    """The standard deviation, or 1 where there is none."""
    if len(values) < 2 or not np.ptp(values) > 0:
        return 1.0
    squares = np.square(values - np.average(values, weights=weights))
    total = squares.sum() if weights is None else squares @ weights
    return float(np.sqrt(total / degrees_of_freedom(len(values), weights)))
