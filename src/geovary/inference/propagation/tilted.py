"""Each row's predictors as they would be with the row's true likelihood in place of its site."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Likelihood
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.quadrature import gauss_hermite, uneven_hermite

# Nodes along each predictor, by the number of predictors; 5 for more.
_ORDERS = {1: 20, 2: 12, 3: 7}
_VALUES_AT_ONCE, _MOST_KEPT = 1 << 15, 1 << 23

# The number of nodes along every predictor, or along each.
Order: TypeAlias = int | tuple[int, ...]


@dataclass(frozen=True, eq=False)
class _Rule:
    """Nodes for N(0, I), after one at z = 0 that has no weight unless it is the rule's own.

    powers: (m, 1 + p + p^2), at each node 1, z and the products of two of z.
    weighted: those, and the first z's cube and fourth power, times the node's weight, with a column for each node.
    """

    size: int
    powers: Array
    weighted: Array


@cache
def _rule(order: Order, count: int) -> _Rule:
    nodes, weights = gauss_hermite(order, count) if isinstance(order, int) else uneven_hermite(order)
    size, central = len(weights), np.abs(nodes).max(axis=1) < 1e-12
    z, weights = (
        np.vstack([np.zeros(count), nodes[~central]]),
        np.append(weights @ central, weights[~central]),
    )
    powers = np.column_stack([np.ones(len(z)), z, (z[:, None] * z[..., None]).reshape(len(z), -1)])
    return _Rule(size, powers, np.vstack([powers.T, z[:, 0] ** [[3], [4]]]) * weights)


class Tilted:
    """For the predictors in `block`, by quadrature in z, where they are eta + root z and z is now N(0, I).

    log_mass: what the swap adds to the log marginal likelihood, over the log likelihood at eta.
    pull, stiffening: the changes to the sites' slope and curvature that give the predictors these moments.
    spread: the largest relative change of an sd. third: the dW / d eta that gives the first its skewness.
    fourth: the second derivative of W that gives it its kurtosis.
    order: the number of nodes along each predictor, if not the usual one.
    With a `power` below 1 only that share of the site is swapped, and the results are scaled up again.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        block: slice,
        eta: Array,
        covariance: Array,
        slope: Array,
        weight: Array,
        power: float = 1.0,
        order: Order | None = None,
    ) -> None:
        self._power, count, self._n_rows = power, len(slope[block]), eta.shape[1]
        self._rule = _rule(order or _ORDERS.get(count, 5), count)
        self.n_nodes = self._rule.size
        slope, weight, covariance = slope[block], weight[block, block], covariance[block, block]
        self._rows: Array | slice = slice(None)
        if count == 1 < len(eta) and (part := likelihood.part(block.start)):
            (self._rows, likelihood), eta, block = part, eta[block], slice(1)
            eta, slope, weight, covariance = map(self._own, (eta, slope, weight, covariance))
        self._likelihood, self._block, self._eta, self._weight = likelihood, block, eta, weight
        identity = np.eye(count)[..., None]
        covariance = covariance + 1e-10 * identity
        self._root = root = small_matrices.root(covariance)
        # The predictors and the log of the site at the nodes are both polynomials in z. These are their coefficients.
        self._line = np.concatenate([eta[block, None], root], axis=1)
        bend = small_matrices.product(root.swapaxes(0, 1), small_matrices.product(weight, root))
        self._site = np.empty((self._rule.powers.shape[1], eta.shape[1]))
        self._site[1 : 1 + count] = small_matrices.times(root.swapaxes(0, 1), slope)
        self._site[1 + count :] = -0.5 * bend.reshape(count * count, -1)

        # The score needs the ratios again, so they are kept if they are not too many.
        kept = self.n_nodes * eta.shape[1] <= _MOST_KEPT
        self._kept: list[Array] = []
        for nodes, moved in self._nodes():
            ratios = self._ratios(nodes, moved)
            self._kept += [ratios] * kept
            if nodes.start:
                self._sums += self._rule.weighted[:, nodes] @ ratios
            else:
                self._sums: Array = self._rule.weighted[:, nodes] @ ratios
        self.log_mass = float(np.log(self._sums[0]).sum()) / power
        moments = self._sums[1:-2] / self._sums[0]
        first, second = moments[:count], moments[count:].reshape(covariance.shape)

        # A few nodes can make a narrow distribution look narrower still; the next sweep will see it better.
        variance = second - first[:, None] * first
        precision = small_matrices.inverse(variance + small_matrices.shortfall(variance, 0.05) * identity)[0]
        back = small_matrices.product(small_matrices.inverse(covariance)[0], root)
        gained = (precision - identity) / power
        self._pull = small_matrices.times(back, small_matrices.times(precision, first)) / power
        self._stiffening = small_matrices.product(small_matrices.product(back, gained), back.swapaxes(0, 1))
        self.spread = float(np.abs(gained).max(initial=0) / 2)

    def _own(self, by_row: Array) -> Array:
        return by_row if isinstance(self._rows, slice) else by_row.take(self._rows, axis=-1)

    def _in_all_rows(self, own: Array) -> Array:
        """With zeros in the rows on which the block has no bearing."""
        if isinstance(self._rows, slice):
            return own
        every = np.zeros((own.size // len(self._rows), self._n_rows))
        for into, values in zip(every, own.reshape(len(every), -1), strict=True):
            into[self._rows] = values
        return every.reshape(*own.shape[:-1], -1)

    @cached_property
    def pull(self) -> Array:
        return self._in_all_rows(self._pull)

    @cached_property
    def stiffening(self) -> Array:
        return self._in_all_rows(self._stiffening)

    @cached_property
    def _higher(self) -> Array:
        """Minus the first predictor's third and fourth cumulants in z, each over that power of its sd."""
        mean, square, cubed, quartic = self._sums[[1, 1 + len(self._root), -2, -1]] / self._sums[0]
        skew = cubed - mean * (3 * square - 2 * mean**2)
        excess = quartic - 4 * cubed * mean - 3 * square**2 + mean**2 * (12 * square - 6 * mean**2)
        sd = self._root[0, 0]
        return self._in_all_rows(np.array([skew, excess / sd]) / (-self._power * sd * sd * sd))

    @property
    def third(self) -> Array:
        return self._higher[0]

    @property
    def fourth(self) -> Array:
        return self._higher[1]

    def _nodes(self) -> Iterator[tuple[slice, Array]]:
        """A few nodes at a time, and all the predictors there, (P, m, n)."""
        powers, count = self._rule.powers, len(self._root)
        step = max(1, _VALUES_AT_ONCE // self._eta.shape[1])
        for low in range(0, len(powers), step):
            nodes = slice(low, low + step)
            eta = own = powers[nodes, : 1 + count] @ self._line
            if count < len(self._eta):
                eta = np.repeat(self._eta[:, None], own.shape[1], axis=1)
                eta[self._block] = own
            yield nodes, eta

    def _ratios(self, nodes: slice, eta: Array) -> Array:
        """At these nodes, the likelihood over the site, (m, n). The two are made equal at z = 0, which comes first."""
        density = self._likelihood.log_density(eta)
        if not nodes.start:
            self._site[0] = density[0]
        logs = self._rule.powers[nodes] @ self._site
        np.subtract(density, logs, out=logs)
        if self._power != 1:
            logs *= self._power
        return np.exp(logs, out=logs)

    def score(self, at_mean: Array) -> Array:
        """The derivative of log_mass in the family's hyperparameters, given each row's score at eta."""
        at_mean = self._own(at_mean)
        total = -at_mean.sum(axis=1)
        if len(self._root) < len(self._eta):
            moved = self._eta.copy()
            moved[self._block] += self._root.sum(axis=1)
            if np.array_equal(self._likelihood.scores(moved), at_mean):
                return np.zeros(len(at_mean))  # they belong to another part
        for k, (nodes, eta) in enumerate(self._nodes()):
            if not len(scores := self._likelihood.scores(eta)):
                return np.zeros(len(at_mean))
            ratios = self._kept[k] if self._kept else self._ratios(nodes, eta)
            terms = scores * ratios
            if not np.isfinite(terms.sum()):  # a score may overflow at a node that has no share
                terms = np.where(ratios > 0, terms, 0)
            total += (self._rule.weighted[0, nodes] @ terms) @ (1 / self._sums[0])
        return total

    def agrees_with(self, finer: "Tilted", within: float) -> bool:
        """Whether fewer nodes give the same update within so many sds, in each row and over all rows together."""
        sds = np.sqrt((self._root**2).sum(axis=1))
        bent = np.abs(self._stiffening - finer._stiffening) * sds * sds[:, None]
        held = np.abs(self._weight * sds * sds[:, None]).sum()
        errors = [(np.abs(self._pull - finer._pull) * sds).max(), bent.max(), bent.sum() / (held + 1e-6)]
        return bool(np.max(errors) < within and abs(self.log_mass - finer.log_mass) < 10 * within)
