import os
import subprocess
import sys
import time

import joblib
import psutil
import pytest
from support.jobs import process_id, square, surroundings

from geovary import GeovaryError
from geovary.parallel import own_threads, run_all


def processes(jobs, threads):
    return {outcome.unwrap() for outcome in run_all(process_id, range(jobs), threads)}


def test_only_the_numbers_of_jobs_and_threads_decide_where_jobs_run():
    assert processes(5, threads=1) == processes(1, threads=2) == {os.getpid()}
    assert os.getpid() not in processes(5, threads=2)
    assert run_all(square, []) == []
    assert own_threads(3) == 3


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_a_callers_joblib_settings_change_nothing(backend):
    with joblib.parallel_config(backend=backend):
        assert os.getpid() not in processes(3, threads=2)


WAITING = """
import os, pathlib, sys, time
from geovary.parallel import run_all

def wait(folder):
    (folder / str(os.getpid())).touch()
    time.sleep(300)

run_all(wait, [pathlib.Path(sys.argv[1])] * 2, threads=2)
"""


def soon(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_busy_workers_end_when_their_parent_is_killed(tmp_path):
    parent = subprocess.Popen([sys.executable, "-c", WAITING, tmp_path], stderr=subprocess.DEVNULL)
    workers = []
    try:
        assert soon(lambda: len(os.listdir(tmp_path)) == 2)
        workers = [psutil.Process(int(name)) for name in os.listdir(tmp_path)]
        parent.kill()  # and not waited for, so that it stays in the table of processes
        assert soon(lambda: not any(map(alive, workers)))
    finally:
        parent.kill()
        parent.wait()
        for worker in filter(alive, workers):
            worker.kill()


def test_a_failed_job_is_recorded_and_progress_counts_it():
    seen = []
    outcomes = run_all(square, [2, "refuse", None], 1, progress=lambda *step: seen.append(step))
    assert [o.value for o in outcomes] == [4, None, None]
    assert [o.message[:19] for o in outcomes] == ["", "column 'y' is empty", "TypeError: unsuppor"]
    assert seen == [("Fitting", done, 3) for done in (1, 2, 3)]
    with pytest.raises(GeovaryError, match="empty"):
        outcomes[1].unwrap()


@pytest.mark.parametrize("threads", [0, -1, 1.5])
def test_a_wrong_thread_count_is_refused(threads):
    with pytest.raises(GeovaryError, match="threads="):
        run_all(square, [1], threads)


def assert_workers_are_capped_and_survive_a_death(**options):
    for outcome in run_all(surroundings, range(2), **options):
        process, threads, pools, nested = outcome.unwrap()
        assert process != os.getpid() and threads == 1 and pools == {1} and nested == {process}
    outcomes = run_all(square, [1, 2, "refuse", "unsendable", 5, "die"], **options)
    assert [o.value for o in outcomes] == [1, 4, None, None, 25, None]
    assert isinstance(outcomes[2].error, GeovaryError)
    assert "cannot travel" in outcomes[3].message
    assert "worker running this job was lost" in outcomes[5].message


def test_local_workers_are_capped_and_a_killed_one_loses_no_other_job():
    assert_workers_are_capped_and_survive_a_death(threads=2)


def test_dask_workers_are_capped_and_a_killed_one_loses_no_other_job(cluster):
    assert_workers_are_capped_and_survive_a_death()
    assert run_all(process_id, [0], threads=1)[0].value == os.getpid()
