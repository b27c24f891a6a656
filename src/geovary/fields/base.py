"""What every field provides."""

from abc import ABC, abstractmethod

from geovary.arrays import Array, Sparse
from geovary.parameters.hyper import Hyper


class Field(ABC):
    """x ~ N(0, Q(theta)^-1) on {x: constraints @ x = 0}, with Q = sum over j of weights[j] * matrices[j].

    `theta` holds the internal values of `hypers`, in order. Several threads may call the methods at once.

    size: the length of x.
    matrices: symmetric, (size, size), with both triangles stored.
    constraints: (m, size). No two rows share a column, and each has at least two entries.
        Any other constraint is built into `basis`.
    basis: (levels, size), from x to the field's value at each area, vertex, period or spline coefficient.
    rank: the number of directions that Q penalises. The other size - m - rank have a flat prior.
    """

    size: int
    hypers: tuple[Hyper, ...]
    matrices: tuple[Sparse, ...]
    constraints: Sparse
    basis: Sparse
    rank: int

    @abstractmethod
    def weights(self, theta: Array) -> tuple[Array, Array]:
        """The weights (J,) and their derivatives (k, J)."""

    @abstractmethod
    def log_determinant(self, theta: Array) -> float:
        """The sum of the logs of Q's `rank` positive eigenvalues on the constrained space."""

    @abstractmethod
    def log_determinant_gradient(self, theta: Array) -> Array:
        """The derivatives of `log_determinant` in theta, (k,)."""

    @abstractmethod
    def flow(self, theta: Array, x: Array) -> Array:
        """-Q^-1 (dQ / d theta) x, as (k, size): 2 x for a log standard deviation.

        It only shapes the search's curvature: any solution u of Q u = -dQ x within the constraints will do.
        """
