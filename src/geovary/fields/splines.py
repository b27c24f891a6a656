"""Difference penalties on the coefficients of P-splines, in one dimension or two."""

import math
from functools import reduce

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.errors import GeovaryError
from geovary.fields.structure import Constant, Structure, from_dense, kron, log_and_slope
from geovary.parameters.hyper import Hyper

Pair = tuple[int, int]


class _Margin:
    """The penalty D'D along one axis, with its eigenvalues (exact zeros last) and eigenvectors."""

    def __init__(self, size: int, order: int, cyclic: bool, scale: bool) -> None:
        if not isinstance(order, int | np.integer) or not 1 <= order < size:
            raise GeovaryError(
                f"A spline with {size} coefficients cannot have a penalty of order {order!r}. "
                "Use a whole number from 1 up to one below that, or more knots."
            )
        differences = np.eye(size)
        for _ in range(order):
            differences = np.diff(differences, axis=0, append=differences[: int(cyclic)])
        # From D and not D'D, whose small eigenvalues would be lost to rounding.
        _, singular, directions = np.linalg.svd(differences)
        rank = size - (1 if cyclic else order)
        self.values, self.vectors = np.append(singular[:rank] ** 2, np.zeros(size - rank)), directions.T
        factor = _typical_variance(self.values, [self.vectors]) if scale else 1.0
        self.values *= factor
        self.penalty = factor * differences.T @ differences


def _along_axes(matrices: list[Array], grid: Array) -> Array:
    """Applies one square matrix to each leading axis."""
    for axis, matrix in enumerate(matrices):
        rows = grid.reshape(math.prod(grid.shape[:axis]), grid.shape[axis], math.prod(grid.shape[axis + 1 :]))
        grid = (matrix @ rows).reshape(grid.shape)
    return grid


def _typical_variance(values: Array, vectors: list[Array]) -> float:
    inverse = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    return math.exp(np.log(_along_axes([v**2 for v in vectors], inverse)).mean())


class _Spectrum:
    """One penalty for each axis of a grid of coefficients. They share their eigenvectors.

    values: (axes, *shape), each penalty's eigenvalues. free: where all of them are zero.
    shift: a free direction with centre @ shift = 1. log_share: what the constraint adds to a log determinant.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        order: int | Pair,
        cyclic: bool | tuple[bool, bool],
        centre: Array | None,
        scale: bool,
    ) -> None:
        orders, cycles = (v if isinstance(v, tuple | list) else (v,) * len(shape) for v in (order, cyclic))
        margins = [_Margin(n, o, bool(c), scale) for n, o, c in zip(shape, orders, cycles, strict=True)]
        self.vectors = [margin.vectors for margin in margins]
        self.values = np.array(np.meshgrid(*(margin.values for margin in margins), indexing="ij"))
        self.free = ~self.values.any(axis=0)
        factor = _typical_variance(self.values.sum(axis=0), self.vectors) if scale else 1.0
        self.values *= factor
        self.matrices = tuple(
            reduce(
                kron,
                [from_dense(factor * m.penalty if m is margin else np.eye(len(m.values))) for m in margins],
            )
            for margin in margins
        )
        free = [m.vectors[:, m.values == 0] for m in margins]
        self.flat, self.log_share = reduce(np.kron, free), 0.0
        self.constraints: Sparse | None = None
        if centre is not None:
            reach = centre @ self.flat
            self.constraints = from_dense(np.reshape(centre, (1, -1)))
            self.shift = self.flat @ reach / (reach @ reach)
            self.log_share = math.log(reach @ reach / (centre @ centre))
            self.flat = self.flat @ np.linalg.svd(reach[None])[2][1:].T


def difference_penalty(
    shape: int | Pair,
    order: int | Pair = 2,
    cyclic: bool | tuple[bool, bool] = False,
    centre: Array | None = None,
    scale: bool = True,
) -> Structure:
    """D'D, or its sum over two axes, subject to centre @ x = 0. Polynomials below `order` stay free."""
    spectrum = _Spectrum(tuple(np.atleast_1d(shape).tolist()), order, cyclic, centre, scale)
    log_determinant = np.log(spectrum.values.sum(axis=0)[~spectrum.free]).sum() + spectrum.log_share
    matrix = sum(spectrum.matrices[1:], spectrum.matrices[0])
    return Constant(matrix, log_determinant, constraints=spectrum.constraints, flat=spectrum.flat)


class Tensor(Structure):
    """The sum over two axes of each one's penalty / its sd^2."""

    def __init__(self, spectrum: _Spectrum, sds: tuple[Hyper, Hyper]) -> None:
        self.spectrum, self.hypers = spectrum, tuple(sds)
        self._hold(spectrum.matrices, spectrum.constraints)
        self.flat, self.rank = from_dense(spectrum.flat), self.rank - spectrum.flat.shape[1]
        self._values = spectrum.values[:, ~spectrum.free]

    def weights(self, theta: Array) -> tuple[Array, Array]:
        log_sds, slopes = np.array([log_and_slope(h, t) for h, t in zip(self.hypers, theta, strict=True)]).T
        weights = np.exp(-2 * log_sds)
        return weights, np.diag(-2 * slopes * weights)

    def _rates(self, theta: Array) -> Array:
        """The derivatives of the logs of the positive eigenvalues."""
        weights, slopes = self.weights(theta)
        return slopes @ self._values / (weights @ self._values)

    def log_determinant(self, theta: Array) -> float:
        return float(np.log(self.weights(theta)[0] @ self._values).sum()) + self.spectrum.log_share

    def log_determinant_gradient(self, theta: Array) -> Array:
        return self._rates(theta).sum(axis=1)

    def flow(self, theta: Array, x: Array) -> Array:
        spectrum = self.spectrum
        rates = np.zeros(spectrum.values.shape)
        rates[:, ~spectrum.free] = self._rates(theta)
        amplitudes = _along_axes([v.T for v in spectrum.vectors], x.reshape(*spectrum.free.shape, -1))
        flows = [_along_axes(spectrum.vectors, -r[..., None] * amplitudes).reshape(x.shape) for r in rates]
        if spectrum.constraints is not None:
            flows = [u - np.multiply.outer(spectrum.shift, (self.constraints @ u)[0]) for u in flows]
        return np.array(flows)


def tensor_penalty(
    shape: Pair,
    sds: tuple[Hyper, Hyper],
    order: int | Pair = 2,
    cyclic: bool | tuple[bool, bool] = False,
    centre: Array | None = None,
    scale: bool = True,
) -> Structure:
    """As `difference_penalty` in two dimensions, with a standard deviation for each."""
    return Tensor(_Spectrum(tuple(shape), order, cyclic, centre, scale), sds)
