"""The observed rows of a fit, with their fitted values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.model.observed_values import completed_values
from geovary.results.prediction.predict import predict
from geovary.results.risk.standardisation import exposure_of
from geovary.results.simulation.sampling import fitted_means, residuals
from geovary.translation import tr


@dataclass(frozen=True)
class ObservedRows:
    """The rows that have a response. `observed` and `fitted` are in its own unit, such as successes.

    exposure: what a rate is per: the multiplier of each row's response, or exp of its offset.
    """

    table: pd.DataFrame
    observed: Array
    fitted: Array
    exposure: Array


@cached
def observed_rows(fit: FittedModel) -> ObservedRows:
    design = fit.design
    table, exposure = design.table[design.observed], exposure_of(design)[design.observed]
    if design.family.survival or design.family.categorical:
        return _compared(fit, table)
    fitted = predict(fit, table, interval=None)["estimate"].to_numpy() * design.latent.response.multiplier
    return ObservedRows(table, completed_values(design, fit.posterior)[design.observed], fitted, exposure)


def _compared(fit: FittedModel, table: pd.DataFrame) -> ObservedRows:
    """Whether a row is outside the first category, or ended in an event. For events, `exposure` is those expected."""
    model = fit.posterior.model
    eta, theta = model.predictor(fit.posterior.estimate), fit.posterior.theta[: len(model.family_hypers)]
    observed, multiplier = model.family.compared(model.response, eta, theta)
    exposure = multiplier
    if model.family.survival:
        exposure = multiplier * np.exp(model.offset[0])
        exposure *= model.response.average(observed) / model.response.average(exposure)
    return ObservedRows(table, observed, fitted_means(fit) * multiplier, exposure)


def censoring_note(fit: FittedModel) -> str:
    """What a figure of the observed values must add if some of them are censored."""
    if fit.design.family.survival or not fit.design.censored.any():
        return ""
    return tr("A censored row is shown at its expected value, given its bounds and the fit.")


def observed_residuals(fit: FittedModel) -> Array:
    """Quantile residuals of the observed rows."""
    return residuals(fit).to_numpy()[fit.design.observed]
