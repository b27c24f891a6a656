"""The curvature of the objective in theta, made fit to invert."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from geovary.arrays import Array
from geovary.inference.optimise.objective import Objective, Trial

_FLATTEST, _LEAST_CURVATURE = 1e-9, 0.02


def positive_definite(matrix: Array) -> Array:
    """The matrix with its eigenvalues, in its own units, turned positive."""
    scale = np.sqrt(np.abs(matrix.diagonal())) + 1e-12
    scale = scale[:, None] * scale
    scaled = matrix / scale
    if (
        len(matrix)
        and np.isfinite(scaled.sum())
        and not dpotrf(scaled - _FLATTEST * np.eye(len(matrix)), lower=1)[1]
    ):
        return matrix
    values, vectors = np.linalg.eigh(np.nan_to_num(scaled))
    return scale * ((vectors * np.maximum(np.abs(values), _FLATTEST)) @ vectors.T)


def steadied(curvature: Array) -> Array:
    """With a little added, so that a flat direction has an sd of about 7."""
    return curvature + _LEAST_CURVATURE * np.eye(len(curvature))


def rough_covariance(curvature: Array) -> Array:
    return np.linalg.inv(steadied(curvature))


def information(objective: Objective, trial: Trial) -> Array:
    free = objective.system.free
    return positive_definite(objective.curvature(trial)[np.ix_(free, free)])
