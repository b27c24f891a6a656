"""The tree of supernodes: blocks of columns of the factor that share their rows."""

import numpy as np

from geovary.arrays import Array
from geovary.sparse import symbolic

# A front gets collectors if its children's updates are this many times as large as it is, or as this many entries.
_CROWDED, _WORTH_COLLECTING = 3, 100_000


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

    Its panel is stored by columns from panel_start[s]. heir[s] is a child whose rows are all of s's front, or -1.
    A collector is a supernode with no columns and all the rows of its parent's front. It sums the updates of some
    of that parent's children, so that they need not all be held at once.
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
        # Columns that the same subtree reaches first stay together, so that updates move in long runs.
        reached_by = np.empty_like(owner)
        symbolic.first_neighbours(starts, indices, order, owner[inverse_permutation(order)], reached_by)
        self.order = order[np.argsort(owner * len(owner) + reached_by, kind="stable")]
        self.place = inverse_permutation(self.order)
        self.width = np.bincount(owner)
        self._add_collectors()
        self.first = running_total(self.width)
        self.row_start = running_total(self.below)
        self.panel_start = running_total(self.width * (self.width + self.below))
        self.child_start = running_total(np.bincount(self.parent + 1, minlength=len(self.parent) + 1))[1:]
        self.children = np.argsort(self.parent, kind="stable")
        self.heir = np.full(len(self.parent), -1)
        whole = np.flatnonzero((self.parent >= 0) & (self.below == (self.width + self.below)[self.parent]))
        np.maximum.at(self.heir, self.parent[whole], whole)

        w, r = self.width.astype(float), self.below.astype(float)
        self.operations = w * (w * w / 3 + w * r + r * r)
        # With the worth of moving an update, and of the calls.
        self.costs = self.operations + 30 * r * r * (self.heir < 0) + 100 * w * (w + r) + 20_000
        self.cost = float(self.costs.sum())

    def _add_collectors(self) -> None:
        """One follows each child that brings the updates waiting for its parent to the size of that front."""
        room = np.maximum((self.width + self.below) ** 2, _WORTH_COLLECTING)
        crowded = np.bincount(self.parent + 1, self.below**2, len(room) + 1)[1:] > _CROWDED * room
        if not crowded.any():
            return
        # A collector is known by the child that it follows. Each child has a next one, and so has each collector.
        count = len(room)
        first, then = np.full(count, -1), np.full(count, -1)
        for s in np.flatnonzero(crowded):
            children = np.flatnonzero(self.parent == s)
            last = children[np.diff(np.cumsum(self.below[children] ** 2) // room[s], prepend=0) > 0]
            first[children] = np.append(last, -1)[np.searchsorted(last, children)]
            then[last[:-1]] = last[1:]
        followed = first == np.arange(count)
        number, last = (
            np.append(np.arange(count) + running_total(followed)[:-1], -1),
            np.flatnonzero(followed),
        )
        parent, chain = (np.where(to < 0, number[self.parent], number[to] + 1) for to in (first, then))
        self.below = np.insert(self.below, last + 1, (self.width + self.below)[self.parent[last]])
        self.parent = np.insert(parent, last + 1, chain[last])
        self.width, self.sign = np.insert(self.width, last + 1, 0), np.insert(self.sign, last + 1, 1.0)

    def fill_collectors(self, rows: Array) -> None:
        """Writes the rows under each collector, given those under the other supernodes."""
        for s in np.flatnonzero(self.width == 0)[::-1].tolist():
            p = self.parent[s]
            front = (
                np.arange(self.first[p], self.first[p + 1]),
                rows[self.row_start[p] : self.row_start[p + 1]],
            )
            rows[self.row_start[s] : self.row_start[s + 1]] = np.concatenate(front)


def _postordered(parent: Array) -> tuple[Array, Array]:
    rank, renumbered = np.empty_like(parent), np.empty_like(parent)
    symbolic.postorder(parent, rank)
    renumbered[rank] = np.where(parent < 0, -1, rank[parent])
    return renumbered, rank
