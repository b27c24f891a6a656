"""Families defined outside the package, each as one class, against SciPy and simulation."""

from dataclasses import dataclass
from functools import cache

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import optimize, stats
from scipy.special import expit, gammaln, ndtr
from support.public_calls import calls, require_finite
from support.random_models import Case

import geovary as gv
from geovary.families import Family, Predictor, Response, Support
from geovary.families.distributions.student import Student


class LocationScale(Family):
    name = "location_scale"
    support = Support.REAL
    predictors = Predictor("mean", "identity", "mean"), Predictor("sd", "log", "noise")

    def log_density(self, response, eta, theta):
        return -0.5 * ((response.values - eta[0]) * np.exp(-eta[1])) ** 2 - eta[1] - 0.5 * np.log(2 * np.pi)

    def start(self, response):
        y = response.values
        return np.array([y, np.full(len(y), np.log(y.std()))])

    def variance(self, eta, theta, rows):
        return np.exp(2 * eta[1])

    def cdf(self, values, eta, theta, rows):
        below = ndtr((values - eta[0]) * np.exp(-eta[1]))
        return below, below

    def sample(self, rng, eta, theta, rows):
        return rng.normal(eta[0], np.exp(eta[1]))


class Inflated(Family):
    """Negative binomial counts with extra zeros. The likelihood couples every pair of its predictors."""

    name = "inflated"
    support = Support.COUNTS
    predictors = (
        Predictor("count", "log", "mean"),
        Predictor("size", "log", "noise"),
        Predictor("zero", "logit", "zero", least_precision=0.16),
    )

    def log_density(self, response, eta, theta):
        y, size, total = response.values, np.exp(eta[1]), np.logaddexp(eta[0], eta[1])
        count = (
            gammaln(y + size)
            - gammaln(size)
            - gammaln(y + 1)
            + size * (eta[1] - total)
            + y * (eta[0] - total)
        )
        return np.where(y == 0, np.logaddexp(eta[2], count), count) - np.logaddexp(0, eta[2])

    def start(self, response):
        y = response.values
        return np.array([np.log(np.where(y > 0, y, y.mean())), np.ones(len(y)), -np.ones(len(y))])

    def variance(self, eta, theta, rows):
        return self.mean(eta, theta) * (1 + np.exp(eta[0]) * (np.exp(-eta[1]) + expit(eta[2])))

    def cdf(self, values, eta, theta, rows):
        law, zero = stats.nbinom(np.exp(eta[1]), expit(eta[1] - eta[0])), expit(eta[2])
        return tuple(zero * (k >= 0) + (1 - zero) * law.cdf(k) for k in (np.ceil(values) - 1, values))

    def sample(self, rng, eta, theta, rows):
        counts = rng.negative_binomial(np.exp(eta[1]), expit(eta[1] - eta[0]))
        return 1.0 * counts * (rng.random(counts.shape) > expit(eta[2]))


class Hurdle(Family):
    """Zero or lognormal. All three predictors enter the mean, the last in a way of its own."""

    name = "hurdle"
    support = Support.NON_NEGATIVE
    predictors = (
        Predictor("median", "log", "mean"),
        Predictor("sd", "log", "other"),
        Predictor("presence", "logit", "presence"),
    )

    def log_density(self, response, eta, theta):
        y = response.values
        logs = np.log(np.where(y > 0, y, 1))
        size = -0.5 * ((logs - eta[0]) * np.exp(-eta[1])) ** 2 - eta[1] - logs - 0.5 * np.log(2 * np.pi)
        return np.where(y > 0, eta[2] + size, 0) - np.logaddexp(0, eta[2])

    def start(self, response):
        y = response.values
        return np.array([np.log(np.where(y > 0, y, y.mean())), np.zeros(len(y)), np.where(y > 0, 1.0, -1.0)])

    def mean(self, eta, theta):
        return expit(eta[2]) * np.exp(eta[0] + np.exp(2 * eta[1]) / 2)

    def variance(self, eta, theta, rows):
        return self.mean(eta, theta) ** 2 * (np.exp(np.exp(2 * eta[1])) / expit(eta[2]) - 1)

    def cdf(self, values, eta, theta, rows):
        above = expit(eta[2]) * stats.lognorm.sf(values, np.exp(eta[1]), scale=np.exp(eta[0]))
        return (values > 0) * (1 - above), (values >= 0) * (1 - above)

    def sample(self, rng, eta, theta, rows):
        return rng.lognormal(eta[0], np.exp(eta[1])) * (rng.random(eta[0].shape) < expit(eta[2]))


def scipy_density(family, y, eta):
    if family is LocationScale:
        return stats.norm.logpdf(y, eta[0], np.exp(eta[1]))
    chance = expit(eta[2])
    if family is Inflated:
        size = np.exp(eta[1])
        return np.log(
            chance * (y == 0) + (1 - chance) * stats.nbinom.pmf(y, size, size / (size + np.exp(eta[0])))
        )
    return np.log(
        np.where(y > 0, chance * stats.lognorm.pdf(y, np.exp(eta[1]), scale=np.exp(eta[0])), 1 - chance)
    )


