"""Differences of log gamma functions that keep their digits for a large argument, with their derivatives.

Quadrature asks for them at every node of every row. So each loop here does the same work for any argument and calls
no library, which lets it compile to vector instructions.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from geovary.arrays import Array
from geovary.families.calculus import Jet, clipped
from geovary.sparse.kernel import Floats, kernel

# From here up, Stirling's series is exact to rounding. A smaller argument is raised by this much.
_LARGE = 8
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# The series' coefficient of x^-1, x^-3 and so on.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400)
_LOG_2 = math.log(2)
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))

_Slopes = tuple[float, float, float]

# A loop that still holds a call is not vectorised.
_inlined: Any = register_jitable(error_model="numpy", forceinline=True, fastmath={"contract"})


@_inlined
def _log(x: float) -> float:
    """With x = 2^k m and m near 1, log m is twice the inverse hyperbolic tangent of (m - 1) / (m + 1)."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _BITS_OF_ROOT_HALF) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    ratio, series = (m - 1) / (m + 1), 0.0
    for j in range(10, -1, -1):
        series = series * (ratio * ratio) + 2 / (2 * j + 1)
    return float(np.int32(k) * _LOG_2 + ratio * series) if 0 < x < np.inf else np.nan


@_inlined
def _gap(s: float, x: float) -> float:
    """log gamma(x) - x (log x - 1), at x = exp(s). A small x is raised to z by the gamma function's recurrence."""
    z, product = x + _LARGE if x < _LARGE else x, 1.0
    for j in range(1, _LARGE):
        product *= x + j
    inverse, series = 1 / z, 0.0
    for j in range(len(_STIRLING) - 1, -1, -1):
        series = series * (inverse * inverse) + _STIRLING[j]
    raised = (z - 0.5) * _log(z) - _LARGE - (x + 1) * s - _log(product)
    return _HALF_LOG_2PI + inverse * series + (raised if x < _LARGE else -s / 2)


@_inlined
def _gap_slopes(s: float, x: float) -> _Slopes:
    """The first three derivatives of `_gap` in s."""
    z = x + _LARGE if x < _LARGE else x
    a, b, c, inverse = 0.0, 0.0, 0.0, 1 / z
    for j in range(len(_STIRLING) - 1, -1, -1):
        square, exponent = inverse * inverse, 2.0 * j + 1
        a = a * square - exponent * _STIRLING[j]
        b = b * square + exponent * exponent * _STIRLING[j]
        c = c * square - exponent * exponent * exponent * _STIRLING[j]
    a, b, c = a * inverse - 0.5, b * inverse, c * inverse
    ones, twos, threes = 0.0, 0.0, 0.0
    for j in range(1, _LARGE):
        share = x / (x + j)
        ones, twos, threes = ones + share, twos + share * share, threes + share * share * share
    # x^j times the j-th derivative of log gamma at x + 1, less what x (log x - 1) contributes to the first.
    share = x * inverse
    first = x * (_log(z) - s) + share * a - ones
    second = share * share * (z + b - a) + twos
    third = share * share * share * (c - 3 * b + 2 * a - z) - 2 * threes
    return (first - 1, first + second - x, first + 3 * second + third - 2 * x) if x < _LARGE else (a, b, c)


@_inlined
def _gain(count: float, s: float, r: float) -> float:
    """log(1 + count / r), where r = exp(s) may have underflowed."""
    ratio = count / r
    total = 1 + ratio
    log = _log(total if s > -30 else count + r)
    return log + (ratio - (total - 1)) / total if s > -30 else log - s


@kernel
def _gaps(logs: Floats, values: Floats, order: int) -> Array:
    jets = np.empty((4 if order else 1, len(logs)))
    for i in range(len(logs)):
        jets[0, i] = _gap(logs[i], values[i])
    for i in range(len(logs) if order else 0):
        jets[1, i], jets[2, i], jets[3, i] = _gap_slopes(logs[i], values[i])
    return jets


@kernel
def _risings(counts: Floats, logs: Floats, values: Floats, order: int) -> Array:
    jets, gains = np.empty((4 if order else 1, len(logs))), np.empty(len(logs))
    for i in range(len(logs)):
        gains[i] = _gain(counts[i], logs[i], values[i])
    for i in range(len(logs)):
        count, s, r, gain = counts[i], logs[i], values[i], gains[i]
        value = r * gain + count * (gain - 1) + (_gap(s + gain, r + count) - _gap(s, r))
        jets[0, i] = 0.0 if count * (count - 1) == 0 else value
    for i in range(len(logs) if order else 0):
        count, s, r, gain = counts[i], logs[i], values[i], gains[i]
        # The derivatives of log(r + count).
        first = r / (r + count)
        second = first * count / (r + count)
        third = second * (1 - 2 * first)
        (a, b, c), bottom, grown = _gap_slopes(s + gain, r + count), _gap_slopes(s, r), r * gain
        bend = c * first * first * first + 3 * b * first * second + a * third
        slopes = (
            grown - count + (a * first - bottom[0]),
            grown - count * first + (b * first * first + a * second - bottom[1]),
            grown - count * (first + second) + (bend - bottom[2]),
        )
        jets[1, i], jets[2, i], jets[3, i] = (0.0, 0.0, 0.0) if count * (count - 1) == 0 else slopes
    return jets


def flattened(values: Any, shape: tuple[int, ...]) -> Array:
    """Broadcast to this shape, as the one contiguous vector that a kernel takes."""
    return np.asarray(values if np.shape(values) == shape else np.full(shape, values), float).ravel()


def stirling_gap(s: Any, order: int) -> Jet:
    """log gamma(x) - x (log x - 1) as a function of s = log x.

    It grows only like s, so densities written with it keep their digits as the dispersion vanishes.
    """
    logs = flattened(s, np.shape(s))
    with np.errstate(over="ignore"):
        return list(_gaps(logs, np.exp(logs), order)[: order + 1].reshape(order + 1, *np.shape(s)))


def log_rising(count: Array, s: Any, order: int) -> Jet:
    """log(gamma(r + count) / (gamma(r) r^count)) as a function of s = log r. It tends to 0 as r grows."""
    shape = np.broadcast(count, s).shape
    counts, logs = (flattened(x, shape) for x in (count, clipped(s, high=300.0)))
    return list(_risings(counts, logs, np.exp(logs), order)[: order + 1].reshape(order + 1, *shape))
