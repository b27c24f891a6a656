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

_ENCODINGS = [
    "ascii",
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

    return chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"]


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        raw = path.read_bytes()
        if path.suffix.lower() == ".gz":
            raw = gzip.decompress(raw)
    except (OSError, EOFError, zlib.error) as error:
        raise GeovaryError(f"Could not read {path.name!r}: {error}.") from error
    encoding = encoding or encoding_of(raw)
    if encoding is None:
        raise GeovaryError(f"{path.name!r} is not a text file. Save the table as CSV, .xlsx or .parquet.")
    try:
        return raw.decode(encoding).removeprefix("\ufeff")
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


def _regular(body: str, delimiter: str, width: int) -> list[pa.Array] | None:
    """The columns, quickly, if every row has the same number of cells."""
    names = [str(i) for i in range(width)]
    quoted = '"' in body
    if quoted and (body.count('"') % 2 or f'{delimiter} "' in body):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _ragged(body: str, delimiter: str, width: int, first_line: int, source: str) -> list[pa.Array]:
    """The columns, allowing for notes and stray separators but for no row whose cells may have shifted."""
    rows = []
    start = 0
    for row, end in _rows(body, delimiter, source, strict=body.count('"') % 2 == 1):
        line = delimiter.join(row)
        remark = is_note([line]) or (len(row) == 1 and " " in line.strip())
        if remark and len(row) != width:
            row = [line]
        elif any(cell.strip() for cell in (row if len(row) < width else row[width:])):
            number = first_line + len(body[:start].splitlines())
            raise GeovaryError(
                f"Line {number} of {source} has {len(row)} cells where the header has {width}: "
                f"{line[:80]!r}. Give every row the same cells, and put any value that holds "
                f"{delimiter!r} in double quotes."
            )
        rows.append(row[:width] + [""] * (width - len(row)))
        start = end
    return [pa.array([row[i] for row in rows], pa.string()) for i in range(width)]


def read_delimited(path: Path, encoding: str | None = None) -> tuple[list[str], list[pa.Array], str]:
    """The header's cells, the columns beneath it, and the separator."""
    source = repr(path.name)
    text = read_text(path, encoding)
    head = text[:120_000]  # under the csv module's limit on one cell
    delimiter = _delimiter(head, source)
    rows = list(islice(_rows(head, delimiter, source), HEAD_ROWS))
    header, end = rows[header_row([row for row, _ in rows], source)]
    body = text[end:]
    columns = _regular(body, delimiter, len(header))
    if columns is None:
        while not header[-1].strip():
            header.pop()
        columns = _ragged(body, delimiter, len(header), len(head[:end].splitlines()) + 1, source)
    return header, columns, delimiter
