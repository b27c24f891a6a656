"""The probability of a row's bounds and its derivatives, against SciPy's distributions and finite differences."""

import numpy as np
import pytest
from scipy import special, stats

from geovary import families
from geovary.families.family import Response
from geovary.families.observation.censoring import Integral
from geovary.families.wrappers import Censored, Dispersed, KnownNoise

INF = np.inf
COUNTS = [(0, 9), (1, 4), (0, 150), (1, INF), (12, INF), (60, INF), (7, 400), (300, 900)]
AMOUNTS = [(0, 0.5), (0, 40), (0.2, INF), (30, INF), (0.9, 1.1), (0.05, 25), (8, 12)]
NUMBERS = [(-INF, -2), (-INF, 4), (0.5, INF), (9, INF), (0.99, 1.01), (-3, 6), (5, 7)]
SHARES = [(0, 0.1), (0.8, 1), (0.02, 1), (0.3, 0.35), (0.05, 0.97)]
CASES = {
    "gaussian": (NUMBERS, [0.2]),
    "student": (NUMBERS, [0.2, 0.5]),
    "lognormal": (AMOUNTS, [0.1]),
    "gamma": (AMOUNTS, [-0.7]),
    "beta": (SHARES, [0.3]),
    "poisson": (COUNTS, []),
    "nbinom1": (COUNTS, [1.0]),
    "nbinom2": (COUNTS, [-0.5]),
    "binomial": ([(0, 9), (1, 1000), (0, 700), (600, 1000), (990, 1000), (500, 800)], []),
    "tweedie": (AMOUNTS, [0.3, 0.1]),
    "delta_gamma": (AMOUNTS, [0.4]),
    "zi_nbinom2": (COUNTS, [0.6]),
    "truncated_nbinom2": ([(1, 4), (1, 150), *COUNTS[4:]], [-0.5]),
    "delta_truncated_poisson": (COUNTS, []),
    "betabinomial": ([(0, 9), (1, 1000), (0, 700), (600, 1000), (990, 1000), (500, 800)], [0.2]),
    "gengamma": (AMOUNTS, [-0.2, 0.4]),
    "delta_beta": (SHARES, [1.5]),
}


def rows_of(name, bounds, means=(-1.5, 0.3, 1.0, 4.5)):
    """Each pair of bounds at each predictor, with one exact row."""
    family = families.resolve(name) if isinstance(name, str) else name
    exact = 0.4 if family.name.endswith("beta") else 3.0
    lower, upper = np.repeat(np.array([*bounds, (exact, exact)], float).T, len(means), axis=1)
    trials = np.full(len(lower), 1000.0) if family.per else None
    eta = np.full((len(family.parts), len(lower)), -0.4)
    eta[family.main_part] = np.tile(means, len(bounds) + 1)
    return family, Response(np.full(len(lower), exact), trials, lower=lower, upper=upper), eta


def check_derivatives(family, response, eta, theta, tolerance=2e-6):
    def orders(eta, theta):
        return family.likelihood(response, theta)._orders(eta, 3)

    def close(found, expected):
        assert np.abs((found - expected) / (1 + np.abs(expected))).max() < tolerance

    h = 3e-5
    with np.errstate(all="ignore"):
        terms, mixed = orders(eta, theta), family.likelihood(response, theta)._mixed(eta)
        np.testing.assert_allclose(family.likelihood(response, theta).scores(eta), mixed[0], 1e-9, 1e-12)
        for p, step in enumerate(h * np.eye(len(eta))[..., None]):
            above, below = orders(eta + step, theta), orders(eta - step, theta)
            for j in range(3):
                close(terms[j + 1][p], (above[j] - below[j]) / (2 * h))
        for k, step in enumerate(h * np.eye(len(theta))):
            above, below = orders(eta, theta + step), orders(eta, theta - step)
            for j in range(3):
                close(mixed[j][k], (above[j] - below[j]) / (2 * h))


