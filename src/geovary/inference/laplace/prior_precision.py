"""The prior precision of the whole latent vector, Q(theta) = sum over j of w_j(theta) M_j."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geovary.arrays import Array, Sparse
from geovary.fields.base import Field
from geovary.fields.composite.combine import ScaledConstants
from geovary.sparse import Analysis
from geovary.sparse.patterns import coordinates
from geovary.sparse.tree import running_total

_LARGE_COPY = 200


class Pieces:
    """The matrices M_j, placed in the latent vector. The first is the fixed effects' own precision.

    mean: the prior mean of the latent vector, which only a fixed effect can have; None if it is zero.
    """

    def __init__(
        self,
        fixed_precision: Array,
        fields: Sequence[Field],
        hyper_indices: Sequence[Array],
        fixed_mean: Array | None = None,
    ) -> None:
        self.fields = list(zip(fields, hyper_indices, strict=True))
        self.starts = running_total(np.array([len(fixed_precision), *(field.size for field in fields)]))
        self.size = int(self.starts[-1])
        self.mean = None
        if fixed_mean is not None and fixed_mean.any():
            self.mean = np.pad(fixed_mean, (0, self.size - len(fixed_mean)))
        self.first_piece = running_total(np.array([1, *(len(field.matrices) for field in fields)]))
        self._plain = plain = ScaledConstants(fields)
        self._plain_sds = np.array([hyper_indices[k][0] for k in plain.members], np.intp)
        self._plain_pieces, ends = self.first_piece[1:][plain.members], self.first_piece.tolist()
        self._others = [
            (*self.fields[k], slice(ends[k + 1], ends[k + 2]))
            for k in range(len(fields))
            if k not in plain.members
        ]
        fixed = np.arange(len(fixed_precision))
        parts = [
            (fixed, fixed, fixed_precision),
            *(coordinates(m) for field in fields for m in field.matrices),
        ]
        counts = np.diff(self.first_piece)
        shifts, sizes = np.repeat(self.starts[:-1], counts), np.repeat(np.diff(self.starts), counts)
        piece = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        rows, columns, self._values = (np.concatenate(part) for part in zip(*parts, strict=True))
        self._piece, self.rows, self.columns = piece, rows + shifts[piece], columns + shifts[piece]

        # One product with the M_j stacked gives every M_j x.
        self._stack_start = running_total(sizes)
        shape = self._stack_start[-1], self.size
        self._stack = sparse.csr_array((self._values, (rows + self._stack_start[piece], self.columns)), shape)
        self._owner = np.repeat(np.arange(len(parts)), sizes)
        self._target = np.arange(shape[0]) + (shifts - self._stack_start[:-1])[self._owner]
        arrays = np.empty(shape[0]), self._target, self._stack_start
        self._products = sparse.csc_array(arrays, (self.size, len(parts)))

        on = self.rows == self.columns
        starts = running_total(np.bincount(piece[on], minlength=len(parts)))
        # Row j is the diagonal of M_j.
        self.diagonals = sparse.csr_array((self._values[on], self.rows[on], starts), (len(parts), self.size))

        self.constraints = self._constraints()
        self.rank = int(np.count_nonzero(fixed_precision)) + sum(field.rank for field in fields)
        self._fixed_log_determinant = float(np.log(fixed_precision[fixed_precision > 0]).sum())

    def _constraints(self) -> Sparse:
        blocks = [field.constraints.tocsr() for field, _ in self.fields]
        lengths = np.concatenate([np.zeros(0, int), *(np.diff(block.indptr) for block in blocks)])
        columns = [block.indices + start for block, start in zip(blocks, self.starts[1:], strict=False)]
        data = np.concatenate([np.zeros(0), *(block.data for block in blocks)])
        arrays = data, np.concatenate([np.zeros(0, int), *columns]), running_total(lengths)
        return sparse.csr_array(arrays, shape=(len(lengths), self.size))

    def hubs(self, *matrices: Sparse) -> Array | None:
        """The entries of x through which these rows tie together a field's independent copies, such as its years.

        None unless some field is three or more large copies.
        """
        shared = np.ones(self.size, bool)
        for (field, _), start in zip(self.fields, self.starts[1:], strict=False):
            if field.size >= 3 * _LARGE_COPY:
                parts = connected_components(sum(map(abs, field.matrices)), directed=False)[1]
                copies = np.count_nonzero(np.bincount(parts) > 1)  # a mesh's edge terms stand alone
                shared[start : start + field.size] = not 3 <= copies <= field.size / _LARGE_COPY
        if shared.all():
            return None
        return shared & (sum(np.bincount(matrix.indices, minlength=self.size) for matrix in matrices) > 0)

    def on_pattern(self, analysis: Analysis) -> Sparse:
        """(entries, pieces): each M_j as a vector of stored entries."""
        lower = self.rows >= self.columns
        starts = running_total(np.bincount(self._piece[lower], minlength=self.first_piece[-1]))
        found = analysis.positions(self.rows[lower], self.columns[lower])
        return sparse.csc_array((self._values[lower], found, starts), (analysis.n_entries, len(starts) - 1))

    def at(self, theta: Array) -> "PriorPrecision":
        weights, slopes = np.ones(self.first_piece[-1]), np.zeros((len(theta), self.first_piece[-1]))
        plain, log_determinant = self._plain.at(theta[self._plain_sds])
        weights[self._plain_pieces], slopes[self._plain_sds, self._plain_pieces] = plain, -2 * plain
        for field, indices, span in self._others:
            own = theta[indices]
            weights[span], slopes[indices, span] = field.weights(own)
            log_determinant += field.log_determinant(own)
        return PriorPrecision(self, theta, weights, slopes, log_determinant + self._fixed_log_determinant)

    def log_determinant_gradient(self, theta: Array) -> Array:
        gradient = np.bincount(self._plain_sds, -2 * self._plain.ranks, len(theta)).astype(float)
        for field, indices, _ in self._others:
            gradient[indices] += field.log_determinant_gradient(theta[indices])
        return gradient

    def forms(self, x: Array, y: Array) -> Array:
        """y' M_j x for each j."""
        return np.bincount(self._owner, (self._stack @ x) * y[self._target], self.first_piece[-1])

    def product(self, weights: Array, x: Array) -> Array:
        """The sum of weights[j] M_j x."""
        return np.bincount(self._target, (self._stack @ x) * weights[self._owner], self.size)

    def products(self, x: Array) -> Sparse:
        """M_j x in column j."""
        products = copy(self._products)  # far quicker than building it again
        products.data = self._stack @ x
        return products


@dataclass(frozen=True, eq=False)
class PriorPrecision:
    """Q at one theta. slopes: (d, pieces), the derivatives of the weights."""

    pieces: Pieces
    theta: Array
    weights: Array
    slopes: Array
    log_determinant: float

    def times(self, x: Array) -> Array:
        """Q (x - mean): the gradient of minus the log prior."""
        return self.pieces.product(self.weights, self.centred(x))

    def centred(self, x: Array) -> Array:
        return x if self.pieces.mean is None else x - self.pieces.mean

    def log_determinant_gradient(self) -> Array:
        return self.pieces.log_determinant_gradient(self.theta)

    def flow(self, x: Array) -> Array:
        """-Q^-1 dQ x for each hyperparameter, (d, size)."""
        flow, ends = np.zeros((len(self.theta), len(x))), self.pieces.starts.tolist()
        for (field, indices), low, high in zip(self.pieces.fields, ends[1:], ends[2:], strict=False):
            flow[indices, low:high] = field.flow(self.theta[indices], x[low:high])
        return flow
