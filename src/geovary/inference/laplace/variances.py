"""The variance of each row of a matrix times x, by the cheapest route that is exact."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.inference.laplace.component import Component
from geovary.inference.laplace.system import System
from geovary.inference.memory import affordable_threads
from geovary.sparse import Analysis, Factor, Gram, threads
from geovary.sparse.patterns import pairs_pattern

_VALUES_AT_ONCE = 1 << 22
_KEPT_BYTES = 300e6
# Measured costs, in the units in which those of the solves are counted.
_FACTOR_AND_INVERSE, _ANY_ANALYSIS, _EACH_PAIR, _EACH_NEW_ENTRY = 3, 4e8, 1e3, 2.5e4


class Variances:
    """Most rows need only covariances that the fit has stored. A few others take a solve each.

    Many others take one more factorisation, on a pattern widened to hold them, which is kept if it is small.
    """

    def __init__(self, system: System, components: Sequence[Component]) -> None:
        self._system, self._components = system, components
        self._stored = system.analysis, [component.inverse for component in components]

    def of(self, matrix: Sparse) -> Array:
        """(components, rows)"""
        if not len(alone := self._alone):
            return self._of_linked(matrix)
        linked, places = matrix.copy(), self._system.analysis.positions(alone, alone)
        linked.data[np.isin(linked.indices, alone, kind="table")] = 0
        linked.eliminate_zeros()
        own = np.array([component.inverse[places] for component in self._components])
        return self._of_linked(linked) + (matrix[:, alone].power(2) @ own.T).T

    @cached_property
    def _alone(self) -> Array:
        """The entries of x that neither a row nor the prior ties to any other. They need no wider pattern."""
        system, pieces = self._system, self._system.pieces
        tied = system.matrix.indices, pieces.rows[pieces.rows != pieces.columns], pieces.constraints.indices
        return np.flatnonzero(np.bincount(np.concatenate(tied), minlength=system.size) == 0)

    def _of_linked(self, matrix: Sparse) -> Array:
        system, components, (analysis, inverses) = self._system, self._components, self._stored
        variances = np.zeros((len(components), matrix.shape[0]))
        lengths = np.diff(matrix.indptr).astype(float)
        solving = lengths**2 > max(system.analysis.factor_bytes / 32, 2000)
        short = np.flatnonzero(~solving)
        gram = Gram(matrix[short] if solving.any() else matrix, analysis)
        if gram.covered.any():
            variances[:, short] = threads.each(gram.quadratic, inverses, None if lengths.sum() > 2e4 else 1)
        left = short[~gram.covered]

        if len(left) and (wide := self._worth_widening(matrix, left, (lengths[left] ** 2).sum())):
            variances[:, left], left = self._widened(wide, matrix[left]), left[:0]
        solving[left] = True
        if solving.any():
            rest, most = matrix[solving], affordable_threads(system.analysis)
            variances[:, solving] = threads.each(
                lambda c: c.factored(system).variances(rest), components, most
            )
        return np.maximum(variances, 0, out=variances)

    def _worth_widening(self, matrix: Sparse, rows: Array, pairs: float) -> Analysis | None:
        """A pattern that holds the pairs of these rows' entries, unless solving for the rows is quicker.

        Each stage of finding out is taken only if it costs less than the solves.
        """
        system, analysis, count = self._system, self._stored[0], len(self._components)
        solves = len(rows) * (system.analysis.factor_bytes / 2 + 100 * system.size)
        spare = count * (solves - _FACTOR_AND_INVERSE * analysis.operations)
        if spare < _ANY_ANALYSIS + _EACH_PAIR * pairs:
            return None
        matrix = matrix[rows]
        pattern = (held := analysis.pattern()) + pairs_pattern(matrix)
        if spare < _EACH_NEW_ENTRY * (pattern.nnz - held.nnz):
            return None
        hubs = system.pieces.hubs(system.matrix, matrix)
        wide = Analysis(pattern, system.pieces.constraints, hubs, uses=count)
        return wide if solves > _FACTOR_AND_INVERSE * wide.operations else None

    def _widened(self, wide: Analysis, matrix: Sparse) -> list[Array]:
        held, rows, columns = self._system.analysis.entries()
        places, gram = wide.positions(rows, columns), Gram(matrix, wide)
        keep = 8 * wide.n_entries * len(self._components) < _KEPT_BYTES

        def one(component: Component) -> tuple[Array, Array]:
            values = np.zeros(wide.n_entries)
            values[places] = component.hessian(self._system)[held]
            inverse = wide.factor(values, overwrite=True).inverse()
            return gram.quadratic(inverse), inverse if keep else inverse[:0].copy()

        variances, inverses = zip(*threads.each(one, self._components, affordable_threads(wide)), strict=True)
        if keep:
            self._stored = wide, list(inverses)
        return list(variances)


def solved_blocks(factor: Factor, matrix: Sparse, height: int = 0) -> Iterator[Array]:
    """S B' for consecutive blocks of rows B, sized so that neither it nor `height` rows of it are large."""
    step = max(1, min(256, _VALUES_AT_ONCE // max(matrix.shape[1], height, 1)))
    for low in range(0, matrix.shape[0], step):
        yield factor.solve((matrix if step >= matrix.shape[0] else matrix[low : low + step]).T.toarray("C"))
