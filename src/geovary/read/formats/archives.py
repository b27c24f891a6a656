"""The files in a zip or a folder, and the choice of one among several."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from geovary.errors import GeovaryError, listing
from geovary.read.formats.encodings import encoding_of
from geovary.translation import in_words, tr

LARGEST_UNZIPPED = 4 * 2**30
_UTF8_NAME = 0x800


def choose(names: list[str], wanted: str | None, path: Path, kind: str) -> str:
    """The only "map" or "table" among these names, or the one that is wanted."""
    chosen = names if wanted is None else matching(names, wanted)
    if len(chosen) == 1:
        return chosen[0]
    if not names:
        raise GeovaryError(tr("{name!r} holds no {kind}.", name=path.name, kind=in_words(kind)))
    values = {"name": path.name, "names": listing(names, most=25), "first": names[0]}
    raise GeovaryError(
        tr(
            "{name!r} holds the maps {names}. Choose one of them: read_map(path, layer={first!r}), or --layer on "
            "the command line.",
            **values,
        )
        if kind == "map"
        else tr(
            "{name!r} holds the tables {names}. Choose one of them: read_table(path, sheet={first!r}), or --sheet on "
            "the command line.",
            **values,
        )
    )


def matching(names: list[str], wanted: str | None) -> list[str]:
    """The names that are the wanted one, with or without their folder and suffix."""
    if wanted in names:
        return [wanted]
    return [name for name in names if wanted in (PurePosixPath(name).name, PurePosixPath(name).stem)]


def with_suffix(names: Iterable[str], suffixes: Collection[str]) -> list[str]:
    """The files of these kinds, without hidden ones such as macOS adds."""
    files = map(PurePosixPath, sorted(names))
    return [str(file) for file in files if file.suffix.lower() in suffixes and not file.name.startswith(".")]


def members(path: Path) -> list[str]:
    with _opened(path) as (_, found):
        return [str(name) for name in found]


@contextmanager
def unzipped(path: Path, member: str, beside: Collection[str] = ()) -> Iterator[Path]:
    """A temporary copy of one file in a zip, with those of the same stem whose suffix is in `beside`."""
    chosen = PurePosixPath(member)
    with tempfile.TemporaryDirectory() as folder:
        with _opened(path) as (archive, found):
            wanted = {
                name: entry
                for name, entry in found.items()
                if (name.parent, name.stem) == (chosen.parent, chosen.stem)
                and name.suffix.lower() in (*beside, chosen.suffix.lower())
            }
            if sum(entry.file_size for entry in wanted.values()) > LARGEST_UNZIPPED:
                raise GeovaryError(
                    tr(
                        "{member!r} in {name!r} is over 4 GB. Unzip it and give its path.",
                        member=member,
                        name=path.name,
                    )
                )
            # Any system can store a name of these characters.
            stem = "".join(c if c.isascii() and (c.isalnum() or c in " ._-") else "_" for c in chosen.stem)
            for name, entry in wanted.items():
                with archive.open(entry) as packed, open(Path(folder, stem + name.suffix), "wb") as copy:
                    shutil.copyfileobj(packed, copy)
        yield Path(folder, stem + chosen.suffix)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[PurePosixPath, zipfile.ZipInfo]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            # Unless it is marked as UTF-8, a name is in the code page of the machine that zipped it.
            unmarked = [m.orig_filename for m in archive.infolist() if not m.flag_bits & _UTF8_NAME]
        encoding = encoding_of(" ".join(unmarked).encode("cp437"), ("utf-8", "gb18030", "cp850"))
        with zipfile.ZipFile(path, metadata_encoding=encoding) as archive:
            yield archive, {PurePosixPath(m.filename.replace("\\", "/")): m for m in archive.infolist()}
    except (zipfile.BadZipFile, zlib.error, OSError, RuntimeError, EOFError, UnicodeError) as error:
        raise GeovaryError(
            tr(
                "Could not unzip {name!r}: {error}. Unzip it and give the file's path.",
                name=path.name,
                error=error,
            )
        ) from error
