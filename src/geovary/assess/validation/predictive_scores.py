"""Scores of predictions against the responses that they were not shown."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from geovary.arrays import Array
from geovary.assess.validation.outcome_scores import concordance
from geovary.families.family import Likelihood, Response
from geovary.families.likelihood import quiet
from geovary.inference.model import LatentModel
from geovary.inference.moments import Moments
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.quadrature import gauss_hermite
from geovary.results.prediction.family_errors import given_thetas, moves_with_predictors
from geovary.results.prediction.mean import pooled

_THETAS_OF_A_SAMPLE = 16
_ROWS_AT_ONCE, _VALUES_AT_ONCE = 4096, 4096 * 81


def log_predictive(latent: LatentModel, predictions: Iterable[Moments], response: Response) -> Array:
    """The log density of each response, with its predictors and the hyperparameters integrated out."""
    densities, count = [], len(latent.matrices)
    step = int(np.clip(_VALUES_AT_ONCE // _order(count) ** count, 1, _ROWS_AT_ONCE))
    for moments in predictions:
        own, thetas = response.unweighted.take(moments.rows), moments.thetas[:, : len(latent.family_hypers)]
        weights, means, covariances = moments.weights, moments.means, moments.covariances
        # Few of a sampler's draws fall under a sharp likelihood, so they are smoothed.
        if covariances is None:
            thetas = thetas[:: -(-len(thetas) // _THETAS_OF_A_SAMPLE) if thetas.size else len(thetas)]
            weights = np.full(len(thetas), 1 / len(thetas))
            means, covariances = (np.broadcast_to(a, (len(thetas), *a.shape)) for a in pooled(moments))
            if moves_with_predictors(latent.family) and thetas.size:
                means, covariances = given_thetas(moments, thetas)
        for start in range(0, len(own.values), step):
            rows = slice(start, start + step)
            some, components = own.take(rows), []
            at_once = max(1, step // len(some.values))
            for low in range(0, len(weights), at_once):
                k = slice(low, low + at_once)
                likelihood = latent.family.likelihood(some, thetas[k].T[:, :, None])
                mean, covariance = means[k, :, rows], covariances[k, :, :, rows]
                components.append(_integral(likelihood, mean.swapaxes(0, 1), np.moveaxis(covariance, 0, 2)))
            densities.append(logsumexp(np.concatenate(components), axis=0, b=weights[:, None]))
    return np.concatenate(densities)


def _order(predictors: int) -> int:
    """The number of quadrature nodes along each predictor."""
    return {1: 21, 2: 9, 3: 7}.get(predictors, 3)


@quiet
def _integral(likelihood: Likelihood, mean: Array, covariance: Array) -> Array:
    """The log of the likelihood's mean over N(mean, covariance), row by row, by adaptive Gauss-Hermite quadrature.

    The nodes surround the peak of the product, since a large count's likelihood is far narrower than its prediction.
    `mean` is (P, K, n) and `covariance` (P, P, K, n), for K values of the family's parameters.
    """
    count, root = len(mean), small_matrices.root(covariance)
    transposed, identity = root.swapaxes(0, 1), np.eye(count)[:, :, None, None]

    def height(z: Array, mean: Array = mean, root: Array = root) -> Array:
        density = likelihood.log_density(mean + small_matrices.times(root, z))
        return np.where(np.isnan(density), -np.inf, density) - (z * z).sum(axis=0) / 2

    z, reach = np.zeros(mean.shape), np.ones(mean.shape[1:])
    here = height(z)
    for _ in range(60):
        eta = mean + small_matrices.times(root, z)
        weight = small_matrices.product(transposed, small_matrices.product(likelihood.information(eta), root))
        variance = small_matrices.inverse(identity + weight)[0]
        slope = small_matrices.times(transposed, likelihood.gradient(eta)[1]) - z
        step = small_matrices.times(variance, slope)
        if (step * slope).sum(axis=0).max() < 1e-2:
            break
        there = height(z + reach * step)
        better = there > here
        z, here = z + better * reach * step, np.maximum(here, there)
        reach = np.where(better, np.minimum(2 * reach, 1), reach / 4)
    nodes, weights = gauss_hermite(_order(count), count)
    spread = small_matrices.root(variance)
    z = z[:, None] + small_matrices.times(spread[:, :, None], nodes.T[:, :, None, None])
    heights = height(z, mean[:, None], root[:, :, None])
    heights += (np.log(weights) + (nodes * nodes).sum(axis=1) / 2)[:, None, None]
    return logsumexp(heights, axis=0) + np.log(np.einsum("ppkn->pkn", spread)).sum(axis=0)


def scores(rows: pd.DataFrame, blocks: Array | None = None) -> pd.DataFrame:
    """Each score with its standard error, which allows for the rows of one of the `blocks` being alike.

    Where some responses are known only by their bounds, only the log score is fair: the others could use the exact
    rows alone, which are no sample of all.
    """
    rows = rows.loc[:, "fold":]
    observed, weights = rows.observed.to_numpy(), rows["weight"].to_numpy() if "weight" in rows else None

    def mean(values: Any) -> tuple[float, float]:
        return mean_and_error(np.asarray(values, float), blocks, weights)

    table = {"log_score": mean(-rows.log_density)}
    if "brier" in rows:
        table |= {"brier": mean(rows.brier), "accuracy": mean(rows.observed == rows.estimate)}
    if "followed" in rows:
        table["concordance"] = concordance(rows, weights)
    if "crps" in rows:
        error = observed - rows.estimate.to_numpy()
        square, square_error = mean(error**2)
        table |= {
            "crps": mean(rows.crps),
            "rmse": (np.sqrt(square), square_error / (2 * np.sqrt(square)) if square else 0.0),
            "mae": mean(np.abs(error)),
            "coverage": mean((rows.lower <= observed) & (observed <= rows.upper)),
        }
        if set(np.unique(observed)) == {0, 1}:
            table["auc"] = auc(observed == 1, rows.estimate.to_numpy(), weights)
    return pd.DataFrame(table, index=["estimate", "se"]).T


def mean_and_error(
    values: Array, blocks: Array | None = None, weights: Array | None = None
) -> tuple[float, float]:
    """The mean and its standard error. With blocks, that is the larger of the errors over rows and over blocks."""
    mean, n = np.average(values, weights=weights), len(values)
    centred = (values - mean) * (1 if weights is None else weights / weights.mean())
    variance = centred @ centred / (n * (n - 1)) if n > 1 else np.nan
    if blocks is not None and (count := len(np.unique(blocks))) > 1:
        variance = max(variance, np.sum(np.bincount(blocks, centred) ** 2) / n**2 * count / (count - 1))
    return float(mean), float(np.sqrt(variance))


def auc(present: Array, score: Array, weights: Array | None = None) -> tuple[float, float]:
    """The chance that a one outscores a zero, ties counting half, with DeLong's standard error."""
    counts = np.ones(len(score)) if weights is None else weights

    def beaten(own: Array) -> tuple[float, float]:
        order = np.argsort(score[~own])
        below = np.append(0, counts[~own][order].cumsum()) / counts[~own].sum()
        ends = [below[np.searchsorted(score[~own][order], score[own], side)] for side in ("left", "right")]
        return mean_and_error(np.mean(ends, axis=0), weights=counts[own])

    area, error = beaten(present)
    return area, float(np.hypot(error, beaten(~present)[1]))
