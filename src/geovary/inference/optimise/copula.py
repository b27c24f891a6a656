"""A skewed, correlated stand-in for the posterior of theta: tabulated margins joined by a normal copula."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from geovary.arrays import Array

SCORES = np.linspace(-5, 5, 101)


def tabulate(knots: Array, falls: Array, slopes: Array, closed: tuple[bool, bool] = (False, False)) -> Array:
    """The quantiles at SCORES of the density exp(-fall), from its values and slopes at a few ascending knots.

    Cubics join the knots. Each tail goes on at the last slope, steepening as it did between the last two knots.
    An end that is `closed`, the lower or the upper, has no tail.
    """
    share = np.linspace(0, 1, 24, endpoint=False)
    width, rise = np.diff(knots)[:, None], np.diff(falls)[:, None]
    left, right = slopes[:-1, None] * width - rise, slopes[1:, None] * width - rise
    middle = falls[:-1, None] + share * (rise + (1 - share) * ((1 - share) * left - share * right))
    # A cubic must not dig a peak of its own between two knots.
    middle = np.maximum(middle, np.minimum(falls[:-1], falls[1:])[:, None] - 0.3)
    tails = []
    for end, inner, side in ((0, 0, -1), (-1, -1, 1)):
        span = width[inner, 0]
        bend = max(
            2 * (2 * right[inner, 0] + left[inner, 0]) if side > 0 else -2 * (2 * left[0, 0] + right[0, 0]), 0
        )
        slope, bend = max(side * slopes[end], 0.7 / span), bend / span**2
        reach = 32 / (slope + np.sqrt(slope**2 + 32 * bend)) * np.linspace(0, 1, 60)
        reach *= not closed[end]
        tails.append((knots[end] + side * reach, falls[end] + reach * (slope + bend * reach / 2)))
    t = np.concatenate([tails[0][0][:0:-1], (knots[:-1, None] + width * share).ravel(), tails[1][0]])
    fall = np.concatenate([tails[0][1][:0:-1], middle.ravel(), tails[1][1]])
    density = np.exp(fall.min() - fall)
    mass = np.diff(t) * np.sqrt(density[1:] * density[:-1]) + 1e-300
    below, above = np.cumsum(mass) / mass.sum(), np.cumsum(mass[::-1]) / mass.sum()
    low = np.interp(np.log(ndtr(SCORES)), np.log(below), t[1:])
    high = np.interp(np.log(ndtr(-SCORES)), np.log(above), t[-2::-1])
    return np.where(SCORES < 0, low, high) + 1e-9 * np.ptp(knots) * SCORES


@dataclass(frozen=True, eq=False)
class Copula:
    """theta[j] = quantiles[j] read at the normal score (shift + root @ u)[j], where u is white noise."""

    quantiles: Array
    shift: Array
    root: Array

    def scores(self, noise: Array) -> Array:
        return self.shift + noise @ self.root.T

    def at(self, scores: Array) -> tuple[Array, Array]:
        """theta, and d theta / d score, for scores (m, d)."""
        step = SCORES[1] - SCORES[0]
        cell = np.clip(((scores - SCORES[0]) / step).astype(int), 0, len(SCORES) - 2)
        margin = np.arange(len(self.quantiles))
        low = self.quantiles[margin, cell]
        slope = (self.quantiles[margin, cell + 1] - low) / step
        return low + slope * (scores - SCORES[cell]), slope

    def log_density(self, scores: Array) -> Array:
        """That of the scores (m, d)."""
        noise = np.linalg.solve(self.root, (scores - self.shift).T)
        return (
            -((noise**2).sum(axis=0) + len(noise) * np.log(2 * np.pi)) / 2 - np.linalg.slogdet(self.root)[1]
        )
