"""Each observed row against what the other rows predict for it."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from geovary.arrays import Array
from geovary.errors import listing
from geovary.inference.mixture import Mixture
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.results.cache import remembered
from geovary.results.criteria import given_hypers
from geovary.results.fit import Fit
from geovary.results.mean import pooled
from geovary.results.tables import Columns, joined

_MOST_NAMED = 10
# A fit that ran away has residuals whose squares would overflow.
_FAR = 1e6


@dataclass(frozen=True)
class FittedRows:
    """predictor, covariance: (P, n) and (P, P, n), the posterior mean and covariance of each row's predictors.

    mean, variance: of the response there. gradient: (P, n), of that mean in the predictors.
    leverage: the share of a row's fitted value that comes from its own response.
    residual: the Pearson residual over sqrt(1 - leverage), which has variance 1 however flexible the model is.
    zero: the probability of a zero, for the families that can give one.
    """

    predictor: Array
    covariance: Array
    mean: Array
    gradient: Array
    variance: Array
    leverage: Array
    residual: Array
    zero: Array


@remembered
def central_posterior(fit: Fit) -> Mixture:
    """The normal posterior at the estimated hyperparameters, with the fixed effects uncertain under every method."""
    return cast(Mixture, given_hypers(fit.posterior))


def named_rows(fit: Fit, rows: Array) -> str:
    """Such as "2 rows (17, 4)": the table's own labels for these positions among the observed rows, in this order."""
    labels = fit.design.table.index[np.flatnonzero(fit.design.observed)[rows[:_MOST_NAMED]]]
    return f"{len(rows):,} row{'s' * (len(rows) != 1)} ({listing(labels, len(rows), _MOST_NAMED)})"


@remembered
def fitted_rows(fit: Fit) -> FittedRows:
    posterior, latent = central_posterior(fit), fit.posterior.model
    columns = joined(
        _chunk(posterior, moments) for moments in posterior.moments(latent.matrices, latent.offset)
    )
    for name in ("predictor", "covariance", "gradient"):
        columns[name] = columns[name].T
    return FittedRows(**columns)


def _chunk(posterior: Posterior, moments: Moments) -> Columns:
    latent = posterior.model
    family, response = latent.family, latent.response.take(moments.rows)
    theta = posterior.theta[: len(latent.family_hypers)]
    trials = 1.0 if response.trials is None else response.trials
    predictor, covariance = pooled(moments)
    # The mode is where the residuals balance; with draws, the mean of the expected response does the same.
    centre = predictor if moments.modes is None else moments.modes[0]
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
        "covariance": covariance.T,
        "mean": mean,
        "gradient": (trials * slope).T,
        "variance": variance,
        "leverage": leverage,
        "residual": np.clip((response.values - mean) / np.sqrt(variance * (1 - leverage)), -_FAR, _FAR),
        "zero": zero,
    }
