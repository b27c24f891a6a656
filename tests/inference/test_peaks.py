"""A prior that piles up near zero can give the posterior a second peak. One dimension is integrated exactly."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv

FORMULA, GROUPS, EACH = "y ~ (1 | g, prior=invgamma(1, 5e-5))", 30, 5


def grouped(sd, unit=1):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(GROUPS), EACH)
    return pd.DataFrame({"g": g, "y": unit * (sd * rng.normal(size=GROUPS)[g] + rng.normal(size=len(g)))})


def mass_away_from_zero(data):
    sds = np.exp(np.linspace(-8, 2, 4000))
    means, variance = data.groupby("g").y.mean(), sds**2 + 1 / EACH
    logs = -(GROUPS - 1) * (np.log(variance) + means.var() / variance) / 2 - 2 * np.log(sds) - 5e-5 / sds**2
    weights = np.exp(logs - logs.max())
    return weights[sds > 0.15].sum() / weights.sum()


@pytest.mark.parametrize("sd", [0.3, 0.45, 0.6, 0.7, 0.8, 1])
def test_the_heavier_peak_is_kept_and_a_rival_is_named(sd):
    data = grouped(sd)
    fit, away = gv.fit(FORMULA, data, family=gv.families.gaussian(sd=1)), mass_away_from_zero(data)
    assert (np.exp(fit.posterior.theta[1]) > 0.15) == (away > 0.5)
    assert ("two separate peaks" in fit.summary()) == (0.05 < away < 0.95)


def test_chains_on_one_peak_do_not_pass_as_converged():
    fit = gv.fit(FORMULA, grouped(0.7), family=gv.families.gaussian(sd=1), method="mcmc", draws=50, threads=1)
    assert any("two separate peaks" in problem for problem in fit.posterior.diagnostics.problems)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_vague_prior_on_the_noise_yields_to_the_data_in_any_unit(unit):
    data = grouped(0, unit)
    fit = gv.fit("y ~ 1", data, family=gv.families.gaussian(prior=gv.invgamma(1, 5e-5)))
    assert fit.hyper().estimate.item() == pytest.approx(data.y.std(), rel=0.01)


@pytest.mark.parametrize("prior", [gv.normal(1e-7, 1e-9), gv.invgamma(1e6, 1e-8)])
def test_a_firm_prior_is_followed_however_far_it_is_from_the_data(prior):
    fit = gv.fit(f"y ~ (1 | g, prior={prior})", grouped(0))
    assert fit.hyper().estimate.iloc[1] == pytest.approx(1e-7, rel=0.01)
