"""Finding a user's file, and writing files so that an interruption leaves earlier results whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from geovary.errors import GeovaryError

PathLike: TypeAlias = str | os.PathLike[str]


def existing(path: PathLike, what: str = "file") -> Path:
    """The path of a local file or folder that is there."""
    if "://" in str(path):
        raise GeovaryError(f"The {what} {str(path)!r} is an address. Download it and give the file's path.")
    found = Path(os.path.expanduser(path))
    if not os.path.exists(found):
        raise GeovaryError(f"There is no {what} at {str(path)!r}. Check the name and the folder.")
    return found


def new_folder(parent: Path, prefix: str) -> Path:
    """An empty folder with an unused name, and the permissions that `parent` gives to anything new.

    On Windows, files made in a folder from `tempfile` are their owner's alone, even after they are moved out.
    """
    folder = parent / f"{prefix}{secrets.token_hex(4)}"
    folder.mkdir(parents=True)
    return folder


@contextmanager
def staging(folder: PathLike, target: PathLike) -> Iterator[Path]:
    """A hidden scratch folder inside `folder`, so that a move out of it is one rename.

    A failure of the disk is reported as a failure to write `target`.
    """
    scratch = None
    try:
        scratch = new_folder(Path(folder), ".geovary-")
        yield scratch
    except OSError as error:
        raise GeovaryError(
            f"Could not write {str(target)!r}: {error.strerror or error}. Check that there is room on the "
            "disk, that the place can be written to, and that no other program has the file open."
        ) from error
    finally:
        if scratch is not None:
            shutil.rmtree(scratch, ignore_errors=True)


def flush(path: Path) -> None:
    """Put a file's bytes on the disk, so that its new name can never outlive them."""
    with open(path, "r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A path to write to, whose file takes the place of `path` only if the block succeeds."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(target) and not os.path.isfile(target):
        raise GeovaryError(f"{str(path)!r} is a folder or a device. Give the name of a file to write.")
    with staging(target.parent, path) as folder:
        scratch = folder / target.name
        yield scratch
        flush(scratch)
        if target.exists():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)


def write_text(path: PathLike, text: str) -> Path:
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode())
    return Path(path)
