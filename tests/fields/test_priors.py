import numpy as np
import pytest
from scipy import sparse, stats
from scipy.integrate import quad
from support.fields import broken_map, covariance, lattice

from geovary import GeovaryError
from geovary.fields.composite.correlated import correlated, correlation_hypers
from geovary.fields.iid import iid
from geovary.fields.spatial.besag import besag
from geovary.fields.spatial.graph import Graph
from geovary.fields.spatial.matern import anisotropy_hypers, range_hyper
from geovary.fields.spatial.mixing import mixing_hyper
from geovary.fields.temporal.ar1 import rho_hyper
from geovary.parameters.priors import PRIORS, invgamma, normal, pc, sd_hyper, uniform

MAPS = {
    "lattice": lattice(15, 15),
    "chain": lattice(1, 300),
    "pieces": broken_map(),
    "two areas": lattice(1, 2),
    "complete": sparse.csr_array(1 - np.eye(30)),
}


def probability_below(hyper, value):
    def mass(low, high):
        return quad(lambda t: np.exp(hyper.prior(t)[0]), low, high, limit=200)[0]

    cut = hyper.scale.internal(value)
    below = mass(cut - 40, cut)
    assert below + mass(cut, cut + 40) == pytest.approx(1, abs=1e-7)
    return below


@pytest.mark.parametrize(
    ("hyper", "value", "expected"),
    [
        (sd_hyper("a"), 1, 0.99),
        (sd_hyper("a", unit=50, default=pc(3, 0.05)), 150, 0.95),
        (sd_hyper("a", pc(2, 0.1), unit=50), 2, 0.9),
        (sd_hyper("a", invgamma(2, 0.5)), 0.7, stats.invgamma(2, scale=0.5).cdf(0.49)),
        (sd_hyper("a", normal(0, 2)), 1, stats.halfnorm(scale=2).cdf(1)),
        (sd_hyper("a", uniform(1, 5)), 2, 0.25),
        (range_hyper("a", 200), 10, 0.05),
        (range_hyper("a", 200, pc(30, 0.5)), 30, 0.5),
        (range_hyper("a", 200, kappa_prior=uniform(0.001, 0.021)), np.sqrt(8) / 0.006, 0.75),
        (anisotropy_hypers("a")[1], 0.7, stats.truncnorm(-3 / 0.7, 3 / 0.7).cdf(1)),
        (rho_hyper("a"), 0.5, 0.75),
        (rho_hyper("a", normal(0.5, 0.5)), 0, stats.truncnorm(-3, 1).cdf(-1)),
    ],
)
def test_a_prior_has_its_stated_probability(hyper, value, expected):
    assert probability_below(hyper, value) == pytest.approx(expected, abs=1e-7)
    t = hyper.scale.internal(hyper.start)
    assert np.isfinite(hyper.prior(t)).all()
    for function in (hyper.prior, hyper.scale.log_slope):
        assert function(t)[1] == pytest.approx(
            (function(t + 1e-6)[0] - function(t - 1e-6)[0]) / 2e-6, abs=1e-6
        )


@pytest.mark.parametrize("links", [*MAPS.values(), sparse.csr_array((4, 4))], ids=[*MAPS, "islands"])
def test_the_mixing_prior_has_its_stated_probability_on_any_map(links):
    graph = Graph(links)
    assert probability_below(mixing_hyper("a", graph), 0.5) == pytest.approx(2 / 3, abs=1e-7)
    assert probability_below(mixing_hyper("a", graph, pc(0.8, 0.3)), 0.8) == pytest.approx(0.3, abs=1e-7)


