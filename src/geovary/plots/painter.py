"""A page of maps as a PNG, drawn in another process where one was started in good time.

Importing Matplotlib and drawing take as long as all else in a small run, and in a thread they would hold the GIL.
"""

import gc
import io
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from geovary.plots.shapes import Maps

# Takes an order, and returns the call that collects the image.
Painter: TypeAlias = Callable[["Maps"], Callable[[], bytes]]


def png(maps: "Maps") -> bytes:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from geovary.plots.mapping import map_page

    image = io.BytesIO()
    # savefig would draw it twice.
    FigureCanvasAgg(map_page(*maps)).print_png(image, pil_kwargs={"compress_level": 3})
    return image.getvalue()


def here(maps: "Maps") -> Callable[[], bytes]:
    return partial(png, maps)


@contextmanager
def open_painter(apart: bool) -> Iterator[Painter]:
    """For one order. A painter that is `apart` does its imports while the caller does its own."""
    if not apart:
        yield here
        return
    # -P: no file in the user's folder can stand in for a library.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )

    def order(maps: "Maps") -> Callable[[], bytes]:
        answer = courier.submit(_exchange, process, pickle.dumps(maps))
        # Drawing it again here shows what went wrong, if it goes wrong again.
        return lambda: answer.result() or png(maps)

    with process, ThreadPoolExecutor(1) as courier:
        try:
            yield order
        finally:
            process.kill()


def _exchange(process: Any, order: bytes) -> bytes | None:
    """Not `communicate`, which writes a few kilobytes at a time and would wait for the GIL after each."""
    with suppress(OSError), process.stdin:
        process.stdin.write(order)
    image = process.stdout.read()
    return None if process.wait() else image


def _serve() -> None:
    gc.disable()
    for module in ("matplotlib.backends.backend_agg", "geovary.plots.mapping"):
        import_module(module)
    sys.stdout.buffer.write(png(pickle.load(sys.stdin.buffer)))
    gc.freeze()  # or it is all searched for garbage on the way out


if __name__ == "__main__":
    _serve()
