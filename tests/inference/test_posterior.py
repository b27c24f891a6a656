import pickle
import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats
from support.fields import FIELDS, lattice
from support.latent import Dense, small_model

from geovary.fields.composite.combine import scaled
from geovary.fields.spatial.besag import besag
from geovary.fields.spatial.graph import Graph
from geovary.inference.laplace import skewness
from geovary.inference.laplace.system import System
from geovary.inference.methods import infer, restore
from geovary.inference.moments import Moments
from geovary.inference.settings import Settings
from geovary.parameters.priors import sd_hyper
from geovary.sparse import threads
from geovary.weighted import slice_means

TERMS = [FIELDS[name] for name in ("besag_pieces", "rw1", "iid")]


def big_map():
    return scaled(besag(Graph(lattice(25, 25))), sd_hyper("map"))


def one(posterior, *matrices, **options):
    (moments,) = posterior.moments(matrices, **options)
    return moments


@pytest.mark.parametrize(("count", "entries"), [(5, 2), (4000, 2), (5, 600)], ids=["few", "many", "long"])
def test_variances_equal_dense_algebra_by_every_route(count, entries):
    model = small_model("poisson", [big_map, FIELDS["rw1"]], rows=500)
    posterior = infer(model, "bayes", Settings(integrate=False))
    rng = np.random.default_rng(0)
    asked = sparse.random_array((count, model.size), density=entries / model.size, format="csr", rng=rng)
    if count > 1000:
        asked = sparse.vstack(
            [sparse.eye_array(model.size, k=0) - sparse.eye_array(model.size, k=2)] * 20, "csr"
        )
    asked = sparse.vstack([asked, model.matrices[0][:5]], format="csr")
    covariance = Dense(model, posterior.theta).covariance
    for _ in range(2):  # the second time, from whatever the first has kept
        np.testing.assert_allclose(
            one(posterior, asked).sd ** 2, (asked @ covariance * asked.toarray()).sum(1), 1e-5
        )
    np.testing.assert_allclose(
        posterior.covariance(asked[:9]), asked[:9] @ covariance @ asked[:9].T, 1e-4, 1e-8
    )


@pytest.mark.parametrize("method", ["bayes", "ml", "reml"])
def test_draws_moments_and_covariance_agree(method):
    model = small_model("nbinom2", TERMS, rows=300)
    posterior, everything = infer(model, method), sparse.eye_array(model.size, format="csr")
    moments, covariance = one(posterior, everything), posterior.covariance(everything)
    np.testing.assert_allclose(np.diag(covariance), moments.sd**2, rtol=1e-7)
    x = np.vstack([x for x, _ in posterior.draws(40_000, np.random.default_rng(0))])
    assert np.abs((x.mean(0) - moments.mean) / moments.sd).max() < 0.025
    assert np.abs((np.cov(x.T) - covariance) / np.outer(moments.sd, moments.sd)).max() < 0.05
    for field, place in zip(model.fields, model.slices, strict=True):
        np.testing.assert_allclose(field.constraints @ x[:, place].T, 0, atol=1e-9)


@pytest.mark.parametrize("method", ["bayes", "ml", "reml"])
def test_a_restored_or_pickled_posterior_is_the_same(method):
    model = small_model("zi_poisson", [FIELDS["iid"]], rows=300)
    posterior = infer(model, method)
    rows = [matrix[:7] for matrix in model.matrices]
    for again in restore(model, method, posterior.state()), pickle.loads(pickle.dumps(posterior)):
        np.testing.assert_allclose(
            one(again, *rows).covariances, one(posterior, *rows).covariances, rtol=1e-9
        )
        np.testing.assert_allclose(again.estimate, posterior.estimate, atol=1e-10)
        np.testing.assert_allclose(again.hyper_summary(0.9), posterior.hyper_summary(0.9), rtol=1e-6)
        assert again.diagnostics == posterior.diagnostics


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_the_number_of_threads_changes_no_bit(method):
    model = small_model("poisson", [big_map], rows=25000)
    meeting = threading.Barrier(2, timeout=30)
    with threads.using(2):
        assert sorted(System(model).each(lambda _: meeting.wait(), "ab")) == [0, 1], (
            "large enough for threads"
        )
    alone, together = (infer(model, method, Settings(threads=count)) for count in (1, 2))
    assert np.array_equal(alone.estimate, together.estimate)
    assert np.array_equal(alone.hyper_summary(0.95), together.hyper_summary(0.95))


def test_effective_degrees_of_freedom_equal_dense_algebra():
    model = small_model("gaussian", TERMS)
    posterior = infer(model, "reml")
    dense, rows = Dense(model, posterior.theta, flat=True), model.matrices[0].toarray()
    shares = np.diag(dense.covariance @ rows.T @ rows) * np.exp(-2 * posterior.theta[0])
    expected = [shares[place].sum() for place in (slice(model.n_fixed), *model.slices)]
    np.testing.assert_allclose(posterior.effective_df(), expected, atol=1e-5)


