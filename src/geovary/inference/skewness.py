"""The skewness that the likelihood gives a linear combination b'x.

To first order its third cumulant is -sum over rows i of (dW_i / d eta) cov(eta_i, b'x)^3.
The cubes fall off fast, so a large model sums only over the rows that share a node with b.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.inference.component import Component
from geovary.inference.system import System
from geovary.inference.variances import solved_blocks

_SMALL = 150_000
_MOST_NEIGHBOURS = 120
_LONGEST_LOCAL = 60
# Past this a first-order figure says little, and a milder one is nearer to the truth.
_LIMIT = 0.9


def skewness(system: System, centre: Component, third: Array, matrix: Sparse, variances: Array) -> Array:
    """The route depends on the model and on the row alone, so a row has one answer whatever is asked with it."""
    cumulant, exact = np.zeros(matrix.shape[0]), np.ones(matrix.shape[0], bool)
    if system.analysis.factor_bytes / 8 + system.matrix.nnz > _SMALL:
        exact = (abs(matrix) @ ~system.dense == 0) | (np.diff(matrix.indptr) > _LONGEST_LOCAL)
        if exact.sum() > 500:
            exact[:] = False
        if not exact.all():
            cumulant[~exact] = -nearby_sums(
                system, centre, matrix[~exact] if exact.any() else matrix, [third]
            )[0]
    if exact.any():
        blocks = solved_blocks(centre.factored(system), matrix if exact.all() else matrix[exact], len(third))
        shared = (system.matrix @ solved for _, solved in blocks)
        cumulant[exact] = np.concatenate([-third @ (c * c * c) for c in shared])
    return _LIMIT * np.tanh(cumulant / np.maximum(variances, 1e-200) ** 1.5 / _LIMIT)


def nearby_sums(system: System, centre: Component, matrix: Sparse, derivatives: Sequence[Array]) -> Array:
    """Over the model's rows near each row of the matrix, the sums of derivatives[k] times the covariance^(3 + k)."""
    rows, local = system.matrix, ~system.dense
    by_node = sparse.csr_array((local[rows.indices] * 1.0, rows.indices, rows.indptr), rows.shape).T.tocsr()
    by_node.eliminate_zeros()
    # A node that many rows inform is nearly normal.
    by_node.data[np.repeat(np.diff(by_node.indptr) > _MOST_NEIGHBOURS, np.diff(by_node.indptr))] = 0
    by_node.eliminate_zeros()
    sums = np.zeros((len(derivatives), matrix.shape[0]))
    for low in range(0, matrix.shape[0], 50_000):
        block = matrix[low : low + 50_000]
        near = abs(block) @ by_node
        asked = np.repeat(np.arange(near.shape[0]), np.diff(near.indptr))
        shared = np.nan_to_num(system.analysis.bilinear(centre.inverse, block, asked, rows, near.indices))
        for k, values in enumerate(derivatives):
            sums[k, low : low + 50_000] = np.bincount(
                asked, values[near.indices] * shared ** (3 + k), near.shape[0]
            )
    return sums
