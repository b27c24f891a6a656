"""The random walk with drift: a first-order walk whose steps share an unknown mean, so that it can hold a trend."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.fields.structure import Structure, block_diagonal, diagonal, from_dense, value_and_slope
from geovary.fields.temporal.knots import interpolation
from geovary.fields.temporal.walks import Recursion
from geovary.fields.zero_sum import safe_span, zero_sum_basis
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, beta_density, make_hyper
from geovary.parameters.scales import Logit
from geovary.sparse.patterns import coordinates


def trend_hyper(term: str, prior: Prior | None = None, fixed: float | None = None) -> Hyper:
    """The share of the field's variance that is a straight line, uniform on (0, 1) by default."""
    return make_hyper(term, "trend", Logit(0.0, 1.0), 0.5, partial(beta_density, 1.0, 1.0), prior, fixed)


def _differences(nodes: Array, weights: Array) -> Sparse:
    """The precision of the weighted differences between consecutive nodes. The last node ends x."""
    ends = np.array([nodes[:-1], nodes[1:]])
    places = ends[[0, 1, 0, 1]].ravel(), ends[[0, 1, 1, 0]].ravel()
    return sparse.csr_array((np.outer([1, 1, -1, -1], weights).ravel(), places), shape=(nodes[-1] + 1,) * 2)


class Drift(Structure):
    """A walk of typical variance 1 plus a straight line of variance trend / (1 - trend), summing to zero.

    Over the fitted periods it has values at `knots` equally spaced times, and is straight between them.
    Each period `before` and `after` them has a value of its own. Without a `trend` there is no line.
    With `in_basis` the sum to zero is built into the basis, in place of a constraint.
    """

    def __init__(
        self,
        periods: int,
        knots: int,
        trend: Hyper | None,
        before: int = 0,
        after: int = 0,
        in_basis: bool = False,
    ) -> None:
        self._arguments = periods, knots, trend, before, after
        self.hypers = () if trend is None else (trend,)
        self.step_variance = (
            1 / Recursion((1.0, -1.0), periods, "centred", True, 0, 0, False).typical_variance()
        )
        self._slope_variance = 12 / (periods**2 - 1)
        times = np.r_[-before:0, np.linspace(0, periods - 1, knots), periods : periods + after]
        self._span, size = times[-1] - times[0], len(times)
        basis = interpolation(times, np.arange(-before, periods + after))
        rows, columns, shares = coordinates(basis)
        total = np.bincount(columns, shares * ((before <= rows) & (rows < before + periods)), size)

        # The rise from end to end, and the departures from the line between the ends, are independent.
        chord = _differences(np.array([0, size - 1]), np.array([1 / self._span]))
        matrices = _differences(np.arange(size), 1 / np.diff(times)) - chord, chord
        line = times - total @ times / periods
        self._rise, self._line = np.zeros(size), line
        self._rise[[0, -1]] = -1 / self._span, 1 / self._span
        self._log_constant = -np.log(np.diff(times)).sum() + math.log(periods**2 / (total @ total))
        if not in_basis:
            self._hold(matrices, from_dense(total[None]), basis)
            return
        inner = diagonal(1 / total[before : before + knots]) @ zero_sum_basis(knots, safe_span(knots, 1))[0]
        change = block_diagonal([diagonal(np.ones(before)), inner, diagonal(np.ones(after))])
        back = change.T.tocsr()
        gram = (back @ change).toarray()
        self._log_constant += np.linalg.slogdet(gram)[1]
        self._rise, self._line = back @ self._rise, np.linalg.solve(gram, back @ line)
        self._hold(tuple(back @ matrix @ change for matrix in matrices), None, basis @ change)

    def _chord_variance(self, theta: Array) -> tuple[float, Array]:
        """The variance of the rise from end to end, per period, and the derivative of its log."""
        if not self.hypers:
            return self.step_variance, np.empty(0)
        share, slope = value_and_slope(self.hypers[0], theta[0])
        line = self._slope_variance * self._span / (1 - share)
        variance = self.step_variance + line * share
        return variance, np.array([line * slope / (1 - share) / variance])

    def weights(self, theta: Array) -> tuple[Array, Array]:
        variance, log_slope = self._chord_variance(theta)
        return np.array([1 / self.step_variance, 1 / variance]), np.outer(log_slope, [0, -1 / variance])

    def log_determinant(self, theta: Array) -> float:
        walk = (self.rank - 1) * math.log(self.step_variance)
        return float(self._log_constant) - walk - math.log(self._chord_variance(theta)[0])

    def log_determinant_gradient(self, theta: Array) -> Array:
        return -self._chord_variance(theta)[1]

    def flow(self, theta: Array, x: Array) -> Array:
        return np.multiply.outer(
            self._chord_variance(theta)[1], np.multiply.outer(self._line, self._rise @ x)
        )

    def for_product(self) -> Structure:
        return Drift(*self._arguments, in_basis=True)
