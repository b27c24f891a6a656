import threading

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from geovary.sparse import threads
from geovary.sparse.threads import serial_blas


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_gets_its_threads_back_when_the_last_of_overlapping_calls_ends():
    with threadpool_limits(2):
        first, second = serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


class Accelerate(threading.local):
    """Stands in for Apple's library, which keeps a mode for each thread."""

    mode = 0

    def BLASGetThreading(self):
        return self.mode

    def BLASSetThreading(self, mode):
        self.mode = mode


def test_apples_blas_is_serial_in_every_thread_of_a_fit_and_not_afterwards(monkeypatch):
    library, both = Accelerate(), threading.Barrier(2)
    monkeypatch.setattr(threads, "_accelerate", lambda: library)

    def mode(job):
        both.wait(60)
        return library.mode

    with threads.using(2):
        assert threads.each(mode, range(2)) == [1, 1]
        assert library.mode == 1
    assert library.mode == 0


def test_memory_serves_again_only_after_its_array_has_gone():
    with threads.using(1):
        first = threads.recycled(2_000_000)
        address, second = first.ctypes.data, threads.recycled(2_000_000)
        assert not np.shares_memory(first, second)
        memory = first.base
        del first
        assert threads.recycled(2_000_000).base is memory and memory.ctypes.data == address
