import os

import pytest
from support.jobs import process_id, square, surroundings

from geovary import GeovaryError
from geovary.parallel import own_threads, run_all


def test_tiny_jobs_start_no_process():
    assert {outcome.unwrap() for outcome in run_all(process_id, range(50), 2)} == {os.getpid()}
    assert run_all(square, []) == []
    assert own_threads(3) == 3


def test_jobs_that_prove_slow_move_to_workers(monkeypatch):
    monkeypatch.setattr("geovary.parallel.START_UP_SECONDS", 0.0)
    places = [outcome.unwrap() for outcome in run_all(process_id, range(5), 2)]
    assert places[0] == os.getpid() and os.getpid() not in places[1:]
    assert {outcome.unwrap() for outcome in run_all(process_id, range(5), 1)} == {os.getpid()}


def test_a_failed_job_is_recorded_and_progress_counts_it():
    seen = []
    outcomes = run_all(square, [2, "refuse", None], progress=lambda *step: seen.append(step))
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
    assert_workers_are_capped_and_survive_a_death(threads=2, seconds=60)


def test_dask_workers_are_capped_and_a_killed_one_loses_no_other_job(cluster):
    assert_workers_are_capped_and_survive_a_death()
    assert run_all(process_id, [0], threads=1)[0].value == os.getpid()
