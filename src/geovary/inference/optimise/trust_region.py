"""Newton's method over theta, on the average information sharpened by secants, in a trust region."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.corners import Profile
from geovary.inference.optimise.curvature import positive_definite
from geovary.inference.optimise.objective import Objective, Trial

_MOST_ITERATIONS, _MOST_ROUNDS = 150, 10
# A search whose steps have been cut to a tenth this often is on a surface that its model does not describe.
_MOST_SETBACKS = 8
_LONGEST_STEP = 2.0
_NEARBY = 0.6
# Propagation's error is nothing to a search whose tolerance is above the first of these.
# It drowns the secant of a whole step that gains less than the second.
_ROUGH, _LEAST_SECANT = 0.1, 0.05

# Where a step began, the step, and the change in the gradient over it.
Secant: TypeAlias = tuple[Array, Array, Array]


@dataclass(frozen=True, eq=False)
class Optimum:
    """curvature, step: the last model of the objective over the free entries, and its remaining step."""

    trial: Trial
    curvature: Array
    step: Array
    converged: bool
    secants: Sequence[Secant] = ()

    def gain(self, free: Array) -> float:
        """By how much the remaining step over these entries would lower the objective, if the search converged."""
        fall = -self.step @ (self.trial.gradient[free] + self.curvature @ self.step / 2)
        return max(float(fall), 0.0) * self.converged


def minimise(
    objective: Objective,
    here: Trial,
    free: Array,
    tolerance: float,
    tick: Callable[[], None] = lambda: None,
    unsound: Callable[[Trial], bool] = lambda trial: False,
    earlier: Sequence[Secant] = (),
) -> Optimum:
    """Stops when the objective can fall by less than `tolerance`: about sqrt(2 tolerance) sds from the optimum.

    It gives up, unconverged, short of the first trial that is `unsound`.
    `earlier` holds the secants of a search of much the same objective, over the same entries.
    """
    if len(cornered := objective.system.model.cornered) and len(cornered := np.intersect1d(free, cornered)):
        return _across_corners(objective, here, free, cornered, tolerance, tick)
    bounded, block = objective.is_hyper[free], np.ix_(free, free)
    secants = list(earlier)
    radius, floor = _LONGEST_STEP, 0.1 * np.sqrt(tolerance)
    if not len(free):
        exact = objective(here.theta, [here.point.mode.x], floor) if here.point.mode.gap > floor else here
        return Optimum(exact or here, np.zeros((0, 0)), np.zeros(0), True)
    # The gap is a generous bound where there is one mode. That of a propagation shows in the gradient.
    loose = objective.system.model.family.concave and (not objective.propagate or tolerance > _ROUGH)
    share, most = (0.3, 3.0) if loose else (0.03, 1.0)
    setbacks = 0
    for _ in range(_MOST_ITERATIONS):
        theta, gradient = here.theta[free], here.gradient[free]
        near = [(s, y) for at, s, y in secants[-6:] if np.abs(at - theta)[bounded].max(initial=0) < _NEARBY]
        information, rounding = objective.curvature(here)[block], here.point.rounding()[free]
        curvature = _with_secants(positive_definite(information), near)
        room = objective.lower[free] - theta, objective.upper[free] - theta
        # An sd on its way to zero stops where rounding would begin to drown its slope.
        fading = objective.is_sd[free] & (np.diag(information) < 0.1) & (np.abs(gradient) < 1e5 * rounding)
        room[0][fading] = -np.log(np.maximum(gradient / (30 * rounding), 1))[fading] / 4
        step = _boxed_step(curvature, gradient, room, np.where(bounded, _LONGEST_STEP, np.inf))
        gain = -step @ (gradient + curvature @ step / 2)
        # On a plateau the gradient vanishes too; a long step back towards the typical value is still worth taking.
        returning = bounded & (np.abs(step) > 0.9) & (step * (objective.typical[free] - theta) > 4)
        floor = max(floor, min(rounding.sum(), 1e-2))
        if (
            gain < tolerance + rounding.sum()
            and not (returning & (gradient * step < -1e-9 - 30 * rounding)).any()
        ):
            if here.point.mode.gap <= 10 * floor:
                return Optimum(here, curvature, step, True, secants)
            here = objective(here.theta, [here.point.mode.x], floor) or here
            floor = max(floor, here.point.mode.gap)
            continue
        if radius < _LONGEST_STEP:
            step = _boxed_step(curvature, gradient, room, np.where(bounded, radius, np.inf))
        accuracy = min(max(share * math.sqrt(max(gain, 0)), floor), most)
        there, length = _line_search(objective, here, free, step, accuracy, rounding.sum())
        tick()
        setbacks += length < 0.1
        if setbacks > _MOST_SETBACKS:
            return Optimum(there or here, curvature, step, gain < 1e-3)
        if there is None:
            if here.point.mode.gap > floor:
                here = objective(here.theta, [here.point.mode.x], floor) or here
                floor = max(floor, here.point.mode.gap)
            elif not secants:
                return Optimum(here, curvature, step, gain < 1e-3)
            secants.clear()
            continue
        if unsound(there):
            break
        longest = length * np.abs(step[bounded]).max(initial=0)
        radius = min(_LONGEST_STEP, 2 * radius) if length == 1 else max(longest, 0.05)
        if not objective.propagate or length < 1 or step @ curvature @ step / 2 > _LEAST_SECANT:
            secants.append((theta, length * step, there.gradient[free] - gradient))
        here = there
    return Optimum(here, curvature, step, False)


def _across_corners(
    objective: Objective,
    here: Trial,
    free: Array,
    cornered: Array,
    tolerance: float,
    tick: Callable[[], None],
) -> Optimum:
    """Newton's method in the smooth entries, by turns with a bracket in each of those that have corners."""
    smooth = np.setdiff1d(free, cornered)
    optimum, gain = minimise(objective, here, smooth, max(tolerance, 0.1), tick), np.inf
    for _ in range(_MOST_ROUNDS):
        here = before = optimum.trial
        for i in cornered.tolist():
            here = Profile(objective, i, smooth).lowest(here, tolerance)
        optimum = minimise(objective, here, smooth, tolerance, tick)
        if (gain := before.value - optimum.trial.value) < max(10 * tolerance, 1e-3):
            break
    curvature = positive_definite(objective.curvature(optimum.trial)[np.ix_(free, free)])
    return Optimum(
        optimum.trial, curvature, np.zeros(len(free)), optimum.converged and gain < max(10 * tolerance, 0.01)
    )


