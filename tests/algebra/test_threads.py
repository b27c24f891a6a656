import threading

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
