"""A field that gives up a direction its prior leaves free, such as a spline's straight line."""

import math
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from geovary.arrays import Array, Sparse
from geovary.fields.structure import Structure


class Pinned(Structure):
    """A field whose free `directions` (orthonormal columns) are held at zero, because other terms supply them.

    The predictor does not depend on `precision`, which only keeps those directions out of the field's own curve.
    """

    def __init__(self, field: Structure, directions: Array, precision: float) -> None:
        self.field, self.directions, self.precision, self.hypers = field, directions, precision, field.hypers
        along = sparse.csr_array(np.where(abs(directions) > 1e-12, directions, 0))
        self._hold(
            (*field.matrices, sparse.csr_array(precision * along @ along.T)), field.constraints, field.basis
        )
        self.rank = field.rank + directions.shape[1]
        self._log_precision = directions.shape[1] * math.log(precision)

    @cached_property
    def flat(self) -> Sparse:
        free = self.field.flat
        return sparse.csr_array(free @ null_space(self.directions.T @ free))

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        return self.field.derived(theta)

    def weights(self, theta: Array) -> tuple[Array, Array]:
        weights, slopes = self.field.weights(theta)
        return np.append(weights, 1.0), np.column_stack([slopes, np.zeros(len(slopes))])

    def log_determinant(self, theta: Array) -> float:
        return self.field.log_determinant(theta) + self._log_precision

    def log_determinant_gradient(self, theta: Array) -> Array:
        return self.field.log_determinant_gradient(theta)

    def flow(self, theta: Array, x: Array) -> Array:
        flows = self.field.flow(theta, x)
        return flows - flows @ self.directions @ self.directions.T
