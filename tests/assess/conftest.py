import pytest


@pytest.fixture
def cluster():
    """Two worker processes on loopback. A job that kills one is not retried by Dask itself."""
    import dask
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options,
        ) as workers,
        Client(workers) as client,
    ):
        yield client
