"""A user's work on the disk: their files, their choices and their fits.

project.json        the choices, and which of the files are in use
files/DIGEST/       each upload, under its own name, which a shapefile's parts and the messages depend on
fits/NUMBER/        about.json, results/, and a folder for each study of that fit
comparisons/        a folder for each comparison
"""

import hashlib
import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from geovary.errors import GeovaryError
from geovary.files import write_text
from geovary.read import demo
from geovary.translation import tr

DEMO = "demo"
_STATE, _FORMAT = "project.json", "geovary project 1"
_RESERVED = r'<>:"/\\|?*\x00-\x1f'


@dataclass
class ProjectState:
    """choices: see `Choices`.
    uploads: for "table", "map" and "grid", the latest file and then the last one before it that could be read.
    fits_made: counts deleted fits too, so that no number is used twice.
    running: the title of the task under way, by which a restart knows that it cut one short.
    """

    choices: dict[str, str] = field(default_factory=dict)
    uploads: dict[str, list[str]] = field(default_factory=dict)
    fits_made: int = 0
    running: str = ""

    @classmethod
    def read(cls, folder: Path) -> "ProjectState":
        """A project may come from someone else, so it can name no file outside itself."""
        document = json.loads((folder / _STATE).read_bytes())
        if document.pop("format") != _FORMAT:
            raise ValueError("it is from another version of geovary")
        state = cls(**document)
        files = [file for some in state.uploads.values() for file in some]
        if not (
            all(isinstance(value, str) for value in (*state.choices.values(), state.running))
            and isinstance(state.fits_made, int)
            and all(re.fullmatch(rf"\w+/[^.{_RESERVED}][^{_RESERVED}]*", file) for file in files)
        ):
            raise ValueError(f"{_STATE} is not as geovary wrote it")
        return state


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
)


class Project:
    def __init__(self, home: Path) -> None:
        self.folder, self._scratch = home / "project", home / "scratch"
        self.files, self.fits = self.folder / "files", self.folder / "fits"
        self.comparisons = self.folder / "comparisons"
        shutil.rmtree(self._scratch, ignore_errors=True)
        try:
            self.state = ProjectState.read(self.folder) if (self.folder / _STATE).exists() else ProjectState()
        except _DAMAGE as error:
            raise GeovaryError(
                tr(
                    "Cannot read the work in {folder!r}: {error}. Move that folder away, or give another "
                    "--folder.",
                    folder=str(self.folder),
                    error=error,
                )
            ) from error

    def save(self) -> None:
        write_text(self.folder / _STATE, json.dumps({"format": _FORMAT, **asdict(self.state)}))

    def scratch(self) -> Path:
        """A new folder for unfinished work. What is left in it goes at the next start."""
        self._scratch.mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def receive(self, files: Iterable[tuple[str, IO[bytes]]]) -> str:
        """Stores files that belong together, and returns the main one's path below `files`.

        The folder is named by their content, so loading a file again finds the choices that were made for it.
        """
        scratch, digests = self.scratch(), {}
        for given, stream in files:
            name = re.sub(f"[{_RESERVED}]", "_", PureWindowsPath(given).name).strip(". ") or "file"
            with open(scratch / name, "w+b") as file:
                shutil.copyfileobj(stream, file)
                file.seek(0)
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
        folder = digest(sorted(digests.items()))
        if (self.files / folder).exists():
            shutil.rmtree(scratch)
        else:
            place(scratch, self.files / folder)
        return f"{folder}/{max(digests, key=lambda name: name.lower().endswith('.shp'))}"

    def receive_demo(self) -> list[str]:
        """Adds the demo's table and map to the project, and returns their paths."""
        return [f"{DEMO}/{path.name}" for path in demo.write_files(self.files / DEMO)]

    def remove_unused_files(self) -> None:
        used = {Path(file).parent.name for files in self.state.uploads.values() for file in files}
        for folder in self.files.glob("*"):
            if folder.name not in used:
                shutil.rmtree(folder)

    def clear(self) -> None:
        for folder in (self.folder, self._scratch):
            if folder.exists():
                shutil.rmtree(folder)
        self.state = ProjectState()

    def unpack(self, name: str, stream: IO[bytes]) -> Path:
        """A scratch folder with the project in a zip, which is checked before it replaces anything."""
        scratch = self.scratch()
        try:
            with zipfile.ZipFile(stream) as archive:
                if _STATE not in archive.namelist():
                    raise ValueError(f"it holds no {_STATE}")
                if sum(member.file_size for member in archive.infolist()) > shutil.disk_usage(scratch).free:
                    raise ValueError("the disk has no room for it")
                archive.extractall(scratch)
            ProjectState.read(scratch)
        except (*_DAMAGE, RuntimeError) as error:
            shutil.rmtree(scratch)
            raise GeovaryError(
                tr(
                    "{name!r} could not be opened as a project: {error}. Choose a file made by “Save the "
                    "project”. Your work is as it was.",
                    name=name,
                    error=error,
                )
            ) from error
        return scratch

    def adopt(self, unpacked: Path) -> None:
        place(unpacked, self.folder)
        self.state = ProjectState.read(self.folder)
        self.state.running = ""


def place(scratch: Path, target: Path) -> None:
    """Moves a finished folder to where it belongs, in place of any that is there."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        shutil.rmtree(target)
    scratch.rename(target)


def digest(value: Any) -> str:
    """A short name for a value, the same in every run."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
