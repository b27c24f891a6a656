"""Tail areas and quantiles of mixtures of skewed normal distributions.

A component is mean + sd * skewed(z, a) with z standard normal: a shifted lognormal, mirrored when a < 0.
Kernels take means and sds component by component, and work on a block of rows at a time.
"""

import math

import numpy as np

from geovary.arrays import Array
from geovary.sparse.elementary import log1p, normal_tail
from geovary.sparse.kernel import Floats, FloatsOut, kernel, routine
from geovary.sparse.vectors import at

# The relative error in a tail's area from which one more Newton step ends the search.
_ACCURACY = 5e-4
# So slight a skew changes no digit, and lets one loop serve normal components too.
_NO_SKEW = 1e-30
_BLOCK = 64


def shape(skewness: Array) -> Array:
    """The a that gives this skewness."""
    spread = 2 * np.sinh(np.arcsinh(skewness / 2) / 3)
    return np.where(np.abs(spread) < 1e-6, 0.0, np.sign(spread) * np.sqrt(np.log1p(spread**2)))


def skewed(z: float | Array, a: Array) -> Array:
    """Has mean 0 and variance 1, and rises with z."""
    if not a.any():
        return z + a
    safe = np.where(a == 0, 1.0, a)
    return np.where(a == 0, z, np.expm1(safe * (z - safe / 2)) / (np.sign(safe) * np.sqrt(np.expm1(safe**2))))


@routine
def _tails(
    weights: Array, means: Array, sds: Array, shapes: Array, values: Array, first: int, out: Array
) -> None:
    """For the block of rows from `first`, out[0] gets P(X > value) and out[1] the density there."""
    count = min(_BLOCK, len(values) - first)
    above, density, skews, spreads = at(out, 0), at(out, _BLOCK), at(out, 2 * _BLOCK), at(out, 3 * _BLOCK)
    for i in range(count):
        a = shapes[first + i] if shapes[first + i] != 0 else _NO_SKEW
        above[i], density[i], skews[i], spreads[i] = (
            0.0,
            0.0,
            a,
            math.copysign(math.sqrt(math.expm1(a * a)), a),
        )
    value = at(values, first)
    for k in range(len(weights)):
        weight, mean, sd = weights[k], at(means, k * len(values) + first), at(sds, k * len(values) + first)
        for i in range(count):
            growth = spreads[i] * (value[i] - mean[i]) / sd[i]
            tail, height = normal_tail(log1p(growth) / skews[i] + skews[i] / 2)
            beyond = (growth <= -1) | (growth > 1e300)
            above[i] += weight * (1.0 * (value[i] < mean[i]) if beyond else tail)
            density[i] += weight * (0.0 if beyond else height / (sd[i] * (1 + growth)))
    for i in range(count):
        above[i] = min(above[i], 1.0)
        density[i] *= spreads[i] / (skews[i] * math.sqrt(2 * math.pi))


@kernel
def upper_tail(weights: Floats, means: Floats, sds: Floats, shapes: Floats, values: FloatsOut) -> None:
    """Replaces each threshold by the probability of exceeding it."""
    found = np.empty(4 * _BLOCK)
    for first in range(0, len(values), _BLOCK):
        _tails(weights, means, sds, shapes, values, first, found)
        for row in range(first, min(first + _BLOCK, len(values))):
            values[row] = found[row - first]


@kernel
def solve(
    weights: Floats,
    means: Floats,
    sds: Floats,
    shapes: Floats,
    scale: Floats,
    probability: float,
    values: FloatsOut,
) -> None:
    """Moves each guess to the quantile, by Newton's method within a bracket."""
    found, low, high, left = np.empty(4 * _BLOCK), np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, len(values), _BLOCK):
        count = min(_BLOCK, len(values) - first)
        for i in range(count):
            low[i], high[i], left[i] = -np.inf, np.inf, scale[first + i] > 1e-12 * abs(values[first + i])
        for _ in range(200):
            _tails(weights, means, sds, shapes, values, first, found)
            unsettled = False
            for i in range(count):
                if not left[i]:
                    continue
                value, excess, reach = values[first + i], found[i] - (1 - probability), scale[first + i]
                if excess > 0:
                    low[i] = value
                else:
                    high[i] = value
                step = max(-reach, min(reach, excess / max(found[_BLOCK + i], 1e-300)))
                # A longer step could go from one end of the bracket to the other, and back.
                inside = abs(step) <= (high[i] - low[i]) / 2
                # Judged by the tail's area, since one wide component can make the scale far too coarse.
                if abs(excess) < _ACCURACY * min(probability, 1 - probability):
                    values[first + i], left[i] = value + step * inside, False
                else:
                    values[first + i], unsettled = value + step if inside else (low[i] + high[i]) / 2, True
            if not unsettled:
                break