@pytest.mark.parametrize("name", CASES)
def test_the_probability_is_the_difference_of_the_distribution_function(name):
    family, response, eta = rows_of(name, CASES[name][0])
    theta, censored = np.array(CASES[name][1]), response.censored
    below = family.cdf(np.maximum(response.lower, -1e12), eta, theta, response)[0]
    through = family.cdf(np.minimum(response.upper, 1e12), eta, theta, response)[1]
    found = np.exp(family.likelihood(response, theta).log_density(eta))
    assert found[censored] == pytest.approx((through - below)[censored], rel=1e-8, abs=1e-13)


@pytest.mark.parametrize("name", CASES)
def test_every_derivative_matches_finite_differences(name):
    check_derivatives(*rows_of(name, CASES[name][0]), np.array(CASES[name][1]))


@pytest.mark.parametrize(
    ("name", "theta", "mean", "bounds", "expected"),
    [
        ("gaussian", [0.0], 0.0, (300, INF), special.log_ndtr(-300.0)),
        ("gaussian", [0.0], 0.0, (-2000, -1000), special.log_ndtr(-1000.0)),
        ("gaussian", [np.log(1e-6)], 0.0, (3e-5, 1), special.log_ndtr(-30.0)),
        ("student", [np.log(1e5), np.log(0.2)], 0.0, (1e14, INF), np.log(special.stdtr(1.2, -1e9))),
        ("gamma", [0.0], 0.0, (5000, INF), -5000.0),
        ("gamma", [np.log(0.02)], 0.0, (0, 1e-30), np.log(special.gammainc(0.02, 2e-32))),
        ("beta", [np.log(0.2)], 0.0, (0.999, 1), np.log(special.betainc(0.1, 0.1, 0.001))),
        ("poisson", [], np.log(5e4), (0, 9), special.logsumexp(stats.poisson.logpmf(np.arange(10), 5e4))),
        ("poisson", [], -40.0, (1, INF), -40.0),
        ("poisson", [], 0.0, (900, INF), special.logsumexp(stats.poisson.logpmf(np.arange(900, 920), 1))),
        ("poisson", [], np.log(1e6), (1_010_000, INF), stats.poisson.logsf(1_009_999, 1e6)),
        ("nbinom2", [0.0], np.log(1e4), (1e8, INF), -1e8 * np.log1p(1e-4)),
    ],
)
def test_far_tails_keep_their_digits(name, theta, mean, bounds, expected):
    family, response, eta = rows_of(name, [bounds], [mean])
    likelihood = family.likelihood(response, np.array(theta))
    assert likelihood.log_density(eta)[0] == pytest.approx(expected, rel=1e-8)
    assert np.isfinite(likelihood.third(eta)).all()
    assert all(np.isfinite(term).all() for term in likelihood.sensitivities(eta))


def test_far_in_a_normal_tail_the_curvature_is_that_of_an_exact_row():
    family, response, eta = rows_of("gaussian", [(200, INF), (200, 300)], [0.0])
    _, [slope], [[curvature]] = family.likelihood(response, np.zeros(1)).by_row(eta)
    assert slope[:2] == pytest.approx(200 + 1 / 200 - 2 / 200**3, rel=1e-10)
    assert 1 - curvature[:2] == pytest.approx(1 / 200**2, rel=1e-3)


def test_a_zero_that_is_all_but_certain_leaves_the_rest_its_digits():
    family, response, eta = rows_of("delta_gamma", [(0.1, INF)], [1.0])
    eta[0] = -40
    density, slope, _ = family.likelihood(response, np.zeros(1)).by_row(eta)
    assert density[0] == pytest.approx(-40 - 0.1 / np.e, abs=1e-9)
    assert slope[:, 0] == pytest.approx([1, 0.1 / np.e])


