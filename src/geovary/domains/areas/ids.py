"""The ids of a map, and how a table's spelling of them is recognised."""

import re
import unicodedata
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geovary.arrays import Array
from geovary.domains.key_columns import as_series, refuse_missing
from geovary.errors import GeovaryError, listing
from geovary.translation import clauses, sentences, tr

UNKNOWN = -1
_AMBIGUOUS = -2
_MISSING = -3

# R writes 100000 as 1e+05. Longer mantissas are a spreadsheet's rounding, and must not match.
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?|\de\+\d\d", re.ASCII)


class IdIndex:
    """Finds ids by their own spelling or, where only one area fits, by `loose_key`."""

    def __init__(self, ids: pd.Index) -> None:
        self.ids = ids

    def match(self, values: Any) -> Array:
        return np.maximum(self._outcomes(as_series(values)), UNKNOWN)

    def locate(self, values: Any) -> Array:
        values = as_series(values)
        positions = self._outcomes(values)
        if len(positions) and positions.min() < 0:
            refuse_missing(positions == _MISSING, values.index, str(self.ids.name))
            self._refuse_ambiguous(values[positions == _AMBIGUOUS])
            self._refuse_unknown(values[positions == UNKNOWN])
        return positions

    def respelled(self, values: pd.Series) -> list[tuple[Any, Any]]:
        """Each distinct value that is found under another spelling, with that id."""
        if not (missed := self._exact(values) < 0).any():
            return []
        given = values[missed].dropna().drop_duplicates()
        positions = self.match(given)
        given, own = (
            given[positions >= 0].to_numpy(object),
            self.ids[positions[positions >= 0]].to_numpy(object),
        )
        differ = np.flatnonzero(given != own)
        return [(given[i], own[i]) for i in differ if str(given[i]).removesuffix(".0") != str(own[i])]

    def suggest(self, value: Any) -> list[Any]:
        """Ids that the user may have meant."""
        key = loose_key(value)
        if key in self._loose:
            return self.ids[self._loose[key]].tolist()
        # Comparing with every id of a large map would make the error slow to arrive.
        keys = [other for other in self._loose if other[:2] == key[:2] or other[-2:] == key[-2:]]
        close = get_close_matches(key, keys[:5000], n=3, cutoff=0.7)
        return self.ids[[position for other in close for position in self._loose[other]]].tolist()

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, value in enumerate(self.ids.tolist()):
            positions.setdefault(loose_key(value), []).append(position)
        return positions

    def _outcomes(self, values: pd.Series) -> Array:
        found = self._exact(values)
        if (missed := found < 0).any():
            found[missed] = self._by_distinct_value(values if missed.all() else values[missed])
        return found

    def _exact(self, values: pd.Series) -> Array:
        """The position of each whole number or text among ids of its own type. Any other value is UNKNOWN."""
        if _whole_numbers(values) and _whole_numbers(self.ids):
            return self.ids.get_indexer(values.to_numpy())
        if isinstance(values.dtype, pd.StringDtype) and self.ids.dtype.kind == "O":
            # Arrow joins text to text without making a Python string of either.
            text, own = (
                pa.array(side, type=pa.large_string(), from_pandas=True) for side in (values, self.ids)
            )
            return np.array(pc.index_in(text, own).fill_null(UNKNOWN), dtype=np.intp)
        return np.full(len(values), UNKNOWN, np.intp)

    def _by_distinct_value(self, values: pd.Series) -> Array:
        codes, distinct = pd.factorize(values)
        distinct = pd.Index(np.asarray(distinct))
        found = self.ids.get_indexer(distinct)
        for position in np.flatnonzero(found < 0):
            key = loose_key(distinct[position])
            fits = self._loose.get(key, [])
            if not key:
                found[position] = _MISSING
            elif fits:
                found[position] = fits[0] if len(fits) == 1 else _AMBIGUOUS
        if distinct.dtype.kind == "f" and self.ids.dtype != distinct.dtype:
            # Past this size a float has lost its last digits, and could name another area.
            found[np.abs(distinct.to_numpy()) > 2.0 ** (np.finfo(distinct.dtype).nmant + 1)] = UNKNOWN
        return np.append(found, _MISSING)[codes]

    def _refuse_ambiguous(self, values: pd.Series) -> None:
        if len(values):
            value = values.iloc[0]
            raise GeovaryError(
                tr(
                    "In column {name!r}, {values} could be any of the map's areas {suggest}. Read the "
                    "column as text and spell the ids as the map does.",
                    name=self.ids.name,
                    values=listing([value]),
                    suggest=listing(self.suggest(value)),
                )
            )

    def _refuse_unknown(self, values: pd.Series) -> None:
        distinct = values.drop_duplicates().tolist()
        hints = [
            tr("{id} may be {likely}", id=listing([value]), likely=listing(likely))
            for value in distinct[:5]
            if (likely := self.suggest(value))
        ]
        raise GeovaryError(
            sentences(
                tr(
                    "Column {name!r} holds {count:,} id(s) that the map lacks, in {rows:,} row(s): {ids}.",
                    name=self.ids.name,
                    count=len(distinct),
                    rows=len(values),
                    ids=listing(distinct, most=10),
                ),
                tr("Likely matches: {hints}.", hints=clauses(hints)) if hints else "",
                tr("The map's ids look like {ids}.", ids=listing(self.ids[:3].tolist())),
                tr("Correct these ids, remove their rows, or add the areas to the map."),
                tr("With Areas.from_edges, an area that has no neighbour must be listed in ids=."),
            )
        )


