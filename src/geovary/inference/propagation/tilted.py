"""Each row's predictors as they would be with the row's true likelihood in place of its site."""

from collections.abc import Iterator

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Likelihood
from geovary.inference.numerics import small_matrices
from geovary.inference.numerics.quadrature import gauss_hermite

# Nodes along each predictor, by the number of predictors; 5 for more.
_ORDERS = {1: 20, 2: 12, 3: 7}
_VALUES_AT_ONCE = 1 << 16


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
        order: int | None = None,
    ) -> None:
        self._power, self._order = power, order or _ORDERS.get(len(slope[block]), 5)
        self._likelihood, self._block, self._eta = likelihood, block, eta
        self._slope, self._weight, self._centre = (
            slope[block],
            weight[block, block],
            likelihood.log_density(eta),
        )
        identity = np.eye(len(self._slope))[..., None]
        covariance = covariance[block, block] + 1e-10 * identity
        self._root = small_matrices.root(covariance)

        self._mass, first, second, higher = (
            np.zeros(shape)
            for shape in (eta.shape[1], self._slope.shape, covariance.shape, (2, eta.shape[1]))
        )
        for z, _, shares in self._nodes():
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

    def _nodes(self) -> Iterator[tuple[Array, Array, Array]]:
        """A few at a time: z (p, m), the predictors there (P, m, n), and the nodes' shares of the mass (m, n)."""
        nodes, weights = gauss_hermite(self._order, len(self._slope))
        step = max(1, _VALUES_AT_ONCE // self._eta.shape[1])
        for low in range(0, len(weights), step):
            z = nodes[low : low + step].T
            away = z.T @ self._root
            eta = np.repeat(self._eta[:, None], z.shape[1], axis=1)
            eta[self._block] += away
            site = (
                away * (self._slope[:, None] - small_matrices.times(self._weight[:, :, None], away) / 2)
            ).sum(axis=0)
            logs = self._likelihood.log_density(eta) - self._centre - site
            yield z, eta, weights[low : low + step, None] * np.exp(self._power * logs)

    def score(self) -> Array:
        """The derivative of log_mass in the family's hyperparameters."""
        total = -self._likelihood.scores(self._eta).sum(axis=1)
        for _, eta, shares in self._nodes():
            scores = np.where(shares > 0, self._likelihood.scores(eta), 0)
            total += np.einsum("kmn,mn->k", scores, shares / self._mass)
        return total
