"""The Model screen: from the user's choices to a model."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from geovary.api.analysis_spec import AnalysisSpec
from geovary.app import model_menu
from geovary.app.choices import Control, listed
from geovary.app.screens.joining import Joining, columns_of
from geovary.app.screens.observing import MOST_LISTED, Observing, chosen, is_factor, levels_of
from geovary.errors import GeovaryError
from geovary.formula.parsing.syntax import literal, quote
from geovary.read.parsing.amounts import stray_text
from geovary.translation import sentences, tr

# A factor with more levels than this has no default role, since each level would be a coefficient.
_MANY_LEVELS = 12


@dataclass(frozen=True)
class Covariate:
    """levels: those of a factor, and none for a number. refusal: why the column cannot be a covariate.

    delay: among DELAYS, for a number in a table with periods. periods: how many the delay is of.
    """

    name: str
    role: Control
    levels: list[str]
    reference: Control | None = None
    refusal: str = ""
    delay: Control | None = None
    periods: Control | None = None

    @property
    def many_levels(self) -> bool:
        return len(self.levels) > _MANY_LEVELS

    @property
    def entry(self) -> tuple[str, str]:
        """The covariate as a formula spells it, and its role there."""
        name, role = quote(self.name), self.role.value
        if self.refusal:
            raise GeovaryError(self.refusal)
        if not role:
            raise GeovaryError(
                tr("Choose how {name!r} enters the model, or untick it under “Covariates”.", name=self.name)
            )
        if self.delay is not None and self.periods is not None:
            count = self.periods.count(tr("Periods of delay of {name}", name=self.name))
            if (self.delay.value, role) == ("lags", "curve"):
                return f"lags({name}, {count}, curved=True)", "shared"
            return f"{self.delay.value}({name}, {count})", role
        if self.reference is None or self.reference.value == self.levels[0]:
            return name, role
        return f"factor({name}, ref={literal(self.reference.value)})", role


class Modelling:
    def __init__(self, joining: Joining) -> None:
        self.joining = joining
        self.choices = joining.choices
        self.method = self.choices.select("method", model_menu.METHODS)
        self.own_formula = self.choices.text("own formula")

    @cached_property
    def observing(self) -> Observing:
        return Observing(self.joining)

    @cached_property
    def ticks(self) -> dict[str, Control]:
        """A tick box for each column that could be a covariate."""
        names = [name for name in columns_of(self.joining.table) if name != self.observing.response.value]
        return {name: self.choices.tick(("covariate", name)) for name in names}

    def _open(self, roles: dict[str, str], *closed: str) -> dict[str, str]:
        closed += () if self.joining.time.value else model_menu.OVER_TIME
        return {role: text for role, text in roles.items() if role not in closed}

    @cached_property
    def baseline(self) -> Control:
        return self.choices.select("baseline", self._open(model_menu.BASELINES))

    @cached_property
    def covariates(self) -> list[Covariate]:
        return [
            self._factor(name) if is_factor(self.joining.table[name]) else self._number(name)
            for name, control in self.ticks.items()
            if control.ticked
        ]

    def _number(self, name: str) -> Covariate:
        delay = self.choices.select(("delay", name), model_menu.DELAYS) if self.joining.time.value else None
        kind = chosen(delay)
        periods = self.choices.text(("periods", kind, name), "1" if kind == "lag" else "4") if kind else None
        roles = self._open(model_menu.ROLES, "group", *["breakpt"] * (kind == "lags"))
        return Covariate(name, self.choices.select(("role", name), roles), [], delay=delay, periods=periods)

    def _factor(self, name: str) -> Covariate:
        cells = self.joining.table[name]
        levels, roles = levels_of(cells), self._open(model_menu.ROLES, "curve", "breakpt")
        if len(levels) > _MANY_LEVELS:
            role = self.choices.select(("role", name), listed([]) | roles)
        else:
            role = self.choices.select(("role", name), roles, "shared")
        reference = None
        if role.value not in ("", "group") and 0 < len(levels) <= MOST_LISTED:
            reference = self.choices.select(("reference", name), listed(levels, None))
        return Covariate(name, role, levels, reference, self._refusal(name, cells))

    def _refusal(self, name: str, cells: pd.Series) -> str:
        if stray := stray_text(cells):
            return tr(
                "{name!r} looks numeric but holds text, such as {stray!r}. Say what it is under "
                "“Change a column's type”, on the Check screen.",
                name=name,
                stray=stray[0],
            )
        if self.joining.on_areas:
            ids = self.joining.table[self.joining.id.value]
            if cells.nunique() == ids.nunique() == cells.groupby(ids, observed=True).nunique().sum():
                return tr(
                    "{name!r} only names the areas, whose differences are in the baseline. Untick it.",
                    name=name,
                )
        if cells.dropna().is_unique:
            return tr(
                "{name!r} is different in every row, so nothing can be learned about it. Untick it.",
                name=name,
            )
        return ""

    @cached_property
    def formula(self) -> str:
        if self.own_formula.value:
            return self.own_formula.value
        observing = self.observing
        response, roles = observing.left_side, dict(covariate.entry for covariate in self.covariates)
        return model_menu.formula(response, observing.offset, self.baseline.value, roles)

    @cached_property
    def analysis(self) -> AnalysisSpec:
        """The analysis that the choices describe. Data that are not ready are an error."""
        formula, options = self.formula, self.observing.options
        if problems := self.joining.problems:
            raise GeovaryError(sentences(tr("The data are not ready."), problems[0]))
        return replace(self.joining.analysis, formula=(formula,), method=self.method.value, **options)
