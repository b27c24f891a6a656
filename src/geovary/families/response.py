"""The observed values, with what every evaluation of a likelihood would otherwise recompute."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy.special import gammaln

from geovary.arrays import Array
from geovary.errors import GeovaryError


@dataclass(frozen=True, eq=False)
class Response:
    """Observed values, which are NaN only for rows to predict. Without `trials`, a binomial row has one."""

    values: Array
    trials: Array | None = None

    @property
    def inputs(self) -> dict[str, Array]:
        """The columns that the family reads beside the values, by the model option that names each."""
        return {} if self.trials is None else {"trials": self.trials}

    @property
    def multiplier(self) -> Array:
        """Each row's expected value over the family's `mean`."""
        return np.ones(len(self.values)) if self.trials is None else self.trials

    @property
    def empty(self) -> Array:
        """Marks the rows that can hold no observation."""
        return self.multiplier == 0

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


def spread(values: Array) -> float:
    """The standard deviation, or 1 where there is none."""
    return float(np.std(values, ddof=1)) if len(values) > 1 and np.ptp(values) > 0 else 1.0


class _HasInputs(Protocol):
    name: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]]


@dataclass(frozen=True)
class ResponseReader:
    """Reads a Response from a table. labels: the one or two expressions on the left of the formula."""

    OPTIONS: ClassVar[tuple[str, ...]] = ("trials",)

    labels: tuple[str, ...]
    trials: str | int | None

    @classmethod
    def of(
        cls, family: _HasInputs, labels: Sequence[str], inputs: Mapping[str, Any], find: Callable[[str], str]
    ) -> Self:
        """`inputs` holds the user's options, and `find` gives a column's name as the table spells it."""
        trials, paired = inputs.get("trials"), len(labels) == 2
        if (paired or trials is not None) and "trials" not in family.inputs:
            raise GeovaryError(
                f"Trials belong to family='binomial', not {family.name!r}. For an exposure, add "
                "offset(log(exposure)) to the formula."
            )
        if paired and trials is not None:
            raise GeovaryError("cbind(successes, failures) gives the trials already. Leave out trials=.")
        if not (
            trials is None or isinstance(trials, str) or (isinstance(trials, Integral) and int(trials) > 0)
        ):
            raise GeovaryError(
                f"trials= takes a column's name or a positive whole number, not {type(trials).__name__}."
            )
        return cls(
            tuple(labels),
            find(trials) if isinstance(trials, str) else None if trials is None else int(trials),
        )

    @property
    def options(self) -> dict[str, Any]:
        return {"trials": self.trials}

    @property
    def columns(self) -> list[str]:
        """The columns that the options name."""
        return [self.trials] if isinstance(self.trials, str) else []

    def read(
        self, size: int, left: Sequence[Array] | None, column: Callable[[str], Array | None]
    ) -> Response:
        """`left` holds the values of `labels`. It, and what `column` gives, is None if the table lacks them."""
        values = np.full(size, np.nan) if left is None else left[0]
        if len(self.labels) == 2:
            return Response(values, None if left is None else left[0] + left[1])
        if isinstance(self.trials, str):
            return Response(values, column(self.trials))
        return Response(values, None if self.trials is None else np.full(size, float(self.trials)))

    def require(self, response: Response) -> Response:
        """Refuses new rows that lack an input which the fitted rows had."""
        if response.trials is None and (self.columns or len(self.labels) == 2):
            lacking = f"the column {self.trials!r}" if self.columns else "the columns of the response"
            raise GeovaryError(f"A count needs its number of trials. Add {lacking} to the table.")
        return response

    def describe(self, name: str) -> str:
        """The response of this name, with its trials if it has any: "deaths out of patients"."""
        trials = " + ".join(self.labels) if len(self.labels) == 2 else self.trials
        return name if trials in (None, 1) else f"{name} out of {trials}"
