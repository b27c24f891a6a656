"""How the process behaves: on any console, and when it is told to stop."""

import atexit
import gc
import io
import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
_GRACE_SECONDS = 2.5

# Set on Ctrl-C, which a library that is being imported may turn into an error of its own.
stopping = threading.Event()


def prepare_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A console that is not UTF-8 shows an escape in place of a letter that it lacks.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # The engine holds BLAS to one thread, and its idle ones would spin while the libraries load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.formatwarning = lambda message, *where, **more: f"Warning: {message}\n"
    # Looking for garbage among the libraries' objects as the process ends takes longer than a small fit.
    atexit.register(gc.freeze)
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _interrupt)
        _stop_promptly()


@contextmanager
def importing() -> Iterator[None]:
    """Importing the libraries makes a million objects that stay, and need not be searched for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _interrupt(number: int, frame: object) -> None:
    stopping.set()
    raise KeyboardInterrupt


def _stop_promptly() -> None:
    """Python acts on Ctrl-C only between calls, and one compiled kernel can run for minutes."""
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())

    def watch() -> None:
        while not {signal.SIGINT, signal.SIGTERM} & set(listener.recv(64)):
            pass
        time.sleep(_GRACE_SECONDS)
        os.write(2, b"\x1b[?25h" * os.isatty(2))  # the progress display hides the cursor
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
