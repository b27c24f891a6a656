"""The responses as results use them, where some rows are censored."""

from geovary.arrays import Array
from geovary.design import Design
from geovary.inference.posterior import Posterior


def completed_values(design: Design, posterior: Posterior) -> Array:
    """The response of each row of the table. A censored one is its expected value given its bounds and the fit."""
    values, model = design.values.copy(), posterior.model
    if not model.family.survival and model.response.censored.any():
        eta, theta = model.predictor(posterior.estimate), posterior.theta[: len(model.family_hypers)]
        values[design.observed] = model.family.within_bounds(model.response, eta, theta)
    return values