def test_a_model_without_fields_is_least_squares():
    model = small_model("gaussian", [FIELDS["iid"]])
    model = replace(model, fields=(), matrices=(model.matrices[0][:, :2],))
    rows, target = model.matrices[0].toarray(), model.response.values - model.offset[0]
    slopes, (squares,), *_ = np.linalg.lstsq(rows, target)
    for method, df in ("ml", len(target)), ("reml", len(target) - 2):
        posterior = infer(model, method)
        np.testing.assert_allclose(posterior.estimate, slopes, atol=1e-5)
        np.testing.assert_allclose(
            posterior.covariance(np.eye(2)), np.linalg.inv(rows.T @ rows) * squares / df, 2e-3
        )


def test_the_mean_and_tails_of_a_rare_rate_follow_its_exact_posterior():
    model = small_model("poisson", [FIELDS["iid"]], rows=8)
    model = replace(model, fields=(), matrices=(model.matrices[0][:, :1],), fixed_precision=np.zeros(1))
    exact = stats.loggamma(model.response.values.sum(), loc=-np.log(np.exp(model.offset).sum()))
    moments = one(infer(model), sparse.eye_array(1, format="csr"), skew=True)
    assert exact.stats("s") < -0.25
    assert moments.mean[0] == pytest.approx(exact.mean(), abs=0.01 * exact.std())
    for p in 0.025, 0.975:
        normal = stats.norm.ppf(p, moments.mean[0], moments.sd[0])
        assert abs(moments.quantile(p)[0] - exact.ppf(p)) < min(
            0.1 * exact.std(), abs(normal - exact.ppf(p)) / 2
        )


def test_a_large_model_takes_its_skewness_from_nearby_rows(monkeypatch):
    model = small_model("poisson", [big_map], rows=2000)
    posterior = infer(model, "bayes", Settings(start=np.zeros(1), integrate=False))
    exact = one(posterior, model.matrices[0][:200], skew=True).skewness
    monkeypatch.setattr(skewness, "_SMALL", 0)
    nearby = one(posterior, model.matrices[0][:200], skew=True).skewness
    assert np.corrcoef(exact, nearby)[0, 1] > 0.7
    assert np.abs(nearby - exact).mean() < np.abs(exact).mean()


@pytest.mark.parametrize("skew", [0.0, -0.6, 0.4])
def test_quantiles_tails_and_quadrature_of_a_mixture_agree(skew):
    rng, weights = np.random.default_rng(0), np.array([0.2, 0.5, 0.3])
    means, variances = rng.normal(size=(3, 1, 50)), rng.lognormal(size=(3, 1, 1, 50))
    moments = Moments(slice(50), weights, np.zeros((3, 0)), means, variances, means, np.full(50, skew))
    for p in 0.001, 0.025, 0.5, 0.975:
        np.testing.assert_allclose(moments.exceedance(moments.quantile(p)), 1 - p, atol=2e-6)
    (values,), shares = moments.nodes(15)
    np.testing.assert_allclose(np.einsum("km,kmn->n", shares, (values - moments.mean) ** 2), moments.sd**2)
    standard = (values[0] - means[0]) / np.sqrt(variances[0, 0])
    np.testing.assert_allclose(shares[0] @ standard**3 / 0.2, skew, atol=1e-8)
    if not skew:
        expected = weights @ stats.norm.sf(0.3, means[:, 0], np.sqrt(variances[:, 0, 0]))
        np.testing.assert_allclose(moments.exceedance(0.3), expected)


def test_slices_of_equal_weight_share_a_value_that_lies_across_them():
    means = slice_means(np.array([4.0, 0.0, 2.0]), 4, np.array([1.0, 3.0, 4.0]))
    np.testing.assert_allclose(means, [0, 1, 2, 3])


def test_pooling_more_values_of_theta_tends_to_the_average_variance():
    model = small_model("poisson", [FIELDS["iid"]], rows=25)
    posterior, rows = (
        infer(model, "bayes", Settings()),
        sparse.eye_array(model.size, format="csr")[model.n_fixed :],
    )
    # Pooling holds the likelihood's curvature at the centre, so only the prior of the effects changes.
    precision = np.linalg.inv(posterior.conditional().covariance(np.eye(model.size)))
    effects = np.diag(np.arange(model.size) >= model.n_fixed)
    changes = np.exp(-2 * one(posterior, rows).thetas[:, 0]) - np.exp(-2 * posterior.central.theta[0])
    wanted = posterior.weights @ [rows @ np.diag(np.linalg.inv(precision + c * effects)) for c in changes]
    one_value, few, many = (
        np.abs(one(posterior.pooled(count), rows).sd ** 2 / wanted - 1).max() for count in (1, 4, 64)
    )
    assert many < 0.02 and many < few < one_value
