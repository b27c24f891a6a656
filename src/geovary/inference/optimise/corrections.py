"""Takes the approximation beyond Laplace's where the data need it, and measures the error that is left."""

from contextlib import suppress

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.approximation_error import measured_error, pulled_error
from geovary.inference.optimise.objective import PROPAGATED_TOLERANCE, STABLE_POWER, Objective, Trial
from geovary.inference.optimise.trust_region import Optimum, minimise
from geovary.inference.propagation.cumulants import Cumulants, Widening
from geovary.inference.propagation.expectation_propagation import Propagated

# The errors, in sds, that are put up with in a cheap model and in a costly one, before each correction is made.
# Expectation propagation trebles the time, and each of the others adds about a third.
_BEFORE_PROPAGATION, _BEFORE_WIDENING, _BEFORE_TILT = (0.07, 0.14), (0.02, 0.1), (0.02, 0.04)
# Up to this `System.cost`, a fit takes a few hundredths of a second with every correction.
_TINY = 1e6
_STEP = 0.25


def refine(objective: Objective, optimum: Optimum, guess: float) -> tuple[Optimum, Widening | None, float]:
    """The new optimum, the correction of each component's covariance if one is needed, and the error in sds.

    It changes the objective. If expectation propagation fails, nothing is changed and the error is the `guess`.
    """
    system = objective.system
    # Fields whose hyperparameters are all held keep the plain approximation, which other tools give, for longer.
    costly = not system.cheap or bool(system.model.fields and not len(system.free))
    already, objective.propagate = objective.propagate, True
    refined = objective.at(optimum.trial.point)
    if refined is None:
        objective.power = STABLE_POWER
        refined = objective.at(optimum.trial.point)
    if refined is None:
        objective.propagate = False
        return optimum, None, guess
    error = measured_error(optimum, refined)
    cumulants = Cumulants.of(system, _propagated(refined))
    widening = Widening.of(cumulants)
    needed = (
        already
        or error >= _BEFORE_PROPAGATION[costly]
        or error + widening.error >= max(_BEFORE_PROPAGATION)
        or (system.cost < _TINY and widening.pull >= _BEFORE_TILT[costly])
    )
    if needed:
        optimum = minimise(objective, refined, system.free, PROPAGATED_TOLERANCE, earlier=optimum.secants)
        if np.abs(optimum.trial.theta - refined.theta).max(initial=0) > _STEP / 2:
            refined = optimum.trial
            cumulants = Cumulants.of(system, _propagated(refined))
            widening = Widening.of(cumulants)
        error = _propagated(optimum.trial).unsettled
    error += widening.error
    if widening.pull < _BEFORE_TILT[costly] or not len(system.free):
        objective.propagate, error = needed, max(error, widening.pull * bool(len(system.free)))
    else:
        value, (slopes, further) = _evidence(objective, refined, cumulants)
        error += pulled_error(optimum, further[system.free])
        slopes = objective.plain_slopes(refined, slopes)
        objective.propagate, objective.tilt = needed, (value - slopes @ refined.point.theta, slopes)
        tilted = objective.at(optimum.trial.point) or optimum.trial
        optimum = minimise(objective, tilted, system.free, 1e-2, earlier=optimum.secants)
    if widening.size >= _BEFORE_WIDENING[costly]:
        # Where some curvatures are negative, lowering the others can leave no normal distribution.
        with suppress(ArithmeticError):
            widening(system, optimum.trial.point.component())
            return optimum, widening, error
    return optimum, None, max(error, widening.size)


def _propagated(trial: Trial) -> Propagated:
    assert isinstance(trial.point, Propagated)
    return trial.point


def _evidence(objective: Objective, here: Trial, cumulants: Cumulants) -> tuple[float, Array]:
    """What pairs of rows add to the log marginal likelihood, and the slopes in theta of that and of the next order."""
    free, slopes = objective.system.free, np.zeros((2, len(here.theta)))
    sample = cumulants.sample()
    values = cumulants.evidence(*sample)
    here.point.response()

    def slope(j: int) -> Array:
        there = objective.near(here, here.theta + _STEP * (np.arange(len(here.theta)) == j), 0.03)
        if there is None:
            return np.zeros(2)
        return (Cumulants.of(objective.system, _propagated(there)).evidence(*sample) - values) / _STEP

    slopes[:, free] = np.reshape(objective.system.each(slope, free.tolist()), (-1, 2)).T
    return float(values[0]), slopes
