"""Kernels that find a vertex separator: a small set of nodes whose removal cuts a graph in two.

A graph is the compressed rows `starts` and `indices`, in both directions and without loops. `side` holds 0, 1 or
SEPARATOR for each node, and no edge joins side 0 to side 1.
"""

from typing import Any

import numpy as np

from geovary.sparse.kernel import Ints, IntsOut, Slots, SlotsOut, kernel, routine

SEPARATOR = 2

_NONE, _SOURCE = -1, -2
_GAIN = 1 << 32  # in a heap key, the gain stands above the time of the last change

_EVEN_ENOUGH = 0.6


@kernel
def split(
    starts: Slots,
    indices: Slots,
    side: Slots,
    nodes: IntsOut,
    bounds: IntsOut,
    new_starts: SlotsOut,
    new_indices: SlotsOut,
) -> int:
    """Counts the connected pieces that the separator leaves, and gives their graphs, each numbered from 0.

    Piece p is nodes[bounds[p]:bounds[p + 1]], in breadth-first order. The separator follows the last piece.
    """
    n = len(side)
    local = np.empty(n, np.int64)
    for v in range(n):
        local[v] = _NONE
    pieces = done = found = edges = 0
    last = n
    bounds[0] = new_starts[0] = 0
    for root in range(n):
        if side[root] == SEPARATOR:
            last -= 1
            nodes[last] = root
        elif local[root] == _NONE:
            first = found
            nodes[found], local[root] = root, 0
            found += 1
            while done < found:
                for e in range(starts[nodes[done]], starts[nodes[done] + 1]):
                    u = indices[e]
                    if side[u] != SEPARATOR:
                        if local[u] == _NONE:
                            nodes[found], local[u] = u, found - first
                            found += 1
                        new_indices[edges] = local[u]
                        edges += 1
                done += 1
                new_starts[done] = edges
            pieces += 1
            bounds[pieces] = found
    return pieces


@kernel
def coarsen(
    starts: Slots,
    indices: Slots,
    weights: Slots,
    sizes: Slots,
    visits: Ints,
    largest: int,
    cluster: SlotsOut,
    new_starts: SlotsOut,
    new_indices: SlotsOut,
    new_weights: SlotsOut,
    new_sizes: SlotsOut,
) -> int:
    """Counts the clusters that come of joining each node to its closest neighbour, and gives their graph.

    A node stands for `sizes` nodes of the first graph, and an edge for `weights` edges.
    """
    n = len(sizes)
    leader, following, slot = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    for v in range(n):
        leader[v] = following[v] = slot[v] = _NONE
    for i in range(n):
        v = visits[i]
        if leader[v] != _NONE:
            continue
        partner, closest = v, 0.0
        for e in range(starts[v], starts[v + 1]):
            u = indices[e]
            size, closeness = sizes[u], weights[e] / sizes[u]
            # Joining a cluster is the last resort, without which the spokes of a hub would never coarsen.
            if leader[u] != _NONE:
                size = new_sizes[leader[u]]
                closeness = 1e-9 * weights[e] / size
            if closeness > closest and size + sizes[v] <= largest:
                partner, closest = u, closeness
        if leader[partner] == _NONE:
            leader[partner], new_sizes[partner] = partner, sizes[partner]
        if partner != v:
            head = leader[v] = leader[partner]
            following[v], following[head] = following[head], v
            new_sizes[head] += sizes[v]

    # Clusters keep the order of their leaders, so that neighbours stay near in memory.
    count = 0
    for v in range(n):
        if leader[v] == v:
            cluster[v], new_sizes[count] = count, new_sizes[v]
            count += 1
    for v in range(n):
        cluster[v] = cluster[leader[v]]
    edges = new_starts[0] = 0
    for head in range(n):
        if leader[head] == head:
            v, own, first = head, cluster[head], edges
            while v != _NONE:
                for e in range(starts[v], starts[v + 1]):
                    other = cluster[indices[e]]
                    if slot[other] >= first:
                        new_weights[slot[other]] += weights[e]
                    elif other != own:
                        slot[other], new_indices[edges], new_weights[edges] = edges, other, weights[e]
                        edges += 1
                v = following[v]
            new_starts[own + 1] = edges
    return count


@routine
def _cost(separator: int, side: int, total: int) -> float:
    """The separator's size, raised for uneven sides: gently at first, and steeply past about 1 to 4."""
    share = (side + separator / 2) / total
    evenness = 4 * share * (1 - share)
    return separator / evenness * (1.0 if evenness > _EVEN_ENOUGH else _EVEN_ENOUGH / evenness)


@routine
def _rise(heap: Any, where: Any, key: Any, v: Any, i: int) -> None:
    """Puts v at place i of the heap, or as far above it as its key belongs."""
    while i > 1 and key[heap[i >> 1]] < key[v]:
        heap[i] = heap[i >> 1]
        where[heap[i]] = i
        i >>= 1
    heap[i], where[v] = v, i


