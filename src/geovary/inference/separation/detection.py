"""Finds the rows that some combination of unpenalised columns fits ever better, without harm to any other row."""

from functools import reduce
from operator import add

import numpy as np
from scipy import linalg, sparse

from geovary.arrays import Array, Sparse
from geovary.fields.structure import block_diagonal, diagonal
from geovary.inference.model import LatentModel
from geovary.inference.numerics.linear_dependence import compact, dependent_columns, gram_of

_SAMPLE = 5_000
# A direction moves its own rows by about 1, so anything smaller than this is rounding error.
_ROUNDING = 1e-6


def unpenalised_basis(model: LatentModel) -> Sparse:
    """(size, q): the fixed effects, then the directions of each field that have a flat prior."""
    blocks = [diagonal(np.ones(model.n_fixed)), *(field.flat for field in model.fields)]  # type: ignore[attr-defined]
    return block_diagonal([block.tocsr() for block in blocks])


def without_rounding(matrix: Sparse | Array, least: float = _ROUNDING) -> Sparse:
    """The matrix without the entries that should have cancelled."""
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.data[np.abs(matrix.data) < least] = 0
    matrix.eliminate_zeros()
    return matrix


def unbounded_directions(model: LatentModel, held: Array | None = None) -> tuple[Sparse, Array]:
    """The directions D, (size, r), and for each predictor and row the side, 1 or -1, to which D takes it, or 0.

    Where the directions belong to levels, each moves the predictor of one level by 1. held: fixed effects to leave out.
    So are those that have a chosen prior, which bounds them under every method.
    """
    sides = model.family.open_sides(model.response)
    nothing = sparse.csr_array((model.size, 0)), np.zeros(sides.shape, np.int8)
    if not sides.any():
        return nothing
    basis = unpenalised_basis(model)
    bounded = np.append(np.flatnonzero(model.chosen_priors.given), [] if held is None else held)
    if len(bounded):
        basis = basis[:, np.setdiff1d(np.arange(basis.shape[1]), bounded)]
    if not basis.shape[1]:
        return nothing
    columns, forms = [matrix @ basis for matrix in model.matrices], model.family.open_forms
    mixed = [
        reduce(
            add,
            (
                part if weight == 1 else weight * part
                for weight, part in zip(form, columns, strict=True)
                if weight
            ),
        )
        for form in forms
    ]
    matrix, sides = compact(sparse.vstack(mixed, format="csr") if mixed[1:] else mixed[0]), sides.ravel()
    bearing = np.flatnonzero(~np.isnan(sides))
    separated = np.zeros(len(sides), bool)
    separated[bearing] = separated_rows(
        matrix[bearing] if len(bearing) < len(sides) else matrix, sides[bearing]
    )
    if not separated.any() and len(bearing) == len(sides):
        return nothing
    null = _null_space(matrix[bearing[~separated[bearing]]])
    if not null.shape[1]:
        return nothing
    candidates = np.flatnonzero(separated | np.isnan(sides))
    moved = sparse.vstack(columns, format="csr")[candidates] @ null
    pivots = _pivots(moved)
    if len(pivots) < null.shape[1]:
        # Some direction moves no row at all: the columns repeat one another, which is not ours to settle.
        return nothing
    coefficients = without_rounding(np.linalg.solve(moved[pivots].T, null.T).T, 1e-12)
    directions = without_rounding(basis @ coefficients, 1e-12)
    return directions, np.where(separated, sides, 0).astype(np.int8).reshape(len(forms), -1)


def _null_space(matrix: Sparse | Array) -> Array:
    return np.reshape(list(dependent_columns(matrix).values()), (-1, matrix.shape[1])).T


def _pivots(moved: Array) -> Array:
    """Independent rows, one for each column. A row that two levels move is not chosen over a row of one level."""
    _, first, counts = np.unique(
        np.round(moved / abs(moved).max(), 9), axis=0, return_index=True, return_counts=True
    )
    # The rows of a level are alike, so the most frequent rows come first; among single rows, the outermost.
    triangle, order = linalg.qr((moved[first] * counts[:, None]).T, mode="r", pivoting=True)
    sizes = np.abs(np.diag(triangle))
    return np.sort(first[order[: np.count_nonzero(sizes > 1e-11 * sizes.max(initial=0))]])


def separated_rows(matrix: Sparse | Array, sides: Array) -> Array:
    """Marks each row that some direction fits better for ever, while it fits no other row worse.

    sides: 1 for a row that is fitted better the larger its predictor is, -1 the smaller, and 0 for the others.
    """
    found = np.zeros(len(sides), bool)
    if not sides.any() or not matrix.shape[1]:
        return found
    if len(sides) > 4 * _SAMPLE:
        # More rows can only undo a separation.
        some = np.arange(0, len(sides), len(sides) // _SAMPLE)
        if not dependent_columns(matrix[some]) and not separated_rows(matrix[some], sides[some]).any():
            return found
    left = np.flatnonzero(sides)
    if len(left) < len(sides):
        free = _null_space(matrix[np.flatnonzero(sides == 0)])
        if not free.shape[1]:
            return found
        scale = (abs(matrix) @ abs(free)).max(axis=0, initial=1e-300)
        matrix = compact(without_rounding(matrix[left] @ sparse.csr_array(free / scale), 1e-9))
    while len(left):
        independent = np.setdiff1d(np.arange(matrix.shape[1]), list(dependent_columns(matrix)))
        if not len(independent):
            break
        matrix = matrix[:, independent] if len(independent) < matrix.shape[1] else matrix
        if (gains := _endless_gains(matrix, sides[left])) is None:
            break
        # Rows that this direction barely moves are tried again, without those that it does.
        gone = gains > 1e-3 * gains.max()
        found[left[gone]], left, matrix = True, left[~gone], matrix[np.flatnonzero(~gone)]
    return found


def _endless_gains(matrix: Sparse | Array, sides: Array) -> Array | None:
    """Each row's gain along a direction that harms none, or None. It is Newton's method for a logistic regression."""
    margins = np.zeros(len(sides))
    for _ in range(100):
        miss = 1 / (1 + np.exp(np.minimum(margins, 300)))
        gradient, hessian = matrix.T @ (sides * miss), gram_of(matrix * np.sqrt(miss * (1 - miss))[:, None])
        scale = np.sqrt(np.diag(hessian)) + 1e-150
        scaled = hessian / np.outer(scale, scale) + 1e-12 * np.eye(len(scale))
        change = sides * (matrix @ (np.linalg.solve(scaled, gradient / scale) / scale))
        if abs(change).max() < 1e-3:
            return None
        if change.min() > -1e-6 * change.max():
            return change
        before, length = np.logaddexp(0, -margins).sum(), 1.0
        while length > 1e-6 and np.logaddexp(0, -margins - length * change).sum() > before:
            length /= 2
        margins += length * change
    return None
