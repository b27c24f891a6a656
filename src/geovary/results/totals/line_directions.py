"""The directions in the latent vector that lead to a statistic's bounds, found from a few draws."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from geovary.arrays import Array, Sparse
from geovary.inference.posterior import Posterior
from geovary.results.tabulation.grouping import summing
from geovary.results.totals.sums_of_draws import Sums
from geovary.sparse.products import Multiplier

# Takes the sums (J, T, ...) and gives the statistic (T, ...) and its derivatives in the sums (J, T, ...).
Statistic = Callable[[Array], tuple[Array, Array]]

# A cluster's cells have a log sd above 1 and a correlation above 0.6. At 3 sds they hold a tenth of the total or more.
_MOST_CLUSTERS, _WIDE, _ALIKE, _REACH, _SHARE = 12, 1.0, 0.6, 3.0, 0.1
_WITH_THE_TOTAL = 0.9
# Lines through a cluster gain little unless it is this share of the uncertain cells that have none yet.
_WORTH_A_LINE = 1 / 16
_SEARCH_DRAWS, _MOST_CANDIDATES, _CELLS_AT_ONCE = 96, 5000, 10_000


class Pilot(NamedTuple):
    """A rough view of the cells given the central theta, and the directions that it suggests.

    means: each cell's, at the estimate. sds: the sd that the predictors under a log link give the log of each.
    directions: for each period, (q, size): the statistic's gradient, then that of each cluster of uncertain cells.
    long_tailed: marks the periods that have such clusters, even if they are too many and small to get directions.
    """

    means: Array
    sds: Array
    directions: list[Sparse]
    long_tailed: Array


def pilot_run(posterior: Posterior, sums: Sums, statistic: Statistic, rng: np.random.Generator) -> Pilot:
    means, parts = sums.log_gradients(posterior.estimate, posterior.theta)
    totals, rows = sums.added(means[:, None]), sum(parts[1:], parts[0])
    # Long tails come from the predictors under a log link, and lines that move only those cost the least.
    logged = [parts[p] for p in sums.log_parts] or parts
    unbounded = sum(logged[1:], logged[0])
    pairs = zip(statistic(totals)[1][:, sums.period, 0], sums.weights, sums.powers, strict=True)
    pulls = np.sum([slope * weight * power * means**power for slope, weight, power in pairs], axis=0)
    steepest = summing(sums.period, pulls) @ rows
    noise = [np.ascontiguousarray(x.T) for x, _ in posterior.conditional().draws(_SEARCH_DRAWS, rng)]

    def drawn(gradients: Sparse) -> Array:
        values = np.hstack(list(map(Multiplier(gradients).times, noise)))
        return values - values.mean(axis=1, keepdims=True)

    runs = (unbounded[low : low + _CELLS_AT_ONCE] for low in range(0, len(means), _CELLS_AT_ONCE))
    sds = np.concatenate([drawn(run).std(axis=1) for run in runs])
    shares = np.log(sums.weights[0] * means / totals[0, sums.period, 0] + 1e-300)
    sizes = np.where(sds > _WIDE, np.exp(np.minimum(shares + _REACH * sds, 100)), 0)
    directions, long_tailed = [], np.zeros(sums.periods, bool)
    for t, cells in enumerate(sums.cells_by_period):
        own, wide = steepest[[t]], cells[sizes[cells] > 0]
        if sizes[wide].sum() >= _SHARE:
            wide = wide[np.argsort(-sizes[wide])[:_MOST_CANDIDATES]]
            candidates = unbounded[wide]
            clusters, long_tailed[t] = _clusters(drawn(vstack([own, candidates])), sizes[wide])
            own = vstack([own, clusters @ candidates], format="csr")
        directions.append(own)
    return Pilot(means, sds, directions, long_tailed)


def _clusters(values: Array, sizes: Array) -> tuple[Sparse, bool]:
    """The weights (clusters, cells) of the clusters that are worth a line, and whether any can decide the total's tail.

    values: centred draws of the statistic, and then of each cell's log mean. Cells come in order of their `sizes`.
    """
    values = values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-300)
    # Cells that move with the whole total need no line of their own.
    left = np.abs(values[1:] @ values[0]) < _WITH_THE_TOTAL
    found: list[Array] = []
    worthwhile = 0
    while left.any() and len(found) < _MOST_CLUSTERS:
        members = left & (values[1:] @ values[1 + left.argmax()] > _ALIKE)
        if (size := sizes[members].sum()) < _SHARE:
            break
        found.append(sizes * members / size)
        worthwhile = len(found) if size >= _WORTH_A_LINE * sizes[left].sum() else worthwhile
        left &= ~members
    return csr_array(np.reshape(found[:worthwhile], (worthwhile, len(sizes)))), bool(found)
