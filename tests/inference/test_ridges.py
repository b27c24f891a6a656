"""Variances that do one job: the data fix their sum, and only the priors split it."""

import numpy as np
import pandas as pd
import pytest
from support.fields import FIELDS, lattice
from support.latent import small_model

import geovary as gv
from geovary.inference.laplace.system import System
from geovary.inference.optimise.objective import Objective, ReparametrisedObjective
from geovary.inference.optimise.reparametrisation import Reparametrisation
from geovary.inference.optimise.start import first_trial


@pytest.fixture(scope="module")
def cross_section():
    return simulated(0)


def simulated(seed):
    rng, side = np.random.default_rng(seed), 30
    row, column = np.divmod(np.arange(side**2), side)
    x = rng.normal(size=side**2)
    y = np.sin(row / 5) + (1 + 0.4 * np.cos(column / 6)) * x + 0.5 * rng.normal(size=side**2)
    edges = pd.DataFrame(np.transpose(lattice(side, side).nonzero()), columns=["from", "to"])
    return {
        "data": pd.DataFrame({"id": range(side**2), "x": x, "y": y}),
        "space": gv.Areas.from_edges(edges, id="id"),
    }


def test_with_one_response_per_area_the_default_baseline_leaves_the_noise_alone(cross_section):
    fit = gv.fit("y ~ vary(x)", **cross_section)
    assert fit.model.fields.model.tolist() == ["besag", "besag"]
    assert "cannot be told from the noise" in " ".join(fit.summary().split())
    assert fit.criteria().p_dic == pytest.approx(fit.edf().edf.sum(), rel=0.05)
    counts = gv.Model("round(exp(y)) ~ vary(x)", **cross_section, family="poisson")
    assert counts.fields.model.tolist() == ["bym2", "besag"]


@pytest.mark.parametrize("baseline", ['space(1, model="bym2")', 'space(1, model="besag") + (1 | id)'])
@pytest.mark.parametrize("seed", [0, 3, 6])
def test_a_second_copy_of_the_noise_changes_no_slope(seed, baseline):
    cross_section = simulated(seed)
    once, twice = (gv.fit(f"y ~ {terms} + space(0 + x)", **cross_section) for terms in ("space(1)", baseline))
    assert not twice.posterior.diagnostics.problems
    expected, found = once.coef("x"), twice.coef("x")
    assert ((found.estimate - expected.estimate) / expected.sd).abs().max() < 0.1
    np.testing.assert_allclose(found.sd, expected.sd, rtol=0.03)
    noise = twice.hyper().iloc[0]
    assert noise.lower < 0.1 and noise.upper == pytest.approx(once.hyper().estimate[0], rel=0.06)


def test_maximum_likelihood_says_that_it_cannot_split_them(cross_section):
    fit = gv.fit('y ~ x + space(1, model="iid")', **cross_section, method="reml")
    assert "one job" in " ".join(fit.posterior.diagnostics.problems)


def test_the_sampler_travels_along_the_ridge(cross_section):
    model = gv.Model('y ~ x + space(1, model="iid")', **cross_section)
    sampled, nested = model.fit("mcmc", draws=400, threads=1), model.fit()
    assert not sampled.posterior.diagnostics.problems
    np.testing.assert_allclose(sampled.hyper().estimate, nested.hyper().estimate, rtol=0.1)


def test_a_reparametrisation_keeps_the_objective_and_its_gradient_true():
    chart = Reparametrisation(np.array([[0, 1, 2, 1, 1, 0], [1, 0, 2, -0.5, 1, 0.3]]))
    plain = Objective(System(small_model("nbinom2", [FIELDS["bym2"]])))
    objective, rough = ReparametrisedObjective(plain, chart), first_trial(plain, plain.typical)
    trial = objective.near(rough, objective.typical, 1e-9)
    np.testing.assert_allclose(trial.point.theta, plain.typical, atol=1e-12)
    assert np.linalg.slogdet(chart.inverse_jacobian(plain.typical))[1] == pytest.approx(
        -chart.log_determinant
    )
    for j, step in enumerate(1e-5 * np.eye(3)):
        up, down = (objective.near(trial, trial.theta + s, 1e-9).value for s in (step, -step))
        assert trial.gradient[j] == pytest.approx((up - down) / 2e-5, abs=1e-6)
