"""One use of a field that several predictors share."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.fields.dependent import DependentField
from geovary.fields.structure import Structure, diagonal
from geovary.parameters.hyper import Hyper
from geovary.parameters.loading import loading_value

# A loading of zero would give its field an infinite precision.
_LEAST_LOADING = 1e-12


class SharedField(DependentField):
    """x = loading * u, where u follows `source` and is the same in every use that has this `key`.

    key: the name in share= and the field's position among those of that name; then whatever sets it apart from that
        field, if it holds the departures between two periods.
    shown: the source's hyperparameters, under the labels by which this predictor lists them.
    loading: None for the first use, in which x is u.
    scales: for each of the correlated effects that it holds, or its one effect, the scale of the covariate here and
        in the first use. The values in `basis` are per standardised unit, and a loading is per original unit.
    """

    def __init__(
        self,
        source: Structure,
        key: tuple[Hashable, ...],
        shown: Sequence[Hyper],
        loading: Hyper | None,
        scales: Sequence[tuple[float, float]],
    ) -> None:
        self.source, self.key, self.shown, self.loading = source, key, tuple(shown), loading
        self.hypers = self.shown if loading is None else (*self.shown, loading)
        self.scales, self._ratios = scales, [own / first for own, first in scales]
        self._hold(source.matrices, source.constraints, self._rescaled(source.basis))
        # The first use settles the directions that have a flat prior, so a later one finds none left open.
        if loading is None:
            self.rank, self.flat = source.rank, source.flat

    def of(self, source: Structure, key: tuple[Hashable, ...]) -> "SharedField":
        """The same use of a field that is built from the source's hyperparameters, such as a longer one."""
        shown = dict(zip(self.source.hypers, self.shown, strict=True))
        return SharedField(source, key, [shown[hyper] for hyper in source.hypers], self.loading, self.scales)

    def _rescaled(self, basis: Sparse) -> Sparse:
        if all(ratio == 1 for ratio in self._ratios):
            return basis
        return diagonal(np.repeat(self._ratios, basis.shape[0] // len(self._ratios))) @ basis

    @cached_property
    def parts(self) -> dict[str, Sparse]:
        return {name: self._rescaled(basis) for name, basis in self.source.parts.items()}

    def derived(self, theta: Array) -> dict[tuple[str, str], Array]:
        return self.source.derived(theta) if self.loading is None else {}

    def _log_loading(self, theta: Array) -> tuple[float, Array]:
        """The log of the loading's size, and its derivative in the loading's hyperparameter, if there is one."""
        if self.loading is None:
            return 0.0, np.zeros(0)
        [value], [slope] = loading_value(self.loading, theta[-1:])
        value = math.copysign(max(abs(value), _LEAST_LOADING), value)
        return math.log(abs(value)), slope / value

    def weights(self, theta: Array) -> tuple[Array, Array]:
        (weights, slopes), (log, slope) = (
            self.source.weights(theta[: len(self.shown)]),
            self._log_loading(theta),
        )
        precision = math.exp(-2 * log)
        return precision * weights, precision * np.vstack([slopes, -2 * np.outer(slope, weights)])

    def log_determinant(self, theta: Array) -> float:
        own = self.source.log_determinant(theta[: len(self.shown)])
        return own - 2 * self.source.rank * self._log_loading(theta)[0]

    def log_determinant_gradient(self, theta: Array) -> Array:
        own = self.source.log_determinant_gradient(theta[: len(self.shown)])
        return np.concatenate([own, -2 * self.source.rank * self._log_loading(theta)[1]])

    def flow(self, theta: Array, x: Array) -> Array:
        own = self.source.flow(theta[: len(self.shown)], x)
        return np.concatenate([own, np.multiply.outer(2 * self._log_loading(theta)[1], x)])
