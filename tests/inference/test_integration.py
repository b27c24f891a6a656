"""For Gaussian data the Laplace objective is exact, so sampling theta gives the true posterior."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, stats
from support.cases import BstvcCase

import geovary as gv
from geovary.inference.optimise.objective import Objective
from geovary.results.estimates.local_coefficients import local_coefficient
from geovary.sparse import Gram, threads

PANEL = Path(__file__).parents[1] / "data/simulated/panel"
TAILS = json.loads(Path(__file__).with_name("sampled_tails.json").read_text())


def exact_moments(fit, matrix, count):
    """Importance sampling of the square roots of the sds, whose tails are short, from an adapted t distribution."""
    system, rng = fit.posterior.system, np.random.default_rng(0)
    objective, gram = Objective(system), Gram(matrix, system.analysis)
    assert gram.covered.all()
    roots = np.exp(fit.posterior.hyper_draws(4000, rng) / 2)
    weights = np.full(len(roots), 1 / len(roots))
    for size in count // 3, count:
        proposal = stats.multivariate_t(weights @ roots, np.cov(roots.T, aweights=weights), df=8, seed=rng)
        roots = proposal.rvs(size)
        roots = roots[(roots > 0).all(axis=1)]
        thetas = 2 * np.log(roots)
        logs, (means, variances) = np.full(len(roots), -np.inf), np.zeros((2, len(roots), matrix.shape[0]))
        for i, theta in enumerate(thetas):
            if trial := objective(theta, [np.zeros(system.size)], 1e-6):
                logs[i], means[i] = -trial.value, matrix @ trial.point.mode.x
                variances[i] = gram.quadratic(trial.point.inverse)
        logs -= proposal.logpdf(roots) + np.log(roots).sum(axis=1)
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
    assert 1 / np.sum(weights**2) > 300
    mean = weights @ means
    return mean, np.sqrt(weights @ (variances + (means - mean) ** 2))


def stvc(response, covariates, data, edges, key, time):
    inside = " + ".join(covariates)
    formula = f'{response} ~ space(1 + {inside}, model="besag") + time(1 + {inside})'
    return gv.fit(formula, data, space=gv.Areas.from_edges(edges, id=key), time=time)


def assert_near_the_truth(fit, count, name, most=0.036):
    covariates = [name for name in fit.coefficients if name != "Intercept"]
    matrix = sparse.vstack([local_coefficient(fit, name).matrix for name in covariates], format="csr")
    ours = pd.concat([fit.coef(name) for name in covariates])
    with threads.using(1):  # on matrices this small, BLAS's own threads only wait for one another
        mean, sd = exact_moments(fit, matrix, count)
    assert np.abs((ours.estimate - mean) / sd).max() < 0.15
    np.testing.assert_allclose(ours.sd, sd, rtol=0.1)

    # Each end of a hyperparameter's 95% interval should cut off 2.5%. A long run of the sampler tells that to 0.2%.
    _, _, lower, upper = fit.posterior.hyper_summary(0.95).T
    quantile = dict(zip(TAILS["probabilities"], np.array(TAILS[name]), strict=True))
    assert (quantile[0.018] < lower).all() and (lower < quantile[most]).all()
    assert (quantile[0.964] < upper).all() and (upper < quantile[0.982]).all()


def test_integrating_the_simulated_panel():
    data, edges = pd.read_csv(PANEL / "panel.csv"), pd.read_csv(PANEL / "edges.csv")
    assert_near_the_truth(stvc("y_gaussian", ["x1", "x2"], data, edges, "area", "period"), 1800, "panel")


def test_integrating_florida(shared):
    data, edges = (
        pd.read_csv(shared / "data/florida/panel.csv"),
        pd.read_csv(shared / "data/florida/edges.csv"),
    )
    assert_near_the_truth(
        stvc("log1p(HR)", ["DNL", "UE", "FP", "BLK", "GI"], data, edges, "FIPS", "Year"), 4500, "florida"
    )


def test_integrating_slopes_whose_variations_can_stand_in_for_one_another(shared):
    # An sd that can vanish while another takes its place has a longer lower tail than its margin's walk finds.
    assert_near_the_truth(
        BstvcCase("inla/bsvc_florida_continuous", shared).model().fit(), 3000, "bsvc", most=0.055
    )
