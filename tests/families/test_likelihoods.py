"""Every family against SciPy, finite differences and its own samples."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.interpolate import BSpline
from scipy.special import expit, log_softmax, logsumexp

from geovary import families as f
from geovary.families.family import Response
from geovary.parameters.priors import uniform

FAMILIES = [
    *map(f.resolve, f.NAMES),
    f.gaussian(link="log"),
    f.gaussian(prior=uniform(0.1, 3)),
    f.student(link="log", df_prior=uniform(3, 30)),
    f.lognormal(center="median"),
    f.beta(link="probit"),
    f.beta(link="cloglog"),
    f.binomial(link="probit"),
    f.binomial(link="cloglog"),
    f.tweedie(power_prior=uniform(1.2, 1.8)),
    f.delta_gamma(link="poisson"),
    f.delta_gamma(link="probit", prior=uniform(0.5, 9)),
    f.delta_lognormal(link="poisson"),
    f.delta_gengamma(link="poisson"),
    f.delta_truncated_nbinom2(link="cloglog", prior=uniform(0.5, 9)),
    f.betabinomial(link="probit"),
    f.ordinal(categories=list("abcde")),
    f.multinomial(categories=list("abc")),
    f.cox(knots=[0.05, 0.4, 1, 3]),
]
every_family = pytest.mark.parametrize("family", FAMILIES, ids=repr)
pytestmark = pytest.mark.filterwarnings("error")


def case(family, n=60):
    rng = np.random.default_rng(1)
    eta = rng.normal(0.3, 0.7 if family.name in ("beta", "delta_beta") else 1.2, (len(family.parts), n))
    values = {"sd": 0.6, "phi": 2.5, "power": 1.4, "df": 7.0, "Q": 0.4}
    pairs = enumerate(family.parameters)
    theta = np.array([p.scale.internal(values.get(p.name, 1.3 - 0.2 * j)) for j, p in pairs])
    trials = rng.integers(1, 9, n).astype(float) if family.per else None
    return Response(family.sample(rng, eta, theta, Response(np.zeros(n), trials)), trials), eta, theta


def slopes(function, at, step=1e-5):
    """Central differences in each entry of the first axis."""
    steps = step * np.eye(len(at)).reshape(len(at), len(at), *[1] * (at.ndim - 1))
    return np.array([(function(at + h) - function(at - h)) / (2 * step) for h in steps])


def close(actual, expected, tolerance=2e-6):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def compound_poisson(y, mean, phi, power, terms=4000):
    j = np.arange(1, terms)[:, None]
    rate, shape = mean ** (2 - power) / (phi * (2 - power)), (2 - power) / (power - 1)
    amounts = stats.gamma(j * shape, scale=phi * (power - 1) * mean ** (power - 1))
    density = logsumexp(stats.poisson.logpmf(j, rate) + amounts.logpdf(np.where(y > 0, y, 1)), axis=0)
    return np.where(y > 0, density, -rate), np.exp(-rate) + (stats.poisson.pmf(j, rate) * amounts.cdf(y)).sum(
        0
    )


def spline_hazard_density(y, eta, knots):
    """log H0 is the natural cubic spline in log t whose slope has these B-spline coefficients, and 0 at a knot."""
    knots, shapes = np.log(knots), 1.3 - 0.2 * np.arange(len(knots) - 1)
    inside = BSpline(np.r_[[knots[0]] * 2, knots, [knots[-1]] * 2], np.r_[shapes[0], shapes, shapes[-1]], 2)

    def slope(u):
        return inside(np.clip(u, knots[0], knots[-1]))

    level = eta + [quad(slope, knots[len(knots) // 2], u, points=knots, epsabs=1e-11)[0] for u in np.log(y)]
    return level - np.exp(level) + np.log(slope(np.log(y)) / y)


def scipy_density(family, response, eta):
    y, mean = response.values, np.exp(eta[0])
    link = getattr(family, "link", "logit")
    inverses = {"identity": lambda e: e, "log": np.exp, "logit": expit, "probit": stats.norm.cdf}
    linked = inverses.get(link, lambda e: -np.expm1(-np.exp(e)))(eta[0])
    if family.name == "tweedie":
        return compound_poisson(y, mean, 2.5, 1.4, 200)[0]
    if family.name == "multinomial":
        return log_softmax(np.vstack([0 * y, eta]), axis=0)[y.astype(int), np.arange(len(y))]
    if family.name == "ordinal":
        cuts = np.array([-np.inf, 0, 1.3, 2.4, 3.3][: len(family.levels)] + [np.inf])
        return np.log(expit(cuts[y.astype(int) + 1] - eta[0]) - expit(cuts[y.astype(int)] - eta[0]))
    if family.name == "cox":
        return spline_hazard_density(y, eta[0], family.knots or [1, 2])
    share = expit(eta[1]) if family.name == "delta_beta" else linked
    if family.name.startswith("delta"):
        mean = np.exp(eta.sum(0)) / linked if link == "poisson" else np.exp(eta[1])
    shift = 0 if getattr(family, "center", "") == "median" else 0.18
    law = {
        "gaussian": lambda: stats.norm(linked, 0.6).logpdf,
        "student": lambda: stats.t(7, linked, 0.6).logpdf,
        "lognormal": lambda: stats.lognorm(0.6, scale=mean * np.exp(-shift)).logpdf,
        "gamma": lambda: stats.gamma(2.5, scale=mean / 2.5).logpdf,
        "beta": lambda: stats.beta(2.5 * share, 2.5 * (1 - share)).logpdf,
        "betabinomial": lambda: stats.betabinom(response.trials, 2.5 * share, 2.5 * (1 - share)).logpmf,
        "gengamma": lambda: stats.gengamma(6.25, 2 / 3, scale=mean / stats.gengamma.mean(6.25, 2 / 3)).logpdf,
        "weibull": lambda: stats.weibull_min(1.3, scale=mean ** (-1 / 1.3)).logpdf,
        "poisson": lambda: stats.poisson(mean).logpmf,
        "nbinom1": lambda: stats.nbinom(mean / 2.5, 1 / 3.5).logpmf,
        "nbinom2": lambda: stats.nbinom(2.5, 2.5 / (2.5 + mean)).logpmf,
        "binomial": lambda: stats.binom(response.trials, linked).logpmf,
    }[family.name.split("_")[-1]]()
    law = law(y) - np.log(-np.expm1(law(0))) if "truncated" in family.name else law(y)
    if family.name.startswith("delta"):
        with np.errstate(divide="ignore"):
            return np.where(y > 0, np.log(linked) + law, np.log1p(-linked))
    if family.name.startswith("zi"):
        return np.log(expit(eta[1]) * (y == 0) + expit(-eta[1]) * np.exp(law))
    return law


@every_family
def test_the_density_is_scipys(family):
    response, eta, theta = case(family)
    close(family.likelihood(response, theta).log_density(eta), scipy_density(family, response, eta), 1e-9)


@every_family
def test_derivatives_equal_finite_differences(family):
    response, eta, theta = case(family)
    likelihood = family.likelihood(response, theta)
    total, gradient, curvature = likelihood.expand(eta)
    assert total == likelihood.log_density(eta).sum() == likelihood.gradient(eta)[0]
    close(likelihood.gradient(eta)[1], gradient, 1e-14)
    close(gradient, slopes(likelihood.log_density, eta))
    close(curvature, -slopes(lambda e: likelihood.expand(e)[1], eta))
    close(likelihood.third(eta), slopes(lambda e: likelihood.expand(e)[2], eta))
    for j, exact in enumerate(likelihood.sensitivities(eta)):
        assert exact.shape == (len(theta), *[len(eta)] * j, eta.shape[1])
        if len(theta):
            close(exact, slopes(lambda t, j=j: family.likelihood(response, t).by_row(eta)[j], theta))
    close(likelihood.scores(eta), likelihood.sensitivities(eta)[0], 1e-12)
    first, second = family.mean_derivatives(eta, theta)
    close(first, slopes(lambda e: family.mean(e, theta), eta))
    close(second, slopes(lambda e: family.mean_derivatives(e, theta)[0], eta))


@every_family
def test_a_family_describes_its_curvature_truly(family):
    response, eta, theta = case(family, 400)
    eta = eta + np.random.default_rng(0).normal(0, 2, eta.shape)
    # A truncated negative binomial is concave only for a size above 1.
    likelihood = family.likelihood(response, theta - 3 * ("truncated_nbinom2" in family.name))
    curvature, information = likelihood.expand(eta)[2], likelihood.information(eta)
    assert family.concave == (np.linalg.eigvalsh(curvature.T).min() > -1e-12)
    assert family.quadratic == (np.ptp(curvature) == 0)
    assert family.coupled == (len(eta) == 2 and curvature[0, 1].any())
    assert np.linalg.eigvalsh(information.T).min() > -1e-9
    if family.concave:
        close(information, curvature, 1e-12)


@every_family
def test_many_thetas_at_once_equal_one_at_a_time(family):
    response, eta, theta = case(family)
    shifts = np.array([-0.3, 0.0, 0.4])[:, None]
    etas, thetas = eta[:, None] + shifts, theta[:, None, None] + shifts
    together = family.likelihood(response, thetas)
    for k in range(3):
        alone = family.likelihood(response, thetas[:, k, 0]).by_row(etas[:, k])
        for ours, expected in zip(together.by_row(etas), alone, strict=True):
            close(ours[..., k, :], expected, 1e-12)
        close(together.log_density(np.stack([etas, etas], axis=1))[1, k], alone[0], 1e-12)


@every_family
def test_samples_have_the_stated_mean_variance_and_distribution(family):
    response, eta, theta = case(family, 3)
    rng, n = np.random.default_rng(2), 40_000
    many = np.broadcast_to(eta[:, None], (len(eta), n, 3))
    draws = family.sample(rng, many, theta[:, None, None] * np.ones((n, 1)), response)
    mean, variance = (
        family.mean(eta, theta) * response.multiplier,
        family.variance(eta, theta, response),
    )
    # The mean of categories is that of being outside the first, and that of a time multiplies its hazard.
    compared = np.minimum(draws, 1) if family.categorical else draws
    if not family.survival:
        assert (np.abs(compared.mean(0) - mean) < 4.5 * np.sqrt(variance / n)).all()
        squares = (compared - mean) ** 2
        assert (np.abs(squares.mean(0) - variance) <= 4.5 * squares.std(0) / np.sqrt(n)).all()
    below, at_most = family.cdf(draws[:2000], many[:, :2000], theta, response)
    assert stats.kstest(rng.uniform(below, at_most).ravel(), "uniform").pvalue > 1e-3
    if family.discrete:
        below, at_most = family.cdf(response.values, eta, theta, response)
        close(at_most - below, np.exp(family.likelihood(response, theta).log_density(eta)), 1e-12)


@every_family
def test_a_wild_step_gives_no_nan_and_no_warning(family):
    response, eta, theta = case(family)
    likelihood = family.likelihood(response, theta)
    best = likelihood.expand(eta)[0]
    for first in (-1e6, -800, -40, 40, 800, 1e6):
        for second in (-1e6, -40, 0, 40, 1e6)[: 5 * len(eta) - 4]:
            wild = np.array([first, second][: len(eta)], float)[:, None] + eta
            assert not np.isnan(likelihood.log_density(wild)).any()
            total, gradient, curvature = likelihood.expand(wild)
            assert total < best
            assert total < -1e100 or (np.isfinite(gradient).all() and np.isfinite(curvature).all())
    for shift in (-800, -40, 40, 800):
        for step in np.eye(len(theta)):
            assert family.likelihood(response, theta + shift * step).expand(eta)[0] < best + 50


@every_family
def test_the_start_is_finite_and_the_priors_are_proper(family):
    response, eta, _ = case(family)
    family.check(response, "y", np.arange(60))
    hypers, start = family.hypers(response), family.start(response)
    assert start.shape == eta.shape
    theta = np.array([h.scale.internal(h.start) for h in hypers])
    assert np.isfinite(family.likelihood(response, theta).expand(start)[0])
    for hyper, parameter in zip(hypers, family.parameters, strict=True):
        assert (hyper.term, hyper.parameter, hyper.scale) == (family.name, parameter.name, parameter.scale)
        assert sum(np.exp(hyper.prior(t)[0]) for t in np.arange(-60, 60, 0.1)) == pytest.approx(10, rel=1e-5)


@pytest.mark.parametrize(
    ("family", "limit", "theta"),
    [(f.nbinom2(), f.poisson(), [1]), (f.nbinom1(), f.poisson(), [-1]), (f.student(), f.gaussian(), [0, 1])],
    ids=repr,
)
@pytest.mark.parametrize("size", [1e8, 1e12])
def test_vanishing_dispersion_reaches_the_simpler_family(family, limit, theta, size):
    response, eta, _ = case(limit)
    likelihood = family.likelihood(response, np.log(size) * np.array(theta))
    simpler = limit.likelihood(response, np.zeros(len(limit.parameters)))
    for ours, expected in zip(likelihood.by_row(eta), simpler.by_row(eta), strict=True):
        close(ours, expected, 100 / size)
    assert max(np.abs(term[-1]).max() for term in likelihood.sensitivities(eta)) < 1000 / size


@pytest.mark.parametrize("family", [f.nbinom1(), f.nbinom2(), f.gamma(), f.beta()], ids=repr)
@pytest.mark.parametrize("phi", [0.01, 11.9, 12.1, 3000])
def test_derivatives_hold_at_small_and_large_dispersion(family, phi):
    response, eta, _ = case(family)
    theta = np.log([phi])
    for j, exact in enumerate(family.likelihood(response, theta).sensitivities(eta)):
        close(exact, slopes(lambda t, j=j: family.likelihood(response, t).by_row(eta)[j], theta))


@pytest.mark.parametrize("power", [1.01, 1.2, 1.5, 1.9, 1.98])
@pytest.mark.parametrize("phi", [0.05, 1, 30])
def test_the_tweedie_series_equals_the_sum_of_every_term(phi, power):
    family, theta = f.tweedie(), np.array([np.log(phi), np.log((power - 1) / (2 - power))])
    y = np.array([0, 1e-6, 0.02, 0.7, 3, 3, 12, 90])
    eta = np.log(1.1 * y + 0.3)[None]
    density, at_most = compound_poisson(y, np.exp(eta[0]), phi, power)
    likelihood = family.likelihood(Response(y), theta)
    close(likelihood.log_density(eta), density, 1e-9)
    close(family.cdf(y, eta, theta, Response(y))[1], at_most, 1e-9)
    # Terms near 1e6 cancel in the density, so small steps measure rounding: extrapolate from large ones.
    fine, coarse = (
        slopes(lambda t: family.likelihood(Response(y), t).log_density(eta), theta, step)
        for step in (1e-3, 2e-3)
    )
    close(likelihood.sensitivities(eta)[0], (4 * fine - coarse) / 3)
