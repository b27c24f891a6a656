"""The observed rows of a fit, with their fitted values."""

from dataclasses import dataclass

import pandas as pd

from geovary.arrays import Array
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.model.observed_values import completed_values
from geovary.results.prediction.predict import predict
from geovary.results.risk.standardisation import exposure_of
from geovary.results.simulation.sampling import residuals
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
    fitted = predict(fit, table, interval=None)["estimate"].to_numpy() * design.latent.response.multiplier
    return ObservedRows(table, completed_values(design, fit.posterior)[design.observed], fitted, exposure)


def censoring_note(fit: FittedModel) -> str:
    """What a figure of the observed values must add if some of them are censored."""
    if fit.design.family.survival or not fit.design.censored.any():
        return ""
    return tr("A censored row is shown at its expected value, given its bounds and the fit.")


def observed_residuals(fit: FittedModel) -> Array:
    """Quantile residuals of the observed rows."""
    return residuals(fit).to_numpy()[fit.design.observed]
