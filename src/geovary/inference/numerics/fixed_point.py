"""Anderson's acceleration of an iteration that converges slowly to a fixed point."""

import numpy as np

from geovary.arrays import Array

_REMEMBERED = 3


class Anderson:
    """Moves to that mixture of the latest iterates whose own misses most nearly cancel."""

    def __init__(self) -> None:
        self._earlier: list[tuple[Array, Array]] = []

    def step(self, here: Array, move: Array, miss: Array) -> Array:
        """The move to make in place of the plain one. `miss` is that plain move, in the units that matter."""
        earlier, target, miss = self._earlier, here + move, miss.ravel()
        self._earlier = [*earlier, (target, miss)][-_REMEMBERED:]
        if not earlier:
            return move
        changes = np.array([other - miss for _, other in earlier])
        products = changes @ changes.T
        products += (1e-6 * np.trace(products) + 1e-300) * np.eye(len(earlier))
        shares = np.linalg.solve(products, -changes @ miss)
        return move + sum(share * (other - target) for share, (other, _) in zip(shares, earlier, strict=True))
