"""Replacing one run's files by another's, all or none, and touching nothing else in the folder."""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from geovary.errors import GeovaryError, listing
from geovary.files import flush, new_folder, staging

RECORD = "run.json"


def earlier_files(folder: Path, known: Collection[str]) -> list[str]:
    """The files that the folder's record says an earlier run wrote, the record last."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        listed = (
            [name for name in known if name in record["files"]] if record["program"] == "geovary" else None
        )
    except (OSError, ValueError, LookupError, TypeError):
        listed = None
    return [] if listed is None else [name for name in (*listed, RECORD) if (folder / name).is_file()]


def require_free(folder: Path, names: Collection[str], known: Collection[str]) -> None:
    """Refuses to write over a file that no earlier run made."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise GeovaryError(f"{str(folder)!r} is a file. Give a folder for the results.")
    ours = earlier_files(folder, known)
    taken = [name for name in (*names, RECORD) if name not in ours and os.path.lexists(folder / name)]
    if taken:
        raise GeovaryError(
            f"The results would replace {listing(taken)} in {str(folder)!r}, which no earlier run of geovary "
            "there recorded as its own. Choose another folder, or move those files."
        )


@contextmanager
def replacing(folder: Path, known: Collection[str]) -> Iterator[Path]:
    """A scratch folder to fill. If the block succeeds, its files take the place of the earlier run's."""
    with staging(folder, folder) as scratch:
        yield scratch
        names = [name for name in known if (scratch / name).exists()]
        require_free(folder, names, known)
        for name in (RECORD, *names):
            flush(scratch / name)
        _swap(folder, scratch, earlier_files(folder, known), [RECORD, *names])


def _swap(folder: Path, scratch: Path, old: list[str], new: list[str]) -> None:
    """The old files all leave before a new one arrives, so that the folder never holds a mixture.

    A kill during these few renames leaves the old ones in plain sight, in a folder of their own.
    """
    aside = new_folder(folder, "earlier-results-")
    moves = [(folder / name, aside / name) for name in old] + [
        (scratch / name, folder / name) for name in new
    ]
    try:
        for source, target in moves:
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(moves):
            if not os.path.lexists(source) and os.path.lexists(target):
                os.rename(target, source)
        aside.rmdir()
        raise
    shutil.rmtree(aside, ignore_errors=True)
