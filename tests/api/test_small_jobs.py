import os

import joblib
import pytest

from geovary import parallel


def process_of(job):
    return os.getpid()


@pytest.mark.parametrize(("seconds_to_start", "here"), [(1e9, 4), (0.0, 1)])
def test_workers_start_only_if_the_first_job_shows_that_they_pay(seconds_to_start, here, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "_workers", parallel._Workers())
    monkeypatch.setattr(parallel, "_SECONDS_TO_START", seconds_to_start)
    monkeypatch.setattr(
        parallel, "_on_processes", lambda _, tasks: ((t[0], parallel.Outcome(0)) for t in tasks)
    )
    found = [outcome.unwrap() for outcome in parallel.run_all(process_of, range(4), alike=True)]
    assert found == [os.getpid()] * here + [0] * (4 - here)
