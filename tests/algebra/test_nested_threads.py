import threading

from geovary.sparse import threads


def test_threads_that_run_at_once_never_share_scratch_memory():
    both, all_three, held = threading.Barrier(2, timeout=60), threading.Barrier(3, timeout=60), []
    caller = threading.current_thread()

    def hold(_):
        held.append(threads.workspace("front", 10))
        all_three.wait()

    def job(_):
        both.wait()
        if threading.current_thread() is not caller:
            return hold(None)
        with threads.using(2):
            return threads.each(hold, range(2))

    with threads.using(2):
        threads.each(job, range(2))
    assert len({id(memory) for memory in held}) == 3


def test_any_thread_can_hold_blas_to_one_thread():
    seen = []

    def look():
        with threads.serial_blas():
            seen.append({pool["num_threads"] for pool in threads._libraries().info()})

    look()
    other = threading.Thread(target=look)
    other.start()
    other.join()
    assert seen[0] == seen[1] <= {1}
