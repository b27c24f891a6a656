"""Learns the shape of theta's posterior by walking out from its mode along each margin."""

import numpy as np

from geovary.arrays import Array
from geovary.inference.margins import Copula, tabulate
from geovary.inference.objective import Objective, Trial
from geovary.inference.search import Optimum, positive_definite
from geovary.inference.settings import Progress
from geovary.sparse import threads

# Each walk aims to end where the log density has fallen by 2, and accepts a fall within these limits.
_LEAST_FALL, _MOST_FALL = 1.0, 6.0
_ACCURACY = 0.5


def explore(objective: Objective, optimum: Optimum, progress: Progress) -> Copula:
    best, free = optimum.trial, objective.system.free
    covariance = np.linalg.inv(optimum.curvature + 0.02 * np.eye(len(free)))
    best.point.response()
    done: list[None] = []

    def walk(job: tuple[int, int]) -> tuple[list[tuple[float, float, float]], Array, Array]:
        found = _walk(objective, best, covariance, *job)
        done.append(None)
        progress("Exploring the hyperparameters", len(done), 2 * len(free))
        return found

    jobs = [(j, side) for j in range(len(free)) for side in (-1, 1)]
    walks = threads.each(walk, jobs, objective.system.side_by_side())
    quantiles = []
    for j in range(len(free)):
        knots, falls, slopes = np.array(sorted([*walks[2 * j][0], (0.0, 0.0, 0.0), *walks[2 * j + 1][0]])).T
        quantiles.append(best.theta[free[j]] + tabulate(knots, falls, slopes))

    errors = np.sqrt(np.diag(covariance))
    correlation = positive_definite(covariance / np.outer(errors, errors))
    return Copula(np.array(quantiles), np.zeros(len(free)), np.linalg.cholesky(correlation))


def _walk(
    objective: Objective, best: Trial, covariance: Array, j: int, side: int
) -> tuple[list[tuple[float, float, float]], Array, Array]:
    """Knots (distance, fall, slope) on one side of margin j, with the other entries at their conditional best."""
    free, variance = objective.system.free, covariance[j, j]
    direction = covariance[j] / variance
    others = covariance - variance * np.outer(direction, direction)
    distance = 2 * np.sqrt(variance)
    if objective.is_sd[free[j]]:
        # The log of a weakly determined sd has a long left tail and a short right one.
        distance = np.log1p(0.7 * distance) / 0.7 if side > 0 else distance * (1 + 0.25 * min(distance, 2))
    knots: list[tuple[float, float, float]] = []
    move, reached, limit = np.zeros(len(free)), 0.0, np.inf
    for _ in range(6):
        step = move + side * (distance - reached) * direction * (np.arange(len(free)) == j if knots else 1)
        theta = best.theta.copy()
        theta[free] += step
        trial = objective.near(best, np.clip(theta, objective.lower, objective.upper), _ACCURACY)
        fall = np.inf
        if trial is not None:
            gradient = trial.gradient[free]
            back = -others @ gradient
            rise = trial.value - best.value
            fall = rise - min(-gradient @ back / 2, max(rise, 0) * 0.7)
        if fall > _MOST_FALL:
            limit, distance = distance, reached + (distance - reached) * np.clip(np.sqrt(2 / fall), 0.25, 0.6)
            continue
        slope = side * gradient @ direction
        knots.append((side * distance, fall, side * slope))
        if fall >= _LEAST_FALL:
            break
        move, reached = step + np.clip(back, -0.5, 0.5), distance
        distance = min(
            distance + min((2.2 - fall) / max(slope, 1e-9), 1.5 * distance), (distance + limit) / 2
        )
    return knots or [(side * distance, 2.0, side * 4 / distance)], step, step
