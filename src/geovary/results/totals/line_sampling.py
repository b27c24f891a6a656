"""The bounds of a statistic of sums over a grid, to a set simulation error.

A 2.5% quantile of 1,000 draws moves by a twelfth of an sd with the seed, and by far more where the tail is long. So
each draw is replaced by lines through it, in the directions that lead to the bounds, and the probability beyond a
bound is found along each line by quadrature. This is line sampling, from reliability analysis.

Two directions are those in which the statistic rises and falls fastest. The others each raise a cluster of very
uncertain cells. A point counts for the direction in which it lies furthest out, so that it counts once. The result
is unbiased whatever the directions, and good ones leave little for the seed to decide.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array, vstack
from scipy.special import ndtr, ndtri

from geovary.arrays import Array, Sparse
from geovary.inference.integrate.directional_draws import Lines, along_lines
from geovary.inference.joint.in_whole import InWhole
from geovary.inference.joint.outcome_lines import lines_of
from geovary.inference.posterior import Posterior
from geovary.results.totals.line_profiles import LineProfile
from geovary.results.totals.sums_of_draws import Sums

# Takes the sums (J, T, ...) and gives the statistic (T, ...) and its derivatives in the sums (J, T, ...).
Statistic = Callable[[Array], tuple[Array, Array]]

_NODES = 48
_FIRST_LINES, _FEWEST_WITH_CLUSTERS, _MOST_LINES = 256, 2048, 8192
_PERIODS_AT_ONCE = 48
# A cluster's cells have a log sd above 1 and a correlation above 0.6. At 3 sds they hold a tenth of the total or more.
_MOST_CLUSTERS, _WIDE, _ALIKE, _REACH, _SHARE = 12, 1.0, 0.6, 3.0, 0.1
_WITH_THE_TOTAL = 0.9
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
        above = self.profiles > np.float32(value)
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
    posterior: Posterior,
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
    posterior: Posterior,
    sums: Sums,
    statistic: Statistic,
    tail: float,
    spreads: Array,
    tolerances: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Adds draws until a period's errors are within its tolerance, or no affordable number would do.

    After the first round, only the directions that give much of an error are followed.
    """
    gradients, reach = _gradients(posterior, sums, statistic, rng), ndtri(1 - tail)
    joint, make = InWhole(posterior).joint, lines_of(posterior)
    nodes, outputs = np.linspace(0, max(reach, 2) + 2.7, _NODES), sums.matrices_by_period()
    found, errors = np.empty((2, sums.periods)), np.empty((2, sums.periods))
    active = np.diff(gradients.indptr).reshape(sums.periods, -1) > 0
    active[:, :2] = True
    kept: list[list[list[tuple[Array, Array, Array]]]] = [[[] for _ in own] for own in active]
    wanted, done, places = active.copy(), 0, np.arange(active.size).reshape(active.shape)
    # Where some cells are very uncertain, rare lines give much of the error, and a few hundred can miss them.
    goal = _FEWEST_WITH_CLUSTERS if active[:, 2:].any() else _FIRST_LINES
    while wanted.any():
        pending, followed = np.flatnonzero(wanted.any(axis=1)), np.flatnonzero(wanted.any(axis=0))
        follow = partial(
            _followed, sums.of_periods(pending), statistic, active[pending], followed, nodes, reach
        )
        rows, own = gradients[places[pending].ravel()], [outputs[t] for t in pending]
        for profiles, starts, numbers in along_lines(joint, rows, own, goal - done, rng, follow, make):
            for (i, t), (j, k) in product(enumerate(pending), enumerate(followed)):
                if active[t, k]:
                    kept[t][k].append((profiles[i, j], starts[i, k], numbers))
        done, shortfall = goal, 1.0
        for t in pending:
            samples = [_Sample.of(chunks, joint.weights) for chunks in kept[t] if chunks]
            wanted[t] = False
            for side, sign in enumerate((-1, 1)):
                signed = [replace(one, profiles=sign * one.profiles) for one in samples]
                edge, variances = _upper_quantile(signed, nodes, tail, spreads[t])
                found[side, t], errors[side, t] = sign * edge, np.sqrt(variances.sum())
                excess = variances.sum() / tolerances[t] ** 2
                if done < _MOST_LINES and 1 < excess < 32 * _MOST_LINES / done:
                    wanted[t, : len(variances)] |= variances > variances.max() / 4
                    shortfall = max(shortfall, excess)
        goal = min(int(done * np.clip(1.2 * shortfall, 1.5, 4)), _MOST_LINES)
    return found, errors


