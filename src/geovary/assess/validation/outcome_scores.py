"""Held-out predictions of categories and of times to an event, and their scores. Neither has a mean to err from."""

from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.families.response import Response
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.outcomes import predict_outcomes


def held_out_columns(fit: FittedModel, new: pd.DataFrame, response: Response, level: float) -> dict[str, Any]:
    """For categories: the `observed` one, the likeliest as the `estimate`, its `probability` and the `brier` score.

    For times: the `observed` time if the event was seen, the last time `followed` without one, and the predicted
    median time as the `estimate`, with its interval.
    """
    family: Any = fit.design.family
    if family.survival:
        predicted = predict_outcomes(fit, new, interval="observation", level=level)
        columns = {
            "observed": np.where(response.censored, np.nan, response.values),
            "followed": response.bounds[0],
        }
        return columns | {
            name: predicted[name].to_numpy() for name in ("estimate", "median", "lower", "upper")
        }
    each = predict_outcomes(fit, new, interval=None)["estimate"].to_numpy().reshape(len(new), -1)
    names, positions = np.array(family.levels, object), response.values.astype(np.intp)
    return {
        "observed": names[positions],
        "estimate": names[each.argmax(axis=1)],
        "probability": each.max(axis=1),
        "brier": np.square(each - np.eye(len(names))[positions]).sum(axis=1),
    }


def concordance(rows: pd.DataFrame, weights: Array | None) -> tuple[float, float]:
    """Harrell's C, with its standard error by the infinitesimal jackknife.

    Among the pairs of rows of which one is known to have had its event first, it is the share in which that one has the
    shorter predicted time. Ties count half. Only rows of one fold are paired, since each fold has its own baseline.
    """
    weights = np.ones(len(rows)) if weights is None else weights
    right, pairs = np.zeros((2, len(rows)))
    for members in rows.groupby("fold").indices.values():
        own = rows.iloc[members]
        seen, ranks = own["observed"].notna().to_numpy(), np.unique(own["estimate"], return_inverse=True)[1]
        # A row that is censored at the time of an event outlived it.
        places = 2 * np.unique(own["followed"], return_inverse=True)[1] + ~seen
        first = _beyond(places, ranks, weights[members]) * seen
        second = _beyond(places.max() - places, ranks.max() - ranks, weights[members] * seen)
        right[members], pairs[members] = first + second
    if not (total := weights @ pairs):
        return np.nan, np.nan
    share = weights @ right / total
    return float(share), float(2 * np.sqrt(weights @ (right - share * pairs) ** 2) / total)


def _beyond(places: Array, ranks: Array, weights: Array) -> Array:
    """(2, n): for each row, the weight of the rows at a greater place that have a greater rank, ties counting half;
    and the weight of all at a greater place.

    Two places first differ in one binary digit, so the pairs are counted digit by digit, each by one sort.
    """
    found, size = np.zeros((2, len(places))), int(ranks.max()) + 1
    for digit in range(int(places.max()).bit_length()):
        above, start = (places >> digit) % 2 == 1, (places >> (digit + 1)) * size
        order = np.argsort((start + ranks)[above])
        keys, totals = (start + ranks)[above][order], np.append(0.0, weights[above][order].cumsum())
        low, tied, passed, high = (
            totals[np.searchsorted(keys, (start + shift)[~above])] for shift in (0, ranks, ranks + 1, size)
        )
        found[:, ~above] += [high - (tied + passed) / 2, high - low]
    return found
