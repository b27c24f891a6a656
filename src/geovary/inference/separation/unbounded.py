"""Puts the distribution of s in place of the stand-in with which the rest was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from geovary.arrays import Array, Sparse
from geovary.inference.moments import Moments
from geovary.inference.separation.split import Separation

# The probabilities between which a sampled quantity counts as normal. They crowd into the tails.
STRATA = ndtr(np.linspace(-3.2, 3.2, 41))


@dataclass(frozen=True, eq=False)
class Unbounded:
    """s has the mean `centre` and the covariance root root'. It is normal unless there is a `sample`, (m, r).

    shared: (size, r), the covariance of x with G x under the stand-in, which is the same at every theta.
    """

    separation: Separation
    shared: Array
    centre: Array
    root: Array
    sample: Array

    def draws(self, n: int, rng: np.random.Generator) -> Array:
        """(r, n)"""
        if len(self.sample):
            return self.sample[np.resize(rng.permutation(len(self.sample)), n)].T
        return self.centre[:, None] + self.root @ rng.standard_normal((len(self.centre), n))

    def moments(self, moments: Moments, matrices: Sequence[Sparse]) -> Moments:
        """From moments whose means have s at its centre, and whose covariances are still those of the stand-in."""
        loadings = [self.separation.loadings(matrix) for matrix in matrices]
        rows = np.flatnonzero(sum(np.diff(own.indptr) for own in loadings))
        if not len(rows):
            return moments
        assert moments.covariances is not None
        moved = np.array([own[rows].toarray() for own in loadings])
        shared = np.array([sparse.csr_array(matrix)[rows] @ self.shared for matrix in matrices])
        shared -= moved @ (self.separation.coordinates @ self.shared) / 2
        change = -np.einsum("pnr,qnr->pqn", moved, shared)
        change += change.swapaxes(0, 1).copy()
        if not len(self.sample):
            change += np.einsum("pnr,qnr->pqn", moved @ self.root, moved @ self.root)
        covariances = moments.covariances.copy()
        covariances[..., rows] += change
        for p in range(len(matrices)):
            np.maximum(covariances[:, p, p], 0, out=covariances[:, p, p])
        moments = replace(moments, covariances=covariances)
        return self._stratified(moments, rows, moved) if len(self.sample) else moments

    def _stratified(self, moments: Moments, rows: Array, moved: Array) -> Moments:
        """Cuts the components into pieces that stand for successive quantiles of each row's own part of s.

        Other rows keep their distribution, since the pieces of a component add up to it.
        """
        assert moments.covariances is not None
        ends = np.cumsum(moments.weights)
        edges = np.unique(np.round(np.concatenate([[0.0], STRATA, ends[:-1], [1.0]]), 12))
        middles = (edges[1:] + edges[:-1]) / 2
        source, stratum = np.searchsorted(ends[:-1], middles), np.searchsorted(STRATA, middles)
        means, covariances = moments.means[source], moments.covariances[source]
        sites = moments.sites and (moments.sites[0][source], moments.sites[1][source])

        # s is independent of theta, so where it enters, every piece takes the average over theta.
        loaded = np.asarray(moved.any(axis=2))
        either = loaded[:, None] | loaded
        average = np.tensordot(moments.weights, moments.means[..., rows], 1)
        gaps = (moments.means[..., rows] - average) * loaded
        spread = np.tensordot(
            moments.weights, moments.covariances[..., rows] + gaps[:, :, None] * gaps[:, None], 1
        )
        shifts, within = self._strata(moved)
        means[..., rows] = np.where(loaded, average + shifts[stratum], means[..., rows])
        covariances[..., rows] = np.where(either, spread + within[stratum], covariances[..., rows])
        for site, mask in zip(sites or (), (loaded, either), strict=False):
            site[..., rows] = np.where(
                mask, np.tensordot(np.diff(edges), site[..., rows], 1), site[..., rows]
            )
        skewness = moments.skewness
        if skewness is not None:
            skewness = skewness.copy()
            skewness[rows] = 0
        return Moments(
            moments.rows,
            np.diff(edges),
            moments.thetas[source],
            means,
            covariances,
            moments.modes,
            skewness,
            sites,
        )

    def _strata(self, moved: Array) -> tuple[Array, Array]:
        """The means (strata, P, n) and covariances (strata, P, P, n) of moved @ (s - centre), for moved (P, n, r)."""
        count, rows, _ = moved.shape
        flat = moved.swapaxes(0, 1).reshape(rows, -1)
        rounded = np.round(flat / np.abs(flat).max(axis=1, keepdims=True), 7) + 0.0
        sizes = np.round(np.log(np.abs(flat).max(axis=1)), 7) + 0.0
        _, first, kind = np.unique(
            np.column_stack([rounded, sizes]), axis=0, return_index=True, return_inverse=True
        )
        starts = np.round(np.r_[0, STRATA] * len(self.sample)).astype(int)
        lengths, away = np.diff(starts, append=len(self.sample)), (self.sample - self.centre).T
        means, covariances = (
            np.empty((len(starts), count, len(first))),
            np.empty((len(starts), count, count, len(first))),
        )
        for k, row in enumerate(first):
            values = moved[:, row] @ away
            values = values[:, np.argsort(values[moved[:, row].any(axis=1).argmax()])]
            mean = np.add.reduceat(values, starts, axis=1) / lengths
            values -= np.repeat(mean, lengths, axis=1)
            means[..., k] = (mean - (mean @ np.diff(np.r_[0, STRATA, 1]))[:, None]).T
            covariances[..., k] = np.moveaxis(
                np.add.reduceat(values[:, None] * values, starts, axis=2) / lengths, 2, 0
            )
        return means[..., kind.ravel()], covariances[..., kind.ravel()]
