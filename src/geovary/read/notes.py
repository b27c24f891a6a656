"""What a reader left out or respelled, kept with the table so that checks and summaries can list it."""

from collections.abc import Iterable
from typing import TypeVar

import pandas as pd

from geovary.translation import in_words, tr_plural

_KEY = "geovary_notes"
_Table = TypeVar("_Table", bound=pd.DataFrame)


def notes_of(table: pd.DataFrame) -> list[str]:
    return [str(note) for note in table.attrs.get(_KEY, ())]


def with_notes(table: _Table, notes: Iterable[str]) -> _Table:
    """The same table, which must be the caller's own, with these notes after those that it has."""
    if every := list(dict.fromkeys([*notes_of(table), *notes])):
        table.attrs = {**table.attrs, _KEY: every}
    return table


def counted(count: int, noun: str) -> str:
    if noun == "row":  # Chinese counts rows with no measure word
        return tr_plural("{n:,} row", "{n:,} rows", count)
    return tr_plural("{n:,} {noun}", "{n:,} {noun}s", count, noun=in_words(noun))
