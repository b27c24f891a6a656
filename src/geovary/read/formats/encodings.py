"""From the bytes of a file to text."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

from geovary.errors import GeovaryError
from geovary.translation import tr

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030")


def encoding_of(raw: bytes, among: Sequence[str] = _ENCODINGS) -> str | None:
    """The encoding of the bytes, or None if they are not text."""
    import chardet

    found = chardet.detect(raw, max_bytes=2**22, include_encodings=among, no_match_encoding=among[0])
    return found["encoding"]


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file, which may be compressed with gzip."""
    try:
        raw = path.read_bytes()
        if path.suffix.lower() == ".gz":
            raw = gzip.decompress(raw)
    except (OSError, EOFError, zlib.error) as error:
        raise GeovaryError(tr("Could not read {name!r}: {error}.", name=path.name, error=error)) from error
    encoding = encoding or encoding_of(raw)
    if encoding is None:
        raise GeovaryError(
            tr("{name!r} is not a text file. Check its suffix, or export it again.", name=path.name)
        )
    try:
        return raw.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise GeovaryError(
            tr(
                "Could not read {name!r} as {encoding} text ({error}). Save it as UTF-8, or name its "
                "encoding: read_table(path, encoding='big5'), or --encoding on the command line.",
                name=path.name,
                encoding=encoding,
                error=error,
            )
        ) from error
