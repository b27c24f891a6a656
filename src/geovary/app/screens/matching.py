"""How the table's ids meet the map's: the pairs that they make, and the ids that make none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from geovary.app.choices import Choices, Control
from geovary.domains.areas.areas import Areas
from geovary.domains.areas.ids import loose_key
from geovary.domains.key_columns import text_of
from geovary.read.columns import without_geometry

_NAME_COLUMNS = 2
_MOST_SUGGESTED = 500


class Unmatched(NamedTuple):
    """An id that the map lacks. area: the map's id that the user says it is, which is `known` if the map has it."""

    id: str
    suggestion: str
    area: Control
    left_out: Control
    known: bool

    @property
    def settled(self) -> bool:
        return self.known or self.left_out.ticked


class Conflict(NamedTuple):
    """A column of the table and one of the map that hold the same names, which the join fails to pair."""

    ours: str
    theirs: str
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Matching:
    """ours, theirs: the id and names of each joined area, in the table and in the map. Conflicts come first.

    suggestions: for each id that the map lacks, the area that it likely means, or "".
    unused: the map's ids that no row has.
    """

    areas: Areas
    ours: pd.DataFrame
    theirs: pd.DataFrame
    conflict: Conflict | None
    suggestions: dict[str, str]
    unused: list[str]

    @classmethod
    def of(cls, table: pd.DataFrame, id: str, shapes: pd.DataFrame, map_id: str, areas: Areas) -> "Matching":
        rows = without_geometry(table).dropna(subset=[id])
        steady = [name for name in _text_columns(rows, id) if rows.groupby(id)[name].nunique().max() == 1]
        rows = rows.drop_duplicates(id)
        positions = areas.match(rows[id])
        found = positions >= 0
        every = without_geometry(shapes).iloc[np.argsort(areas.locate(shapes[map_id]))]
        ours, theirs, names = rows[found], every.iloc[positions[found]], _text_columns(every, map_id)
        conflict = _conflict(ours[steady], theirs, every[names])
        order = np.arange(len(ours))
        if conflict:
            order = np.argsort(~conflict.rows, kind="stable")
            steady, names = [conflict.ours, *steady], [conflict.theirs, *names]
        unused = text_of(areas.ids.delete(positions[found]))
        return cls(
            areas,
            ours[[id, *list(dict.fromkeys(steady))[:_NAME_COLUMNS]]].iloc[order],
            theirs[[map_id, *list(dict.fromkeys(names))[:_NAME_COLUMNS]]].iloc[order],
            conflict,
            _suggestions([str(value) for value in rows[id][~found].tolist()], unused, areas),
            unused,
        )

    def unmatched(self, choices: Choices, columns: tuple[str, str]) -> list[Unmatched]:
        """The ids that are not on the map, each with what the user chose for it under this pair of id columns."""
        typed = [choices.text(("match", *columns, id)) for id in self.suggestions]
        known = self.areas.match(pd.Series([control.value for control in typed], dtype=object)) >= 0
        return [
            Unmatched(id, suggestion, area, choices.tick(("leave out", *columns, id)), bool(found))
            for (id, suggestion), area, found in zip(self.suggestions.items(), typed, known, strict=True)
        ]


def _text_columns(frame: pd.DataFrame, id: str) -> list[str]:
    """The columns of text, those with the most distinct values first, since they tell most about an area."""
    names = [
        name for name, cells in frame.items() if name != id and pd.api.types.is_string_dtype(cells.dropna())
    ]
    return sorted(names, key=lambda name: -frame[name].nunique())


def _conflict(ours: pd.DataFrame, theirs: pd.DataFrame, every: pd.DataFrame) -> Conflict | None:
    """The pair of columns with the most rows whose name the map gives to another area than the joined one."""
    worst = None
    for column, cells in ours.items():
        said = cells.map(loose_key, na_action="ignore")
        closest = None
        for other, names in every.items():
            on_map = said.isin(set(map(loose_key, names.dropna()))).to_numpy()
            wrong = on_map & (said.to_numpy() != theirs[other].map(loose_key).to_numpy())
            # A map may hold the same names twice, as an area's own and as its region's.
            if 2 * on_map.sum() > len(said) and (closest is None or wrong.sum() < closest.rows.sum()):
                closest = Conflict(str(column), str(other), wrong)
        if closest and closest.rows.sum() > (worst.rows.sum() if worst else 0):
            worst = closest
    return worst


def _suggestions(unknown: Sequence[str], unused: Sequence[str], areas: Areas) -> dict[str, str]:
    """A likely area for each unknown name, and no area twice. Codes get none, as a near code means nothing."""
    keys, found = {id: loose_key(id) for id in unused}, dict.fromkeys(unknown, "")
    for id in unknown[:_MOST_SUGGESTED]:
        key = loose_key(id)
        if not any(map(str.isdigit, key)):
            longer = [area for area, other in keys.items() if other.startswith(key) or key.startswith(other)]
            close = longer or [area for area in text_of(areas.suggest(id)) if area in keys][:1]
            found[id] = close[0] if len(close) == 1 else ""
    claims = Counter(found.values())
    return {id: area if claims[area] == 1 else "" for id, area in found.items()}
