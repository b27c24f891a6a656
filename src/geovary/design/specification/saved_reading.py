"""How a saved model read its table, kept so that newer rules cannot change it."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from geovary.domains.time import TimeAxis
from geovary.read.columns import match_column


@dataclass(frozen=True)
class SavedReading:
    """How a saved model read its table, in place of the rules by which a new model would.

    axis: its periods. factors: the columns of text that it took for factors, even if they look like numbers.
    """

    axis: TimeAxis | None = None
    factors: tuple[str, ...] = ()

    def carried_to(self, old: pd.DataFrame, new: pd.DataFrame, time: Any) -> "SavedReading":
        """The reading of another table. It keeps the periods only if its time column holds the same values."""
        column = match_column(new.columns, time) if isinstance(time, str) else None
        if self.axis is None or column != self.axis.column:
            return replace(self, axis=None)
        return self if set(new[column].unique()) == set(old[column].unique()) else replace(self, axis=None)