@pytest.mark.parametrize("name", MAPS)
def test_the_mixing_prior_is_exponential_in_the_dense_distance(name):
    graph = Graph(MAPS[name])
    hyper = mixing_hyper("a", graph)
    values = np.linalg.eigvalsh(covariance(besag(graph, piece_levels="largest")))
    shares = np.array([0.001, 0.01, 0.1, 0.3, 0.7, 0.9, 0.99, 1])
    gaps = np.outer(shares, values[values > 1e-9] - 1)
    distances = np.sqrt((gaps - np.log1p(gaps)).sum(axis=1))
    expected = np.expm1(-hyper.prior.rate * distances / distances[-1]) / np.expm1(-hyper.prior.rate)
    assert [probability_below(hyper, share) for share in shares[:-1]] == pytest.approx(
        expected[:-1], abs=0.003
    )


def test_correlated_fields_have_the_covariance_that_is_reported():
    field = correlated(iid(2), [sd_hyper(name) for name in "abc"], correlation_hypers("g", "abc"))
    theta = np.array([0.1, -0.3, 0.5, 1.0, -0.7, 0.4])
    first, second = np.tanh(theta[3:5] / 2)
    (third,) = field.derived(theta[None])["g", "correlation(b, c)"]
    correlations = np.array([[1, first, second], [first, 1, third], [second, third, 1]])
    expected = np.kron(np.exp(np.add.outer(theta[:3], theta[:3])) * correlations, np.eye(2))
    np.testing.assert_allclose(covariance(field, theta), expected, atol=1e-12)


def test_the_correlation_prior_treats_all_pairs_alike():
    hypers = correlation_hypers("g", "abcd")
    grid, rng = np.linspace(-8, 8, 801), np.random.default_rng(0)
    densities = np.exp([[hyper.prior(t)[0] for t in grid] for hyper in hypers])
    draws = [np.zeros(20_000)] * 4 + [rng.choice(grid, 20_000, p=d / d.sum()) for d in densities]
    later = correlated(iid(1), [sd_hyper(name) for name in "abcd"], hypers).derived(np.column_stack(draws))
    variances = [values.var() for values in (np.tanh(draws[4] / 2), *later.values())]
    assert variances == pytest.approx([1 / 7] * 4, rel=0.04)


@pytest.mark.parametrize(
    "prior", [pc(1, 0.01), invgamma(1e-5, np.float64(0.1)), normal(-1, 2), uniform(0, 1e20)]
)
def test_a_prior_prints_as_it_is_written(prior):
    assert eval(repr(prior), dict(PRIORS)) == prior


def test_only_a_chosen_prior_is_a_penalty():
    hypers = sd_hyper("a"), sd_hyper("a", pc(1, 0.01)), sd_hyper("a", pc(1, 0.01), fixed=0.3)
    assert [(hyper.penalty, hyper.fixed) for hyper in hypers] == [(False, None), (True, None), (False, 0.3)]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pc(0.01, 1), "between 0 and 1"),
        (lambda: pc("1", 0.5), "finite number"),
        (lambda: invgamma(0, 1), "positive"),
        (lambda: normal(0, 0), "positive"),
        (lambda: uniform(2, 1), "lower bound"),
        (lambda: sd_hyper("space(x)", fixed=0), r"sd of space\(x\) cannot be held at 0"),
        (lambda: sd_hyper("a", 0.3), "not a prior"),
        (lambda: sd_hyper("a", uniform(-1, 1)), "outside its possible values"),
        (lambda: sd_hyper("a", normal(-50, 1)), "outside its possible values"),
        (lambda: rho_hyper("a", fixed=1), "between -1 and 1"),
        (lambda: rho_hyper("a", pc(0.5, 0.5)), "cannot take the prior"),
        (lambda: range_hyper("a", 1, kappa_prior=uniform(0, 1)), "positive bounds"),
        (lambda: mixing_hyper("a", Graph(lattice(2, 2)), pc(1, 0.01)), "limit below 1"),
        (lambda: mixing_hyper("a", Graph(lattice(2, 2)), fixed=0), "between 0 and 1"),
        (lambda: correlation_hypers("a", "abc", 0.5), "3 fields"),
    ],
)
def test_a_bad_prior_or_value_says_what_to_do(build, message):
    with pytest.raises(GeovaryError, match=message):
        build()
