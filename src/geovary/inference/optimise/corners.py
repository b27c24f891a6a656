"""The search along a hyperparameter in which the objective has corners, as it has wherever a breakpoint meets a row.

Newton's method would step across a corner for ever. A bracket closes on one as it does on a smooth minimum.
"""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.objective import Objective, Trial

_LEAST_CURVATURE = 0.05
_MOST_STEPS, _MOST_CORRECTIONS = 40, 8


@dataclass(frozen=True, eq=False)
class Profiled:
    """The objective at one value `t` of an entry, after a Newton step, `back`, of the fixed effects.

    gain: what that step is worth. slope, curvature: derivatives in t. ridge: those of the fixed effects' best values.
    """

    trial: Trial
    t: float
    gain: float
    slope: float
    curvature: float
    back: Array
    ridge: Array

    @property
    def value(self) -> float:
        return self.trial.value - self.gain


class Profile:
    """The objective along entry i of theta. Under "ml" the fixed effects among `free` follow; variances stay put."""

    def __init__(self, objective: Objective, i: int, free: Array) -> None:
        self.objective, self.i, self.outer = objective, i, free[~objective.is_hyper[free]]

    def of(self, trial: Trial) -> Profiled:
        i, outer, whole = self.i, self.outer, np.nan_to_num(self.objective.curvature(trial))
        own, gradient, across = whole[np.ix_(outer, outer)], trial.gradient[outer], whole[outer, i]
        scale = 1 / np.sqrt(np.abs(np.diag(own)) + 1e-300)
        inverse = np.linalg.pinv(own * np.outer(scale, scale), 1e-10, hermitian=True) * np.outer(scale, scale)
        back, ridge = -inverse @ gradient, -inverse @ across
        slope, curvature = (
            trial.gradient[i] + across @ back,
            max(whole[i, i] + across @ ridge, _LEAST_CURVATURE),
        )
        return Profiled(trial, float(trial.theta[i]), abs(gradient @ back) / 2, slope, curvature, back, ridge)

    def at(self, t: float, near: Profiled, accuracy: float) -> Profiled | None:
        """From a point nearby. None where the approximation does not exist, or the fixed effects do not settle."""
        found, share = (
            self._moved(near, t, near.back + near.ridge * np.clip(t - near.t, -0.5, 0.5), accuracy),
            1.0,
        )
        for _ in range(_MOST_CORRECTIONS):
            if found is None or found.gain < accuracy:
                return found
            tried = self._moved(found, t, share * found.back, accuracy)
            found, share = (
                (tried, 1.0) if tried and tried.trial.value < found.trial.value else (found, share / 3)
            )
        return None

    def _moved(self, near: Profiled, t: float, step: Array, accuracy: float) -> Profiled | None:
        theta = near.trial.theta.copy()
        theta[self.i], theta[self.outer] = t, theta[self.outer] + step
        trial = self.objective.near(near.trial, theta, accuracy)
        return None if trial is None else self.of(trial)

    def lowest(self, trial: Trial, tolerance: float) -> Trial:
        """A point downhill of this one, within about `tolerance` of a minimum."""
        best, accuracy, reach = self.of(trial), 0.1 * np.sqrt(tolerance), 1.0
        other: Profiled | None = None  # the minimum lies between it and the best
        for _ in range(_MOST_STEPS):
            if other is None:
                step = np.clip(-reach * best.slope / best.curvature, -1, 1)
                t = float(np.clip(best.t + step, self.objective.lower[self.i], self.objective.upper[self.i]))
            else:
                t = _between(best, other)
            if abs(best.slope * (t - best.t)) < tolerance or (found := self.at(t, best, accuracy)) is None:
                break
            if found.value > best.value:
                other = found
            else:
                other, best, reach = best if found.slope * best.slope < 0 else other, found, 2 * reach
        return best.trial


def _between(best: Profiled, other: Profiled) -> float:
    """Where the two tangents meet, which is a corner's own place if one lies between them."""
    span, share = other.t - best.t, 0.5
    if best.slope * other.slope < 0:
        share = (other.value - best.value - other.slope * span) / ((best.slope - other.slope) * span)
    return best.t + span * float(np.clip(share, 0.02, 0.9))
