"""Area-weighted sums of the expected response over a grid, by period."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import diags_array

from geovary.arrays import Array, Sparse
from geovary.results.grouping import summing
from geovary.results.mean import Mean
from geovary.results.predictors import Predictors

# Cells times draws held at once.
_BATCH = 500_000


@dataclass(frozen=True, eq=False)
class Totals:
    """Sum j of period t is the sum over its cells i of weights[j, i] * mean[i] ** powers[j].

    Results are flat, sum by sum and within that period by period.
    """

    rows: Predictors
    period: Array
    weights: Array
    powers: tuple[int, ...]

    @property
    def mean(self) -> Mean:
        return Mean.of(self.rows.design.family, len(self.rows.design.latent.family_hypers))

    def at_mode(self) -> tuple[Array, Array]:
        """The sums (J, T) at the estimate, and their gradients in the latent vector (J, T, size)."""
        posterior, family = self.rows.posterior, self.rows.design.family
        theta = posterior.theta[: len(posterior.model.family_hypers)]
        sums = np.zeros((len(self.powers), self._periods))
        gradients = np.zeros((*sums.shape, len(posterior.estimate)))
        for block, adders in self._blocks():
            eta = block.at(posterior.estimate)
            mean, slopes = family.mean(eta, theta), family.mean_derivatives(eta, theta)[0]
            for j, (adder, power) in enumerate(zip(adders, self.powers, strict=True)):
                sums[j] += adder @ mean**power
                for slope, matrix in zip(slopes, block.matrices, strict=True):
                    gradients[j] += (
                        adder @ diags_array(power * mean ** (power - 1) * slope) @ matrix
                    ).toarray()
        return sums, gradients

    def bias(self) -> Array:
        """The first sum's conditional mean less its plug-in value, (T,), to second order about the mode."""
        posterior, family = self.rows.posterior, self.rows.design.family
        theta = posterior.theta[: len(posterior.model.family_hypers)]
        conditional = posterior.conditional()
        bias = np.zeros(self._periods)
        for block, adders in self._blocks():
            eta = block.at(posterior.estimate)
            slopes, curvatures = family.mean_derivatives(eta, theta)
            cells = np.empty(eta.shape[1])
            for moments in conditional.moments(block.matrices, block.offset):
                assert moments.covariances is not None
                at = moments.rows
                cells[at] = np.einsum("pn,pn->n", slopes[:, at], moments.means[0] - eta[:, at])
                cells[at] += np.einsum("pqn,pqn->n", curvatures[:, :, at], moments.covariances[0]) / 2
            bias += adders[0] @ cells
        return bias

    def expected(self) -> Array:
        """The first sum's posterior mean, (T,)."""
        total = np.zeros(self._periods)
        for block, adders in self._blocks():
            total += adders[0] @ np.concatenate(
                [self.mean.estimate(moments)[0] for moments in block.moments(block.skewed)]
            )
        return total

    def draws(self, n: int, rng: np.random.Generator) -> Array:
        """(J, T, n)"""
        sums, done, function = np.zeros((len(self.powers), self._periods, n)), 0, self.mean.function
        blocks, cap = list(self._blocks()), np.inf if self.mean.log_part is None else 150.0
        for x, theta in self.rows.posterior.draws(n, rng):
            columns, into = np.ascontiguousarray(x.T), slice(done, done + len(x))
            for block, adders in blocks:
                step = max(_BATCH // len(x), 1)
                for cells in (slice(start, start + step) for start in range(0, len(block.table), step)):
                    eta = np.array([matrix[cells] @ columns for matrix in block.matrices])
                    # The cap keeps a wild draw, and its square, finite.
                    eta = np.minimum(eta + block.offset[:, cells, None], cap)
                    mean = function(eta, theta.T)
                    for j, (adder, power) in enumerate(zip(adders, self.powers, strict=True)):
                        sums[j, :, into] += adder[:, cells] @ (mean if power == 1 else mean**power)
            done += len(x)
        return sums

    @property
    def _periods(self) -> int:
        return int(self.period.max()) + 1

    def _blocks(self) -> Iterator[tuple[Predictors, list[Sparse]]]:
        for cells, block in self.rows.blocks():
            yield block, [summing(self.period[cells], w[cells], self._periods).tocsc() for w in self.weights]
