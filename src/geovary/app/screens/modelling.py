"""The Model screen: from the user's choices to a model."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from geovary.api.analysis_spec import AnalysisSpec
from geovary.app import model_menu
from geovary.app.choices import Control, listed
from geovary.app.screens import guesses
from geovary.app.screens.joining import Joining, columns_of
from geovary.errors import GeovaryError
from geovary.formula.evaluation.values import as_labels, is_categorical, level_name, type_of
from geovary.formula.parsing.syntax import literal, quote
from geovary.read.parsing.amounts import stray_text

# A factor with more levels than this has no default role, since each level would be a coefficient.
_MANY_LEVELS = 12
_MOST_LISTED = 500
_EXPOSURES = {"offset(log({}))": "People, time or effort", "expected({})": "The expected count"}


@dataclass(frozen=True)
class Covariate:
    """levels: those of a factor, and none for a number. refusal: why the column cannot be a covariate."""

    name: str
    role: Control
    levels: list[str]
    reference: Control | None = None
    refusal: str = ""

    @property
    def many_levels(self) -> bool:
        return len(self.levels) > _MANY_LEVELS

    @property
    def term(self) -> str:
        if self.refusal:
            raise GeovaryError(self.refusal)
        if not self.role.value:
            raise GeovaryError(f"Choose how {self.name!r} enters the model, or untick it under “Covariates”.")
        if self.reference is None or self.reference.value == self.levels[0]:
            return quote(self.name)
        return f"factor({quote(self.name)}, ref={literal(self.reference.value)})"


class Modelling:
    def __init__(self, joining: Joining) -> None:
        self.joining = joining
        self.choices = joining.choices
        self.method = self.choices.select("method", model_menu.METHODS)
        self.own_formula = self.choices.text("own formula")

    @cached_property
    def response(self) -> Control:
        return self.choices.select("response", listed(columns_of(self.joining.table)))

    def _of_response(self, name: str, options: dict[str, str], guess: str | None = None) -> Control:
        """A control whose choice is kept for each response, so that one made for another never applies unseen."""
        return self.choices.select((name, self.response.value), options, guess)

    @cached_property
    def family(self) -> Control:
        response = self.response.value
        guess = guesses.likely_family(self.joining.table[response]) if response else None
        return self._of_response("family", model_menu.FAMILIES, guess)

    def _other_numbers(self, blank: str) -> dict[str, str]:
        numeric = self.joining.table.select_dtypes("number").columns
        return listed((name for name in numeric if name != self.response.value), blank)

    @cached_property
    def exposure(self) -> Control | None:
        if self.family.value not in model_menu.WITH_EXPOSURE:
            return None
        return self._of_response("exposure", self._other_numbers("None"))

    @cached_property
    def exposure_kind(self) -> Control | None:
        if not (self.exposure and self.exposure.value):
            return None
        return self.choices.select(("exposure kind", self.exposure.value), _EXPOSURES)

    @cached_property
    def trials(self) -> Control | None:
        if self.family.value not in model_menu.WITH_TRIALS:
            return None
        return self._of_response("trials", self._other_numbers("One: the response is yes or no"))

    @cached_property
    def event(self) -> Control | None:
        """The value of a yes-or-no response whose chance is modelled."""
        if self.trials is None or self.trials.value or not self.response.value:
            return None
        cells = self.joining.table[self.response.value]
        levels = _levels(cells)
        if len(levels) > (_MOST_LISTED if _is_factor(cells) else 2):
            return None
        guess = "1" if levels == ["0", "1"] else guesses.named(levels, guesses.EVENT_NAMES)
        return self._of_response("event", listed(levels), guess)

    @cached_property
    def ticks(self) -> dict[str, Control]:
        """A tick box for each column that could be a covariate."""
        names = [name for name in columns_of(self.joining.table) if name != self.response.value]
        return {name: self.choices.tick(("covariate", name)) for name in names}

    def _open(self, roles: dict[str, str], *closed: str) -> dict[str, str]:
        closed += () if self.joining.time.value else model_menu.OVER_TIME
        return {role: text for role, text in roles.items() if role not in closed}

    @cached_property
    def baseline(self) -> Control:
        return self.choices.select("baseline", self._open(model_menu.BASELINES))

    @cached_property
    def covariates(self) -> list[Covariate]:
        return [self._covariate(name) for name, control in self.ticks.items() if control.ticked]

    def _covariate(self, name: str) -> Covariate:
        cells = self.joining.table[name]
        if not _is_factor(cells):
            return Covariate(
                name, self.choices.select(("role", name), self._open(model_menu.ROLES, "group")), []
            )
        levels, roles = _levels(cells), self._open(model_menu.ROLES, "curve")
        if len(levels) > _MANY_LEVELS:
            role = self.choices.select(("role", name), listed([]) | roles)
        else:
            role = self.choices.select(("role", name), roles, "shared")
        reference = None
        if role.value not in ("", "group") and 0 < len(levels) <= _MOST_LISTED:
            reference = self.choices.select(("reference", name), listed(levels, None))
        return Covariate(name, role, levels, reference, self._refusal(name, cells))

    def _refusal(self, name: str, cells: pd.Series) -> str:
        if stray := stray_text(cells):
            return (
                f"{name!r} looks numeric but holds text, such as {stray[0]!r}. Say what it is under "
                "“Change a column's type”, on the Check screen."
            )
        if self.joining.on_areas:
            ids = self.joining.table[self.joining.id.value]
            if cells.nunique() == ids.nunique() == cells.groupby(ids, observed=True).nunique().sum():
                return f"{name!r} only names the areas, whose differences are in the baseline. Untick it."
        if cells.dropna().is_unique:
            return f"{name!r} is different in every row, so nothing can be learned about it. Untick it."
        return ""

    @cached_property
    def formula(self) -> str:
        if self.own_formula.value:
            return self.own_formula.value
        if not self.response.value:
            raise GeovaryError("Choose the response: the column that the model is to explain.")
        response = quote(self.response.value)
        if self.event is not None:
            if not self.event.value:
                raise GeovaryError("Choose “The event”: the value of the response whose chance is modelled.")
            if (self.event.value, list(self.event.options)) != ("1", ["", "0", "1"]):
                response = f"I({response} == {literal(self.event.value)})"
        offset = ""
        if self.exposure and self.exposure_kind:
            offset = self.exposure_kind.value.format(quote(self.exposure.value))
        roles = {covariate.term: covariate.role.value for covariate in self.covariates}
        return model_menu.formula(response, offset, self.baseline.value, roles)

    @cached_property
    def analysis(self) -> AnalysisSpec:
        """The analysis that the choices describe. Data that are not ready are an error."""
        formula = self.formula
        if problems := self.joining.problems:
            raise GeovaryError(f"The data are not ready. {problems[0]}")
        return replace(
            self.joining.analysis,
            formula=(formula,),
            family=self.family.value,
            trials=(self.trials and self.trials.value) or None,
            method=self.method.value,
        )


def _is_factor(cells: pd.Series) -> bool:
    return is_categorical(cells) or type_of(cells) == "text"


def _levels(cells: pd.Series) -> list[str]:
    """A column's levels in the library's order, in which the first is the reference."""
    return [level_name(level) for level in as_labels(cells).used().levels.tolist()]
