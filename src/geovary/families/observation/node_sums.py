"""The log of a sum of densities, and its exact derivatives from those of each density.

The derivatives of log sum(w exp(l)) are the cumulants of the derivatives of l, with each node weighted by its
share of the sum. So any family whose density has derivatives has them for its censored rows too.
"""

import numpy as np

from geovary.arrays import Array
from geovary.families.observation.interval_nodes import Nodes


def _thrice(matrix: Array, vector: Array) -> Array:
    """M[p, q] v[r], summed over the three places that r can take."""
    product = matrix[:, :, None] * vector
    return product + product.swapaxes(1, 2) + product.swapaxes(0, 2)


def _twice(first: Array, second: Array) -> Array:
    """a[k, p] b[q] + a[k, q] b[p]"""
    product = first[:, :, None] * second
    return product + product.swapaxes(1, 2)


class NodeSum:
    """Each row's probability, from the log density (..., nodes) at its nodes.

    outside: marks the rows whose probability is 1 less their sum.
    shares: each node's signed share of its row's probability.
    """

    def __init__(self, nodes: Nodes, log_density: Array, outside: Array | None = None) -> None:
        outside = outside if outside is not None and outside.any() else None
        self._owner, self._starts, self._outside = nodes.owner, nodes.starts, outside
        logs = log_density + nodes.log_slopes
        if not logs.min() > -1e300:
            logs = np.fmax(logs, -1e300)
        top = np.maximum.reduceat(logs, self._starts, axis=-1)
        if outside is not None:
            top[..., outside] = 0.0
        masses = nodes.weights * np.exp(logs - self._spread(top))
        if outside is None:
            total = self._sum(masses)
        else:
            masses *= self._spread(1 - 2.0 * outside)
            # Where a zero is all but certain, 1 less its probability would have no digits left.
            zeros = nodes.zeros[outside[nodes.owner[nodes.zeros]]]
            terms = masses.copy() if len(zeros) else masses
            terms[..., zeros], ones = -np.expm1(logs[..., zeros]), 1.0 * outside
            ones[nodes.owner[zeros]] = 0.0
            total = self._sum(terms) + ones
        total = np.maximum(total, 1e-300)
        self.log_probability = top + np.log(total)
        self.shares = masses / self._spread(total)

    def _spread(self, by_row: Array) -> Array:
        return by_row.take(self._owner, axis=-1)

    def _sum(self, by_node: Array) -> Array:
        return np.add.reduceat(by_node, self._starts, axis=-1)

    def mean(self, by_node: Array) -> Array:
        found = self._sum(self.shares * by_node)
        # A derivative may overflow at a node that has no share.
        return (
            found
            if np.isfinite(found).all()
            else self._sum(np.where(self.shares != 0, self.shares * by_node, 0))
        )

    def _centred(self, slopes: Array) -> tuple[Array, Array, Array]:
        """The mean of the slopes, the slopes less a centre, and the mean of those.

        A sum taken from 1 is not centred: the 1 is a node with no slope, which then adds nothing to any moment.
        """
        mean = self.mean(slopes)
        rest = np.zeros_like(mean) if self._outside is None else mean * self._outside
        return mean, slopes - self._spread(mean - rest), rest

    def orders(self, terms: list[Array]) -> list[Array]:
        """As `Likelihood._orders`, from its result at the nodes."""
        found = [self.log_probability]
        if len(terms) == 2:
            found.append(self.mean(terms[1]))
        if len(terms) > 2:
            mean, slopes, first = self._centred(terms[1])
            squares = slopes[:, None] * slopes
            second = self.mean(terms[2] + squares)
            found += [mean, second - first[:, None] * first]
        if len(terms) > 3:
            third = self.mean(terms[3] + _thrice(terms[2], slopes) + squares[:, :, None] * slopes)
            found.append(third - _thrice(second - 2 / 3 * first[:, None] * first, first))
        return found

    def mixed(self, terms: list[Array], mixed: list[Array]) -> list[Array]:
        """As `Likelihood._mixed`, from its result at the nodes and that of `_orders` up to the second."""
        (_, slopes, first), (score, scores, own) = self._centred(terms[1]), self._centred(mixed[0])
        bends = terms[2] + slopes[:, None] * slopes
        across = self.mean(mixed[1] + scores[:, None] * slopes)
        second = self.mean(mixed[2] + _twice(mixed[1], slopes) + scores[:, None, None] * bends)
        second -= _twice(across, first) + own[:, None, None] * (self.mean(bends) - 2 * first[:, None] * first)
        return [score, across - own[:, None] * first, second]
