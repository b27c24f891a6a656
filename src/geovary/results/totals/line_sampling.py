"""Draws of sums over a grid, and the bounds of a statistic of them to a set simulation error.

A 2.5% quantile of 1,000 draws moves by a twelfth of an sd with the seed, and by far more where the tail is long. So
each draw is replaced by lines through it, in the directions that lead to the bounds, and the probability beyond a
bound is found along each line by quadrature. This is line sampling, from reliability analysis.

Two directions are those in which the statistic rises and falls fastest. The others each raise a cluster of very
uncertain cells. A point counts for the direction in which it lies furthest out, so that it counts once. The result
is unbiased whatever the directions, and good ones leave little for the seed to decide.

A round of draws may need a factorisation for each value of the hyperparameters. So one round serves many periods,
and the first gives the plain draws as well.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.inference.integrate.directional_draws import ChunkUse, Lines, along_lines
from geovary.inference.joint.in_whole import InWhole
from geovary.inference.joint.outcome_lines import lines_of
from geovary.inference.posterior import Posterior
from geovary.results.totals.line_directions import Pilot, Statistic
from geovary.results.totals.line_profiles import LineProfile
from geovary.results.totals.line_quantiles import LineSample, sample_quantiles
from geovary.results.totals.sums_of_draws import DRAWS, Sums
from geovary.sparse.tree import running_total

_NODES = 48
# Where some cells are very uncertain, rare lines give much of the error, and a few hundred can miss them.
_FIRST_LINES, _FEWEST_IF_LONG_TAILED, _MOST_FIRST_LINES, _MOST_LINES = 256, 2048, 2048, 8192
# What following one cell along one draw's lines is worth, in a factorisation's floating-point operations.
_OPERATIONS_PER_CELL = 4000
# Their error falls so slowly with more lines that this many times the tolerance must do.
_SLACK_IF_LONG_TAILED = 2
# The directions, over all periods, whose lines are held in memory together.
_DIRECTIONS_AT_ONCE = 640


@dataclass(frozen=True, eq=False)
class Wanted:
    """The `tail` quantiles of a statistic of the first `count` sums.

    tolerances: from its plain draws (T, n) to the simulation errors (T,) to aim for.
    """

    statistic: Statistic
    count: int
    tail: float
    tolerances: Callable[[Array], Array]

    @property
    def reach(self) -> float:
        return float(ndtri(1 - self.tail))

    @property
    def nodes(self) -> Array:
        return np.linspace(0, max(self.reach, 2) + 2.7, _NODES)


class Sampled(NamedTuple):
    """sums: (J, T, n), in plain draws. bounds, errors: (2, T), the statistic's, and their standard errors.

    positions: for each period, (q, n): those draws' values of q quantities that are each standard normal.
    """

    sums: Array
    bounds: Array
    errors: Array
    positions: list[Array]


def sample(
    posterior: Posterior, sums: Sums, pilot: Pilot, wanted: Wanted, rng: np.random.Generator
) -> Sampled:
    """The quantiles of the plain draws stand wherever the lines do no better."""
    joint, make = InWhole(posterior).joint, lines_of(posterior)
    directions, long_tailed = pilot.directions, pilot.long_tailed
    counts, symmetric = np.array([own.shape[0] + 1 for own in directions]), not joint.system.separation
    batches = np.cumsum(counts * (1 + long_tailed)) // _DIRECTIONS_AT_ONCE
    # Lines that cost less than a second round would are better followed in the first.
    spared = len(joint.components) * joint.system.analysis.operations / _OPERATIONS_PER_CELL
    first = int(np.clip(spared / len(sums.period), _FIRST_LINES, _MOST_FIRST_LINES))
    plans = (
        _Plan(first, 1, False),
        _Plan(max(first, _FEWEST_IF_LONG_TAILED // (1 + symmetric)), _SLACK_IF_LONG_TAILED, symmetric),
    )
    n, outputs = max(DRAWS, plans[int(long_tailed.any())].first), sums.matrices_by_period()
    found = Sampled(
        np.empty((len(sums.powers), sums.periods, n)),
        np.empty((2, sums.periods)),
        np.empty((2, sums.periods)),
        [np.empty(0)] * sums.periods,
    )
    for batch in np.unique(batches):
        groups = []
        for r, long in np.unique(np.column_stack([counts, long_tailed])[batches == batch], axis=0):
            periods = np.flatnonzero((batches == batch) & (counts == r) & (long_tailed == long))
            groups.append(_Group(sums, periods, r, plans[long], wanted, found))
        while tasks := [group.next_task() for group in groups]:
            periods = np.concatenate([task.periods for task in tasks])
            results = along_lines(
                joint,
                [directions[t] for t in periods],
                [outputs[t] for t in periods],
                [(task.lines, max(task.lines, task.draws)) for task in tasks],
                rng,
                partial(_followed, tasks),
                make,
            )
            for k, group in enumerate(groups):
                group.add([(number, own[k]) for number, own in results if k in own], joint.weights)
            groups = [group for group in groups if len(group.pending)]
    return found


class _Chunk(NamedTuple):
    """From m draws. sums: (J, T, m). positions: (T, r, m).

    For the first of those draws, starts: (T, lines, images, r), and profiles: the same by nodes.
    The images are the draw itself, and its mirror image if that is followed.
    """

    sums: Array
    positions: Array
    starts: Array
    profiles: Array


@dataclass(frozen=True, eq=False)
class _Task:
    """One round for periods that each have r directions: so many plain `draws`, and `lines` through so many.

    mirrored: lines also pass through each draw's mirror image about the mean, which costs no solve.
    """

    periods: Array
    r: int
    mirrored: bool
    lines: int
    draws: int
    plain: Sums
    sums: Sums
    wanted: Wanted

    def follower(
        self, centre: Array, slopes: Sequence[Array], correlations: Array
    ) -> Callable[[Array, Array, Array, int], _Chunk]:
        """For one component: from draws of x, theta and z, and how many of them get lines, to their results."""
        sums, wanted, nodes = self.sums, self.wanted, self.wanted.nodes
        moves = np.empty((self.r, len(sums.matrices), len(sums.period)))
        for cells, own in zip(sums.cells_by_period, slopes, strict=True):
            moves[..., cells] = own.T.reshape(self.r, -1, len(cells))
        along = [LineProfile(sums, own, nodes, wanted.reach) for own in moves]
        unclipped, signs = any(one.needs_predictors for one in along), (1, -1) if self.mirrored else (1,)
        [(_, middle)] = sums.predictors(centre[:, None], 1)

        def trace(eta: Array, theta: Array, positions: Array, profiles: Array) -> Array:
            """Fills the profiles of the first few draws, and gives the means of all. It may clip `eta`."""
            count = profiles.shape[1]
            means = sums.means(eta.copy() if unclipped and count else eta, theta)
            for k, one in enumerate(along if count else ()):
                totals = one.at(eta[..., :count], means[:, :count], theta[:count], positions[:, k, :count])
                profiles[:, :, k] = wanted.statistic(totals)[0]
            return means

        def follow(x: Array, theta: Array, positions: Array, lines: int) -> _Chunk:
            profiles, plain = np.empty((sums.periods, lines, len(signs), self.r, _NODES), np.float32), []
            for some, eta in sums.predictors(x, len(theta)):
                if self.mirrored and some.start < lines:
                    trace(2 * middle - eta, theta[some], -positions[..., some], profiles[:, some, 1])
                means = trace(eta, theta[some], positions[..., some], profiles[:, some, 0])
                plain.append(self.plain.added(means))
            starts = np.transpose(
                [_starts(sign * positions[..., :lines], correlations) for sign in signs], (1, 3, 0, 2)
            )
            return _Chunk(np.concatenate(plain, axis=2), positions, starts, profiles)

        return follow


def _followed(tasks: list[_Task], lines: Lines, shares: Array) -> ChunkUse[dict[int, _Chunk]]:
    """From a chunk of one component's draws to the results of each task that wants some, by the task's number.

    shares: (tasks, 2), how many of the component's draws get lines, and how many are used at all.
    """
    sets = running_total(np.array([len(task.periods) for task in tasks]))
    rows = running_total(np.array([len(task.periods) * task.r for task in tasks]))
    followers = [
        task.follower(lines.centre, lines.slopes[low:high], np.array(lines.correlations[low:high]))
        for task, low, high in zip(tasks, sets, sets[1:], strict=False)
    ]

    def use(low: int, x: Array, theta: Array, z: Array) -> dict[int, _Chunk]:
        return {
            k: followers[k](x, theta[:m], z[rows[k] : rows[k + 1], :m].reshape(-1, tasks[k].r, m), lined)
            for k, (lined, m) in enumerate(np.clip(shares - low, 0, len(theta)))
            if m
        }

    return use


class _Plan(NamedTuple):
    """first: the draws that get lines in the first round. slack: the multiple of the tolerance to aim for."""

    first: int
    slack: float
    mirrored: bool


class _Group:
    """Periods with r directions each and one plan. It writes their results into `found`.

    Lines are added until a period's errors are small enough, or no affordable number would do.
    """

    def __init__(
        self, plain: Sums, periods: Array, r: int, plan: _Plan, wanted: Wanted, found: Sampled
    ) -> None:
        self._plain, self._periods, self._r, self._plan = plain, periods, r, plan
        self._wanted, self._found, self._done, self._goal = wanted, found, 0, plan.first
        self.pending = np.arange(len(periods))
        self._kept: list[list[tuple[Array, Array, Array]]] = [[] for _ in periods]

    def next_task(self) -> _Task:
        plain, count = self._plain.of_periods(periods := self._periods[self.pending]), self._wanted.count
        sums = replace(plain, weights=plain.weights[:count], powers=plain.powers[:count])
        draws = 0 if self._done else self._found.sums.shape[2]
        return _Task(
            periods, self._r, self._plan.mirrored, self._goal - self._done, draws, plain, sums, self._wanted
        )

    def add(self, chunks: list[tuple[int, _Chunk]], weights: Array) -> None:
        """Takes in the last task's chunks, each with its component, and sets the next."""
        if not self._done:
            self._record([chunk for _, chunk in chunks])
        for number, chunk in chunks:
            for t, profiles, starts in zip(self.pending, chunk.profiles, chunk.starts, strict=True):
                self._kept[t].append((profiles, starts, np.full(len(starts), number)))
        self._done = self._goal
        shortfalls = np.array([self._refine(t, weights) for t in self.pending.tolist()])
        self.pending = self.pending[shortfalls > 1]
        # Under a long tail the errors are themselves uncertain, and the worst of them would ask for too much.
        growth = np.clip(1.2 * shortfalls.max(), 1.25, 4 / self._plan.slack)
        self._goal = min(int(self._done * growth), _MOST_LINES)

    def _record(self, chunks: list[_Chunk]) -> None:
        found, periods, wanted = self._found, self._periods, self._wanted
        found.sums[:, periods] = sums = np.concatenate([chunk.sums for chunk in chunks], axis=2)
        for t, own in zip(
            periods, np.concatenate([chunk.positions for chunk in chunks], axis=2), strict=True
        ):
            found.positions[t] = own[1:]
        values = wanted.statistic(sums[: wanted.count])[0]
        self._plain_bounds, self._plain_errors = sample_quantiles(values, wanted.tail)
        self._tolerances = wanted.tolerances(values)
        self._spreads = np.diff(np.quantile(values, [0.16, 0.84], axis=1), axis=0)[0] / 2

    def _refine(self, t: int, weights: Array) -> float:
        """Updates one period's bounds, and gives the factor by which its lines fall short."""
        bounds, errors = self._plain_bounds[:, t].copy(), self._plain_errors[:, t].copy()
        shortfall, tolerance = 1.0, self._tolerances[t]
        if (errors > tolerance / 2).any() and self._spreads[t] > 0:
            profiles, starts, components = map(np.concatenate, zip(*self._kept[t], strict=True))
            lines = LineSample(profiles, self._wanted.nodes[1], starts, components, weights)
            for k, side in enumerate((-1, 1)):
                edge, error = lines.quantile(self._wanted.tail, side, self._spreads[t])
                if error < errors[k]:
                    bounds[k], errors[k] = edge, error
                excess = (error / (self._plan.slack * tolerance)) ** 2
                if self._done < _MOST_LINES and excess < 32 * _MOST_LINES / self._done:
                    shortfall = max(shortfall, excess)
        self._found.bounds[:, self._periods[t]], self._found.errors[:, self._periods[t]] = bounds, errors
        return shortfall


def _starts(positions: Array, correlations: Array) -> Array:
    """The position on each line, (T, r, m), from which its own quantity is the furthest out of all the period's."""
    starts, r = np.zeros(positions.shape), positions.shape[1]
    for k in range(r):
        slopes = correlations[:, k, :, None]
        passed = (positions[:, [k]] - slopes * positions) / np.maximum(1 - slopes, 1e-9)
        np.maximum(starts, passed, out=starts, where=(np.arange(r) != k)[:, None])
    return starts
