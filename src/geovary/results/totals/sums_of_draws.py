"""Weighted sums of the expected response over the cells of a grid, for draws of the latent vector."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array

from geovary.arrays import Array, Sparse
from geovary.families.family import Family
from geovary.inference.integrate.directional_draws import DirectionalDraws

# Cells times draws held at once.
_BATCH = 500_000
_LARGEST_PREDICTOR = 150.0
# Along a line, cells whose predictors move by less than this per sd have a sum whose log is nearly quadratic.
_GENTLE_SLOPE = 0.5
_GENTLE_NODES = np.array([-1.25, 0.0, 1.25])


def bounded(family: Family, eta: Array) -> Array:
    """Clips predictors in place, so that a mean and its square stay finite and above zero."""
    for link, one in zip(family.links, eta, strict=True):
        if link != "identity":
            # The probit's tail falls as exp(-eta^2 / 2).
            limit = _LARGEST_PREDICTOR if link != "probit" else np.sqrt(2 * _LARGEST_PREDICTOR)
            np.clip(one, -limit, limit, out=one)
    return eta


@dataclass(frozen=True, eq=False)
class Sums:
    """Sum j of period t is the sum over its cells i of weights[j, i] * mean[i] ** powers[j].

    The cells' predictors are offset[p] + matrices[p] @ x. Weights are not negative. `hypers` counts the family's.
    """

    family: Family
    hypers: int
    matrices: tuple[Sparse, ...]
    offset: Array
    period: Array
    weights: Array
    powers: tuple[int, ...]

    @cached_property
    def periods(self) -> int:
        return int(self.period.max()) + 1

    @property
    def size(self) -> int:
        return int(self.matrices[0].shape[1])

    def of_periods(self, periods: Array) -> "Sums":
        """The sums of these periods alone, which are in increasing order."""
        if len(periods) == self.periods:
            return self
        cells = np.flatnonzero(np.isin(self.period, periods))
        return replace(
            self,
            matrices=tuple(matrix[cells] for matrix in self.matrices),
            offset=self.offset[:, cells],
            period=np.searchsorted(periods, self.period[cells]),
            weights=self.weights[:, cells],
        )

    def at(self, x: Array, theta: Array) -> Array:
        """The J sums of T periods, (J, T, m), for m draws x (m, size) and theta (m, d)."""
        return np.concatenate(
            [self._added(self._means(eta, theta[some])) for some, eta in self._predictors(x)], axis=2
        )

    def log_gradients(self, x: Array, theta: Array) -> tuple[Array, Sparse]:
        """At one x, each cell's mean and the gradient of its log, (cells, size)."""
        eta, own = (
            bounded(self.family, self.offset + [matrix @ x for matrix in self.matrices]),
            theta[: self.hypers],
        )
        means, slopes = self.family.mean(eta, own), self.family.mean_derivatives(eta, own)[0]
        pairs = zip(slopes / np.maximum(means, 1e-300), self.matrices, strict=True)
        return means, csr_array(sum(diags_array(slope) @ matrix for slope, matrix in pairs))

    def along(self, lines: DirectionalDraws, which: Array, nodes: Array, middle: float) -> Array:
        """The sums (J, T, which, m, nodes) at these nodes of some of the lines. They are most exact near `middle`."""
        slopes = [
            np.array([matrix @ direction.ravel() for matrix in self._by_period])[:, :, None]
            for direction in lines.directions.swapaxes(0, 1)[which]
        ]
        found = []
        for some, eta in self._predictors(lines.x):
            theta, positions = lines.theta[some], lines.positions[..., some].swapaxes(0, 1)[which]
            profiles = [
                self._profile(eta - slope * position[self.period], slope, theta, nodes, middle)
                for slope, position in zip(slopes, positions, strict=True)
            ]
            found.append(np.stack(profiles, axis=2))
        return np.concatenate(found, axis=3)

    def _profile(self, eta: Array, slopes: Array, theta: Array, nodes: Array, middle: float) -> Array:
        """The sums (J, T, m, nodes) at the predictors eta + z * slopes, for each node z."""
        # Under a log link, a slope that a period's cells have in common bends nothing.
        logged, used = list(self.family.log_parts), list(self.family.mean_parts)
        bends = slopes[..., 0].copy()
        for p in logged:
            common = np.bincount(self.period, np.clip(bends[p], -2, 2)) / np.bincount(self.period)
            bends[p] -= common[self.period]
        is_steep = np.abs(bends[used]).max(axis=0) > _GENTLE_SLOPE
        if set(logged) == set(used):
            # The mean is exp of the predictors' sum, so a move along the line only reweights the cells.
            mean, rises = self._means(eta, theta), slopes[logged, :, 0].sum(axis=0) * ~is_steep
            known = [self._added(mean, ~is_steep * np.exp(z * rises)) for z in middle + _GENTLE_NODES]
        else:
            known = [
                self._added(self._means(eta + z * slopes, theta), ~is_steep) for z in middle + _GENTLE_NODES
            ]
        quadratic = np.vander(nodes - middle, 3) @ np.linalg.inv(np.vander(_GENTLE_NODES, 3))
        sums = np.exp(np.log(np.stack(known, axis=-1) + 1e-200) @ quadratic.T)
        steep = np.flatnonzero(is_steep)
        step = max(_BATCH // (len(nodes) * len(theta)), 1)
        for cells in (steep[start : start + step] for start in range(0, len(steep), step)):
            moved = (eta[:, cells, :, None] + slopes[:, cells, :, None] * nodes).reshape(
                len(eta), len(cells), -1
            )
            means = self._means(moved, theta.repeat(len(nodes), axis=0))
            sums += self._added(means, cells=cells).reshape(sums.shape)
        return sums

    @cached_property
    def _by_period(self) -> list[Sparse]:
        """The matrices for one latent vector for each period, laid end to end."""
        shape = len(self.period), self.periods * self.size
        return [
            csr_array(
                (m.data, m.indices + np.repeat(self.period * self.size, np.diff(m.indptr)), m.indptr), shape
            )
            for m in self.matrices
        ]

    def _predictors(self, x: Array) -> Iterator[tuple[slice, Array]]:
        """Runs of draws, each with its predictors (P, cells, draws)."""
        step = max(_BATCH // len(self.period), 8)
        for some in (slice(start, start + step) for start in range(0, len(x), step)):
            columns = np.ascontiguousarray(x[some].T)
            eta = np.array([matrix @ columns for matrix in self.matrices])
            eta += self.offset[:, :, None]
            yield some, eta

    def _means(self, eta: Array, theta: Array) -> Array:
        """From predictors (P, cells, m), which it may change, to means (cells, m)."""
        return self.family.mean(bounded(self.family, eta), theta.T[: self.hypers])

    def _added(self, means: Array, factors: Array | float = 1.0, cells: Array | slice = slice(None)) -> Array:
        """The sums (J, T, m) from these cells' means, each times its factor."""
        layout, shape = (self.period[cells], np.arange(len(means) + 1)), (self.periods, len(means))
        return np.array(
            [
                csc_array((weights[cells] * factors**power, *layout), shape)
                @ (means if power == 1 else means**power)
                for weights, power in zip(self.weights, self.powers, strict=True)
            ]
        )
