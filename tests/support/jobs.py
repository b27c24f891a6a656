"""Jobs that worker processes can import."""

import os

from threadpoolctl import threadpool_info

from geovary import GeovaryError
from geovary.parallel import own_threads, run_all


class Unsendable(Exception):
    def __init__(self, what, why):
        super().__init__(f"{what} {why}")


def square(job):
    if job == "refuse":
        raise GeovaryError("column 'y' is empty")
    if job == "unsendable":
        raise Unsendable("cannot", "travel")
    if job == "die":
        assert own_threads(None) == 1, "only a worker may die"
        os._exit(1)
    return job * job


def surroundings(job):
    import numpy  # noqa: F401

    nested = [outcome.unwrap() for outcome in run_all(process_id, range(3), 2)]
    return os.getpid(), own_threads(8), {pool["num_threads"] for pool in threadpool_info()}, set(nested)


def process_id(job):
    return os.getpid()


def chatter(folder, tell):
    while True:
        tell("Working", 0, None)
