"""The skewness that the likelihood gives a linear combination b'x.

To first order its third cumulant is -sum over rows i of (dW_i / d eta) cov(eta_i, b'x)^3.
The cubes fall off fast, so a large model sums only over the rows that share a node with b.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.inference.laplace.component import Component
from geovary.inference.laplace.system import System
from geovary.inference.laplace.variances import solved_blocks
from geovary.sparse import Factor
from geovary.sparse.kernel import Floats, Ints, summing_kernel

_SMALL = 150_000
_MOST_NEIGHBOURS = 120
_LONGEST_LOCAL = 60
# A large model leaves out of the whole sum the rows that together can add no more skewness than this.
_SLIGHT = 0.05
# More rows than a few get the whole sum only if that visits few enough stored entries.
_FEW, _AFFORDABLE = 500, 1e9
# Past this a first-order figure says little, and a milder one is nearer to the truth.
_LIMIT = 0.9
# For far more rows than x has entries, its whole covariance is found first, if it holds no more numbers than this.
_LARGEST_COVARIANCE, _COLUMNS = 1 << 23, 128


def skewness(system: System, centre: Component, third: Array, matrix: Sparse, variances: Array) -> Array:
    """For each row of the matrix, whose variances are given. `third` is dW / d eta for each of the model's rows."""
    cumulant, exact = np.zeros(matrix.shape[0]), np.ones(matrix.shape[0], bool)
    sources, telling = system.matrix, np.arange(len(third))
    if system.analysis.factor_bytes / 8 + system.matrix.nnz > _SMALL:
        assert centre.leverage is not None
        weight, variance = (np.einsum("ppn->pn", stack).ravel() for stack in (centre.weight, centre.leverage))
        telling = np.flatnonzero(np.abs(third) * np.sqrt(np.abs(variance)) > _SLIGHT * np.abs(weight))
        sources = sources[telling]
        exact = (abs(matrix) @ _local(system) == 0) | (np.diff(matrix.indptr) > _LONGEST_LOCAL)
        work = exact.sum() * (system.analysis.factor_bytes / 8 + sources.nnz)
        exact &= len(telling) > 0 and (exact.sum() <= _FEW or work < _AFFORDABLE)
        if not exact.all():
            cumulant[~exact] = -nearby_sums(
                system, centre, matrix[~exact] if exact.any() else matrix, [third]
            )[0]
    if exact.any():
        blocks = _covariances(centre.factored(system), matrix if exact.all() else matrix[exact])
        cumulant[exact] = -np.concatenate([whole_sums(sources, b, [third[telling]])[0] for b in blocks])
    return _LIMIT * np.tanh(cumulant / np.maximum(variances, 1e-200) ** 1.5 / _LIMIT)


def _covariances(factor: Factor, matrix: Sparse) -> Iterator[Array]:
    """The covariances of x with a few rows of the matrix at a time, a column for each."""
    count, size = matrix.shape
    if count < 2 * size or size * size > _LARGEST_COVARIANCE:
        return solved_blocks(factor, matrix)
    whole = factor.solve(np.eye(size))
    return ((matrix[low : low + _COLUMNS] @ whole).T for low in range(0, count, _COLUMNS))


@summing_kernel
def _power_sums(
    starts: Ints, nodes: Ints, entries: Floats, covariances: Floats, width: int, weights: Floats
) -> Array:
    count = len(starts) - 1
    sums, shared = np.zeros((2, width)), np.empty(width)
    for row in range(count):
        third, fourth = weights[row], weights[count + row] if len(weights) > count else 0.0
        if third == 0 and fourth == 0:
            continue
        shared[:] = 0.0
        for place in range(starts[row], starts[row + 1]):
            entry, own = entries[place], covariances[nodes[place] * width :]
            for j in range(width):
                shared[j] += entry * own[j]
        for j in range(width):
            cube = shared[j] * shared[j] * shared[j]
            sums[0, j] += third * cube
            sums[1, j] += fourth * cube * shared[j]
    return sums


def whole_sums(rows: Sparse, covariances: Array, derivatives: Sequence[Array]) -> Array:
    """Over all these rows, the sums of derivatives[k] times (row @ covariances)^(3 + k), for k up to 1."""
    starts, nodes = (np.asarray(index, np.int64) for index in (rows.indptr, rows.indices))
    weights = np.concatenate(derivatives)
    sums = _power_sums(starts, nodes, rows.data, covariances.ravel(), covariances.shape[1], weights)
    return sums[: len(derivatives)]


def _local(system: System) -> Array:
    """Marks the nodes that few rows share."""
    return ~system.dense & (np.bincount(system.matrix.indices, minlength=system.size) <= _MOST_NEIGHBOURS)


def nearby_sums(system: System, centre: Component, matrix: Sparse, derivatives: Sequence[Array]) -> Array:
    """Over the model's rows near each row of the matrix, the sums of derivatives[k] times the covariance^(3 + k)."""
    rows, local = system.matrix, _local(system)
    by_node = sparse.csr_array((local[rows.indices] * 1.0, rows.indices, rows.indptr), rows.shape).T.tocsr()
    by_node.eliminate_zeros()
    sums = np.zeros((len(derivatives), matrix.shape[0]))
    for low in range(0, matrix.shape[0], 50_000):
        block = matrix[low : low + 50_000]
        near = abs(block) @ by_node
        asked = np.repeat(np.arange(near.shape[0]), np.diff(near.indptr))
        shared = np.nan_to_num(system.analysis.bilinear(centre.inverse, block, asked, rows, near.indices))
        powers = shared * shared
        for k, values in enumerate(derivatives):
            powers *= shared
            sums[k, low : low + 50_000] = np.bincount(asked, values[near.indices] * powers, near.shape[0])
    return sums