MEANS = {
    LocationScale: lambda eta: eta[0],
    Inflated: lambda eta: np.exp(eta[0]) * (1 - expit(eta[2])),
    Hurdle: lambda eta: stats.lognorm.mean(np.exp(eta[1]), scale=np.exp(eta[0])) * expit(eta[2]),
}
# Each predictor's intercept and slope. The first mean is far below where exp underflows.
TRUTH = {
    LocationScale: [[-900.0, 2.0], [0.2, 0.4]],
    Inflated: [[2.0, 0.4], [1.5, 0.3], [-1.0, 0.5]],
    Hurdle: [[1.0, 0.5], [-0.5, 0.2], [0.8, -0.5]],
}
NEW = pd.DataFrame({"x": [-1.5, 0.0, 1.2]})
every_family = pytest.mark.parametrize("family", TRUTH, ids=lambda family: family.name)


def predictors_at(coefficients, x):
    """eta, (P, ..., n), from intercepts and slopes in turn along the first axis."""
    return coefficients[0::2, ..., None] + coefficients[1::2, ..., None] * np.asarray(x)


def simulated(family, n=600):
    rng = np.random.default_rng(4)
    table = pd.DataFrame({"x": rng.normal(size=n), "area": np.arange(n) % 12})
    table["x"] -= table.x.mean()  # The reported intercept is at the mean of x.
    eta = predictors_at(np.ravel(TRUTH[family]), table.x)
    eta[0] += 0.3 * np.sin(table.area.to_numpy() / 2)
    return table.assign(y=family().sample(rng, eta, np.zeros(0), None))


def fit_lines(family, method, **options):
    formulas = ["y ~ x", *["~ x"] * (len(family.predictors) - 1)]
    return gv.fit(formulas, simulated(family), family=family, method=method, threads=1, **options)


@every_family
def test_maximum_likelihood_agrees_with_scipy(family):
    table, fit = simulated(family), fit_lines(family, "ml")

    def depth(b):
        return -scipy_density(family, table.y.to_numpy(), predictors_at(b, table.x)).sum()

    best = optimize.minimize(depth, np.ravel(TRUTH[family]), method="BFGS", jac="3-point").x
    steps = 1e-3 * np.eye(len(best))
    hessian = [
        [depth(best + a + b) - depth(best + a - b) - depth(best - a + b) + depth(best - a - b) for a in steps]
        for b in steps
    ]
    covariance = np.linalg.inv(np.array(hessian) / 4e-6)
    np.testing.assert_allclose(fit.fixed().estimate, best, atol=2e-3)
    np.testing.assert_allclose(fit.fixed().sd, np.sqrt(np.diag(covariance)), rtol=0.01)
    assert fit.loglik == pytest.approx(-depth(best), abs=1e-3)

    def mean(b):
        return MEANS[family](predictors_at(b, NEW.x))

    slopes = np.array([mean(best + step) - mean(best - step) for step in steps]) / 2e-3
    predicted = fit.predict(NEW)
    np.testing.assert_allclose(predicted.estimate, mean(best), atol=5e-3)
    np.testing.assert_allclose(predicted.sd, np.sqrt(np.diag(slopes.T @ covariance @ slopes)), rtol=0.01)


@every_family
def test_predictions_agree_with_simulation_from_the_posterior(family):
    fit = fit_lines(family, "bayes")
    eta = predictors_at(fit.draws(100_000).to_numpy().T, NEW.x)
    means, outcomes = MEANS[family](eta), family().sample(np.random.default_rng(0), eta, np.zeros(0), None)
    last = family.predictors[-1]
    for options, values in (
        ({}, means),
        ({"scale": "link"}, means if family is LocationScale else np.log(means)),
        ({"part": last.name}, np.exp(eta[-1]) if last.link == "log" else expit(eta[-1])),
        ({"interval": "observation"}, outcomes),
    ):
        ours, sd = fit.predict(NEW, **options), values.std(axis=0)
        np.testing.assert_allclose(ours.sd, sd, rtol=0.03)
        assert np.abs((ours.estimate - values.mean(axis=0)) / sd).max() < 0.02
        for name, level in {"lower": 0.025, "median": 0.5, "upper": 0.975}.items():
            error = 4 * np.sqrt(level * (1 - level) / len(values))
            assert (np.mean(values < ours[name].to_numpy(), axis=0) < level + error).all()
            assert (np.mean(values <= ours[name].to_numpy(), axis=0) > level - error).all()


