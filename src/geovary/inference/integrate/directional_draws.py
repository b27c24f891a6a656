"""Posterior draws, each with lines through it along which the posterior is a standard normal distribution."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array, vstack

from geovary.arrays import Array, Sparse
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.memory import affordable_threads
from geovary.sparse import threads
from geovary.sparse.products import Multiplier
from geovary.sparse.tree import running_total

_Result = TypeVar("_Result")
# Takes the number of a chunk's first draw, x as (size, m), theta as (m, d), and z on each set's lines in turn.
ChunkUse = Callable[[int, Array, Array, Array], _Result]

# A sweep reads the whole factor, so it takes about this many vectors; or more draws, up to this many values.
_AT_ONCE, _DRAWN_AT_ONCE = 28, 3 << 20
# Components with larger factors go one at a time, and the threads share each one's work.
_LARGE_FACTOR_BYTES = 1e8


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
        rows, starts = (
            vstack(gradients, format="csr"),
            running_total(np.array([own.shape[0] for own in gradients])),
        )
        if separation := system.separation:
            # The unbounded directions are not normal, so the lines keep their coordinates as they are.
            rows = csr_array(rows - separation.loadings(rows) @ separation.coordinates)
        factor = component.factored(system)
        self._posterior = copy(posterior)
        self._posterior.weights, self._posterior.threads = np.ones(1), 1
        self._posterior.components = [replace(component, factor=factor)]
        self.centre = self._posterior.estimate

        def solved(sets: tuple[int, int]) -> list[tuple[Array, Array, Array]]:
            """For each of a run of sets: its lines' factors from quantity to z, its correlations, and its slopes."""
            first, last = sets
            block, found = rows[starts[first] : starts[last]], []
            moves = factor.solve(block.T.toarray("C"))
            covariances = Multiplier(block).times(moves)
            moves = separation.with_coordinates(moves, 0.0) if separation else moves
            for t in range(first, last):
                own = slice(starts[t] - starts[first], starts[t + 1] - starts[first])
                scale = np.diag(np.maximum(np.diag(covariances[own, own]), 1e-100) ** -0.5)
                scale = np.vstack([scale[0], -scale[0], scale[1:]])
                slopes = Multiplier(outputs[t]).times(moves, own) @ scale.T
                found.append((scale.sum(axis=1), scale @ covariances[own, own] @ scale.T, slopes))
            return found

        firsts = np.unique(starts[:-1] // _AT_ONCE, return_index=True)[1].tolist()
        runs = threads.each(solved, list(pairwise([*firsts, len(outputs)])))
        scales, self.correlations, self.slopes = zip(*chain.from_iterable(runs), strict=True)
        self._rows, self._means = Multiplier(rows), (rows @ component.mean)[:, None]
        self._scales = np.concatenate(scales)[:, None]
        self._quantities = np.insert(np.arange(starts[-1]), starts[:-1], starts[:-1])

    def draws(self, n: int, rng: np.random.Generator, use: ChunkUse[_Result]) -> list[_Result]:
        """`use` of each chunk of n draws. Chunks may run side by side."""
        count = -(-n // max(_DRAWN_AT_ONCE // len(self._posterior.central.mean), _AT_ONCE))
        ends, generators = np.linspace(0, n, count + 1).astype(int), rng.spawn(count)

        def chunk(k: int) -> _Result:
            xs, thetas = zip(*self._posterior.draws(ends[k + 1] - ends[k], generators[k]), strict=True)
            x, theta = np.ascontiguousarray((np.vstack(xs) if len(xs) > 1 else xs[0]).T), np.vstack(thetas)
            return use(
                ends[k], x, theta, self._scales * (self._rows.times(x) - self._means)[self._quantities]
            )

        return threads.each(chunk, range(count))


def along_lines(
    posterior: Mixture,
    gradients: Sequence[Sparse],
    outputs: Sequence[Sparse],
    counts: Sequence[tuple[int, int]],
    rng: np.random.Generator,
    use: Callable[[Lines, Array], ChunkUse[_Result]],
    make: Callable[..., Lines] = Lines,
) -> list[tuple[int, _Result]]:
    """The results of each chunk of a "bayes" fit's draws, each with the number of its component.

    From a component's lines and its shares of the `counts`, `use` makes the function that takes its chunks.
    Each pair of counts is that of some draws and of a set that holds them. There are enough draws for the largest.
    `gradients` give the quantities, as (q, size) for each set.
    """
    parts = np.diff(counts, axis=1, prepend=0)
    ends = np.floor(np.multiply.outer(np.cumsum(posterior.weights), parts) + rng.random(2)).astype(int)
    ends[-1] = parts
    shares = np.diff(np.minimum(ends, parts), axis=0, prepend=0).cumsum(axis=2)
    generators = rng.spawn(len(shares))

    def one(number: int) -> list[tuple[int, _Result]]:
        lines = make(posterior, number, gradients, outputs)
        results = lines.draws(shares[number].max(), generators[number], use(lines, shares[number]))
        return [(number, result) for result in results]

    analysis = posterior.system.analysis
    most = 1 if analysis.factor_bytes > _LARGE_FACTOR_BYTES else affordable_threads(analysis)
    with threads.using(posterior.threads):
        drawn = np.flatnonzero(shares.any(axis=(1, 2))).tolist()
        return list(chain.from_iterable(threads.each(one, drawn, most)))
