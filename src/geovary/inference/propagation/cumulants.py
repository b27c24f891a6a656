"""What pairs of rows add to the approximation, beyond what expectation propagation finds in each row alone.

Many rows that share one effect and hold few events are each nearly normal, yet their effect is not: with one event
its sd is 28% above that of any normal approximation. Let t and f be each row's third and fourth derivatives of minus
the log likelihood, and C the covariance of the predictors, with diagonal h. Summing over rows j other than i,

    u_i = sum t_j C_ij^3,    v_i = sum f_j C_ij^4.

The next order of the expansion lowers row i's curvature by t_i u_i / (2 h_i), and raises the log marginal likelihood
by the sum of t_i u_i / 12. That order is applied. The one after it, which holds f, measures the error that is left.
"""

from dataclasses import dataclass, replace

import numpy as np

from geovary.arrays import Array
from geovary.inference.laplace.component import Component
from geovary.inference.laplace.skewness import nearby_sums, whole_sums
from geovary.inference.laplace.system import System
from geovary.inference.laplace.variances import solved_blocks
from geovary.inference.propagation.expectation_propagation import Propagated

# A row's variance can grow by at most h (t / W)^2 / 2. The correction fades in from this much to twice it.
_LEAST_GROWTH = 0.015
# Stored entries visited. Past this only some rows get a solve of their own.
_AFFORDABLE = 2e8
_SOLVED, _BATCH = 256, 64
# A row this closely correlated with a solved one has its skewness.
_ALIKE = 0.95
# The pairs' part of the log marginal likelihood, per effective parameter, moves results by up to this many sds.
_EVIDENCE_TO_SDS = 10.0


