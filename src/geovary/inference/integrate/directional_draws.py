"""Posterior draws, each with lines through it along which the posterior is a standard normal distribution."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy.sparse import block_diag, csr_array, vstack

from geovary.arrays import Array, Sparse
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.memory import affordable_threads
from geovary.sparse import threads
from geovary.sparse.products import Multiplier
from geovary.sparse.tree import running_total

_Result = TypeVar("_Result")
# Each solve reads the whole factor, so it takes this many right-hand sides, or more if they are short.
_FEWEST_SOLVED, _SOLVED_AT_ONCE = 32, 1 << 21


class Lines:
    """The lines of one component of a mixture, for sets of linear quantities.

    A set of q quantities has r = q + 1 lines: on the first its first quantity rises, on the second that one falls,
    and on each of the rest another rises. The quantity is z sds from its mean, and z is N(0, 1) given the line.
    slopes: for each set, (outputs, r): how far its `outputs` @ x move for each unit of z.
    correlations: for each set, (r, r): how far the z of each line does.
    centre: the x about which the draws are symmetric, unless the data leave some direction unbounded.
    """

    def __init__(
        self, posterior: Mixture, number: int, gradients: Sequence[Sparse], outputs: Sequence[Sparse]
    ) -> None:
        system, component = posterior.system, posterior.components[number]
        rows, starts = vstack(gradients, format="csr"), running_total([own.shape[0] for own in gradients])
        if separation := system.separation:
            # The unbounded directions are not normal, so the lines keep their coordinates as they are.
            rows = csr_array(rows - separation.loadings(rows) @ separation.coordinates)
        factor, self.number = component.factored(system), number
        self._posterior = copy(posterior)
        self._posterior.weights, self._posterior.threads = np.ones(1), threads.allowed()
        self._posterior.components = [replace(component, factor=factor)]

        self.centre = self._posterior.estimate
        self.slopes: list[Array] = []
        self.correlations: list[Array] = []
        scales = []
        blocks = starts[:-1] // max(_SOLVED_AT_ONCE // system.size, _FEWEST_SOLVED)
        for first, last in pairwise([*np.unique(blocks, return_index=True)[1], len(blocks)]):
            moves = factor.solve(rows[starts[first] : starts[last]].T.toarray("C"))
            along = separation.with_coordinates(moves, 0.0) if separation else moves
            for t in range(first, last):
                own = slice(starts[t] - starts[first], starts[t + 1] - starts[first])
                covariance = Multiplier(rows[starts[t] : starts[t + 1]]).times(moves, own)
                scale = np.diag(np.maximum(np.diag(covariance), 1e-100) ** -0.5)
                scales.append(scale := np.vstack([scale[0], -scale[0], scale[1:]]))
                self.correlations.append(scale @ covariance @ scale.T)
                self.slopes.append(Multiplier(outputs[t]).times(along, own) @ scale.T)
        self._rows, self._means = Multiplier(rows), (rows @ component.mean)[:, None]
        self._scales = block_diag(scales, format="csr")

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array, Array]]:
        """In chunks of m: x as (size, m), theta as (m, d), and the z of each draw on each set's lines in turn."""
        for x, theta in self._posterior.draws(n, rng):
            x = np.ascontiguousarray(x.T)
            yield x, theta, self._scales @ (self._rows.times(x) - self._means)


def along_lines(
    posterior: Mixture,
    gradients: Sequence[Sparse],
    outputs: Sequence[Sparse],
    counts: Sequence[tuple[int, int]],
    rng: np.random.Generator,
    use: Callable[[Lines, Array, Iterator[tuple[Array, Array, Array]]], _Result],
    make: Callable[..., Lines] = Lines,
) -> list[_Result]:
    """For each component of a "bayes" fit, `use` of its lines, its shares of the `counts`, and its draws.

    Each pair of counts is that of some draws and of a set that holds them. There are enough draws for the largest.
    `gradients` give the quantities, as (q, size) for each set.
    """
    parts = np.diff(counts, axis=1, prepend=0)
    ends = np.floor(np.multiply.outer(np.cumsum(posterior.weights), parts) + rng.random(2)).astype(int)
    ends[-1] = parts
    shares = np.diff(np.minimum(ends, parts), axis=0, prepend=0).cumsum(axis=2)
    generators = rng.spawn(len(shares))

    def one(number: int) -> _Result:
        lines = make(posterior, number, gradients, outputs)
        return use(lines, shares[number], lines.draws(shares[number].max(), generators[number]))

    with threads.using(posterior.threads):
        drawn = np.flatnonzero(shares.any(axis=(1, 2))).tolist()
        return threads.each(one, drawn, affordable_threads(posterior.system.analysis))
