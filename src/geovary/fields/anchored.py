"""A field whose unpenalised directions are settled by chosen summaries of it."""

import numpy as np

from geovary.arrays import Array
from geovary.fields.composite.pinned import Pinned
from geovary.fields.structure import Structure


class Anchored(Pinned):
    """A field moved along its flat directions until `summaries` (size, count) of it are zero.

    Other terms supply those directions, so the predictor is the same. Their coefficients become the summaries.
    """

    def __init__(self, field: Structure, summaries: Array, precision: float) -> None:
        # With orthonormal parts in the flat space, each summary adds log(precision) to the log determinant.
        flat = field.flat.toarray()
        orthonormal, triangle = np.linalg.qr(flat.T @ summaries)
        super().__init__(field, summaries @ np.linalg.inv(triangle), precision)
        self._moves = flat @ orthonormal

    def flow(self, theta: Array, x: Array) -> Array:
        flows = self.field.flow(theta, x)
        return flows - flows @ self.directions @ self._moves.T
