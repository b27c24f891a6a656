"""Expectation propagation for a model whose joint mode is no place to start from.

With fields in both the mean and the dispersion, the density of the latent vector peaks where the mean fits some
rows exactly and their noise is all but 0. Next to no probability lies there. So the sweeps start from one step of
Fisher scoring, which treats the two predictors as unrelated and cannot run away.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from geovary.arrays import Array
from geovary.families.likelihood import made_positive
from geovary.inference.laplace.marginal_likelihood import Point, evaluate
from geovary.inference.laplace.system import System
from geovary.inference.propagation.expectation_propagation import Propagated, with_sites

# In that step, the score of a row's dispersion counts for at most this many of its sds.
_LARGEST_SCORE = 3.0
# No search sharpens a propagated point afterwards, so none is left rougher than this.
_ROUGHEST = 0.1
_GENTLE_POWER = 0.5


def approximation(system: System, theta: Array, starts: list[Array], tolerance: float) -> Point:
    """As `evaluate`, or by propagation if the system is `without_mode`. Its anchor and tolerance give it again."""
    if not system.without_mode:
        return evaluate(system, theta, starts, tolerance)
    system, prior, likelihood = system.at(theta), system.prior(theta), system.likelihood(theta)
    assert system.tied is not None
    _, slope, weight = likelihood.expand(system.predictor(starts[0], theta))
    slope, weight, counts = slope.copy(), weight.copy(), system.model.response.counts
    for p in system.tied.with_fields:
        # The information of one observation is at most that of a normal one, 2.
        information = min(float(slope[p] @ (slope[p] / counts) / counts.sum()), 2.0)
        slope[p] = np.clip(slope[p], *np.outer([-1, 1], _LARGEST_SCORE * np.sqrt(information) * counts))
        weight[p] = weight[:, p] = 0.0
        weight[p, p] = information * counts
    start = partial(with_sites, system, theta, prior, starts[0], slope, made_positive(weight))
    try:
        point = Propagated(system, prior, likelihood, start, min(tolerance, _ROUGHEST), 1.0)
    except ArithmeticError:
        point = Propagated(system, prior, likelihood, start, min(tolerance, _ROUGHEST), _GENTLE_POWER)
    point.mode = replace(point.mode, anchor=replace(point.mode.anchor, x=starts[0]), tolerance=tolerance)
    return point
