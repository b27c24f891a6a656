"""Profile-likelihood limits, for a hyperparameter that the data determine too weakly for a normal interval."""

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.objective import Objective, Trial
from geovary.inference.optimise.trust_region import minimise

# What a search may leave to gain. Most of that is foreseen, and the rest moves a limit by under 0.5%.
_TOLERANCE = 2e-2


def profile_bound(objective: Objective, best: Trial, others: Array, i: int, side: int, drop: float) -> float:
    """Where, going up (side 1) or down, the likelihood maximised over `others` has fallen by `drop`; or infinity."""
    typical, inside, outside = objective.typical[i], best.theta[i], None
    # The likelihood has levelled off by this distance from both the estimate and the typical value.
    far = min(
        max(side * typical, side * inside) + 7, side * (objective.upper if side > 0 else objective.lower)[i]
    )
    if side * (inside - typical) > 7:
        return side * np.inf
    t, here = side * max(side * typical, side * inside + 0.5), best
    for _ in range(30):
        theta = here.theta.copy()
        theta[i] = t
        # The search sharpens a rough mode.
        trial = objective(theta, [*here.point.starts_for(theta), best.point.mode.x], 1.0)
        fall, slope = np.inf, 0.0
        if trial is not None:
            optimum = minimise(objective, trial, others, _TOLERANCE)
            here = optimum.trial
            fall, slope = here.value - optimum.gain(others) - best.value, side * here.gradient[i]
        if fall < drop:
            inside = t
        else:
            outside = t
        # Off a plateau the fall grows about exponentially, so Newton's method works on its log.
        step = np.clip(np.log(drop / fall) * fall / slope, -2, 2) if fall > 1e-6 and slope > 0 else 2.0
        t += side * step
        if abs(step) < 0.02:
            return t
        if outside is not None and not side * inside < side * t < side * outside:
            t = (
                max(inside, outside - 2) / 2 + outside / 2
                if side > 0
                else min(inside, outside + 2) / 2 + outside / 2
            )
        if outside is None and side * t > far:
            return side * np.inf
    return t