@kernel
def refine(starts: Slots, indices: Slots, sizes: Slots, side: SlotsOut) -> float:
    """Improves a separator by Fiduccia and Mattheyses's moves, and returns its cost.

    A pass moves the separator's nodes to one side, best first. Each draws its neighbours on the other side into
    the separator. The pass goes on for a while through worse states, and then returns to the best.
    """
    n = len(sizes)
    heap, where, key = np.empty(n + 1, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    moved = np.empty(2 * n, np.int64)
    total = surplus = 0
    for v in range(n):
        total += sizes[v]
        surplus += sizes[v] * (int(side[v] == 0) - int(side[v] == 1))
    to, failures, best = int(surplus > 0), 0, 0.0
    while failures < 2:
        separator = grown = moves = 0
        for v in range(n):
            if side[v] == SEPARATOR:
                moved[moves] = v
                moves += 1
                separator += sizes[v]
            elif side[v] == to:
                grown += sizes[v]
        before = best = _cost(separator, grown, total)
        first = kept = moves
        queued = length = clock = 0
        while True:
            # Nodes new to the separator join the heap, and raise the gains of their neighbours in it.
            for i in range(queued, moves):
                u, gain = moved[i], 0
                for e in range(starts[u], starts[u + 1]):
                    w = np.int64(indices[e])
                    if side[w] == 1 - to:
                        gain -= sizes[w]
                    elif side[w] == SEPARATOR and i >= first and where[w] > 0:
                        clock += 1
                        key[w] = (key[w] // _GAIN + sizes[u]) * _GAIN + clock
                        _rise(heap, where, key, w, where[w])
                clock += 1
                key[u] = (gain + sizes[u]) * _GAIN + clock
            for i in range(queued, moves):
                length += 1
                _rise(heap, where, key, moved[i], length)
            if length == 0 or moves - kept > 2 * first + 100:
                break

            v, i = heap[1], 1
            length -= 1
            while 2 * i <= length:
                child = 2 * i + int(key[heap[2 * i + 1]] > key[heap[2 * i]] and 2 * i < length)
                heap[i], where[heap[child]] = heap[child], i
                i = child
            _rise(heap, where, key, heap[length + 1], i)

            side[v], moved[moves] = to, v
            queued = moves = moves + 1
            separator, grown = separator - sizes[v], grown + sizes[v]
            for e in range(starts[v], starts[v + 1]):
                if side[indices[e]] == 1 - to:
                    side[indices[e]], where[indices[e]], moved[moves] = SEPARATOR, 0, indices[e]
                    separator += sizes[indices[e]]
                    moves += 1
            if separator > 0 and _cost(separator, grown, total) < best:
                best, kept = _cost(separator, grown, total), moves
        for i in range(moves - 1, kept - 1, -1):
            side[moved[i]] = SEPARATOR if side[moved[i]] == to else 1 - to
        failures = 0 if best < 0.995 * before else failures + 1
        to = 1 - to
    return best


@kernel
def minimum_cut(starts: Slots, indices: Slots, source: int, room: Ints, side: SlotsOut) -> None:
    """Replaces a separator by the smallest in a band around it, which takes room[s] nodes from side s.

    By Menger's theorem that has one node on each of the most disjoint paths across the band. Of equal ones, the
    nearest to the side `source` is taken.
    """
    n = len(side)
    band, inside, taken = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(3, np.int64)
    count = taken[0] = taken[1] = 0
    for v in range(n):
        inside[v] = side[v] == SEPARATOR
        band[count] = v
        count += inside[v]
    i = 0
    while i < count:
        for e in range(starts[band[i]], starts[band[i] + 1]):
            u = indices[e]
            if not inside[u] and taken[side[u]] < room[side[u]]:
                inside[u], band[count] = 1, u
                taken[side[u]] += 1
                count += 1
        i += 1

    # A path enters node v at the state 2v, from the node before[v], and leaves it at the state 2v + 1.
    before, entries = np.empty(n, np.int64), np.empty(count, np.int64)
    parent, tree, queue = np.empty(2 * n, np.int64), np.empty(2 * n, np.int64), np.empty(2 * n, np.int64)
    n_entries = 0
    for i in range(count):
        v, is_entry = band[i], 0
        before[v] = _NONE
        for e in range(starts[v], starts[v + 1]):
            is_entry |= not inside[indices[e]] and side[indices[e]] == source
        entries[n_entries] = v
        n_entries += is_entry

    # Each round grows a search tree from every entry, and adds a path for each tree that gets across.
    crossed, added = np.empty(count, np.int64), True
    while added:
        added = False
        for i in range(count):
            tree[2 * band[i]] = tree[2 * band[i] + 1] = _NONE
        for i in range(n_entries):
            queue[i], crossed[i] = 2 * entries[i], 0
            tree[queue[i]], parent[queue[i]] = i, _SOURCE
        done, found = 0, n_entries
        while done < found:
            state = queue[done]
            v, own = state >> 1, tree[state]
            done += 1
            if crossed[own]:
                continue
            # From an entrance: through a free node, or back along its path. From an exit: back to the entrance.
            step = state ^ 1 if state & 1 or before[v] == _NONE else 2 * before[v] + 1
            if step >= 0 and tree[step] == _NONE:
                tree[step], parent[step], queue[found] = own, state, step
                found += 1
            for e in range(starts[v], starts[v + (state & 1)]):
                u = indices[e]
                if not inside[u]:
                    crossed[own] |= side[u] != source
                elif tree[2 * u] == _NONE:
                    tree[2 * u], parent[2 * u], queue[found] = own, state, 2 * u
                    found += 1
            while crossed[own] and state != _SOURCE:
                added, step = True, parent[state]
                if not state & 1:
                    before[state >> 1] = (
                        _SOURCE if step == _SOURCE else _NONE if step == state + 1 else step >> 1
                    )
                state = step
    for i in range(count):
        v = band[i]
        side[v] = source if tree[2 * v + 1] != _NONE else SEPARATOR if tree[2 * v] != _NONE else 1 - source
