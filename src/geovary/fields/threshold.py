"""A threshold effect: one coefficient times a curve whose shape depends on hyperparameters."""

import math
from abc import abstractmethod

import numpy as np
from scipy import sparse
from scipy.special import expit

from geovary.arrays import Array
from geovary.fields.dependent import DependentField
from geovary.fields.structure import diagonal, value_and_slope
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import bounds_of

_CANDIDATES = 16


class ThresholdCurve(DependentField):
    """x holds the coefficient, then the curve at each knot. It has no variance, and its precision is a stand-in.

    The one unknown behind it is the curve's spread over the fitted rows, with the coefficient's sign. Unlike the
    coefficient, that hardly moves with the threshold, and its prior favours no threshold over another.

    shares: the share of the fitted rows at each knot. centred: the curve averages zero over those rows.
    precision: the prior precision of that unknown. coefficient: the coefficient's name in tables.
    cornered: the curve has a corner at the threshold, which is its first hyperparameter.
    """

    coefficient: str
    cornered = False

    def __init__(
        self, hypers: tuple[Hyper, ...], knots: Array, shares: Array, centred: bool, precision: float
    ) -> None:
        self.hypers, self.knots, self.shares = hypers, knots, shares
        self.centred, self.precision = centred, precision
        size = 1 + len(knots)
        self._hold((diagonal(np.ones(size)),), basis=sparse.eye_array(len(knots), size, k=1, format="csr"))

    @abstractmethod
    def shape(self, *parameters: float) -> tuple[Array, Array]:
        """The curve at the knots for a coefficient of 1, and its derivatives (k, knots) in the natural parameters."""

    def multipliers(self, theta: Array) -> tuple[Array, Array]:
        """x over the unknown behind it, (size,), and the derivatives of that in theta, (k, size)."""
        parameters, rates = np.array(list(map(value_and_slope, self.hypers, theta))).T
        curve, slopes = self.shape(*parameters)
        slopes = slopes * rates[:, None]
        about, about_slopes = curve - curve @ self.shares, slopes - (slopes @ self.shares)[:, None]
        if self.centred:
            curve, slopes = about, about_slopes
        spread = math.sqrt(self.shares @ about**2 + 1e-200)
        values = np.append(1.0, curve) / spread
        growth = about_slopes @ (self.shares * about) / spread**2
        return values, np.pad(slopes, ((0, 0), (1, 0))) / spread - np.outer(growth, values)

    def candidates(self) -> Array:
        """Values of the threshold, on its internal scale, that span the covariate as far as its bounds allow."""
        scale, used = self.hypers[0].scale, self.knots[self.shares > 0]
        shares = (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES
        # Halfway between the quantiles and even steps, since a threshold may lie in a long tail.
        places = (np.interp(shares, np.cumsum(self.shares), self.knots) + used[0] + shares * np.ptp(used)) / 2
        lower, upper = bounds_of(scale)
        return scale.internal(places[(lower < places) & (places < upper)])

    def weights(self, theta: Array) -> tuple[Array, Array]:
        return np.ones(1), np.zeros((len(self.hypers), 1))

    def log_determinant(self, theta: Array) -> float:
        return 0.0

    def log_determinant_gradient(self, theta: Array) -> Array:
        return np.zeros(len(self.hypers))

    def flow(self, theta: Array, x: Array) -> Array:
        return np.zeros((len(self.hypers), *x.shape))


class BreakpointCurve(ThresholdCurve):
    """slope * min(x, breakpoint)"""

    coefficient, cornered = "slope", True

    def shape(self, *parameters: float) -> tuple[Array, Array]:
        [cut] = parameters
        return np.minimum(self.knots, cut), (self.knots > cut)[None] * 1.0


class LogisticCurve(ThresholdCurve):
    """smax / (1 + 19^(-(x - s50) / width)), which has risen by half at s50, and by 95% at s95 = s50 + width."""

    coefficient = "smax"

    def shape(self, *parameters: float) -> tuple[Array, Array]:
        middle, width = parameters
        z = math.log(19) * (self.knots - middle) / width
        rate = expit(z) * expit(-z) / width
        return expit(z), np.array([-math.log(19) * rate, -z * rate])

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        middle, width = (hyper.scale.natural(t) for hyper, t in zip(self.hypers, theta.T, strict=True))
        return {(self.hypers[0].term, "s95"): middle + width}
