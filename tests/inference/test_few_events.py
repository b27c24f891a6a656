"""Effects that many rows share and few events inform, against quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import geovary as gv
from geovary.inference.laplace import skewness
from geovary.inference.propagation import cumulants


def stated_error(fit):
    return fit.posterior.diagnostics.figures["laplace_error"]


def level_with(events, rows=200):
    counts = np.r_[np.random.default_rng(0).poisson(1, rows), np.ones(events), np.zeros(rows - events)]
    return pd.DataFrame({"f": np.repeat(list("ab"), rows), "y": counts})


@pytest.mark.parametrize("events", [1, 2, 5])
def test_a_level_with_few_events_has_the_sd_of_a_log_gamma(events):
    fit = gv.fit("y ~ 0 + f", level_with(events), family="poisson")
    row, sd = fit.fixed().iloc[-1], np.sqrt(special.polygamma(1, events))
    errors = abs(row.estimate - special.digamma(events) + np.log(200)) / sd, 1.5 * abs(row.sd / sd - 1)
    assert max(errors) < 0.08 / events
    assert 0.7 * max(errors) < stated_error(fit) < 0.1 / events
    assert fit.draws(8000).iloc[:, -1].std() == pytest.approx(row.sd, rel=0.03)


def test_a_large_model_finds_the_same_from_a_few_rows(monkeypatch):
    data = level_with(1, 2000).assign(x=np.random.default_rng(1).normal(size=4000))
    whole = gv.fit("y ~ f + x", data, family="poisson").fixed()
    monkeypatch.setattr(cumulants, "_AFFORDABLE", 0)
    np.testing.assert_allclose(gv.fit("y ~ f + x", data, family="poisson").fixed().sd, whole.sd, rtol=0.01)
    assert whole.sd[1] > 1.2


def exact_groups(successes, size):
    """The posterior mean of the groups' sd, and each group's mean and sd, under the prior pc(10, 0.1)."""
    sds, z = np.linspace(0.2, 25, 125)[:, None, None], np.linspace(-7, 7, 701)
    effects = sds * z
    mass = stats.binom.pmf(successes[:, None], size, special.expit(effects)) * stats.norm.pdf(z)
    totals = mass.sum(axis=2)
    weights = np.exp(np.log(totals).sum(axis=1) + np.log(0.1) / 10 * sds.ravel())
    weights /= weights.sum()
    mean, square = (weights @ ((mass * effects**power).sum(axis=2) / totals) for power in (1, 2))
    return weights @ sds.ravel(), mean, np.sqrt(square - mean**2)


@pytest.mark.parametrize(("spread", "size", "within"), [(2.5, 2, 0.04), (3, 15, 0.05), (6, 10, 0.1)])
def test_binary_groups_have_their_exact_sds_and_an_honest_error(spread, size, within):
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"g": np.repeat(range(50), size)})
    data["y"] = 1 * (rng.random(len(data)) < special.expit(rng.normal(0, spread, 50)[data.g]))
    fit = gv.fit("y ~ 0 + (1 | g, prior=pc(10, 0.1))", data, family="binomial")
    group_sd, mean, sd = exact_groups(data.groupby("g").y.sum().to_numpy(), size)
    ours = fit.predict(data.iloc[::size], scale="link")
    np.testing.assert_allclose(ours.sd, sd, rtol=within)
    assert fit.hyper().estimate[0] == pytest.approx(group_sd, rel=within)
    error = max((abs(ours.estimate - mean) / sd).max(), 1.5 * abs(ours.sd / sd - 1).max())
    # The terms of the series alternate, so on the hardest data the next one overstates what is left.
    assert error / 3 < stated_error(fit) < 5 * error


def test_the_order_of_the_rows_changes_nothing():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.repeat(range(30), 20), "x": rng.normal(size=600)})
    data["y"] = 1 * (rng.random(600) < special.expit(data.x - 2 + rng.normal(0, 3, 30)[data.g]))
    tables = [gv.fit("y ~ x + (1 | g)", d, family="binomial").fixed() for d in (data, data[::-1])]
    pd.testing.assert_frame_equal(*tables, rtol=1e-6)


def test_a_rows_interval_is_the_same_however_many_rows_are_asked_for(monkeypatch):
    monkeypatch.setattr(skewness, "_SMALL", 0)
    data = level_with(1, 600).assign(x=np.random.default_rng(1).normal(size=1200))
    fit = gv.fit("y ~ f + x", data, family="poisson")
    alone, among = fit.predict(data.tail(1), scale="link"), fit.predict(data, scale="link").tail(1)
    assert (alone.estimate - alone.lower).item() > 1.2 * (alone.upper - alone.estimate).item()
    pd.testing.assert_frame_equal(alone, among, atol=0.01)
