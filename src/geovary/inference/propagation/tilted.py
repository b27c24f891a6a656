"""Each row's predictors as they would be with the row's true likelihood in place of its site."""

from collections.abc import Iterator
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
        self._power, count = power, len(slope[block])
        order = order or _ORDERS.get(count, 5)
        self._rule = gauss_hermite(order, count) if isinstance(order, int) else uneven_hermite(order)
        self.n_nodes = len(self._rule[1])
        self._likelihood, self._block, self._eta = likelihood, block, eta
        self._slope, self._weight = slope[block], weight[block, block]
        self._centre = self._density(eta)
        identity = np.eye(len(self._slope))[..., None]
        covariance = covariance[block, block] + 1e-10 * identity
        self._root = small_matrices.root(covariance)

        self._mass, first, second, higher = (
            np.zeros(shape)
            for shape in (eta.shape[1], self._slope.shape, covariance.shape, (2, eta.shape[1]))
        )
        # The score needs the shares again, so they are kept if they are not too many.
        kept = self.n_nodes * eta.shape[1] <= _MOST_KEPT
        self._kept: list[Array] = []
        for z, weights, away, moved in self._nodes():
            shares = self._shares(weights, away, moved)
            self._kept += [shares] * kept
            self._mass += shares.sum(axis=0)
            first += z @ shares
            second += (z[:, None] * z) @ shares
            higher += z[0] ** [[3], [4]] @ shares
        first, second, (cubed, quartic) = first / self._mass, second / self._mass, higher / self._mass
        self.log_mass = float(np.log(self._mass).sum()) / power
        self.third = (
            (first[0] * (3 * second[0, 0] - 2 * first[0] ** 2) - cubed) / self._root[0, 0] ** 3 / power
        )
        mean, square = first[0], second[0, 0]
        excess = quartic - 4 * cubed * mean - 3 * square**2 + 12 * square * mean**2 - 6 * mean**4
        self.fourth = -excess / self._root[0, 0] ** 4 / power

        # A few nodes can make a narrow distribution look narrower still; the next sweep will see it better.
        variance = second - first[:, None] * first
        least = -small_matrices.largest_eigenvalue(-variance)
        precision = small_matrices.inverse(variance + np.maximum(0.05 - least, 0) * identity)[0]
        back = small_matrices.product(small_matrices.inverse(covariance)[0], self._root)
        self.pull = small_matrices.times(back, small_matrices.times(precision, first)) / power
        self.stiffening = small_matrices.product(
            small_matrices.product(back, (precision - identity) / power), back.swapaxes(0, 1)
        )
        self.spread = float(np.abs(precision - identity).max() / (2 * power))

    def _nodes(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        """A few at a time: z (p, m), their weights, the block's change there (p, m, n), and all the predictors."""
        nodes, weights = self._rule
        step = max(1, _VALUES_AT_ONCE // self._eta.shape[1])
        for low in range(0, len(weights), step):
            z = nodes[low : low + step].T
            away = z.T @ self._root
            eta = np.repeat(self._eta[:, None], z.shape[1], axis=1)
            eta[self._block] += away
            yield z, weights[low : low + step], away, eta

    def _shares(self, weights: Array, away: Array, eta: Array) -> Array:
        """The nodes' shares of each row's mass, (m, n)."""
        bend = small_matrices.times(self._weight[:, :, None], away) / 2
        logs = self._density(eta) - self._centre - (away * (self._slope[:, None] - bend)).sum(axis=0)
        return weights[:, None] * np.exp(logs if self._power == 1 else self._power * logs)

    def _density(self, eta: Array) -> Array:
        if len(self._slope) < len(eta):
            return self._likelihood.part_log_density(eta, self._block.start)
        return self._likelihood.log_density(eta)

    def score(self, at_mean: Array) -> Array:
        """The derivative of log_mass in the family's hyperparameters, given each row's score at eta."""
        moved = self._eta.copy()
        moved[self._block] += self._root.sum(axis=1)
        if len(self._slope) < len(moved) and np.array_equal(self._likelihood.scores(moved), at_mean):
            return np.zeros(len(at_mean))  # they belong to another part
        total = -at_mean.sum(axis=1)
        for k, (_, weights, away, eta) in enumerate(self._nodes()):
            shares = self._kept[k] if self._kept else self._shares(weights, away, eta)
            scores = np.where(shares > 0, self._likelihood.scores(eta), 0)
            total += np.einsum("kmn,mn->k", scores, shares / self._mass)
        return total

    def agrees_with(self, finer: "Tilted", within: float) -> bool:
        """Whether fewer nodes give the same update within so many sds, in each row and over all rows together."""
        sds = np.sqrt((self._root**2).sum(axis=1))
        bent = np.abs(self.stiffening - finer.stiffening) * sds * sds[:, None]
        held = np.abs(self._weight * sds * sds[:, None]).sum()
        errors = [(np.abs(self.pull - finer.pull) * sds).max(), bent.max(), bent.sum() / (held + 1e-6)]
        return bool(np.max(errors) < within and abs(self.log_mass - finer.log_mass) < 10 * within)
