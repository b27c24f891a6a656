"""Elementary functions as plain arithmetic, so that a kernel's loop over them compiles to vector instructions.

The system's library takes one number at a time, which is several times as slow. These agree with it to 12 digits.
"""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx

from geovary.sparse.kernel import inlined
from geovary.sparse.vectors import polynomial

_SMALLEST_EXPONENT = -700.0
# log 2 in two parts, of which the first times an exponent is exact.
_LOG_2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LOG_2_LOW = 1.9082149292705877e-10
_ROUNDING = 1.5 * 2**52  # adding this leaves the nearest whole number in the lowest bits
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MIDDLE = 5.0


def _mills_series() -> tuple[float, ...]:
    """In t = (z - 5) / (z + 5), the normal tail times (z + 5) exp(z^2 / 2) is smooth for every z from 0 up."""

    def smooth(t: Any) -> Any:
        z = _MIDDLE * (1 + t) / (1 - t)
        return (z + _MIDDLE) * erfcx(z / math.sqrt(2)) / 2

    chebyshev = np.polynomial.chebyshev
    return tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(smooth, 21)).tolist())


_EXP = tuple(1 / math.factorial(k) for k in range(13))
_ATANH = tuple(1 / k for k in range(1, 20, 2))
_MILLS = _mills_series()


@inlined
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0. It is 0 below 1e-304."""
    shifted = np.float64(max(x, _SMALLEST_EXPONENT) * (1 / math.log(2)) + _ROUNDING)
    twos = shifted - _ROUNDING
    power = np.int64((shifted.view(np.int64) + 1023) << 52).view(np.float64)
    value = power * polynomial(_EXP, x - twos * _LOG_2_HIGH - twos * _LOG_2_LOW)
    return 0.0 if x < _SMALLEST_EXPONENT else value


@inlined
def log1p(x: float) -> float:
    """log(1 + x) for finite x > -1."""
    bits = np.float64(1 + x).view(np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> 52
    rest = x if twos == 0 or x != x else np.int64(bits - (twos << 52)).view(np.float64) - 1
    ratio = rest / (2 + rest)
    return np.int32(twos) * math.log(2) + 2 * ratio * polynomial(_ATANH, ratio * ratio)


@inlined
def normal_tail(z: float) -> tuple[float, float]:
    """P(Z > z) for a standard normal Z, and exp(-z^2 / 2)."""
    height, inverse = exp_of_negative(-z * z / 2), 1 / (abs(z) + _MIDDLE)
    beyond = height * inverse * polynomial(_MILLS, 1 - 2 * _MIDDLE * inverse)
    return (beyond if z > 0 else 1 - beyond), height
