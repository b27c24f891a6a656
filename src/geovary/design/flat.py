"""The directions that a field's prior leaves free, such as a spline's straight line."""

import math
from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from geovary.arrays import Array, Sparse
from geovary.design.frame import Setting
from geovary.design.plans import Plan
from geovary.design.spelling import start_of
from geovary.fields.structure import Structure


def flat_directions(plan: Plan, field: Structure, setting: Setting) -> Sparse | None:
    """As columns, (size, count)."""
    count = field.size - field.constraints.shape[0] - field.rank
    if not count:
        return None
    if plan.splines:
        assert plan.centre is not None
        free = reduce(np.kron, [spline.free_curves() for spline in plan.splines])
        return sparse.csr_array(free @ null_space((plan.centre @ free)[None]))
    step = np.arange(setting.axis.size) - setting.before
    if plan.models[1] == "seasonal":
        place = step % plan.options["period"]
        free = 1.0 * (place[:, None] == np.arange(1, plan.options["period"])) - (place == 0)[:, None]
    elif plan.models[1] == "rw1":
        free = 1.0 * (step == 0)[:, None]  # this entry of x is the level
    else:
        free = np.vander(2 * step / (setting.periods - 1) - 1, 2, increasing=True)
        free = free[:, int(start_of(plan.source, setting) == "centred") :]
    return sparse.csr_array(sparse.kron(sparse.eye_array(count // free.shape[1]), free))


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
        self.rank, self.sums_to_zero = field.rank + directions.shape[1], field.sums_to_zero
        self._log_precision = directions.shape[1] * math.log(precision)

    @cached_property
    def kept(self) -> Array:
        return self.field.kept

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
