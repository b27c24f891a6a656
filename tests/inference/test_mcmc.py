"""The sampler draws from the exact posterior, whatever the family and field."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from support import calibration, observations
from support.fields import FIELDS, dense_precision
from support.latent import small_model

import geovary as gv
from geovary import GeovaryError, families
from geovary.fields.composite.combine import scaled
from geovary.fields.temporal.ar1 import ar1, rho_hyper
from geovary.inference.mcmc import sampler
from geovary.inference.mcmc.convergence import diagnose, slowness
from geovary.inference.mcmc.target import Target
from geovary.inference.methods import infer, restore
from geovary.inference.settings import Settings
from geovary.parameters.priors import sd_hyper
from geovary.sparse import threads

QUICK = Settings(threads=1, draws=100, chains=2)


def model_of(family, *fields, rows=40):
    """Few rows and proper priors, so that the posterior is far from normal but exists."""
    model = small_model(family, [FIELDS[name] for name in fields], rows=rows)
    return replace(model, fixed_precision=np.maximum(model.fixed_precision, 0.3))


def scores(model, x, theta):
    """The gradient of the log joint density in x (within the constraints) and in theta, by dense algebra."""
    k = len(model.family_hypers)

    def parts(theta):
        own = [theta[indices] for indices in model.hyper_indices]
        precision = linalg.block_diag(
            np.diag(model.fixed_precision), *map(dense_precision, model.fields, own)
        )
        total, slope, _ = model.family.likelihood(model.response, theta[:k]).expand(model.predictor(x))
        total += sum(f.log_determinant(t) for f, t in zip(model.fields, own, strict=True)) / 2
        total += sum(h.prior(t)[0] for h, t in zip(model.hypers, theta, strict=True)) - x @ precision @ x / 2
        return total, slope, precision

    _, slope, precision = parts(theta)
    by_x = sum(g @ matrix for g, matrix in zip(slope, model.matrices, strict=True)) - precision @ x
    return by_x, [
        (parts(theta + h)[0] - parts(theta - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(theta))[model.free]
    ]


@pytest.mark.parametrize(
    ("family", "field"),
    [
        ("gaussian", "knorr_held_4"),
        ("student", "rw2"),
        ("poisson", "bym"),
        ("binomial", "matern"),
        ("tweedie", "besag_pieces"),
        ("zi_poisson", "iid"),
        (families.delta_gamma(link="poisson"), "rw1"),
    ],
    ids=str,
)
def test_draws_satisfy_the_identities_of_the_exact_posterior(family, field):
    """Under a density p, the gradient g of log p has E g = 0 and E (v - mean)' g = -dimension."""
    model = model_of(family, field)
    posterior = infer(model, "mcmc", Settings(threads=1, draws=400, chains=2))
    xs, thetas = posterior.latent.T, posterior.thetas
    constraints = sparse.block_diag([np.zeros((0, model.n_fixed)), *(f.constraints for f in model.fields)])
    assert np.abs(constraints @ xs.T).max(initial=0) < 1e-9
    by_x, by_theta = map(
        np.array, zip(*(scores(model, *pair) for pair in zip(xs, thetas, strict=True)), strict=True)
    )
    origin = np.where(np.arange(model.size) < model.n_fixed, posterior.estimate, 0)
    checks = np.c_[
        by_x[:, : model.n_fixed],
        by_theta,
        (thetas - posterior.theta) * by_theta + 1,
        ((xs - origin) * by_x).sum(axis=1) + model.size - constraints.shape[0],
    ]
    errors = checks.std(axis=0) * np.sqrt(np.maximum(slowness(checks.T.reshape(-1, 2, 400)), 1) / len(checks))
    assert (np.abs(checks.mean(axis=0)) < 4 * errors).all()


def test_the_truth_ranks_uniformly_among_the_draws():
    shares = np.array([calibration.ranks("binary, besag", seed, draws=40, thin=2) for seed in range(40)])
    assert calibration.uniformity(shares).min() > 0.002


@pytest.fixture(scope="module")
def short():
    return infer(model_of("nbinom2", "bym2"), "mcmc", QUICK)


def test_a_seed_fixes_the_draws_on_any_number_of_processes(short, monkeypatch):
    other = infer(short.model, "mcmc", replace(QUICK, seed=1))
    assert not np.isin(other.thetas, short.thetas).any()
    monkeypatch.setattr(sampler, "_WORTH_PROCESSES", 0)
    together = infer(short.model, "mcmc", replace(QUICK, threads=2))
    np.testing.assert_array_equal(together.latent, short.latent)
    np.testing.assert_array_equal(together.thetas, short.thetas)


@pytest.mark.parametrize(("draws", "chains"), [(1, 1), (3, 2), (20, 4), (51, 1)])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_short_run_says_that_it_should_not_be_trusted(draws, chains):
    posterior = infer(model_of("gaussian", "iid"), "mcmc", replace(QUICK, draws=draws, chains=chains))
    assert posterior.latent.shape == (posterior.model.size, draws * chains)
    assert any(
        "do not trust" in problem and "draws=" in problem for problem in posterior.diagnostics.problems
    )


def test_one_wayward_entry_among_many_is_found_and_named():
    model, rng = model_of("poisson", "knorr_held_4"), np.random.default_rng(0)
    latent, thetas = rng.normal(size=(model.size, 4, 1000)), rng.normal(size=(1, 4, 1000))
    rates = np.zeros((4000, 3))
    assert diagnose(model, latent, thetas, rates).problems == ()
    rates[:100, 2] = 1
    assert "broke down" in diagnose(model, latent, thetas, rates).problems[0]
    latent[17, 2] += 0.6
    assert "disagree about the values of f" in diagnose(model, latent, thetas, rates).problems[0]


