"""The observed values, with what every evaluation of a likelihood would otherwise recompute."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from geovary.arrays import Array


@dataclass(frozen=True, eq=False)
class Response:
    """Observed values, none missing. Without `trials`, a binomial row has one."""

    values: Array
    trials: Array | None = None

    def take(self, rows: Array | slice) -> "Response":
        return Response(self.values[rows], None if self.trials is None else self.trials[rows])

    @cached_property
    def logs(self) -> Array:
        """-inf at a zero."""
        with np.errstate(divide="ignore"):
            return np.log(self.values, dtype=float)

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The distinct values in order, and each row's place among them."""
        values, places = np.unique(self.values, return_inverse=True)
        return values.astype(float), places

    @cached_property
    def log_factorials(self) -> Array:
        return gammaln(self.values + 1.0)

    @cached_property
    def log_combinations(self) -> Array | float:
        if self.trials is None:
            return 0.0
        return gammaln(self.trials + 1.0) - self.log_factorials - gammaln(self.trials - self.values + 1.0)

    @cached_property
    def presence(self) -> "Response":
        return Response((self.values > 0).astype(float))

    @cached_property
    def filled(self) -> "Response":
        """With 1 in place of each zero, for a likelihood whose terms at those rows are then discarded."""
        return Response(np.where(self.values > 0, self.values, 1.0))
