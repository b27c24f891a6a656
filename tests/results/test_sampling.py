import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import kstest

import geovary as gv


def test_draws_of_a_whole_slope_have_the_joint_covariance(held, dense):
    draws = held.draws(20_000, coef="x")
    rows = dense.slopes(draws.columns.to_frame())
    covariance = rows @ dense.covariance @ rows.T
    assert_allclose(draws.mean(), rows @ dense.mean, atol=0.03 * np.sqrt(covariance.max()))
    assert_allclose(draws.cov(), covariance, atol=0.04 * covariance.max())


def test_one_seed_gives_the_same_draws_of_everything(counts):
    parameters, both = counts.draws(50, seed=4), counts.draws(50, seed=4, coef=["x", "Intercept"])
    assert_allclose(both["x"].mean(axis=1), parameters["x"])
    assert_frame_equal(parameters, counts.draws(50, seed=4))
    assert not np.allclose(parameters, counts.draws(50, seed=5))


def test_draws_of_hyperparameters_agree_with_their_table(counts):
    draws, table = counts.draws(20_000), counts.hyper(level=0.8).query("note != 'held fixed'")
    columns = draws[[f"{row.term}: {row.parameter}" for row in table.itertuples()]]
    assert_allclose((columns < table.lower.to_numpy()).mean(), 0.1, atol=0.01)
    assert_allclose((columns > table.upper.to_numpy()).mean(), 0.1, atol=0.01)


def test_simulations_have_a_row_per_data_row(counts, panel):
    simulated = counts.simulate(4000, seed=1)
    assert simulated.shape == (len(panel), 4000)
    assert (simulated % 1 == 0).all(axis=None)
    assert_allclose(simulated.std(axis=1), counts.predict(interval="observation").sd, rtol=0.1)


@pytest.mark.parametrize(
    ("family", "method"), [("gaussian", "reml"), ("poisson", "bayes"), ("poisson", "ml")]
)
def test_quantile_residuals_are_standard_normal_even_with_an_effect_per_two_rows(family, method):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"group": np.arange(3000) // 2})
    eta = 2 + rng.normal(0, 0.7, 1500)[table.group]
    table["y"] = rng.normal(eta, 0.4) if family == "gaussian" else rng.poisson(np.exp(eta))
    fit = gv.fit("y ~ (1 | group)", table, family=family, method=method)
    residuals = fit.residuals()
    assert kstest(residuals, "norm").pvalue > 0.01
    assert residuals.std() == pytest.approx(1, abs=0.04)
    assert fit.residuals("pearson").std() < 0.85


def test_quantile_residuals_show_a_wrong_family():
    table = pd.DataFrame({"y": np.random.default_rng(0).negative_binomial(2, 0.2, 500)})
    assert gv.fit("y ~ 1", table, family="poisson").residuals().std() > 1.5


def test_a_row_without_a_response_has_no_residual(held, panel):
    fit = held.model.with_responses(panel.y.mask(panel.index == 3)).fit("reml")
    assert list(np.flatnonzero(fit.residuals().isna())) == [3]
    assert_allclose(fit.residuals("response").drop(3), (panel.y - fit.predict().estimate).drop(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.draws(0), "n=0"),
        (lambda fit: fit.simulate(2.5), "n=2.5"),
        (lambda fit: fit.draws(10, seed=-1), "seed"),
        (lambda fit: fit.simulate(10**12), "GB"),
        (lambda fit: fit.draws(10, average="time"), "coef="),
        (lambda fit: fit.residuals("deviance"), "pearson"),
        (lambda fit: fit.to_arviz(), "mcmc"),
    ],
)
def test_a_mistaken_request_for_draws_is_named(counts, call, message):
    with pytest.raises(gv.GeovaryError, match=message):
        call(counts)


def test_a_sampled_fit_gives_the_same_tables_and_its_chains(panel, areas):
    model = gv.Model(
        "cases ~ offset(log(pop)) + x + space(1)", panel, space=areas, time="year", family="nbinom2"
    )
    sampled, nested = model.fit("mcmc", draws=500, chains=2), model.fit()
    for table in (
        lambda fit: fit.predict(),
        lambda fit: fit.predict(interval="observation"),
        lambda fit: fit.risk(average="time"),
        lambda fit: fit.index(panel),
    ):
        ours, theirs = table(sampled), table(nested)
        assert np.abs((ours.estimate - theirs.estimate) / theirs.sd).max() < 0.25
        assert_allclose(ours.sd, theirs.sd, rtol=0.2)
    chains = sampled.to_arviz()["posterior"]
    assert chains["space(Intercept)"].shape == (2, 500, 16)
    assert_allclose(chains["fixed"].mean(["chain", "draw"]), sampled.fixed().estimate)
    hyper, draws = sampled.hyper(), chains["hyper"]
    assert hyper.note[0].startswith("the median")  # of phi, since these counts could be Poisson
    assert_allclose(draws.median(["chain", "draw"])[0], hyper.estimate[0])
    assert_allclose(draws.mean(["chain", "draw"])[1:], hyper.estimate[1:])
