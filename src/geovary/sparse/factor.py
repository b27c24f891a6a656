"""A factored matrix, and all that is done with one."""

from collections.abc import Callable

import numpy as np

from geovary.arrays import Array
from geovary.sparse import fronts, sweeps, threads
from geovary.sparse.tree import Tree

_NO_NOISE = np.empty(0)


class NotPositiveDefinite(ArithmeticError):
    pass


class FactorLayout:
    """The index arrays of one pattern, in the order that the kernels take them."""

    def __init__(
        self, tree: Tree, size: int, rows: Array, in_parent: Array, entry_start: Array, in_panel: Array
    ) -> None:
        self.tree = tree
        self.place = tree.place[:size]
        self.constrained = size < len(tree.place)
        self.n_entries = len(in_panel)
        self.most_rows = int(tree.below.max(initial=0))
        self.sweep = tree.first, tree.sign, tree.panel_start, tree.row_start, rows
        shape = tree.width, tree.below, tree.sign, tree.panel_start, tree.update_start, tree.row_start
        self.front = *shape, tree.child_start, tree.children, in_parent, entry_start, in_panel


class Factor:
    """H on the constrained space. S stands for its inverse there: the covariance that H is the precision of.

    Vectors are (n,), or (n, k) for several at once.
    """

    def __init__(self, layout: FactorLayout, values: Array) -> None:
        self._layout, tree = layout, layout.tree
        self._panels = np.empty(tree.panel_start[-1])
        updates = threads.workspace(tree.update_size)

        def run(supernodes: Array) -> float:
            return fronts.factorise(supernodes, *layout.front, values, self._panels, updates)

        self.log_determinant: float = sum(threads.each(run, tree.branches))
        if self.log_determinant == self.log_determinant:
            self.log_determinant += run(tree.trunk)
        if self.log_determinant != self.log_determinant:
            raise NotPositiveDefinite

    def inverse(self) -> Array:
        """S at the stored entries."""
        layout, tree = self._layout, self._layout.tree
        values, updates = np.empty(layout.n_entries), threads.workspace(tree.update_size)

        def run(supernodes: Array) -> None:
            fronts.invert(supernodes, *layout.front, values, self._panels, updates)

        run(tree.trunk)
        threads.each(run, tree.branches)
        return values

    def solve(self, b: Array) -> Array:
        """S b"""
        x = self._permuted(b)
        self._sweep(sweeps.forward, x)
        self._sweep(sweeps.backward, x)
        return x[self._layout.place]

    def colour(self, z: Array) -> Array:
        """T z, where T T' = S: a draw from N(0, S) when z is white noise. T is smooth in H."""
        x = self._permuted(z)
        if self._layout.constrained:
            noise, x = x, np.zeros_like(x)
            self._sweep(sweeps.forward, x, noise)
        self._sweep(sweeps.backward, x)
        return x[self._layout.place]

    def colour_adjoint(self, g: Array) -> Array:
        """T' g"""
        x = self._permuted(g)
        self._sweep(sweeps.forward, x)
        if self._layout.constrained:
            noise = np.empty_like(x)
            self._sweep(sweeps.backward, x, noise)
            x = noise
        return x[self._layout.place]

    def _permuted(self, b: Array) -> Array:
        x = np.zeros((len(self._layout.tree.place), *b.shape[1:]))
        x[self._layout.place] = b
        return x

    def _sweep(self, sweep: Callable[..., None], x: Array, noise: Array = _NO_NOISE) -> None:
        if x.size:
            k = x.size // len(x)
            scratch = np.empty(k * self._layout.most_rows + 1)
            sweep(*self._layout.sweep, self._panels, k, x.reshape(-1), noise.reshape(-1), scratch)
