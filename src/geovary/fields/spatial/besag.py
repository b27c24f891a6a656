"""The intrinsic autoregression on a map: an area is the weighted mean of its neighbours, plus noise."""

import math
from typing import Literal

import numpy as np
from scipy import sparse

from geovary.fields.spatial.graph import Graph
from geovary.fields.structure import Constant, Structure, block_diagonal, diagonal

PieceLevels = bool | Literal["largest"]


def besag(graph: Graph, scale: bool = True, piece_levels: PieceLevels = True) -> Structure:
    """Precision D - W, summing to zero over the areas of each piece. An island is N(0, 1).

    scale: each piece has a typical variance of 1.
    piece_levels: each piece adds a level, which differs from the largest's by N(0, 1). These follow the areas in x.
        They average zero over the pieces' areas, or with "largest" the largest's is zero.
    """
    key = "besag", scale, piece_levels
    if key not in graph.built:
        graph.built[key] = _build(graph, scale, piece_levels)
    return graph.built[key]


def _build(graph: Graph, scale: bool, piece_levels: PieceLevels) -> Structure:
    matrix = diagonal(graph.degree) - graph.adjacency
    log_determinant = graph.spread.log_determinant
    if scale:
        matrix.data *= graph.spread.typical[graph.piece[matrix.indices]]
        log_determinant += float((graph.sizes - 1) @ np.log(graph.spread.typical))
    constraints, basis = graph.members(np.flatnonzero(graph.sizes > 1)), None
    constraints.data *= graph.counts[constraints.indices]
    # Unequal counts tilt the plane of the constraints.
    log_determinant += np.log(graph.totals**2 / graph.sizes / np.bincount(graph.piece, graph.counts**2)).sum()
    if piece_levels and len(graph.levelled_pieces()):
        levels = _levels(graph, centred=piece_levels != "largest")
        # A piece that is one region has its level and nothing more.
        own = np.flatnonzero(~graph.island | (graph.counts == 1))
        matrix = block_diagonal([matrix[own][:, own], levels.matrices[0]])
        log_determinant += levels.log_determinant(np.empty(0))
        constraints = block_diagonal([constraints[:, own], levels.constraints])
        basis = sparse.hstack([diagonal(np.ones(graph.size))[:, own], levels.basis], format="csr")
    return Constant(matrix, log_determinant, constraints=constraints, basis=basis)


def _levels(graph: Graph, centred: bool) -> Structure:
    """The field of the pieces' levels. If centred, the largest's comes last, and the islands lie around it."""
    others = graph.levelled_pieces()
    members, each = graph.members(others).T, diagonal(np.ones(len(others)))
    if not centred:
        return Constant(each, 0.0, basis=members)
    gaps = sparse.hstack([each, sparse.csr_array(-np.ones((len(others), 1)))], format="csr")
    rest = sparse.csr_array(1 - members.sum(axis=1)[:, None])
    sizes = np.append(graph.totals[others], graph.totals.max())
    return Constant(
        sparse.csr_array(gaps.T @ gaps),
        # The matrix-tree theorem, on the plane of the constraint.
        math.log(sizes.sum() ** 2 / (sizes @ sizes)),
        constraints=sparse.csr_array(sizes[None] / sizes.max()),
        basis=sparse.hstack([members, rest], format="csr"),
    )
