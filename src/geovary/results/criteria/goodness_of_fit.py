"""How near the fitted means lie to the responses that made the fit."""

import numpy as np
import pandas as pd

from geovary.design import Design
from geovary.errors import GeovaryError
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.numeric_mean import has_numeric_mean
from geovary.results.simulation.sampling import residuals


def has_goodness(design: Design) -> bool:
    return has_numeric_mean(design.family) and not design.latent.response.censored.any()


@cached
def goodness_of_fit(fit: FittedModel) -> pd.Series:
    """R², the root mean square and the mean absolute residual, and the number of rows."""
    design = fit.design
    if not has_goodness(design):
        raise GeovaryError(
            "R² and RMSE need every response as an exact number, which this model's are not. "
            "Compare models by fit.criteria() or gv.cross_validate(fit)."
        )
    observed, weights = design.latent.response.values, design.latent.response.counts
    errors = residuals(fit, "response").to_numpy()[design.observed]
    square = np.average(errors**2, weights=weights)
    total = np.average((observed - np.average(observed, weights=weights)) ** 2, weights=weights)
    values = {
        "r2": 1 - square / total if np.ptp(observed) > 0 else np.nan,
        "rmse": np.sqrt(square),
        "mae": np.average(np.abs(errors), weights=weights),
        "n": len(observed),
    }
    return pd.Series(values, dtype=float)
