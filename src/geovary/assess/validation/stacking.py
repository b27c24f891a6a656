"""The weights with which several models' predictions are best mixed."""

import numpy as np
from scipy.optimize import minimize

from geovary.arrays import Array


def stacking_weights(log_densities: Array, counts: Array) -> Array:
    """The weights, summing to 1, whose mixture gives the left-out responses the highest mean log density.

    `log_densities` is (rows, models), and `counts` says how many times each row counts. A row to which no model
    gives a density cannot tell them apart.
    """
    models = log_densities.shape[1]
    logs = np.nan_to_num(log_densities, nan=-np.inf, neginf=-np.inf)
    telling = np.isfinite(logs.max(axis=1))
    densities = np.exp(logs[telling] - logs[telling].max(axis=1, keepdims=True))
    shares = counts[telling] / counts[telling].sum()

    # With the weights' sum added to the loss, its minimum has them sum to 1, and only their bounds remain.
    def loss(weights: Array) -> tuple[float, Array]:
        mixed = densities @ weights
        return weights.sum() - shares @ np.log(mixed), 1 - (shares / mixed) @ densities

    options = {"ftol": 1e-15, "gtol": 1e-9}
    start, bounds = np.full(models, 1 / models), [(1e-12, None)] * models
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x.round(9)
    return weights / weights.sum()
