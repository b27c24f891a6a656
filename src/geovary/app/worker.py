"""A child process for the long tasks, so that the page stays alive and a task can be cancelled."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import psutil

from geovary.errors import GeovaryError
from geovary.inference.settings import Progress
from geovary.translation import tr

# Fills a folder, and tells of its progress.
Work: TypeAlias = Callable[[Path, Progress], None]


class Worker:
    """Does one task after another, so that only the first waits for the library to load."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def run(self, work: Work, folder: Path, progress: Progress) -> None:
        """Returns when the work is done, or raises a GeovaryError with the reason that it could not be."""
        try:
            self._pipe.send((work, folder))
            while isinstance(news := self._pipe.recv(), tuple):
                progress(*news)
        except (EOFError, OSError):
            news = tr("It ended unexpectedly, most likely for lack of memory. Try fewer varying terms.")
        if news is not None:
            raise GeovaryError(news)

    def stop(self) -> None:
        if self.alive:
            _kill_descendants(self._process.pid)
            self._process.kill()
        self._process.join()


def own_fault(error: Exception) -> str:
    """Prints the details of an error that no user can cause, and returns what to tell them."""
    traceback.print_exception(error)
    return tr("geovary itself failed ({error}). The terminal has the details to report.", error=repr(error))


def _kill_descendants(pid: int | None) -> None:
    """A sampler's chains run in processes of their own."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def _end_with_parent() -> NoReturn:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    _kill_descendants(os.getpid())
    os._exit(1)


def _serve(pipe: Any) -> None:
    """Sends each stage of a task as a tuple, and then None or the reason that it failed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to act on
    threading.Thread(target=_end_with_parent, daemon=True).start()
    lock = threading.Lock()

    def tell(stage: str, done: int, total: int | None) -> None:
        try:
            with lock:
                pipe.send((stage, done, total))
        except ConnectionError:  # the app has gone, which is no fault of the task's
            _end_with_parent()

    with suppress(EOFError, ConnectionError):
        while True:
            work, folder = pipe.recv()
            pipe.send(_attempt(work, folder, tell))


def _attempt(work: Work, folder: Path, tell: Progress) -> str | None:
    try:
        work(folder, tell)
    except GeovaryError as error:
        return str(error)
    except Exception as error:
        return own_fault(error)
    return None
