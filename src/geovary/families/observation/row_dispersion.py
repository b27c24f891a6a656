"""A likelihood one of whose parameters is a linear predictor."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

from geovary.arrays import Array
from geovary.families.likelihood import Likelihood

# The step in the log of the dispersion. Differences over it are right to about seven digits.
_STEP = 5e-4


class WithoutParameter(Likelihood):
    """The same likelihood when the parameter at `index` is known, and so is no entry of theta."""

    def __init__(self, inner: Likelihood, index: int) -> None:
        self.inner, self.index = inner, index

    def _orders(self, eta: Array, order: int) -> list[Array]:
        return self.inner._orders(eta, order)

    def _mixed(self, eta: Array) -> list[Array]:
        return [np.delete(term, self.index, axis=0) for term in self.inner._mixed(eta)]

    def information(self, eta: Array) -> Array:
        return self.inner.information(eta)


class WithIdleParameters(Likelihood):
    """The same likelihood when its `own` entries of theta are followed by `count` on which it does not depend."""

    def __init__(self, inner: Likelihood, own: int, count: int) -> None:
        self.inner, self.own, self.count = inner, own, count

    def _orders(self, eta: Array, order: int) -> list[Array]:
        return self.inner._orders(eta, order)

    def _mixed(self, eta: Array) -> list[Array]:
        return [
            np.concatenate([term, np.zeros((self.count, *term.shape[1:]))]) for term in self.inner._mixed(eta)
        ]

    def scores(self, eta: Array) -> Array:
        shape = eta.shape[1:]
        return np.concatenate(
            [self.inner.scores(eta) if self.own else np.zeros((0, *shape)), np.zeros((self.count, *shape))]
        )


class PredictedParameter(Likelihood):
    """The last predictor is the parameter at `index`. `bind` gives the family's likelihood at any values of it.

    A family has exact first derivatives in its parameters. Higher ones are central differences of those.
    """

    def __init__(self, bind: Callable[[Array], Likelihood], index: int, others: int) -> None:
        """`others` counts the family's other parameters."""
        self.bind, self.index, self.others = bind, index, others

    def _differences(self, eta: Array, here: Likelihood) -> Callable[[int, int], Array]:
        """Gives `_mixed(eta)[order]` of the family, differentiated so many more times in the parameter."""

        @cache
        def mixed(side: int) -> list[Array]:
            return (self.bind(eta[-1] + side * _STEP) if side else here)._mixed(eta[:-1])

        def difference(times: int, order: int) -> Array:
            if times == 0:
                return mixed(0)[order]
            before, after = mixed(-1)[order], mixed(1)[order]
            return (
                (after - before) / (2 * _STEP)
                if times == 1
                else (after + before - 2 * mixed(0)[order]) / _STEP**2
            )

        return difference

    def _orders(self, eta: Array, order: int) -> list[Array]:
        here = self.bind(eta[-1])
        plain, difference = here._orders(eta[:-1], order), self._differences(eta, here)

        def entry(times: int, others: int) -> Array:
            return difference(times - 1, others)[self.index] if times else plain[others]

        return [_tensor(entry, j, eta.shape, ()) for j in range(order + 1)]

    def _mixed(self, eta: Array) -> list[Array]:
        if not self.others:
            return [np.zeros((0, *eta.shape[:1] * j, *eta.shape[1:])) for j in range(3)]
        difference = self._differences(eta, self.bind(eta[-1]))

        def entry(times: int, others: int) -> Array:
            return np.delete(difference(times, others), self.index, axis=0)

        return [_tensor(entry, j, eta.shape, (self.others,)) for j in range(3)]

    def scores(self, eta: Array) -> Array:
        return np.delete(self.bind(eta[-1]).scores(eta[:-1]), self.index, axis=0)


def _tensor(
    entry: Callable[[int, int], Array], order: int, shape: tuple[int, ...], lead: tuple[int, ...]
) -> Array:
    """The symmetric derivatives of this order. entry(a, b) has those taken a times in the last predictor."""
    if order == 0:
        return entry(0, 0)
    tensor = np.empty((*lead, *shape[:1] * order, *shape[1:]))
    for in_last in product((False, True), repeat=order):
        index = (*(slice(None) for _ in lead), *(-1 if last else slice(-1) for last in in_last))
        tensor[index] = entry(sum(in_last), order - sum(in_last))
    return tensor
