"""Work shared among threads. How a job is cut never depends on their number, so neither does any result."""

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from inspect import isfunction
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from geovary.arrays import Array

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_ACCELERATE_SINGLE_THREADED = 1
_WORTH_RECYCLING = 1_000_000


class _Local(threading.local):
    count = 1
    # By the number of the helper, 0 being the thread that they help, and by purpose.
    workspaces: dict[tuple[int, str], Array] | None = None
    helper = 0
    beside_others = False


_local = _Local()
_lock, _holders = threading.Lock(), 0
_limit: Any = None


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's own threads slow small blocks and change the rounding. The last to leave gives them back."""
    global _holders, _limit
    with _lock:
        if not _holders:
            _limit = _libraries().limit(limits=1)
            _release_control()
        _holders += 1
    try:
        with _serial_accelerate():
            yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.restore_original_limits()
                _release_control()


def _release_control() -> None:
    """From version 3.8, threadpoolctl ignores all threads but the first to limit OpenBLAS, until that lets go."""
    getattr(OpenBLASController, "clear_controlling_thread", lambda: None)()


def with_serial_blas(cls: type[_Result]) -> type[_Result]:
    """Runs each public method of a class under `serial_blas`."""
    for name, method in list(vars(cls).items()):
        if isfunction(method) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, serial_blas()(method))
    return cls


@contextmanager
def using(count: int | None) -> Iterator[None]:
    """Lets `each` use this many threads, or every core."""
    before, _local.count = _local.count, count or cores()
    kept = _local.workspaces
    _local.workspaces = {} if kept is None else kept
    try:
        with serial_blas():
            yield
    finally:
        _local.count, _local.workspaces = before, kept


def allowed() -> int:
    """How many threads `each` may use here."""
    return _local.count


def each(function: Callable[[_Job], _Result], jobs: Sequence[_Job], most: int | None = None) -> list[_Result]:
    """The function's results in order. A job that runs beside others starts no threads of its own."""
    count = min(_local.count, len(jobs), most or len(jobs))
    if count <= 1:
        return [function(job) for job in jobs]
    results: list[Any] = [None] * len(jobs)
    waiting = list(enumerate(jobs))[::-1]
    # A job that has helpers of its own cannot lend them the numbers of its neighbours, even in the first thread.
    errors, workspaces = np.geterr(), None if _local.beside_others else _local.workspaces

    def work(helper: int) -> None:
        before = _local.count, _local.workspaces, _local.helper, _local.beside_others
        _local.count, _local.workspaces, _local.helper, _local.beside_others = 1, workspaces, helper, True
        try:
            with np.errstate(**errors), _serial_accelerate():
                while waiting:
                    try:
                        i, job = waiting.pop()
                    except IndexError:
                        return
                    results[i] = function(job)
        finally:
            # After an error or Ctrl-C, the others stop at the end of their job.
            waiting.clear()
            _local.count, _local.workspaces, _local.helper, _local.beside_others = before

    helpers = [_pool(os.getpid()).submit(work, helper) for helper in range(1, count)]
    work(_local.helper)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def workspace(purpose: str, size: int) -> Array:
    """This thread's scratch memory. Inside `using` it is kept, since fresh pages cost as much as the arithmetic."""
    if (kept := _local.workspaces) is None:
        return np.empty(size)
    key = _local.helper, purpose
    if key not in kept or len(kept[key]) < size:
        kept[key] = np.empty(size)
    return kept[key]


def recycled(size: int) -> Array:
    """An array to fill and keep. Inside `using`, a large one's memory serves again once the array has gone.

    So no view of it may outlive it.
    """
    if _local.workspaces is None or size < _WORTH_RECYCLING:
        return np.empty(size)
    memory = _local.workspaces.pop((_local.helper, "recycled"), None)
    if memory is None or len(memory) != size:
        memory = np.empty(size)
    array = memory[:]
    weakref.finalize(array, _put_back, memory)
    return array


def _put_back(memory: Array) -> None:
    if _local.workspaces is not None:
        _local.workspaces[_local.helper, "recycled"] = memory


@contextmanager
def _serial_accelerate() -> Iterator[None]:
    """threadpoolctl does not reach Apple's BLAS, whose own switch holds for the calling thread alone."""
    if (library := _accelerate()) is None:
        yield
        return
    before = library.BLASGetThreading()
    library.BLASSetThreading(_ACCELERATE_SINGLE_THREADED)
    try:
        yield
    finally:
        library.BLASSetThreading(before)


@cache
def _accelerate() -> Any:
    """Apple's library, if this is macOS 15 or later. Earlier versions have no switch."""
    if sys.platform != "darwin":
        return None
    library = ctypes.CDLL("/System/Library/Frameworks/Accelerate.framework/Accelerate")
    return library if hasattr(library, "BLASSetThreading") else None


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process: a forked child does not inherit threads."""
    return ThreadPoolExecutor(64, "geovary")
