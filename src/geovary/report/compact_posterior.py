"""The joint posterior of a large map's values, in a form small enough for a page to work out any contrast.

It is a mixture over the hyperparameters. Each of their values has a weight, a step along a few directions in which they
move the means, and a factor on the sds. Values that give the map a like roughness share one sparse covariance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.inference.moments import Moments
from geovary.inference.posterior import Posterior
from geovary.report.covariance_completion import ChordalPattern
from geovary.report.packing import floats
from geovary.results.tabulation.linear import moments_of

# One factorisation at the centre of the hyperparameters gives the shape, if it gives the sds of this many contrasts
# to within this share. A larger model is allowed the second share. If some hyperparameter is so poorly known that it
# changes the size of a map's sds by the last, its shape is pooled from a few values of them.
_LARGEST_INTEGRATED = 4_000
_TRIED, _TOLERATED, _TOLERATED_IF_LARGE, _POORLY_KNOWN = 48, 0.005, 0.02, 0.25
_POOLED = 4
_LOADINGS = 4
# A group spans this much of the log of a contrast's sd over a place's, if the posterior sd of that is over the second.
_GROUP_WIDTH, _ALIKE = 0.25, 0.1
_MOST_GROUPS = 8


@dataclass(frozen=True)
class _Spread:
    """How K values of the hyperparameters move the n values of one layer.

    loadings: (n, r), the directions in which they move the means. steps: (K, r), how far each does. Under "ml" and
        "reml" the moves are normal, and there are no steps.
    within: (n,), the variance that the loadings leave. sizes: (K,), that variance's sum at each value, over its mean.
    groups: (K,), the covariance that each value takes.
    """

    weights: Array
    loadings: Array
    steps: Array
    within: Array
    sizes: Array
    groups: Array

    @classmethod
    def of(cls, chunks: list[Moments], errors: Array | None) -> Self:
        """`errors` says how the rows move with the normal errors of the hyperparameters, if those are normal."""
        total = np.concatenate([chunk.sd**2 for chunk in chunks])
        variances = [
            chunk.covariances[:, 0, 0].sum(axis=1) for chunk in chunks if chunk.covariances is not None
        ]
        weights, loadings, steps, sizes = np.ones(1), np.zeros((len(total), 0)), np.zeros((1, 0)), np.ones(1)
        if errors is not None:
            lengths, directions = _largest_directions(errors.T)
            loadings = directions * lengths
        elif variances and len(chunks[0].weights) > 1:
            weights, sizes = chunks[0].weights, np.sum(variances, axis=0) + 1e-300
            moves = np.hstack([chunk.means[:, 0] - chunk.mean for chunk in chunks])
            lengths, directions = _largest_directions(moves * np.sqrt(weights)[:, None])
            loadings, steps = directions * lengths, moves @ directions / lengths
        within = np.maximum(total - (loadings**2).sum(axis=1), 0)
        return cls(weights, loadings, steps, within, sizes / (weights @ sizes), np.zeros(len(weights), int))

    @property
    def change_of_scale(self) -> float:
        """The root mean square by which the hyperparameters move the sds, as a share of them."""
        return float(np.sqrt(self.weights @ (np.sqrt(self.sizes) - 1) ** 2))

    @property
    def shares(self) -> Array:
        """(G, K): the weight of each value within each group."""
        held = self.weights * (self.groups == np.arange(self.groups.max() + 1)[:, None])
        return held / held.sum(axis=1, keepdims=True)

    def grouped(self, contrasts: Moments, most: int) -> Self:
        """A poorly known range changes the sds of near places' contrasts quite unlike those of far ones."""
        if len(self.weights) == 1 or contrasts.covariances is None:
            return self
        logs = np.log(np.maximum(contrasts.covariances[:, 0, 0], 1e-300) / self.sizes[:, None]) / 2
        logs = (logs - self.weights @ logs)[:, contrasts.sd > 0]
        sds = np.sqrt(self.weights @ logs**2)
        if sds.max(initial=0) <= _ALIKE:
            return self
        roughness = logs[:, sds.argmax()]
        width = max(_GROUP_WIDTH, np.ptp(roughness) / (most - 0.01))
        bins = np.where(self.weights > 0, (roughness - roughness.min()) // width, -1)
        groups = np.searchsorted(np.unique(bins[bins >= 0]), bins)
        return replace(self, groups=groups)

    def variances(self, chunk: Moments, loadings: Array) -> Array:
        """(G, m): the variance of these rows within each group, less what their loadings carry."""
        if not self.groups.any() or chunk.covariances is None:
            return (chunk.sd**2 - (loadings**2).sum(axis=1))[None]
        left = chunk.means[:, 0] - chunk.mean - self.steps @ loadings.T
        return self.shares @ (chunk.covariances[:, 0, 0] + left**2)

    def mixture(self) -> list[dict[str, Any]]:
        scales = np.sqrt(self.sizes / (self.shares @ self.sizes)[self.groups])
        parts = zip(self.weights, self.groups.tolist(), scales, self.steps.tolist(), strict=True)
        return [dict(zip(("weight", "group", "scale", "steps"), part, strict=True)) for part in parts]


def compact_posteriors(
    posterior: Posterior, matrices: list[Sparse], pattern: ChordalPattern, most_factors: int
) -> list[dict[str, Any]]:
    """What contrast.js needs of each layer, with no more than so many factors among them all."""
    if not matrices:
        return []
    matrices, errors = [matrix[pattern.order] for matrix in matrices], posterior.theta_errors()
    spreads = [
        _Spread.of(chunks, errors and matrix @ errors[1])
        for matrix, chunks in zip(matrices, _layer_moments(posterior, matrices), strict=True)
    ]
    found = None
    if posterior.method != "mcmc":
        tried = _tried_pairs(pattern, max(_TRIED // len(matrices), 4))
        first, second = pattern.pairs[:, tried]
        exact = list(_layer_moments(posterior, [matrix[first] - matrix[second] for matrix in matrices]))
        spare = most_factors - len(matrices)
        for layer, (contrasts, *_) in enumerate(exact):
            spreads[layer] = spreads[layer].grouped(contrasts, min(_MOST_GROUPS, 1 + spare))
            spare -= spreads[layer].groups.max()
        if not any(spread.groups.any() for spread in spreads):
            sds = [np.concatenate([chunk.sd for chunk in chunks]) for chunks in exact]
            found = _from_a_stand_in(posterior, matrices, pattern, spreads, tried, sds)
    found = found or _variances(posterior, matrices, pattern, spreads)
    return [
        {
            "factors": [
                dict(zip(("weights", "sds"), map(floats, pattern.fitted(row)), strict=True)) for row in rows
            ],
            "loadings": floats(spread.loadings),
            "mixture": spread.mixture(),
        }
        for spread, rows in zip(spreads, found, strict=True)
    ]


def _layer_moments(posterior: Posterior, matrices: list[Sparse]) -> Iterator[list[Moments]]:
    layers = groupby(moments_of(posterior, matrices), itemgetter(0))
    return ([chunk for _, chunk in chunks] for _, chunks in layers)


def _tried_pairs(pattern: ChordalPattern, count: int) -> Array:
    """Half are neighbours, as the first pair of an early place is, and half are spread over all the pairs."""
    near = pattern.starts[np.linspace(0, len(pattern.order) // 2, count // 2).astype(int)]
    return np.append(near, np.linspace(0, pattern.pairs.shape[1] - 1, count // 2).astype(int))


def _with_pairs(rows: Any, pattern: ChordalPattern) -> list[Any]:
    return [rows, rows[pattern.pairs[0]] - rows[pattern.pairs[1]]]


def _variances(
    posterior: Posterior, matrices: list[Sparse], pattern: ChordalPattern, spreads: list[_Spread]
) -> list[Array]:
    """For each layer and group, the variance of each place and then of each pair's contrast."""
    rows = [sparse.vstack(_with_pairs(matrix, pattern), format="csr") for matrix in matrices]
    found = []
    for layer, chunks in groupby(moments_of(posterior, rows), itemgetter(0)):
        spread = spreads[layer]
        loadings = np.vstack(_with_pairs(spread.loadings, pattern))
        found.append(np.hstack([spread.variances(chunk, loadings[chunk.rows]) for _, chunk in chunks]))
    return found


def _from_a_stand_in(
    posterior: Posterior,
    matrices: list[Sparse],
    pattern: ChordalPattern,
    spreads: list[_Spread],
    tried: Array,
    exact: list[Array],
) -> list[Array] | None:
    """As `_variances`, with correlations from far fewer factorisations. None if they miss the tried pairs' sds."""
    small = posterior.model.size <= _LARGEST_INTEGRATED
    poorly_known = not small and max(spread.change_of_scale for spread in spreads) > _POORLY_KNOWN
    stand_in = posterior.pooled(_POOLED) if poorly_known else posterior.conditional()
    plain = [replace(spread, loadings=spread.loadings[:, :0]) for spread in spreads]
    (first, second), found = pattern.pairs, []
    for spread, (row,), sds in zip(
        spreads, _variances(stand_in, matrices, pattern, plain), exact, strict=True
    ):
        own, shared = pattern.covariances(row)
        within, loadings = spread.within, spread.loadings
        scale = np.sqrt(within / np.maximum(own, 1e-300))
        apart = within[first] + within[second] - 2 * shared * scale[first] * scale[second]
        carried = ((loadings[first[tried]] - loadings[second[tried]]) ** 2).sum(axis=1)
        misses = np.abs(np.sqrt(np.abs(apart[tried] + carried)) - sds)
        if (misses > sds * (_TOLERATED if small else _TOLERATED_IF_LARGE)).any():
            return None
        found.append(np.append(within, apart)[None])
    return found


def _largest_directions(moves: Array) -> tuple[Array, Array]:
    _, lengths, directions = np.linalg.svd(moves, full_matrices=False)
    return lengths[:_LOADINGS] + 1e-150, directions[:_LOADINGS].T
