"""The stationary first-order autoregression in time."""

import math
from functools import partial

import numpy as np
from scipy import linalg, sparse

from geovary.arrays import Array
from geovary.fields.structure import Structure, diagonal, forcing, value_and_slope
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, beta_density, make_hyper
from geovary.parameters.scales import Logit


def rho_hyper(term: str, prior: Prior | None = None, fixed: float | None = None) -> Hyper:
    """The correlation between one period and the next, uniform on (-1, 1) by default."""
    return make_hyper(term, "rho", Logit(-1.0, 1.0), 0.4, partial(beta_density, 1.0, 1.0), prior, fixed)


class Ar1(Structure):
    """x[t] = rho x[t - 1] + sqrt(1 - rho^2) e[t], so that every period has variance 1."""

    def __init__(self, size: int, rho: Hyper) -> None:
        self.hypers = (rho,)
        step = sparse.eye_array(size, k=1, format="csr")
        neighbours = step + step.T
        self._degree = neighbours.sum(axis=1)
        self._hold((diagonal(np.ones(size)), neighbours, diagonal(self._degree)))

    def weights(self, theta: Array) -> tuple[Array, Array]:
        rho, slope = value_and_slope(self.hypers[0], theta[0])
        gain = 1 / (1 - rho * rho)
        slope *= gain * gain
        slopes = [[0.0, -(1 + rho * rho) * slope, 2 * rho * slope]]
        return np.array([1.0, -rho * gain, rho * rho * gain]), np.array(slopes)

    def log_determinant(self, theta: Array) -> float:
        rho, _ = value_and_slope(self.hypers[0], theta[0])
        return -(self.size - 1) * math.log1p(-rho * rho)

    def log_determinant_gradient(self, theta: Array) -> Array:
        rho, slope = value_and_slope(self.hypers[0], theta[0])
        return np.array([(self.size - 1) * 2 * rho * slope / (1 - rho * rho)])

    def flow(self, theta: Array, x: Array) -> Array:
        _, beside, own = self.weights(theta)[0]
        off = np.full(self.size, beside)
        bands = np.array([off, 1 + own * self._degree, off])
        return linalg.solve_banded((1, 1), bands, forcing(self, theta, x)[0], check_finite=False)[None]


def ar1(periods: int, rho: Hyper, before: int = 0, after: int = 0) -> Structure:
    return Ar1(before + periods + after, rho)
