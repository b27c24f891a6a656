"""Each observed row against what the other rows predict for it."""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.results.cache import remembered
from geovary.results.fit import Fit
from geovary.results.mean import pooled
from geovary.results.tables import Columns, joined


@dataclass(frozen=True)
class FittedRows:
    """predictor: (P, n), the posterior mean. mean, variance: of the response there.

    leverage: the share of a row's fitted value that comes from its own response.
    residual: the Pearson residual over sqrt(1 - leverage), which has variance 1 however flexible the model is.
    zero: the probability of a zero, for the families that can give one.
    """

    predictor: Array
    mean: Array
    variance: Array
    leverage: Array
    residual: Array
    zero: Array


@remembered
def fitted_rows(fit: Fit) -> FittedRows:
    posterior, latent = fit.posterior.conditional(), fit.posterior.model
    columns = joined(
        _chunk(posterior, moments) for moments in posterior.moments(latent.matrices, latent.offset)
    )
    columns["predictor"] = columns["predictor"].T
    return FittedRows(**columns)


def _chunk(posterior: Posterior, moments: Moments) -> Columns:
    latent = posterior.model
    family, response = latent.family, latent.response.take(moments.rows)
    theta = posterior.theta[: len(latent.family_hypers)]
    trials = 1.0 if response.trials is None else response.trials
    predictor, covariance = pooled(moments)
    # The mode is where the residuals balance; with draws, the mean of the expected response does the same.
    centre = predictor if moments.modes is None else np.tensordot(moments.weights, moments.modes, 1)
    slope, curvature = family.mean_derivatives(centre, theta)
    mean = trials * family.mean(centre, theta)
    if moments.modes is None:
        mean = mean + trials * np.einsum("pqn,pqn->n", curvature, covariance) / 2
    variance = np.maximum(family.variance(centre, theta, response.trials) + np.zeros(len(mean)), 1e-300)
    if not np.isfinite(variance).all():  # Student's t with two degrees of freedom or fewer
        variance = np.full(len(mean), np.mean((response.values - mean) ** 2))
    spread = trials**2 * np.einsum("pn,pqn,qn->n", slope, covariance, slope)
    leverage = np.clip(spread / variance, 0, 0.999)
    zero = np.zeros(len(mean))
    if (latent.response.values == 0).any() and (family.discrete or family.name == "tweedie"):
        values, weights = moments.nodes(3)
        chances = family.cdf(np.zeros(len(mean)), values, theta, response.trials)[1]
        zero = np.tensordot(weights, chances, 2)
    return {
        "predictor": predictor.T,
        "mean": mean,
        "variance": variance,
        "leverage": leverage,
        "residual": (response.values - mean) / np.sqrt(variance * (1 - leverage)),
        "zero": zero,
    }
