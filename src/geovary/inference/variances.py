"""The variance of each row of a matrix times x, by the cheapest route that is exact."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.inference.component import Component
from geovary.inference.memory import affordable_threads
from geovary.inference.system import System
from geovary.sparse import Analysis, Factor, Gram, threads
from geovary.sparse.patterns import pairs_pattern

_VALUES_AT_ONCE = 1 << 22


def row_variances(system: System, components: Sequence[Component], matrix: Sparse) -> Array:
    """(components, rows).

    Most rows need only covariances that the fit has stored. A few others take a solve each.
    Many others take one more factorisation, on a pattern widened to hold them.
    """
    analysis, most = system.analysis, affordable_threads(system.analysis)
    variances = np.zeros((len(components), matrix.shape[0]))
    lengths = np.diff(matrix.indptr).astype(float)
    solving = lengths**2 > max(analysis.factor_bytes / 32, 2000)
    short = np.flatnonzero(~solving)
    gram = Gram(matrix[short] if solving.any() else matrix, analysis)
    if gram.covered.any():
        variances[:, short] = spread(
            lambda component: gram.quadratic(component.inverse), components, lengths.sum()
        )
    left = short[~gram.covered]

    per_solve = analysis.factor_bytes / 2 + 100 * system.size
    if len(left) * per_solve > 4 * analysis.operations + 1e8 / len(components):
        wide = Analysis(analysis.pattern() + pairs_pattern(matrix[left]), system.pieces.constraints)
        if len(left) * per_solve > 3 * wide.operations:
            held, rows, columns = analysis.entries()
            places, wide_gram = wide.positions(rows, columns), Gram(matrix[left], wide)

            def widened(component: Component) -> Array:
                values = np.zeros(wide.n_entries)
                values[places] = component.hessian(system)[held]
                return wide_gram.quadratic(wide.factor(values, overwrite=True).inverse())

            variances[:, left] = threads.each(widened, components, affordable_threads(wide))
            left = left[:0]
    solving[left] = True
    if solving.any():
        rest = matrix[solving]
        variances[:, solving] = threads.each(lambda c: _by_solves(c.factored(system), rest), components, most)
    return np.maximum(variances, 0, out=variances)


def spread(
    function: Callable[[Component], Array], components: Sequence[Component], work: float
) -> list[Array]:
    return threads.each(function, components, None if work > 2e4 else 1)


def solved_blocks(factor: Factor, matrix: Sparse, height: int = 0) -> Iterator[tuple[Array, Array]]:
    """B' and S B' for consecutive blocks of rows B, sized so that neither they nor `height` rows of them are large."""
    step = max(1, min(256, _VALUES_AT_ONCE // max(matrix.shape[1], height, 1)))
    for low in range(0, matrix.shape[0], step):
        block = (matrix if step >= matrix.shape[0] else matrix[low : low + step]).toarray().T
        yield block, factor.solve(block)


def _by_solves(factor: Factor, matrix: Sparse) -> Array:
    return np.concatenate([np.einsum("ij,ij->j", *pair) for pair in solved_blocks(factor, matrix)])
