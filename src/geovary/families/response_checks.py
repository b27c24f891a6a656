"""Refusals of a response that a family cannot model."""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.families.support import Support
from geovary.translation import sentences, tr, tr_plural

INPUT_ADVICE = {
    "trials": tr('Use family="binomial", or give the exposure as offset(log(...)).'),
    "se": tr('Use family="gaussian" or "student".'),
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
            refusal = tr_plural(
                "The response {name!r} has {fault}, which the {family} family cannot model: {values} in row {rows}.",
                "The response {name!r} has {fault}, which the {family} family cannot model: {values} in rows {rows}.",
                len(rows),
                name=self.column,
                fault=fault,
                family=self.family,
                values=listing(values, len(rows)),
                rows=labels,
            )
            raise GeovaryError(sentences(refusal, advice))

    def require(self, holds: bool | np.bool_, fault: str, advice: str) -> None:
        if not holds:
            refusal = tr(
                "The response {column!r} {fault}, so the {family} family cannot be fitted.",
                column=self.column,
                fault=fault,
                family=self.family,
            )
            raise GeovaryError(sentences(refusal, advice))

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
                tr("values that are not strictly between 0 and 1"),
                tr(
                    "Divide percentages by 100. For shares that reach 0 or 1, give the counts, with "
                    'family="binomial" and trials=.'
                ),
            )

    def not_negative(self) -> None:
        self.refuse(
            self.values < 0,
            tr("negative values"),
            tr('If they mean missing, make them empty; otherwise use family="gaussian" or "student".'),
        )

    def not_all_zero(self) -> None:
        self.require(
            self.values.any(), tr("is 0 in every row"), tr("Check the column, or use data with some events.")
        )

    def varies(self) -> None:
        self.require(
            np.ptp(self.values) > 1e-14 * abs(self.values[0]),
            tr("is {values:g} in every row", values=self.values[0]),
            tr("Check that it is the column you meant."),
        )

    def counts(self) -> None:
        self.not_negative()
        self.refuse(
            self.values != np.round(self.values),
            tr("fractions"),
            tr(
                "For a rate, give the count as the response and its exposure as offset(log(...)); for an "
                'amount, use family="tweedie" or "gamma".'
            ),
        )
        self.not_all_zero()

    def positive(self) -> None:
        self.not_negative()
        advice = (
            tr(
                'Use family="tweedie" or "delta_lognormal" for amounts with zeros, or family="nbinom2" '
                "for counts."
            )
            if self.family == "lognormal"
            else tr(
                'Use family="tweedie" or "delta_gamma" for amounts with zeros, or family="nbinom2" for '
                "counts."
            )
        )
        self.refuse(self.values == 0, tr("zeros"), advice)

    def some_zeros(self, instead: str) -> None:
        self.require(
            not self.values.all(), tr("has no zeros"), tr('Use family="{instead}".', instead=instead)
        )
