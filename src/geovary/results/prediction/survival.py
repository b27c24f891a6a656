"""Survival curves, and the time to a new individual's event."""

from dataclasses import replace
from typing import Any

import numpy as np

from geovary import arguments
from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.families.calculus import clipped
from geovary.families.distributions.hazards import Hazards
from geovary.families.response import Response
from geovary.inference.moments import Moments
from geovary.results.prediction.categories import side_by_side
from geovary.results.prediction.family_errors import linear_variance
from geovary.results.tabulation.summary_columns import Columns, joined

_ORDER, _HALVINGS = 15, 24


def usual_times(response: Response) -> Array:
    """The times by which a tenth, two tenths, and so on up to all of the events had happened, to two digits."""
    ended = np.isfinite(response.bounds[1])
    shares = np.arange(1, 11) / 10
    deciles = np.quantile(
        response.values[ended], shares, weights=response.counts[ended], method="inverted_cdf"
    )
    return np.unique([float(f"{time:.2g}") for time in deciles])


def middle_time(response: Response) -> float:
    """The time to show where there is room for one: about when half of the events had happened."""
    times = usual_times(response)
    return float(times[(len(times) - 1) // 2])


def asked_times(times: Any, response: Response) -> Array:
    """The argument `times=` as an array."""
    if times is None:
        return usual_times(response)
    values = np.ravel(np.asarray(times, object)).tolist()
    if not (values and all(arguments.is_number(value) and value >= 0 for value in values)):
        raise GeovaryError(
            f"times={times!r} must be one or more numbers, none negative, in the unit of the response's times."
        )
    return np.array(values, float)


def survival_columns(
    family: Hazards, times: Array, moments: Moments, tail: float, plug_in: bool, limits: Array | None
) -> Columns:
    """The chance of no event by each time. Each column is (rows, times). `limits` adds that of lying above them."""
    return side_by_side(_at_time(family, time, moments, tail, plug_in, limits) for time in times)


def _survival(log_hazard: Array) -> Array:
    return np.exp(-np.exp(clipped(log_hazard, high=700.0)))


def _log_hazards(family: Hazards, time: float, moments: Moments, plug_in: bool) -> Moments:
    """The log of the cumulative hazard is eta plus a number that depends on theta, so it is a mixture like eta."""

    def log_hazard(eta: Array, theta: Array) -> Array:
        # At time 0 it is minus infinity, which has no sd.
        return eta[0] + np.maximum(family.log_baseline(np.array([time]), theta), -1e6)

    if not plug_in:
        shifted = log_hazard(np.moveaxis(moments.means, 1, 0), moments.thetas.T[:, :, None])
        return replace(moments, means=shifted[:, None])
    assert moments.covariances is not None
    theta = moments.weights @ moments.thetas
    variance = moments.weights @ moments.covariances[:, 0, 0] + linear_variance(log_hazard, moments)
    centre = log_hazard(moments.mean[None], theta)
    return Moments(moments.rows, np.ones(1), theta[None], centre[None, None], variance[None, None, None])


def _mean_and_sd(log_hazards: Moments) -> Array:
    (values,), weights = log_hazards.nodes(_ORDER)
    chances = _survival(values)
    mean = np.minimum(np.tensordot(weights, chances, 2) / weights.sum(), 1.0)
    return np.array([mean, np.sqrt(np.tensordot(weights, (chances - mean) ** 2, 2))])


def _at_time(
    family: Hazards, time: float, moments: Moments, tail: float, plug_in: bool, limits: Array | None
) -> Columns:
    logs = _log_hazards(family, time, moments, plug_in)
    lower, upper, median = (_survival(logs.quantile(p)) for p in (1 - tail, tail, 0.5))
    if plug_in:
        estimate, sd = median, logs.sd * median * np.exp(np.minimum(logs.mean, 700.0))
    else:
        estimate, sd = np.hstack([_mean_and_sd(block) for block in logs.blocks(_ORDER)])
    columns = {"estimate": estimate, "sd": sd, "lower": lower, "upper": upper, "median": median}
    columns["far_tail"] = np.zeros(len(sd), bool)
    if limits is not None:
        inside = (limits > 0) & (limits < 1)
        found = 1 - logs.exceedance(np.log(-np.log(np.where(inside, limits, 0.5))))
        columns["p_above"] = np.where(inside, found, limits <= 0)
    return columns


def event_time_columns(family: Hazards, moments: Moments, tail: float) -> Columns:
    """Quantiles of a new individual's time. The estimate is the median: a mean would need endless follow-up."""
    blocks = moments.marginal([0]).blocks(1 if moments.covariances is None else 9)
    levels = {"lower": tail, "upper": 1 - tail, "median": 0.5}
    columns = joined({name: _event_time(family, block, p) for name, p in levels.items()} for block in blocks)
    return {"estimate": columns["median"], **columns, "far_tail": np.zeros(len(columns["median"]), bool)}


def _event_time(family: Hazards, moments: Moments, probability: float) -> Array:
    """By bisection on the log of the cumulative hazard at the central theta and eta, which has no unit."""
    (eta,), weights = moments.nodes(9)
    thetas, central = moments.thetas.T[:, :, None, None], moments.weights @ moments.thetas
    level, reach = np.log(-np.log1p(-probability)) - moments.mean, 2 + 4 * moments.sd
    for _ in range(_HALVINGS):
        hazard = eta + family.log_baseline(family.time_at(level, central), thetas)
        reach = reach / 2
        level = level + np.where(1 - np.tensordot(weights, _survival(hazard), 2) < probability, reach, -reach)
    return family.time_at(level, central)
