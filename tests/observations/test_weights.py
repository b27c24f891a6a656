"""A weight of 2 is the row given twice, in every result."""

import numpy as np
import pandas as pd
import pytest
from support.observations import areas, panel, repeated

import geovary as gv
from geovary.results.criteria.pointwise_densities import pointwise

TERMS = "scale(east) + poly(north, 2) + space(1 + x)"
MODELS = {
    "gaussian": (f"y ~ {TERMS}", {}),
    "se": (f"estimate ~ {TERMS}", {"se": "se"}),
    "nbinom1": (f"catch ~ {TERMS}", {"family": "nbinom1"}),
    "censored": ("published ~ offset(log(pop)) + space(1 + x)", {"family": "poisson"}),
    "dispersion": ({"mean": "uneven ~ space(1 + x)", "dispersion": "~ gear + east"}, {}),
}


def both(name, method):
    (formula, options), table = MODELS[name], panel()
    options = {"space": areas(), "time": "year", "method": method, "threads": 1, **options}
    return gv.fit(formula, table, weights="w", **options), gv.fit(formula, repeated(table), **options)


def assert_same(first, second, tolerance):
    pd.testing.assert_frame_equal(
        first.select_dtypes("number"), second.select_dtypes("number"), rtol=tolerance, atol=tolerance / 10
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_likelihood_and_its_criteria(name):
    weighted, copied = both(name, "ml")
    assert weighted.loglik == pytest.approx(copied.loglik, abs=1e-4)
    assert_same(weighted.fixed(), copied.fixed(), 2e-3)
    assert weighted.criteria().to_dict() == pytest.approx(copied.criteria().to_dict(), abs=0.01)


@pytest.mark.parametrize("name", MODELS)
def test_the_priors_the_posterior_and_the_verdicts(name):
    weighted, copied = both(name, "bayes")
    for ours, theirs in zip(weighted.design.latent.hypers, copied.design.latent.hypers, strict=True):
        assert ours.prior(0.3) == pytest.approx(theirs.prior(0.3), rel=1e-10)
    assert weighted.design.latent.fixed_precision == pytest.approx(copied.design.latent.fixed_precision)
    assert_same(weighted.coef("x"), copied.coef("x"), 0.02)
    assert weighted.criteria().to_dict() == pytest.approx(copied.criteria().to_dict(), abs=0.15)
    assert_same(weighted.importance(), copied.importance(), 0.1)
    ours, theirs = weighted.varies(), copied.varies()
    assert ours["verdict"].tolist() == theirs["verdict"].tolist()
    assert ours["evidence"].tolist() == pytest.approx(theirs["evidence"].tolist(), abs=0.1)
    assert np.log(ours["p_value"]).tolist() == pytest.approx(np.log(theirs["p_value"]).tolist(), rel=0.05)


def test_risks():
    weighted, copied = (fit.risk(average="time").drop(columns="n_rows") for fit in both("censored", "reml"))
    assert_same(weighted, copied, 2e-3)


def test_a_weight_of_zero_is_a_missing_response():
    table = panel()
    gone = table.index % 4 == 0
    weighted = gv.fit("y ~ x + (1 | id)", table.assign(w=1.0 * ~gone), weights="w", threads=1)
    blank = gv.fit("y ~ x + (1 | id)", table.assign(y=table["y"].mask(gone)), threads=1)
    assert_same(weighted.predict(), blank.predict(), 1e-8)


@pytest.mark.parametrize("family", [gv.families.gaussian(sd=3), "poisson"])
def test_a_row_of_small_weight_is_scored_as_a_refit_without_it_would(family):
    table = panel().head(12).assign(w=[0.4, 2.0, 0.1] * 4)
    model = gv.Model("cases ~ 1", table, weights="w", family=family)
    found = pointwise(model.fit(threads=1).posterior).loo
    latent, grid = model.design.latent, np.linspace(-5, 30, 70_001)
    logs = latent.family.likelihood(latent.response.unweighted, latent.initial_theta()).log_density(
        np.tile(grid[None, :, None], 12)
    )
    for row in range(3):
        rest = logs @ table["w"].to_numpy() - min(table["w"][row], 1) * logs[:, row]
        posterior = np.exp(rest - rest.max())
        assert found[row] == pytest.approx(
            np.log(np.average(np.exp(logs[:, row]), weights=posterior)), abs=0.02
        )
