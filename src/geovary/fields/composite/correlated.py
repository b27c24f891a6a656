"""Fields of one structure that are correlated with one another."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.fields.composite.combine import Kronecker
from geovary.fields.structure import Structure, log_and_slope, value_and_slope
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import beta_density, make_hyper
from geovary.parameters.scales import Logit

LKJ_SHAPE = 2.0
_PARTIAL = "partial "


def correlation_hypers(term: str, names: Sequence[str], fixed: float | None = None) -> tuple[Hyper, ...]:
    """The correlation of each pair given the fields before both. Any values make a valid matrix.

    Together their priors are the LKJ distribution, which treats all pairs alike.
    """
    count = len(names)
    if fixed and count > 2:
        raise GeovaryError(
            f"The correlations of {term} cannot be held at {fixed!r}, because it has {count} fields. "
            "Hold them at 0, or leave them to be estimated."
        )
    hypers = []
    for i, j in combinations(range(count), 2):
        name = "correlation" if count == 2 else f"{_PARTIAL if i else ''}correlation({names[i]}, {names[j]})"
        shape = LKJ_SHAPE + (count - 2 - i) / 2
        density = partial(beta_density, shape, shape)
        hypers.append(make_hyper(term, name, Logit(-1.0, 1.0), 0.0, density, fixed=fixed))
    return tuple(hypers)


def _root(partials: Array) -> tuple[Array, Array]:
    """The Cholesky factor of the correlations whose partial ones lie below the diagonal of (..., K, K).

    Also the length that each row has left at each column.
    """
    left = np.ones_like(partials)
    left[..., 1:] = np.cumprod(np.sqrt(1 - partials[..., :-1] ** 2), axis=-1)
    return (partials + np.eye(partials.shape[-1])) * left, left


class Covariance(Structure):
    """The inverse of a K by K covariance, with one matrix for each entry of its upper triangle."""

    def __init__(self, sds: Sequence[Hyper], correlations: Sequence[Hyper]) -> None:
        count = len(sds)
        self.hypers = (*sds, *correlations)
        self._entries, self._pairs = np.triu_indices(count), np.triu_indices(count, 1)
        units = np.zeros((len(self._entries[0]), count, count))
        units[np.arange(len(units)), *self._entries] = 1
        self._hold(tuple(map(sparse.csr_array, np.maximum(units, units.swapaxes(1, 2)))))

    def _values(self, theta: Array) -> tuple[Array, Array]:
        """The log sds, then the partial correlations; and their slopes."""
        pairs = [
            (log_and_slope if i < self.size else value_and_slope)(hyper, theta[i])
            for i, hyper in enumerate(self.hypers)
        ]
        values, slopes = np.array(pairs).T
        return values, slopes

    def _precision(self, theta: Array) -> tuple[Array, Array]:
        """The inverse covariance, and the covariance's derivatives (k, K, K)."""
        count = self.size
        values, slopes = self._values(theta)
        partials = np.zeros((count, count))
        partials.T[self._pairs] = values[count:]
        sds = np.exp(values[:count])
        root, left = _root(partials)
        root = sds[:, None] * root
        moves = np.zeros((len(values), count, count))
        moves[np.arange(count), np.arange(count)] = root
        for move, i, j in zip(moves[count:], *self._pairs, strict=True):
            move[j, i] = sds[j] * left[j, i]
            move[j, i + 1 :] = -partials[j, i] / (1 - partials[j, i] ** 2) * root[j, i + 1 :]
        half = slopes[:, None, None] * moves @ root.T
        inverse = np.linalg.inv(root / sds[:, None]) / sds
        return inverse.T @ inverse, half + half.swapaxes(1, 2)

    def weights(self, theta: Array) -> tuple[Array, Array]:
        precision, slopes = self._precision(theta)
        return precision[self._entries], -(precision @ slopes @ precision)[:, *self._entries]

    def log_determinant(self, theta: Array) -> float:
        values, _ = self._values(theta)
        return float(-2 * values[: self.size].sum() - np.log1p(-(values[self.size :] ** 2)).sum())

    def log_determinant_gradient(self, theta: Array) -> Array:
        values, slopes = self._values(theta)
        partials = values[self.size :]
        return slopes * np.concatenate([np.full(self.size, -2.0), 2 * partials / (1 - partials**2)])

    def flow(self, theta: Array, x: Array) -> Array:
        precision, slopes = self._precision(theta)
        return slopes @ (precision @ x)

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        named = list(zip(self.hypers[self.size :], theta.T[self.size :], *self._pairs, strict=True))
        partials = np.zeros((len(theta), self.size, self.size))
        for hyper, draws, i, j in named:
            partials[:, j, i] = hyper.scale.natural(draws)
        root, _ = _root(partials)
        return {
            (hyper.term, hyper.parameter.removeprefix(_PARTIAL)): (root[:, i] * root[:, j]).sum(axis=1)
            for hyper, _, i, j in named
            if i
        }


def correlated(structure: Structure, sds: Sequence[Hyper], correlations: Sequence[Hyper]) -> Structure:
    """One field for each sd; field k at a level is in row k * levels + level of the basis."""
    return Kronecker(Covariance(sds, correlations), structure)
