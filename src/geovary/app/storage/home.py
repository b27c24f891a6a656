"""The private folder in which the app keeps its work, and which one app at a time may use."""

import json
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil
from platformdirs import user_data_path

from geovary.errors import GeovaryError
from geovary.files import write_text

HOST = "127.0.0.1"
_RECORD = "geovary-app.json"


@dataclass
class Home:
    """key: the secret in the app's address, which keeps the computer's other users out.

    port, pid, started: those of the last app to use the folder. With the same port and key, a page that was
    left open finds the app again after a restart.
    """

    folder: Path
    key: str
    port: int = 0
    pid: int = 0
    started: float = 0.0

    @classmethod
    def open(cls, given: str | None) -> "Home":
        folder = Path(given or user_data_path("geovary", appauthor=False) / "app").expanduser().absolute()
        try:
            if (folder / _RECORD).exists():
                home = cls(folder, **json.loads((folder / _RECORD).read_bytes()))
            elif folder.exists() and any(folder.iterdir()):
                raise GeovaryError(f"{str(folder)!r} holds other files. Give --folder a new or empty folder.")
            else:
                home = cls(folder, secrets.token_urlsafe(16))
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o700)
        except (OSError, json.JSONDecodeError, TypeError) as error:
            raise GeovaryError(
                f"Cannot keep work in {str(folder)!r}: {error}. Give another --folder."
            ) from error
        if home._in_use():
            raise GeovaryError(
                f"The app is already running. Open {home.address} or, for a second one, give another --folder."
            )
        return home

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.port}/{self.key}/"

    def claim(self, port: int) -> None:
        """Records that this process is now the folder's app."""
        process = psutil.Process()
        self.port, self.pid, self.started = port, process.pid, process.create_time()
        record = {name: value for name, value in asdict(self).items() if name != "folder"}
        write_text(self.folder / _RECORD, json.dumps(record))

    def _in_use(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            return self.pid != psutil.Process().pid and process.create_time() == self.started
        except psutil.Error:
            return False