@dataclass(frozen=True, eq=False)
class Cumulants:
    """Each entry's W, t, f and h at one theta, with the predictors stacked into vectors."""

    system: System
    component: Component
    weight: Array
    third: Array
    fourth: Array
    variance: Array

    @classmethod
    def of(cls, system: System, approximation: Propagated) -> "Cumulants":
        own = approximation.component()
        assert own.leverage is not None
        weight, variance = (np.einsum("ppn->pn", stack).ravel() for stack in (own.weight, own.leverage))
        # Two predictors that share a site have cumulants for the first alone.
        third, fourth = (
            np.pad(a.ravel(), (0, len(weight) - a.size)) for a in (approximation.third, approximation.fourth)
        )
        return cls(system.at(own.theta), own, weight, third, fourth, np.maximum(variance, 1e-10))

    def relevance(self) -> Array:
        """From 0 for an entry that pairs cannot affect, to 1."""
        # A row that says nothing has no ratio t / W to speak of.
        ratio = self.third / (np.abs(self.weight) + 1e-7 / self.variance)
        return np.clip(self.variance * ratio**2 / (2 * _LEAST_GROWTH) - 1, 0, 1)

    def sums(self, rows: Array) -> Array:
        """u and v for these entries, (2, m)."""
        system, variance = self.system, self.variance
        if (
            len(rows) <= _SOLVED
            or len(rows) * (system.matrix.nnz + system.analysis.factor_bytes / 8) < _AFFORDABLE
        ):
            return self._solved(rows)[0] - self._own(rows)
        sums, left = np.zeros((2, len(rows))), np.argsort(-variance[rows], kind="stable")
        for _ in range(_SOLVED // _BATCH):
            if not len(left):
                break
            chosen = rows[left[:: -(-len(left) // _BATCH)]]
            found, nearest, correlation = self._solved(chosen, rows[left])
            ratio = np.sqrt(variance[rows[left]] / variance[chosen[nearest]])
            sums[:, left] = found[:, nearest] * ratio ** [[3], [4]]
            left = left[correlation < _ALIKE]
            # Where few rows are alike, each row's neighbours tell nearly as much, for far less.
            if np.count_nonzero(correlation >= _ALIKE) < 8 * len(chosen):
                break
        if len(left):
            sums[:, left] = nearby_sums(
                system, self.component, system.matrix[rows[left]], [self.third, self.fourth]
            )
        return sums - self._own(rows)

    def _own(self, rows: Array) -> Array:
        return np.array(
            [self.third[rows] * self.variance[rows] ** 3, self.fourth[rows] * self.variance[rows] ** 4]
        )

    def _solved(self, rows: Array, others: Array | None = None) -> tuple[Array, Array, Array]:
        """The sums over every j for `rows`; and for each of `others`, the most correlated of them, and how much."""
        matrix, others = self.system.matrix, rows[:0] if others is None else others
        sums, nearest, best, done = (
            np.zeros((2, len(rows))),
            np.zeros(len(others), int),
            np.zeros(len(others)),
            0,
        )
        compared = matrix[others] if len(others) else None
        for solved in solved_blocks(self.component.factored(self.system), matrix[rows], 8 * len(others)):
            block = slice(done, done + solved.shape[1])
            if compared is not None:
                correlations = (compared @ solved) / np.sqrt(self.variance[rows[block]])
                closest = correlations.argmax(axis=1)
                highest = correlations[np.arange(len(others)), closest] / np.sqrt(self.variance[others])
                closer = highest > best
                nearest[closer], best[closer] = done + closest[closer], highest[closer]
            sums[:, block], done = whole_sums(matrix, solved, [self.third, self.fourth]), block.stop
        return sums, nearest, best

    def evidence(self, rows: Array, weights: Array) -> Array:
        """What the two orders add to the log marginal likelihood, from a weighted sample of the entries."""
        u, v = self._solved(rows)[0] - self._own(rows)
        return np.array([weights @ (self.third[rows] * u) / 12, weights @ (self.fourth[rows] * v) / 48])

    def sample(self) -> tuple[Array, Array]:
        """Entries and weights for `evidence`, spread evenly over their own skewness, whatever the order of the rows."""
        relevance = self.relevance()
        rows = np.flatnonzero(relevance)
        if len(rows) <= _SOLVED:
            return rows, relevance[rows]
        sizes = relevance[rows] * np.abs(self.third[rows]) * self.variance[rows] ** 1.5
        order, step = np.argsort(sizes, kind="stable"), sizes.sum() / _SOLVED
        picks = order[np.searchsorted(np.cumsum(sizes[order]), (np.arange(_SOLVED) + 0.5) * step)]
        picks, counts = np.unique(picks, return_counts=True)
        return rows[picks], relevance[rows[picks]] * counts * step / sizes[picks]


@dataclass(frozen=True, eq=False)
class Widening:
    """shares: (P, n), the part of each site's curvature that is kept.

    size: how far that moves results, in sds. error: how far the next order would.
    pull: about how far they move, through theta, when the pairs' part of the marginal likelihood is counted.
    """

    shares: Array
    size: float
    error: float
    pull: float

    @classmethod
    def of(cls, cumulants: Cumulants) -> "Widening":
        system, relevance = cumulants.system, cumulants.relevance()
        third, fourth, variance = cumulants.third, cumulants.fourth, cumulants.variance
        rows, (u, v) = np.flatnonzero(relevance), np.zeros((2, len(variance)))
        u[rows], v[rows] = cumulants.sums(rows) * relevance[rows]
        own = third * variance**1.5
        growth = np.abs((u / variance**1.5 + own) ** 2 - own**2) / 2
        weight, shape = np.maximum(cumulants.weight, 1e-300), system.model.offset.shape
        # The variance grows linearly, so the curvature falls as 1 / (1 + growth).
        shares = np.clip(1 - third * u / (2 * variance * weight * (1 + growth)), 0.3, 2)
        shares[cumulants.weight <= 0] = 1
        factor = cumulants.component.factored(system)
        moved = system.push(
            factor.solve(system.pull(fourth * u / 6 - third * variance * growth / 2))
        ).ravel() / np.sqrt(variance * (1 + growth))
        kurtosis = v / variance**2 + fourth * variance**2
        spread = np.abs(kurtosis**2 - (fourth * variance**2) ** 2) / 6 / (2 + 2 * growth)
        size, error = 1.5 * (np.sqrt(1 + growth.max()) - 1), max(np.abs(moved).max(), 1.5 * spread.max())
        pull = _EVIDENCE_TO_SDS * abs(third @ u) / 12 / (weight @ variance)
        return cls(shares.reshape(shape), float(size), float(error), float(pull))

    def __call__(self, system: System, component: Component) -> Component:
        """The component with the same mean, and the corrected covariance."""
        system = system.at(component.theta)
        weight = component.weight * np.sqrt(self.shares[:, None] * self.shares)
        factor = system.factor(system.prior(component.theta), weight)
        inverse = factor.inverse()
        return replace(
            component, weight=weight, inverse=inverse, leverage=system.leverage(inverse), factor=factor
        )
