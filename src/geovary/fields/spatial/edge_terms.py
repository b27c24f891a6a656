"""The part of a Matern field that a mesh's vertices miss, as an independent term for each edge.

Interpolating with weights w loses a variance that is proportional to w_i w_j, summed over the triangle's edges. A term
with the weight sqrt(w_i w_j) puts just that back, and ties together points that are close beside one edge.
"""

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.fields.spatial.matern import ROOT_8
from geovary.fields.structure import Structure, diagonal, log_and_slope

# A short edge's term has this variance, in units of (kappa * length)^2. It is the value that restores the variance
# of the field on a lattice of equilateral triangles. tests/fields/test_edge_terms.py holds it to that.
_SHORT_EDGE = 0.45
# The weights' squares average 1/4 over a triangle, so on the longest edges the terms alone have variance 1.
_LONG_EDGE = 4.0


class WithEdgeTerms(Structure):
    """A Matern `field` at the vertices, followed by a term for each edge of these `lengths`."""

    def __init__(self, field: Structure, lengths: Array) -> None:
        self._field, self.hypers = field, field.hypers
        self._rates = lengths**-2.0 / (_SHORT_EDGE * ROOT_8**2)
        on_edges, on_vertices = sparse.csr_array((len(lengths),) * 2), sparse.csr_array((field.size,) * 2)
        blocks = [(matrix, on_edges) for matrix in field.matrices]
        blocks += [(on_vertices, diagonal(own)) for own in (np.ones(len(lengths)), self._rates)]
        self._hold(tuple(sparse.csr_array(sparse.block_diag(pair, format="csr")) for pair in blocks))

    def _squared_range(self, theta: Array) -> tuple[float, Array]:
        """The square of the range, and the derivatives of its log."""
        log_range, slope = log_and_slope(self.hypers[0], theta[0])
        return float(np.exp(2 * log_range)), 2 * slope * np.eye(len(theta))[0]

    def _precisions(self, theta: Array) -> tuple[Array, Array, Array]:
        """Each term's precision. The derivatives of its log are the outer product of the other two results."""
        square, slopes = self._squared_range(theta)
        precisions = 1 / _LONG_EDGE + square * self._rates
        return precisions, slopes, square * self._rates / precisions

    def weights(self, theta: Array) -> tuple[Array, Array]:
        (weights, slopes), (square, rises) = self._field.weights(theta), self._squared_range(theta)
        return np.append(weights, [1 / _LONG_EDGE, square]), np.column_stack(
            [slopes, 0 * rises, square * rises]
        )

    def log_determinant(self, theta: Array) -> float:
        return self._field.log_determinant(theta) + float(np.log(self._precisions(theta)[0]).sum())

    def log_determinant_gradient(self, theta: Array) -> Array:
        _, slopes, shares = self._precisions(theta)
        return self._field.log_determinant_gradient(theta) + slopes * shares.sum()

    def flow(self, theta: Array, x: Array) -> Array:
        (_, slopes, shares), size = self._precisions(theta), self._field.size
        own = np.multiply.outer(-slopes, (x[size:].T * shares).T)
        return np.concatenate([self._field.flow(theta, x[:size]), own], axis=1)

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        return self._field.derived(theta)
