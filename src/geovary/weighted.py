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


def quantiles(values: Array, shares: Array | list[float], weights: Array | None = None) -> Array:
    """As NumPy's. Whole weights give those of the rows repeated."""
    if weights is None:
        return np.quantile(values, shares)
    order = np.argsort(values, kind="stable")
    counts = weights[order] / min(1.0, weights.mean())
    # A value holds the ranks of its copies, and a weight below 1 holds the middle of its own.
    ends, inset = np.cumsum(counts), np.minimum(counts, 1) / 2
    ranks = np.column_stack([ends - counts + inset, ends - inset]).ravel()
    return np.interp(
        ranks[0] + np.asarray(shares) * (ranks[-1] - ranks[0]), ranks, np.repeat(values[order], 2)
    )


def slice_means(values: Array, count: int, weights: Array) -> Array:
    """The means of `count` slices of the distribution that have equal weight, from the lowest to the highest."""
    order = np.argsort(values)
    shares, sums = (
        np.append(0, np.cumsum(own[order])) / weights.sum() for own in (weights, weights * values)
    )
    means = count * np.diff(np.interp(np.linspace(0, 1, count + 1), shares, sums))
    return np.clip(means, values.min(), values.max())
