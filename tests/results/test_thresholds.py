"""The probability that a prediction passes a threshold, against simulations and the intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geovary as gv


def test_a_new_count_passes_its_own_threshold_as_often_as_simulations_do(counts, panel):
    future = panel[panel.year == 2005].assign(year=2007)
    future["alarm"] = np.round(future["pop"] * 1.2e-3) + np.arange(len(future)) % 2 / 2
    found = counts.predict(future, interval="observation", threshold="alarm").p_above
    simulated = counts.simulate(20_000, new=future).gt(future.alarm, axis=0).mean(axis=1)
    assert_allclose(found, simulated, atol=0.015)


@pytest.mark.parametrize(
    ("formula", "options", "limits"),
    [
        ("y ~ x", {}, [-1, 1]),
        ("cases ~ x", {"family": "binomial", "trials": "pop"}, [-1, 0, 9.5, 1e6]),
        ("I(cases * (x > 2)) ~ kind", {"family": "delta_lognormal"}, [-1, 0, 12]),
        ("I(pop / 20001) ~ x", {"family": "beta"}, [0, 0.4, 1, 2]),
        ("pop ~ x", {"family": "lognormal"}, [0, 9000]),
    ],
)
def test_thresholds_anywhere_in_or_beyond_the_support(panel, formula, options, limits):
    fit, new = gv.fit(formula, panel, **options), panel.head(4)
    simulated = fit.simulate(20_000, new=new)
    for limit in limits:
        found = fit.predict(new, interval="observation", threshold=limit).p_above
        assert_allclose(found, (simulated > limit).mean(axis=1), atol=0.015)


@pytest.mark.parametrize("method", ["ml", "bayes"])
@pytest.mark.parametrize("options", [{}, {"scale": "link"}, {"part": "presence"}])
def test_a_mean_passes_its_upper_bound_with_the_probability_of_the_tail(delta, grid, method, options):
    fit, cells = delta[method], grid.head(5)
    cells = cells.assign(bound=fit.predict(cells, **options).upper)
    assert_allclose(fit.predict(cells, threshold="bound", **options).p_above, 0.025, atol=1e-4)


def test_a_row_with_no_exposure_never_passes_and_a_bad_threshold_is_named(counts, panel):
    new = panel.head(2).assign(pop=[0, 1e6], alarm=[1, None])
    assert_allclose(counts.predict(new, interval="observation", threshold=0).p_above, [0, 1], atol=1e-6)
    with pytest.raises(gv.GeovaryError, match="not a number in 1 row"):
        counts.predict(new, threshold="alarm")
