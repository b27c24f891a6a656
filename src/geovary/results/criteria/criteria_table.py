"""The criteria that each method allows."""

import numpy as np
import pandas as pd

from geovary.results.criteria.pointwise_densities import central_posterior, criteria
from geovary.results.estimates.parameter_tables import log_likelihood, parameter_count
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel


@cached
def criteria_table(fit: FittedModel) -> pd.Series:
    """DIC, WAIC and the log score; under "ml" and "reml", AIC and conditional AIC too."""
    values = dict(criteria(central_posterior(fit) if fit.plug_in else fit.posterior))
    if fit.plug_in:
        aic = 2 * (parameter_count(fit) - log_likelihood(fit))
        values = {"aic": aic, "caic": _conditional_aic(fit), **values}
    return pd.Series(np.array([*values.values()], float), index=[*values], name="criteria")


def _conditional_aic(fit: FittedModel) -> float:
    """The deviance at the mode, plus twice the effective number of parameters, hyperparameters included."""
    posterior = fit.posterior
    model = posterior.model
    likelihood = model.family.likelihood(model.response, posterior.theta[: len(model.family_hypers)])
    deviance = -2 * likelihood.log_density(model.predictor(posterior.estimate)).sum()
    return float(deviance + 2 * (np.sum(posterior.effective_df()) + len(model.free)))
