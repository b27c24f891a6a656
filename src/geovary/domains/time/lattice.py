"""The common step of a set of numbers."""

import numpy as np

from geovary.arrays import Array

# Thirds, months, weeks and days, as rounded fractions of a year: 2020.083.
_FRACTIONS = (3, 6, 12, 24, 36, 52, 365)


def common_step(numbers: Array, merging: bool = False) -> tuple[float, float]:
    """The longest step on whose lattice the sorted, distinct numbers lie, and how far rounding moves them.

    merging: let numbers that differ only in their last decimal be one period, as release 0.1.0 did.
    """
    offsets = numbers - numbers[0]
    if numbers.dtype.kind in "iu" or (not (offsets % 1).any() and offsets[-1] < 2**62):
        return int(np.gcd.reduce(offsets.astype(np.int64))) or 1, 0.0
    noise = max(1e-9 * offsets[-1], 1e-14 * np.abs(numbers).max())
    step = _real_divisor(offsets, noise)
    rounding = _last_decimal(numbers)
    for parts in _FRACTIONS:
        if 1 / parts > 5 * max(step, rounding) and _on_lattice(offsets, 1 / parts, 1.001 * rounding):
            counts = np.rint(offsets * parts).astype(np.int64)
            if merging or np.diff(counts)[np.diff(offsets) > noise].all():
                return int(np.gcd.reduce(counts)) / parts, 1.001 * rounding
    return step, noise


def _real_divisor(offsets: Array, noise: float) -> float:
    gaps = np.diff(offsets)
    shortest = gaps[gaps > noise].min(initial=offsets[-1])
    # Stops far past any limit on periods; the caller refuses what is left.
    counts = np.rint(offsets[-1] / shortest * np.arange(1, 2001))
    for count in counts[counts < 1e6]:
        if _on_lattice(offsets[:50], offsets[-1] / count, noise) and _on_lattice(
            offsets, offsets[-1] / count, noise
        ):
            return float(offsets[-1] / count)
    return noise


def _last_decimal(numbers: Array) -> float:
    exact = (
        places for places in range(1, 9) if np.allclose(numbers.round(places), numbers, rtol=1e-14, atol=0)
    )
    return 10.0 ** -next(exact, 9)


def _on_lattice(offsets: Array, step: float, slack: float) -> bool:
    return bool((np.abs(offsets - step * np.rint(offsets / step)) <= slack).all())
