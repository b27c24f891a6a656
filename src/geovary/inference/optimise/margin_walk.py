"""The fall of theta's log posterior along one margin, on one side of the mode."""

from typing import NamedTuple, TypeAlias

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.curvature import information, steadied
from geovary.inference.optimise.objective import Objective, Trial
from geovary.inference.optimise.trust_region import minimise
from geovary.inference.propagation.trend import Sighting, VarianceTrend
from geovary.parameters.hyper import LogPrior

# Each walk aims to end where the log density has fallen by 2, and accepts a fall within these limits.
_LEAST_FALL, _MOST_FALL = 1.0, 6.0
_ACCURACY = 0.5
# A walk that is further than this below the ridge, in log density, climbs back to it.
_OFF_RIDGE = 0.6
# A walk is not mirrored if its last slope differs from a normal margin's by more than this share.
_MOST_EXCESS = 0.15
# At a bound, a log density that falls less steeply than this is not on its way to zero. Default priors give 0.5 or 1.
_LEAST_SLOPE = 0.1

# A distance from the mode, the fall of the log density there, and its slope.
Knot: TypeAlias = tuple[float, float, float]


class MarginWalk(NamedTuple):
    """end: the hyperparameters at the search's bound, if the walk reached it and the density was not falling.

    ridge: the free entries at the last knot, with the others at their conditional best.
    It and the sighting there are kept under propagation, whose curvature at the mode is rough.
    """

    knots: list[Knot]
    end: Array | None = None
    ridge: Array | None = None
    sighting: Sighting | None = None


def walk_margin(
    objective: Objective, best: Trial, covariance: Array, j: int, side: int, trend: VarianceTrend | None
) -> MarginWalk:
    """Knots on one side of margin j, with the other entries at their conditional best."""
    free, variance = objective.system.free, covariance[j, j]
    is_sd, direction = objective.is_sd[free], covariance[j] / variance
    others = covariance - variance * np.outer(direction, direction)
    distance = 2 * np.sqrt(variance)
    if is_sd[j]:
        # The log of a weakly determined sd has a long left tail and a short right one.
        distance = np.log1p(0.7 * distance) / 0.7 if side > 0 else distance * (1 + 0.25 * min(distance, 2))
    knots: list[Knot] = []
    last, reached, limit = best, 0.0, np.inf
    room = side * ((objective.upper if side > 0 else objective.lower) - best.theta)[free[j]]
    if room < 1e-3:
        return MarginWalk([(side * 1e-3, 0.0, best.gradient[free[j]])], best.point.theta)
    for _ in range(8):
        distance = min(distance, room)
        move = side * (distance - reached)
        step, tangent = _along_ridge(direction * (last is best), is_sd, j, move)
        theta = last.theta.copy()
        theta[free] += step
        theta = np.clip(theta, objective.lower, objective.upper)
        trial, fall = objective.near(last, theta, _ACCURACY, trend if last is best else None), np.inf
        if trial is not None:
            gradient = trial.gradient[free]
            gain, slope = gradient @ others @ gradient / 2, gradient @ tangent
            # The gain grows as the square of the distance, or on an sd's way down, of the variance lost.
            slope -= 2 * side * gain / (np.expm1(2 * distance) / 2 if is_sd[j] and side < 0 else distance)
            if gain > _OFF_RIDGE:
                trial = minimise(objective, trial, np.delete(free, j), _OFF_RIDGE / 2).trial
                gain, slope = _back_on_ridge(objective, trial, j)
            fall = trial.value - best.value - min(gain, _OFF_RIDGE)
        if trial is None or fall > _MOST_FALL:
            limit, distance = distance, reached + (distance - reached) * np.clip(np.sqrt(2 / fall), 0.25, 0.6)
            continue
        knots.append((side * distance, fall, slope))
        if fall >= _LEAST_FALL:
            if not objective.propagate:
                break
            return MarginWalk(
                knots, None, trial.theta[free] - others @ trial.gradient[free], Sighting.of(trial.point)
            )
        if distance == room:
            return MarginWalk(knots, trial.point.theta if side * slope < _LEAST_SLOPE else None)
        last, reached = trial, distance
        further = min((2.2 - fall) / max(side * slope, 1e-9), 1.5 * distance)
        distance = min(distance + further, (distance + limit) / 2)
    return MarginWalk(knots or [(side * distance, 2.0, side * 4 / distance)])


def _along_ridge(direction: Array, is_sd: Array, j: int, move: float) -> tuple[Array, Array]:
    """The step when entry j moves, and its derivative. Sds trade off nearer to a straight line than their logs do."""
    pace = np.exp(move) if is_sd[j] and move < 0 else 1.0
    step = direction * (np.expm1(move) if is_sd[j] and move < 0 else move)
    growth = np.where(is_sd, np.maximum(step, 0), 0)
    step, tangent = np.where(growth > 0, np.log1p(growth), step), direction * pace / (1 + growth)
    step[j], tangent[j] = move, 1
    return step, tangent


def _back_on_ridge(objective: Objective, trial: Trial, j: int) -> tuple[float, float]:
    """What is left to gain over the other entries, and the slope in entry j once it has been."""
    free = objective.system.free
    curvature = steadied(information(objective, trial))
    gradient, rest = trial.gradient[free], np.arange(len(free)) != j
    back = np.linalg.solve(curvature[rest][:, rest], -gradient[rest])
    return -gradient[rest] @ back / 2, gradient[j] + curvature[j, rest] @ back


def mirrored(walk: MarginWalk, slope_at_mode: float) -> Knot | None:
    """The knot on the other side of a margin that is nearly normal, or None if this walk shows that it is not.

    The margin is taken to be normal in (exp(bend t) - 1) / bend, as that of a log sd is in the variance or its root.
    """
    distance, fall, slope = walk.knots[-1]
    fall, slope = fall - slope_at_mode * distance, slope - slope_at_mode
    if walk.end is not None or fall < _LEAST_FALL / 2 or slope <= 0:
        return None
    # To second order, slope * distance / (2 fall) is 1 + bend / 2 + bend^2 / 12, with the bend per `distance`.
    excess = slope * distance / (2 * fall) - 1
    if abs(excess) > _MOST_EXCESS:
        return None
    bend = 2 * excess * (1 - excess / 3)
    fall *= np.exp(-2 * bend)
    slope = -2 * fall * (1 + excess - bend) / distance
    return -distance, fall - slope_at_mode * distance, slope + slope_at_mode


def towards_zero(prior: LogPrior, mode: float, inner: Knot, outer: Knot) -> list[Knot]:
    """Further knots for a log sd. The likelihood is continued as a quadratic in the variance, so it levels off."""
    (near, fall, slope), span = outer, inner[0] - outer[0]
    bend = -2 * (2 * slope + inner[2]) / span - 6 * (fall - inner[1]) / span**2
    log_prior, prior_slope = prior(mode + near)
    rise = -slope - prior_slope
    bend = max(bend + 2 * rise - (prior(mode + near - 0.01)[1] - prior_slope) / 0.01, -2 * max(rise, 0))
    knots: list[Knot] = []
    for beyond in min(span, 1.5) * 2.0 ** np.arange(-1, 4):
        lost, (there, prior_slope) = -np.expm1(-2 * beyond) / 2, prior(mode + near - beyond)
        further = fall + lost * (rise + bend * lost / 2) + log_prior - there
        if further > 40:
            break
        knots.append((near - beyond, further, -(rise + bend * lost) * (1 - 2 * lost) - prior_slope))
        if further > 9:
            break
    return knots
