"""The variance that a family's own noise has on the scale of each linear predictor."""

import numpy as np
from scipy.special import polygamma

from geovary.arrays import Array
from geovary.assess.dispersion import is_binary
from geovary.assess.fitted import fitted_rows
from geovary.results.fit import Fit

# The variance of the hidden variable whose sign is a binary outcome.
_HIDDEN = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6, "log": np.pi**2 / 6}
_ROWS = 256


def noise_variance(fit: Fit, predictor: int, thetas: Array) -> Array:
    """The mean over rows, for each draw of theta."""
    latent = fit.posterior.model
    family, trials = latent.family, latent.response.trials
    part, link = family.parts[predictor], family.links[predictor]
    if part in ("presence", "zero") or is_binary(fit):
        return np.full(len(thetas), _HIDDEN[link])
    eta = fitted_rows(fit).predictor
    order = np.argsort(eta[predictor] if trials is None else fitted_rows(fit).variance)
    rows = (
        order if len(order) <= _ROWS else order[((np.arange(_ROWS) + 0.5) * len(order) / _ROWS).astype(int)]
    )
    eta = np.repeat(eta[:, None, rows], len(thetas), axis=1)
    if link != "identity":  # a mean that is zero to rounding has no noise to compare with
        eta = eta.clip(-30, 30 if link != "log" else None)
    if len(eta) == 2:  # the part that gives zeros is switched off
        eta[1 - predictor] = 30.0 if part == "positive" else -30.0
    theta = thetas.T[: len(latent.family_hypers), :, None]
    mean = family.mean(eta, theta)
    if link == "log":  # exact for the lognormal, and finite for rare counts
        return np.log1p(family.variance(eta, theta) / mean**2).mean(axis=1)
    slope = family.mean_derivatives(eta, theta)[0][predictor]
    if trials is not None:  # the variance of the logit of a Beta(n p + 1/2, n q + 1/2) share
        logit = polygamma(1, trials[rows] * mean[0] + 0.5) + polygamma(1, trials[rows] * (1 - mean[0]) + 0.5)
        return np.full(len(thetas), np.mean(logit * (mean[0] * (1 - mean[0]) / slope[0]) ** 2))
    variance = (family.variance(eta, theta) / slope**2).mean(axis=1)
    if family.name == "student":  # its own variance can be infinite; that of the residuals cannot
        return np.minimum(variance, 2 * np.mean(fitted_rows(fit).residual ** 2 * fitted_rows(fit).variance))
    return variance