def _followed(
    sums: Sums,
    statistic: Statistic,
    active: Array,
    followed: Array,
    nodes: Array,
    reach: float,
    lines: Lines,
    draws: Iterator[tuple[Array, Array, Array]],
) -> tuple[Array, Array, Array]:
    """For one component: the statistic (T, followed, m, nodes), where each line starts to count, and its number."""
    slopes = np.empty((len(sums.matrices), len(sums.period), active.shape[1]))
    for cells, own in zip(sums.cells_by_period, lines.slopes, strict=True):
        slopes[:, cells] = own.reshape(len(slopes), len(cells), -1)
    along = {k: LineProfile(sums, slopes[..., k].copy(), nodes, reach) for k in followed}
    unclipped = any(one.needs_predictors for one in along.values())
    profiles, starts = [], []
    for x, theta, positions in draws:
        starts.append(_starts(positions, lines.correlations, active))
        for some, eta in sums.predictors(x):
            means = sums.means(eta.copy() if unclipped else eta, theta[some])
            totals = [one.at(eta, means, theta[some], positions[:, k, some]) for k, one in along.items()]
            profiles.append(statistic(np.stack(totals, axis=2))[0].astype(np.float32))
    joined = np.concatenate(starts, axis=2)
    return np.concatenate(profiles, axis=2), joined, np.full(joined.shape[2], lines.number)


def _gradients(posterior: Posterior, sums: Sums, statistic: Statistic, rng: np.random.Generator) -> Sparse:
    """The quantity of each line, (T * r, size). A period with fewer clusters than another has empty rows."""
    x, theta = posterior.estimate, posterior.theta
    totals, (means, parts) = sums.at(x[None], theta[None]), sums.log_gradients(x, theta)
    rows: Sparse = sum(parts[1:], parts[0])
    # Long tails come from the predictors under a log link, and lines that move only those cost the least.
    logged = [parts[p] for p in sums.log_parts] or parts
    unbounded = sum(logged[1:], logged[0])
    pairs = zip(statistic(totals)[1][:, sums.period, 0], sums.weights, sums.powers, strict=True)
    pulls = np.sum([slope * weight * power * means**power for slope, weight, power in pairs], axis=0)
    shares = np.log(sums.weights[0] * means / totals[0, sums.period, 0] + 1e-300)
    noise = np.vstack([draws for draws, _ in posterior.conditional().draws(_SEARCH_DRAWS, rng)])
    noise = np.ascontiguousarray((noise - noise.mean(axis=0)).T)
    each = []
    for cells in sums.cells_by_period:
        steepest = pulls[cells] @ rows[cells]
        each.append(
            csr_array([steepest, -steepest, *_clusters(unbounded[cells], shares[cells], noise, steepest)])
        )
    most = max(own.shape[0] for own in each)
    for own in each:
        own.resize(most, len(x))
    return vstack(each, format="csr")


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
    left = np.abs(values[1:] @ values[0]) < _WITH_THE_TOTAL
    found: list[Array] = []
    while left.any() and len(found) < _MOST_CLUSTERS:
        members = left & (values[1:] @ values[1 + left.argmax()] > _ALIKE)
        left &= ~members
        weights = sizes[cells[members]]
        if weights.sum() < _SHARE:
            break
        found.append(weights / weights.sum() @ rows[cells[members]])
    return found


def _starts(positions: Array, correlations: Array, active: Array) -> Array:
    """The position on each line, (T, r, m), from which its own quantity is the furthest out of all the period's."""
    starts = np.zeros(positions.shape)
    for k in range(active.shape[1]):
        slopes, rivalled = correlations[:, k, :, None], active[:, [k]] & (np.arange(active.shape[1]) != k)
        passed = (positions[:, [k]] - slopes * positions) / np.maximum(1 - slopes, 1e-9)
        np.maximum(starts, passed, out=starts, where=rivalled[..., None])
    return np.where(active[..., None], starts, np.inf)


def _upper_quantile(samples: list[_Sample], nodes: Array, tail: float, spread: float) -> tuple[float, Array]:
    """The value exceeded with probability `tail`, and each direction's part of its simulation variance."""

    def probability(value: float) -> float:
        return sum(float(one.weights @ one.chances(nodes, value)) for one in samples)

    low, high = (
        min(float(s.profiles.min()) for s in samples) - spread,
        max(float(s.profiles.max()) for s in samples) + spread,
    )
    if probability(low) <= tail:
        return np.nan, np.full(len(samples), np.inf)
    quantile = brentq(lambda value: probability(value) - tail, low, high, xtol=1e-4 * spread)
    density = (probability(quantile - spread / 10) - probability(quantile + spread / 10)) / (spread / 5)
    variances = [one.variance(one.chances(nodes, quantile)) for one in samples]
    return quantile, np.array(variances) / max(density, 1e-100) ** 2
