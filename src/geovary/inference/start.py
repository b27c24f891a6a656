"""From a model to the optimum of its objective."""

from dataclasses import replace

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.inference.mode import find_mode, first_guess
from geovary.inference.objective import Objective, Trial
from geovary.inference.search import Optimum, minimise
from geovary.inference.settings import Settings
from geovary.inference.system import System

UNSETTLED = (
    "The search for the hyperparameters did not converge, so the results are not reliable. "
    "Remove the terms that the data can hardly inform, or give them a tighter prior."
)


def optimise(objective: Objective, settings: Settings, tolerance: float) -> Optimum:
    system = objective.system

    def tick() -> None:
        settings.progress("Finding the hyperparameters", objective.evaluations, None)

    tick()
    theta = objective.typical.copy()
    if settings.start is not None:
        # A start far out on a plateau would take longer to leave than to find again.
        free = system.model.free
        theta[free] = np.clip(settings.start[free], theta[free] - 4, theta[free] + 4)
    return minimise(objective, first_trial(objective, theta), system.free, tolerance, tick)


def first_trial(objective: Objective, theta: Array) -> Trial:
    """The objective at these hyperparameters with nothing known yet of the latent vector."""
    system, trial = objective.system, None
    try:
        if system.n_outer:
            theta = np.concatenate(
                [theta[: system.n_hypers], _without_fields(system, theta[: system.n_family])]
            )
        trial = objective(theta, [first_guess(system, theta), np.zeros(system.size)], 0.3)
    except ArithmeticError:
        pass
    if trial is None:
        raise GeovaryError(
            "The model has no best fit to these data: some effect is not determined by them, or runs off to "
            "infinity. Look for terms that repeat one another, for groups whose responses are all zero or all "
            "alike, and for extreme values in the response or the offset."
        )
    return trial


def _without_fields(system: System, theta: Array) -> Array:
    model = system.model
    plain = System(
        replace(model, fields=(), matrices=tuple(m[:, : model.n_fixed] for m in model.matrices)), "reml"
    )
    return find_mode(
        plain, plain.prior(theta), plain.likelihood(theta), theta, [first_guess(plain, theta)], 1.0
    ).x
