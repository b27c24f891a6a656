"""The tree of supernodes: blocks of columns of the factor that share their rows."""

import heapq

import numpy as np

from geovary.arrays import Array
from geovary.sparse import symbolic

# Below this many operations, waking a second thread costs more than it saves.
_WORTH_SPLITTING = 4e7


def inverse_permutation(order: Array) -> Array:
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order))
    return place


def running_total(sizes: Array) -> Array:
    total = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=total[1:])
    return total


class Tree:
    """Supernode s has the columns first[s]:first[s + 1] of `order`, and below[s] rows under them.

    Its panel is stored by columns from panel_start[s]; the update that it passes to its parent, from update_start[s].
    """

    def __init__(self, starts: Array, indices: Array, order: Array, sign: Array) -> None:
        parent = np.empty(len(order), np.int64)
        symbolic.elimination_tree(starts, indices, order, inverse_permutation(order), parent)
        parent, rank = _postordered(parent)
        order = order[inverse_permutation(rank)]
        below, head = np.empty_like(parent), np.empty_like(parent)
        symbolic.rows_below(starts, indices, order, inverse_permutation(order), parent, below)
        symbolic.amalgamate(parent, below, sign[order], head)

        # Heads keep the order of a postordered tree, so the supernodes are postordered too.
        is_head = head == np.arange(len(head))
        owner = (np.cumsum(is_head) - 1)[head]
        self.parent = np.where(parent[is_head] < 0, -1, owner[parent[is_head]])
        self.below = below[is_head]
        self.sign = sign[order[is_head]]
        self.order = order[np.argsort(owner, kind="stable")]
        self.place = inverse_permutation(self.order)
        self.width = np.bincount(owner)
        self.first = running_total(self.width)
        self.row_start = running_total(self.below)
        self.panel_start = running_total(self.width * (self.width + self.below))
        self.child_start = running_total(np.bincount(self.parent + 1, minlength=len(self.parent) + 1))[1:]
        self.children = np.argsort(self.parent, kind="stable")

        w, r = self.width.astype(float), self.below.astype(float)
        self.operations = w * (w * w / 3 + w * r + r * r)
        cost = self.operations + 12 * r * r + 12_000  # with the worth of moving an update, and of the calls
        self.cost, lane = float(cost.sum()), self._lanes(cost)
        self.trunk, *self.branches = (np.flatnonzero(lane == k) for k in range(lane.max(initial=0) + 1))
        stack, offset, peak = np.empty_like(lane), np.empty_like(lane), np.zeros(6, np.int64)
        symbolic.stack_offsets(self.parent, lane, self.below**2, stack, offset, peak)
        self.update_start = running_total(peak)[stack] + offset
        self.update_size = int(peak.sum())

    def _lanes(self, cost: Array) -> Array:
        """Lanes 1 and 2 are sets of subtrees that can run side by side; lane 0 is the trunk above them."""
        lane = np.zeros(len(cost), np.int64)
        if cost.sum() < _WORTH_SPLITTING:
            return lane
        total = np.concatenate([[0], np.cumsum(cost)])

        def subtree(s: int) -> tuple[float, int, int]:
            low = s
            while self.child_start[low] < self.child_start[low + 1]:
                low = self.children[self.child_start[low]]
            return total[low] - total[s + 1], low, s

        heap = sorted(map(subtree, self.children[: self.child_start[0]]))
        best, trunk = total[-1], 0.0
        for _ in range(40):
            loads, spans = [0.0, 0.0], []
            for minus_cost, low, s in sorted(heap):
                side = int(loads[1] < loads[0])
                loads[side] -= minus_cost
                spans.append((low, s + 1, side + 1))
            if trunk + max(loads) < 0.98 * best:
                best, lane[:] = trunk + max(loads), 0
                for low, high, number in spans:
                    lane[low:high] = number
            if not heap or max(loads) < 1.04 * min(loads):
                break
            s = heapq.heappop(heap)[2]
            trunk += cost[s]
            for child in self.children[self.child_start[s] : self.child_start[s + 1]]:
                heapq.heappush(heap, subtree(child))
        return lane


def _postordered(parent: Array) -> tuple[Array, Array]:
    rank, renumbered = np.empty_like(parent), np.empty_like(parent)
    symbolic.postorder(parent, rank)
    renumbered[rank] = np.where(parent < 0, -1, rank[parent])
    return renumbered, rank
