"""Reading a user's rows, and naming some of them in a message."""

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import Domain
from geovary.errors import listing
from geovary.read.columns import match_column, with_index_levels
from geovary.read.notes import counted, notes_of
from geovary.read.tables import TableSource, read_table
from geovary.translation import commas, tr


def read_rows(source: TableSource, space: Domain | None) -> pd.DataFrame:
    """Reads a user's table for a model. From a file, ids keep their spelling. A named index counts as columns."""
    return with_index_levels(read_table(source, text=[space.id] if isinstance(space, Areas) else []))


def reading_notes(table: pd.DataFrame, space: Domain | None) -> list[str]:
    """What was left out or respelled on the way from the user's files to a model's rows and areas."""
    notes = notes_of(table)
    if not isinstance(space, Areas):
        return notes
    notes += space.notes
    if (name := match_column(table.columns.tolist(), space.id)) is None or (ids := table[name]).ndim > 1:
        return notes
    if pairs := space.respelled(ids):
        shown = commas(
            tr("{ours} as {theirs}", ours=listing([ours]), theirs=listing([theirs]))
            for ours, theirs in pairs[:3]
        )
        notes.append(
            tr(
                "Took the map's spelling for {ids} of {name!r}, such as {shown}.",
                ids=counted(len(pairs), "id"),
                name=name,
                shown=shown,
            )
        )
    return notes


def rows_of(table: pd.DataFrame, mask: Array) -> str:
    """Names the marked rows by the table's own labels, as in "2 rows (4, 17)"."""
    count = int(mask.sum())
    return tr(
        "{text} ({detail})",
        text=counted(count, "row"),
        detail=listing(table.index[np.flatnonzero(mask)[:5]], count),
    )
