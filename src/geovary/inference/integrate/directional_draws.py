"""Posterior draws, each with lines through it along which the posterior is a standard normal distribution."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array, diags_array

from geovary.arrays import Array, Sparse
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.memory import affordable_threads
from geovary.sparse import threads

_Result = TypeVar("_Result")
_SOLVED_AT_ONCE = 1 << 21


class Lines:
    """The lines of one component of a mixture, for T sets of r linear quantities.

    Along line k of set t, the quantity is z sds from its mean, and z is N(0, 1) given the line.
    slopes: for each set, (outputs, r): how far its `outputs` @ x move for each unit of z.
    correlations: (T, r, r): how far the set's own quantities do.
    """

    def __init__(self, posterior: Mixture, number: int, rows: Sparse, outputs: Sequence[Sparse]) -> None:
        system, component = posterior.system, posterior.components[number]
        if separation := system.separation:
            # The unbounded directions are not normal, so the lines keep their coordinates as they are.
            rows = csr_array(rows - separation.loadings(rows) @ separation.coordinates)
        factor, sets = component.factored(system), len(outputs)
        self.number, self._mean, self._count = number, component.mean, rows.shape[0] // sets
        self._posterior = copy(posterior)
        self._posterior.weights, self._posterior.threads = np.ones(1), threads.allowed()
        self._posterior.components = [replace(component, factor=factor)]

        r, self.slopes = self._count, []
        self.correlations, sds = np.empty((sets, r, r)), np.empty((sets, r))
        step = max(_SOLVED_AT_ONCE // (r * system.size), 1)
        for low in range(0, sets, step):
            block = rows[low * r : (low + step) * r].toarray()
            moves, used = np.zeros(block.shape[::-1]), block.any(axis=1)
            moves[:, used] = factor.solve(np.ascontiguousarray(block[used].T))
            for t in range(low, min(low + step, sets)):
                own = slice((t - low) * r, (t - low + 1) * r)
                covariance = block[own] @ moves[:, own]
                sds[t] = np.sqrt(np.maximum(np.diag(covariance), 1e-100))
                self.correlations[t] = covariance / np.outer(sds[t], sds[t])
                along = moves[:, own] / sds[t]
                if system.separation:
                    along = system.separation.with_coordinates(along, 0.0)
                self.slopes.append(outputs[t] @ along)
        self._scaled = diags_array(1 / sds.ravel()) @ rows

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array, Array]]:
        """In chunks of m: x as (size, m), theta as (m, d), and the z of each draw on each line, (T, r, m)."""
        for x, theta in self._posterior.draws(n, rng):
            x = np.ascontiguousarray(x.T)
            positions = self._scaled @ x - (self._scaled @ self._mean)[:, None]
            yield x, theta, positions.reshape(len(self.slopes), self._count, -1)


def along_lines(
    posterior: Mixture,
    gradients: Sparse,
    outputs: Sequence[Sparse],
    n: int,
    rng: np.random.Generator,
    use: Callable[[Lines, Iterator[tuple[Array, Array, Array]]], _Result],
    make: Callable[..., Lines] = Lines,
) -> list[_Result]:
    """`use` of each component's lines and of its share of n draws, for a "bayes" fit.

    `gradients`, (T * r, size), give the quantities, set by set.
    """
    ends = np.floor(n * np.cumsum(posterior.weights) + rng.random()).astype(int)
    counts = np.diff(np.minimum(np.append(ends[:-1], n), n), prepend=0)
    generators = rng.spawn(len(counts))

    def one(number: int) -> _Result:
        lines = make(posterior, number, gradients, outputs)
        return use(lines, lines.draws(counts[number], generators[number]))

    with threads.using(posterior.threads):
        return threads.each(
            one, np.flatnonzero(counts).tolist(), affordable_threads(posterior.system.analysis)
        )
