"""Peaks that a search from one start can miss: those of a threshold, and those of a loading's sign."""

from collections.abc import Callable

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.corners import Profile, Profiled
from geovary.inference.optimise.curvature import rough_covariance
from geovary.inference.optimise.objective import Objective
from geovary.inference.optimise.trust_region import Optimum
from geovary.inference.problems import Problem, two_signs, two_thresholds

# In log density: how far below the best another peak matters, and how deep a valley sets two apart.
_RIVAL, _VALLEY = 2.0, 4.0
# A scan's values are rough, so a search sets out from each of its few best dips that come this near the best.
_PROMISING, _MOST_SEARCHES = 0.5, 3
_FINE_POINTS = 24
# With this sd on its internal scale, a loading says little of where the search ended.
_WEAK_LOADING = 0.7

# Minimises from a theta, and gives None where the objective does not exist.
Search = Callable[[Array], Optimum | None]


def best_peak(objective: Objective, best: Optimum, search: Search) -> tuple[Optimum, list[Problem]]:
    """The best optimum among those that the model's thresholds and loadings allow, and a problem for each rival."""
    model, problems = objective.system.model, []
    if model.multipliers is None:
        return best, []
    positions = model.multiplier_indices
    for j, places in model.multipliers.thresholds.items():
        if (i := int(positions[j])) in model.free:
            best, rival = _best_threshold(objective, best, i, places, search)
            problems += [two_thresholds(model.hypers[i])] * rival
    for loadings in model.multipliers.loadings:
        if len(free := np.intersect1d(positions[list(loadings)], model.free)):
            best, rival = _best_signs(objective, best, free, search)
            problems += [two_signs(model.hypers[free[0]])] * rival
    return best, problems


def _better(best: Optimum, other: Optimum | None) -> Optimum:
    return other if other and other.converged and other.trial.value < best.trial.value else best


def _best_threshold(
    objective: Objective, best: Optimum, i: int, places: Array, search: Search
) -> tuple[Optimum, bool]:
    profile = Profile(objective, i, objective.system.free)
    first = profile.of(best.trial)
    scan = _scanned(profile, [first], places)
    if not objective.bayes and i in objective.system.model.cornered:
        # A maximum likelihood is one corner's, so it matters which of the small dips is the deepest.
        values = np.array([point.value for point in scan])
        near = np.flatnonzero(values < values.min() + _RIVAL)
        ends = scan[max(near[0] - 1, 0)].t, scan[min(near[-1] + 1, len(scan) - 1)].t
        scan = _scanned(profile, scan, np.linspace(*ends, _FINE_POINTS + 2)[1:-1])
    values = np.array([point.value for point in scan])
    beside = np.pad(values, 1, constant_values=np.inf)
    dips = np.flatnonzero((values <= beside[:-2]) & (values <= beside[2:]))
    dips = dips[np.argsort(values[dips])]
    for k in dips[:_MOST_SEARCHES]:
        if scan[k] is not first and values[k] < best.trial.value + _PROMISING:
            best = _better(best, search(scan[k].trial.theta))
    depths = values - values[dips[0]]
    valleys = (depths[min(k, dips[0]) : max(k, dips[0])].max() for k in dips[1:] if depths[k] < _RIVAL)
    return best, any(valley > _VALLEY for valley in valleys)


def _scanned(profile: Profile, known: list[Profiled], places: Array) -> list[Profiled]:
    """The known points and those at these places, in order. Each is reached from the nearest one before it."""
    scan, start = list(known), min(known, key=lambda point: point.value).t
    for t in places[np.argsort(np.abs(places - start))].tolist():
        nearest = min(scan, key=lambda point: abs(point.t - t))
        if found := profile.at(t, nearest, 0.1):
            scan.append(found)
    return sorted(scan, key=lambda point: point.t)


def _best_signs(objective: Objective, best: Optimum, loadings: Array, search: Search) -> tuple[Optimum, bool]:
    """If the first outcome hardly shows a field, the field and all its loadings can change sign together."""

    def sds(optimum: Optimum) -> Array:
        return np.sqrt(np.diag(rough_covariance(optimum.curvature)))[np.isin(objective.system.free, loadings)]

    if sds(best).max() > _WEAK_LOADING:
        # The field may have vanished while the loadings were near zero, before they could bring it other data.
        theta = best.trial.theta.copy()
        theta[objective.is_sd] = np.maximum(theta, objective.typical)[objective.is_sd]
        theta[loadings] = 1.5
        best = _better(best, search(theta))
    if (np.abs(best.trial.theta[loadings]) < 2 * sds(best)).all():
        return best, False
    theta = best.trial.theta.copy()
    theta[loadings] *= -1
    mirrored = objective(theta, [best.trial.point.mode.x, np.zeros(objective.system.size)], 1.0)
    if (
        mirrored is None
        or mirrored.value > best.trial.value + 2 * _VALLEY
        or (other := search(theta)) is None
    ):
        return best, False
    opposite = other.trial.theta[loadings] @ best.trial.theta[loadings] < 0
    return _better(best, other), bool(opposite and abs(other.trial.value - best.trial.value) < _RIVAL)
