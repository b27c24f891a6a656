"""A cheap guess at the log of the posterior of theta over its proposal, learnt from the warm-up's moves.

Where two fields compete for the same variation, their log sds lie on a thin, bent ridge, whose ends a copula
seldom proposes. The likelihood is near quadratic in the variances themselves, so a regression can find it.
"""

from dataclasses import dataclass, replace

import numpy as np

from geovary.arrays import Array
from geovary.inference.optimise.copula import Copula

_HINGES = np.array([-4.0, -3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0])

# With more hyperparameters there are more pairs than the warm-up can inform.
_MOST_PAIRED = 30

# However wrong the guess, it can starve or flood no region by more than this, in logs.
_BOUNDS = -2.5, 5.0


@dataclass(frozen=True, eq=False)
class Surrogate:
    """middle, upper: each margin's median, and its value two normal scores above."""

    middle: Array
    upper: Array
    pairs: tuple[Array, Array]
    coefficients: Array | None = None
    level: float = 0.0

    @classmethod
    def blank(cls, copula: Copula) -> "Surrogate":
        d = len(copula.shift)
        middle, upper = copula.at(np.outer([0.0, 2.0], np.ones(d)))[0]
        first, second = np.triu_indices(d if d <= _MOST_PAIRED else 0)
        return cls(middle, upper, (first, second))

    def features(self, scores: Array, thetas: Array, reference: Array) -> Array:
        """(m, features), from (m, d) normal scores, the same as theta, and the proposal's log density."""
        reach = self.upper - self.middle
        power = np.minimum(2.0, 2.2 / reach)
        variances = (
            2 * np.expm1(power * np.minimum(thetas - self.middle, 2 * reach)) / np.expm1(power * reach)
        )
        first, second = self.pairs
        hinges = np.maximum(scores[:, :, None] - _HINGES, 0).reshape(len(scores), -1)
        products = (values[:, first] * values[:, second] for values in (scores, variances))
        return np.column_stack([reference, hinges, variances, *products])

    def __call__(self, scores: Array, thetas: Array, reference: Array) -> Array:
        if self.coefficients is None:
            return np.zeros(len(scores))
        return np.clip(self.features(scores, thetas, reference) @ self.coefficients - self.level, *_BOUNDS)

    def fitted(self, before: Array, after: Array, gains: Array) -> "Surrogate":
        """From the features at each move's two ends, and the rise in the log ratio between them."""
        # How far below the posterior a hopeless point lay is of no interest.
        weights = 1 / (1 + (gains / 4) ** 2)
        design, target = (after - before) * weights[:, None], gains * weights
        values, vectors = np.linalg.eigh(design.T @ design)
        pulls = vectors.T @ (design.T @ target)

        # Ridge regression, with the penalty that generalised cross-validation likes best.
        inverses = 1 / (np.maximum(values, 0) + np.logspace(-1, 4, 11)[:, None])
        squares = target @ target - (inverses * (2 - values * inverses)) @ pulls**2
        spare = np.maximum(len(target) - 1.4 * inverses @ values, 1e-6)
        coefficients = vectors @ (inverses[np.argmin(squares / spare**2)] * pulls)
        return replace(self, coefficients=coefficients, level=float(np.median(before @ coefficients)))
