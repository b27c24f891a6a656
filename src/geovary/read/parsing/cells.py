"""From columns of text to numbers, dates and labels, never guessing where two readings are possible."""

from collections.abc import Collection, Mapping
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.read.columns import match_column
from geovary.read.notes import counted, with_notes
from geovary.read.parsing.bounds import SIGN
from geovary.read.parsing.dates import DAY_AND_MONTH, from_day_and_month
from geovary.translation import clauses, tr

# Missing among words as well as numbers. "None", "Nan" and "-" are real labels, so they are not here.
_NEVER_A_LABEL = ["", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N"]
NOT_A_NUMBER = [
    *("", "na", "n/a", "n.a.", "n.a", "nan", "null", "none", "<na>", "missing", "unknown", r"\n", "?"),
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "x", "/", "nd", "n.d.", "n/d", "s/d", "缺失"),
    *("#n/a", "#n/d", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
]
_PLAINLY_MISSING = ["", "na", "n/a", "nan", "null", "<na>"]
_SPACES = "[ \u00a0\u202f\u2009'’]"
_GROUPING = {".": ",", ",": "."}
_SWAP = bytes.maketrans(b".,", b",.")
_CODE = r"^0\d+$|^\d{19,}$"
_DOTTED_PERIOD = r"(1[89]|2[01])\d\d\.([1-9]|[1-4]\d|5[0-3])"
_BOUND = rf"^{SIGN}\s*"
_TRUTH = ["false", "true"]


def _number(decimal: str) -> str:
    """The spellings of a number with this decimal mark, with or without thousands marked off."""
    point, group = f"[{decimal}]", f"[{_GROUPING[decimal]}]"
    grouped = rf"[1-9]\d{{0,2}}(({group}\d{{2}})*({group}\d{{3}})+|({_SPACES}\d{{3}})+)"
    return rf"^[-+−]?((\d+|{grouped})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?$|^[-+]?(?i:inf|infinity|nan)$"


def _all(mask: pa.Array) -> bool:
    return pc.all(mask, min_count=0).as_py()


def _matches(values: pa.Array, pattern: str) -> bool:
    # The head settles nearly every column that does not match.
    return all(_all(pc.match_substring_regex(part, pattern)) for part in (values[:200], values))


def _without(values: pa.Array, blank: pa.Array) -> pa.Array:
    return pc.if_else(blank, None, values) if pc.any(blank).as_py() else values


def _composed(values: pa.Array) -> pa.Array:
    """macOS stores an accent apart from its letter, which would make two levels of one name."""
    distinct = pc.unique(values)
    composed = pa.array(distinct.to_pandas().str.normalize("NFC"), pa.string())
    return composed.take(pc.index_in(values, distinct))


def _cast(values: pa.Array) -> pa.Array | None:
    """Plainly written numbers, or None."""
    for kind in (pa.int64(), pa.float64()):
        try:
            values[:200].cast(kind)
            numbers = values.cast(kind)
        except pa.ArrowInvalid:
            continue
        # Arrow would take the code 0x1A for 26.
        coded = kind == pa.int64() and any(
            pc.any(pc.starts_with(values, start)).as_py() for start in ("0x", "0X")
        )
        return None if coded else numbers
    return None


def _swap_marks(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Commas for points and points for commas."""
    chunks = []
    for chunk in (chunk for chunk in values.chunks if len(chunk)):
        valid, offsets, text = chunk.buffers()
        swapped = pa.py_buffer(text.to_pybytes().translate(_SWAP))
        chunks.append(
            pa.Array.from_buffers(pa.string(), len(chunk), [valid, offsets, swapped], -1, chunk.offset)
        )
    return pa.chunked_array(chunks, pa.string())


def has_dotted_periods(text: pd.Series) -> bool:
    """Whether these are labels such as 2019.9 and 2019.10, of which the second is not the number 2019.1."""
    parts = text.str.extract(f"^{_DOTTED_PERIOD}$")[1]
    return bool(parts.notna().all() and parts.str.endswith("0").any() and (parts.str.len() == 1).any())


def _is_code(values: pa.Array, numbers: pa.Array) -> bool:
    """Whether digits would be lost by reading these as numbers, as in 06037."""
    floating = pa.types.is_floating(numbers.type)
    if floating and _matches(values, f"^{_DOTTED_PERIOD}$"):
        return has_dotted_periods(pc.unique(values).drop_null().to_pandas())
    if floating and not all(_all(pc.equal(pc.floor(part), part)) for part in (numbers[:200], numbers)):
        return False
    suspects = pc.starts_with(values, "0")
    if floating:
        suspects = pc.or_(suspects, pc.greater(pc.abs(numbers), 2.0**53))
    return bool(pc.any(pc.match_substring_regex(values.filter(suspects), _CODE)).as_py())


class _Column:
    """One column's cells, and the decimal marks under which every one of them is a number.

    markers: the cells, such as "-", that count as missing among numbers but could have meant something else.
    """

    def __init__(self, name: str, cells: pa.ChunkedArray) -> None:
        self.name = name
        self.cells = cells
        self.filled = _without(cells, pc.or_(pc.equal(cells, ""), pc.equal(cells, "NA")))
        self.plain = self._plain()
        self.markers = pa.array([], pa.string())
        if not self.plain:
            cells = pc.utf8_trim_whitespace(cells)
            blank = pc.is_in(pc.ascii_lower(cells), pa.array(NOT_A_NUMBER))
            self.filled, markers = _without(cells, blank), cells.filter(blank)
            self.markers = markers.filter(
                pc.invert(pc.is_in(pc.ascii_lower(markers), pa.array(_PLAINLY_MISSING)))
            )
            if not _all(pc.string_is_ascii(self.filled)) and _matches(self.filled, "[0-9０-９]"):
                self.filled = pc.utf8_normalize(self.filled, "NFKC")
            self.plain = self._plain()
        self.marks = self._marks()

    def _plain(self) -> dict[str, pa.Array]:
        """The numbers by decimal mark, if they are written with no marks for thousands."""
        if (numbers := _cast(self.filled)) is not None:
            return dict.fromkeys(".," if pa.types.is_integer(numbers.type) else ".", numbers)
        if (
            _matches(self.filled[:200], _number(","))
            and (numbers := _cast(_swap_marks(self.filled))) is not None
        ):
            return {",": numbers}
        return {}

    def _marks(self) -> set[str]:
        if self.filled.null_count == len(self.filled) and not _all(pc.is_null(self._labels())):
            return set()
        if self.plain and _is_code(self.filled, next(iter(self.plain.values()))):
            return set()
        return {mark for mark in ".," if mark in self.plain or _matches(self.filled, _number(mark))}

    @cached_property
    def unsigned(self) -> "_Column | None":
        """If the column is numbers of which some are bounds, such as <0,5: the same without those signs."""
        if self.marks or not 0 < pc.sum(self._signed, min_count=0).as_py() < pc.count(self.filled).as_py():
            return None
        bare = _Column(self.name, pc.replace_substring_regex(self.filled, _BOUND, ""))
        return bare if bare.marks else None

    @cached_property
    def _signed(self) -> pa.Array:
        return pc.match_substring_regex(self.filled, _BOUND)

    def with_bounds(self, decimal: str) -> pa.Array:
        """Such a column as text, with each number written plainly if the file's own marks could be misread."""
        bare, labels = self.unsigned, self._labels()
        assert bare is not None
        if "." in bare.plain and (decimal == "." or len(bare.plain) == 2 or bare.marks == {"."}):
            return labels
        signs = pc.replace_substring_regex(self.filled, f"^({SIGN})?.*$", r"\1")
        return pc.coalesce(
            pc.binary_join_element_wise(signs, bare.numbers(decimal).cast(pa.string()), ""), labels
        )

    def doubtful(self) -> list[str]:
        """The values, such as 1.234, whose meaning this column alone cannot settle."""
        if len(self.marks) < 2 or len(self.plain) == 2:
            return []
        return self.filled.filter(pc.match_substring_regex(self.filled, "[.,]"))[:3].to_pylist()

    def numbers(self, decimal: str) -> pa.Array:
        if len(self.marks) == 1:
            (decimal,) = self.marks
        if decimal in self.plain:
            return self.plain[decimal]
        values = pc.replace_substring(self.filled if decimal == "." else _swap_marks(self.filled), ",", "")
        return _cast(pc.replace_substring(pc.replace_substring_regex(values, _SPACES, ""), "−", "-"))

    def _labels(self) -> pa.Array:
        cells = pc.utf8_trim_whitespace(pc.utf8_rtrim(self.cells, "\0"))
        if not _all(pc.string_is_ascii(cells)):
            cells = _composed(cells)
        distinct = pc.unique(cells)
        # Beside other two-letter codes, NA is Namibia, Naples or North America.
        codes = distinct.filter(pc.match_substring_regex(distinct, "^[A-Z]{2}$")).to_pylist()
        missing = _NEVER_A_LABEL if set(codes) - {"NA", "NO"} else [*_NEVER_A_LABEL, "NA"]
        return _without(cells, pc.is_in(cells, pa.array(missing)))

    def words(self, dayfirst: bool | None) -> pa.Array:
        if self.filled.null_count < len(self.filled):
            if _matches(self.filled, "^(?i:true|false)$"):
                truth = pc.index_in(pc.ascii_lower(self.filled), pa.array(_TRUTH))
                return truth.cast(pa.float64() if truth.null_count else pa.bool_())
            if dayfirst is not None and _matches(self.filled, DAY_AND_MONTH):
                return self._dates(dayfirst)
        return self._labels()

    def _dates(self, dayfirst: bool) -> pa.Array:
        distinct = pc.unique(self.filled).drop_null()
        dates = from_day_and_month(distinct.to_pandas(), dayfirst, self.name)
        return pa.array(dates).take(pc.index_in(self.filled, distinct))


def _decimal_mark(columns: Collection[_Column], usual: str | None) -> str:
    """The mark that the table's own numbers show, for the columns that cannot tell."""
    shown = {mark for column in columns if len(column.marks) == 1 for mark in column.marks}
    if len(shown) == 1 and usual in (None, *shown):
        return shown.pop()
    for column in columns:
        values = column.doubtful()
        if values and shown == {","} and "," in values[0]:
            continue
        if values and (shown or usual is None or usual not in values[0]):
            raise GeovaryError(
                tr(
                    "Column {name!r} holds {values}, where the mark may set off decimals or thousands. "
                    "Say which mark is the decimal one: read_table(path, decimal=',') or decimal='.', or "
                    "--decimal on the command line.",
                    name=column.name,
                    values=listing(values),
                )
            )
    return "," if shown == {","} else "."


def typed(
    cells: Mapping[str, pa.Array],
    *,
    text: Collection[str] = (),
    decimal: str | None = None,
    usual: str | None = None,
    stored: Collection[str] = (),
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """A table from its columns. Those that are not text pass through.

    text: columns to keep as they are spelled.
    decimal: the mark that the user states. usual: the one that goes without saying in this kind of file.
    stored: columns that a workbook held as numbers, which say nothing of how people typed the others.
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
    mark = decimal or _decimal_mark([c.unsigned or c for c in columns if c.name not in stored], usual)
    for column in columns:
        own = "." if column.name in stored else mark
        if column.unsigned:
            result[column.name] = column.with_bounds(own)
        else:
            result[column.name] = column.numbers(own) if column.marks else column.words(dayfirst)
    marked = [
        tr(
            "{markers} in {cells} of {name!r}",
            markers=listing(pc.unique(column.markers).to_pylist()),
            cells=counted(len(column.markers), "cell"),
            name=column.name,
        )
        for column in columns
        if column.marks and len(column.markers)
    ]
    more = (
        tr("and the like in {columns}", columns=counted(len(marked) - 5, "more column"))
        if len(marked) > 5
        else ""
    )
    return with_notes(
        pa.table(result).to_pandas(),
        [tr("Read as missing: {clauses}.", clauses=clauses([*marked[:5], more]))] if marked else [],
    )


def column_numbers(cells: pa.ChunkedArray) -> Array | None:
    """A column's numbers under one of the decimal marks that suit it, or None if it holds words."""
    column = _Column("", cells)
    return (
        column.numbers(max(column.marks)).cast(pa.float64(), safe=False).to_numpy() if column.marks else None
    )


def numbers_among_text(name: str, column: pd.Series) -> Array:
    """The cells that are numbers, read by the same rules as a file's. The rest are NaN."""
    text = pa.chunked_array(
        [pa.array(column.map(str, na_action="ignore").astype(object), pa.string(), from_pandas=True)]
    )
    text = pc.utf8_trim_whitespace(text)
    numeric = pc.match_substring_regex(text, f"{_number('.')}|{_number(',')}")
    cells = _Column(name, pc.replace_substring_regex(pc.if_else(numeric, text, ""), r"^0+(\d+)$", r"\1"))
    if not cells.marks or not pc.any(numeric).as_py():
        raise GeovaryError(
            tr(
                "Column {name!r} holds {column}, which cannot be read as numbers. Write them bare, with "
                "one decimal mark throughout.",
                name=name,
                column=listing(column.dropna().unique()),
            )
        )
    return cells.numbers(_decimal_mark([cells], None)).to_numpy()
