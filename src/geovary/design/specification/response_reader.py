"""From the left side of a formula and a model's options to what was observed in each row of a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from geovary.arrays import Array
from geovary.design.specification.censored_responses import survival_bounds, with_bounds, written_bounds
from geovary.design.specification.model_formula import response_form, sides_of
from geovary.design.specification.response_categories import category_codes
from geovary.design.specification.yes_or_no import comparison, no_and_yes
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family, Response
from geovary.formula.encoding.frame import Frame
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.evaluation.values import FactorValues, is_missing, level_name
from geovary.formula.parsing.syntax import Node, quote
from geovary.translation import tr, tr_plural


@dataclass(frozen=True)
class ResponseReader:
    """Reads a Response from a table.

    Attributes:
        node: the left side of the formula.
        trials, weights, se: the model's options, with each column named as the table spells it.
        words: for a yes/no response in words or categories, the value that counts as no and that which counts as yes.
    """

    OPTIONS: ClassVar[tuple[str, ...]] = ("trials", "weights", "se")

    node: Node
    trials: str | int | None = None
    weights: str | None = None
    se: str | None = None
    words: tuple[str, str] | None = None

    @classmethod
    def of(cls, family: Family, node: Node, options: Mapping[str, Any], find: Callable[[str], str]) -> Self:
        """`options` are the user's, and `find` gives a column's name as the table spells it."""
        trials, form = options.get("trials"), response_form(node)
        if not sources_of(node):
            raise node.error("The response uses no column of the table.")
        if (form == "cbind" or trials is not None) and "trials" not in family.inputs:
            raise GeovaryError(
                f"Trials belong to family='binomial', not {family.name!r}. For an exposure, add "
                "offset(log(exposure)) to the formula."
            )
        if form == "cbind" and trials is not None:
            raise GeovaryError("cbind(successes, failures) gives the trials already. Leave out trials=.")
        if not (
            trials is None or isinstance(trials, str) or (isinstance(trials, Integral) and int(trials) > 0)
        ):
            raise GeovaryError(
                f"trials= takes a column's name or a positive whole number, not {type(trials).__name__}."
            )
        if form == "Surv" and not family.survival:
            raise node.error(
                f"Surv() belongs to family='weibull' or 'cox'. With {family.name!r}, write "
                "censored(lower, upper), where upper is missing in the rows with no event."
            )
        if form and family.categorical:
            raise node.error(f"The response of the {family.name} family is one column of categories.")
        for name in ("weights", "se"):
            if not isinstance(options.get(name), str | None):
                raise GeovaryError(
                    f"{name}= takes a column's name, or an array with a number for each row, not {options[name]!r}."
                )
        if options.get("se") is not None and "se" not in family.inputs:
            raise GeovaryError(
                tr(
                    "Known standard errors belong to family='gaussian' or 'student', not {family!r}. For a positive "
                    "estimate, model its log, whose standard error is se / estimate.",
                    family=family.name,
                )
            )
        if options.get("se") is not None:
            noise = family.parameters[family.dispersion_index or 0]
            if noise.fixed is not None or noise.prior is not None:
                raise GeovaryError(
                    f"With se=, no noise is estimated, so {family!r} can take no sd= or prior=."
                )
        named = {name: find(value) for name in cls.OPTIONS if isinstance(value := options.get(name), str)}
        return cls(node, **{"trials": int(trials) if isinstance(trials, Integral) else None, **named})  # type: ignore[arg-type]

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.OPTIONS}

    @property
    def columns(self) -> list[str]:
        """The columns, beside the response, that a new observation depends on."""
        return [name for name in (self.trials, self.se) if isinstance(name, str)]

    @property
    def fitted_columns(self) -> list[str]:
        """All the columns that the options name."""
        return [*self.columns, *([self.weights] if self.weights else [])]

    @property
    def name(self) -> str:
        """The response as titles show it. That of a yes/no response in words says which value is yes."""
        if self.words is not None:
            return f"{self.node.label} = {self.words[1]}"
        return (self.node if response_form(self.node) == "censored" else sides_of(self.node)[0]).label

    def describe(self, name: str) -> str:
        """The response of this name, with its trials if it has any: "deaths out of patients"."""
        paired = response_form(self.node) == "cbind"
        trials = " + ".join(side.label for side in self.node.operands) if paired else self.trials
        return name if trials in (None, 1) else tr("{name} out of {trials}", name=name, trials=trials)

    def learnt(self, frame: Frame, family: Family) -> Self:
        """The reader that knows, from the fitted table, which of two words counts as yes."""
        if family.per is None or self.trials not in (None, 1) or response_form(self.node):
            return self
        if not isinstance(labels := frame.value(self.node), FactorValues) or (labels.codes < 0).all():
            return self
        ordered = self.node.kind != "name" or getattr(frame.column(self.node.value).dtype, "ordered", False)
        return replace(self, words=no_and_yes(labels.used(), self.node, frame.table, bool(ordered)))

    def inputs(self, frame: Frame) -> Response:
        """What the family reads from any table beside the response, as far as the table has it. Values are NaN."""
        trials = _column(frame, self.trials)
        if isinstance(self.trials, int):
            trials = np.full(frame.size, float(self.trials))
        if response_form(self.node) == "cbind" and frame.shows(self.node.operands):
            trials = np.add(*map(frame.numbers, self.node.operands))
        return Response(np.full(frame.size, np.nan), trials, _column(frame, self.se))

    def require(self, response: Response) -> Response:
        """Refuses new rows that lack an input which the fitted rows had."""
        if response.trials is None and (isinstance(self.trials, str) or response_form(self.node) == "cbind"):
            lacking = f"the column {self.trials!r}" if self.trials else "the columns of the response"
            raise GeovaryError(f"A count needs its number of trials. Add {lacking} to the table.")
        if self.se is not None and (response.se is None or (response.se <= 0).any()):
            raise GeovaryError(
                f"A new observation needs a standard error above 0. Give it in the column {self.se!r}."
            )
        return response

    def bounds(self, frame: Frame, family: Family) -> tuple[Array, Array, list[str]]:
        """Each row's lower and upper bound as the table gives them, and notes. Exact values are one array twice."""
        form, sides = response_form(self.node), sides_of(self.node)
        if form == "censored":
            return frame.numbers(sides[0]), frame.numbers(sides[1]), []
        if form == "Surv":
            return *survival_bounds(frame, *sides), []
        if family.categorical:
            values, note = category_codes(frame, self.node, family)
            return values, values, [note]
        if self.words is not None:
            labels, (no, yes) = frame.labels(self.node), self.words
            is_yes = [level_name(level) == yes for level in labels.levels.tolist()]
            values = np.append(is_yes, np.nan)[labels.codes]
            note = tr(
                "In {name!r}, {yes!r} counts as yes and {no!r} as no. For the reverse, write {other} as the response.",
                name=self.node.label,
                yes=yes,
                no=no,
                other=comparison(self.node, no),
            )
            return values, values, [note]
        if (written := written_bounds(frame, self.node, family)) is not None:
            return written
        values = frame.numbers(sides[0])
        return values, values, []

    def answered(self, frame: Frame, family: Family) -> Array:
        """Marks the rows that have a response which counts."""
        if response_form(self.node) == "censored":
            found = ~np.isnan(np.fmin(*self.bounds(frame, family)[:2]))
        else:
            found = ~np.any([is_missing(frame.column(name)) for name in sources_of(self.node)], axis=0)
        return found & (_column(frame, self.weights) != 0)

    def read(self, frame: Frame, family: Family) -> tuple[Response, list[str]]:
        """The response of every row of the fitted table, and notes. It is NaN where it is missing or has no weight."""
        lower, upper, notes = self.bounds(frame, family)
        response = replace(self.inputs(frame), weights=_column(frame, self.weights))
        if lower is upper and response_form(self.node) != "censored":
            _require_numbers(frame, sides_of(self.node)[0], lower, True)
            response = replace(response, values=lower)
        else:
            if response_form(self.node) == "censored":
                for side, bound in zip(self.node.operands, (lower, upper), strict=True):
                    _require_numbers(frame, side, bound, False)
            response = with_bounds(response, lower, upper, family, frame.table)
        if (
            response.weights is not None
            and (ignored := (response.weights == 0) & ~np.isnan(response.values)).any()
        ):
            response = replace(response, values=np.where(ignored, np.nan, response.values))
            notes.append(
                tr(
                    "Left out of the likelihood, with a weight of 0: {rows}.",
                    rows=rows_of(frame.table, ignored),
                )
            )
        if response.weights is not None:
            total = response.weights[~np.isnan(response.values)].sum()
            notes.append(
                tr("Each row counts {name!r} times, and {total:,.6g} in all.", name=self.weights, total=total)
            )
        if self.se is not None:
            notes.append(tr("The noise in each row is its known standard error, {name!r}.", name=self.se))
        censored = int((response.censored & ~np.isnan(response.values)).sum())
        if censored and response_form(self.node) != "Surv":
            notes.append(
                tr_plural(
                    "{n:,} response is censored: the fit uses the probability of its bounds.",
                    "{n:,} responses are censored: the fit uses the probability of their bounds.",
                    censored,
                )
            )
        return response, notes

    def check(self, response: Response, frame: Frame) -> None:
        """Refuses weights, standard errors and trials that cannot be used, in the rows that have a value."""
        observed = ~np.isnan(response.values)
        if response.weights is not None:
            if (wrong := observed & ~(np.isfinite(response.weights) & (response.weights >= 0))).any():
                raise GeovaryError(
                    tr(
                        "A weight is a finite number that is not negative, but {name!r} is {values} in {rows}. "
                        "Correct them. A weight of 0 leaves a row out.",
                        name=self.weights,
                        values=listing(response.weights[wrong]),
                        rows=rows_of(frame.table, wrong),
                    )
                )
            if not observed.any() and (response.weights == 0).any():
                raise GeovaryError(
                    tr(
                        "Every row with a response has a weight of 0. Check the column {name!r}.",
                        name=self.weights,
                    )
                )
        if (
            response.se is not None
            and (wrong := observed & ~(np.isfinite(response.se) & (response.se > 0))).any()
        ):
            raise GeovaryError(
                tr(
                    "A standard error is a finite number above 0, but {name!r} is {values} in {rows}. Correct them, "
                    "or make the response empty there, and those rows will be predicted.",
                    name=self.se,
                    values=listing(response.se[wrong]),
                    rows=rows_of(frame.table, wrong),
                )
            )
        if not observed.any():
            raise GeovaryError(
                f"The response {self.name!r} is missing in every row. Check that it is the column you meant."
            )
        if (wrong := observed & ~np.isfinite(response.values + response.multiplier)).any():
            raise GeovaryError(
                f"The response or its trials are not finite in {rows_of(frame.table, wrong)}. Correct or "
                "remove those rows."
            )


def _column(frame: Frame, name: str | int | None) -> Array | None:
    if not (isinstance(name, str) and frame.has(name)):
        return None
    return frame.numbers(Node(quote(name), "name", name, origin=(name, 0)))


def _require_numbers(frame: Frame, node: Node, values: Array, finite: bool) -> None:
    """Refuses a row whose expression has no value although its columns have. A bound may be infinite."""
    wrong = ~np.isfinite(values) if finite else np.isnan(values)
    if wrong.any():
        absent = np.logical_or.reduce([is_missing(frame.column(name)) for name in sources_of(node)])
        advice = (
            "Correct those rows, or make them missing. For counts or amounts with zeros, "
            "model the column itself with family='nbinom2' or 'tweedie'."
        )
        frame.require_finite(node, np.where(wrong & ~(absent & np.isnan(values)), np.nan, 0), advice)
