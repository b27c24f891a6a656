"""The order in which unknowns and constraints are eliminated.

H may be singular off the constrained space, so one node of each constraint, its pin, waits until the constraint
has been applied. Every pivot then has a known sign, positive for a node and negative for a constraint, and the
bordered matrix [[H, C'], [C, 0]] has a signed Cholesky factor with no pivoting and no jitter.
"""

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.sparse.dissection import nested_dissection

_FREE, _CONSTRAINT, _PIN, _DENSE = 0, 1, 2, 3


def elimination_order(pattern: Sparse, constraints: Sparse) -> Array:
    """A permutation of the n nodes followed by the m constraints."""
    n, starts = pattern.shape[0], constraints.indptr[:-1]
    dense = dense_nodes(pattern)
    stage = np.concatenate([_FREE + _DENSE * dense, np.full(len(starts), _CONSTRAINT)])
    if len(starts):
        owner = np.repeat(np.arange(len(starts)), np.diff(constraints.indptr))
        pins = constraints.indices[np.lexsort((-np.abs(constraints.data), owner))[starts]]
        late = _DENSE * np.maximum.reduceat(dense[constraints.indices], starts)
        stage[n:] += late
        stage[pins] = _PIN + late
    order = np.argsort(stage, kind="stable")
    free = order[: np.count_nonzero(stage == _FREE)]
    free[:] = free[_dissect(pattern, free)]
    return order


def dense_nodes(pattern: Sparse) -> Array:
    """Nodes, such as fixed effects, that meet so many others that they belong last."""
    degree = np.diff(pattern.indptr)
    return degree > max(5 * np.median(degree), 2 * np.sqrt(len(degree)), 30) if len(degree) else degree > 0


def _dissect(pattern: Sparse, nodes: Array) -> Array:
    place = np.full(pattern.shape[0], -1)
    place[nodes] = np.arange(len(nodes))
    rows, columns = np.repeat(place, np.diff(pattern.indptr)), place[pattern.indices]
    edges = (rows >= 0) & (columns >= 0) & (rows != columns)
    if not edges.any():
        return np.arange(len(nodes))
    starts = np.concatenate([[0], np.cumsum(np.bincount(rows[edges], minlength=len(nodes)))])
    return nested_dissection(starts, columns[edges])
