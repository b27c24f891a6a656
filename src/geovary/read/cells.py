"""From columns of text to numbers, dates and labels, never guessing where two readings are possible."""

from collections.abc import Collection, Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column

# Missing among words as well as numbers. "None", "Nan" and "-" are real labels, so they are not here.
_NEVER_A_LABEL = ["", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N"]
_NOT_A_NUMBER = [
    *("", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "nil", "<na>", "missing", "unknown", r"\n", "?"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "x", "/", "nd", "n.d.", "n/d", "s/d", "缺失"),
    *("#n/a", "#n/d", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
]
_SPACES = "[ \u00a0\u202f\u2009'’]"
_GROUPING = {".": ",", ",": "."}
_CODE = r"^0\d+$|^\d{19,}$"
_DATE = r"^\d{1,2}[-/.]\d{1,2}[-/.](\d{2}|\d{4})( .*)?$"
_TRUTH = ["false", "true"]


def _number(decimal: str) -> str:
    """The spellings of a number with this decimal mark, with or without thousands marked off."""
    point, group = f"[{decimal}]", f"[{_GROUPING[decimal]}]"
    grouped = rf"[1-9]\d{{0,2}}(({group}\d{{2}})*({group}\d{{3}})+|({_SPACES}\d{{3}})+)"
    return rf"^[-+−]?((\d+|{grouped})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity)$"


def _all(mask: pa.Array) -> bool:
    return pc.all(mask, min_count=0).as_py()


def _matches(values: pa.Array, pattern: str) -> bool:
    # The head settles nearly every column that does not match.
    return all(_all(pc.match_substring_regex(part, pattern)) for part in (values[:200], values))


def _without(values: pa.Array, blank: pa.Array) -> pa.Array:
    return pc.if_else(blank, None, values) if pc.any(blank).as_py() else values


def _cast(values: pa.Array) -> pa.Array | None:
    """Plainly written numbers, or None."""
    for kind in (pa.int64(), pa.float64()):
        try:
            values[:200].cast(kind)
            return values.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _is_code(values: pa.Array, numbers: pa.Array) -> bool:
    """Whether digits would be lost by reading these as numbers, as in 06037."""
    suspects = pc.and_(pc.starts_with(values, "0"), pc.greater(pc.binary_length(values), 1))
    if pa.types.is_floating(numbers.type):
        if not _all(pc.equal(pc.floor(numbers), numbers)):
            return False
        suspects = pc.or_(suspects, pc.greater(pc.abs(numbers), 2.0**53))
    return bool(pc.any(pc.match_substring_regex(values.filter(suspects), _CODE)).as_py())


class _Column:
    """One column's cells, and the decimal marks under which every one of them is a number."""

    def __init__(self, name: str, cells: pa.Array) -> None:
        self.name = name
        self.cells = self.filled = _without(cells, pc.equal(cells, ""))
        self.plain = _cast(self.filled)
        if self.plain is None:
            self.cells = pc.utf8_trim_whitespace(cells)
            missing = pc.is_in(pc.ascii_lower(self.cells), pa.array(_NOT_A_NUMBER))
            self.filled = _without(self.cells, missing)
            self.plain = _cast(self.filled)
        self.marks = self._marks()

    def _marks(self) -> set[str]:
        if self.filled.null_count == len(self.filled) and not _all(pc.is_null(self._labels())):
            return set()
        if self.plain is None:
            return {mark for mark in ".," if _matches(self.filled, _number(mark))}
        if _is_code(self.filled, self.plain):
            return set()
        either = pa.types.is_integer(self.plain.type) or _matches(self.filled, _number(","))
        return {".", ","} if either else {"."}

    def doubtful(self) -> list[str]:
        """The values, such as 1.234, whose meaning this column alone cannot settle."""
        if len(self.marks) < 2 or (self.plain is not None and pa.types.is_integer(self.plain.type)):
            return []
        return self.filled.filter(pc.match_substring_regex(self.filled, "[.,]"))[:3].to_pylist()

    def numbers(self, decimal: str) -> pa.Array:
        if len(self.marks) == 1:
            (decimal,) = self.marks
        if self.plain is not None and (decimal == "." or pa.types.is_integer(self.plain.type)):
            return self.plain
        values = pc.replace_substring(self.filled, _GROUPING[decimal], "")
        values = pc.replace_substring(values, decimal, ".")
        numbers = _cast(values)
        if numbers is None:
            numbers = _cast(pc.replace_substring(pc.replace_substring_regex(values, _SPACES, ""), "−", "-"))
        return numbers

    def _labels(self) -> pa.Array:
        distinct = pc.unique(self.cells)
        # Beside other two-letter codes, NA is Namibia, Naples or North America.
        codes = distinct.filter(pc.match_substring_regex(distinct, "^[A-Z]{2}$")).to_pylist()
        missing = _NEVER_A_LABEL if set(codes) - {"NA", "NO"} else [*_NEVER_A_LABEL, "NA"]
        return _without(self.cells, pc.is_in(self.cells, pa.array(missing)))

    def words(self, dayfirst: bool | None) -> pa.Array:
        if self.filled.null_count < len(self.filled):
            if _matches(self.filled, "^(?i:true|false)$"):
                truth = pc.index_in(pc.ascii_lower(self.filled), pa.array(_TRUTH))
                return truth.cast(pa.float64() if truth.null_count else pa.bool_())
            if dayfirst is not None and _matches(self.filled, _DATE):
                return self._dates(dayfirst)
        return self._labels()

    def _dates(self, dayfirst: bool) -> pa.Array:
        distinct = pc.unique(self.filled).drop_null()
        text = distinct.to_pandas()
        dates = pd.to_datetime(text, dayfirst=dayfirst, format="mixed", errors="coerce")
        # pandas takes dayfirst as a preference, and swaps day and month where it does not fit.
        wrong = (dates.dt.day if dayfirst else dates.dt.month) != text.str.extract(r"(\d+)")[0].astype(int)
        if wrong.any():
            raise GeovaryError(
                f"Column {self.name!r} holds {listing(text[wrong])}, which cannot be dates with the "
                f"{'day' if dayfirst else 'month'} first. Correct them, or choose the other order."
            )
        return pa.array(dates).take(pc.index_in(self.filled, distinct))


def _decimal_mark(columns: Collection[_Column], usual: str | None) -> str:
    """The mark that the table's own numbers show, for the columns that cannot tell."""
    shown = {mark for column in columns if len(column.marks) == 1 for mark in column.marks}
    if len(shown) == 1:
        return shown.pop()
    for column in columns:
        values = column.doubtful()
        if values and (shown or usual is None or usual not in values[0]):
            raise GeovaryError(
                f"Column {column.name!r} holds {listing(values)}, where the mark may set off decimals or "
                "thousands. Say which mark is the decimal one: read_table(path, decimal=',') or "
                "decimal='.', or --decimal on the command line."
            )
    return "."


def typed(
    cells: Mapping[str, pa.Array],
    *,
    text: Collection[str] = (),
    decimal: str | None = None,
    usual: str | None = None,
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """A table from its columns. Those that are not text pass through.

    text: columns to keep as they are spelled.
    decimal: the mark that the user states. usual: the one that goes without saying in this kind of file.
    """
    verbatim = {match_column(cells, name) for name in text}
    result = dict(cells)
    columns = []
    for name, values in cells.items():
        if not pa.types.is_string(values.type):
            continue
        if name in verbatim:
            trimmed = pc.utf8_trim_whitespace(values)
            result[name] = _without(trimmed, pc.equal(trimmed, ""))
        else:
            columns.append(_Column(name, values))
    mark = decimal or _decimal_mark(columns, usual)
    for column in columns:
        result[column.name] = column.numbers(mark) if column.marks else column.words(dayfirst)
    return pa.table(result).to_pandas()
