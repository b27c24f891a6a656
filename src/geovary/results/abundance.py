"""What a survey reports for each period: the total, its centre and the area that it fills."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.domains.areas import Areas
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column, match_column
from geovary.results.grouping import groups
from geovary.results.predictors import Predictors, predictors
from geovary.results.tables import Columns, keyed, lognormal_columns, normal_columns, sample_columns
from geovary.results.totals import Totals

if TYPE_CHECKING:
    from geovary.results.fit import Fit

DRAWS = 1000

# Takes the sums (J, T, ...) and gives the statistic (T, ...) and its derivatives in the sums (J, T, ...).
Statistic = Callable[[Array], tuple[Array, Array]]


def index(
    fit: "Fit", grid: Any, area: Any, by: Any, bias_correct: bool, level: float, seed: int
) -> pd.DataFrame:
    tail, correct = arguments.tail(level), arguments.flag("bias_correct", bias_correct)
    rows, keys, period, areas = _cells(fit, grid, area, by)
    totals = Totals(rows, period, areas[None], (1,))
    positive = fit.design.family.links != ("identity",)
    if fit.plug_in:
        estimate, sd = _delta(totals, lambda sums: (sums[0], np.ones_like(sums)))
        corrected = estimate + totals.bias() if correct else estimate
        columns = (
            lognormal_columns(corrected, sd / estimate, tail)
            if positive
            else normal_columns(corrected, sd, tail)
        )
        return keyed(keys, columns | ({"log_sd": sd / estimate} if positive else {}))
    if not correct:
        raise GeovaryError(
            f'The index of a "{fit.method}" fit is a posterior mean, and has no bias to leave in. '
            'For the plug-in index, fit with method="ml".'
        )
    draws = totals.draws(DRAWS, arguments.generator(seed))[0].T
    columns, expected = sample_columns(draws, tail), totals.expected()
    if not positive:
        return keyed(keys, columns | {"estimate": expected})
    # One cell far outside the data can make a rare draw of the total 1e12 times the rest. So the mean and sd
    # see the draws only up to about four sds, and the exact mean stands where it agrees with them.
    median, high = np.quantile(draws, [0.5, 0.84], axis=0)
    fenced = np.minimum(draws, median * (high / median) ** 4)
    mean, sd = fenced.mean(axis=0), fenced.std(axis=0, ddof=1)
    estimate = np.where(np.abs(expected - mean) < sd / 4, expected, mean)
    return keyed(
        keys, columns | {"estimate": estimate, "sd": sd, "log_sd": np.log(fenced).std(axis=0, ddof=1)}
    )


def center_of_gravity(
    fit: "Fit", grid: Any, area: Any, by: Any, coords: Any, level: float, seed: int
) -> pd.DataFrame:
    tail = arguments.tail(level)
    rows, keys, period, areas = _cells(fit, grid, area, by, "A centre of gravity")
    tables = []
    for name, values in _coordinates(rows, coords).items():
        totals = Totals(rows, period, np.array([areas, areas * values]), (1, 1))
        columns = _summary(fit, totals, _weighted_mean, tail, seed, normal_columns)
        tables.append(keyed(keys, {"coordinate": np.full(len(keys), name), **columns}))
    return pd.concat(tables, ignore_index=True)


def area_occupied(fit: "Fit", grid: Any, area: Any, by: Any, level: float, seed: int) -> pd.DataFrame:
    tail = arguments.tail(level)
    rows, keys, period, areas = _cells(fit, grid, area, by, "The area occupied")
    totals = Totals(rows, period, np.array([areas, areas]), (1, 2))

    def columns(estimate: Array, sd: Array, tail: float) -> Columns:
        return lognormal_columns(estimate, sd / estimate, tail)

    return keyed(keys, _summary(fit, totals, _effective_area, tail, seed, columns))


def _weighted_mean(sums: Array) -> tuple[Array, Array]:
    centre = sums[1] / sums[0]
    return centre, np.array([-centre / sums[0], 1 / sums[0]])


def _effective_area(sums: Array) -> tuple[Array, Array]:
    """The total over the density that the average individual meets."""
    ratio = sums[0] / sums[1]
    return sums[0] * ratio, np.array([2 * ratio, -(ratio**2)])


def _summary(
    fit: "Fit", totals: Totals, statistic: Statistic, tail: float, seed: int, wald: Callable[..., Columns]
) -> Columns:
    if fit.plug_in:
        return wald(*_delta(totals, statistic), tail)
    return sample_columns(statistic(totals.draws(DRAWS, arguments.generator(seed)))[0].T, tail)


def _delta(totals: Totals, statistic: Statistic) -> tuple[Array, Array]:
    sums, gradients = totals.at_mode()
    estimate, slopes = statistic(sums)
    gradient = np.einsum("jt,jtx->tx", slopes, gradients)
    return estimate, np.sqrt(np.maximum(np.diag(totals.rows.posterior.covariance(gradient)), 0))


def _cells(
    fit: "Fit", grid: Any, area: Any, by: Any, density_for: str | None = None
) -> tuple[Predictors, pd.DataFrame, Array, Array]:
    """The grid's predictors at offset 0, the distinct periods, each cell's period and each cell's area."""
    design = fit.design
    if density_for and design.family.links == ("identity",):
        raise GeovaryError(
            f"{density_for} weights cells by a density, and the {design.family.name} family's mean can be "
            "negative. Fit a family with a log link, such as tweedie or delta_gamma."
        )
    if grid is None:
        raise GeovaryError("Give a grid: a table with one row per cell and period. gv.repeat_grid makes one.")
    rows = predictors(fit, grid, offset=False)
    names = list(design.time_columns)
    names += [] if by is None else arguments.names("by", by, "stratum")
    if design.time and match_column(rows.table.columns, design.time) is None:
        raise GeovaryError(
            f"The grid has no column {design.time!r}. Give it a row per cell and period, "
            f"with gv.repeat_grid(grid, {design.time!r}, periods)."
        )
    labels = rows.table[list(dict.fromkeys(find_column(rows.table.columns, n, "the grid") for n in names))]
    if labels.isna().any(axis=None):
        raise GeovaryError(
            f"The grid has missing values in {listing(labels.columns[labels.isna().any()])}. Fill them."
        )
    keys, period = groups(labels)
    _refuse_repeats(rows, period)
    if len(keys) > 1:
        order = _order(rows, keys)
        keys, period = keys.iloc[order].reset_index(drop=True), np.argsort(order)[period]
    areas = _areas(rows.table, area)
    if np.any(empty := np.bincount(period, areas) == 0):
        raise GeovaryError(
            f"Every cell has area 0 for {listing(keys[empty].to_dict('records'))}. Check area=."
        )
    return rows, keys, period, areas


