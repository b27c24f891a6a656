import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geovary as gv

YEARS = np.arange(2000.0, 2006)
TIMES = np.array([2001, 2001.25, 2001.75, 2003.5, 2005.5, 1999.5])
NOISE = 0.5


def series(places=("a",)):
    table = pd.DataFrame([(p, y) for p in places for y in YEARS], columns=["area", "year"])
    return table.assign(y=np.random.default_rng(0).normal(size=len(table)))


def fitted(formula, table, **options):
    family = gv.families.gaussian(sd=NOISE)
    return gv.fit(formula, table, time="year", family=family, **{"method": "reml", **options})


def conditioned(covariance, table, new):
    across = covariance(new, table)
    weights = np.linalg.solve(covariance(table, table) + NOISE**2 * np.eye(len(table)), across.T).T
    return weights @ table.y.to_numpy(), covariance(new, new) - weights @ across.T


def wiener(a, b):
    """With a level that is all but flat."""
    return 1e6 + 0.8**2 * np.minimum.outer(a.year.to_numpy() - 1990, b.year.to_numpy() - 1990)


def test_predicting_between_periods_of_a_random_walk_follows_the_wiener_process():
    table, new = series(), pd.DataFrame({"year": TIMES})
    fit = fitted("y ~ time(1, sd=0.8, scale=False)", table)
    mean, covariance = conditioned(wiener, table, new)
    expected = np.c_[mean, np.sqrt(np.diag(covariance))]
    assert_allclose(fit.predict(new)[["estimate", "sd"]], expected, atol=1e-5)
    assert_allclose(fit.coef("Intercept", at=new)[["estimate", "sd"]], expected, atol=1e-5)
    gap = np.eye(len(new))[1] - np.eye(len(new))[2]
    contrast = fit.contrast("Intercept", {"year": TIMES[1]}, {"year": TIMES[2]})
    assert_allclose(contrast.sd, np.sqrt(gap @ covariance @ gap), atol=1e-5)


def test_each_place_has_its_own_path_between_periods():
    table = series("abc")
    areas = gv.Areas.from_edges([("a", "b"), ("b", "c")], id="area")
    term = "spacetime(1, space_model='iid', time_model='ar1', rho=0.6, sd=0.8, main=False, mean=False)"
    fit = fitted(f"y ~ 0 + {term}", table, space=areas)
    # Far from the data only the prior is left, and it is as wide between periods as at them.
    far = pd.DataFrame({"area": list("aabb"), "year": [2100, 2100.5, 2100.5, 2100.25]})
    assert_allclose(fit.predict(far).sd, 0.8, rtol=1e-6)
    apart = fit.contrast("Intercept", {"area": "a", "year": 2100.5}, {"area": "b", "year": 2100.5})
    assert_allclose(apart.sd, 0.8 * np.sqrt(2), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "method"),
    [
        ("y ~ time(1, model='rw2')", "bayes"),
        ("y ~ time(1, per=area)", "ml"),
        ("y ~ spacetime(1)", "bayes"),
        ("y ~ time(1 + x, correlated=True)", "bayes"),
        ("y ~ time(1, model='ar1')", "mcmc"),
    ],
)
def test_a_time_between_periods_is_less_sure_than_the_mean_of_the_two(formula, method):
    table = series("abc").assign(x=np.random.default_rng(1).normal(size=18))
    table["y"] += 3 * np.sin(2 * table.year)
    areas = gv.Areas.from_edges([("a", "b"), ("b", "c")], id="area")
    fit = fitted(
        formula,
        table,
        space=areas,
        method=method,
        **({"draws": 100, "chains": 1} if method == "mcmc" else {}),
    )
    midway = fit.contrast("Intercept", {"area": "a", "year": 2002.5}, {"area": "a", "year": [2002, 2003]})
    assert abs(midway.estimate[0]) < 0.4 * midway.sd[0]
    assert midway.sd[0] > 0.1


def test_a_seasonal_pattern_has_no_value_between_periods():
    fit = fitted("y ~ time(1, model='seasonal', period=3, sd=0.3)", series())
    with pytest.raises(gv.GeovaryError, match="2001.5"):
        fit.predict(pd.DataFrame({"year": [2001.5]}))
