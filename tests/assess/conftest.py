import numpy as np
import pandas as pd
import pytest
from support.truths import fitted, panel

import geovary as gv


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


@pytest.fixture(scope="session")
def data():
    """A Gaussian panel of 64 areas and 6 periods, in which the slope of x varies over space only."""
    return panel(np.random.default_rng(1), 8, 6, baseline=0.8, slope=0.5, drift=0.5)


@pytest.fixture(scope="session")
def fit(data):
    return fitted(data, "y ~ vary(x + z)")


@pytest.fixture(scope="session")
def survey():
    """Points with a smooth baseline and a slope that rises from west to east."""
    rng = np.random.default_rng(2)
    points = pd.DataFrame(rng.uniform(0, 10, (400, 2)), columns=["X", "Y"]).assign(x=rng.standard_normal(400))
    points["slope"] = np.sin((points.X - 5) / 2.5)
    return points.assign(y=rng.normal(np.sin(points.X) + np.cos(points.Y) + points.slope * points.x, 0.5))


@pytest.fixture(scope="session")
def mesh(survey):
    return gv.Mesh(survey, cutoff=0.7)
