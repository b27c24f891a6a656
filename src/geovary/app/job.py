"""A fit in a child process, so that the page stays alive and the fit can be cancelled."""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from geovary.errors import GeovaryError
from geovary.io.analysis import Analysis


class Job:
    """Fits `analysis` and exports it to `folder`. `shown` is the same with the files named as the user has them.

    After `poll`, stage is (words, done, total), and error is the reason if it has ended without results.
    """

    def __init__(self, analysis: Analysis, shown: Analysis, folder: Path) -> None:
        self.analysis, self.shown, self.folder = analysis, shown, folder
        self.stage: tuple[str, int, int | None] = ("Starting", 0, None)
        self.error: str | None = None
        self.finished = False
        self.started = time.monotonic()
        context = multiprocessing.get_context("spawn")
        self._news, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_work, args=(analysis, shown, folder, sender))
        self._process.start()
        sender.close()

    def poll(self) -> None:
        try:
            while not self.finished and self._news.poll():
                kind, content = self._news.recv()
                if kind == "stage":
                    self.stage = content
                else:
                    self.finished, self.error = True, content
        except (EOFError, OSError):
            self.finished = True
            self.error = (
                "The fit ended unexpectedly, most likely for lack of memory. Try fewer varying terms."
            )
        if self.finished:
            self.stop()

    def stop(self) -> None:
        if self._process.is_alive():
            _kill_descendants(self._process.pid)
            self._process.kill()
        self._process.join()
        self._news.close()


def _kill_descendants(pid: int | None) -> None:
    """A sampler's chains run in processes of their own."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    _kill_descendants(os.getpid())
    os._exit(1)


def _work(analysis: Analysis, shown: Analysis, folder: Path, sender: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to act on
    threading.Thread(target=_end_with_parent, daemon=True).start()
    lock = threading.Lock()

    def tell(stage: str, done: int, total: int | None) -> None:
        with lock:
            sender.send(("stage", (stage, done, total)))

    try:
        tell("Reading the files", 0, None)
        from geovary.io.exports import export

        table = analysis.read()
        export(analysis.fit(table, analysis.space(table), tell), folder, shown.record("results"), tell)
    except GeovaryError as error:
        sender.send(("end", str(error)))
    except Exception as error:
        import traceback

        traceback.print_exc()
        sender.send(("end", f"geovary itself failed ({error!r}). The terminal has the details to report."))
    else:
        sender.send(("end", None))