def _line_search(
    objective: Objective, here: Trial, free: Array, step: Array, accuracy: float, rounding: float
) -> tuple[Trial | None, float]:
    length, slope = 1.0, here.gradient[free] @ step
    for _ in range(12):
        theta = here.theta.copy()
        theta[free] += length * step
        there = objective.near(here, theta, accuracy)
        if there is None:
            length /= 4
            continue
        change = there.value - here.value
        noise = (0.03 if objective.propagate else 1e-5) + 10 * rounding
        if abs(change) < noise + (here.point.mode.gap**2 + there.point.mode.gap**2) / 10:
            # Too small to tell from the values' own error; the slopes still measure it.
            change = length * (slope + there.gradient[free] @ step) / 2
        if change <= 1e-3 * length * slope:
            return there, length
        length *= np.clip(-slope * length / (2 * (change - slope * length)), 0.1, 0.6)
    return None, 0.0


def _with_secants(curvature: Array, secants: list[tuple[Array, Array]]) -> Array:
    for step, change in secants:
        expected = curvature @ step
        if change @ step > 0.05 * (expected @ step) > 0:
            curvature = curvature + change[:, None] * (change / (change @ step))
            curvature -= expected[:, None] * (expected / (expected @ step))
    return positive_definite(curvature) if secants else curvature


def _boxed_step(curvature: Array, gradient: Array, room: tuple[Array, Array], radius: Array) -> Array:
    """The minimum of the quadratic model within a box, by an active set."""
    low, high = np.maximum(room[0], -radius), np.minimum(room[1], radius)
    newton = np.linalg.solve(curvature, -gradient)
    if ((low <= newton) & (newton <= high)).all():
        return newton
    step, held = np.zeros(len(gradient)), np.zeros(len(gradient), bool)
    for _ in range(3 * len(gradient)):
        move = np.zeros_like(step)
        move[~held] = np.linalg.solve(curvature[~held][:, ~held], -(gradient + curvature @ step)[~held])
        share = np.where(move == 0, np.inf, (np.where(move > 0, high, low) - step) / move)
        if share.min() < 1:
            step += share.min() * move
            held[share.argmin()] = True
            continue
        step += move
        inward = held * (gradient + curvature @ step) * np.where(high - step < step - low, 1, -1)
        if inward.max() <= 0:
            break
        held[inward.argmax()] = False
    return step
