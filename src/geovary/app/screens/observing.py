"""The Model screen's controls for what was observed: the response, its kind, and the columns that go with it."""

from functools import cached_property
from typing import Any

import pandas as pd

from geovary.app import model_menu
from geovary.app.choices import Control, listed
from geovary.app.screens import guesses
from geovary.app.screens.joining import Joining, columns_of
from geovary.errors import GeovaryError
from geovary.families import resolve
from geovary.formula.evaluation.values import as_labels, is_categorical, level_name, type_of
from geovary.formula.parsing.syntax import literal, quote
from geovary.read.parsing.bounds import holds_bounds
from geovary.translation import tr

MOST_LISTED = 500
_EXPOSURES = {"offset(log({}))": tr("People, time or effort"), "expected({})": tr("The expected count")}


class Observing:
    """A control is None where the kind of response has no use for it."""

    def __init__(self, joining: Joining) -> None:
        self.table, self.choices = joining.table, joining.choices
        self._standardised = joining.standardising is not None
        self.response = self.choices.select(
            "response", listed(columns_of(self.table)), "observed" if self._standardised else None
        )
        name = self.response.value
        self.family = self._select(
            "family", model_menu.FAMILIES, name and guesses.likely_family(self.table[name])
        )
        self._kind = resolve(self.family.value)

    def _select(self, name: str, options: dict[str, str], guess: str | None = None) -> Control:
        """A control whose choice is kept for each response, so that one made for another never applies unseen."""
        return self.choices.select((name, self.response.value), options, guess)

    def _others(self, table: pd.DataFrame) -> list[str]:
        return [name for name in columns_of(table) if name != self.response.value]

    def _number_column(self, name: str, blank: str, guess: str | None = None) -> Control:
        return self._select(name, listed(self._others(self.table.select_dtypes("number")), blank), guess)

    @cached_property
    def exposure(self) -> Control | None:
        if self.family.value not in model_menu.WITH_EXPOSURE:
            return None
        return self._number_column("exposure", tr("None"), "expected" if self._standardised else None)

    @cached_property
    def exposure_kind(self) -> Control | None:
        exposure = chosen(self.exposure)
        guess = "expected({})" if self._standardised and exposure == "expected" else None
        return self.choices.select(("exposure kind", exposure), _EXPOSURES, guess) if exposure else None

    @cached_property
    def trials(self) -> Control | None:
        if "trials" not in self._kind.inputs:
            return None
        return self._number_column("trials", tr("One: the response is yes or no"))

    @cached_property
    def status(self) -> Control | None:
        """The column that says whether a time ended in the event."""
        if not self._kind.survival:
            return None
        return self._select("status", listed(self._others(self.table)))

    @cached_property
    def event(self) -> Control | None:
        """The value whose chance or hazard is modelled, of a yes-or-no response or of a survival time's status."""
        column = self.response.value if self.trials and not self.trials.value else chosen(self.status)
        if not column:
            return None
        levels = levels_of(self.table[column])
        if len(levels) > (MOST_LISTED if self.status or is_factor(self.table[column]) else 2):
            return None
        guess = "1" if levels == ["0", "1"] else guesses.named(levels, guesses.EVENT_NAMES)
        return self.choices.select(("event", column), listed(levels), guess)

    @cached_property
    def order(self) -> Control | None:
        """The order of an ordinal response that is text."""
        if self.family.value != "ordinal" or not self.response.value or not is_factor(self._cells):
            return None
        return self.choices.text(("category order", self.response.value))

    @cached_property
    def reference(self) -> Control | None:
        if self.family.value != "multinomial" or not 0 < len(self.levels) <= MOST_LISTED:
            return None
        return self._select("reference category", listed(self.levels, None))

    @cached_property
    def weights(self) -> Control:
        return self._number_column("weights", tr("None: every row counts once"))

    @cached_property
    def se(self) -> Control | None:
        return (
            self._number_column("se", tr("None: the noise is estimated"))
            if "se" in self._kind.inputs
            else None
        )

    @cached_property
    def upper(self) -> Control | None:
        """With this column, the response is a lower bound."""
        if self._kind.survival or self._kind.categorical or self.event or self.has_bounds:
            return None
        return self._number_column("upper bound", tr("None: the response is exact"))

    @cached_property
    def dispersion(self) -> dict[str, Control]:
        """A tick for each column on which the noise could depend."""
        if self._kind.dispersion_index is None or chosen(self.se):
            return {}
        return {
            name: self.choices.tick(("dispersion", self.response.value, name))
            for name in self._others(self.table)
        }

    @property
    def has_extras(self) -> bool:
        """Whether any of the controls that are usually folded away is in use."""
        ticked = any(tick.ticked for tick in self.dispersion.values())
        return ticked or any(map(chosen, (self.weights, self.se, self.upper)))

    @property
    def _cells(self) -> pd.Series:
        return self.table[self.response.value]

    @cached_property
    def levels(self) -> list[str]:
        return levels_of(self._cells) if self.response.value else []

    @cached_property
    def has_bounds(self) -> bool:
        """Whether the response has cells such as <10, which this kind of response reads as censored."""
        return bool(
            self.response.value and not (self._kind.categorical or self.event) and holds_bounds(self._cells)
        )

    @property
    def left_side(self) -> str:
        """The response as a formula has it."""
        if not self.response.value:
            raise GeovaryError(tr("Choose the response: the column that the model is to explain."))
        response = quote(self.response.value)
        if self.status is not None:
            if not (self.status.value and self.event):
                raise GeovaryError(
                    tr("Choose “Status”: the column that says whether each time ended in the event.")
                )
            return f"Surv({response}, {self._is_event(self.status.value, self.event)})"
        if self.event is not None:
            return self._is_event(self.response.value, self.event)
        upper = chosen(self.upper)
        return f"censored({response}, {quote(upper)})" if upper else response

    @staticmethod
    def _is_event(column: str, event: Control) -> str:
        if not event.value:
            raise GeovaryError(
                tr("Choose “The event”: the value of {column!r} that counts as yes.", column=column)
            )
        if (event.value, list(event.options)) == ("1", ["", "0", "1"]):
            return quote(column)
        return f"I({quote(column)} == {literal(event.value)})"

    @property
    def offset(self) -> str:
        exposure = chosen(self.exposure)
        return self.exposure_kind.value.format(quote(exposure)) if exposure and self.exposure_kind else ""

    @property
    def options(self) -> dict[str, Any]:
        """The fields of an `AnalysisSpec` that these controls give, beside the formula."""
        noisy = [quote(name) for name, tick in self.dispersion.items() if tick.ticked]
        return {
            "family": self.family.value,
            **{name: chosen(getattr(self, name)) for name in ("trials", "weights", "se")},
            "dispersion": f"~ {' + '.join(noisy)}" if noisy else None,
            "categories": self._categories,
        }

    @property
    def _categories(self) -> tuple[str, ...]:
        if self.order is not None and self.order.value:
            return tuple(self.order.items)
        if self.order is not None and not getattr(self._cells.dtype, "ordered", False):
            raise GeovaryError(
                tr("List the response's values from lowest to highest, under “Order of the categories”.")
            )
        if reference := chosen(self.reference):
            return tuple(dict.fromkeys([reference, *self.levels]))
        return ()


def chosen(control: Control | None) -> str | None:
    return (control and control.value) or None


def is_factor(cells: pd.Series) -> bool:
    return is_categorical(cells) or type_of(cells) == "text"


def levels_of(cells: pd.Series) -> list[str]:
    """A column's levels in the library's order, in which the first is the reference."""
    return [level_name(level) for level in as_labels(cells).used().levels.tolist()]
