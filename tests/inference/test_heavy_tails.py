"""Student's t with few rows for each effect, where outliers leave the Laplace approximation with false peaks."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv
from geovary.inference.laplace.mode import find_mode
from geovary.inference.laplace.system import System
from geovary.inference.numerics.fixed_point import Anderson
from geovary.sparse import Analysis


def grouped(seed, df=1.7):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(100), 4)
    return pd.DataFrame({"g": group, "y": rng.normal(size=100)[group] + 0.4 * rng.standard_t(df, 400)})


@pytest.mark.parametrize("seed", range(3))
def test_the_search_settles_near_the_truth_in_few_steps(seed):
    fit = gv.fit("y ~ (1 | g)", grouped(seed), family="student", threads=1)
    assert not fit.posterior.diagnostics.problems
    assert fit.posterior.diagnostics.figures["evaluations"] < 100
    hyper = fit.hyper()
    assert (np.abs(hyper["estimate"] - [0.4, 1.7, 1.0]) < 2.5 * hyper["sd"]).all()


def test_a_likelihood_search_that_meets_a_false_peak_names_the_cause():
    fit = gv.fit("y ~ (1 | g)", grouped(0, df=1.0), family="student", method="ml", threads=1)
    [problem] = [p for p in fit.posterior.diagnostics.problems if p.kind.value == "unsettled"]
    assert "two ways" in problem and 'method="bayes"' in problem


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_a_search_that_settles_on_a_false_peak_does_not_pass_with_its_small_errors(method):
    """An extra zero among large counts does the same. The first three seeds' false peaks halve a standard error."""
    flagged = []
    for seed in 4, 8, 43, 56, 76:
        rng, group = np.random.default_rng(seed), np.repeat(np.arange(100), 6)
        x = rng.normal(size=600)
        mean = np.exp(2.4 + rng.normal(0, 0.6, 100)[group] + rng.normal(0.3, 0.8, 100)[group] * x)
        counts = rng.poisson(mean * rng.gamma(5, 0.2, 600)) * (rng.uniform(size=600) > 0.3)
        model = gv.Model(
            "y ~ x + (1 + x | g)", pd.DataFrame({"g": group, "x": x, "y": counts}), family="zi_poisson"
        )
        fit = model.fit(method, threads=1)
        flagged.append(any("two ways" in problem for problem in fit.posterior.diagnostics.problems))
        assert flagged[-1] or (fit.hyper().sd > 0.8 * model.fit(threads=1).hyper().sd).all()
    assert any(flagged[:3]) and not any(flagged[3:])


def test_the_mode_is_found_from_beside_a_saddle_in_few_factorisations(monkeypatch):
    """Two rows that are just too far apart to share one mode, from a start all but midway between them."""
    family, gap = gv.families.student(sd=1, df=4), 2.02
    table = pd.DataFrame({"y": [-gap, gap] * 4})
    system = System(gv.Model("y ~ 1", table, family=family).design.latent, "reml")
    theta, made, factor = system.model.initial_theta(), [], Analysis.factor
    monkeypatch.setattr(Analysis, "factor", lambda *a, **k: made.append(None) or factor(*a, **k))
    found = find_mode(system, system.prior(theta), system.likelihood(theta), theta, [np.array([1e-3])], 1e-6)
    assert found.eta == pytest.approx(np.sqrt(gap**2 - 4), abs=1e-5)
    assert len(made) < 20


def test_anderson_solves_a_slow_linear_iteration_in_a_few_steps():
    rates, here, history = np.array([0.95, -0.9]), np.ones(2), Anderson()
    for _ in range(5):
        move = rates * here - here
        here = here + history.step(here, move, move)
    assert np.abs(here).max() < 1e-3
