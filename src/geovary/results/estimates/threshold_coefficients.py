"""The coefficients of threshold effects, which are listed with the parameters of their curves."""

import numpy as np
import pandas as pd
from scipy import sparse

from geovary.arrays import Array
from geovary.fields.threshold import ThresholdCurve
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import Linear


def threshold_coefficients(fit: FittedModel) -> Linear | None:
    """The slope of each breakpt() and the smax of each logistic(), by term and parameter. None if there are none."""
    model = fit.design.latent
    found = {
        (field.hypers[0].term, field.coefficient): place.start
        for field, place in zip(model.fields, model.slices, strict=True)
        if isinstance(field, ThresholdCurve)
    }
    if not found:
        return None
    arrays = np.ones(len(found)), list(found.values()), np.arange(len(found) + 1)
    keys = pd.DataFrame(list(found), columns=["term", "parameter"])
    return Linear(keys, sparse.csr_array(arrays, (len(found), model.size)), fit.posterior)


def bisected_quantiles(coefficients: Linear, probabilities: list[float]) -> Array:
    """(probabilities, rows). The usual search stops within a share of the sd, which a far tail makes too coarse."""
    rows = np.tile(np.arange(len(coefficients.keys)), len(probabilities))
    [moments] = coefficients.posterior.moments([coefficients.matrix[rows]], skew=True)
    wanted, unit = np.repeat(probabilities, len(coefficients.keys)), 1e-20 * moments.sd
    place = np.zeros(len(rows))
    for step in 40 / 2 ** np.arange(40):
        place += np.where(moments.exceedance(unit * np.sinh(place)) > 1 - wanted, step, -step)
    return (unit * np.sinh(place)).reshape(len(probabilities), -1)


def beyond_the_data(fit: FittedModel) -> list[str]:
    """The logistic() terms whose estimated s50 lies outside the fitted rows, which then see one end of the curve."""
    model, found = fit.design.latent, []
    for field, own in zip(model.fields, model.hyper_indices, strict=True):
        if isinstance(field, ThresholdCurve) and not field.cornered and field.hypers[0].fixed is None:
            threshold, seen = field.hypers[0], field.knots[field.shares > 0]
            if not seen[0] <= threshold.scale.natural(fit.posterior.theta[own[0]]) <= seen[-1]:
                found.append(threshold.term)
    return found
