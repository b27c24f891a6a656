"""Levels with only zeros or only successes, against quadrature, closed forms and fits without those rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, log_expit

import geovary as gv
from geovary.inference.separation.split import Separation

METHODS = ["bayes", "ml", "reml", "mcmc"]


def fitted(formula, data, method, draws=400, **options):
    sampling = {"draws": draws, "chains": 2} if method == "mcmc" else {}
    return gv.fit(formula, data, method=method, threads=1, **sampling, **options)


def notes(model):
    return " ".join(model.design.unbounded)


@pytest.fixture(scope="module")
def seen():
    data = pd.DataFrame({"year": np.repeat(list("abc"), 300)})
    return data.assign(seen=1 * ((np.random.default_rng(0).random(900) < 0.9) | (data.year == "c")))


@pytest.fixture(scope="module")
def survey():
    """Nothing was caught in 2020, and no tow was empty in 2021."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"year": np.repeat([2019, 2020, 2021, 2022], 80), "vessel": np.tile(range(16), 20)})
    data["z"] = rng.normal(size=320)
    mean = np.exp(1 + 0.3 * data.z + rng.normal(0, 0.6, 16)[data.vessel]) * (data.year != 2020)
    present = (rng.random(320) < 0.6) | (data.year == 2021)
    return data.assign(count=rng.poisson(mean), kg=rng.gamma(2, 5 * mean) * present)


@pytest.mark.parametrize("method", ["bayes", "mcmc"])
def test_a_level_with_only_successes_has_its_exact_posterior(seen, method):
    fit = fitted("seen ~ year", seen, method, 1500, family="binomial")
    a, c = np.meshgrid(np.linspace(1, 3, 101), np.linspace(-5, 160, 3301), indexing="ij")
    hits = seen.seen[:300].sum()
    logs = hits * log_expit(a) + (300 - hits) * log_expit(-a) + 300 * log_expit(a + c) - c**2 / 2000
    mass, values = np.exp(logs - logs.max()).sum(axis=0), c[0]
    mass /= mass.sum()
    mean, (lower, upper) = mass @ values, np.interp([0.025, 0.975], mass.cumsum(), values)
    row = fit.fixed().iloc[-1]
    assert row.estimate == pytest.approx(mean, abs=1.2) and row.lower == pytest.approx(lower, abs=0.4)
    assert row.sd == pytest.approx(np.sqrt(mass @ (values - mean) ** 2), rel=0.05)
    assert row.upper == pytest.approx(upper, rel=0.06)
    verdicts = fit.check().set_index("check").verdict
    assert verdicts["separation"] == "note" and (verdicts != "fail").all()


def test_the_evidence_is_the_integral(seen):
    data = seen[seen.year != "b"]
    a, c = np.meshgrid(np.arange(1, 3, 0.02), np.arange(-5, 160, 0.05), indexing="ij")
    hits = data.seen[:300].sum()
    logs = hits * log_expit(a) + (300 - hits) * log_expit(-a) + 300 * log_expit(a + c)
    exact = np.log(np.sum(np.exp(logs) * stats.norm.pdf(c, 0, 1000**0.5)) * 0.02 * 0.05)
    assert gv.fit("seen ~ year", data, family="binomial").loglik == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("first", ["a", "c"])
def test_maximum_likelihood_gives_the_limit_and_the_profile_bound(seen, link, first):
    data = seen.assign(year=pd.Categorical(seen.year, sorted("abc", key=lambda level: level != first)))
    fit = gv.fit("seen ~ year", data, family=gv.families.binomial(link=link), method="ml")
    shares = seen.groupby("year").seen.mean()
    found = fit.predict({"year": list("abc")})
    np.testing.assert_allclose(found.estimate, shares, atol=1e-4)
    assert 1 - found.lower[2] == pytest.approx(-np.expm1(-1.92 / 300), rel=0.05)
    assert fit.loglik == pytest.approx(stats.bernoulli.logpmf(seen.seen, shares[seen.year]).sum(), abs=1e-3)


