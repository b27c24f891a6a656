"""The criteria that each method allows."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from geovary.results.criteria import criteria

if TYPE_CHECKING:
    from geovary.results.fit import Fit


def scores(fit: "Fit") -> pd.Series:
    values = dict(criteria(fit.posterior))
    if fit.plug_in:
        values = {"aic": 2 * fit.df - 2 * fit.loglik, "caic": _conditional_aic(fit), **values}
    return pd.Series(values, dtype=float, name="criteria")


def _conditional_aic(fit: "Fit") -> float:
    """The deviance at the mode, plus twice the effective number of parameters, hyperparameters included."""
    posterior = fit.posterior
    model = posterior.model
    likelihood = model.family.likelihood(model.response, posterior.theta[: len(model.family_hypers)])
    deviance = -2 * likelihood.log_density(model.predictor(posterior.estimate)).sum()
    return float(deviance + 2 * (np.sum(posterior.effective_df()) + len(model.free)))
