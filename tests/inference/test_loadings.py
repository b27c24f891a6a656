"""Matrices that depend on the hyperparameters: the gradient, and each method's posterior against dense algebra."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import joint_studies, studies
from support.joint_studies import DenseGroups, grouped_model, grouped_tables

import geovary as gv
from geovary.inference.joint.whole import Whole
from geovary.inference.laplace.marginal_likelihood import evaluate
from geovary.inference.laplace.system import System
from geovary.inference.propagation import expectation_propagation
from geovary.sparse import threads

NEW = pd.DataFrame({"g": [0, 5, 13], "x": [1.0, -2.0, 4.0]})


def _with_thresholds(formula, family):
    panel = studies.panel().assign(w=lambda table: np.sin(np.arange(len(table))))
    return gv.Model(formula, panel, space=studies.lattice(), family=family)


MODELS = {
    "gaussian and counts": lambda: joint_studies.panel_model(family="nbinom2")["a"],
    "two parts": lambda: joint_studies.panel_model(later="catch", family="delta_gamma")["a"],
    "coupled parts": lambda: joint_studies.panel_model(
        later="catch",
        family=gv.families.delta_gamma(link="poisson"),
        terms="logistic(x) + space(1, share='s')",
    )["b"],
    "gaussian threshold": lambda: _with_thresholds("y ~ breakpt(w) + space(1 + x)", "gaussian"),
    "two thresholds": lambda: _with_thresholds(
        "cases ~ offset(log(pop)) + breakpt(w) + logistic(x) + space(1)", "poisson"
    ),
}


def _differences(name, method, approximation, step):
    model = Whole.around(MODELS[name]().design.latent)[0].model
    with threads.using(1), np.errstate(all="ignore"):
        system, rng = System(model, method), np.random.default_rng(1)
        theta = np.r_[model.initial_theta(), np.zeros(system.n_outer)]
        theta[system.free] += rng.uniform(0.1, 0.5, len(system.free))

        def at(theta):
            return approximation(evaluate(system, theta, [np.zeros(system.size)], 1e-11))

        moves = step * np.eye(len(theta))[system.free]
        found = [(at(theta + move).value - at(theta - move).value) / (2 * step) for move in moves]
        return at(theta).gradient()[system.free], np.array(found)


@pytest.mark.parametrize("method", ["bayes", "ml"])
@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_is_exact(name, method):
    np.testing.assert_allclose(*_differences(name, method, lambda point: point, 1e-5), rtol=1e-5, atol=1e-4)


def test_the_gradient_under_expectation_propagation(monkeypatch):
    monkeypatch.setattr(expectation_propagation, "_TOLERANCE", 1e-6)
    found = _differences("two parts", "bayes", expectation_propagation.Propagated.refining, 1e-4)
    np.testing.assert_allclose(*found, rtol=1e-3, atol=2e-3)


def test_maximum_likelihood_with_loadings_is_that_of_dense_algebra():
    tables = grouped_tables()
    both = grouped_model(tables).fit("ml", threads=1)
    table = both.hyper()
    assert list(table.parameter) == ["sd", "sd", "sd", "sd", "loading", "loading"]
    values = table.estimate.to_numpy()

    def dense(values):
        return DenseGroups(tables, values[[0, 3]], values[1:3], values[4:])

    steps = 1e-4 * np.eye(6)
    assert both.loglik == pytest.approx(dense(values).log_likelihood(), abs=1e-6)
    assert max(dense(values + side * h).log_likelihood() for h in steps for side in (10, -10)) < both.loglik
    assert both["b"].df == 10

    # The delta method: the uncertainty of the hyperparameters, through x and through the loadings.
    def curvature(h, k):
        corners = [a * b * dense(values + a * h + b * k).log_likelihood() for a in (1, -1) for b in (1, -1)]
        return -sum(corners) / 4e-8

    def predicted(values):
        return dense(values).matrix(1, NEW) @ dense(values).mean

    hypers = np.linalg.inv([[curvature(h, k) for h in steps] for k in steps])
    slopes = np.array([(predicted(values + h) - predicted(values - h)) / 2e-4 for h in steps])
    rows = dense(values).matrix(1, NEW)
    covariance = rows @ dense(values).covariance @ rows.T + slopes.T @ hypers @ slopes
    found = both["b"].predict(NEW)
    np.testing.assert_allclose(table.sd, np.sqrt(np.diag(hypers)), rtol=0.02)
    np.testing.assert_allclose(found.estimate, predicted(values), atol=1e-4)
    np.testing.assert_allclose(found.sd, np.sqrt(np.diag(covariance)), rtol=0.01)
    matrix = both["b"].design.rows(NEW).matrices[0]
    np.testing.assert_allclose(both["b"].posterior.covariance(matrix), covariance, rtol=0.02, atol=2e-3)
    np.testing.assert_allclose(both["b"].draws(8000, new=NEW).std(), found.sd, rtol=0.04)


def test_reml_maximises_the_restricted_likelihood():
    tables = grouped_tables()
    values = grouped_model(tables).fit("reml", threads=1).hyper().estimate.to_numpy()
    moved = values + np.vstack([np.zeros(6), 2e-3 * np.eye(6), -2e-3 * np.eye(6)])
    found = [DenseGroups(tables, v[[0, 3]], v[1:3], v[4:]).log_likelihood(restricted=True) for v in moved]
    assert np.argmax(found) == 0


@pytest.mark.parametrize(("method", "tolerance"), [("bayes", 0.04), ("mcmc", 0.09)])
def test_the_posterior_is_integrated_over_the_loading(method, tolerance):
    tables, grid = grouped_tables(), np.linspace(-1.6, 0.4, 200)
    both = grouped_model(tables, held=True).fit(method, threads=1, chains=2 if method == "mcmc" else None)
    each = [DenseGroups(tables, [0.7, 0.7], [1, 0.5], [np.sinh(t), -0.8]) for t in grid]
    weights = np.exp(
        [dense.log_likelihood(restricted=True) for dense in each] + stats.norm(0, 1.5).logpdf(grid)
    )
    weights /= weights.sum()

    def agrees(estimate, sd, matrix):
        means = np.array([matrix(dense) @ dense.mean for dense in each])
        own = np.array([np.diag(matrix(dense) @ dense.covariance @ matrix(dense).T) for dense in each])
        exact = np.sqrt(weights @ (own + (means - weights @ means) ** 2))
        assert np.abs((estimate - weights @ means) / exact).max() < tolerance
        np.testing.assert_allclose(sd, exact, rtol=tolerance)

    loading, mean = both.loadings().iloc[0], weights @ np.sinh(grid)
    assert loading.estimate == pytest.approx(mean, abs=0.1 * loading.sd)
    assert loading.sd == pytest.approx(np.sqrt(weights @ (np.sinh(grid) - mean) ** 2), rel=0.1)
    found = both["b"].predict(NEW)
    agrees(found.estimate, found.sd, lambda dense: dense.matrix(1, NEW))
    pd.testing.assert_frame_equal(both["b"].predict(), both["b"].predict(tables[1]), rtol=1e-6)
    matrix = both["b"].design.rows(NEW).matrices[0]
    np.testing.assert_allclose(np.sqrt(np.diag(both["b"].posterior.covariance(matrix))), found.sd, rtol=1e-5)

    def baselines(dense):
        at_means = (NEW.assign(x=table.x.mean()) for table in tables)
        return np.subtract(*(dense.matrix(k, table) for k, table in enumerate(at_means)))

    contrast = both.contrast("Intercept", "a", "b", at={"g": NEW.g.tolist()})
    agrees(contrast.estimate, contrast.sd, baselines)
    drawn = both.draws(4000, coef="Intercept", at={"g": NEW.g.tolist()})
    np.testing.assert_allclose((drawn["a"] - drawn["b"]).std(), contrast.sd, rtol=0.05)


def test_the_nested_approximation_agrees_with_the_sampler_for_counts():
    model = joint_studies.panel_model(terms="space(0 + x, share='s')")
    nested, sampled = model.fit(threads=1), model.fit("mcmc", chains=2, draws=1500, threads=1)
    ours, theirs = nested["b"].coef("x"), sampled["b"].coef("x")
    assert np.abs((ours.estimate - theirs.estimate) / theirs.sd).max() < 0.2
    np.testing.assert_allclose(ours.sd, theirs.sd, rtol=0.15)
    # A far tail decides the loading's sd, which the sampler puts at 0.32 to 0.47 by its seed. Its interval is steady.
    ours, theirs = (both.loadings()[["estimate", "lower", "upper"]] for both in (nested, sampled))
    np.testing.assert_allclose(ours, theirs, rtol=0.1)
    assert nested.criteria().waic == pytest.approx(sampled.criteria().waic, abs=2)


def test_outcomes_that_share_nothing_are_their_own_fits():
    panel, catches = joint_studies.panel_tables()
    counts = panel.assign(cases=panel.cases * (panel.kind != "b"), w=1 + np.arange(len(panel)) % 3)
    models = {
        "gaussian": gv.Model(
            {"mean": "I(1000 * y) ~ (1 | area)", "dispersion": "~ kind"},
            panel,
            priors={"mean: Intercept": 900},
        ),
        "separated": gv.Model("cases ~ kind + (1 | area)", counts, family="poisson", weights="w"),
        "delta": gv.Model("catch ~ x", catches, family=gv.families.delta_gamma(link="poisson")),
    }
    both, alone = (
        gv.joint(models).fit("ml", threads=1),
        {n: m.fit("ml", threads=1) for n, m in models.items()},
    )
    assert both.loglik == pytest.approx(sum(fit.loglik for fit in alone.values()), abs=1e-3)
    for name, fit in alone.items():
        for column in ("estimate", "upper"):
            np.testing.assert_allclose(both[name].fixed()[column], fit.fixed()[column], rtol=0.01, atol=0.01)
        assert both[name].criteria().log_score == pytest.approx(fit.criteria().log_score, rel=1e-3)


def test_the_criteria_of_an_outcome_with_a_dispersion_formula_are_its_own():
    panel = studies.panel()
    model = gv.Model({"mean": "y ~ x + (1 | area)", "dispersion": "~ kind"}, panel)
    both = gv.joint(a=gv.Model("cases ~ x", panel, family="poisson"), b=model).fit(threads=1)
    pd.testing.assert_series_equal(both["b"].criteria(), model.fit(threads=1).criteria(), rtol=5e-3)


def test_a_loading_whose_sign_the_first_outcome_cannot_tell_is_reported():
    tables = grouped_tables(loading=3)
    tables[0]["y"] = np.tile([1.0, -1.0], len(tables[0]) // 2)
    models = (gv.Model("y ~ (1 | g, share='level')", table) for table in tables)
    both = gv.joint(dict(zip("ab", models, strict=True))).fit(threads=1)
    [problem] = (p for p in both["b"].posterior.diagnostics.problems if p.kind == "two peaks")
    assert "either sign" in problem
    # The field is still found for the outcome that shows it.
    means = tables[1].groupby("g").y.mean()
    assert np.corrcoef(both["b"].coef("Intercept").estimate[means.index], means)[0, 1] > 0.95
