"""Which unpenalised columns the data cannot tell apart, or cannot keep finite."""

import numpy as np
from scipy.linalg import solve_triangular

from geovary.arrays import Array, Sparse

# A column counts as dependent when earlier ones leave less than this share of its squared length.
_TOLERANCE = 1e-11
_SAMPLE = 5_000


def _gram(matrix: Sparse | Array) -> Array:
    gram = matrix.T @ matrix
    return gram if isinstance(gram, np.ndarray) else gram.toarray()


def compact(matrix: Sparse) -> Sparse | Array:
    """Dense where that is faster."""
    rows, columns = matrix.shape
    return matrix.toarray() if rows * columns <= max(4 * matrix.nnz, 100_000) else matrix


def dependent_columns(matrix: Sparse | Array) -> dict[int, Array]:
    """For each column that those before it reproduce, a vector v with matrix @ v = 0 and v[column] = 1."""
    gram = _gram(matrix)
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


def separating_columns(matrix: Sparse | Array, sides: Array) -> Array:
    """The columns of a direction in which the likelihood rises for ever; empty if there is none.

    sides: +1 for a row that is fitted better the larger its predictor is, -1 the smaller, and 0 for the others.
    The matrix has full rank.
    """
    none = np.zeros(0, np.intp)
    if not sides.any() or not matrix.shape[1]:
        return none
    if len(sides) > 4 * _SAMPLE:
        # More rows can only undo a separation.
        some = np.arange(0, len(sides), len(sides) // _SAMPLE)
        if not dependent_columns(matrix[some]) and not len(separating_columns(matrix[some], sides[some])):
            return none
    bounded = np.flatnonzero(sides)
    edge, free = matrix[bounded], np.eye(matrix.shape[1])
    if len(bounded) < len(sides):
        directions = dependent_columns(matrix[np.flatnonzero(sides == 0)])
        if not directions:
            return none
        free = np.array(list(directions.values())).T
    step = _last_step(edge, None if len(bounded) == len(sides) else free, sides[bounded])
    if step is None:
        return none
    size = abs(step) * np.sqrt(np.diag(_gram(matrix)))
    return np.flatnonzero(size > 0.01 * size.max())


def _last_step(matrix: Sparse | Array, free: Array | None, sides: Array) -> Array | None:
    """Newton's method for a logistic regression within the `free` directions; None if it converges."""
    margins = np.zeros(len(sides))
    for _ in range(60):
        miss = 1 / (1 + np.exp(np.minimum(margins, 300)))
        gradient, hessian = matrix.T @ (sides * miss), _gram(matrix * np.sqrt(miss * (1 - miss))[:, None])
        if free is not None:
            gradient, hessian = gradient @ free, free.T @ hessian @ free
        scale = np.sqrt(np.diag(hessian)) + 1e-150
        step = (
            np.linalg.solve(hessian / np.outer(scale, scale) + 1e-12 * np.eye(len(scale)), gradient / scale)
            / scale
        )
        step = step if free is None else free @ step
        change = sides * (matrix @ step)
        if abs(change).max() < 1e-3:
            return None
        if change.min() > -1e-6 * change.max():
            return step
        before, length = np.logaddexp(0, -margins).sum(), 1.0
        while length > 1e-6 and np.logaddexp(0, -margins - length * change).sum() > before:
            length /= 2
        margins += length * change
    return step
