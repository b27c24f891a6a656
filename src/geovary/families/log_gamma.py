"""Differences of log gamma functions that keep their digits for a large argument, with their derivatives.

They are compiled, since SciPy's trigamma function alone would take most of a fit's time.
"""

import math
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet
from geovary.sparse.kernel import Floats, kernel, routine

# From here up, Stirling's series is exact to rounding. Up to here, a rising factorial is multiplied out.
_LARGE = 12.0
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
# The series' coefficient of x^-1, x^-3 and so on.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)

_Slopes = tuple[float, float, float]


@routine
def _gap(s: float, x: float) -> float:
    """log gamma(x) - x (log x - 1), at x = exp(s)."""
    if x < _LARGE:
        return math.lgamma(x + 1) - s - x * (s - 1)
    inverse, series = 1 / x, 0.0
    for j in range(len(_STIRLING) - 1, -1, -1):
        series = series * inverse * inverse + _STIRLING[j]
    return _HALF_LOG_2PI - s / 2 + inverse * series


@routine
def _slopes_by_series(x: float) -> _Slopes:
    first, second, third, power, square = -0.5, 0.0, 0.0, 1 / x, 1 / (x * x)
    for j in range(len(_STIRLING)):
        term, exponent = _STIRLING[j] * power, 2.0 * j + 1
        first -= exponent * term
        second += exponent**2 * term
        third -= exponent**3 * term
        power *= square
    return first, second, third


@routine
def _gap_slopes(s: float, x: float) -> _Slopes:
    """The first three derivatives of `_gap` in s. A small x is raised to z by the recurrence of the gamma function."""
    if not x < _LARGE:
        return _slopes_by_series(x)
    z, ones, twos, threes = x + 1, 0.0, 0.0, 0.0
    while z < _LARGE:
        share = x / z
        ones, twos, threes = ones + share, twos + share**2, threes + share**3
        z += 1
    share, (a, b, c) = x / z, _slopes_by_series(z)
    # x^j times the j-th derivative of log gamma at x + 1, less what x (log x - 1) contributes to the first.
    first = x * (math.log(z) - s) + share * a - ones
    second = share**2 * (z + b - a) + twos
    third = share**3 * (c - 3 * b + 2 * a - z) - 2 * threes
    return first - 1, first + second - x, first + 3 * second + third - 2 * x


@kernel
def _gaps(logs: Floats, values: Floats, order: int) -> Array:
    jets = np.empty((4 if order else 1, len(logs)))
    for i, s in enumerate(logs):
        jets[0, i] = _gap(s, values[i])
        if order:
            jets[1, i], jets[2, i], jets[3, i] = _gap_slopes(s, values[i])
    return jets


@kernel
def _risings(counts: Floats, logs: Floats, values: Floats, order: int) -> Array:
    jets = np.zeros((4 if order else 1, len(logs)))
    for i, count in enumerate(counts):
        if count == 0 or count == 1:
            continue
        s, r = logs[i], values[i]
        if 0 < count <= _LARGE and count == int(count) and s > -30:
            excess, inverse = 0.0, 1 / r
            for j in range(1, int(count)):
                excess += j * inverse * (1 + excess)
                if order > 0:
                    share = j / (r + j)
                    jets[1, i] -= share
                    jets[2, i] += share * (1 - share)
                    jets[3, i] += share * (1 - share) * (2 * share - 1)
            jets[0, i] = math.log1p(excess)
            continue
        gain = math.log1p(count / r) if s > -30 else math.log(count + r) - s
        jets[0, i] = r * gain + count * (gain - 1) + (_gap(s + gain, r + count) - _gap(s, r))
        if order:
            # The derivatives of log(r + count).
            first = r / (r + count)
            second = first * count / (r + count)
            third = second * (1 - 2 * first)
            (a, b, c), bottom, grown = _gap_slopes(s + gain, r + count), _gap_slopes(s, r), r * gain
            jets[1, i] = grown - count + (a * first - bottom[0])
            jets[2, i] = grown - count * first + (b * first**2 + a * second - bottom[1])
            bend = c * first**3 + 3 * b * first * second + a * third
            jets[3, i] = grown - count * (first + second) + (bend - bottom[2])
    return jets


def _flat(values: Any) -> Array:
    return np.ascontiguousarray(values, float).ravel()


def stirling_gap(s: Any, order: int) -> Jet:
    """log gamma(x) - x (log x - 1) as a function of s = log x.

    It grows only like s, so densities written with it keep their digits as the dispersion vanishes.
    """
    logs = _flat(s)
    with np.errstate(over="ignore"):
        return list(_gaps(logs, np.exp(logs), order)[: order + 1].reshape(order + 1, *np.shape(s)))


def log_rising(count: Array, s: Any, order: int) -> Jet:
    """log(gamma(r + count) / (gamma(r) r^count)) as a function of s = log r. It tends to 0 as r grows."""
    shape = np.broadcast_shapes(np.shape(count), np.shape(s))
    counts, logs = (
        _flat(x if np.shape(x) == shape else np.broadcast_to(x, shape)) for x in (count, np.minimum(s, 300.0))
    )
    return list(_risings(counts, logs, np.exp(logs), order)[: order + 1].reshape(order + 1, *shape))
