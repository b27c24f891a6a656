"""The sums over a grid all along a line through each draw, at little more than the cost of the draw's own sums.

Under a log link, a move of u along the line multiplies a cell's mean by exp(u * slope). So cells of nearly the same
slope are added up first, and only those few subtotals are moved.
"""

import numpy as np
from scipy.sparse import csc_array

from geovary.arrays import Array
from geovary.results.totals.sums_of_draws import Sums
from geovary.sparse.products import Multiplier

# A cell is shared between the two nearest multiples of this slope. Three sds out, that errs by 0.01%.
_SLOPE_STEP = 0.01
# Steeper cells are followed node by node: under a log link since their means are clipped, and under any other
# since the log of their sum is no longer nearly quadratic.
_STEEP_LOG, _STEEP_OTHER = 4.0, 0.5
_STEEP_AT_ONCE = 128
_OTHER_NODES = np.array([-1.25, 0.0, 1.25])


class LineProfile:
    """slopes: (P, cells), how far the predictors move for each unit of z.

    nodes: the values of z that are wanted. They are most exact near `middle`.
    """

    def __init__(self, sums: Sums, slopes: Array, nodes: Array, middle: float) -> None:
        self._sums, self._slopes, self._nodes = sums, slopes, nodes
        rises = slopes[sums.log_parts].sum(axis=0)
        self._others = np.zeros(slopes.shape)
        bending = [p for p in sums.family.mean_parts if p not in sums.log_parts]
        self._others[bending] = slopes[bending]
        steep = np.abs(slopes[sums.log_parts]).sum(axis=0) > _STEEP_LOG
        steep |= np.abs(self._others).max(axis=0) > _STEEP_OTHER
        self._bends, cells = self._others[:, ~steep].any(), np.flatnonzero(steep)
        runs = (cells[start : start + _STEEP_AT_ONCE] for start in range(0, len(cells), _STEEP_AT_ONCE))
        self._steep = [(run, sums.adders(run)) for run in runs]
        self._known = middle + _OTHER_NODES
        self._quadratic = np.vander(nodes - middle, 3) @ np.linalg.inv(np.vander(_OTHER_NODES, 3))

        steps, reach = np.where(steep, 0, rises) / _SLOPE_STEP, round(_STEEP_LOG / _SLOPE_STEP) + 1
        below = np.floor(steps)
        keys = (sums.period * (2 * reach + 1) + below.astype(int) + reach)[:, None] + [0, 1]
        used = np.bincount(keys.ravel()) > 0
        bins, shares = (np.cumsum(used) - 1)[keys], np.column_stack([1 - steps + below, steps - below])
        self._period, rise = np.divmod(np.flatnonzero(used), 2 * reach + 1)
        self._rise, count = (rise - reach) * _SLOPE_STEP, len(rise)
        self._gather = [
            _columns(shares * (weights * ~steep)[:, None], bins, count) for weights in sums.weights
        ]
        places, size = self._period[:, None] * len(nodes) + np.arange(len(nodes)), sums.periods * len(nodes)
        self._move = [
            _columns(np.exp(power * self._rise[:, None] * nodes), places, size) for power in sums.powers
        ]

    @property
    def needs_predictors(self) -> bool:
        """Whether `at` reads the predictors, which must then be the unclipped ones."""
        return bool(self._bends or self._steep)

    def at(self, eta: Array, means: Array, theta: Array, positions: Array) -> Array:
        """The sums (J, T, m, nodes) for m draws, from their predictors (P, cells, m), means and z, (T, m)."""
        sums = self._sums
        if self._bends:
            others, here = self._others[..., None], positions[sums.period]
            known = [
                self._moved(sums.means(eta + others * (z - here), theta), positions) for z in self._known
            ]
            found = np.exp((np.log(np.stack(known, axis=-1) + 1e-200) * self._quadratic).sum(axis=-1))
        else:
            found = self._moved(means, positions) + 1e-200
        for cells, adders in self._steep:
            moves = self._nodes - positions[sums.period[cells], :, None]
            moved = eta[:, cells, :, None] + self._slopes[:, cells, None, None] * moves
            own = sums.means(moved.reshape(len(eta), len(cells), -1), theta.repeat(len(self._nodes), axis=0))
            found += sums.added(own, adders).reshape(found.shape)
        return found

    def _moved(self, means: Array, positions: Array) -> Array:
        """The gentle cells' sums at the nodes, as far as predictors under a log link move them."""
        back, found = -self._rise[:, None] * positions[self._period], []
        for gather, move, power in zip(self._gather, self._move, self._sums.powers, strict=True):
            subtotals = gather.times(means if power == 1 else means**power)
            found.append(move.times(subtotals * np.exp(power * back)))
        return np.reshape(found, (len(found), self._sums.periods, len(self._nodes), -1)).swapaxes(2, 3)


def _columns(values: Array, rows: Array, height: int) -> Multiplier:
    """The matrix whose column i holds values[i] in rows[i]."""
    starts = np.arange(0, values.size + 1, values.shape[1])
    return Multiplier(csc_array((values.ravel(), rows.ravel(), starts), (height, len(values))))
