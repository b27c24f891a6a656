"""The infinite sum in the Tweedie density, over the number j of gamma amounts in a positive value."""

import math

import numpy as np

from geovary.arrays import Array
from geovary.sparse.kernel import Floats, kernel, routine

_TABLE = 64
_NEGLIGIBLE = -32.0
_MOST_STEPS = 100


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


@kernel
def series(log_z: Floats, modes: Floats, shapes: Floats) -> Array:
    """log(sum over j >= 1 of z^j / (j! gamma(j shape))), and its derivatives in log z and in shape.

    The sum runs outwards from the largest term, near `modes`. Where the terms form a wide bell, those two
    thirds of a standard deviation apart give the same sum to rounding, so no value needs over a few dozen.
    """
    table = np.empty((_TABLE, 2))
    sums = np.empty((3, len(log_z)))
    for row in range(len(log_z)):
        shape = shapes[row]
        if row == 0 or shape != shapes[row - 1]:
            for i in range(1, _TABLE):
                table[i, 0], table[i, 1] = _divisor(float(i), shape)
        peak = max(1.0, np.rint(min(modes[row], 1e12)))
        stride = 1.0 if peak < _TABLE else max(1.0, np.floor(math.sqrt(peak / (1 + shape)) / 1.5))
        top, total, count, slope = -np.inf, 0.0, 0.0, 0.0
        for step in (stride, -stride):
            j = peak if step > 0 else peak - stride
            for _ in range(_MOST_STEPS):
                if j < 1:
                    break
                divisor, change = (table[int(j), 0], table[int(j), 1]) if j < _TABLE else _divisor(j, shape)
                term = j * log_z[row] - divisor
                if term - top < _NEGLIGIBLE:
                    break
                if term > top:
                    shrink, weight, top = math.exp(top - term), 1.0, term
                    total, count, slope = total * shrink, count * shrink, slope * shrink
                else:
                    weight = math.exp(term - top)
                total, count, slope = total + weight, count + weight * j, slope - weight * change
                j += step
        sums[0, row], sums[1, row], sums[2, row] = (
            top + math.log(total * stride),
            count / total,
            slope / total,
        )
    return sums
