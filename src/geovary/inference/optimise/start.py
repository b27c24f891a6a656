"""From a model to the optimum of its objective."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.inference.laplace.mode import find_mode, first_guess
from geovary.inference.laplace.system import System
from geovary.inference.optimise.curvature import rough_covariance
from geovary.inference.optimise.objective import PROPAGATED_TOLERANCE, STABLE_POWER, Objective, Trial
from geovary.inference.optimise.other_peaks import best_peak
from geovary.inference.optimise.trust_region import Optimum, minimise
from geovary.inference.problems import Problem, two_peaks
from geovary.inference.settings import Settings
from geovary.translation import tr

_APART, _PULL = 1.5, 2.0
# A search under the stable power is given up after more failures than this.
_MOST_FAILURES = 2


def optimise(
    objective: Objective, settings: Settings, tolerance: float, may_propagate: bool = False
) -> tuple[Optimum, list[Problem]]:
    """The best optimum found, and a problem for each rival to it.

    may_propagate: where the Laplace approximation breaks down, the objective turns to expectation propagation.
    """
    system = objective.system

    def tick() -> None:
        settings.progress("Finding the hyperparameters", objective.evaluations, None)

    tick()
    theta = objective.typical.copy()
    if settings.start is not None:
        # A start far out on a plateau would take longer to leave than to find again.
        free = system.model.free
        theta[free] = np.clip(settings.start[free], theta[free] - 4, theta[free] + 4)

    def unsound(trial: Trial) -> bool:
        return may_propagate and trial.point.nearly_flat

    best = minimise(objective, _opening(objective, theta, settings), system.free, tolerance, tick, unsound)
    if may_propagate and not best.converged:
        propagated = _by_propagation(objective, best, tick)
        best = propagated or minimise(objective, best.trial, system.free, tolerance, tick)
        tolerance = PROPAGATED_TOLERANCE if propagated else tolerance
    best, rivals = _heaviest_peak(objective, best, tolerance, tick)

    def search(start: Array) -> Optimum | None:
        trial = objective(start, [best.trial.point.mode.x, np.zeros(system.size)], 0.3)
        return None if trial is None else minimise(objective, trial, system.free, tolerance, tick)

    found, others = best_peak(objective, best, search)
    return found, rivals + others


def _by_propagation(objective: Objective, start: Optimum, tick: Callable[[], None]) -> Optimum | None:
    """The optimum under the first kind of propagation that settles, to which the objective is then set."""

    def unstable(trial: Trial) -> bool:
        return objective.failures > (0 if objective.power == 1 else _MOST_FAILURES)

    for power in 1.0, STABLE_POWER:
        objective.propagate, objective.power, objective.failures = True, power, 0
        if (refined := objective.at(start.trial.point)) is not None:
            start = minimise(objective, refined, objective.system.free, PROPAGATED_TOLERANCE, tick, unstable)
            if not unstable(start.trial):
                return start
    objective.propagate, objective.power = False, 1.0
    return None


def _heaviest_peak(
    objective: Objective, best: Optimum, tolerance: float, tick: Callable[[], None]
) -> tuple[Optimum, list[Problem]]:
    """A prior that the user chose can make a peak of its own, as invgamma(1, 5e-5) does near zero."""
    system, problems = objective.system, []
    for i in system.model.free:
        hyper, theta = system.model.hypers[i], best.trial.theta.copy()
        found, theta[i] = theta[i], objective.favoured[i]
        if not hyper.penalty or abs(theta[i] - found) < _APART:
            continue
        pull = hyper.prior(theta[i])[0] - hyper.prior(found)[0]
        if pull < _PULL or (trial := objective(theta, [best.trial.point.mode.x], 0.3)) is None:
            continue
        other = minimise(objective, trial, system.free, tolerance, tick)
        if other.converged and abs(other.trial.theta[i] - found) > _APART:
            odds = _log_mass(objective, other) - _log_mass(objective, best)
            best = other if odds > 0 else best
            if objective.bayes and abs(odds) < np.log(19):
                problems.append(two_peaks(hyper))
    return best, problems


def _log_mass(objective: Objective, optimum: Optimum) -> float:
    """A likelihood's peaks are ranked by their height alone."""
    width = np.linalg.slogdet(rough_covariance(optimum.curvature))[1] / 2 if objective.bayes else 0.0
    return float(width - optimum.trial.value)


def _opening(objective: Objective, theta: Array, settings: Settings) -> Trial:
    """The first trial of a search: the last evaluation of a rough fit of this model, or else one at theta."""
    if (handover := settings.handover) is None:
        return first_trial(objective, theta)
    point = handover.release()
    return (point and objective.at(point)) or first_trial(objective, theta, handover.predictors)


def first_trial(objective: Objective, theta: Array, predictors: Array | None = None) -> Trial:
    """The objective at these hyperparameters with nothing known yet of the latent vector."""
    system, trial = objective.system, None
    try:
        if system.n_outer:
            theta = np.concatenate(
                [theta[: system.n_hypers], _without_fields(system, theta[: system.n_family])]
            )
            chosen, outer = system.model.chosen_priors, slice(system.n_outer)
            theta[system.n_hypers :] = np.where(
                chosen.held[outer], chosen.mean[outer], theta[system.n_hypers :]
            )
        trial = objective(theta, [first_guess(system, theta, predictors), np.zeros(system.size)], 0.3)
    except ArithmeticError:
        pass
    if trial is None:
        raise GeovaryError(
            tr(
                "The model has no best fit to these data: some effect is not determined by them, or runs "
                "off to infinity. Look for terms that repeat one another, for groups whose responses are "
                "all zero or all alike, and for extreme values in the response or the offset."
            )
        )
    return trial


def _without_fields(system: System, theta: Array) -> Array:
    model = system.model
    matrices = tuple(m[:, : model.n_fixed] for m in model.matrices)
    plain = System(replace(model, fields=(), matrices=matrices, multipliers=None), "reml")
    return find_mode(
        plain, plain.prior(theta), plain.likelihood(theta), theta, [first_guess(plain, theta)], 1.0
    ).x