def test_the_sampler_agrees_with_three_coupled_predictors():
    sampled, nested = fit_lines(Inflated, "mcmc", draws=400, chains=2), fit_lines(Inflated, "bayes")
    ours, theirs = nested.predict(NEW), sampled.predict(NEW)
    assert np.abs((ours.estimate - theirs.estimate) / theirs.sd).max() < 0.25
    np.testing.assert_allclose(ours.sd, theirs.sd, rtol=0.2)
    np.testing.assert_allclose(nested.criteria().waic, sampled.criteria().waic, atol=1.5)


@cache
def fit_map(family):
    boxes = [shapely.box(i, 0, i + 1, 1) for i in range(12)]
    space = gv.Areas(geopandas.GeoDataFrame({"area": range(12)}, geometry=boxes, crs=3857), id="area")
    table = simulated(family, 360)
    table = table.assign(
        year=table.index // 120, f="a", province=table.area % 2, z=2.0, east=table.area, north=table.area % 3
    )
    options = {"space": space, "time": "year", "family": family, "threads": 1}
    fit = gv.fit(["y ~ x + space(1)", *["~ x"] * (len(family.predictors) - 1)], table, **options)
    return Case(("x",), table, options, 3, "sound data"), fit


@pytest.mark.parametrize("family", [LocationScale, Inflated], ids=lambda family: family.name)
def test_a_field_checks_validation_and_figures_work(family, tmp_path):
    table, fit = simulated(family, 360), fit_map(family)[1]
    truth = np.ravel(TRUTH[family])
    assert (np.abs(fit.fixed().estimate - truth) / fit.fixed().sd)[1:].max() < 3
    assert "fail" not in set(fit.check().verdict)
    assert stats.kstest(fit.residuals(), "norm").pvalue > 0.01

    eta = predictors_at(truth, table.x)
    eta[0] += 0.3 * np.sin(table.area.to_numpy() / 2)
    ideal = -scipy_density(family, table.y.to_numpy(), eta).mean()
    assert fit.criteria().log_score == pytest.approx(ideal, abs=0.05)
    assert gv.cross_validate(fit, folds=2, threads=1).scores.estimate["log_score"] == pytest.approx(
        ideal, abs=0.08
    )

    assert family.name in str(fit.summary()) and fit.findings() and len(fit.importance())
    for figure in fit.plot.fit(), fit.plot.residuals(), fit.plot.fitted(), fit.plot.map("Intercept", part=0):
        assert figure.axes
    with pytest.raises(gv.GeovaryError, match="own family"):
        fit.save(tmp_path / "own.gv")
    assert not list(tmp_path.iterdir())


def test_every_other_call_is_finite_or_refused(tmp_path):
    (case, fit), refused = fit_map(Hurdle), {}
    slow = [
        "save",
        "export",
        "report",
        "cross_validate",
        "sensitivity",
        "fit_many",
        "ladder",
        "placebo",
        "plot.placebo",
    ]
    for name, function, options in calls(fit, case, np.random.default_rng(0), tmp_path):
        if name not in slow:
            try:
                require_finite(function(**options))
            except gv.GeovaryError as error:
                refused[name] = str(error)
    assert not refused.keys() & {"summary", "check", "compare", "importance", "plot.fit", "plot.roc"}, refused


def test_a_mean_that_contradicts_the_roles_is_refused():
    class Mistaken(Hurdle):
        predictors = (Hurdle.predictors[0], Predictor("sd", "log", "noise"), Hurdle.predictors[2])

    with pytest.raises(gv.GeovaryError, match='role "other"'):
        gv.fit("y ~ x", simulated(Hurdle), family=Mistaken)


def test_a_function_without_a_derivative_is_refused_by_name():
    class Wavy(LocationScale):
        def log_density(self, response, eta, theta):
            return np.sin(eta[0])

    with pytest.raises(gv.GeovaryError, match="cannot use sin"):
        gv.fit("y ~ x", simulated(LocationScale), family=Wavy)


def test_automatic_derivatives_match_those_written_by_hand():
    @dataclass(frozen=True, kw_only=True, repr=False)
    class Automatic(Student):
        bind = Family.bind

        def log_density(self, response, eta, theta):
            sd, df = self.natural(theta)
            kernel = np.log1p(((response.values - eta[0]) / sd) ** 2 / df)
            return (
                gammaln((df + 1) / 2)
                - gammaln(df / 2)
                - np.log(sd * np.sqrt(np.pi * df))
                - (df + 1) / 2 * kernel
            )

    response, eta, theta = (
        Response(np.array([0.0, 1.0, -3.0])),
        np.array([[0.0, 0.4, 2.0]]),
        np.array([-0.3, 0.5]),
    )
    ours, theirs = (
        kind(df_prior=gv.uniform(2, 9)).likelihood(response, theta) for kind in (Automatic, Student)
    )
    for method in "by_row", "third", "sensitivities":
        for a, b in zip(getattr(ours, method)(eta), getattr(theirs, method)(eta), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-11, strict=True)
