"""What the separated rows say of s: how far their log likelihood lies below its limit, as tables."""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from geovary.arrays import Array
from geovary.inference.separation.likelihood import at_limit
from geovary.inference.separation.split import Separation

# Predictors, signed so that a larger one fits better. The log of a loss is nearly straight away from 0.
_GRID = 3 * np.sinh(np.linspace(-4.6, 4.6, 77))
# Smaller losses are lost in the rounding of a log density.
_LEAST = 1e-11


class Losses:
    """Entries that s moves alike, such as those of one level, form a group with one table.

    loadings: (groups, r). The loss of group g falls as loadings[g] @ s rises.
    """

    def __init__(self, separation: Separation, theta: Array, rests: Array) -> None:
        """theta: the family's parameters. rests: (m, size), draws of x with s = 0, over which the likelihood is averaged."""
        model, (parts, rows) = separation.model, np.nonzero(separation.sides)
        sides, own = separation.sides[parts, rows], np.arange(len(rows))
        signed = separation.moved[np.flatnonzero(separation.sides)].toarray() * sides[:, None]
        loadings, group = np.unique(np.round(signed, 6) + 0.0, axis=0, return_inverse=True)
        self.loadings, group = sparse.csr_array(loadings), group.ravel()
        self._origins, self._logs = np.full(len(loadings), -np.inf), np.zeros((len(loadings), len(_GRID)))
        if not len(rows):
            return
        etas = (
            np.array([(matrix[rows] @ rests.T).T for matrix in model.matrices]) + model.offset[:, None, rows]
        )
        # Each table is centred where the worst-fitted entry of its group has a predictor of 0.
        np.maximum.at(self._origins, group, -sides * etas.mean(axis=1)[parts, own])
        alone = np.zeros((len(etas), len(rows)), np.int8)
        alone[parts, own] = sides
        pushes = np.linalg.inv(model.family.open_forms) @ alone
        likelihood = model.family.likelihood(model.response.take(rows), theta)
        limits = likelihood.log_density(at_limit(model.family, etas, alone))
        adding = sparse.csr_array((np.ones(len(rows)), (group, own)))
        for k, position in enumerate(_GRID):
            moved = etas + (pushes * (self._origins[group] + position))[:, None]
            losses = adding @ np.nan_to_num(limits - likelihood.log_density(moved), nan=1e100, posinf=1e100).T
            average = np.log(len(rests)) - logsumexp(-losses, axis=1)
            self._logs[:, k] = np.log(np.clip(average, _LEAST, 1e100))
        self._logs = np.maximum.accumulate(self._logs[:, ::-1], axis=1)[:, ::-1]

    def at(self, values: Array, groups: Array | None = None) -> tuple[Array, Array]:
        """The losses, and the rates at which their logs fall, when these groups' loadings @ s are `values` (..., g)."""
        groups = np.arange(len(self._logs)) if groups is None else groups
        values = np.clip(values - self._origins[groups], _GRID[0], _GRID[-1])
        cell = np.clip(np.searchsorted(_GRID, values) - 1, 0, len(_GRID) - 2)
        left = self._logs[groups, cell]
        rates = (left - self._logs[groups, cell + 1]) / (_GRID[cell + 1] - _GRID[cell])
        return np.exp(left - rates * (values - _GRID[cell])), rates

    def total(self, s: Array) -> Array:
        """For s (m, r)."""
        return self.at((self.loadings @ s.T).T)[0].sum(axis=1)