def _whole_numbers(values: pd.Series | pd.Index) -> bool:
    return isinstance(values.dtype, np.dtype) and values.dtype.kind == "i"


def loose_key(value: Any) -> str:
    """An id's text, made equal for 6037, 6037.0 and " 06037", and for names that differ in case or spacing."""
    text = str(value)
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"
    text = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    if not _NUMBER.fullmatch(text):
        return text
    digits = format(Decimal(text), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def canonical_ids(values: Any, column: str) -> tuple[pd.Index, Array]:
    """The ids in an order that does not depend on the one given, and where each came from."""
    given = as_series(values)
    ids = pd.Index(np.asarray(given), name=column).infer_objects()
    if len(ids) == 0:
        raise GeovaryError(tr("The map has no areas: {column!r} is empty.", column=column))
    numeric = ids.dtype.kind in "iuf"
    missing = np.asarray(ids.isna())
    if not numeric:
        ids = pd.Index([str(value) for value in ids.tolist()], name=column)
        missing = missing | np.asarray(ids.str.strip() == "")
    if missing.any():
        raise GeovaryError(
            tr(
                "The map's {column!r} is missing in rows {given}. Give every area an id, or remove those "
                "areas.",
                column=column,
                given=listing(given.index[missing].tolist()),
            )
        )
    if ids.has_duplicates:
        raise GeovaryError(
            tr(
                "The map's {column!r} has duplicate ids: {ids}. Each area must appear once: leave out the "
                "repeats, choose another id column, or merge the parts of an area with "
                "GeoDataFrame.dissolve({column!r}).",
                column=column,
                ids=listing(ids[ids.duplicated()].unique().tolist()),
            )
        )
    order = np.asarray(ids.argsort())
    if not numeric and ids.str.fullmatch(r"\s*[0-9]{1,18}\s*").all():
        order = order[np.argsort(ids[order].astype("int64"), kind="stable")]
    return ids[order], order


def ids_in_pairs(first: pd.Series, second: pd.Series) -> pd.Series:
    """Every id in two columns, once, even if one column was read as numbers and the other as text."""
    if _whole_numbers(first) and _whole_numbers(second):
        return pd.Series(np.union1d(first.to_numpy(), second.to_numpy()))
    named = pd.concat([first, second]).dropna().drop_duplicates()
    if pd.api.types.is_numeric_dtype(named):
        return named
    text = {value.strip() for value in named.tolist() if isinstance(value, str)} - {""}
    others = {loose_key(value) for value in named.tolist() if not isinstance(value, str)}
    if others:
        others -= {loose_key(value) for value in text}
    return pd.Series(sorted(text | others))
