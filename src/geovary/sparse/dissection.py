"""Nested dissection: an order of a graph's nodes that keeps the Cholesky factor sparse.

A separator cuts the graph into pieces and is eliminated after them. Each piece is cut in turn, until it is small
enough for minimum degree. The numbers here trade the ordering's time against the factor's size, and change no result.
"""

from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from geovary.arrays import Array
from geovary.sparse import separators, threads
from geovary.sparse.minimum_degree import order_pieces
from geovary.sparse.separators import SEPARATOR

_SMALL_PIECE = 150  # nodes, at or below which a piece is not cut
# A connected part of the whole graph has no separator beside it. Minimum degree then does as well as cuts for
# longer: up to this product of its nodes and edges.
_SMALL_PART = 5e6
_COARSEST = 60  # nodes, at or below which a separator is grown from a single node
_SEEDS = 3  # how many such nodes are tried
_WORTH_THREADS = 10_000  # edges, below which cutting a piece is mostly Python
_BAND = 4  # the nodes on each side that a minimum cut may use, for each one in the separator

# A separator of s nodes costs about s^3 operations in every factorisation, and a search costs in proportion to
# the edges. So the piece is searched again for each so many operations per edge, over all the factorisations.
OPERATIONS_PER_SEARCH, USES_IN_A_FIT = 30_000, 100
_MOST_SEARCHES = 4

# The cost of a separator, and the side of each node.
_Cut: TypeAlias = tuple[float, Array]
_cost = itemgetter(0)


class _Graph(NamedTuple):
    starts: Array
    indices: Array


def nested_dissection(
    starts: Array, indices: Array, last: Array | None = None, uses: int = USES_IN_A_FIT
) -> tuple[Array, Array]:
    """The nodes in their order of elimination, and the block at each place in it, numbered upwards.

    A block is a separator, or a short stretch of a piece that was not cut.
    The compressed rows are symmetric and have no diagonal.
    `last` marks nodes to take as the first separator. `uses`: about how many factorisations the order is for.
    """
    whole = _Graph(np.asarray(starts, np.uint32), np.asarray(indices, np.uint32))
    order = np.arange(len(starts) - 1)
    opens_block, small_pieces = np.zeros(len(order) + 1, bool), []

    def pieces(offset: int, graph: _Graph, side: Array) -> list[tuple[int, _Graph]]:
        """Puts in order the stretch from `offset` that this graph has, and gives the pieces that are still large."""
        nodes, bounds = np.empty(len(side), np.int64), np.empty(len(side) + 1, np.int64)
        starts, indices = map(np.empty_like, graph)
        count = separators.split(*graph, side, nodes, bounds, starts, indices)
        order[offset : offset + len(side)] = order[offset + nodes]
        opens_block[offset + bounds[: count + 1]] = True
        spans = np.array([bounds[:count], bounds[1 : count + 1]])
        small = spans[1] - spans[0] <= _SMALL_PIECE
        if graph is whole and not side.any():
            small |= (spans[1] - spans[0]) * (starts[spans[1]] - starts[spans[0]]) <= _SMALL_PART
        small_pieces.append(offset + spans[:, small])
        return [
            (offset + a, _Graph(starts[a : b + 1] - starts[a], indices[starts[a] : starts[b]]))
            for a, b in spans[:, ~small].T.tolist()
        ]

    first_cut = np.zeros(len(order), np.uint32)
    if last is not None:
        first_cut[last] = SEPARATOR
    waiting = pieces(0, whole, first_cut)
    while waiting:
        # Equal pieces, such as those of the two predictors of a delta model, share one search.
        keys = [(graph.starts.tobytes(), graph.indices.tobytes()) for _, graph in waiting]
        distinct = dict(zip(keys[::-1], waiting[::-1], strict=True))
        most = None if max(len(graph.indices) for _, graph in waiting) > _WORTH_THREADS else 1
        found = threads.each(lambda piece: _separate(piece[1], piece[0], uses), list(distinct.values()), most)
        sides = dict(zip(distinct, found, strict=True))
        cuts = [(*piece, sides[key]) for piece, key in zip(waiting, keys, strict=True)]
        waiting = [piece for found in threads.each(lambda cut: pieces(*cut), cuts, most) for piece in found]
    firsts, ends = np.ascontiguousarray(np.hstack(small_pieces))
    for first, end in zip(*np.array([firsts, ends])[:, ends - firsts > _SMALL_PIECE].tolist(), strict=True):
        opens_block[first:end:_SMALL_PIECE] = True
    order_pieces(*whole, firsts, ends, order)
    return order, np.cumsum(opens_block[:-1]) - 1


def _separate(graph: _Graph, seed: int, uses: int) -> Array:
    """The side of each node of a connected graph."""
    sizes, weights = np.ones(len(graph.starts) - 1, np.uint32), np.ones(len(graph.indices), np.uint32)
    largest = 3 * len(sizes) // _COARSEST

    def search(attempt: int) -> _Cut:
        rng = np.random.default_rng([seed, attempt])
        return _straighten(graph, sizes, _multilevel(graph, weights, sizes, largest, rng))

    first = search(0)
    searches = min(_MOST_SEARCHES, 1 + int(uses * _cost(first) ** 3 / len(weights) / OPERATIONS_PER_SEARCH))
    others = threads.each(search, range(1, searches), None if len(weights) > _WORTH_THREADS else 1)
    return min([first, *others], key=_cost)[1]


def _multilevel(graph: _Graph, weights: Array, sizes: Array, largest: int, rng: np.random.Generator) -> _Cut:
    """Cuts a graph of clusters of at most `largest` nodes, and refines that cut on this graph."""
    n = len(sizes)
    if n > _COARSEST:
        cluster, *coarse = map(np.empty_like, (sizes, *graph, weights, sizes))
        count = separators.coarsen(*graph, weights, sizes, rng.permutation(n), largest, cluster, *coarse)
        if count < 0.9 * n:
            starts, indices, new_weights, new_sizes = coarse
            clusters = _Graph(starts[: count + 1], indices[: starts[count]])
            _, side = _multilevel(clusters, new_weights[: starts[count]], new_sizes[:count], largest, rng)
            return _refine(graph, sizes, side[cluster])
    sides = np.ones((_SEEDS, n), np.uint32)
    sides[np.arange(_SEEDS), rng.integers(n, size=_SEEDS)] = SEPARATOR
    return min((_refine(graph, sizes, side) for side in sides), key=_cost)


def _straighten(graph: _Graph, sizes: Array, cut: _Cut) -> _Cut:
    """Takes minimum cuts near the separator for as long as they gain. They remove bends that single moves cannot."""
    while True:
        side = cut[1].copy()
        counts = np.bincount(side, minlength=3)
        if not counts.all():
            return cut
        spare = np.maximum(counts[:2] - len(side) // 3, counts[:2] // 6)
        room = np.minimum(_BAND * counts[SEPARATOR], spare)
        separators.minimum_cut(*graph, int(counts[1] > counts[0]), room, side)
        straighter = _refine(graph, sizes, side)
        if _cost(straighter) >= 0.98 * _cost(cut):
            return min(cut, straighter, key=_cost)
        cut = straighter


def _refine(graph: _Graph, sizes: Array, side: Array) -> _Cut:
    return separators.refine(*graph, sizes, side), side
