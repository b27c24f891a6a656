"""Draws of the entries that a field gains when it reaches to new periods or groups."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.fields.base import Field
from geovary.sparse import Analysis


def draw_new(field: Field, new: Array, thetas: Array, x: Array, rng: np.random.Generator) -> None:
    """Fills the `new` rows of x (size, K), which hold 0, from the prior given the other rows and thetas (K, k)."""
    rows = [sparse.csr_array(matrix)[new] for matrix in field.matrices]
    blocks = [matrix[:, new] for matrix in rows]
    constraints = sparse.csr_array(field.constraints)
    constraints = constraints[np.flatnonzero(np.diff(constraints[:, new].indptr))]
    if constraints[:, new].nnz != constraints.nnz:
        raise NotImplementedError("An extension must leave the constraints on the old entries as they were.")
    analysis = Analysis(sum(map(abs, blocks[1:]), abs(blocks[0])), constraints[:, new])
    values, stacked = np.array([analysis.scatter(block) for block in blocks]), sparse.vstack(rows, "csr")
    starts = np.flatnonzero(np.r_[True, (np.diff(thetas, axis=0) != 0).any(axis=1)])
    for start, stop in zip(starts, [*starts[1:], len(thetas)], strict=True):
        weights = field.weights(thetas[start])[0]
        factor = analysis.factor(weights @ values)
        pull = (weights @ (stacked @ x[:, start:stop]).reshape(len(weights), -1)).reshape(len(new), -1)
        x[new, start:stop] = factor.colour(rng.standard_normal(pull.shape)) - factor.solve(pull)
