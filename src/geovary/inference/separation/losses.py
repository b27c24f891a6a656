"""What the separated rows say of s: how far their log likelihood lies below its limit, as tables."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from geovary.arrays import Array
from geovary.inference.separation.limiting_likelihood import at_limit
from geovary.inference.separation.split import Separation
from geovary.sparse.kernel import Floats, FloatsOut, Ints, kernel, routine

# Predictors, signed so that a larger one fits better. The log of a loss is nearly straight away from 0.
_GRID = 3 * np.sinh(np.linspace(-4.6, 4.6, 129))
# Smaller losses are lost in the rounding of a log density.
_LEAST = 1e-11
_NEGLIGIBLE, _HOPELESS = 1e-6, 1e4


class Losses:
    """Entries that s moves alike, such as those of one level, form a group with one table.

    loadings: (groups, r). The loss of group g falls as loadings[g] @ s rises.
    """

    def __init__(self, separation: Separation, theta: Array, rests: Array) -> None:
        """theta: the family's parameters. rests: (m, size), draws of x with s = 0, to average the likelihood over."""
        model, (parts, rows) = separation.model, np.nonzero(separation.sides)
        sides, own, units = separation.sides[parts, rows], np.arange(len(rows)), separation.units[parts]
        signed = separation.moved[np.flatnonzero(separation.sides)].toarray() * (sides / units)[:, None]
        loadings, group = np.unique(np.round(signed, 6) + 0.0, axis=0, return_inverse=True)
        self.loadings, group = sparse.csr_array(loadings), group.ravel()
        self._origins, self._logs = np.full(len(loadings), -np.inf), np.zeros((len(loadings), len(_GRID)))
        if not len(rows):
            return
        etas = (
            np.array([(matrix[rows] @ rests.T).T for matrix in model.matrices]) + model.offset[:, None, rows]
        )
        # Each table is centred where the worst-fitted entry of its group has a predictor of 0, or is at its bound.
        edges = (model.family.start(model.response) * model.response.censored)[parts, rows]
        np.maximum.at(self._origins, group, sides * (edges - etas.mean(axis=1)[parts, own]) / units)
        alone = np.zeros((len(etas), len(rows)), np.int8)
        alone[parts, own] = sides
        pushes = np.linalg.inv(model.family.open_forms) @ alone * units
        likelihood = model.family.likelihood(model.response.take(rows), theta)
        limits = likelihood.log_density(at_limit(separation, etas, alone))
        adding = sparse.csr_array((np.ones(len(rows)), (group, own)))
        for k, position in enumerate(_GRID):
            moved = etas + (pushes * (self._origins[group] + position))[:, None]
            losses = adding @ np.nan_to_num(limits - likelihood.log_density(moved), nan=1e100, posinf=1e100).T
            average = np.log(len(rests)) - logsumexp(-losses, axis=1)
            self._logs[:, k] = np.log(np.clip(average, _LEAST, 1e100))
        self._logs = np.maximum.accumulate(self._logs[:, ::-1], axis=1)[:, ::-1].copy()

    def at(self, s: Array) -> tuple[Array, Array]:
        """Each group's loss, and the rate at which its log falls."""
        losses, rates = self.loadings @ s - self._origins, np.empty(len(self._logs))
        _each(_GRID, self._logs.ravel(), losses, rates)
        return losses, rates

    def total(self, s: Array) -> Array:
        """The whole loss at each of the points s, (m, r)."""
        every, zeros = np.arange(len(self._logs)), np.zeros(len(self._logs))
        blocks = np.array_split(s, len(s) * len(every) // 1_000_000 + 1)
        return np.concatenate(
            [-self._moving(b, every, zeros)(np.arange(len(b)), np.zeros(len(b))) for b in blocks]
        )

    def along(self, s: Array, axis: Array) -> Callable[[Array, Array], Array]:
        """For points s (m, r), the log likelihood of some of them after moves along an axis, up to a constant."""
        slopes = self.loadings @ axis
        groups = np.flatnonzero(slopes)
        return self._moving(s, groups, slopes[groups])

    def _moving(self, s: Array, groups: Array, slopes: Array) -> Callable[[Array, Array], Array]:
        values = (s @ self.loadings[groups].toarray().T - self._origins[groups]).ravel()
        logs = self._logs[groups]
        # Most rows of a continuous covariate lie where they lose nothing, and are passed over.
        ends = _GRID[np.minimum((logs > math.log(_NEGLIGIBLE)).sum(axis=1), len(_GRID) - 1)]

        def log_likelihood(points: Array, moves: Array) -> Array:
            totals = moves.copy()
            _summed(_GRID, logs.ravel(), ends, values, slopes, points.astype(np.int64), totals)
            return -totals

        return log_likelihood


@routine
def _read(grid: Array, logs: Array, group: int, value: float) -> tuple[float, float]:
    value = min(max(value, grid[0]), grid[-1])
    cell = min(max(np.searchsorted(grid, value) - 1, 0), len(grid) - 2)
    left, right = logs[group * len(grid) + cell], logs[group * len(grid) + cell + 1]
    rate = (left - right) / (grid[cell + 1] - grid[cell])
    return math.exp(left - rate * (value - grid[cell])), rate


@kernel
def _each(grid: Floats, logs: Floats, values: FloatsOut, rates: FloatsOut) -> None:
    """Replaces each group's value by its loss."""
    for group in range(len(values)):
        values[group], rates[group] = _read(grid, logs, group, values[group])


@kernel
def _summed(
    grid: Floats, logs: Floats, ends: Floats, values: Floats, slopes: Floats, points: Ints, moves: FloatsOut
) -> None:
    """Replaces each point's move by the loss that it leads to."""
    for k in range(len(points)):
        total = 0.0
        for group in range(len(slopes)):
            value = values[points[k] * len(slopes) + group] + moves[k] * slopes[group]
            if value < ends[group]:
                total += _read(grid, logs, group, value)[0]
                if total > _HOPELESS:
                    break
        moves[k] = total
