"""Learns the shape of theta's posterior by walking out from its mode along each margin."""

from typing import NamedTuple, TypeAlias

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.copula import SCORES, Copula, tabulate
from geovary.inference.optimise.objective import Objective, Trial
from geovary.inference.optimise.trust_region import Optimum, minimise, positive_definite
from geovary.inference.propagation.trend import Sighting, VarianceTrend
from geovary.inference.settings import Progress
from geovary.parameters.hyper import LogPrior

# Each walk aims to end where the log density has fallen by 2, and accepts a fall within these limits.
_LEAST_FALL, _MOST_FALL = 1.0, 6.0
_ACCURACY = 0.5
# For the correlations, the curvature at the mode counts as much as a walk whose squared length in sds is this.
_WORTH_OF_MODE = 4.0
# A walk that is further than this below the ridge, in log density, climbs back to it.
_OFF_RIDGE = 0.6
_LEAST_CURVATURE, _STEEPEST = 0.02, 1.0
# In a costly model, a margin with a smaller sd than this is walked on one side, unless it proves this far from normal.
_NARROW, _MOST_EXCESS = 0.1, 0.15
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


class Shape(NamedTuple):
    """ends: for each hyperparameter that runs to a bound, its position in theta and the side, -1 or 1."""

    copula: Copula
    ends: dict[int, int]
    trend: VarianceTrend | None


def rough_covariance(curvature: Array) -> Array:
    return np.linalg.inv(curvature + _LEAST_CURVATURE * np.eye(len(curvature)))


def information(objective: Objective, trial: Trial) -> Array:
    free = objective.system.free
    return positive_definite(objective.curvature(trial)[np.ix_(free, free)])


def explore(objective: Objective, optimum: Optimum, progress: Progress, known: dict[int, Array]) -> Shape:
    """Margins whose quantiles are `known` take no walk, and narrow ones take only that upwards."""
    best, free = optimum.trial, objective.system.free
    covariance = rough_covariance(optimum.curvature)
    best.point.response()
    # The search stops a little short of the mode. A steeper slope is that at a bound, and tells nothing of the rest.
    errors, gradient = np.sqrt(np.diag(covariance)), best.gradient[free]
    leanings = covariance @ (gradient * (np.abs(gradient) * errors < _STEEPEST)) / errors**2
    unknown = [j for j in range(len(free)) if j not in known]
    narrow = [j for j in unknown if covariance[j, j] < _NARROW**2 and not objective.system.cheap]
    walks: dict[tuple[int, int], MarginWalk] = {}
    done: list[None] = []

    def trend() -> VarianceTrend | None:
        seen = [walk.sighting for walk in walks.values() if walk.sighting]
        return VarianceTrend(Sighting.of(best.point), seen) if seen else None

    def take(jobs: list[tuple[int, int]]) -> None:
        def walk(job: tuple[int, int]) -> MarginWalk:
            found = _walk(objective, best, covariance, *job, foreseen)
            done.append(None)
            progress(
                "Exploring the hyperparameters", len(done), max(2 * len(unknown) - len(narrow), len(done))
            )
            return found

        foreseen = trend()
        walks.update(zip(jobs, objective.system.each(walk, jobs), strict=True))

    # Under propagation, the walks upwards make those downwards cheaper.
    later = unknown if objective.propagate else narrow
    take([(j, side) for j in unknown for side in (1, -1) if side > 0 or j not in later])
    for j in narrow:
        if (knot := _mirrored(walks[j, 1], leanings[j])) is not None:
            walks[j, -1] = MarginWalk([knot])
    take([(j, -1) for j in unknown if (j, -1) not in walks])

    quantiles = dict(known)
    for j in unknown:
        down, up, hyper = walks[j, -1], walks[j, 1], objective.system.model.hypers[free[j]]
        below, closed = [(0.0, 0.0, leanings[j]), *down.knots], (down.end is not None, up.end is not None)
        if objective.is_sd[free[j]] and not closed[0]:
            below += _towards_zero(hyper.prior, best.theta[free[j]], *below[-2:])
        knots, falls, slopes = np.array(sorted(below + up.knots)).T
        quantiles[j] = best.theta[free[j]] + tabulate(knots, falls, slopes, closed)

    table = np.reshape([quantiles[j] for j in range(len(free))], (len(free), len(SCORES)))
    ridges = [(j, walk.ridge) for (j, _), walk in walks.items() if walk.ridge is not None]
    correlation = _correlation(table, best.theta[free], ridges, covariance / np.outer(errors, errors))
    copula = Copula(table, np.zeros(len(free)), np.linalg.cholesky(correlation))
    # A reparametrisation mixes the entries, so the one at fault is the one that has gone furthest.
    gone = [w.end - objective.system.model.initial_theta() for w in walks.values() if w.end is not None]
    return Shape(copula, {(i := int(np.abs(away).argmax())): int(np.sign(away[i])) for away in gone}, trend())


def _correlation(table: Array, mode: Array, ridges: list[tuple[int, Array]], at_mode: Array) -> Array:
    """That of the normal scores, from how far the others followed each walk, and from the curvature at the mode."""
    points = np.array([mode, *(ridge for _, ridge in ridges)]).T
    scores = np.reshape(
        [np.interp(t, own, SCORES) for t, own in zip(points, table, strict=True)], points.shape
    )
    products, squares = _WORTH_OF_MODE * at_mode, np.full_like(at_mode, _WORTH_OF_MODE)
    for (j, _), moved in zip(ridges, (scores[:, 1:] - scores[:, :1]).T, strict=True):
        products[j] += moved[j] * moved
        squares[j] += moved[j] ** 2
    return positive_definite((products + products.T) / (squares + squares.T))


def _mirrored(walk: MarginWalk, slope_at_mode: float) -> Knot | None:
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


def _towards_zero(prior: LogPrior, mode: float, inner: Knot, outer: Knot) -> list[Knot]:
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


def _walk(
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
    curvature = information(objective, trial) + _LEAST_CURVATURE * np.eye(len(free))
    gradient, rest = trial.gradient[free], np.arange(len(free)) != j
    back = np.linalg.solve(curvature[rest][:, rest], -gradient[rest])
    return -gradient[rest] @ back / 2, gradient[j] + curvature[j, rest] @ back
