"""The probability that a prediction lies above a threshold."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from geovary import arguments
from geovary.arrays import Array
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError
from geovary.families.family import Family
from geovary.families.links import LINKS
from geovary.inference.moments import Moments
from geovary.read.columns import find_column
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.predictors import PredictionRows

# The open interval that each link's mean lies in. The others give a probability.
_RANGES = {"identity": (-np.inf, np.inf), "log": (0.0, np.inf)}


def thresholds(
    fit: FittedModel, new: Any, rows: PredictionRows, threshold: Any, interval: str | None
) -> Array:
    """The argument `threshold=`, a number or a column's name, as a number for each row."""
    if interval is None:
        raise GeovaryError('A threshold needs a distribution. Give interval="observation" or "mean".')
    if not isinstance(threshold, str):
        return np.full(len(rows.table), arguments.number("threshold", threshold))
    column = (
        fit.model.column(threshold) if new is None else rows.given[find_column(rows.given.columns, threshold)]
    )
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(values)).any():
        raise GeovaryError(
            f"The threshold {threshold!r} is not a number in {rows_of(rows.given, bad)}. Fill or drop those rows."
        )
    return values


def mean_above(mean: Mean, moments: Moments, limits: Array, scale: str, plug_in: bool) -> Array:
    """P(expected response > limit), from the distribution that its interval comes from."""
    link = "identity" if scale == "link" else mean.scale
    limits, (low, high) = limits - mean.least, _RANGES.get(link, (0.0, 1.0))
    inside = (low < limits) & (limits < high)
    linked = LINKS[link].forward(np.where(inside, limits, 0.5))
    if scale == "link" and mean.direct:
        found = moments.marginal(mean.parts).exceedance(linked)
    elif plug_in:
        with np.errstate(divide="ignore"):
            centre = LINKS[mean.scale].forward(mean.at_centre(moments) - mean.least)
        found = ndtr((centre - linked) / np.maximum(mean.link_sd(moments), 1e-300))
    else:
        found = mean.linked(moments).exceedance(linked)
    return np.where(inside, found, limits <= low)


def response_above(
    family: Family, cdf: Callable[[Array, Array], Array], limits: Array, trials: Array
) -> Array:
    """P(new response > limit), given its cdf, which is asked only within the family's support."""
    low, high = _RANGES.get(family.support.link, (0.0, 1.0))
    most = trials if family.per else np.inf if family.discrete else high
    limits = np.floor(limits) if family.discrete else limits
    rows = np.flatnonzero((low <= limits) & (limits < most))
    found = (limits < low).astype(float)
    if len(rows):
        found[rows] = np.clip(1 - cdf(limits[rows], rows)[1], 0, 1)
    return found
