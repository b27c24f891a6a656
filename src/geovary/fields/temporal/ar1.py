"""The stationary first-order autoregression in time."""

from functools import partial

import numpy as np
from scipy import linalg, sparse

from geovary.arrays import Array, Sparse
from geovary.fields.structure import Structure, diagonal, forcing, value_and_slope
from geovary.fields.temporal.knots import interpolation
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, beta_density, make_hyper
from geovary.parameters.scales import Logit


def rho_hyper(term: str, prior: Prior | None = None, fixed: float | None = None) -> Hyper:
    """The correlation between one period and the next, uniform on (-1, 1) by default."""
    return make_hyper(term, "rho", Logit(-1.0, 1.0), 0.4, partial(beta_density, 1.0, 1.0), prior, fixed)


class Ar1(Structure):
    """x[t] = rho x[t - 1] + sqrt(1 - rho^2) e[t], so that every period has variance 1.

    gaps: the periods from each value to the next, over which the correlation is rho to that power.
    """

    def __init__(self, gaps: Array, rho: Hyper, basis: Sparse | None = None) -> None:
        self.hypers = (rho,)
        self._gaps, self._kind, self._counts = np.unique(gaps, return_inverse=True, return_counts=True)
        matrices = [diagonal(np.ones(len(gaps) + 1))]
        for kind in range(len(self._gaps)):
            first = np.flatnonzero(self._kind == kind)
            step = sparse.csr_array((np.ones(len(first)), (first, first + 1)), shape=matrices[0].shape)
            matrices += [step + step.T, diagonal((step + step.T).sum(axis=1))]
        self._hold(tuple(matrices), basis=basis)

    def _correlations(self, theta: Array) -> tuple[Array, Array]:
        """The correlation across each length of gap between knots, and its derivative."""
        rho, slope = value_and_slope(self.hypers[0], theta[0])
        return rho**self._gaps, self._gaps * rho ** (self._gaps - 1) * slope

    def weights(self, theta: Array) -> tuple[Array, Array]:
        rho, slope = self._correlations(theta)
        gain = 1 / (1 - rho * rho)
        weights, slopes = np.ones(len(self.matrices)), np.zeros((1, len(self.matrices)))
        weights[1::2], weights[2::2] = -rho * gain, rho * rho * gain
        slopes[0, 1::2], slopes[0, 2::2] = -(1 + rho * rho) * slope * gain**2, 2 * rho * slope * gain**2
        return weights, slopes

    def log_determinant(self, theta: Array) -> float:
        return -float(self._counts @ np.log1p(-(self._correlations(theta)[0] ** 2)))

    def log_determinant_gradient(self, theta: Array) -> Array:
        rho, slope = self._correlations(theta)
        return np.array([self._counts @ (2 * rho * slope / (1 - rho * rho))])

    def flow(self, theta: Array, x: Array) -> Array:
        weights = self.weights(theta)[0]
        beside, own = weights[1::2][self._kind], weights[2::2][self._kind]
        bands = np.array([np.r_[0, beside], 1 + np.r_[0, own] + np.r_[own, 0], np.r_[beside, 0]])
        return linalg.solve_banded((1, 1), bands, forcing(self, theta, x)[0], check_finite=False)[None]


def ar1(periods: int, rho: Hyper, before: int = 0, after: int = 0, knots: int | None = None) -> Structure:
    """An AR(1) of variance 1. With `knots` it has values at about so many periods, and is straight between them."""
    if knots is None or knots >= periods:
        return Ar1(np.ones(before + periods + after - 1, int), rho)
    # Whole gaps let rho be negative.
    times = np.r_[-before:0, np.linspace(0, periods - 1, knots).round(), periods : periods + after].astype(
        int
    )
    return Ar1(np.diff(times), rho, interpolation(times, np.arange(-before, periods + after)))
