"""The bounds of a statistic of sums over a grid, to a set simulation error.

A 2.5% quantile of 1,000 draws moves by a twelfth of an sd with the seed, and by far more where the tail is long. So
each draw is replaced by lines through it, in the directions that lead to the bounds, and the probability beyond a
bound is found along each line by quadrature. This is line sampling, from reliability analysis.

Two directions are those in which the statistic rises and falls fastest. The others each raise a cluster of very
uncertain cells. A point counts for the direction in which it lies furthest out, so that it counts once. The result
is unbiased whatever the directions, and good ones leave little for the seed to decide.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from geovary.arrays import Array, Sparse
from geovary.inference.integrate.directional_draws import DirectionalDraws, lines
from geovary.inference.integrate.mixture import Mixture
from geovary.results.totals.sums_of_draws import Sums

# Takes the sums (J, T, ...) and gives the statistic (T, ...) and its derivatives in the sums (J, T, ...).
Statistic = Callable[[Array], tuple[Array, Array]]

_NODES = 48
_FIRST_LINES, _FEWEST_WITH_CLUSTERS, _MOST_LINES = 256, 2048, 8192
_PERIODS_AT_ONCE = 16
# A cluster's cells have a log sd above 1 and a correlation above 0.9. At 3 sds they hold a tenth of the total or more.
_MOST_CLUSTERS, _WIDE, _ALIKE, _REACH, _SHARE = 4, 1.0, 0.9, 3.0, 0.1
_SEARCH_DRAWS, _MOST_CANDIDATES = 96, 5000


@dataclass(frozen=True, eq=False)
class _Sample:
    """The n lines of one period and direction, as a stratified sample of the mixture's components.

    profiles: (n, nodes), the statistic along each. starts: where each begins to count.
    """

    profiles: Array
    starts: Array
    strata: Array
    weights: Array

    @classmethod
    def of(cls, chunks: list[tuple[Array, Array, Array]], shares: Array) -> "_Sample":
        """Joins chunks of profiles, starts and components. Components too light for two lines each share a stratum."""
        profiles, starts, components = map(np.concatenate, zip(*chunks, strict=True))
        heavy = np.bincount(components, minlength=len(shares)).clip(max=len(starts) * shares) >= 2
        labels = np.where(heavy, np.arange(len(shares)), len(shares))
        strata = labels[components]
        return cls(
            profiles, starts, strata, np.bincount(labels, shares)[strata] / np.bincount(strata)[strata]
        )

    def chances(self, nodes: Array, value: float) -> Array:
        """On each line, the probability of being past its start and above the value. It is linear between nodes."""
        above = self.profiles > value
        line, node = np.nonzero(above[:, 1:] != above[:, :-1])
        left, right = self.profiles[line, node], self.profiles[line, node + 1]
        crossings = np.maximum(nodes[node] + (value - left) / (right - left) * nodes[1], self.starts[line])
        entered = np.bincount(line, ndtr(-crossings) * np.sign(right - left), len(above))
        return above[:, 0] * ndtr(-self.starts) + entered

    def variance(self, values: Array) -> float:
        """The simulation variance of the weighted mean of these values, one for each line."""
        counts = np.bincount(self.strata)[self.strata]
        gaps = values - np.bincount(self.strata, values)[self.strata] / counts
        return float((self.weights * gaps) ** 2 @ (counts / np.maximum(counts - 1, 1)))


def sample_errors(values: Array, tail: float) -> Array:
    """The standard errors of the two sample quantiles of draws (T, n), as (2, T), from the spacing around each."""
    reach = np.sqrt(tail * (1 - tail) / values.shape[1])
    ends = np.quantile(values, np.clip([[p - reach, p + reach] for p in (tail, 1 - tail)], 0, 1), axis=1)
    return (ends[:, 1] - ends[:, 0]) / 2


def bounds(
    posterior: Mixture,
    sums: Sums,
    statistic: Statistic,
    values: Array,
    tail: float,
    tolerances: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The lower and upper quantile for each period, and their standard errors, each (2, T).

    `values` are plain draws of the statistic, (T, n). Their quantiles stand wherever the lines do no better.
    """
    found, errors = np.quantile(values, [tail, 1 - tail], axis=1), sample_errors(values, tail)
    spreads = np.diff(np.quantile(values, [0.16, 0.84], axis=1), axis=0)[0] / 2
    rough = np.flatnonzero((errors > tolerances / 2).any(axis=0) & (spreads > 0))
    for periods in (
        rough[start : start + _PERIODS_AT_ONCE] for start in range(0, len(rough), _PERIODS_AT_ONCE)
    ):
        own = sums.of_periods(periods)
        ends, doubts = _refined(posterior, own, statistic, tail, spreads[periods], tolerances[periods], rng)
        better = doubts < errors[:, periods]
        found[:, periods] = np.where(better, ends, found[:, periods])
        errors[:, periods] = np.where(better, doubts, errors[:, periods])
    return found, errors


