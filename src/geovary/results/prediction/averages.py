"""Each category's share, or the survival curve, averaged over the fitted rows and set beside what was observed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from geovary import arguments
from geovary.arrays import Array
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError
from geovary.families.response import Response
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.outcomes import outcomes_of
from geovary.results.prediction.predictors import predictors
from geovary.results.tabulation.summary_columns import keyed, sample_columns

_DRAWS = 400
# A larger group is represented by this many of its rows, spread evenly over their predictor.
_MOST_ROWS = 400
_VALUES_AT_ONCE = 1 << 21
_CURVE_POINTS = 50


def curve_times(response: Response) -> Array:
    """Times from 0 to the end of follow-up: half of them evenly spaced, and half where the events are."""
    shares = np.linspace(0, 1, _CURVE_POINTS // 2)
    events = response.values[np.isfinite(response.bounds[1])]
    return np.union1d(shares * response.values.max(), np.quantile(events, shares))


def kaplan_meier(response: Response, times: Array) -> Array:
    """The share with no event by each time. It is NaN after the last row's time, and if any event has two bounds."""
    lower, upper = response.bounds
    if (response.censored & np.isfinite(upper)).any():
        return np.full(len(times), np.nan)
    steps, places = np.unique(lower, return_inverse=True)
    at_risk = np.bincount(places, response.counts)[::-1].cumsum()[::-1]
    survived = np.cumprod(1 - np.bincount(places, response.counts * (lower == upper)) / at_risk)
    return np.where(
        times <= steps[-1], np.append(1.0, survived)[np.searchsorted(steps, times, "right")], np.nan
    )


def observed_groups(fit: FittedModel, by: str | None) -> tuple[Array, pd.DataFrame]:
    """The group of each row that has a response, and a table with each group's value of the column `by`."""
    observed = fit.design.observed
    if by is None:
        return np.zeros(observed.sum(), np.intp), pd.DataFrame(index=[0])
    if not isinstance(by, str):
        raise GeovaryError(f"by= takes the name of one column, not {type(by).__name__}.")
    column = fit.model.column(by)[observed]
    if (blank := column.isna().to_numpy()).any():
        raise GeovaryError(
            f"{by!r} is missing in {rows_of(column.to_frame(), blank)}. Fill it in, or choose another column."
        )
    group, values = pd.factorize(column, sort=True)
    return group, pd.DataFrame({column.name: values})


def average_outcomes(
    fit: FittedModel,
    by: str | None = None,
    times: Any = None,
    levels: Sequence[float] = (0.95,),
    seed: Any = 0,
) -> list[pd.DataFrame]:
    """For each level, a table with a row for each group and each `category` or `time`.

    `estimate` is the mean of the rows' probabilities, with its interval from joint draws. `observed` is the share of
    the rows in that category, or the Kaplan-Meier estimate.
    """
    design, response, rows = fit.design, fit.design.latent.response, predictors(fit)
    outcomes = outcomes_of(
        fit, None, curve_times(response) if design.family.survival and times is None else times
    )
    assert outcomes is not None
    (group, keys), rows = observed_groups(fit, by), rows.take(np.flatnonzero(design.observed))
    averaging = _averaging(group, response.counts, rows.at(fit.posterior.estimate)[0])
    used = np.unique(averaging.indices)
    rows, averaging, each = rows.take(used), averaging[:, used], len(outcomes.labels)
    step, draws = max(1, _VALUES_AT_ONCE // (each * len(used))), []
    for x, theta in fit.posterior.draws(_DRAWS, arguments.generator(seed)):
        for some in (slice(start, start + step) for start in range(0, len(x), step)):
            values = outcomes.probabilities(rows.at(x[some]), theta[some].T[:, :, None])
            means = (averaging @ values.reshape(-1, len(used)).T).reshape(len(keys), each, -1)
            draws.append(means.reshape(len(keys) * each, -1).T)
    members = (response.take(np.flatnonzero(group == k)) for k in range(len(keys)))
    observed = np.concatenate([_observed(design.family, own, outcomes.labels) for own in members])
    which, label = np.divmod(np.arange(len(observed)), each)
    common = {outcomes.name: outcomes.labels[label], "observed": observed}
    keys = keys.iloc[which].reset_index(drop=True)
    return [
        keyed(keys, common | sample_columns(np.concatenate(draws), arguments.tail(level))) for level in levels
    ]


def _observed(family: Any, response: Response, labels: Any) -> Array:
    return (
        kaplan_meier(response, labels) if family.survival else family.totals(response) / response.counts.sum()
    )


def _averaging(group: Array, counts: Array, predictor: Array) -> csr_array:
    """(groups, rows): each row's weight in its group's mean."""
    order = np.lexsort((predictor, group))
    weights = np.zeros(len(group))
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        shares = counts[rows] / counts[rows].sum()
        if len(rows) > _MOST_ROWS:
            picks = np.searchsorted(shares.cumsum(), (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS)
            shares = np.bincount(picks, minlength=len(rows)) / _MOST_ROWS
        weights[rows] = shares
    kept = np.flatnonzero(weights)
    return csr_array((weights[kept], (group[kept], kept)), shape=(group.max() + 1, len(group)))
