"""Which unpenalised columns the data cannot tell apart."""

import numpy as np
from scipy.linalg import solve_triangular

from geovary.arrays import Array, Sparse

# A column counts as dependent when earlier ones leave less than this share of its squared length.
_TOLERANCE = 1e-11


def gram_of(matrix: Sparse | Array) -> Array:
    gram = matrix.T @ matrix
    return gram if isinstance(gram, np.ndarray) else gram.toarray()


def compact(matrix: Sparse) -> Sparse | Array:
    """Dense where that is faster."""
    rows, columns = matrix.shape
    return matrix.toarray() if rows * columns <= max(4 * matrix.nnz, 100_000) else matrix


def dependent_columns(matrix: Sparse | Array) -> dict[int, Array]:
    """For each column that those before it reproduce, a vector v with matrix @ v = 0 and v[column] = 1."""
    gram = gram_of(matrix)
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    gram = gram / np.outer(lengths, lengths)
    try:
        if (np.diag(np.linalg.cholesky(gram)) ** 2 > _TOLERANCE).all():
            return {}
    except np.linalg.LinAlgError:
        pass
    size = len(gram)
    lower, dependent = np.zeros((size, size)), []
    for j in range(size):
        rest = gram[j:, j] - lower[j:, :j] @ lower[j, :j]
        if rest[0] > _TOLERANCE:
            lower[j:, j] = rest / np.sqrt(rest[0])
        else:
            dependent.append(j)
    kept = np.setdiff1d(np.arange(size), dependent)
    vectors = np.eye(size)[dependent]
    if len(kept) and dependent:
        weights = solve_triangular(lower[np.ix_(kept, kept)].T, lower[np.ix_(np.array(dependent), kept)].T)
        vectors[:, kept] = -np.where(abs(weights) > 1e-6, weights, 0).T
    return {j: vector * lengths[j] / lengths for j, vector in zip(dependent, vectors, strict=True)}
