"""The infinite sum in the Tweedie density, over the number j of gamma amounts in a positive value."""

import math

import numpy as np

from geovary.arrays import Array
from geovary.sparse.kernel import Floats, kernel, routine

# A sum whose largest term comes before this one takes every term, from a table.
_TABULATED = 64
_NEGLIGIBLE = -32.0
_LEAST_WEIGHT = math.exp(_NEGLIGIBLE)
_MOST_STEPS = 100

# The log of a sum, and its derivatives in log z and in shape.
_Sum = tuple[float, float, float]


@routine
def _divisor(j: float, shape: float) -> tuple[float, float]:
    """log(j! gamma(j shape)), and its derivative in shape."""
    x, digamma = j * shape, 0.0
    log_divisor = math.lgamma(j + 1) + math.lgamma(x)
    while x < 12:
        digamma -= 1 / x
        x += 1
    s = 1 / (x * x)
    digamma += math.log(x) - 0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    return log_divisor, j * digamma


@routine
def _tabulate(table: Array, shape: float) -> None:
    """For each j: `_divisor`; by how much its log rises to j + 1; and exp of minus the rise of that rise."""
    table[1, 0], table[1, 1] = _divisor(1.0, shape)
    for j in range(2, len(table)):
        table[j, 0], table[j, 1] = _divisor(float(j), shape)
        table[j - 1, 2] = table[j, 0] - table[j - 1, 0]
        table[j - 1, 3] = math.exp(table[j - 2, 2] - table[j - 1, 2]) if j > 2 else 0.0


@routine
def _every_term(table: Array, log_z: float, peak: int) -> _Sum:
    """Each term comes from its neighbour by two products, in place of an exponential."""
    while peak < len(table) - 2 and log_z > table[peak, 2]:
        peak += 1
    while peak > 1 and log_z < table[peak - 1, 2]:
        peak -= 1
    total, count, slope = 1.0, float(peak), -table[peak, 1]
    for step in (1, -1):
        j = peak + step
        weight = ratio = math.exp(step * (log_z - table[min(j, peak), 2])) if j else 0.0
        while weight > _LEAST_WEIGHT and j < len(table) - 1:
            total, count, slope = total + weight, count + weight * j, slope - weight * table[j, 1]
            ratio *= table[j, 3]
            weight *= ratio
            j += step
    return peak * log_z - table[peak, 0] + math.log(total), count / total, slope / total


@routine
def _spaced_terms(log_z: float, peak: float, shape: float) -> _Sum:
    """In a wide bell of terms, those two thirds of a standard deviation apart give the same sum to rounding."""
    stride = max(1.0, np.floor(math.sqrt(peak / (1 + shape)) / 1.5))
    top, total, count, slope = -np.inf, 0.0, 0.0, 0.0
    for step in (stride, -stride):
        j = peak if step > 0 else peak - stride
        for _ in range(_MOST_STEPS):
            if j < 1:
                break
            divisor, change = _divisor(j, shape)
            term = j * log_z - divisor
            if term - top < _NEGLIGIBLE:
                break
            if term > top:
                shrink, weight, top = math.exp(top - term), 1.0, term
                total, count, slope = total * shrink, count * shrink, slope * shrink
            else:
                weight = math.exp(term - top)
            total, count, slope = total + weight, count + weight * j, slope - weight * change
            j += step
    return top + math.log(total * stride), count / total, slope / total


@kernel
def normaliser(logs: Floats, log_rates: Floats, modes: Floats, lows: Floats, highs: Floats) -> Array:
    """The part of the log density that is free of the mean, and its derivatives in log phi and logit(power - 1).

    With a = `lows` = power - 1, b = `highs` = 2 - power and shape = b / a, it holds the sum over j >= 1 of
    z^j / (j! gamma(j shape)), whose largest term is near `modes`. `logs` are those of the values, and `log_rates`
    are -log(phi b). At a value of 0 all three are 0.
    """
    farthest = 1.0
    for mode in modes:
        farthest = max(farthest, mode if mode < _TABULATED else 0.0)
    # No terms fall off more slowly than a Poisson distribution's.
    table, parts = np.empty((int(farthest + 9 * math.sqrt(farthest) + 14), 4)), np.zeros((3, len(logs)))
    shape = log_shape = np.nan
    for row in range(len(logs)):
        if logs[row] == -np.inf:
            continue
        a, b, mode = lows[row], highs[row], modes[row]
        if b / a != shape:
            shape, log_shape = b / a, math.log(b / a)
            _tabulate(table, shape)
        scaled = shape * (logs[row] + log_rates[row] + log_shape)
        if mode < _TABULATED:
            log_sum, count, by_shape = _every_term(table, scaled + log_rates[row], max(1, int(mode)))
        else:
            log_sum, count, by_shape = _spaced_terms(scaled + log_rates[row], np.rint(min(mode, 1e12)), shape)
        parts[0, row], parts[1, row] = log_sum - logs[row], -count / a
        parts[2, row] = count * (a - shape * b - scaled) - shape * by_shape
    return parts
