"""The coefficients of a distributed lag, and the weight that each has in a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.formula.encoding.entries import Block, Entries, assemble
from geovary.formula.encoding.frame import Frame, Schema
from geovary.formula.parsing.lag_calls import read_lag
from geovary.formula.parsing.syntax import Node
from geovary.terms.axes import Axis
from geovary.terms.spline_basis import Spline
from geovary.weighted import quantiles


def basis_at(spline: Spline, x: Array) -> Sparse:
    """The spline's basis at each value, (len(x), spline.size)."""
    basis = assemble([Block(spline.at(x))], (len(x), spline.size))
    basis.eliminate_zeros()
    return basis


@dataclass(frozen=True, eq=False)
class LagBasis(Axis):
    """How the effect at each lag departs from an equal share of the summed slope, which is a fixed effect.

    window: the covariate's mean over the lags. along: the spline over the lags.
    across: for a curved effect, the spline over the covariate. Its coefficients run slowest.
    values: the covariate at each lag, (rows, lags), in the fitted rows that have a response.
    weights: how many times each of those rows counts.
    """

    window: Node
    along: Spline
    across: Spline | None
    values: Array
    weights: Array
    name: str = ""

    @property
    def covariate(self) -> str:
        return self.window.label

    @cached_property
    def lags(self) -> Array:
        return np.array(read_lag(self.window).periods)

    @cached_property
    def shares(self) -> Array:
        """The share of each of `values` in their distribution, in the order of `ravel`."""
        return np.repeat(self.weights, len(self.lags)) / (self.weights.sum() * len(self.lags))

    @cached_property
    def mean(self) -> float:
        return float(self.shares @ self.values.ravel())

    @cached_property
    def spread(self) -> float:
        return float(np.sqrt(self.shares @ (self.values.ravel() - self.mean) ** 2))

    def quantiles(self, *shares: float) -> Array:
        return quantiles(self.values.ravel(), list(shares), np.repeat(self.weights, len(self.lags)))

    @cached_property
    def by_lag(self) -> Array:
        """The spline over the lags at each of them, (lags, along.size)."""
        return basis_at(self.along, self.lags.astype(float)).toarray()

    @property
    def width(self) -> int:
        return self.along.size * (1 if self.across is None else self.across.degree + 1)

    def size(self, schema: Schema) -> int:
        return self.along.size * (1 if self.across is None else self.across.size)

    def entries(self, frame: Frame) -> Entries:
        if self not in frame.cache:
            frame.finite(self.window)
            frame.cache[self] = Entries.of(self.rows(frame.window(self.window)))
        return frame.cache[self]

    def rows(self, values: Array) -> Sparse:
        """The weight of each coefficient in rows that have these values of the covariate, (rows, lags)."""
        if self.across is None:
            departures = (values - values.mean(axis=1, keepdims=True)) / self.spread
            return sparse.csr_array(departures @ self.by_lag)
        across = self.across
        stacked = sparse.hstack([basis_at(across, column) for column in values.T], format="csr")
        # From (lag, coefficient across) to (coefficient across, coefficient along).
        spread = np.einsum("lk,ij->lijk", self.by_lag, np.eye(across.size))
        return sparse.csr_array(stacked @ sparse.csr_array(spread.reshape(stacked.shape[1], -1)))

    def departures(self, weights: Array, x: Array, reference: float) -> Array:
        """The weight of each coefficient in sums over the lags of the departures at x, less those at `reference`.

        Args:
            weights: (rows, lags), how much each lag counts in each row's sum.
            x: (rows,), the covariate's value.
        """
        along = weights @ self.by_lag
        if self.across is None:
            return along * ((x - reference) / self.spread)[:, None]
        across = basis_at(self.across, x).toarray() - basis_at(self.across, np.array([reference])).toarray()
        return (across[:, :, None] * along[:, None, :]).reshape(len(x), -1)
