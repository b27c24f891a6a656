import pandas as pd
import pytest
from support.truths import fitted, lattice

import geovary as gv


def test_each_outcome_gets_the_fit_that_it_would_alone(data):
    data = data.assign(**{"rate 2": data.y**2 + 1, "negative": -1 - data.y**2, "y": abs(data.y)})
    fits = gv.fit_many("log({}) ~ x + space(1)", data, outcomes=["y", "negative", "rate 2"], space=lattice(8))
    assert (
        list(fits) == ["y", "rate 2"]
        and list(fits.failures) == ["negative"]
        and "negative failed" in repr(fits)
    )
    pd.testing.assert_frame_equal(fits["y"].fixed(), fitted(data, "log(y) ~ x + space(1)").fixed())
    assert list(fits.table("coef", "Intercept").outcome) == ["y"] * 64 + ["rate 2"] * 64
    assert list(fits.table("criteria").outcome) == list(fits)


def test_each_species_gets_its_own_rows(data):
    fits = gv.fit_many("y ~ x", data.assign(species=data.period % 2), by="species")
    pd.testing.assert_frame_equal(fits[1].fixed(), gv.fit("y ~ x", data[data.period % 2 == 1]).fixed())


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("~ x", {}, "outcomes="),
        ("y ~ x", {"outcomes": ["z"]}, "write the formula"),
        ("~ x", {"outcomes": ["yy"]}, "Did you mean 'y'"),
        ("y ~ nothing", {"by": "period"}, "Every fit failed.*nothing"),
    ],
)
def test_mistakes_are_named(data, formula, options, words):
    with pytest.raises(gv.GeovaryError, match=words):
        gv.fit_many(formula, data, **options)


def test_a_dask_cluster_gives_the_serial_results(data, cluster):
    data = data.assign(empty=float("nan"))
    fit = fitted(data, "y ~ space(1 + x)")

    def results(threads):
        fits = gv.fit_many(
            "~ space(1 + x)", data, outcomes=["y", "empty", "z"], space=lattice(8), threads=threads
        )
        assert list(fits.failures) == ["empty"]
        return (
            fits.table("coef", "x"),
            gv.cross_validate(fit, folds=2, threads=threads).rows,
            fit.sensitivity(threads=threads),
        )

    for serial, spread in zip(results(1), results(None), strict=True):
        pd.testing.assert_frame_equal(serial, spread, check_exact=True)
    assert sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 3 + 2 + 3
