"""The fitted mean, the leverage and the Pearson residual of each observed row."""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.assess.observed.imputation import completed, information_shares
from geovary.errors import listing
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.read.notes import counted
from geovary.results.criteria.cavity import removed_share
from geovary.results.criteria.pointwise_densities import central_posterior
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.mean import pooled
from geovary.results.tabulation.summary_columns import Columns, joined
from geovary.translation import tr

_MOST_NAMED = 10
# A fit that ran away has residuals whose squares would overflow.
_FAR = 1e6


@dataclass(frozen=True)
class FittedRows:
    """What the fit says of each of the n observed rows.

    Attributes:
        predictor, covariance: (P, n) and (P, P, n), the posterior mean and covariance of the row's predictors.
        mean, variance: those of the response, given these predictors.
        gradient: (P, n), the derivative of that mean in each predictor.
        leverage: the posterior variance of that mean over the response's variance. It is on the scale of the
            response, where `RowTerms.leverage` is on that of the likelihood; for a Gaussian the two agree.
        residual: the Pearson residual over sqrt(1 - leverage), which has variance 1 however flexible the model is.
            It is that of one observation, whatever the row's weight. A censored value is drawn within its bounds.
        zero: the probability of a zero, if the family implies zeros and the data have any; otherwise 0.
    """

    predictor: Array
    covariance: Array
    mean: Array
    gradient: Array
    variance: Array
    leverage: Array
    residual: Array
    zero: Array


def family_theta(posterior: Posterior) -> Array:
    """The estimates of the family's own hyperparameters, on their internal scale."""
    return posterior.theta[: len(posterior.model.family_hypers)]


def named_rows(fit: FittedModel, rows: Array) -> str:
    """Words such as "2 rows (17, 4)", with the table's index labels for these positions among the observed rows."""
    labels = fit.design.table.index[np.flatnonzero(fit.design.observed)[rows[:_MOST_NAMED]]]
    return tr(
        "{text} ({detail})", text=counted(len(rows), "row"), detail=listing(labels, len(rows), _MOST_NAMED)
    )


@cached
def fitted_rows(fit: FittedModel) -> FittedRows:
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
    theta = family_theta(posterior)
    predictor, covariance = pooled(moments)
    # The mode is where the residuals balance; with draws, the mean of the expected response does the same.
    centre = predictor if moments.modes is None else moments.modes[0]
    exact = completed(family, response, centre, theta)
    observed, multiplier = family.compared(exact, centre, theta)
    slope, curvature = family.mean_derivatives(centre, theta)
    mean = multiplier * family.mean(centre, theta)
    if moments.modes is None:
        mean = mean + multiplier * np.einsum("pqn,pqn->n", curvature, covariance) / 2
    variance = np.maximum(family.variance(centre, theta, response) + np.zeros(len(mean)), 1e-300)
    if not np.isfinite(variance).all():  # Student's t with two degrees of freedom or fewer
        variance = np.full(len(mean), response.average((observed - mean) ** 2))
    # A censored row follows the fit less closely than an exact one, and so does one of little weight.
    slope = slope * information_shares(family, response, centre, theta, exact)
    spread = removed_share(response) * multiplier**2 * np.einsum("pn,pqn,qn->n", slope, covariance, slope)
    leverage = np.clip(spread / variance, 0, 0.999)
    zero = np.zeros(len(mean))
    if (latent.response.values == 0).any() and family.implies_zeros:
        values, weights = moments.nodes(3)
        chances = family.cdf(np.zeros(len(mean)), values, theta, response)[1]
        zero = np.tensordot(weights, chances, 2)
    return {
        "predictor": predictor.T,
        "covariance": covariance.T,
        "mean": mean,
        "gradient": (multiplier * slope).T,
        "variance": variance,
        "leverage": leverage,
        "residual": np.clip((observed - mean) / np.sqrt(variance * (1 - leverage)), -_FAR, _FAR),
        "zero": zero,
    }
