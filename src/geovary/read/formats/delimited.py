"""Text separated by commas, semicolons, tabs, bars or spaces, as columns of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from geovary.errors import GeovaryError
from geovary.read.formats.encodings import read_text
from geovary.read.parsing.data_rows import is_note, is_rule
from geovary.read.parsing.headers import HEAD_ROWS, Header, filled, find_header
from geovary.translation import tr

_SAMPLE = 120_000  # bytes: under the csv module's limit on one cell
_QUOTED_OR_DECIMAL = re.compile(r'"[^"]*"|(?<=\d),(?=\d)')


def _rows(text: str, delimiter: str, source: str, strict: bool = False) -> Iterator[tuple[list[str], int]]:
    """Each row, and the place in the text at which it ends."""
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            yield row[:-1] if delimiter == " " and row[-1:] == [""] else row, stream.tell()
    except csv.Error as error:
        raise GeovaryError(
            tr(
                "{source} cannot be read at line {line_num}: {error}. Look for a quotation mark that is "
                "never closed, on or above that line.",
                source=source,
                line_num=reader.line_num,
                error=error,
            )
        ) from error


def _delimiter(head: str, source: str) -> str:
    """The separator that cuts most rows into equal parts. Decimal commas make the comma the last choice."""

    def agreement(delimiter: str) -> int:
        rows = [row for row, _ in islice(_rows(head, delimiter, source), HEAD_ROWS)]
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    scores = {delimiter: agreement(delimiter) for delimiter in "\t;|,"}
    best = max(scores, key=scores.__getitem__) if any(scores.values()) else ","
    # Names hold spaces too, so these separate only where nothing else does, and not beneath a single name.
    lines = [line for line in _QUOTED_OR_DECIMAL.sub("q", head).splitlines()[:HEAD_ROWS] if line.strip()]
    rival = 2 * scores[best] if any(best in line for line in lines) else 0
    widths = [len(line.split()) for line in lines]
    single = widths[:1] == [1] and max(widths) <= 2
    return " " if not single and agreement(" ") > max(rival, widths.count(1)) else best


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
    done, ruled, noted = 0, False, False
    for row, end in _rows(body, delimiter, source, strict=body.count('"') % 2 == 1):
        line = delimiter.join(row)
        ruled = len(row) != width and (ruled or is_rule(row))
        noted = len(row) != width and (noted or is_note([line]))
        if len(row) != width and filled(row):
            if not (ruled or is_note([line]) or (len(row) == 1 and (noted or " " in line.strip()))):
                number = len((raw[:start] + body[:done].encode()).splitlines()) + 1
                raise GeovaryError(
                    tr(
                        "Line {number} of {source} has {count} cells where the header has {width}: "
                        "{line!r}. Give every row the same cells, and put any value that holds "
                        "{delimiter!r} in double quotes.",
                        number=number,
                        source=source,
                        count=len(row),
                        width=width,
                        line=line[:80],
                        delimiter=delimiter,
                    )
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


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table begins each row with its name, and gives that column no name of its own."""
    rows = [row for row in rows if len(row) > 1]
    longer = bool(rows) and all(len(row) == len(header) + 1 for row in rows)
    return longer and any(row[-1].strip() for row in rows) and len({row[0] for row in rows}) == len(rows)


def read_delimited(path: Path, encoding: str | None, source: str) -> tuple[Header, list[pa.Array], str]:
    """The header, the columns beneath it, and the separator."""
    raw = read_text(path, encoding).encode()
    head = raw[:_SAMPLE].decode(errors="ignore")
    delimiter = _delimiter(head, source)
    placed = list(islice(_rows(head, delimiter, source), HEAD_ROWS))
    # The sample may end in the middle of a row.
    rows = [row for row, end in placed if end < len(head) or len(raw) <= _SAMPLE or len(placed) < 3]
    names, last, notes = find_header(rows, source)
    start = len(head[: placed[last][1]].encode())
    # Between commas, an extra cell in each row is more often a decimal comma. R quotes its names.
    if _has_row_names(names, rows[last + 1 :]) and (delimiter != "," or head.startswith('"')):
        names = ["", *names]
        notes.append(
            tr("Read the first cell of each row of {source} as the row's name, in 'column 1'.", source=source)
        )
    width = _width(names, rows[last + 1 :])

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
    return Header((names + [""] * width)[:width], last, notes), columns, delimiter
