"""Fixed effects that are estimated as hyperparameters, as those of a dispersion must be.

At the joint mode of a noise sd and a flexible field, the field fits every row and the sd is 0. So the effects on
the dispersion are integrated or maximised outside the Laplace approximation, like any other variance. They keep
their entries of x, so that every result reads them as it reads other fixed effects. The engine sees those entries
pinned at zero and meeting no data, and `System.whole` fills them in from theta.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from geovary.arrays import Array, Sparse
from geovary.families.likelihood import Likelihood
from geovary.parameters.hyper import Hyper

# The precision of a pinned entry, in the unit of the predictor.
_PIN = 1e14


@dataclass(frozen=True, eq=False)
class Ties:
    """x[columns] = origin + transform @ (the internal values of `hypers`), which are in the model's `family_hypers`."""

    columns: Array
    hypers: tuple[Hyper, ...]
    origin: Array
    transform: Array

    @classmethod
    def joined(cls, each: Sequence[tuple["Ties | None", Array]]) -> "Ties | None":
        """Those of several models, each with the positions that its entries of x have in the whole."""
        found = [(ties, places[ties.columns]) for ties, places in each if ties is not None]
        if not found:
            return None
        return cls(
            np.concatenate([columns for _, columns in found]),
            tuple(hyper for ties, _ in found for hyper in ties.hypers),
            np.concatenate([ties.origin for ties, _ in found]),
            block_diag(*(ties.transform for ties, _ in found)),
        )


class TiedColumns:
    """What ties mean for one model's matrices. `positions` are those of their hyperparameters in theta.

    Attributes:
        precision: that which pins each tied entry of x.
        with_fields: the predictors that have fields as well as tied effects.
        parts, beside: mark the predictors that have a tied effect, and the entries of x that are in those.
    """

    def __init__(self, ties: Ties, matrices: Sequence[Sparse], positions: Array) -> None:
        self.ties, self.positions, self._shape = ties, positions, (len(matrices), matrices[0].shape[0])
        own = [matrix[:, ties.columns] for matrix in matrices]
        self._columns = {p: matrix.toarray() for p, matrix in enumerate(own) if matrix.nnz}
        self._slopes = {p: (columns @ ties.transform).T.copy() for p, columns in self._columns.items()}
        self.precision = _PIN * np.max([np.abs(c).max(axis=0) ** 2 for c in self._columns.values()], axis=0)
        self.parts = np.isin(np.arange(len(matrices)), list(self._columns))
        self.beside = np.zeros(matrices[0].shape[1], bool)
        for p in self._columns:
            self.beside[matrices[p].indices] = True
        # A predictor with tied effects alone is a constant to the engine.
        self._constant = [p for p in self._columns if own[p].nnz == matrices[p].nnz]
        self.with_fields = [p for p in self._columns if p not in self._constant]

    def cleared(self, matrix: Sparse) -> Sparse:
        """The matrix with no entries in the tied columns."""
        matrix = sparse.csr_array(matrix, copy=True)
        kept = ~np.isin(matrix.indices, self.ties.columns)
        starts = np.append(0, np.cumsum(kept))[matrix.indptr].astype(matrix.indptr.dtype)
        return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)

    def values(self, theta: Array) -> Array:
        """The tied entries of x, (q, ...), from theta (d, ...)."""
        return (self.ties.origin + np.tensordot(self.ties.transform, theta[self.positions], 1).T).T

    def filled(self, x: Array, theta: Array) -> Array:
        x = x.copy()
        x[self.ties.columns] = self.values(theta)
        return x

    def shift(self, theta: Array) -> Array:
        """What the tied effects add to the predictors, (P, n)."""
        shift = np.zeros(self._shape)
        for p, columns in self._columns.items():
            shift[p] = columns @ self.values(theta)
        return shift

    def likelihood(self, inner: Likelihood, theta: Array) -> Likelihood:
        """The likelihood as a function of the predictors without the tied effects."""
        return _Shifted(inner, self.shift(theta), self.positions, self._slopes, self._constant)


class _Shifted(Likelihood):
    def __init__(
        self, inner: Likelihood, shift: Array, positions: Array, slopes: dict[int, Array], constant: list[int]
    ) -> None:
        self.inner, self.shift, self.positions, self.slopes = inner, shift, positions, slopes
        self.moving = ~np.isin(np.arange(len(shift)), constant)

    def _whole(self, eta: Array) -> Array:
        return eta + self.shift.reshape(len(eta), *(1,) * (eta.ndim - 2), -1)

    def _masked(self, terms: list[Array], lead: int) -> list[Array]:
        """Without the derivatives in a constant predictor, which would only make W indefinite."""
        if self.moving.all():
            return terms
        terms = [np.array(term) for term in terms]
        for order, term in enumerate(terms):
            for axis in range(lead, lead + order):
                np.moveaxis(term, axis, 0)[~self.moving] = 0.0
        return terms

    def _orders(self, eta: Array, order: int) -> list[Array]:
        return self._masked(self.inner._orders(self._whole(eta), order), 0)

    def _mixed(self, eta: Array) -> list[Array]:
        eta = self._whole(eta)
        mixed, orders = [np.array(term) for term in self.inner._mixed(eta)], self.inner._orders(eta, 3)
        for term, higher in zip(mixed, orders[1:], strict=True):
            for p, slopes in self.slopes.items():
                term[self.positions] += slopes.reshape(len(slopes), *(1,) * (term.ndim - 2), -1) * higher[p]
        return self._masked(mixed, 1)

    def scores(self, eta: Array) -> Array:
        eta = self._whole(eta)
        scores, gradient = np.array(self.inner.scores(eta)), self.inner._orders(eta, 1)[1]
        for p, slopes in self.slopes.items():
            scores[self.positions] += slopes.reshape(len(slopes), *(1,) * (eta.ndim - 2), -1) * gradient[p]
        return scores
