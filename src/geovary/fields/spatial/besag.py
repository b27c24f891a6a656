"""The intrinsic autoregression on a map: an area is the weighted mean of its neighbours, plus noise."""

import numpy as np
from scipy import sparse

from geovary.fields.spatial.graph import Graph
from geovary.fields.structure import Constant, Structure, block_diagonal, diagonal


def besag(graph: Graph, scale: bool = True, piece_levels: bool = True) -> Structure:
    """Precision D - W, summing to zero in each piece. An island is N(0, 1).

    scale: each piece has a typical variance of 1.
    piece_levels: every piece but the largest adds a level N(0, 1). These follow the areas in x.
    """
    key = "besag", scale, piece_levels
    if key not in graph.built:
        graph.built[key] = _build(graph, scale, piece_levels)
    return graph.built[key]


def _build(graph: Graph, scale: bool, piece_levels: bool) -> Structure:
    matrix = diagonal(graph.degree) - graph.adjacency
    log_determinant = graph.spread.log_determinant
    if scale:
        matrix.data *= graph.spread.typical[graph.piece[matrix.indices]]
        log_determinant += float((graph.sizes - 1) @ np.log(graph.spread.typical))
    constraints, basis = graph.members(np.flatnonzero(graph.sizes > 1)), None
    if piece_levels and len(levelled := graph.levelled_pieces()):
        matrix = block_diagonal([matrix, diagonal(np.ones(len(levelled)))])
        constraints.resize(constraints.shape[0], matrix.shape[0])
        basis = sparse.hstack([sparse.eye_array(graph.size), graph.members(levelled).T], format="csr")
    return Constant(matrix, log_determinant, constraints=constraints, basis=basis)
