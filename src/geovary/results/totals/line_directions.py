"""The directions in the latent vector that lead to a statistic's bounds, found from a few draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from geovary.arrays import Array, Sparse
from geovary.inference.posterior import Posterior
from geovary.results.totals.sums_of_draws import Sums
from geovary.sparse.products import Multiplier

# Takes the sums (J, T, ...) and gives the statistic (T, ...) and its derivatives in the sums (J, T, ...).
Statistic = Callable[[Array], tuple[Array, Array]]

# A cluster's cells have a log sd above 1 and a correlation above 0.6. At 3 sds they hold a tenth of the total or more.
_MOST_CLUSTERS, _WIDE, _ALIKE, _REACH, _SHARE = 12, 1.0, 0.6, 3.0, 0.1
_WITH_THE_TOTAL = 0.9
_SEARCH_DRAWS, _MOST_CANDIDATES, _CELLS_AT_ONCE = 96, 5000, 10_000


@dataclass(frozen=True, eq=False)
class Pilot:
    """A rough view of each cell, given the central theta.

    means: at the estimate. gradients: (cells, size), those of their logs.
    unbounded: the part of those that comes through a log link. sds: the sd that it gives each log.
    noise: (size, draws), centred draws of the latent vector.
    """

    means: Array
    gradients: Sparse
    unbounded: Sparse
    sds: Array
    noise: Array

    @classmethod
    def of(cls, posterior: Posterior, sums: Sums, rng: np.random.Generator) -> "Pilot":
        means, parts = sums.log_gradients(posterior.estimate, posterior.theta)
        # Long tails come from the predictors under a log link, and lines that move only those cost the least.
        logged = [parts[p] for p in sums.log_parts] or parts
        unbounded: Sparse = sum(logged[1:], logged[0])
        noise = np.hstack([draws.T for draws, _ in posterior.conditional().draws(_SEARCH_DRAWS, rng)])
        noise = np.ascontiguousarray(noise)
        noise -= noise.mean(axis=1, keepdims=True)
        runs = (unbounded[low : low + _CELLS_AT_ONCE] for low in range(0, len(means), _CELLS_AT_ONCE))
        sds = np.concatenate([Multiplier(run).times(noise).std(axis=1) for run in runs])
        return cls(means, sum(parts[1:], parts[0]), unbounded, sds, noise)

    def directions(self, sums: Sums, statistic: Statistic) -> list[Sparse]:
        """For each period, (q, size): the statistic's gradient, and then that of each cluster of uncertain cells."""
        totals = sums.added(self.means[:, None])
        pairs = zip(statistic(totals)[1][:, sums.period, 0], sums.weights, sums.powers, strict=True)
        pulls = np.sum([slope * weight * power * self.means**power for slope, weight, power in pairs], axis=0)
        shares = np.log(sums.weights[0] * self.means / totals[0, sums.period, 0] + 1e-300)
        sizes = np.where(self.sds > _WIDE, np.exp(np.minimum(shares + _REACH * self.sds, 100)), 0)
        found = []
        for cells in sums.cells_by_period:
            steepest = csr_array(pulls[None, cells]) @ self.gradients[cells]
            wide = cells[np.argsort(-sizes[cells])[: min(np.count_nonzero(sizes[cells]), _MOST_CANDIDATES)]]
            found.append(vstack([steepest, *self._clusters(wide, sizes[wide], steepest)], format="csr"))
        return found

    def _clusters(self, cells: Array, sizes: Array, steepest: Sparse) -> list[Sparse]:
        """The gradients of the logs of the clusters that can decide a total's tail. Cells come largest first."""
        if sizes.sum() < _SHARE:
            return []
        rows = self.unbounded[cells]
        values = Multiplier(vstack([steepest, rows])).times(self.noise)
        values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
        # Cells that move with the whole total need no line of their own.
        left = np.abs(values[1:] @ values[0]) < _WITH_THE_TOTAL
        found: list[Sparse] = []
        while left.any() and len(found) < _MOST_CLUSTERS:
            members = left & (values[1:] @ values[1 + left.argmax()] > _ALIKE)
            left &= ~members
            if (size := sizes[members].sum()) < _SHARE:
                break
            found.append(csr_array(sizes[None] * members / size) @ rows)
        return found