@pytest.mark.parametrize("name", ["gaussian", "student", "nbinom2", "tweedie"])
def test_several_thetas_at_once_give_what_each_gives(name):
    family, response, eta = rows_of(name, CASES[name][0])
    thetas = np.array(CASES[name][1])[:, None] + [0.0, 0.4, -0.3]
    etas = eta[:, None] + np.array([0.0, 0.2, -0.5])[:, None]
    together = family.likelihood(response, thetas[..., None]).by_row(etas)
    for k in range(3):
        each = family.likelihood(response, thetas[:, k]).by_row(etas[:, k])
        for whole, alone in zip(together, each, strict=True):
            assert whole[..., k, :] == pytest.approx(alone, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("name", [name for name, (_, theta) in CASES.items() if theta])
def test_a_predictor_for_the_dispersion_has_the_density_and_derivatives_of_its_family(name):
    plain, theta = families.resolve(name), np.array(CASES[name][1])
    family, response, eta = rows_of(Dispersed(plain), CASES[name][0][:5], (0.3, 1.5))
    eta[-1] = theta[0]
    expected = plain.likelihood(response, theta).log_density(eta[:-1])
    assert family.likelihood(response, theta[1:]).log_density(eta) == pytest.approx(expected, rel=1e-9)
    eta[-1] += np.linspace(-0.5, 0.5, eta.shape[1])
    check_derivatives(family, response, eta, theta[1:], 2e-4)


@pytest.mark.parametrize("name", ["gaussian", "student"])
def test_weights_and_known_standard_errors_have_their_derivatives(name):
    family, response, eta = rows_of(KnownNoise(families.resolve(name)), NUMBERS)
    se, weights = np.linspace(0.5, 2, eta.shape[1]), np.linspace(3, 0.2, eta.shape[1])
    response = Response(response.values, None, se, weights, response.lower, response.upper)
    theta = np.array(CASES[name][1][1:])
    check_derivatives(family, response, eta, theta)
    noise = stats.t(1 + np.exp(0.5), eta[0], se) if len(theta) else stats.norm(eta[0], se)
    found = family.likelihood(response, theta).log_density(eta) / weights
    assert found[-4:] == pytest.approx(noise.logpdf(3.0)[-4:])
    assert found[:4] == pytest.approx(noise.logcdf(-2.0)[:4])


@pytest.mark.parametrize(
    ("name", "theta", "distribution"),
    [
        ("gaussian", [0.0], stats.norm(1.0)),
        ("gamma", [0.0], stats.expon(scale=np.e)),
        ("poisson", [], stats.poisson(np.e)),
    ],
)
def test_a_censored_row_is_compared_by_its_expected_value(name, theta, distribution):
    bounds = [CASES[name][0][j] for j in (0, 1, 2, 4)]
    family, response, eta = rows_of(name, bounds, [1.0])
    found, _ = Censored(family).compared(response, eta, np.array(theta))
    expected = [distribution.expect(lb=low, ub=high, conditional=True) for low, high in bounds]
    assert found == pytest.approx([*expected, 3.0], rel=1e-4)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("share", [-0.999, 0.999])
def test_nodes_that_are_kept_give_what_new_ones_would_at_the_end_of_their_reach(name, share):
    family, response, eta = rows_of(name, CASES[name][0])
    rows, eta, working = response.take(response.censored), eta[:, response.censored], np.array(CASES[name][1])
    kept = Integral(family, rows, working)
    kept.by_row(eta)
    moved = eta + share * kept._kept[0].reach.clip(max=20)
    new = Integral(family, rows, working).by_row(moved)
    kept._place = None
    for found, expected in zip(kept.by_row(moved), new, strict=True):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("name", [name for name in CASES if len(families.resolve(name).parts) == 1])
@pytest.mark.parametrize("spread", [0.5, 4])
def test_many_predictors_at_once_give_what_each_gives_alone(name, spread):
    family, response, eta = rows_of(name, CASES[name][0][:3], np.linspace(-1, 1, 30))
    rows, eta = response.take(response.censored), eta[:, response.censored]
    integral = Integral(family, rows, np.array(CASES[name][1]))
    many = eta[:, None] + spread * np.linspace(-1, 1, 11)[:, None]
    if spread < 1 and name != "binomial":  # its 1,000 trials make a corner that the series does not follow
        assert integral._interpolated(many, Integral.log_density) is not None
    for terms in integral.log_density, integral.scores:
        alone = np.stack([terms(many[:, j]) for j in range(11)], axis=-2)
        np.testing.assert_allclose(terms(many), alone, rtol=1e-7, atol=2e-7)
