"""A quantile of a statistic, and its simulation error, from the statistic's values along lines through draws."""

import math
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
from numba import types

from geovary.arrays import Array
from geovary.sparse.kernel import Floats, FloatsOut, kernel

_Profiles: TypeAlias = Annotated[Array, types.Array(types.float32, 2, "C", readonly=True)]


@dataclass(frozen=True, eq=False)
class LineSample:
    """The n lines of one period and direction, as a stratified sample of the mixture's components.

    profiles: (n, nodes), the statistic along each, at multiples of `spacing` from 0.
    starts: where each begins to count.
    """

    profiles: Array
    spacing: float
    starts: Array
    strata: Array
    weights: Array

    @classmethod
    def of(cls, chunks: list[tuple[Array, Array, Array]], spacing: float, shares: Array) -> "LineSample":
        """Joins chunks of profiles, starts and components. Components too light for two lines each share a stratum."""
        profiles, starts, components = map(np.concatenate, zip(*chunks, strict=True))
        heavy = np.bincount(components, minlength=len(shares)).clip(max=len(starts) * shares) >= 2
        labels = np.where(heavy, np.arange(len(shares)), len(shares))
        strata = labels[components]
        weights = np.bincount(labels, shares)[strata] / np.bincount(strata)[strata]
        return cls(np.ascontiguousarray(profiles), spacing, starts, strata, weights)

    def chances(self, value: float, side: int) -> Array:
        """On each line, the probability of being past its start and beyond the value: above it if `side` is 1."""
        found = np.empty(len(self.starts))
        _chances(self.profiles, self.spacing, self.starts, value, side, found)
        return found

    def variance(self, values: Array) -> float:
        """The simulation variance of the weighted mean of these values, one for each line."""
        counts = np.bincount(self.strata)[self.strata]
        gaps = values - np.bincount(self.strata, values)[self.strata] / counts
        return float((self.weights * gaps) ** 2 @ (counts / np.maximum(counts - 1, 1)))


@kernel
def _chances(
    profiles: _Profiles, spacing: float, starts: Floats, value: float, side: float, out: FloatsOut
) -> None:
    """The statistic is linear between nodes."""
    for line in range(len(starts)):
        left = side * (profiles[line, 0] - value)
        total = math.erfc(starts[line] * 0.5**0.5) if left > 0 else 0.0
        for node in range(1, profiles.shape[1]):
            right = side * (profiles[line, node] - value)
            if (left > 0) != (right > 0):
                crossing = max(spacing * (node - right / (right - left)), starts[line])
                total += math.copysign(math.erfc(crossing * 0.5**0.5), right - left)
            left = right
        out[line] = total / 2


def quantile(samples: list[LineSample], tail: float, side: int, spread: float) -> tuple[float, Array]:
    """The value with probability `tail` on that side of it, and each direction's part of its simulation variance."""
    from scipy.optimize import brentq

    def probability(value: float) -> float:
        return sum(float(one.weights @ one.chances(value, side)) for one in samples)

    low = min(float(one.profiles.min()) for one in samples) - spread
    high = max(float(one.profiles.max()) for one in samples) + spread
    if not probability(low if side > 0 else high) > tail:
        return np.nan, np.full(len(samples), np.inf)
    found = brentq(lambda value: probability(value) - tail, low, high, xtol=1e-4 * spread)
    density = abs(probability(found - spread / 10) - probability(found + spread / 10)) / (spread / 5)
    variances = [one.variance(one.chances(found, side)) for one in samples]
    return found, np.array(variances) / max(density, 1e-100) ** 2


def sample_quantiles(values: Array, tail: float) -> tuple[Array, Array]:
    """The two quantiles of plain draws (T, n), and their standard errors from the spacing around each, as (2, T)."""
    reach = np.sqrt(tail * (1 - tail) / values.shape[1])
    ends = np.quantile(values, np.clip([[p - reach, p, p + reach] for p in (tail, 1 - tail)], 0, 1), axis=1)
    return ends[:, 1], (ends[:, 2] - ends[:, 0]) / 2
