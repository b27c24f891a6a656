"""The rows of a model whose matrices depend on theta, and what that adds to the gradient.

With dA the derivative of A in one hyperparameter, and e = dA x the change in the predictors while x is held,

    d f = -slope' e,    d(grad f) = A'W e - dA' slope,    tr(S dH) / 2 = tr(S A'W dA).
"""

from typing import NamedTuple

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.inference.model import LatentModel
from geovary.inference.multipliers import VaryingMatrix
from geovary.inference.numerics import stacked_rows


class MatrixDerivative(NamedTuple):
    """In the hyperparameter at `position` of theta: those of the stacked columns of x, and of the outer columns."""

    position: int
    inner: Sparse
    outer: Sparse | None

    def change(self, x: Array, outer: Array) -> Array:
        """e, with the predictors stacked into one vector."""
        return self.inner @ x if self.outer is None else self.inner @ x + self.outer @ outer


class VaryingRows:
    """The stacked matrices of a `System`, for any values of the multipliers."""

    def __init__(self, model: LatentModel, n_outer: int) -> None:
        assert model.multipliers is not None
        self.multipliers, self.positions = model.multipliers, model.multiplier_indices
        whole, inner = stacked_rows.stacked(self.multipliers.expanded, False), slice(n_outer, model.size)
        self.inner = self.paired = VaryingMatrix(whole, self.multipliers, inner)
        if model.family.coupled:
            crossed = stacked_rows.stacked(self.multipliers.expanded, True)
            self.paired = VaryingMatrix(crossed, self.multipliers, inner)
        self.outer = None
        if (self.multipliers.which[self.multipliers.sources < n_outer] > 0).any():
            self.outer = VaryingMatrix(whole, self.multipliers, slice(0, n_outer))
        self.free = np.flatnonzero([hyper.fixed is None for hyper in self.multipliers.hypers])

    def derivatives(self, slopes: Array) -> list[MatrixDerivative]:
        """One for each hyperparameter that is estimated, from the multipliers' own derivatives."""
        return [
            MatrixDerivative(
                int(self.positions[j]), self.inner.at(slopes[j]), self.outer and self.outer.at(slopes[j])
            )
            for j in self.free
        ]