def _refined(
    posterior: Mixture,
    sums: Sums,
    statistic: Statistic,
    tail: float,
    spreads: Array,
    tolerances: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Doubles the draws until a period's errors are within its tolerance, or no affordable number would do.

    After the first round, only the directions that give much of an error are followed.
    """
    gradients, reach = _gradients(posterior, sums, statistic, rng), ndtri(1 - tail)
    nodes = np.linspace(0, max(reach, 2) + 2.7, _NODES)
    found, errors = np.empty((2, sums.periods)), np.empty((2, sums.periods))
    kept: list[list[list[tuple[Array, Array, Array]]]] = [[[] for _ in own] for own in gradients]
    wanted, done = np.asarray(gradients.any(axis=2)), 0
    wanted[:, :2] = True
    active = wanted.copy()
    while wanted.any():
        pending, followed = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
        own, count = sums.of_periods(pending), done or _FIRST_LINES
        for some in lines(posterior, gradients[pending], count, rng):
            profiles, starts = (
                statistic(own.along(some, followed, nodes, reach))[0],
                _starts(some, active[pending]),
            )
            for (i, t), (j, k) in product(enumerate(pending), enumerate(followed)):
                kept[t][k].append((profiles[i, j], starts[i, k], np.full(len(some.x), some.component)))
        done += count
        for t in pending:
            samples = [_Sample.of(chunks, posterior.weights) for chunks in kept[t] if chunks]
            # Where some cells are very uncertain, rare lines give much of the error, and a few hundred can miss them.
            wanted[t] = False
            wanted[t, 0] = active[t, 2:].any() and done < _FEWEST_WITH_CLUSTERS
            for side, sign in enumerate((-1, 1)):
                signed = [replace(one, profiles=sign * one.profiles) for one in samples]
                edge, variances = _upper_quantile(signed, nodes, tail, spreads[t])
                found[side, t], errors[side, t] = sign * edge, np.sqrt(variances.sum())
                if done < _MOST_LINES and 1 < variances.sum() / tolerances[t] ** 2 < 32 * _MOST_LINES / done:
                    wanted[t, : len(variances)] |= variances > variances.max() / 4
    return found, errors


def _gradients(posterior: Mixture, sums: Sums, statistic: Statistic, rng: np.random.Generator) -> Array:
    """The quantity of each line, (T, r, size). A period with fewer clusters than another has zeros."""
    x, theta = posterior.estimate, posterior.theta
    totals, (means, rows) = sums.at(x[None], theta[None]), sums.log_gradients(x, theta)
    pairs = zip(statistic(totals)[1][:, sums.period, 0], sums.weights, sums.powers, strict=True)
    pulls = np.sum([slope * weight * power * means**power for slope, weight, power in pairs], axis=0)
    shares = np.log(sums.weights[0] * means / totals[0, sums.period, 0] + 1e-300)
    noise = np.concatenate([draws - x for draws, _ in posterior.draws(_SEARCH_DRAWS, rng)]).T
    each = []
    for cells in (np.flatnonzero(sums.period == t) for t in range(sums.periods)):
        own = rows[cells]
        steepest = pulls[cells] @ own
        each.append([steepest, -steepest, *_clusters(own, shares[cells], noise, steepest)])
    gradients = np.zeros((sums.periods, max(map(len, each)), len(x)))
    for t, found in enumerate(each):
        gradients[t, : len(found)] = found
    return gradients


def _clusters(rows: Sparse, shares: Array, noise: Array, steepest: Array) -> list[Array]:
    """The gradients of the logs of the clusters of cells that can decide the total in its tail.

    rows: the gradient of each cell's log mean. shares: the log of its share of the total. noise: draws of x, centred.
    """
    sds = np.concatenate(
        [(rows[low : low + 10_000] @ noise).std(axis=1) for low in range(0, len(shares), 10_000)]
    )
    sizes = np.where(sds > _WIDE, np.exp(np.minimum(shares + _REACH * sds, 100)), 0)
    cells = np.argsort(-sizes)[: min(np.count_nonzero(sizes), _MOST_CANDIDATES)]
    values = np.vstack([steepest @ noise, rows[cells] @ noise])
    values -= values.mean(axis=1, keepdims=True)
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    # Cells that move with the whole total need no line of their own.
    left = np.abs(values[1:] @ values[0]) < _ALIKE
    found: list[Array] = []
    while left.any() and len(found) < _MOST_CLUSTERS:
        members = left & (values[1:] @ values[1 + left.argmax()] > _ALIKE)
        left &= ~members
        weights = sizes[cells[members]]
        if weights.sum() < _SHARE:
            break
        found.append(weights / weights.sum() @ rows[cells[members]])
    return found


def _starts(some: DirectionalDraws, active: Array) -> Array:
    """The position on each line, (T, r, m), from which its own quantity is the furthest out of all the period's."""
    positions, slopes = some.positions, some.correlations[..., None]
    others = (positions[:, :, None] - slopes * positions[:, None]) / np.maximum(1 - slopes, 1e-9)
    rivals = active[:, :, None] & ~np.eye(active.shape[1], dtype=bool)
    return np.where(active[..., None], np.where(rivals[..., None], others, 0).max(axis=1), np.inf)


def _upper_quantile(samples: list[_Sample], nodes: Array, tail: float, spread: float) -> tuple[float, Array]:
    """The value exceeded with probability `tail`, and each direction's part of its simulation variance."""

    def probability(value: float) -> float:
        return sum(float(one.weights @ one.chances(nodes, value)) for one in samples)

    low, high = (
        min(s.profiles.min() for s in samples) - spread,
        max(s.profiles.max() for s in samples) + spread,
    )
    if probability(low) <= tail:
        return np.nan, np.full(len(samples), np.inf)
    quantile = brentq(lambda value: probability(value) - tail, low, high, xtol=1e-4 * spread)
    density = (probability(quantile - spread / 10) - probability(quantile + spread / 10)) / (spread / 5)
    variances = [one.variance(one.chances(nodes, quantile)) for one in samples]
    return quantile, np.array(variances) / max(density, 1e-100) ** 2
