"""The likelihood with which the rest of a separated model is fitted."""

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Likelihood
from geovary.inference.separation.split import Separation

# Predictors at which a mean is 0, or a probability 1, to working precision.
_LOWEST, _HIGHEST = -300.0, 35.0
# In sds of the response, the distance from a bound at which even Student's tails are negligible.
_FAR = 1e9
# The precision of the stand-in for each direction. It says next to nothing of the rest, yet keeps H well conditioned.
STAND_IN = 3e-3


def along_rows(array: Array, like: Array) -> Array:
    """A (P, n) array, shaped to broadcast against predictors (P, ..., n)."""
    return array.reshape(len(array), *(1,) * (like.ndim - 2), -1)


def at_limit(separation: Separation, eta: Array, sides: Array) -> Array:
    """The predictors (P, ..., n), with each separated entry taken to the end at which its row is fitted best."""
    family, sides = separation.model.family, along_rows(sides, eta)
    ends = np.where(sides > 0, _HIGHEST, _LOWEST)
    if separation.model.response.censored.any() and family.links[main := family.main_part] == "identity":
        ends[main] = separation.typical[0][main] + _FAR * separation.units[main] * sides[main]
    moves = np.where(sides == 0, 0.0, ends - eta)
    return eta + np.tensordot(np.linalg.inv(family.open_forms), moves, 1)


class Limiting(Likelihood):
    """Separated entries are at their limit, where they say nothing of the rest. A weak normal term holds s instead."""

    def __init__(self, inner: Likelihood, separation: Separation) -> None:
        self.inner, self.separation = inner, separation

    def _limit(self, eta: Array) -> Array:
        return at_limit(self.separation, eta, self.separation.sides)

    def _orders(self, eta: Array, order: int) -> list[Array]:
        terms = self.inner._orders(self._limit(eta), order)
        added = stand_in(self.separation, eta)
        return [term + added[j] if j < len(added) else term for j, term in enumerate(terms)]

    def _mixed(self, eta: Array) -> list[Array]:
        return self.inner._mixed(self._limit(eta))


def stand_in(separation: Separation, eta: Array) -> list[Array]:
    """The weak normal term's log density for each row, with its first two derivatives in eta."""
    precision = along_rows(STAND_IN * separation.weights, eta)
    away = eta - along_rows(separation.model.offset + separation.typical[0][:, None], eta)
    hessian = -np.eye(len(eta)).reshape(len(eta), len(eta), *(1,) * (eta.ndim - 1)) * precision
    return [-(precision * away * away).sum(axis=0) / 2, -precision * away, hessian]
