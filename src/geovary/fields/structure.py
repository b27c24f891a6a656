"""What the fields here add to the contract, so that they can be combined and extended."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.fields.base import Field
from geovary.parameters.hyper import Hyper
from geovary.parameters.scales import Log
from geovary.sparse.patterns import coordinates

_LOG = Log()


class Structure(Field):
    """A field that can be a factor of another. Its `flow` also takes x as (size, m), giving (k, size, m)."""

    hypers: tuple[Hyper, ...] = ()

    def _hold(
        self, matrices: tuple[Sparse, ...], constraints: Sparse | None = None, basis: Sparse | None = None
    ) -> None:
        """By default unconstrained, with x as its own values, and without flat directions."""
        self.matrices = matrices
        self.size = matrices[0].shape[0]
        self.constraints = sparse.csr_array((0, self.size)) if constraints is None else constraints
        self.basis = diagonal(np.ones(self.size)) if basis is None else basis
        self.rank = self.size - self.constraints.shape[0]

    @cached_property
    def flat(self) -> Sparse:
        """The directions with a flat prior, such as a spline's straight line: orthonormal columns, (size, count)."""
        return sparse.csr_array((self.size, 0))

    @cached_property
    def parts(self) -> dict[str, Sparse]:
        """Named bases that add up to `basis`, if the field is a sum."""
        return {}

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        """Quantities to report beside the hyperparameters, by term and name, from draws of theta (n, k)."""
        return {}

    def for_product(self) -> "Structure":
        """Its form along the outer axis of a Kronecker product, with no constraints or flat directions."""
        return self


class Constant(Structure):
    """A precision matrix with no hyperparameters."""

    def __init__(
        self,
        matrix: Sparse,
        log_determinant: float,
        *,
        constraints: Sparse | None = None,
        basis: Sparse | None = None,
        flat: Array | None = None,
    ) -> None:
        self._hold((matrix,), constraints, basis)
        if flat is not None and flat.size:
            self.flat, self.rank = from_dense(flat), self.rank - flat.shape[1]
        self._log_determinant = float(log_determinant)

    def weights(self, theta: Array) -> tuple[Array, Array]:
        return np.ones(1), np.empty((0, 1))

    def log_determinant(self, theta: Array) -> float:
        return self._log_determinant

    def log_determinant_gradient(self, theta: Array) -> Array:
        return np.empty(0)

    def flow(self, theta: Array, x: Array) -> Array:
        return np.empty((0, *x.shape))


def diagonal(values: Array) -> Sparse:
    n = len(values)
    return sparse.csr_array((values, np.arange(n), np.arange(n + 1)), shape=(n, n))


def from_dense(matrix: Array) -> Sparse:
    """The entries that are not zero. SciPy's own conversion goes by way of coordinates, at three times the cost."""
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return sparse.csr_array((matrix[rows, columns], columns.copy(), starts), shape=matrix.shape)


def block_diagonal(blocks: Sequence[Sparse]) -> Sparse:
    """Of matrices in compressed rows. SciPy's converts each block twice, which is most of its cost for small ones."""
    data, indices, starts, width = [], [], [np.zeros(1, np.int64)], 0
    count = np.int64(0)
    for block in blocks:
        data.append(block.data)
        indices.append(block.indices + np.int64(width))
        starts.append(block.indptr[1:] + count)
        width, count = width + block.shape[1], count + block.indptr[-1]
    arrays = np.concatenate(data), np.concatenate(indices), np.concatenate(starts)
    return sparse.csr_array(arrays, shape=(len(arrays[2]) - 1, width))


def kron(a: Sparse, b: Sparse) -> Sparse:
    """The Kronecker product, without the conversions that are most of SciPy's cost for small matrices."""
    (i, j, x), (k, m, y) = coordinates(a), coordinates(b)
    rows, columns = np.add.outer(i * b.shape[0], k), np.add.outer(j * np.int64(b.shape[1]), m)
    shape = a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]
    if not rows.size:
        return sparse.csr_array(shape)
    index = np.int32 if max(*shape, rows.size) < 2**31 else np.int64
    places = rows.ravel().astype(index), columns.ravel().astype(index)
    return sparse.csr_array((np.outer(x, y).ravel(), places), shape=shape)


def value_and_slope(hyper: Hyper, t: float) -> tuple[float, float]:
    """The natural value and its derivative in t. A bounded value stays short of its bounds."""
    t = float(t) if isinstance(hyper.scale, Log) else max(min(float(t), 30.0), -30.0)
    return float(hyper.scale.natural(t)), math.exp(hyper.scale.log_slope(t)[0])


def log_and_slope(hyper: Hyper, t: float) -> tuple[float, float]:
    """The log of a positive natural value, and its derivative in t."""
    if hyper.scale == _LOG:
        return max(min(float(t), 150.0), -150.0), 1.0
    value, slope = value_and_slope(hyper, t)
    return math.log(value), slope / value


def forcing(field: Field, theta: Array, x: Array) -> list[Array]:
    """-(dQ / d theta) x for each hyperparameter: the right-hand sides of `flow`."""
    products = np.array([matrix @ x for matrix in field.matrices])
    return [
        -(slopes @ products.reshape(len(products), -1)).reshape(x.shape) for slopes in field.weights(theta)[1]
    ]
