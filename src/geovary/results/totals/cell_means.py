"""The mean of a total: from its cells' exact means, or in a very large model from the draws that give its bounds.

A cell's exact mean needs covariances that the fit has not stored wherever the cell's period has no data nearby.
Finding them takes a wider factorisation and its inverse for each value of the hyperparameters, which can cost more
than the fit did.
"""

import numpy as np

from geovary.arrays import Array
from geovary.inference.joint.in_whole import InWhole
from geovary.results.totals.line_directions import Pilot
from geovary.results.totals.period_totals import Totals
from geovary.results.totals.sums_of_draws import Sums
from geovary.sparse import Gram

# The floating-point operations that exact means may take: about ten seconds on one core.
_AFFORDABLE = 6e11
# A wider factor and its inverse cost about this many of the fit's factorisations.
_WIDER = 6
# Draws can miss the mean of cells with a log sd above 1.5, so those may hold only a fifth of it.
_LONG_TAILED, _MOST_LONG_TAILED = 1.5, 0.2


class CellMeans:
    """Each cell's posterior mean and sd, and whether it is `marked` as one whose mean a far tail decides.

    from_draws: marks the periods whose cells are left at zero, since the draws are to give their total's mean.
    """

    def __init__(self, totals: Totals, sums: Sums, pilot: Pilot | None) -> None:
        self._totals, self.from_draws = totals, np.zeros(sums.periods, bool)
        self.means, self.sds = np.zeros((2, len(sums.period)))
        self.marked = np.zeros(len(sums.period), bool)
        if pilot is not None and _operations(totals, sums) > _AFFORDABLE:
            rough = sums.weights[0] * pilot.means * np.exp(np.minimum(pilot.sds**2 / 2, 100))
            long_tailed = np.bincount(sums.period, rough * (pilot.sds > _LONG_TAILED))
            self.from_draws = long_tailed < _MOST_LONG_TAILED * np.bincount(sums.period, rough)
        self.find(~self.from_draws)

    def find(self, periods: Array) -> None:
        """Fills in the cells of the periods that are marked."""
        if len(cells := np.flatnonzero(periods[self._totals.period])):
            own = self._totals if periods.all() else self._totals.of_cells(cells)
            self.means[cells], self.sds[cells], self.marked[cells] = own.cell_means()


def _operations(totals: Totals, sums: Sums) -> float:
    """About what the cells' variances would cost: a solve for each that the fit has not stored, or a wider factor."""
    whole = InWhole(totals.rows.posterior)
    analysis, count = whole.joint.system.analysis, len(whole.joint.components)
    if (widening := count * _WIDER * analysis.operations) <= _AFFORDABLE:
        return widening
    left = sum(np.count_nonzero(~Gram(whole.on_whole(m), analysis).covered) for m in sums.matrices)
    return min(widening, count * left * analysis.factor_bytes / 2)


def controlled_mean(values: Array, positions: Array) -> tuple[float, float]:
    """The mean of n draws and its standard error, with `positions` (q, n) and their squares as control variates.

    Each row of those is standard normal, or else zero.
    """
    positions = positions[positions.any(axis=1)]
    controls = np.vstack([np.ones(len(values)), positions, positions**2 - 1]).T
    coefficients = np.linalg.lstsq(controls, values, rcond=None)[0]
    return float(coefficients[0]), float(np.std(values - controls @ coefficients) / np.sqrt(len(values)))
