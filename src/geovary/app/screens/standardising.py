"""The Check screen's controls for adding up strata, such as age groups, into observed and expected counts."""

from typing import Any

import pandas as pd

from geovary.app.choices import Choices, listed
from geovary.errors import GeovaryError
from geovary.translation import tr


class Standardising:
    """keys: the columns of the area and the period."""

    def __init__(self, table: pd.DataFrame, keys: list[str], choices: Choices) -> None:
        self._table, self._keys = table, keys
        numbers = listed(name for name in table.select_dtypes("number") if name not in keys)
        self.cases, self.population = (choices.select(name, numbers) for name in ("cases", "population"))
        taken = (*keys, self.cases.value, self.population.value)
        self.strata = {str(name): choices.tick(("stratum", str(name))) for name in table if name not in taken}

    @property
    def options(self) -> dict[str, Any]:
        """The fields of an `AnalysisSpec`."""
        strata = tuple(name for name, tick in self.strata.items() if tick.ticked)
        if not (self.cases.value and self.population.value and strata):
            raise GeovaryError(
                tr("For expected counts, choose “Cases”, “Population” and “Strata” on the Check screen.")
            )
        others = self._table[[name for name in self.strata if name not in strata]].dropna(axis="columns")
        values = others.groupby([self._table[key] for key in self._keys], observed=True).nunique().max()
        return {
            "cases": self.cases.value,
            "population": self.population.value,
            "strata": strata,
            "expected_by": (*self._keys, *values.index[values == 1]),
        }
