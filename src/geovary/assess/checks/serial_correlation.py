"""Autocorrelation of the residuals in time, within each place and within each group."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from geovary.arrays import Array
from geovary.assess.checks.check_row import CHANCE, Caveat, CheckRow
from geovary.assess.checks.spatial_autocorrelation import DRIFTING_BASELINE
from geovary.assess.observed.case_deletion import covariance_with, from_rows, through_rows
from geovary.assess.observed.model_columns import drifting_baselines
from geovary.assess.observed.pearson_residuals import fitted_rows
from geovary.assess.observed.places import in_layers, places
from geovary.design.assembly.effects import Effect
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import joined, sentences, tr

_NAME = "autocorrelation in time"
_CORRELATION_THAT_MATTERS = 0.1
# A randomised trace is the more precise the more pairs it sums, so a large table needs few probes.
_MOST_PROBES, _PROBED_PAIRS = 16, 100_000


class LagPairs(NamedTuple):
    """The pairs of cells in consecutive periods. A cell is one unit, such as a place, in one period.

    Attributes:
        cell: the cell of each observed row.
        earlier, later: the two cells of each pair.
        group: the group effect whose levels are the units; None if they are places, or the table is one series.
    """

    cell: Array
    earlier: Array
    later: Array
    group: Effect | None


def autocorrelation_in_time(fit: FittedModel) -> CheckRow | None:
    """Fails if residuals persist from one period to the next more than the model implies."""
    candidates = [series for series in _series(fit) if len(series.later) > 1]
    if not candidates:
        return None
    tests = [_correlation(fit, series) for series in candidates]
    failing = [p < CHANCE / len(tests) and value > _CORRELATION_THAT_MATTERS for value, p in tests]
    worst = max(range(len(tests)), key=lambda k: (failing[k], tests[k][0]))
    value, group = tests[worst][0], candidates[worst].group
    if unit := joined(group.over) if group else tr("place") if fit.design.space is not None else "":
        finding = tr(
            "The correlation of residuals from one period to the next, in the same {unit}, is "
            "{value:z.2f} beyond what the model implies.",
            unit=unit,
            value=value,
        )
    else:
        finding = tr(
            "The correlation of residuals from one period to the next is {value:z.2f} beyond what the "
            "model implies.",
            value=value,
        )
    if not failing[worst]:
        return CheckRow(
            _NAME, "pass", sentences(finding, tr("There is no clear persistence that matters.")), "", value
        )
    finding = sentences(
        finding,
        tr(
            "Intervals are too narrow, and a covariate that drifts can seem to have a slope, or a varying "
            "one."
        ),
    )
    caveat = Caveat(tr("the residuals are autocorrelated in time"), "intervals")
    advice = sentences(
        *(_remedy(fit, series.group) for series, fails in zip(candidates, failing, strict=True) if fails)
    )
    return CheckRow(_NAME, "fail", finding, advice, value, (caveat,))


def _series(fit: FittedModel) -> Iterator[LagPairs]:
    design, where = fit.design, places(fit)
    if not np.ptp(where.period):
        return
    period = np.cumsum(np.bincount(where.period) > 0)[where.period] - 1
    yield LagPairs(*_pairs(where.place, period, where.points), None)
    table = design.table[design.observed]
    for over, effect in {e.over: e for e in design.effects if e.grouped}.items():
        if set(over) <= set(table.columns) - {*design.place_columns, design.time}:
            unit = table.groupby(list(over), observed=True).ngroup().to_numpy()
            yield LagPairs(*_pairs(unit, period, None), effect)


def _pairs(unit: Array, period: Array, points: Array | None) -> tuple[Array, Array, Array]:
    """The `cell`, `earlier` and `later` of `LagPairs`.

    Each cell follows its unit's last one. A point's first visit follows the nearest point of the period before.
    """
    length = int(period.max()) + 1
    keys, cell = np.unique(unit.astype(np.int64) * length + period, return_inverse=True)
    unit, period = np.divmod(keys, length)
    later = np.flatnonzero(unit[1:] == unit[:-1]) + 1
    earlier = later - 1
    # Where most points are revisited, the few others would only dilute the test.
    if points is not None and 2 * len(later) < (period > 0).sum():
        from scipy.spatial import KDTree

        new = np.setdiff1d(np.flatnonzero(period > 0), later, assume_unique=True)
        new = new[:: 1 + len(new) // _PROBED_PAIRS]
        tree = KDTree(in_layers(points, unit, period), balanced_tree=False)
        nearest = tree.query(in_layers(points, unit[new], period[new] - 1))[1]
        earlier, later = np.concatenate([earlier, nearest]), np.concatenate([later, new])
    return cell, earlier, later


def _correlation(fit: FittedModel, series: LagPairs) -> tuple[float, float]:
    """The lag-1 correlation less its expected value, and the chance of one as large.

    Residuals about a fit are correlated even if the model is right: about an area's own mean of three periods, by
    -1/2. Their covariance is that of the noise less the posterior covariance of the fitted means.
    """
    rows, pairs = fitted_rows(fit), len(series.later)
    shares = 1 / np.sqrt(np.bincount(series.cell))[series.cell]
    values = np.bincount(series.cell, shares * rows.residual * np.sqrt(1 - rows.leverage))
    products, squares = _fitted_moments(fit, series, shares * rows.gradient / np.sqrt(rows.variance))
    free = max(pairs - squares.mean(), 0.02 * pairs)
    expected = float(np.clip(-products.mean() / free, -1, 1))
    product, square = _moments(values, values, series)
    square = max(square, 1e-300)
    # Summed pair by pair, the variance holds when some places are noisier than others.
    variance = max(np.sum((values[series.earlier] * values[series.later] / square) ** 2), 1 / pairs)
    variance += np.var(products - expected * squares, ddof=1) / len(products) / free**2
    excess = product / square - expected
    return excess, float(ndtr(-excess / np.sqrt(variance)))


def _fitted_moments(fit: FittedModel, series: LagPairs, loadings: Array) -> Array:
    """Estimates the `_moments` of the posterior errors in the cells' fitted means, once for each random probe.

    `loadings`, (P, n), take each row's predictors to its cell's mean. The probes do not depend on the rows' order.
    """
    rng, found = np.random.default_rng(0), []
    for _ in range(int(np.clip(_PROBED_PAIRS // len(series.later), 2, _MOST_PROBES))):
        signs = 2.0 * rng.integers(0, 2, series.cell.max() + 1) - 1
        weights = from_rows(fit, loadings * signs[series.cell])
        covariances = (loadings * through_rows(fit, covariance_with(fit, weights))).sum(axis=0)
        found.append(_moments(signs, np.bincount(series.cell, covariances), series))
    return np.array(found).T


def _moments(first: Array, second: Array, series: LagPairs) -> tuple[float, float]:
    """Two sums over the pairs: of the products of `first` and `second` across the two periods, and within each."""
    (a, b), (c, d) = ((values[series.earlier], values[series.later]) for values in (first, second))
    return float(a @ d + b @ c) / 2, float(a @ c + b @ d) / 2


def _remedy(fit: FittedModel, group: Effect | None) -> str:
    design, drifting = fit.design, drifting_baselines(fit.design)
    if group is not None:
        return tr(
            'Add time(1, model="ar1", per={group}), so that each {group} can drift on its own.',
            group=group.over[0],
        )
    if design.space is None:
        return tr('Add time(1, model="ar1"), so that the baseline can drift.')
    if not drifting:
        return DRIFTING_BASELINE
    where = places(fit)
    if where.points is not None and len(where.points) > len(where.place) / 2:
        return tr(
            'Use a finer mesh, or add spacetime(1, time_model="ar1") in place of any other spacetime(1).'
        )
    if where.points is not None:
        return tr(
            "Let each station drift on its own: add a column that names the stations, and the terms "
            '(1 | station) + time(1, model="ar1", per=station).'
        )
    if not any(e.autoregressive and not e.structured_in_space for e in drifting):
        return tr(
            'Let each area drift more freely: add spacetime(1) + spacetime(1, space_model="iid", '
            'time_model="ar1").'
        )
    return tr(
        "The baseline is as free as it can be. Look for a missing covariate, such as the last "
        "period's response."
    )
