"""What a field over time does between two periods, beyond the straight line that joins them."""

import math

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.fields.structure import Constant, Structure, value_and_slope
from geovary.fields.temporal.ar1 import Ar1
from geovary.fields.temporal.drift import Drift
from geovary.fields.temporal.walks import Walk

# Midway, an integrated Wiener process strays from its chord by a twelfth of the variance of a Wiener process.
_SHARE = {1: 1.0, 2: 1 / 12}


class Ar1Bridge(Structure):
    """A step of the autoregression has variance 2 (1 - rho), with which every time keeps variance 1."""

    def __init__(self, unit: Constant, field: Ar1) -> None:
        self._unit, self.hypers = unit, field.hypers
        self._hold(unit.matrices)

    def weights(self, theta: Array) -> tuple[Array, Array]:
        rho, slope = value_and_slope(self.hypers[0], theta[0])
        return np.array([0.5 / (1 - rho)]), np.array([[0.5 * slope / (1 - rho) ** 2]])

    def log_determinant(self, theta: Array) -> float:
        return self._unit.log_determinant(theta) + self.size * math.log(self.weights(theta)[0][0])

    def log_determinant_gradient(self, theta: Array) -> Array:
        weights, slopes = self.weights(theta)
        return self.size * slopes[0] / weights

    def flow(self, theta: Array, x: Array) -> Array:
        return -self.log_determinant_gradient(theta)[0] / self.size * x[None]


def bridge(field: Structure, times: Array) -> Structure:
    """Brownian bridges at these increasing times, counted in periods, tied to zero at every whole period."""
    if isinstance(field, Ar1):
        return Ar1Bridge(_brownian(times, 1.0), field)
    if isinstance(field, Drift):
        return _brownian(times, field.step_variance)
    assert isinstance(field, Walk)
    return _brownian(times, _SHARE[field.recursion.order] / field.recursion.typical_variance())


def _brownian(times: Array, step_variance: float) -> Constant:
    period, share = np.divmod(times, 1)
    linked = period[1:] == period[:-1]
    gaps = np.diff(times)
    since = np.where(np.r_[False, linked], np.r_[0, gaps], share)
    until = np.where(np.r_[linked, False], np.r_[gaps, 0], 1 - share)
    beside = np.where(linked, -1 / gaps, 0)
    matrix = sparse.diags_array([beside, 1 / since + 1 / until, beside], offsets=[-1, 0, 1], format="csr")
    # The covariance's determinant is the product of the lengths into which the times cut their periods.
    log_lengths = np.log(since).sum() + np.log(until[np.r_[~linked, True]]).sum()
    return Constant(matrix / step_variance, -log_lengths - len(times) * math.log(step_variance))
