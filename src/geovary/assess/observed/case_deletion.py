"""What the fit would be without a row, or with a further covariate, found without fitting again.

At the estimated hyperparameters, each row's log likelihood is approximated by a quadratic in its predictors.
Removing a row or adding a column is then linear algebra: exact for a Gaussian response, and one Newton step
otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from geovary.arrays import Array
from geovary.assess.observed.pearson_residuals import family_theta, fitted_rows
from geovary.inference.joint.in_whole import InWhole
from geovary.inference.numerics import small_matrices
from geovary.results.criteria.pointwise_densities import central_posterior
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.sparse import threads

# A row with more of its predictor's precision than this is the only one that informs it.
_MOST_LEVERAGE = 1 - 1e-9


@dataclass(frozen=True)
class RowTerms:
    """The quadratic approximation to each row's log likelihood.

    Attributes:
        score, weight: (P, n) and (P, P, n), its gradient and minus its Hessian in the row's predictors.
        leverage: (n,), the share of a predictor's posterior precision that comes from the row itself; the largest
            over the predictors.
        left_score, left_weight: the score and weight, adjusted for the row's removal. For a quantity whose
            covariance with the row's predictors is c, leaving the row out adds -c'left_score to its estimate and
            c'left_weight c to its variance.
    """

    score: Array
    weight: Array
    leverage: Array
    left_score: Array
    left_weight: Array


@cached
def row_terms(fit: FittedModel) -> RowTerms:
    whole, rows = InWhole(central_posterior(fit)), fitted_rows(fit)
    central = whole.joint.central
    weight = np.broadcast_to(whole.own(central.weight, 2), rows.covariance.shape)
    if central.slope is None:
        model = fit.posterior.model
        score = model.family.likelihood(model.response, family_theta(fit.posterior)).gradient(rows.predictor)[
            1
        ]
    else:
        score = whole.own(central.slope)
    if separation := whole.joint.system.separation:
        # A level with only zeros, say, is at its limit, where its rows say nothing of anything else.
        informs = whole.own((separation.sides == 0) & ~separation.blank)
        score, weight = score * informs, weight * informs * informs[:, None]
    leverage = np.einsum("pqn,qpn->pn", weight, rows.covariance).max(axis=0)
    # Beside rows of negative curvature, as under Student's t, the rest can be improper. Nothing is then claimed.
    proper = leverage < 1 + 1e-6
    leverage = leverage * proper
    # I - W S is not symmetric, so its inverse is found through I - R'W R, where S = R R'.
    root, identity = small_matrices.root(rows.covariance), np.eye(len(score))[..., None]
    own = small_matrices.product(weight, root) * (
        proper * _MOST_LEVERAGE / np.maximum(leverage, _MOST_LEVERAGE)
    )
    inner, determinant = small_matrices.inverse(identity - small_matrices.product(root.swapaxes(0, 1), own))
    inflation = identity + small_matrices.product(own, small_matrices.product(inner, root.swapaxes(0, 1)))
    inflation = inflation * (proper & (determinant > 1e-20))
    return RowTerms(
        score,
        weight,
        np.clip(leverage, 0, _MOST_LEVERAGE),
        small_matrices.times(inflation, score),
        small_matrices.product(inflation, weight),
    )


def left_out(fit: FittedModel) -> tuple[Array, Array]:
    """The mean and variance (P, n) of each row's predictors, given every other row."""
    covariance, row = fitted_rows(fit).covariance, row_terms(fit)
    widening = np.einsum("pqn,qrn,rpn->pn", covariance, row.left_weight, covariance)
    mean = fitted_rows(fit).predictor - small_matrices.times(covariance, row.left_score)
    return mean, np.maximum(np.einsum("ppn->pn", covariance) + widening, 0)


@cached
def _solver(fit: FittedModel) -> Callable[[Array], Array]:
    with threads.using(fit.settings.threads):
        return InWhole(central_posterior(fit)).solver()


def covariance_with(fit: FittedModel, weights: Array) -> Array:
    """The posterior covariance of the latent vector with weights' x. Both are (size,) or (size, k)."""
    return _solver(fit)(weights)


def covariance_with_entry(fit: FittedModel, j: int) -> Array:
    """The posterior covariance, (size,), of the latent vector with its own entry j."""
    return covariance_with(fit, np.eye(1, fit.posterior.model.size, j)[0])


def through_rows(fit: FittedModel, x: Array) -> Array:
    """The predictors (P, n) of a latent vector, without the offsets."""
    return np.array([matrix @ x for matrix in fit.posterior.model.matrices])


def from_rows(fit: FittedModel, weights: Array) -> Array:
    """The transpose of `through_rows`: from weights on the predictors, (P, n) or (P, n, k), to weights on x."""
    matrices = fit.posterior.model.matrices
    return np.sum([matrix.T @ own for matrix, own in zip(matrices, weights, strict=True)], axis=0)


def noise_scale(fit: FittedModel) -> float:
    """The mean squared Pearson residual, or 1 if that is more. Tests multiply their variances by it."""
    return max(1.0, fit.posterior.model.response.average(fitted_rows(fit).residual ** 2))


def shift_p_value(fit: FittedModel, shift: float, variance: float) -> float:
    """The two-sided p-value of a change in an estimate, given the variance that the model implies for it."""
    return float(2 * ndtr(-abs(shift) / np.sqrt(variance * noise_scale(fit))))


@dataclass(frozen=True)
class AddedColumns:
    """The coefficients of further columns that have flat priors.

    Attributes:
        estimate, covariance: of those coefficients, in a rotated basis that omits what the model already holds.
        loadings: (size, k). Adding the columns moves the latent vector by -loadings @ estimate.
    """

    estimate: Array
    covariance: Array
    loadings: Array

    def shift(self, j: int) -> tuple[float, float]:
        """How far entry j of the latent vector moves, and how much its variance grows."""
        loading = self.loadings[j]
        return float(-loading @ self.estimate), float(loading @ self.covariance @ loading)


def with_columns(fit: FittedModel, columns: Array, part: int) -> AddedColumns:
    """The fit with these columns (n, k) added to one of its predictors."""
    row = row_terms(fit)
    weighted = row.weight[:, part, :, None] * columns
    crossed = from_rows(fit, weighted)
    loadings = covariance_with(fit, crossed)
    whole = columns.T @ weighted[part]
    values, vectors = np.linalg.eigh(whole - crossed.T @ loadings)
    vectors = vectors * np.where(vectors[0] < 0, -1, 1)
    kept = values > 1e-7 * abs(np.trace(whole))
    values, vectors = values[kept], vectors[:, kept]
    estimate = vectors.T @ (columns.T @ row.score[part]) / values
    return AddedColumns(estimate, np.diag(1 / values), loadings @ vectors)
