"""Refusals of a response that a family cannot model."""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.families.support import Support

INPUT_ADVICE = {
    "trials": 'Use family="binomial", or give the exposure as offset(log(...)).',
    "se": 'Use family="gaussian" or "student".',
}


@dataclass(frozen=True)
class Checks:
    family: str
    column: str
    labels: Array
    values: Array

    def refuse(self, wrong: Array, fault: str, advice: str, shown: Array | None = None) -> None:
        rows = np.flatnonzero(wrong)
        if len(rows):
            first = (self.values if shown is None else shown)[rows[:5]]
            values = (int(value) if float(value).is_integer() else float(value) for value in first)
            labels = listing(np.asarray(self.labels)[rows[:5]], len(rows))
            raise GeovaryError(
                f"The response {self.column!r} has {fault}, which the {self.family} family cannot model: "
                f"{listing(values, len(rows))} in row{'s' * (len(rows) > 1)} {labels}. {advice}"
            )

    def require(self, holds: bool | np.bool_, fault: str, advice: str) -> None:
        if not holds:
            raise GeovaryError(
                f"The response {self.column!r} {fault}, so the {self.family} family cannot be fitted. "
                f"{advice}"
            )

    def within(self, support: Support) -> None:
        if support.discrete:
            self.counts()
        elif support is Support.POSITIVE:
            self.positive()
        elif support is Support.NON_NEGATIVE:
            self.not_negative()
            self.not_all_zero()
        elif support is Support.UNIT_INTERVAL:
            self.refuse(
                (self.values <= 0) | (self.values >= 1),
                "values that are not strictly between 0 and 1",
                "Divide percentages by 100. For shares that reach 0 or 1, "
                'give the counts, with family="binomial" and trials=.',
            )

    def not_negative(self) -> None:
        self.refuse(
            self.values < 0,
            "negative values",
            'If they mean missing, make them empty; otherwise use family="gaussian" or "student".',
        )

    def not_all_zero(self) -> None:
        self.require(
            self.values.any(), "is 0 in every row", "Check the column, or use data with some events."
        )

    def varies(self) -> None:
        self.require(
            np.ptp(self.values) > 1e-14 * abs(self.values[0]),
            f"is {self.values[0]:g} in every row",
            "Check that it is the column you meant.",
        )

    def counts(self) -> None:
        self.not_negative()
        self.refuse(
            self.values != np.round(self.values),
            "fractions",
            "For a rate, give the count as the response and its exposure as offset(log(...)); "
            'for an amount, use family="tweedie" or "gamma".',
        )
        self.not_all_zero()

    def positive(self) -> None:
        self.not_negative()
        delta = "delta_lognormal" if self.family == "lognormal" else "delta_gamma"
        advice = f'Use family="tweedie" or "{delta}" for amounts with zeros, or "nbinom2" for counts.'
        self.refuse(self.values == 0, "zeros", advice)

    def some_zeros(self, instead: str) -> None:
        self.require(not self.values.all(), "has no zeros", f'Use family="{instead}".')
