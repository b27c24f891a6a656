"""How far to trust the normal approximation, as a rough error in posterior sds of local results."""

import numpy as np

from geovary.arrays import Array
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.optimise.objective import Trial
from geovary.inference.optimise.trust_region import Optimum

# Moving theta by one of its sds moves a local result by up to about this much.
_THETA_TO_LOCAL = 0.3


def guessed_error(point: Point) -> float:
    """The expansion is in each row's skewness s, and its first order is corrected, so what is left goes as s^2."""
    if point.leverage is None:
        return 0.0
    skew = 2 * np.abs(point.tilt) * np.sqrt(np.abs(np.einsum("ppn->pn", point.leverage)))
    error, tied = np.quantile(skew, 0.99), point.system.tied
    for p in tied.with_fields if tied else ():
        # The rows of a dispersion's field all lean one way, as the mean has taken up some of their noise.
        moved = np.abs(point.system.push(point.shift)[p]) / np.sqrt(np.abs(point.leverage[p, p]) + 1e-10)
        error = max(error, np.quantile(moved, 0.9))
    return float(error**2)


def measured_error(optimum: Optimum, refined: Trial) -> float:
    """How far expectation propagation, at the same theta, moves the rows' predictors and theta's own mode."""
    system = refined.point.system
    rough, better = optimum.trial.point.component(), refined.point.component()
    assert rough.leverage is not None and better.leverage is not None
    sds = [np.sqrt(np.maximum(np.einsum("ppn->pn", h), 1e-10)) for h in (rough.leverage, better.leverage)]
    moved = np.abs(system.push(better.mean - rough.mean)) / sds[1]
    local = max(moved.max(), 1.5 * np.abs(sds[0] / sds[1] - 1).max())
    return float(local) + pulled_error(optimum, (refined.gradient - optimum.trial.gradient)[system.free])


def pulled_error(optimum: Optimum, pull: Array) -> float:
    """How far local results move when this is added to the gradient of the objective."""
    covariance = np.linalg.inv(optimum.curvature)
    return _THETA_TO_LOCAL * float(
        np.max(np.abs(covariance @ pull) / np.sqrt(np.diag(covariance)), initial=0)
    )
