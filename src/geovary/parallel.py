"""Many independent jobs: in this process or its threads, on local worker processes, or on the active Dask cluster."""

import math
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar
from uuid import uuid4

from geovary import arguments
from geovary.errors import GeovaryError

T = TypeVar("T")

# The threads of the job that is running here, if it runs beside others.
_share: ContextVar[int | None] = ContextVar("share", default=None)

# About how long a worker takes to import the library and load its kernels, and how long an idle one is kept.
_SECONDS_TO_START, _SECONDS_KEPT = 2.0, 300
# A shorter job spends its time in Python, where threads only queue. Ctrl-C would have to wait for a longer one.
_SECONDS_FOR_THREADS = 0.2, 3.0


class _Workers:
    last_used = -math.inf

    def waiting(self) -> bool:
        return time.monotonic() - self.last_used < _SECONDS_KEPT


_workers = _Workers()


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """What one job returned, or the error that stopped it."""

    value: T | None = None
    error: Exception | None = None

    @property
    def message(self) -> str:
        if self.error is None or isinstance(self.error, GeovaryError):
            return str(self.error or "")
        return f"{type(self.error).__name__}: {self.error}"

    def unwrap(self) -> T:
        if self.error is not None:
            raise self.error
        return self.value  # type: ignore[return-value]


_Task: TypeAlias = tuple[int, Callable[[Any], Any], Any]
_Finished: TypeAlias = Iterator[tuple[int, Outcome[Any]]]


def own_threads(threads: int | None) -> int | None:
    """The threads that a fit may use: its share, in a job whose neighbours have the other cores."""
    return _share.get() or threads


def run_all(
    function: Callable[[Any], T],
    jobs: Iterable[Any],
    threads: int | None = None,
    *,
    progress: Callable[[str, int, int | None], None] | None = None,
    stage: str = "Fitting",
    alike: bool = False,
) -> list[Outcome[T]]:
    """`function(job)` for each job, in order. A job that fails or kills its worker loses no other.

    threads: the most cores to use, by default all. With 1 the jobs run in this process,
        even with a Dask client open.
    alike: the jobs take about equally long, and none is likely to exhaust the memory. The first then runs here,
        and its time tells whether the others are worth starting processes for, or else threads. The caller must hold
        `serial_blas`, which other threads may be unable to set.
    """
    threads = threads if threads is None else arguments.count("threads", threads)
    tasks = [(i, function, job) for i, job in enumerate(jobs)]
    outcomes: dict[int, Outcome[T]] = {}
    for index, outcome in _dispatch(tasks, own_threads(threads), alike):
        outcomes[index] = outcome
        if progress is not None:
            progress(stage, len(outcomes), len(tasks))
    return [outcomes[i] for i in range(len(tasks))]


@contextmanager
def meanwhile(function: Callable[[], T], threads: int) -> Iterator[Callable[[], T]]:
    """Runs the function in another thread during the block, which is given a call that waits for its result.

    With one thread, that call runs it.
    """
    if own_threads(threads) == 1:
        yield function
        return
    with ThreadPoolExecutor(1, "geovary-job") as pool:
        yield pool.submit(copy_context().run, function).result


def _dispatch(tasks: list[_Task], threads: int | None, alike: bool) -> _Finished:
    if threads == 1:
        return map(_attempt, tasks)
    if (client := _dask_client()) is not None:
        return _surviving(partial(_on_cluster, client), tasks)
    from joblib import cpu_count

    workers = threads or cpu_count()
    if min(workers, len(tasks)) <= 1:
        return map(_attempt, tasks)
    if alike and not _workers.waiting():
        return _here_first(tasks, workers)
    return _surviving(partial(_on_processes, min(workers, len(tasks))), tasks)


def _here_first(tasks: list[_Task], workers: int) -> _Finished:
    start, cpu_start, rest = time.perf_counter(), time.process_time(), tasks[1:]
    first = _attempt(tasks[0])
    seconds = time.perf_counter() - start
    # The job had all the cores, and on a worker it would have one.
    alone = max(time.process_time() - cpu_start, seconds)
    yield first
    if seconds * len(rest) - alone * math.ceil(len(rest) / workers) > _SECONDS_TO_START:
        yield from _dispatch(rest, workers, False)
    elif _SECONDS_FOR_THREADS[0] < seconds < _SECONDS_FOR_THREADS[1]:
        yield from _on_threads(workers, rest)
    else:
        yield from map(_attempt, rest)


def _on_threads(workers: int, tasks: list[_Task]) -> _Finished:
    """The kernels release the interpreter's lock. Jobs too few for a last full round share the cores among them."""
    full = len(tasks) - len(tasks) % workers

    def attempt(place: int) -> tuple[int, Outcome[Any]]:
        _share.set(1 if place < full else workers // (len(tasks) - full))
        return _attempt(tasks[place])

    pool = ThreadPoolExecutor(workers, "geovary-job")
    try:
        futures = [pool.submit(copy_context().run, attempt, place) for place in range(len(tasks))]
        for future in as_completed(futures):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _dask_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def _attempt(task: _Task) -> tuple[int, Outcome[Any]]:
    index, function, job = task
    try:
        return index, Outcome(function(job))
    except Exception as error:
        return index, Outcome(error=error)


def _attempt_on_worker(task: _Task) -> tuple[int, Outcome[Any]]:
    from threadpoolctl import threadpool_limits

    token = _share.set(1)
    try:
        with threadpool_limits(1):
            index, outcome = _attempt(task)
    finally:
        _share.reset(token)
    try:
        pickle.loads(pickle.dumps(outcome.error))
    except Exception:
        outcome = Outcome(error=RuntimeError(outcome.message))
    return index, outcome


def _on_processes(workers: int, tasks: list[_Task]) -> _Finished:
    from joblib import Parallel, delayed
    from joblib.parallel import LokyBackend

    # Named, since a caller's joblib settings could choose threads, or a back end that cannot yield results.
    backend = LokyBackend(
        nesting_level=0, inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)
    )
    # Memory-mapped arguments would be read-only, for which every kernel would compile again.
    pool = Parallel(workers, backend, return_as="generator_unordered", max_nbytes=None, batch_size=1)
    yield from pool(delayed(_attempt_on_worker)(task) for task in tasks)
    _workers.last_used = time.monotonic()


def _end_with(parent: int) -> None:
    """Makes this worker exit, even in the middle of a job, once the process that started it has ended."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(client: Any, tasks: list[_Task]) -> _Finished:
    # Not through joblib, which moves the jobs into this process when a cluster is down to one thread.
    import distributed

    futures = [client.submit(partial(_attempt_on_worker, task), key=_key(), pure=False) for task in tasks]
    lost = None
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except Exception as error:
                lost = error
    finally:
        client.cancel(futures)
    if lost is not None:
        raise lost


def _key() -> str:
    return f"geovary-{uuid4().hex}"


def _surviving(launch: Callable[[list[_Task]], _Finished], tasks: list[_Task]) -> _Finished:
    """A dying worker takes other jobs with it, so those lost are rerun in halves until the cause is alone."""
    waiting = {task[0]: task for task in tasks}
    try:
        for index, outcome in launch(tasks):
            del waiting[index]
            yield index, outcome
    except Exception as error:
        if len(tasks) == 1:
            advice = "The worker running this job was lost. If it ran out of memory, use fewer threads."
            yield tasks[0][0], Outcome(error=GeovaryError(f"{advice} {Outcome(error=error).message}"))
            return
        left = list(waiting.values())
        for half in left[: len(left) // 2], left[len(left) // 2 :]:
            if half:
                yield from _surviving(launch, half)
