"""Lags, priors, Leroux's prior, ns(), cut() and per= on splines, against what mgcv, glmmTMB and sdmTMB gave."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geovary as gv

FOLDER = Path(__file__).parents[1] / "data" / "terms"
PANEL, PEERS = pd.read_csv(FOLDER / "panel.csv"), pd.read_csv(FOLDER / "peers.csv")
ANSWERED = PANEL.dropna()
AREAS = gv.Areas.from_edges(pd.read_csv(FOLDER / "edges.csv"), id="area")


def peer(case, quantity):
    values = PEERS.value[(PEERS.case == case) & (PEERS.quantity == quantity)].to_numpy()
    assert len(values)
    return values


def fitted(formula, table=PANEL, method="ml", **options):
    return gv.fit(formula, table, space=AREAS, time="t", method=method, threads=1, **options)


def assert_same_effects(table, case, quantity):
    """Our sds also carry the uncertainty of the smoothness, so they can only be larger."""
    sds = peer(case, f"{quantity} sd")
    assert np.abs((table.estimate - peer(case, quantity)) / sds).max() < 0.02
    assert (table.sd / sds).between(0.995, 1.2).all()


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("cases", "poisson")])
def test_a_distributed_lag_is_a_linear_functional_term(response, family):
    formula = f"{response} ~ lags(x, 4) + (1 | area)"
    assert fitted(formula, family=family).loglik == pytest.approx(
        peer(f"lags {family} ml", "loglik")[0], abs=0.01
    )
    fit, case = fitted(formula, method="reml", family=family), f"lags {family} reml"
    assert_same_effects(fit.effect("lags(x)"), case, "by lag")
    assert_same_effects(fit.coef("x"), case, "summed")


def test_a_curved_lag_is_a_tensor_product():
    fit = fitted("y ~ lags(x, 4, curved=True) + (1 | area)", method="reml")
    assert_same_effects(fit.effect("lags(x)", at={"x": 25}, reference=20), "curved", "by lag at 25")
    summed = fit.effect("lags(x)", at={"x": [14, 17, 25]}, reference=20, summed=True)
    assert_same_effects(summed, "curved", "summed")


def test_a_varying_summed_effect_is_a_markov_random_field_times_the_mean_over_the_lags():
    fit = fitted('y ~ space(1 + lags(x, 4), model="besag")', method="reml")
    assert np.allclose(fit.predict().estimate[:40], peer("varying", "fitted"), atol=1e-3)


def test_leroux():
    fit = fitted('y ~ lag(x, 2) + space(1, model="leroux")')
    assert fit.loglik == pytest.approx(peer("leroux", "loglik")[0], abs=0.01)
    found = fit.hyper().iloc[1:].set_index("parameter").estimate
    assert found["rho"] == pytest.approx(peer("leroux", "rho")[0], abs=0.005)
    assert found["sd"] == pytest.approx(peer("leroux", "sd")[0], rel=0.005)


def test_a_spline_for_each_level_with_one_smoothness():
    formula = "y ~ s(z, per=g, knots=8)"
    assert np.allclose(
        fitted(formula, ANSWERED, "reml").predict().estimate[:40], peer("per reml", "fitted"), atol=1e-3
    )
    noise, sd = peer("per ml", "sds")
    held = fitted(
        f"y ~ s(z, per=g, knots=8, scale=False, sd={sd})", ANSWERED, family=gv.families.gaussian(sd=noise)
    )
    assert held.loglik == pytest.approx(peer("per ml", "loglik")[0], abs=0.01)


@pytest.mark.parametrize(
    ("case", "terms", "priors"),
    [
        ("lag", "lag(x, 2)", None),
        ("ns", "ns(z, 4)", None),
        ("ns knots", "ns(z, knots=c(20, 30), Boundary.knots=c(5, 50))", None),
        ("cut", "cut(z, 4)", None),
        ("cut breaks", "cut(z, c(-Inf, 10, 35, Inf), right=FALSE)", None),
        ("held", "x + z", {"x": 0.03}),
        ("prior", "x + z", {"x": gv.normal(0.02, 0.005)}),
    ],
)
def test_fixed_effects(case, terms, priors):
    table = PANEL if case == "lag" else ANSWERED
    fit = fitted(f"cases ~ {terms} + (1 | area)", table, family="poisson", priors=priors)
    assert fit.loglik == pytest.approx(peer(case, "loglik")[0], abs=0.01)
    assert np.allclose(fit.fixed().estimate[1:], peer(case, "slopes"), rtol=1e-3, atol=1e-5)
    if case == "prior":
        assert np.allclose(fit.fixed().sd[1:], peer(case, "slopes sd"), rtol=0.01)
