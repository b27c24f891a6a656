"""Range edges: the coordinates below which given shares of the abundance lie."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.results.tabulation.grouping import summing
from geovary.results.tabulation.summary_columns import keyed, sample_columns
from geovary.results.totals.abundance import TotalsRequest, coordinates_of, require_density
from geovary.results.totals.period_totals import Totals

# Cells times draws held at once.
_BATCH = 2_000_000


def range_edges(asked: TotalsRequest, coords: Any, quantiles: Any) -> pd.DataFrame:
    """The table of `Fit.range_edges`. An edge is not smooth in the fields, so every method takes it from draws."""
    require_density(asked.fit, "A range edge")
    shares = [arguments.number("quantiles", q) for q in np.ravel(np.array(quantiles, object))]
    if not shares or not all(0 < q < 1 for q in shares):
        raise GeovaryError(f"quantiles={quantiles!r} must lie between 0 and 1, as (0.05, 0.95) do.")
    grid = asked.grid
    axes = {
        name: _Axis(grid.period, values, grid.areas)
        for name, values in coordinates_of(grid.rows, coords).items()
    }
    cells = Totals(grid.rows, np.arange(len(grid.period)), grid.areas[None], (1,)).for_draws()
    found: dict[str, list[Array]] = {name: [] for name in axes}
    step = max(_BATCH // len(grid.period), 8)
    for x, theta in asked.joint_draws():
        for start in range(0, len(x), step):
            abundance = cells.at(x[start : start + step], theta[start : start + step])[0]
            for name, axis in axes.items():
                found[name].append(axis.edges(abundance, shares))
    size = len(grid.keys)
    tables = [
        keyed(
            grid.keys,
            {"coordinate": np.full(size, name), "quantile": np.full(size, share)}
            | sample_columns(drawn.T, asked.tail),
        )
        for name, chunks in found.items()
        for share, drawn in zip(shares, np.concatenate(chunks, axis=2), strict=True)
    ]
    return asked.finished(pd.concat(tables, ignore_index=True))


class _Axis:
    """The distinct values of one coordinate in each period, in order, among the cells that have an area."""

    def __init__(self, period: Array, values: Array, areas: Array) -> None:
        self._cells = np.flatnonzero(areas > 0)
        levels, rank = np.unique(values[self._cells], return_inverse=True)
        pairs, group = np.unique(period[self._cells] * len(levels) + rank, return_inverse=True)
        self._values, self._adder = levels[pairs % len(levels)], summing(group, np.ones(len(group)))
        self._starts = np.searchsorted(pairs // len(levels), np.arange(period.max() + 2))

    def edges(self, abundance: Array, shares: list[float]) -> Array:
        """The edges (shares, periods, m), from each cell's abundance in m draws.

        Half of a cell's abundance counts as below its centre, so an edge is the same from either end.
        """
        masses = np.ascontiguousarray((self._adder @ abundance[self._cells]).T)
        found = np.empty((len(shares), len(self._starts) - 1, len(masses)))
        for t, (start, stop) in enumerate(pairwise(self._starts)):
            own = masses[:, start:stop]
            below = (own.cumsum(axis=1) - own / 2) / own.sum(axis=1, keepdims=True)
            found[:, t] = np.array([np.interp(shares, one, self._values[start:stop]) for one in below]).T
        return found
