"""A quantile of a statistic, and its simulation error, from the statistic's values along lines through draws."""

import math
from typing import Annotated, TypeAlias

import numpy as np
from numba import types

from geovary.arrays import Array
from geovary.sparse.kernel import Floats, FloatsOut, kernel

_Profiles: TypeAlias = Annotated[Array, types.Array(types.float32, 2, "C", readonly=True)]


class LineSample:
    """The lines of one period, r through each of n draws, which are a stratified sample of the mixture's components.

    profiles: (n, images, r, nodes), the statistic along each, at multiples of `spacing` from 0. The images of a draw
    are equally likely points, such as itself and its mirror image.
    starts: (n, images, r), where each begins to count.
    components: that of each draw. shares: the components' weights.
    """

    def __init__(
        self, profiles: Array, spacing: float, starts: Array, components: Array, shares: Array
    ) -> None:
        self._profiles = np.ascontiguousarray(profiles).reshape(starts.size, -1)
        self._spacing, self._starts, self._images = spacing, starts.ravel(), starts.shape[1]
        self._least, self._most = (ends(self._profiles, axis=1).astype(float) for ends in (np.min, np.max))
        # Components too light for two draws each share a stratum.
        heavy = np.bincount(components, minlength=len(shares)).clip(max=len(components) * shares) >= 2
        labels = np.where(heavy, np.arange(len(shares)), len(shares))
        self._strata = labels[components]
        self._counts = np.bincount(self._strata)[self._strata]
        self._weights = np.bincount(labels, shares)[self._strata] / self._counts

    def quantile(self, tail: float, side: int, spread: float) -> tuple[float, float]:
        """The value with probability `tail` above it, or below it if `side` is -1, and its standard error.

        `spread` is about the statistic's sd.
        """
        from scipy.optimize import brentq

        def probability(value: float) -> float:
            return float(self._weights @ self._chances(value, side))

        low, high = self._least.min() - spread, self._most.max() + spread
        if not probability(low if side > 0 else high) > tail:
            return np.nan, np.inf
        found = brentq(lambda value: probability(value) - tail, low, high, xtol=1e-4 * spread)
        density = abs(probability(found - spread / 10) - probability(found + spread / 10)) / (spread / 5)
        # The lines through one draw rise and fall together, so the variance is that of their sum.
        chances, counts = self._chances(found, side), self._counts
        gaps = chances - np.bincount(self._strata, chances)[self._strata] / counts
        variance = (self._weights * gaps) ** 2 @ (counts / np.maximum(counts - 1, 1))
        return found, float(np.sqrt(variance)) / max(density, 1e-100)

    def _chances(self, value: float, side: int) -> Array:
        """For each draw, the sum over its lines of the probability of being past the start and beyond the value."""
        found, furthest = np.zeros(len(self._starts)), self._most if side > 0 else self._least
        _beyond(self._profiles, furthest, self._spacing, self._starts, value, side, found)
        return found.reshape(len(self._weights), -1).sum(axis=1) / self._images


@kernel
def _beyond(
    profiles: _Profiles,
    furthest: Floats,
    spacing: float,
    starts: Floats,
    value: float,
    side: float,
    out: FloatsOut,
) -> None:
    """The statistic is linear between nodes."""
    for line in range(len(starts)):
        if side * (furthest[line] - value) <= 0:
            continue
        left = side * (profiles[line, 0] - value)
        total = math.erfc(starts[line] * 0.5**0.5) if left > 0 else 0.0
        for node in range(1, profiles.shape[1]):
            right = side * (profiles[line, node] - value)
            if (left > 0) != (right > 0):
                crossing = max(spacing * (node - right / (right - left)), starts[line])
                total += math.copysign(math.erfc(crossing * 0.5**0.5), right - left)
            left = right
        out[line] = total / 2


def sample_quantiles(values: Array, tail: float) -> tuple[Array, Array]:
    """The two quantiles of plain draws (T, n), and their standard errors from the spacing around each, as (2, T)."""
    reach = np.sqrt(tail * (1 - tail) / values.shape[1])
    ends = np.quantile(values, np.clip([[p - reach, p, p + reach] for p in (tail, 1 - tail)], 0, 1), axis=1)
    return ends[:, 1], (ends[:, 2] - ends[:, 0]) / 2