def test_a_model_with_nothing_to_tune_matches_its_closed_form():
    model = small_model("poisson", [], rows=6)
    model = replace(model, matrices=(model.matrices[0][:, :1],), fixed_precision=np.zeros(1))
    posterior = infer(model, "mcmc", Settings(threads=1))
    # Under a flat prior on its log, the rate is gamma.
    rate, count = np.exp(posterior.latent[0]) * np.exp(model.offset).sum(), model.response.values.sum()
    assert rate.mean() == pytest.approx(count, abs=4 * np.sqrt(count / posterior.diagnostics.figures["ess"]))
    assert rate.var() == pytest.approx(count, rel=0.12)
    assert posterior.diagnostics.problems == ()


def test_every_summary_is_that_of_the_draws(short):
    model, rng = short.model, np.random.default_rng(0)
    eta = model.offset[0, :, None] + model.matrices[0] @ short.latent
    [moments] = short.moments(model.matrices, model.offset)
    np.testing.assert_allclose(moments.quantile(0.9), np.quantile(eta, 0.9, axis=1))
    np.testing.assert_allclose(short.covariance(model.matrices[0]), np.cov(eta, ddof=0), atol=1e-12)
    [(xs, thetas)] = short.draws(200, rng)
    assert sorted(map(tuple, np.c_[xs, thetas])) == sorted(map(tuple, np.c_[short.latent.T, short.thetas]))
    assert short.hyper_draws(450, rng).shape == (450, 3)
    assert short.hyper_summary(0.9)[1, 0] == pytest.approx(np.exp(short.thetas[:, 1]).mean())


def test_a_sampled_fit_survives_saving_and_worker_processes(short):
    for again in restore(short.model, "mcmc", short.state()), pickle.loads(pickle.dumps(short)):
        np.testing.assert_array_equal(again.latent, short.latent)
        np.testing.assert_allclose(again.effective_df(), short.effective_df(), rtol=1e-3)
        assert (again.diagnostics, again.log_marginal) == (short.diagnostics, short.log_marginal)


def test_arviz_reads_the_chains(short):
    import arviz_stats

    tree = short.to_arviz({"phi": short.thetas[:, 0], "b": (short.latent[:2].T, "term", ["Intercept", "x"])})
    np.testing.assert_array_equal(tree["posterior"]["b"].sel(chain=1, term="x"), short.latent[1, 100:])
    assert arviz_stats.ess(tree)["phi"] >= short.diagnostics.figures["ess"]


def test_a_forecast_follows_each_draws_own_autoregression():
    sd, rho = sd_hyper("f"), rho_hyper("f")
    model = small_model("gaussian", [lambda: scaled(ar1(6, rho), sd)])
    posterior = infer(model, "mcmc", replace(QUICK, draws=1000))
    matrix = sparse.hstack([model.matrices[0], sparse.csr_array((120, 2))], "csr")
    longer = replace(model, fields=(scaled(ar1(6, rho, after=2), sd),), matrices=(matrix,))
    x = posterior.extended(longer, np.arange(8)).latent
    np.testing.assert_array_equal(x[:8], posterior.latent)
    s, r = (h.scale.natural(t) for h, t in zip((sd, rho), posterior.thetas.T[1:], strict=True))
    shocks = (x[8:] - r * x[7:9]) / (s * np.sqrt(1 - r**2))
    np.testing.assert_allclose(shocks @ shocks.T / 2000, np.eye(2), atol=0.12)
    np.testing.assert_array_equal(posterior.extended(longer, np.arange(8)).latent, x)


def test_draws_that_cannot_fit_in_memory_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(sampler.memory, "available", lambda: 1e9)
    with pytest.raises(GeovaryError, match=r"GB.*fewer draws="):
        infer(model_of("poisson", "iid"), "mcmc", replace(QUICK, draws=10**8))


@pytest.mark.parametrize("family", ["nbinom2", "delta_gamma"])
def test_arviz_finds_our_leave_one_out_score(family):
    import arviz_stats

    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(size=80), "y": rng.poisson(1.5, 80) * 1.0}, index=[7] * 80)
    data.iloc[3, 1] = np.nan
    fit = gv.fit("y ~ x", data, family=family, method="mcmc", draws=500, chains=2, threads=1)
    loo = arviz_stats.loo(fit.to_arviz(), pointwise=True)
    assert loo.n_data_points == 79 and 3 not in loo.elpd_i.row
    assert loo.elpd == pytest.approx(-79 * fit.criteria()["log_score"], abs=0.1)


def test_rounding_makes_no_peak_where_the_noise_is_nearly_zero():
    table = observations.panel(side=8, years=1)
    posterior = gv.fit("y ~ x + space(1)", table, space=observations.areas(8), threads=1).posterior
    with threads.using(1), np.errstate(all="ignore"):
        target = Target(posterior.system, posterior.centre.mode.x[None], posterior.theta[None])
        found = {t: target.given(np.array([t, -0.3])) for t in np.arange(-7, -25, -0.25)}
    # The field can fit every row, so the likelihood levels off, and the density of the log sd falls as exp(t).
    levels = {t: given.level - t for t, given in found.items() if given is not None}
    assert levels[-12] == pytest.approx(levels[-7], abs=0.02)
    assert max(levels.values()) < levels[-7] + 3