@pytest.mark.parametrize("method", ["bayes", "ml", "reml"])
@pytest.mark.parametrize("family", ["poisson", "nbinom1", "nbinom2", "zi_poisson", "tweedie"])
def test_a_year_of_zeros_leaves_the_other_estimates_alone(survey, family, method):
    formula = f"{'kg' if family == 'tweedie' else 'count'} ~ factor(year) + z + (1 | vessel)"
    whole, rest = (fitted(formula, d, method, family=family) for d in (survey, survey[survey.year != 2020]))
    new = survey[survey.year != 2020].iloc[::9]
    ours, theirs = (fit.predict(new, scale="link") for fit in (whole, rest))
    assert (abs(ours.estimate - theirs.estimate) < 0.02 * theirs.sd).all()
    np.testing.assert_allclose(ours.sd, theirs.sd, rtol=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_the_index_of_a_year_of_zeros(survey, method):
    fit = fitted("count ~ 0 + factor(year) + z + (1 | vessel)", survey, method, time="year", family="poisson")
    row = fit.index(survey).iloc[1]
    # Over the tows themselves, the index is the expected catch m, whose likelihood is exp(-m).
    if method in ("ml", "reml"):
        assert row.estimate < 0.02 and row.upper == pytest.approx(1.92, rel=0.15)
    else:
        # Its exact posterior has mean 0.03, sd 0.17 and upper bound 0.3. The index has few draws in that tail.
        assert row.estimate < 0.06 and 0.05 < row.sd < 0.4 and 0.1 < row.upper < 0.8


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("link", ["logit", "poisson"])
def test_the_usual_delta_model(survey, method, link):
    model = gv.Model("kg ~ 0 + factor(year)", survey, time="year", family=gv.families.delta_gamma(link=link))
    index = model.fit(method, threads=1, **{"draws": 300, "chains": 2} if method == "mcmc" else {}).index(
        survey
    )
    totals = survey.groupby("year").kg.sum().to_numpy()
    np.testing.assert_allclose(index.estimate[[0, 2, 3]], totals[[0, 2, 3]], rtol=0.03)
    assert index.estimate[1] < 0.005 * totals[0] and index.sd[1] < 0.05 * totals[0]
    assert 1e-4 * totals[0] < index.upper[1] < 0.2 * totals[0]
    for words in (
        "only zeros where 'year' is 2020",
        "no zeros where 'year' is 2021",
        "bears on the positive part",
    ):
        assert words in notes(model)


@pytest.mark.parametrize("method", METHODS)
def test_a_season_without_cases_is_fitted_forecast_and_saved(method, tmp_path):
    data = pd.DataFrame({"t": np.repeat(range(48), 4)})
    season = np.array([20, 9, 2, 0, 0, 1, 4, 12])
    data["cases"] = np.random.default_rng(0).poisson(season[data.t % 8])
    formula = 'cases ~ time(1, model="seasonal", period=8)'
    fit = fitted(formula, data, method, 200, time="t", family="poisson")
    ahead = fit.predict({"t": range(48, 56)})
    np.testing.assert_allclose(ahead.estimate, data.groupby(data.t % 8).cases.mean(), rtol=0.1, atol=0.01)
    assert ahead.upper[3:5].between(0.001, 0.2).all()
    pd.testing.assert_frame_equal(
        gv.load(fit.save(tmp_path / "f.geovary")).predict({"t": range(48, 56)}), ahead
    )


def test_tables_draws_and_covariances_agree(survey):
    for method in "bayes", "ml":
        fit = fitted("count ~ factor(year) * z + (1 | vessel)", survey, method, family="poisson")
        table, draws = fit.fixed(), fit.draws(6000).iloc[:, :8]
        assert len(fit.posterior.system.separation) == 2
        assert (abs(draws.mean().to_numpy() - table.estimate) < 0.06 * table.sd).all()
        np.testing.assert_allclose(draws.std(), table.sd, rtol=0.05)
        covariance = fit.posterior.covariance(fit.design.fixed_matrix)
        np.testing.assert_allclose(np.sqrt(np.diag(covariance)), table.sd, rtol=0.01)


def test_a_slope_within_a_year_of_zeros_matches_the_sampler(survey):
    nested, sampled = (
        fitted("count ~ factor(year) * z", survey, method, 1000, family="poisson").fixed()
        for method in ("bayes", "mcmc")
    )
    assert (abs(nested.estimate - sampled.estimate) < 0.15 * sampled.sd).all()
    np.testing.assert_allclose(nested.sd, sampled.sd, rtol=0.1)


def test_the_separated_rows_are_those_that_linear_programming_finds():
    rng, found = np.random.default_rng(0), 0
    for _ in range(40):
        data = pd.DataFrame({"f": rng.choice(list("abcd"), 30), "g": rng.choice(list("pqr"), 30)})
        data["x"] = rng.integers(0, 4, 30)
        data["y"] = rng.binomial(2, expit(rng.normal(0, 2.5, 4)[pd.factorize(data.f)[0]] + data.x - 2))
        latent = gv.Model("y ~ f + g + x", data, family="binomial", trials=2).design.latent
        matrix, sides = latent.matrices[0].toarray(), data.y.to_numpy() - 1
        signed, count = (matrix * sides[:, None])[sides != 0], np.count_nonzero(sides)
        # Each row scores up to 1 for being moved its own way.
        best = optimize.linprog(
            np.r_[np.zeros(matrix.shape[1]), -np.ones(count)],
            np.c_[-signed, np.eye(count)],
            np.zeros(count),
            np.c_[matrix[sides == 0], np.zeros((30 - count, count))],
            np.zeros(30 - count),
            [(None, None)] * matrix.shape[1] + [(0, 1)] * count,
        )
        np.testing.assert_array_equal(Separation.of(latent).sides[0, sides != 0] != 0, best.x[-count:] > 0.5)
        found += best.fun < -0.5
    assert 10 < found < 40


@pytest.fixture
def leaky():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=["noise1", "noise2", "noise3"])
    data["seen"] = rng.integers(0, 2, 300)
    return data.assign(leak=2 * data.seen + rng.random(300))


def test_separation_names_only_the_column_at_fault(leaky):
    formula = "seen ~ noise1 + noise2 + noise3 + leak"
    with pytest.raises(gv.GeovaryError, match="Separation: 'leak' predicts"):
        gv.fit(formula, leaky, family="binomial", method="ml")
    line = gv.fit(formula, leaky, family="binomial").check().set_index("check").loc["convergence"]
    assert line.verdict == "fail" and "'leak'" in line.finding and "noise" not in line.finding


def test_so_does_separation_with_ties(leaky):
    tied = pd.concat([leaky, leaky.head(1).assign(leak=1.5, seen=0), leaky.head(1).assign(leak=1.5, seen=1)])
    text = notes(gv.Model("seen ~ noise1 + noise2 + noise3 + leak", tied, family="binomial"))
    assert "'leak'" in text and "noise" not in text


def test_a_fold_that_loses_a_levels_only_event_is_still_fitted(survey):
    data = survey.assign(count=survey["count"] + (survey.index == 100))
    model = gv.Model("count ~ factor(year)", data, family="poisson")
    fit = model.with_responses(data["count"].where(data.index != 100)).fit("ml")
    assert fit.predict().upper[100] == pytest.approx(1.92 / 79, rel=0.05)
