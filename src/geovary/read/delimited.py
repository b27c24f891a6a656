"""CSV and TSV files as columns of text."""

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from geovary.errors import GeovaryError
from geovary.read.layout import HEAD_ROWS, header_row, is_note

_SAMPLE = 120_000  # bytes: under the csv module's limit on one cell
_ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "gb18030",
]


def encoding_of(raw: bytes) -> str | None:
    import chardet

    return chardet.detect(raw, max_bytes=2**22, include_encodings=_ENCODINGS)["encoding"]


def _utf8(path: Path, encoding: str | None) -> bytes:
    try:
        raw = path.read_bytes()
        if path.suffix.lower() == ".gz":
            raw = gzip.decompress(raw)
    except (OSError, EOFError, zlib.error) as error:
        raise GeovaryError(f"Could not read {path.name!r}: {error}.") from error
    encoding = encoding or encoding_of(raw)
    if encoding is None:
        raise GeovaryError(f"{path.name!r} is not a text file. Save the table as CSV, .xlsx or .parquet.")
    if encoding == "utf-8" and raw.isascii():
        return raw
    try:
        return raw.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise GeovaryError(
            f"Could not read {path.name!r} as {encoding} text ({error}). Save it as UTF-8, or name its "
            "encoding: read_table(path, encoding='big5'), or --encoding on the command line."
        ) from error


def _rows(text: str, delimiter: str, source: str, strict: bool = False) -> Iterator[tuple[list[str], int]]:
    """Each row, and the place in the text at which it ends."""
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            yield row, stream.tell()
    except csv.Error as error:
        raise GeovaryError(
            f"{source} cannot be read at line {reader.line_num}: {error}. Look for a quotation mark that is "
            "never closed, on or above that line."
        ) from error


def _delimiter(head: str, source: str) -> str:
    """The separator that cuts most rows into equal parts. Decimal commas make the comma the last choice."""

    def agreement(delimiter: str) -> int:
        rows = [row for row, _ in islice(_rows(head, delimiter, source), HEAD_ROWS)]
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    scores = {delimiter: agreement(delimiter) for delimiter in "\t;|,"}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _regular(raw: bytes, start: int, end: int, delimiter: str, width: int) -> list[pa.Array] | None:
    """The columns, quickly, if every row has the same number of cells."""
    names = [str(i) for i in range(width)]
    quoted = raw.find(b'"', start, end) >= 0
    if quoted and (raw.count(b'"', start, end) % 2 or raw.find(f'{delimiter} "'.encode(), start, end) >= 0):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(raw)[start:end]),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns


def _ragged(raw: bytes, start: int, delimiter: str, width: int, source: str) -> list[pa.Array]:
    """The columns, allowing for notes but for no row whose cells may have shifted."""
    body = raw[start:].decode()
    rows = []
    done = 0
    for row, end in _rows(body, delimiter, source, strict=body.count('"') % 2 == 1):
        line = delimiter.join(row)
        if len(row) != width and any(cell.strip() for cell in row):
            if not (is_note([line]) or (len(row) == 1 and " " in line.strip())):
                number = len((raw[:start] + body[:done].encode()).splitlines()) + 1
                raise GeovaryError(
                    f"Line {number} of {source} has {len(row)} cells where the header has {width}: "
                    f"{line[:80]!r}. Give every row the same cells, and put any value that holds "
                    f"{delimiter!r} in double quotes."
                )
            row = [line]
        rows.append(row[:width] + [""] * (width - len(row)))
        done = end
    return [pa.array([row[i] for row in rows], pa.string()) for i in range(width)]


def _width(header: list[str], rows: list[list[str]]) -> int:
    """The cells in a row, which are not the header's when only one of the two ends in a separator."""
    named = max(i + 1 for i, cell in enumerate(header) if cell.strip())
    lengths = Counter(len(row) for row in rows if len(row) >= named and not "".join(row[named:]).strip())
    if 2 * lengths.total() <= sum(len(row) > 1 for row in rows):
        return len(header)
    return max(lengths, key=lambda length: (lengths[length], length == len(header)), default=len(header))


def read_delimited(path: Path, encoding: str | None = None) -> tuple[list[str], list[pa.Array], str]:
    """The header's cells, the columns beneath it, and the separator."""
    source = repr(path.name)
    raw = _utf8(path, encoding)
    head = raw[:_SAMPLE].decode(errors="ignore")
    delimiter = _delimiter(head, source)
    placed = list(islice(_rows(head, delimiter, source), HEAD_ROWS))
    rows = [row for row, _ in placed]
    at = header_row(rows, source)
    start = len(head[: placed[at][1]].encode())
    width = _width(rows[at], rows[at + 1 :])

    # Footnotes are set apart, so that they do not cost a long table its quick reading.
    end = len(raw)
    for line in reversed(raw[max(start, end - _SAMPLE) :].splitlines(keepends=True)[1:]):
        if line.count(delimiter.encode()) >= width - 1:
            break
        end -= len(line)
    columns = _regular(raw, start, end, delimiter, width)
    if columns is None:
        columns, end = [pa.chunked_array([], pa.string())] * width, start
    rest = _ragged(raw, end, delimiter, width, source)
    columns = [pa.chunked_array([*first.chunks, last]) for first, last in zip(columns, rest, strict=True)]
    return (rows[at] + [""] * width)[:width], columns, delimiter
