"""The tree of supernodes: blocks of columns of the factor that share their rows."""

import numpy as np

from geovary.arrays import Array
from geovary.sparse import symbolic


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

    Its panel is stored by columns from panel_start[s].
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
        self.first = running_total(self.width)
        self.row_start = running_total(self.below)
        self.panel_start = running_total(self.width * (self.width + self.below))
        self.child_start = running_total(np.bincount(self.parent + 1, minlength=len(self.parent) + 1))[1:]
        self.children = np.argsort(self.parent, kind="stable")

        w, r = self.width.astype(float), self.below.astype(float)
        self.operations = w * (w * w / 3 + w * r + r * r)
        # With the worth of moving an update, and of the calls.
        self.costs = self.operations + 30 * r * r + 100 * w * (w + r) + 20_000
        self.cost = float(self.costs.sum())


def _postordered(parent: Array) -> tuple[Array, Array]:
    rank, renumbered = np.empty_like(parent), np.empty_like(parent)
    symbolic.postorder(parent, rank)
    renumbered[rank] = np.where(parent < 0, -1, rank[parent])
    return renumbered, rank
