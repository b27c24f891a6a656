"""Hyperparameters that the data hardly determine, or that run to the end of their range."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import geovary as gv
from geovary.inference.problems import ProblemKind


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"east": rng.uniform(400, 500, 300), "north": rng.uniform(5600, 5700, 300)})
    return data.assign(z=rng.normal(size=300)), gv.Mesh(data, coords=("east", "north"), cutoff=10)


def noise(seed, size=300):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_a_field_at_zero_has_a_sensible_bound(survey, seed):
    data, mesh = survey
    fit = gv.fit("y ~ space(1 + z)", data.assign(y=noise(seed)), space=mesh, method="ml", threads=1)
    hyper = fit.hyper()
    assert fit.varies().upper.max() < 1
    assert hyper[hyper.term != "gaussian"].query("parameter == 'sd'").upper.between(0.1, 1).all()
    assert hyper.set_index("parameter").note["range"] == "not determined by the data"


def test_an_angle_has_an_interval_that_agrees_with_its_sd(survey):
    data, mesh = survey
    y = np.sin((data.east + data.north) / 11) + 0.7 * noise(0)
    fit = gv.fit("y ~ space(1, anisotropy=True)", data.assign(y=y), space=mesh, method="ml", threads=1)
    angle = fit.hyper().set_index("parameter").loc["angle"]
    assert angle.lower < -45 < angle.upper
    assert angle.upper - angle.lower == pytest.approx(2 * 1.96 * angle.sd, rel=0.2)


def test_the_angle_of_a_field_at_zero_could_be_any(survey):
    data, mesh = survey
    fit = gv.fit("y ~ space(1, anisotropy=True)", data.assign(y=noise(3)), space=mesh, method="ml", threads=1)
    angle = fit.hyper().set_index("parameter").loc["angle"]
    assert -90 <= angle.estimate <= 90
    assert angle.upper - angle.lower > 160 and angle.note == "not determined by the data"


@pytest.mark.parametrize("method", ["bayes", "ml", "reml", "mcmc"])
@pytest.mark.parametrize("repeats", [1, 3])
def test_noise_that_repeated_rows_take_away_fails_the_check(method, repeats, tmp_path):
    data = pd.DataFrame({"g": range(60), "y": noise(1, 60)})
    options = {"draws": 50, "chains": 2} if method == "mcmc" else {}
    fit = gv.fit("y ~ (1 | g)", pd.concat([data, data.head(repeats)]), method=method, threads=1, **options)
    row = fit.hyper().iloc[0]
    assert row.note == "runs to the end of its range" and 0 <= row.lower <= row.estimate < 2
    assert fit.check().set_index("check").verdict["convergence"] == "fail"
    for again in fit, gv.load(fit.save(tmp_path / "fit.geovary")):
        problems = pickle.loads(pickle.dumps(again.posterior.diagnostics.problems))
        assert ProblemKind.RUNAWAY in [problem.kind for problem in problems]


def test_a_dispersion_without_an_upper_limit_says_so():
    data = pd.DataFrame({"y": np.random.default_rng(0).binomial(10, 0.5, 100)})
    fit = gv.fit("y ~ 1", data, family="nbinom2", method="ml")
    assert fit.hyper().note[0] == "the data set no upper limit" and not fit.posterior.diagnostics.problems


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_extra_zeros_that_vanish_fail_the_check(method):
    data = pd.DataFrame({"y": np.random.default_rng(0).binomial(4, 0.4, 200)})
    [problem] = gv.fit("y ~ 1", data, family="zi_poisson", method=method).posterior.diagnostics.problems
    assert problem.kind is ProblemKind.RUNAWAY and "no zero part" in problem
    inflated = data.assign(y=data.y * (data.index % 2))
    assert not gv.fit("y ~ 1", inflated, family="zi_poisson", method=method).posterior.diagnostics.problems


def test_a_dispersion_without_a_mean_shows_its_median():
    counts = np.random.default_rng(0).poisson(3, 300)
    row = gv.fit("y ~ 1", pd.DataFrame({"y": counts}), family="nbinom2").hyper().iloc[0]
    # The prior is exponential on phi^-0.5, and the mean count is all but known.
    roots = np.linspace(1e-3, 0.6, 600)
    sizes = roots[:, None] ** -2
    logs = stats.nbinom.logpmf(counts, sizes, sizes / (sizes + counts.mean())).sum(axis=1) - roots
    mass = np.exp(logs - logs.max()).cumsum()
    assert row.estimate == pytest.approx(np.interp(mass[-1] / 2, mass, roots) ** -2, rel=0.15)
    assert row.lower == pytest.approx(np.interp(0.975 * mass[-1], mass, roots) ** -2, rel=0.05)
    assert row.note.startswith("the median") and row.sd < row.upper
