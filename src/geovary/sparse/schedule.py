"""Which thread takes which supernodes, and where their updates are kept. No result depends on the threads."""

import heapq

import numpy as np

from geovary.arrays import Array
from geovary.sparse import symbolic
from geovary.sparse.tree import Tree, running_total

# Below this cost, in floating-point operations, waking another thread takes longer than it saves.
_WORTH_A_LANE, _WORTH_A_PART = 6e7, 3e7
# Threads that share one supernode are about this efficient.
_SHARING = 0.75
_ENTRIES_IN_A_LANE, _MOST_SWEEP_LANES = 7e5, 8


class Schedule:
    """lanes: sets of whole subtrees that run side by side.

    trunk: the supernodes above them, in order, as stretches with the number of threads that share each one's steps.
    A supernode's update lies from update_start[s], in a workspace of update_size numbers.
    """

    def __init__(self, tree: Tree, threads: int) -> None:
        parts = np.clip(tree.costs // _WORTH_A_PART, 1, threads).astype(int)
        count = int(np.clip(tree.cost // _WORTH_A_LANE, 1, threads))
        shared = tree.costs / np.maximum(_SHARING * parts, 1)
        lane = _lanes(tree, tree.costs, shared, count)
        trunk, *self.lanes = (np.flatnonzero(lane == k) for k in range(lane.max(initial=0) + 1))
        large = np.flatnonzero(parts[trunk] > 1)
        stretches = np.split(trunk, np.union1d(large, large + 1))
        self.trunk = [(stretch, int(parts[stretch[0]])) for stretch in stretches if len(stretch)]
        stack, offset, peak = np.empty_like(lane), np.empty_like(lane), np.zeros(2 * count + 2, np.int64)
        symbolic.stack_offsets(tree.parent, lane, tree.below**2, stack, offset, peak)
        self.update_start = running_total(peak)[stack] + offset
        self.update_size = int(peak.sum())


class SweepSchedule:
    """The lanes and the trunk of a solve. They are the same for any number of threads, and so is the rounding.

    Going forward, a lane adds into its own copy of the trunk's `shared` rows. Those copies follow the vector's end,
    and `forward_rows` are the rows under each supernode with that change.
    """

    def __init__(self, tree: Tree, rows: Array) -> None:
        entries = np.diff(tree.panel_start) + 4.0 * tree.below
        count = int(np.clip(entries.sum() // _ENTRIES_IN_A_LANE, 1, _MOST_SWEEP_LANES))
        lane = _lanes(tree, entries, entries, count)
        self.trunk, *self.lanes = (np.flatnonzero(lane == k) for k in range(lane.max(initial=0) + 1))
        self.shared, self.forward_rows = np.zeros(0, int), rows
        if self.lanes:
            in_trunk, of_row = np.repeat(lane == 0, tree.width), np.repeat(lane, tree.below)
            self.shared = np.flatnonzero(in_trunk)
            copies = len(in_trunk) + (of_row - 1) * len(self.shared) + (np.cumsum(in_trunk) - 1)[rows]
            self.forward_rows = np.where(in_trunk[rows] & (of_row > 0), copies, rows)


def _lanes(tree: Tree, costs: Array, in_trunk: Array, count: int) -> Array:
    """Each supernode's lane from 1 up, or 0. The largest subtree gives its root to the trunk until lanes are even."""
    if count == 1:
        return np.zeros(len(costs), np.int64)
    total = np.concatenate([[0], np.cumsum(costs)])

    def subtree(s: int) -> tuple[float, int, int]:
        low = s
        while tree.child_start[low] < tree.child_start[low + 1]:
            low = tree.children[tree.child_start[low]]
        return total[low] - total[s + 1], low, s

    heap = sorted(map(subtree, tree.children[: tree.child_start[0]]))
    lane, best, trunk = np.zeros(len(in_trunk), np.int64), in_trunk.sum(), 0.0
    for _ in range(30 * count):
        loads, spans = [0.0] * count, []
        for minus_cost, low, s in sorted(heap):
            lightest = loads.index(min(loads))
            loads[lightest] -= minus_cost
            spans.append((low, s + 1, lightest + 1))
        if trunk + max(loads) < 0.98 * best:
            best, lane[:] = trunk + max(loads), 0
            for low, high, number in spans:
                lane[low:high] = number
        if not heap or max(loads) < 1.04 * min(loads):
            break
        s = heapq.heappop(heap)[2]
        trunk += in_trunk[s]
        for child in tree.children[tree.child_start[s] : tree.child_start[s + 1]]:
            heapq.heappush(heap, subtree(child))
    return lane
