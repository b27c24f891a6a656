"""The observed values, with what every evaluation of a likelihood would otherwise recompute."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from geovary.arrays import Array
from geovary.weighted import spread

__all__ = ["Response", "spread"]


@dataclass(frozen=True, eq=False)
class Response:
    """What was observed in each row. Every field is one number for each row, or None.

    Attributes:
        values: NaN only in rows to predict. In a censored row it is a rough value within the bounds, which serves
            for starting values and the scale of priors, and is no observation.
        trials: of a binomial row. Without it, each has one.
        se: the known standard error of each value.
        weights: how many times each row counts in the likelihood.
        lower, upper: inclusive bounds within the family's support, which are equal where the value is exact.
    """

    values: Array
    trials: Array | None = None
    se: Array | None = None
    weights: Array | None = None
    lower: Array | None = None
    upper: Array | None = None

    @property
    def inputs(self) -> dict[str, Array]:
        """The columns that the family reads beside the values, by the model option that names each."""
        return {name: column for name in ("trials", "se") if (column := getattr(self, name)) is not None}

    @property
    def multiplier(self) -> Array:
        """Each row's expected value over the family's `mean`."""
        return np.ones(len(self.values)) if self.trials is None else self.trials

    @property
    def empty(self) -> Array:
        """Marks the rows that can hold no observation."""
        return self.multiplier == 0

    @property
    def counts(self) -> Array:
        """How many times each row counts: its weight, or 1."""
        return np.ones(len(self.values)) if self.weights is None else self.weights

    @property
    def precision(self) -> Array | None:
        """What each row's weight and standard error multiply its information by. None if there are neither."""
        return self.weights if self.se is None else self.counts / self.se**2

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value that each row may have had."""
        return (
            (self.values, self.values)
            if self.lower is None or self.upper is None
            else (self.lower, self.upper)
        )

    @cached_property
    def censored(self) -> Array:
        """Marks the rows of which only bounds are known."""
        return np.less(*self.bounds)

    def average(self, values: Array) -> float:
        """The mean of one number for each row, counting each row by its weight."""
        return float(np.average(values, weights=self.weights))

    def spread(self, values: Array) -> float:
        """The standard deviation of one number for each row, counting each row by its weight; 1 if it is 0."""
        return spread(values, self.weights)

    def take(self, rows: Array | slice) -> "Response":
        columns = {field.name: getattr(self, field.name) for field in fields(Response)}
        return Response(**{name: column[rows] for name, column in columns.items() if column is not None})

    def exactly(self, values: Array) -> "Response":
        """The same rows with these values, none of them censored."""
        return replace(self, values=values, lower=None, upper=None)

    def reported(self, values: Array) -> "Response":
        """The rows with other values. One within its row's bounds stays censored, and a weight of 0 hides it."""
        values = np.where(self.counts == 0, np.nan, values)
        if self.lower is None or self.upper is None:
            return replace(self, values=values)
        hidden = self.censored & (self.lower <= values) & (values <= self.upper)
        kept = {name: np.where(hidden, getattr(self, name), values) for name in ("values", "lower", "upper")}
        return replace(self, **kept)

    @cached_property
    def unweighted(self) -> "Response":
        """The same rows, each counted once."""
        return replace(self, weights=None)

    @cached_property
    def subsets(self) -> dict[object, object]:
        """Where a likelihood keeps what it has derived from these rows, from one evaluation to the next."""
        return {}

    @cached_property
    def logs(self) -> Array:
        """-inf at a zero."""
        with np.errstate(divide="ignore"):
            return np.log(self.values, dtype=float)

    @cached_property
    def complement_logs(self) -> Array:
        """log(1 - value)"""
        with np.errstate(divide="ignore"):
            return np.log1p(-self.values)

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The distinct values in order, and each row's place among them."""
        values, places = np.unique(self.values, return_inverse=True)
        return values.astype(float), places

    @cached_property
    def alike(self) -> tuple[Array, Array]:
        """Of the groups of rows with the same bounds and inputs: the first row of each, and each row's group."""
        columns = np.column_stack([*self.bounds, *self.inputs.values()])
        first, group = np.unique(columns, axis=0, return_index=True, return_inverse=True)[1:]
        return first, group.ravel()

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
        return Response((self.values > 0).astype(float), weights=self.weights)

    @cached_property
    def positive_rows(self) -> tuple[Array, Array]:
        """The rows above zero, and each row's place among them. The other rows share the place after the last."""
        rows = np.flatnonzero(self.values > 0)
        places = np.full(len(self.values), len(rows))
        places[rows] = np.arange(len(rows))
        return rows, places

    @cached_property
    def positive(self) -> "Response":
        """The values above zero."""
        rows = self.positive_rows[0]
        positive = Response(self.values[rows])
        # The nodes of an integral know these to more digits than their values hold.
        for name in {"logs", "complement_logs"} & vars(self).keys():
            vars(positive)[name] = vars(self)[name][rows]
        return positive