def _order(rows: Predictors, keys: pd.DataFrame) -> Array:
    """Periods in the order of time, not of the alphabet."""
    sortable = keys.copy()
    if rows.design.axis is not None:
        sortable.isetitem(0, rows.design.axis.positions(keys.iloc[:, 0]))
    return sortable.sort_values(list(sortable.columns)).index.to_numpy()


def _refuse_repeats(rows: Predictors, period: Array) -> None:
    """A grid over several years, for a model that was not told its time column, would be summed as one."""
    design = rows.design
    places = [match_column(rows.table.columns, name) for name in design.place_columns]
    if design.time or design.space is None or isinstance(design.space, Areas) or None in places:
        return
    cells = rows.table[places].assign(**{" period": period})
    if cells.duplicated().mean() >= 0.5:
        raise GeovaryError(
            "The grid holds each cell more than once, so the total would count it more than once. "
            'Name the column that tells the copies apart, as by="year", or fit with time=.'
        )


def _areas(grid: pd.DataFrame, area: Any) -> Array:
    given = grid[find_column(grid.columns, area, "the grid")] if isinstance(area, str) else area
    if (
        isinstance(given, pd.Series)
        and grid.index.is_unique
        and given.index.sort_values().equals(grid.index.sort_values())
    ):
        given = given.reindex(grid.index)
    values = np.asarray(given)
    if values.dtype.kind not in "fiu" or values.shape not in ((), (len(grid),)):
        raise GeovaryError(
            f"area= must be one number, a numeric column of the grid, or a number for each of its {len(grid):,} rows."
        )
    values = np.broadcast_to(values.astype(float), len(grid))
    if np.any(bad := ~(np.isfinite(values) & (values >= 0))):
        raise GeovaryError(
            f"area= is missing or negative in rows {listing(grid.index[bad], int(bad.sum()))}. Give each cell its area."
        )
    return values


def _coordinates(rows: Predictors, coords: Any) -> dict[str, Array]:
    space = rows.design.space
    if coords is not None:
        names = arguments.names("coords", coords, "X")
        frame = rows.table[[find_column(rows.table.columns, name, "the grid") for name in names]]
    elif space is not None and not isinstance(space, Areas):
        frame = space.frame(rows.table)
    else:
        raise GeovaryError('Name the columns of the grid that hold its coordinates, as coords=("X", "Y").')
    numbers = frame.apply(pd.to_numeric, errors="coerce").astype(float)
    if bad := [name for name in numbers.columns if not np.isfinite(numbers[name]).all()]:
        raise GeovaryError(
            f"The grid's {listing(bad)} must hold a number in every row. Fill or drop the others."
        )
    values = {name: numbers[name].to_numpy() for name in numbers.columns}
    if coords is None and space.geographic:
        # Longitudes on both sides of the date line are averaged on 0 to 360.
        east = values[space.longitude]
        if np.ptp(east) > 180 > np.ptp(east % 360):
            values[space.longitude] = east % 360
    return values
