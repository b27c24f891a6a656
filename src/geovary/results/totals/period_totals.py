"""Area-weighted sums of the expected response over a grid, by period."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import diags_array, vstack

from geovary.arrays import Array, Sparse
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.predictors import PredictionRows
from geovary.results.tabulation.grouping import summing
from geovary.results.totals.sums_of_draws import Sums, bounded


@dataclass(frozen=True, eq=False)
class Totals:
    """Sum j of period t is the sum over its cells i of weights[j, i] * mean[i] ** powers[j].

    Results are flat, sum by sum and within that period by period.
    """

    rows: PredictionRows
    period: Array
    weights: Array
    powers: tuple[int, ...]

    @property
    def mean(self) -> Mean:
        return Mean.of(self.rows.design.family, len(self.rows.design.latent.family_hypers))

    def at_mode(self, shift: Array | float = 0.0) -> tuple[Array, Array]:
        """The sums (J, T) at the estimate, and their gradients in the latent vector (J, T, size).

        `shift` is added to theta.
        """
        posterior, family = self.rows.posterior, self.rows.design.family
        theta = (posterior.theta + shift)[: len(posterior.model.family_hypers)]
        sums = np.zeros((len(self.powers), self._periods))
        gradients = np.zeros((*sums.shape, len(posterior.estimate)))
        for block, adders in self._blocks():
            eta = bounded(family, block.at(posterior.estimate))
            mean, slopes = family.mean(eta, theta), family.mean_derivatives(eta, theta)[0]
            for j, (adder, power) in enumerate(zip(adders, self.powers, strict=True)):
                sums[j] += adder @ mean**power
                for slope, matrix in zip(slopes, block.matrices, strict=True):
                    gradients[j] += (
                        adder @ diags_array(power * mean ** (power - 1) * slope) @ matrix
                    ).toarray()
        return sums, gradients

    def bias(self) -> Array:
        """Each sum's conditional mean less its plug-in value, (J, T), to second order. Every power must be 1."""
        posterior, family = self.rows.posterior, self.rows.design.family
        theta = posterior.theta[: len(posterior.model.family_hypers)]
        conditional = posterior.conditional()
        bias = np.zeros((len(self.powers), self._periods))
        for block, adders in self._blocks():
            eta = block.at(posterior.estimate)
            slopes, curvatures = family.mean_derivatives(eta, theta)
            cells = np.empty(eta.shape[1])
            for moments in conditional.moments(block.matrices, block.offset):
                assert moments.covariances is not None
                at = moments.rows
                cells[at] = np.einsum("pn,pn->n", slopes[:, at], moments.means[0] - eta[:, at])
                cells[at] += np.einsum("pqn,pqn->n", curvatures[:, :, at], moments.covariances[0]) / 2
            bias += [adder @ cells for adder in adders]
        return bias

    def cell_means(self) -> tuple[Array, ...]:
        """Each cell's posterior mean and sd, and whether a far tail decides the mean."""
        chunks = []
        for _, block in self.rows.blocks():
            for moments in block.moments(block.skewed):
                mean, sd = self.mean.estimate(moments)
                chunks.append((mean, sd, self.mean.far_tail(moments, mean, sd)))
        return tuple(map(np.concatenate, zip(*chunks, strict=True)))

    def of_cells(self, cells: Array) -> "Totals":
        return replace(
            self, rows=self.rows.take(cells), period=self.period[cells], weights=self.weights[:, cells]
        )

    def for_draws(self) -> Sums:
        """The same sums with every cell's predictors at hand, to be evaluated many times."""
        design, blocks = self.rows.design, [block for _, block in self.rows.blocks()]
        matrices = tuple(
            vstack(part, format="csr") for part in zip(*(b.matrices for b in blocks), strict=True)
        )
        offset, hypers = np.hstack([block.offset for block in blocks]), len(design.latent.family_hypers)
        return Sums(design.family, hypers, matrices, offset, self.period, self.weights, self.powers)

    @property
    def _periods(self) -> int:
        return int(self.period.max()) + 1

    def _blocks(self) -> Iterator[tuple[PredictionRows, list[Sparse]]]:
        for cells, block in self.rows.blocks():
            yield block, [summing(self.period[cells], w[cells], self._periods).tocsc() for w in self.weights]
