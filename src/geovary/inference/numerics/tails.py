"""Tail areas and quantiles of mixtures of skewed normal distributions.

A component is mean + sd * skewed(z, a) with z standard normal: a shifted lognormal, mirrored when a < 0.
Kernels take means and sds row by row, with the components of a row side by side.
"""

import math

import numpy as np

from geovary.arrays import Array
from geovary.sparse.kernel import Floats, FloatsOut, kernel, routine

# The relative error in a tail's area from which one more Newton step ends the search.
_ACCURACY = 5e-4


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
def _tail(weights: Array, means: Array, sds: Array, a: float, row: int, value: float) -> tuple[float, float]:
    """P(X > value), and the density there."""
    spread = math.copysign(math.sqrt(math.expm1(a * a)), a)
    above = density = 0.0
    for k in range(len(weights)):
        slope = 1 / sds[row * len(weights) + k]
        z = (value - means[row * len(weights) + k]) * slope
        if a != 0:
            if spread * z <= -1:
                above += weights[k] * (a > 0)
                continue
            slope *= spread / (a * (1 + spread * z))
            z = math.log1p(spread * z) / a + a / 2
        above += weights[k] * math.erfc(z / math.sqrt(2)) / 2
        density += weights[k] * slope * math.exp(-z * z / 2)
    return min(above, 1.0), density / math.sqrt(2 * math.pi)


@kernel
def upper_tail(weights: Floats, means: Floats, sds: Floats, shapes: Floats, values: FloatsOut) -> None:
    """Replaces each threshold by the probability of exceeding it."""
    for row in range(len(values)):
        values[row] = _tail(weights, means, sds, shapes[row], row, values[row])[0]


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
    for row in range(len(values)):
        low, high, value = -np.inf, np.inf, values[row]
        for _ in range(200 if scale[row] > 1e-12 * abs(value) else 0):
            above, density = _tail(weights, means, sds, shapes[row], row, value)
            excess = above - (1 - probability)
            if excess > 0:
                low = value
            else:
                high = value
            step = max(-scale[row], min(scale[row], excess / max(density, 1e-300)))
            # A longer step could go from one end of the bracket to the other, and back.
            inside = abs(step) <= (high - low) / 2
            # Judged by the tail's area, since one wide component can make the scale far too coarse.
            if abs(excess) < _ACCURACY * min(probability, 1 - probability):
                value += step * inside
                break
            value = value + step if inside else (low + high) / 2
        values[row] = value
