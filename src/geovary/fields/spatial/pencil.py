"""Weighted sums of a few fixed matrices, factored once for each set of weights."""

from functools import lru_cache
from typing import Any

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.sparse import Analysis

# Enough for each thread's latest point.
_REMEMBERED = 4


class Pencil:
    """M(w) = sum over j of w[j] * matrices[j], symmetric and positive definite."""

    def __init__(self, matrices: tuple[Sparse, ...]) -> None:
        self.matrices = matrices
        self.analysis = Analysis(sum(map(abs, matrices[1:]), abs(matrices[0])))
        self.values = np.array([self.analysis.scatter(matrix) for matrix in matrices])

    def at(self, weights: Array | tuple[float, ...]) -> "Factored":
        return Factored(self, np.asarray(weights))


class Factored:
    def __init__(self, pencil: Pencil, weights: Array) -> None:
        self.pencil = pencil
        self.factor = pencil.analysis.factor(weights @ pencil.values)
        self.log_determinant = float(self.factor.log_determinant)
        self._traces: Array | None = None

    def traces(self) -> Array:
        """The derivatives of log|M| in the weights."""
        if self._traces is None:
            self._traces = self.pencil.values @ (self.pencil.analysis.multiplicity * self.factor.inverse())
        return self._traces


class Recent:
    """A pencil's latest factors, for the fields that share its weights. They are not pickled."""

    def __init__(self, pencil: Pencil) -> None:
        self.pencil = pencil
        self._at = lru_cache(_REMEMBERED)(pencil.at)

    def at(self, weights: Array) -> Factored:
        return self._at(tuple(weights.tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, (self.pencil,)
