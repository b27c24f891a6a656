"""Which columns of a wide table are stacked, and as which variable and period."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from geovary.app.choices import Choices, Control
from geovary.errors import GeovaryError, listing
from geovary.read.wide import period_columns
from geovary.translation import tr


class WideColumn(NamedTuple):
    name: str
    stacked: Control
    variable: Control
    period: Control


class Stacking:
    """proposed: the variable and period of each column whose name shows them. Those start ticked.

    Columns with one proposed variable, or one period, share its control, so that it is corrected only once.
    """

    def __init__(self, names: Sequence[str], choices: Choices) -> None:
        self.proposed = period_columns(names)
        self.wanted = choices.tick("wide")
        usual = next((variable for variable, _ in self.proposed.values()), "value")
        self.columns = []
        for name in names:
            variable, period = self.proposed.get(name, (usual, name))
            owner = ("variable", variable) if name in self.proposed else ("variable of", name)
            self.columns.append(
                WideColumn(
                    name,
                    choices.tick(("stack", name), name in self.proposed),
                    choices.text(owner, choices.text(("variable", variable), variable).value),
                    choices.text(("period", str(period)), str(period)),
                )
            )

    @property
    def chosen(self) -> tuple[tuple[str, str, str], ...]:
        """The column, variable and period of each that is to be stacked."""
        if not self.wanted.ticked:
            return ()
        chosen = tuple((c.name, c.variable.value, c.period.value) for c in self.columns if c.stacked.ticked)
        if not chosen:
            raise GeovaryError(
                tr(
                    "Tick the columns to stack on the Check screen, or untick “The table has a column for "
                    "each period”."
                )
            )
        for name, variable, period in chosen:
            if not (variable and period):
                raise GeovaryError(
                    tr("Give {name!r} its variable and period, under “Columns to stack”.", name=name)
                )
        _require_clear_order({period for *_, period in chosen})
        return chosen


def _require_clear_order(periods: set[str]) -> None:
    """Years of two digits that lie closer together across the turn of a century would be put in the wrong order."""
    if all(len(period) == 2 and period.isdecimal() for period in periods):
        years = sorted(map(int, periods))
        if any(later - earlier > years[0] + 100 - years[-1] for earlier, later in pairwise(years)):
            raise GeovaryError(
                tr(
                    "The periods {periods} look like years on both sides of 2000. Write the years in "
                    "full, under “Columns to stack”.",
                    periods=listing(sorted(periods)),
                )
            )
