"""A factored matrix, and all that is done with one."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.sparse import dense, fronts, sweeps, threads
from geovary.sparse.patterns import coordinates
from geovary.sparse.schedule import Schedule, SweepSchedule
from geovary.sparse.tree import Tree
from geovary.sparse.vectors import LANES

_NO_NOISE = np.empty(0)
_ROWS_AT_ONCE, _VALUES_AT_ONCE = 64, 1 << 22


class NotPositiveDefinite(ArithmeticError):
    pass


class FactorLayout:
    """The index arrays of one pattern, in the order that the kernels take them."""

    def __init__(
        self,
        tree: Tree,
        size: int,
        rows: Array,
        entry_start: Array,
        in_parent: Array,
        runs: Array,
        in_panel: Array,
    ) -> None:
        self.tree = tree
        self.place = tree.place[:size]
        self.constrained = size < len(tree.place)
        self.n_entries = len(in_panel)
        self.most_rows = int((tree.width + tree.below).max(initial=0))
        self.largest_panel = int(np.diff(tree.panel_start).max(initial=0))
        self.shape = shape = tree.first, tree.sign, tree.panel_start, tree.row_start
        self.rows, self.sweeps = rows, SweepSchedule(tree, rows)
        self.front = (
            *shape,
            tree.child_start,
            tree.children,
            tree.heir,
            in_parent,
            runs,
            entry_start,
            in_panel,
        )
        self._schedules: dict[int, Schedule] = {}

    def schedule(self) -> Schedule:
        """For the threads that this one may use."""
        if (count := threads.allowed()) not in self._schedules:
            self._schedules[count] = Schedule(self.tree, count)
        return self._schedules[count]


class Factor:
    """H on the constrained space. S stands for its inverse there: the covariance that H is the precision of.

    Vectors are (n,), or (n, k) for several at once.
    """

    def __init__(self, layout: FactorLayout, values: Array) -> None:
        self._layout, schedule = layout, layout.schedule()
        self._panels = threads.recycled(layout.tree.panel_start[-1] + LANES)
        shared = (
            *layout.front,
            schedule.update_start,
            schedule.update_lead,
            threads.workspace("updates", schedule.update_size + LANES),
        )
        log_determinants = np.zeros(len(layout.tree.width))

        def run(supernodes: Array, step: int = fronts.EVERY_STEP, part: int = 0, parts: int = 1) -> None:
            fronts.factorise(
                supernodes, step, part, parts, *shared, _scratch(), values, self._panels, log_determinants
            )

        threads.each(run, schedule.lanes)
        for supernodes, parts in schedule.trunk:
            if math.isnan(log_determinants.sum()):
                break
            _in_parts(run, supernodes, parts)
        self.log_determinant = float(log_determinants.sum())
        if math.isnan(self.log_determinant):
            raise NotPositiveDefinite

    def inverse(self) -> Array:
        """S at the stored entries."""
        layout, schedule = self._layout, self._layout.schedule()
        shared = (
            *layout.front,
            schedule.update_start,
            schedule.update_lead,
            threads.workspace("updates", schedule.update_size + LANES),
        )
        values, size = np.empty(layout.n_entries), 2 * layout.largest_panel + LANES
        own = threads.workspace("fronts", size)

        def run(supernodes: Array, step: int = fronts.EVERY_STEP, part: int = 0, parts: int = 1) -> None:
            front = own if parts > 1 else threads.workspace("fronts", size)
            fronts.invert(supernodes, step, part, parts, *shared, _scratch(), values, self._panels, front)

        for supernodes, parts in schedule.trunk[::-1]:
            _in_parts(run, supernodes, parts)
        threads.each(run, schedule.lanes)
        return values

    def solve(self, b: Array) -> Array:
        """S b"""
        x = self._permuted(b)
        self._forward(x)
        self._backward(x)
        return x.take(self._layout.place, axis=0)

    def variances(self, matrix: Sparse) -> Array:
        """b' S b for each row b, which needs only the forward half of a solve."""
        layout, found = self._layout, np.empty(matrix.shape[0])
        signs = np.repeat(layout.tree.sign, layout.tree.width)
        rows, columns, values = coordinates(matrix)
        step = max(1, min(_ROWS_AT_ONCE, _VALUES_AT_ONCE // max(len(signs), 1)))
        for low in range(0, len(found), step):
            high = min(low + step, len(found))
            x, entries = self._blank(high - low), slice(matrix.indptr[low], matrix.indptr[high])
            np.add.at(x, (layout.place[columns[entries]], rows[entries] - low), values[entries])
            self._forward(x)
            found[low:high] = signs @ np.square(x, out=x)[: len(signs)]
        return found

    def colour(self, z: Array) -> Array:
        """T z, where T T' = S: a draw from N(0, S) when z is white noise. T is smooth in H."""
        x = self._permuted(z)
        if self._layout.constrained:
            noise, x = x, np.zeros_like(x)
            self._forward(x, noise)
        self._backward(x)
        return x.take(self._layout.place, axis=0)

    def colour_adjoint(self, g: Array) -> Array:
        """T' g"""
        x = self._permuted(g)
        self._forward(x)
        if self._layout.constrained:
            noise = np.empty_like(x)
            self._backward(x, noise)
            x = noise
        return x.take(self._layout.place, axis=0)

    def _permuted(self, b: Array) -> Array:
        x = self._blank(*b.shape[1:])
        x[self._layout.place] = b
        return x

    def _blank(self, *width: int) -> Array:
        """With room for the lanes' copies, and rows to spare that products read."""
        layout = self._layout
        size = len(layout.tree.place) + len(layout.sweeps.lanes) * len(layout.sweeps.shared) + LANES
        return np.zeros((size, *width))

    def _forward(self, x: Array, noise: Array = _NO_NOISE) -> None:
        plan = self._layout.sweeps
        run = partial(self._sweep, sweeps.forward, plan.forward_rows, x, noise)
        if plan.lanes:
            threads.each(run, plan.lanes)
            copies = x[len(self._layout.tree.place) : -LANES]
            x[plan.shared] += copies.reshape(len(plan.lanes), len(plan.shared), *x.shape[1:]).sum(axis=0)
        run(plan.trunk)

    def _backward(self, x: Array, noise: Array = _NO_NOISE) -> None:
        plan = self._layout.sweeps
        run = partial(self._sweep, sweeps.backward, self._layout.rows, x, noise)
        run(plan.trunk)
        if plan.lanes:
            threads.each(run, plan.lanes)

    def _sweep(
        self, sweep: Callable[..., None], rows: Array, x: Array, noise: Array, supernodes: Array
    ) -> None:
        if k := x.size // len(x):
            layout, flat = self._layout, (x.reshape(-1), noise.reshape(-1))
            spare = threads.workspace("fronts", k * layout.most_rows + LANES)
            sweep(supernodes, *layout.shape, rows, self._panels, k, *flat, spare, _scratch())


def _scratch() -> Array:
    return threads.workspace("products", dense.SCRATCH)


def _in_parts(run: Callable[..., None], supernodes: Array, parts: int) -> None:
    if parts == 1:
        run(supernodes)
        return
    for step in range(fronts.STEPS):
        threads.each(partial(run, supernodes, step, parts=parts), range(parts))
