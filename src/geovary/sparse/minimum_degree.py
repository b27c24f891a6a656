"""Orders small pieces of a graph by minimum degree: the node with the fewest neighbours left goes next."""

import numpy as np

from geovary.sparse.bits import bits_set, lowest_bit
from geovary.sparse.kernel import Ints, IntsOut, Slots, kernel


@kernel
def order_pieces(starts: Slots, indices: Slots, firsts: Ints, ends: Ints, order: IntsOut) -> None:
    """Rearranges each order[firsts[p]:ends[p]]. A piece's neighbours outside it must be eliminated after it.

    Each node's neighbours are a row of bits, over the piece and then those outside. Those outside count in its
    degree, so the nodes beside a separator wait until late.
    """
    n = len(order)
    column, node = np.empty(n, np.int64), np.empty(n, np.int64)
    degree, waiting = np.empty(n, np.int64), np.empty(n, np.int64)
    for v in range(n):
        column[v] = -1
    for p in range(len(firsts)):
        width = size = ends[p] - firsts[p]
        for i in range(size):
            node[i], waiting[i] = order[firsts[p] + i], i
            column[node[i]] = i
        for i in range(size):
            for e in range(starts[node[i]], starts[node[i] + 1]):
                if column[indices[e]] < 0:
                    column[indices[e]], node[width] = width, indices[e]
                    width += 1
        words = (width + 63) >> 6
        rows = np.empty(size * words, np.int64)
        for k in range(size * words):
            rows[k] = 0
        for i in range(size):
            rows[i * words + (i >> 6)] = 1 << (i & 63)
            for e in range(starts[node[i]], starts[node[i] + 1]):
                j = column[indices[e]]
                rows[i * words + (j >> 6)] |= 1 << (j & 63)
            degree[i] = starts[node[i] + 1] - starts[node[i]]

        for left in range(size - 1, -1, -1):
            best, least = 0, degree[waiting[0]]
            for k in range(1, left + 1):
                if degree[waiting[k]] < least:
                    best, least = k, degree[waiting[k]]
            pivot, waiting[best] = waiting[best], waiting[left]
            order[ends[p] - 1 - left] = node[pivot]
            own = pivot * words
            for word in range((size + 63) >> 6):
                members = rows[own + word]
                while members:
                    i = 64 * word + lowest_bit(members)
                    if i >= size:
                        break
                    members &= members - 1
                    count = -2  # the node's own bit, and the pivot's
                    for k in range(words):
                        rows[i * words + k] |= rows[own + k]
                        count += bits_set(rows[i * words + k])
                    if i != pivot:
                        rows[i * words + (pivot >> 6)] ^= 1 << (pivot & 63)
                    degree[i] = count
        for i in range(width):
            column[node[i]] = -1
