"""Weights for values of theta, so that they stand for its posterior.

They start as importance weights. The posterior's exact gradient is known at every point too, and integrating by
parts gives identities that it must satisfy on average. Tilting the weights to meet them removes most of the
error of a small sample, and keeps every weight positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from geovary.arrays import Array
from geovary.inference.optimise.copula import Copula


@dataclass(frozen=True, eq=False)
class Batch:
    """Points that `rule` weights as a sample of the copula, with theta's log posterior and its gradient there."""

    copula: Copula
    scores: Array
    rule: Array
    log_posterior: Array
    gradient: Array


@dataclass(frozen=True, eq=False)
class Weighting:
    """efficiency: the share of the points that the sample is worth. copula: moved to fit the weighted points."""

    weights: Array
    log_evidence: float
    efficiency: float
    copula: Copula


def weigh(batches: Sequence[Batch]) -> Weighting:
    copula = batches[-1].copula
    scores, rule, log_posterior, gradient = (
        np.concatenate([getattr(batch, name) for batch in batches])
        for name in ("scores", "rule", "log_posterior", "gradient")
    )
    slope = copula.at(scores)[1]
    logs = np.log(rule) + log_posterior + np.log(slope).sum(axis=1)
    logs -= logsumexp([batch.copula.log_density(scores) for batch in batches], axis=0)
    log_evidence = float(logsumexp(logs))
    if not np.isfinite(log_evidence):
        raise FloatingPointError
    weights = np.exp(logs - log_evidence)
    efficiency = float(1 / (len(batches) * np.sum(weights**2 / rule)))

    covariance = copula.root @ copula.root.T
    if np.ptp(rule) == 0:  # a product rule is accurate as it is
        bend = np.log(copula.at(scores + 0.2)[1] / copula.at(scores - 0.2)[1]) / 0.4
        pull = (gradient * slope + bend) @ covariance
        zero_on_average = np.hstack([pull, pull * (scores - copula.shift) + np.diag(covariance)])
        weights = _tilted(logs, zero_on_average, 0.8 * len(covariance) / len(logs))
    shift = weights @ scores
    seen = (scores - shift).T @ ((scores - shift) * weights[:, None])
    # A few points tell the spreads better than the correlations.
    worth = efficiency * len(logs)
    spreads = np.sqrt(
        (worth * np.diag(seen) + np.diag(covariance)) / (worth + 1) if worth < 4 else np.diag(seen)
    )
    trust = worth / (worth + 2 * len(shift))
    blend = trust * seen + (1 - trust) * covariance
    scale = spreads / np.sqrt(np.diag(blend))
    return Weighting(
        weights,
        log_evidence,
        efficiency,
        Copula(copula.quantiles, shift, scale[:, None] * np.linalg.cholesky(blend)),
    )


def _tilted(logs: Array, features: Array, ridge: float) -> Array:
    """The weights nearest to exp(logs) under which the features average about zero, by Newton's method."""
    usable = logs > logs.max() - 12
    features = np.where(usable[:, None], features, 0)
    features /= np.sqrt((features**2).mean(axis=0)) + 1e-12
    tilt = np.zeros(features.shape[1])
    for _ in range(30):
        weights = np.exp(logs + features @ tilt - (logs + features @ tilt).max())
        weights /= weights.sum()
        mean = weights @ features
        curvature = (features - mean).T @ (weights[:, None] * (features - mean)) + ridge * np.eye(len(tilt))
        step = np.linalg.solve(curvature, mean + ridge * tilt)
        largest = np.abs(features @ step).max()
        if largest < 1e-8:
            break
        tilt -= step / max(1, largest / 2)
    return weights
