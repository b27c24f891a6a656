"""The order in which unknowns and constraints are eliminated.

H may be singular off the constrained space, so a constraint follows all its nodes but one, its pin, which waits until
the constraint has been applied. Every pivot then has a known sign, positive for a node and negative for a constraint,
and the bordered matrix [[H, C'], [C, 0]] has a signed Cholesky factor with no pivoting and no jitter.
"""

import math
from collections.abc import Iterator

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.sparse import symbolic
from geovary.sparse.dissection import USES_IN_A_FIT, nested_dissection
from geovary.sparse.patterns import compressed

_FREE, _CONSTRAINT, _PIN = 0, 1, 2


def elimination_order(
    bordered: Sparse, constraints: Sparse, last: Array | None = None, uses: int = USES_IN_A_FIT
) -> Array:
    """A permutation of the n nodes and the m constraints, which follow them in the pattern `bordered`.

    Those marked `last`, by default the densest, come after the others.
    """
    m, n = constraints.shape
    densest = _densest(bordered)
    last = densest if last is None else last
    # The others of `last` stay in the graph, so that minimum degree leaves their neighbours until late.
    free = np.flatnonzero(~(last & densest))
    order, blocks = nested_dissection(*_subgraph(bordered, free), last[free], uses)
    block = np.repeat([n + m + 1, n + m], [n, m])
    block[free[order]] = np.where(last[free[order]], block[free[order]], blocks)
    order = np.concatenate([free[order], np.flatnonzero(last & densest)])
    stage = np.repeat([_FREE, _CONSTRAINT], [n, m])
    if m:
        # Constraints and then pins end the block of their latest node. A sign's change would split its supernode.
        starts, owner = constraints.indptr[:-1], np.repeat(np.arange(m), np.diff(constraints.indptr))
        pins = constraints.indices[np.lexsort((-np.abs(constraints.data), owner))[starts]]
        block[pins] = block[n:] = np.maximum(
            block[n:], np.maximum.reduceat(block[constraints.indices], starts)
        )
        stage[pins] = _PIN
    return order[np.lexsort((stage[order], block[order]))]


def choices_of_last(bordered: Sparse, hubs: Array | None) -> Iterator[Array]:
    """Distinct sets of nodes that may be worth keeping until last, the likeliest first."""
    densest = _densest(bordered)
    if hubs is not None and (hubs & ~densest[: len(hubs)]).any():
        yield densest | np.pad(hubs, (0, len(densest) - len(hubs)))
    yield densest
    if ((dense := dense_nodes(bordered)) != densest).any():
        yield dense


def dense_nodes(pattern: Sparse, roots: float = 2) -> Array:
    """Nodes, such as fixed effects, that meet far more others than is usual, and over `roots` times sqrt(n)."""
    degree = np.diff(pattern.indptr)
    dense = degree > max(roots * math.sqrt(len(degree)), 30)
    return dense & (degree > 5 * np.median(degree)) if dense.any() else dense


def _densest(pattern: Sparse) -> Array:
    return dense_nodes(pattern, 10)


def _subgraph(pattern: Sparse, nodes: Array) -> tuple[Array, Array]:
    """The edges among these nodes, as compressed rows."""
    place = np.full(pattern.shape[0], -1)
    place[nodes] = np.arange(len(nodes))
    starts, indices = np.empty(len(nodes) + 1, np.uint32), np.empty(pattern.nnz, np.uint32)
    symbolic.subgraph(*compressed(pattern), place, starts, indices)
    return starts, indices[: starts[-1]]
