"""The criteria against dense integration, refits without each row, and the sampler."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import logsumexp
from support.cases import InlaCase
from support.fields import FIELDS
from support.latent import small_model

from geovary import families
from geovary.families.family import Response
from geovary.fields.composite.combine import scaled
from geovary.fields.iid import iid
from geovary.inference.methods import infer
from geovary.inference.model import LatentModel
from geovary.inference.settings import Settings
from geovary.parameters.priors import sd_hyper
from geovary.results.criteria.pointwise_densities import criteria, pointwise


def own_effects(family, sd, level, rows=25):
    """Each row has predictors to itself, so every criterion is an integral over their prior."""
    rng, parts = np.random.default_rng(0), len(family.parts)
    hypers = family.hypers(Response(np.array([0.2, 0.7])))
    theta = np.array([h.scale.internal(h.fixed) for h in hypers])
    response = Response(
        family.sample(rng, rng.normal(level, sd, (parts, rows)), theta, Response(np.zeros(rows)))
    )
    matrices = tuple(sparse.eye_array(rows, parts * rows, k=p * rows, format="csr") for p in range(parts))
    field = scaled(iid(parts * rows), sd_hyper("f", fixed=sd))
    return LatentModel(
        family, hypers, response, matrices, np.full((parts, rows), level), np.zeros(0), (field,)
    )


@pytest.mark.parametrize(
    ("family", "sd", "level"),
    [
        (families.gaussian(sd=0.1), 2.0, 0.0),
        (families.lognormal(sd=0.8), 0.5, 1.0),
        (families.poisson(), 0.2, 1.0),
        (families.poisson(), 0.7, 0.0),
        (families.poisson(), 1.0, 6.0),
        (families.poisson(), 2.5, -1.0),
        (families.binomial(), 3.0, -1.0),
        (families.tweedie(phi=3, power=1.5), 1.5, 1.0),
        (families.student(sd=1, df=4), 0.5, 0.0),
        (families.delta_gamma(link="poisson", phi=2), 0.7, 0.0),
        (families.zi_poisson(), 0.5, 0.5),
    ],
    ids=str,
)
def test_rows_that_rule_their_own_predictor_are_integrated_exactly(family, sd, level):
    model, parts = own_effects(family, sd, level), len(family.parts)
    posterior = infer(model)
    z = np.linspace(-7, 7, 6001 if parts == 1 else 101)
    grid = np.reshape(np.meshgrid(*[z] * parts), (parts, -1, 1))
    prior = (stats.norm.logpdf(grid) + np.log(z[1] - z[0])).sum(axis=0)
    density = family.likelihood(model.response, posterior.theta[:-1]).log_density(
        level + sd * grid + np.zeros(25)
    )
    loo = logsumexp(prior + density, axis=0)
    weights = np.exp(prior + density - loo)
    mean = (weights * density).sum(axis=0)

    rows = pointwise(posterior)
    np.testing.assert_allclose(rows.loo, loo, atol=0.005)
    np.testing.assert_allclose(rows.log_density, logsumexp(prior + 2 * density, axis=0) - loo, atol=0.005)
    np.testing.assert_allclose(rows.mean_log_density, mean, atol=0.005)
    np.testing.assert_allclose(
        rows.variance, (weights * (density - mean) ** 2).sum(axis=0), atol=0.005, rtol=0.02
    )
    np.testing.assert_allclose(rows.loo_mean, level, atol=0.005)
    np.testing.assert_allclose(rows.loo_variance, sd**2, rtol=0.005)


def without(model, row):
    kept = np.delete(np.arange(len(model.response.values)), row)
    matrices = tuple(matrix[kept] for matrix in model.matrices)
    return replace(model, response=model.response.take(kept), matrices=matrices, offset=model.offset[:, kept])


@pytest.mark.parametrize("family", ["gaussian", "nbinom2", "binomial", "delta_lognormal"])
def test_leaving_one_out_matches_refitting_without_it(family):
    model = small_model(family, [FIELDS["besag"]], rows=80)
    rows = pointwise(infer(model))
    for row in [*np.argsort(rows.loo)[:2], 0, 1, 2]:
        [moments] = infer(without(model, row)).moments(
            [m[[row]] for m in model.matrices], model.offset[:, [row]]
        )
        eta, weights = moments.nodes(15)
        thetas = moments.thetas.T[: len(model.family_hypers), :, None, None]
        density = model.family.likelihood(model.response.take([row]), thetas).log_density(eta)
        assert rows.loo[row] == pytest.approx(logsumexp(density[..., 0], b=weights), rel=0.02, abs=0.01)
        assert rows.loo_mean[0, row] == pytest.approx(moments.mean[0], abs=0.1 * moments.sd[0])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_sampler_and_the_approximation_give_the_same_criteria(family):
    posterior = infer(
        small_model(family, [FIELDS["bym2"]]), "mcmc", Settings(threads=1, chains=2, draws=4000)
    )
    sampled, nested = criteria(posterior), criteria(posterior.approximation)
    assert sampled == pytest.approx(nested, abs=0.8)
    assert sampled["log_score"] == pytest.approx(nested["log_score"], abs=0.004)


def test_draws_that_cannot_leave_a_row_out_still_score_it():
    model = own_effects(families.gaussian(sd=0.1), 2.0, 0.0)
    exact = stats.norm.logpdf(model.response.values, 0, np.hypot(2, 0.1))
    np.testing.assert_allclose(pointwise(infer(model, "mcmc", Settings(threads=1))).loo, exact, atol=0.05)


@pytest.mark.parametrize("method", ["bayes", "ml", "reml"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_row_with_a_fixed_effect_of_its_own_has_a_finite_score(method, family):
    model = small_model(family, [])
    row = model.response.values.argmax()
    matrix = sparse.hstack([model.matrices[0], sparse.csr_array(np.eye(120)[:, [row]])], "csr")
    found = criteria(infer(replace(model, matrices=(matrix,), fixed_precision=np.zeros(3)), method))
    assert np.isfinite(list(found.values())).all()
    assert found["log_score"] < criteria(infer(model, method))["log_score"] + 0.15


def test_maximum_likelihood_charges_for_its_fixed_effects():
    model = small_model("gaussian", [])
    x, y = model.matrices[0].toarray(), model.response.values - model.offset[0]
    hat, posterior = x @ np.linalg.pinv(x), infer(model, "ml")
    rest = 1 - np.diag(hat)
    exact = stats.norm.logpdf((y - hat @ y) / rest, 0, np.exp(posterior.theta[0]) / np.sqrt(rest))
    np.testing.assert_allclose(pointwise(posterior).loo, exact, atol=1e-6)
    assert criteria(posterior)["p_dic"] == pytest.approx(2)


@pytest.mark.parametrize(
    "name",
    [
        "simulated/panel/stvc_poisson",
        "simulated/panel/stvc_binomial",
        "inla/scotland_bym2",
        "inla/germany_bym_rw2",
    ],
)
def test_the_criteria_are_near_inlas(name, request):
    """R-INLA's leave-one-out score lets each row inform the hyperparameters, so it is a little too good."""
    case = InlaCase.of(request, name)
    ours, theirs = criteria(case.model().fit(threads=1).posterior), case.expected["criteria"]
    assert (ours["dic"], ours["waic"]) == pytest.approx((theirs["dic"], theirs["waic"]), abs=3)
    assert 0 < ours["log_score"] - theirs["log_score_loo"] < 0.02
