"""Several linear predictors as rows of one matrix.

A symmetric form in the rows a, b, ... is a weighted sum of the squares of each row and of each pair's sum.
So the kernels, which know only one weight per row, serve any number of predictors.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse


def stacked(matrices: Sequence[Sparse], crossed: bool) -> Sparse:
    blocks = [*matrices, *(a + b for a, b in combinations(matrices, 2) if crossed)]
    matrix = sparse.csr_array(blocks[0]) if len(blocks) == 1 else sparse.vstack(blocks, format="csr")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def row_weights(weight: Array, crossed: bool) -> Array:
    """From W (P, P, n) to one weight for each stacked row."""
    if len(weight) == 1:
        return np.ascontiguousarray(weight[0, 0], float)
    own, crosses = np.einsum("ppn->pn", weight).copy(), list(combinations(range(len(weight)), 2)) * crossed
    for p, q in crosses:
        own[[p, q]] -= weight[p, q]
    return np.concatenate([*own, *(weight[p, q] for p, q in crosses)])


def block_diagonal(weight: Array) -> Sparse:
    """W as a matrix over the stacked rows."""
    count, _, n = weight.shape
    columns = np.tile(np.arange(count * n).reshape(count, n).T.ravel(), count)
    arrays = weight.transpose(0, 2, 1).ravel(), columns, count * np.arange(count * n + 1)
    return sparse.csr_array(arrays, shape=(count * n, count * n))


def unstacked(variances: Array, count: int, crossed: bool) -> Array:
    """From the stacked rows' variances (..., rows) to covariances (..., P, P, n)."""
    if count == 1:
        return variances[..., None, None, :]
    crosses = list(combinations(range(count), 2)) if crossed else []
    blocks = np.split(variances, count + len(crosses), axis=-1)
    covariance = np.zeros((*variances.shape[:-1], count, count, blocks[0].shape[-1]))
    for p in range(count):
        covariance[..., p, p, :] = blocks[p]
    for (p, q), total in zip(crosses, blocks[count:], strict=True):
        covariance[..., p, q, :] = covariance[..., q, p, :] = (total - blocks[p] - blocks[q]) / 2
    return covariance
