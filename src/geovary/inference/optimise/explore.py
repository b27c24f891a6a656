"""Learns the shape of theta's posterior by walking out from its mode along each margin."""

from typing import NamedTuple

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.copula import SCORES, Copula, tabulate
from geovary.inference.optimise.curvature import positive_definite, rough_covariance
from geovary.inference.optimise.margin_walk import MarginWalk, mirrored, towards_zero, walk_margin
from geovary.inference.optimise.objective import Objective
from geovary.inference.optimise.trust_region import Optimum
from geovary.inference.propagation.trend import Sighting, VarianceTrend
from geovary.inference.settings import Progress

# For the correlations, the curvature at the mode counts as much as a walk whose squared length in sds is this.
_WORTH_OF_MODE = 4.0
# In a costly model, a margin with a smaller sd than this is walked on one side, unless it proves far from normal.
_NARROW = 0.1
# In sds, the steepest slope that a search which has found the mode can leave.
_STEEPEST = 1.0


class Shape(NamedTuple):
    """ends: for each hyperparameter that runs to a bound, its position in theta and the side, -1 or 1."""

    copula: Copula
    ends: dict[int, int]
    trend: VarianceTrend | None


def explore(objective: Objective, optimum: Optimum, progress: Progress) -> Shape:
    """Each margin takes a walk up and a walk down, or if it is narrow, only the first."""
    best, free = optimum.trial, objective.system.free
    covariance = rough_covariance(optimum.curvature)
    best.point.response()
    # The search stops a little short of the mode. A steeper slope is that at a bound, and tells nothing of the rest.
    errors, gradient = np.sqrt(np.diag(covariance)), best.gradient[free]
    leanings = covariance @ (gradient * (np.abs(gradient) * errors < _STEEPEST)) / errors**2
    margins = list(range(len(free)))
    narrow = [j for j in margins if covariance[j, j] < _NARROW**2 and not objective.system.cheap]
    walks: dict[tuple[int, int], MarginWalk] = {}
    done: list[None] = []

    def trend() -> VarianceTrend | None:
        seen = [walk.sighting for walk in walks.values() if walk.sighting]
        return VarianceTrend(Sighting.of(best.point), seen) if seen else None

    def take(jobs: list[tuple[int, int]]) -> None:
        def walk(job: tuple[int, int]) -> MarginWalk:
            found = walk_margin(objective, best, covariance, *job, foreseen)
            done.append(None)
            progress(
                "Exploring the hyperparameters", len(done), max(2 * len(margins) - len(narrow), len(done))
            )
            return found

        foreseen = trend()
        walks.update(zip(jobs, objective.system.each(walk, jobs), strict=True))

    # Under propagation, the walks upwards make those downwards cheaper.
    later = margins if objective.propagate else narrow
    take([(j, side) for j in margins for side in (1, -1) if side > 0 or j not in later])
    for j in narrow:
        if (knot := mirrored(walks[j, 1], leanings[j])) is not None:
            walks[j, -1] = MarginWalk([knot])
    take([(j, -1) for j in margins if (j, -1) not in walks])

    table = np.empty((len(free), len(SCORES)))
    for j in margins:
        down, up, hyper = walks[j, -1], walks[j, 1], objective.system.model.hypers[free[j]]
        below, closed = [(0.0, 0.0, leanings[j]), *down.knots], (down.end is not None, up.end is not None)
        if objective.is_sd[free[j]] and not closed[0]:
            below += towards_zero(hyper.prior, best.theta[free[j]], *below[-2:])
        knots, falls, slopes = np.array(sorted(below + up.knots)).T
        table[j] = best.theta[free[j]] + tabulate(knots, falls, slopes, closed)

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
