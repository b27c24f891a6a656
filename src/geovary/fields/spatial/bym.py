"""A Besag field plus independent effects, with two standard deviations (BYM) or one and a share (BYM2)."""

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.fields.spatial.besag import PieceLevels, besag
from geovary.fields.spatial.graph import Graph
from geovary.fields.structure import Structure, diagonal, log_and_slope, value_and_slope
from geovary.parameters.hyper import Hyper


class Convolution(Structure):
    """x = (structured, unstructured), each with a variance of its own; the field is their sum."""

    def __init__(self, structured: Structure, hypers: tuple[Hyper, ...]) -> None:
        self.hypers = hypers
        areas, self._split = structured.basis.shape
        size = self._split + areas
        first, constraints = structured.matrices[0].copy(), structured.constraints.copy()
        first.resize(size, size)
        constraints.resize(constraints.shape[0], size)
        second = diagonal((np.arange(size) >= self._split).astype(float))
        second.eliminate_zeros()
        basis = sparse.hstack([structured.basis, diagonal(np.ones(areas))], format="csr")
        self._hold((first, second), constraints, basis)
        self._ranks = np.array([structured.rank, areas], dtype=float)
        self._constant = structured.log_determinant(np.empty(0))

    @abstractmethod
    def _log_variances(self, theta: Array) -> tuple[Array, Array]:
        """The log variances of the two parts, and their derivatives (k, 2)."""

    @cached_property
    def parts(self) -> dict[str, Sparse]:
        unstructured = self.basis @ self.matrices[1]
        return {"structured": self.basis - unstructured, "unstructured": unstructured}

    def weights(self, theta: Array) -> tuple[Array, Array]:
        logs, slopes = self._log_variances(theta)
        weights = np.exp(-logs)
        return weights, -slopes * weights

    def log_determinant(self, theta: Array) -> float:
        return self._constant - float(self._log_variances(theta)[0] @ self._ranks)

    def log_determinant_gradient(self, theta: Array) -> Array:
        return -self._log_variances(theta)[1] @ self._ranks

    def flow(self, theta: Array, x: Array) -> Array:
        slopes = np.repeat(self._log_variances(theta)[1], [self._split, self.size - self._split], axis=1)
        return slopes.reshape(slopes.shape + (1,) * (x.ndim - 1)) * x


class Bym(Convolution):
    def _log_variances(self, theta: Array) -> tuple[Array, Array]:
        (a, a_slope), (b, b_slope) = map(log_and_slope, self.hypers, theta)
        return np.array([2 * a, 2 * b]), np.array([[2 * a_slope, 0], [0, 2 * b_slope]])


class Bym2(Convolution):
    def _log_variances(self, theta: Array) -> tuple[Array, Array]:
        share, slope = value_and_slope(self.hypers[0], theta[0])
        logs = [math.log(share), math.log1p(-share)]
        return np.array(logs), np.array([[slope / share, -slope / (1 - share)]])


def bym(
    graph: Graph,
    structured_sd: Hyper,
    unstructured_sd: Hyper,
    scale: bool = True,
    piece_levels: PieceLevels = True,
) -> Structure:
    return Bym(besag(graph, scale, piece_levels), (structured_sd, unstructured_sd))


def bym2(graph: Graph, mixing: Hyper, piece_levels: PieceLevels = True) -> Structure:
    """A BYM2 field of typical variance 1, of which the share `mixing` is structured."""
    return Bym2(besag(graph, piece_levels=piece_levels), (mixing,))
