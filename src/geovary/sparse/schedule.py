"""Which thread takes which supernodes, and where their updates are kept. No result depends on the threads."""

import heapq
from itertools import pairwise

import numpy as np

from geovary.arrays import Array
from geovary.sparse.kernel import Ints, IntsOut, kernel
from geovary.sparse.tree import Tree

# Below this cost, in floating-point operations, waking another thread takes longer than it saves.
_WORTH_A_LANE, _WORTH_A_PART = 3e7, 3e7
# Threads that share one supernode are about this efficient.
_SHARING = 0.75
# Subtrees below this share of a lane's work are handed out together with their neighbours.
_SMALL_SHARE = 0.02
_ENTRIES_IN_A_LANE, _MOST_SWEEP_LANES = 7e5, 8


class Schedule:
    """lanes: sets of whole subtrees that run side by side.

    trunk: the supernodes above them, in order, as stretches with the number of threads that share each one's steps.
    A supernode's update lies by columns from update_start[s], with update_lead[s] numbers from one column to the next,
    in a workspace of update_size numbers.
    """

    def __init__(self, tree: Tree, threads: int) -> None:
        count = int(min(max(tree.cost // _WORTH_A_LANE, 1), threads))
        lane = np.zeros(len(tree.width), np.int64)
        self.lanes: list[Array] = []
        self.trunk = [(np.arange(len(lane)), 1)]
        if count > 1:
            parts = np.clip(tree.costs // _WORTH_A_PART, 1, threads).astype(int)
            lane = _lanes(tree, tree.costs, tree.costs / np.maximum(_SHARING * parts, 1), count)
            trunk, *self.lanes = _members(lane)
            large = np.flatnonzero(parts[trunk] > 1)
            stretches = np.split(trunk, np.union1d(large, large + 1))
            self.trunk = [(stretch, int(parts[stretch[0]])) for stretch in stretches if len(stretch)]
        self.update_start, self.update_lead = np.empty_like(lane), np.empty_like(lane)
        self.update_size = _place_updates(
            tree.parent, tree.heir, tree.width, tree.below, lane, count, self.update_start, self.update_lead
        )


class SweepSchedule:
    """The lanes and the trunk of a solve. They are the same for any number of threads, and so is the rounding.

    Going forward, a lane adds into its own copy of the trunk's `shared` rows. Those copies follow the vector's end,
    and `forward_rows` are the rows under each supernode with that change.
    """

    def __init__(self, tree: Tree, rows: Array) -> None:
        entries = np.diff(tree.panel_start) + 4.0 * tree.below
        count = int(min(entries.sum() // _ENTRIES_IN_A_LANE, _MOST_SWEEP_LANES))
        lane = _lanes(tree, entries, entries, count) if count > 1 else np.zeros(len(entries), np.int64)
        self.trunk, *self.lanes = _members(lane)
        self.shared, self.forward_rows = np.zeros(0, int), rows
        if self.lanes:
            in_trunk, of_row = np.repeat(lane == 0, tree.width), np.repeat(lane, tree.below)
            self.shared = np.flatnonzero(in_trunk)
            copies = len(in_trunk) + (of_row - 1) * len(self.shared) + (np.cumsum(in_trunk) - 1)[rows]
            self.forward_rows = np.where(in_trunk[rows] & (of_row > 0), copies, rows)


def _members(lane: Array) -> list[Array]:
    return [np.flatnonzero(lane == k) for k in range(lane.max(initial=0) + 1)]


def _lanes(tree: Tree, costs: Array, in_trunk: Array, count: int) -> Array:
    """Each supernode's lane from 1 up, or 0. The largest subtree gives its root to the trunk until lanes are even."""
    total = np.concatenate([[0], np.cumsum(costs)])
    small = _SMALL_SHARE * total[-1] / count

    def spans(low: int, roots: Array) -> list[tuple[float, int, int]]:
        """Minus the cost, the start and the end of these subtrees, which follow one another from `low`."""
        ends = np.append(low, roots + 1)
        large, cut = np.diff(total[ends]) > small, np.diff(total[ends] // small) > 0
        cut[:-1] |= large[1:]
        cut[-1:] = True
        return [(total[a] - total[b], a, b) for a, b in pairwise([low, *ends[1:][cut].tolist()])]

    heap = sorted(spans(0, tree.children[: tree.child_start[0]]))
    best, chosen, trunk = in_trunk.sum(), [], 0.0
    for _ in range(100 * count):
        loads, handed = [0.0] * count, []
        for minus_cost, low, high in sorted(heap):
            lightest = loads.index(min(loads))
            loads[lightest] -= minus_cost
            handed.append((low, high, lightest + 1))
        if trunk + max(loads) < 0.98 * best:
            best, chosen = trunk + max(loads), handed
        if not heap or max(loads) < 1.04 * min(loads) or -heap[0][0] <= 2 * small:
            break
        _, low, high = heapq.heappop(heap)
        trunk += in_trunk[high - 1]
        for span in spans(low, tree.children[tree.child_start[high - 1] : tree.child_start[high]]):
            heapq.heappush(heap, span)
    lane = np.zeros(len(costs), np.int64)
    for low, high, number in chosen:
        lane[low:high] = number
    return lane


@kernel
def _place_updates(
    parent: Ints, heir: Ints, width: Ints, below: Ints, lane: Ints, lanes: int, start: IntsOut, lead: IntsOut
) -> int:
    """Room for each update matrix, and in all. A lane has two stacks, so that a parent never lies on its children.

    A supernode with an heir takes the end of that child's room.
    """
    n = len(parent)
    stack, room, held = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n + 1, np.int64)
    top, peak = np.empty(2 * lanes + 2, np.int64), np.empty(2 * lanes + 2, np.int64)
    held[:], top[:], peak[:] = 0, 0, 0
    for s in range(n - 1, -1, -1):
        stack[s] = 2 * lane[s] + ((stack[parent[s]] + (heir[parent[s]] != s)) % 2 if parent[s] >= 0 else 0)
    for s in range(n):
        if heir[s] < 0:
            start[s], room[s] = top[stack[s]], below[s] ** 2
            top[stack[s]] += room[s]
            peak[stack[s]] = max(peak[stack[s]], top[stack[s]])
        else:
            room[s] = room[heir[s]] if lane[heir[s]] == lane[s] else 0
        top[stack[s] ^ 1] -= held[s]
        if lane[parent[s]] == lane[s] and heir[parent[s]] != s:
            held[parent[s]] += room[s]
    size = 0
    for k in range(len(peak)):
        top[k] = size
        size += peak[k]
    for s in range(n):
        if heir[s] < 0:
            start[s], lead[s] = start[s] + top[stack[s]], below[s]
        else:
            start[s], lead[s] = start[heir[s]] + width[s] * (lead[heir[s]] + 1), lead[heir[s]]
    return size
