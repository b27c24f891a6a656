"""Reading a user's rows, and naming some of them in a message."""

from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.areas import Areas
from geovary.errors import listing
from geovary.read.columns import match_column
from geovary.read.tables import read_table


def read_rows(source: Any, space: Any) -> pd.DataFrame:
    """Any table that a user may pass. From a file, ids keep their spelling. A named index counts as columns."""
    table = read_table(source, text=[space.id] if isinstance(space, Areas) else [])
    named = [n for n in table.index.names if isinstance(n, str) and match_column(table.columns, n) is None]
    return table.assign(**{name: table.index.get_level_values(name) for name in named}) if named else table


def rows_of(table: pd.DataFrame, mask: Array) -> str:
    """Such as "2 rows (4, 17)", by the table's own labels."""
    count = int(mask.sum())
    return f"{count:,} row{'s' * (count != 1)} ({listing(table.index[np.flatnonzero(mask)[:5]], count)})"
