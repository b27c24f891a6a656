"""How near the fitted means lie to the responses that made the fit."""

import numpy as np
import pandas as pd

from geovary.results.effects.response_effects import row_weights
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.simulation.sampling import residuals


@cached
def goodness_of_fit(fit: FittedModel) -> pd.Series:
    """R², the root mean square and the mean absolute residual, and the number of rows."""
    design = fit.design
    observed, weights = design.values[design.observed], row_weights(design)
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
