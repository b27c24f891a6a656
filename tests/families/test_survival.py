"""Times to an event, from reading them to survival curves, checks and scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.family_data import recorded_table, with_areas

import geovary as gv
from geovary.assess.validation.outcome_scores import concordance
from geovary.families.family import Response
from geovary.results.prediction.averages import average_outcomes, kaplan_meier

TABLE, AREAS = with_areas(recorded_table(), 4)
both = pytest.mark.parametrize("family", ["weibull", "cox"])


def fitted(family, table=TABLE, method="ml", right="x", left="Surv(days, died)", **options):
    return gv.fit(f"{left} ~ {right}", table, space=AREAS, family=family, method=method, threads=1, **options)


def verdicts(fit):
    return fit.check().set_index("check").verdict


@pytest.mark.parametrize("family", [gv.families.weibull(), gv.families.cox(knots=[0.1, 0.5, 1, 3])], ids=repr)
def test_a_censored_row_has_the_probability_of_its_bounds_and_exact_derivatives(family):
    lower, upper = np.array([[0.7, 0.7, 0.0, 0.2, 4.0, 0.05], [0.7, np.inf, 0.9, 2.0, 5.0, np.inf]])
    response, eta = (
        Response(np.where(lower > 0, lower, upper), lower=lower, upper=upper),
        np.linspace(-1, 0.5, 6)[None],
    )
    theta, step = np.log([1.3, 0.8, 1.6])[: len(family.parameters)], 1e-6
    likelihood = family.likelihood(response, theta)
    below, through = (family.cdf(bound, eta, theta, response)[1] for bound in (lower, upper))
    np.testing.assert_allclose(np.exp(likelihood.log_density(eta))[1:], (through - below)[1:])
    up, down = likelihood.by_row(eta + step), likelihood.by_row(eta - step)
    exact = likelihood.by_row(eta)[1], -likelihood.by_row(eta)[2], likelihood.third(eta)
    for ours, a, b in zip(exact, up, down, strict=True):
        np.testing.assert_allclose(ours.ravel(), (a - b).ravel() / (2 * step), atol=1e-6)
    for j, move in enumerate(step * np.eye(len(theta))):
        up, down = (family.likelihood(response, theta + side * move).by_row(eta) for side in (1, -1))
        for ours, a, b in zip(likelihood.sensitivities(eta), up, down, strict=True):
            np.testing.assert_allclose(ours[j], (a - b) / (2 * step), atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"days": TABLE.days.mask(TABLE.index == 7, -3), "died": 1}, r"-3\S* in .*\b7\b"),
        (
            {"days": TABLE.days.mask(TABLE.index == 7, -3), "died": (TABLE.index != 7) * 1},
            r"-3\S* in .*\b7\b",
        ),
        ({"days": TABLE.days.mask(TABLE.index == 7, 0), "died": 1}, "0 in row 7.*part of a day"),
        ({"died": 0}, "has no events"),
        ({"died": TABLE.died + 1}, "must be 1 for an event"),
        ({"days": 5.0}, "is 5 in every row"),
    ],
)
@both
def test_times_that_cannot_be_fitted_name_their_rows(family, changes, message):
    with pytest.raises(gv.GeovaryError, match=message):
        fitted(family, TABLE.assign(**changes))


@both
@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_the_unit_of_time_changes_no_curve(family, method):
    right, rows = "x + space(1, model='besag')", TABLE.head(3)
    years, seconds = (
        fitted(family, TABLE.assign(days=TABLE.days * u), method, right) for u in (1 / 365, 86400)
    )
    assert not seconds.posterior.diagnostics.problems
    columns = ["estimate", "sd", "lower", "upper"]
    a, b = (
        years.predict(rows, times=np.array([60, 500]) / 365),
        seconds.predict(rows, times=[60 * 86400, 500 * 86400]),
    )
    np.testing.assert_allclose(a[columns], b[columns], atol=2e-3)
    a, b = (fit.predict(rows, interval="observation") for fit in (years, seconds))
    np.testing.assert_allclose(
        a[["lower", "median", "upper"]] * 365 * 86400, b[["lower", "median", "upper"]], rtol=0.05
    )


def test_a_weibull_curve_follows_from_the_tables_and_one_shape_is_a_weibull():
    fit, row = fitted("weibull", standardize=False), pd.DataFrame({"x": [0.7]})
    hazard, shape = np.exp(fit.fixed().estimate @ [1, 0.7]), fit.hyper().estimate.item()
    times = np.array([0, 30, 3000])
    np.testing.assert_allclose(fit.predict(row, times=times).estimate, np.exp(-hazard * times**shape))
    same = fitted(gv.families.cox(df=1))
    assert same.posterior.log_marginal == pytest.approx(fit.posterior.log_marginal, abs=1e-5)


@both
def test_curves_and_times_agree_with_draws(family):
    fit, rows = fitted(family, method="bayes", right="x + space(1)"), TABLE.head(3)
    curves, draws = (
        fit.predict(rows, times=[50, 300], threshold=0.5),
        fit.draws(8000, new=rows, times=[50, 300]),
    )
    assert np.abs((curves.estimate - draws.mean().to_numpy()) / curves.sd).max() < 0.1
    np.testing.assert_allclose(curves.sd, draws.std(), rtol=0.05)
    np.testing.assert_allclose(curves.p_above, (draws > 0.5).mean(), atol=0.03)
    times, simulated = fit.predict(rows, interval="observation", level=0.8), fit.simulate(8000, new=rows)
    for name, share in ("lower", 0.1), ("estimate", 0.5), ("upper", 0.9):
        np.testing.assert_allclose(simulated.le(times[name], axis=0).mean(axis=1), share, atol=0.02)


def test_the_average_smooth_curve_follows_kaplan_meier():
    [curve] = average_outcomes(fitted("cox", right="1"), times=[40, 100, 250, 600])
    sample = stats.CensoredData.right_censored(TABLE.days, TABLE.died == 0)
    np.testing.assert_allclose(curve.observed, stats.ecdf(sample).sf.evaluate(curve.time))
    np.testing.assert_allclose(curve.estimate, curve.observed, atol=0.015)
    tied = Response(
        times := np.array([1.0, 2, 2, 3]),
        weights=np.array([2.0, 1, 1, 1]),
        lower=times,
        upper=np.array([1, 2, np.inf, 3]),
    )
    np.testing.assert_allclose(kaplan_meier(tied, np.array([0.5, 1, 2, 4])), [1, 0.6, 0.4, np.nan])


def test_residuals_allow_for_censoring():
    fit = fitted("cox", right="x + space(1)")
    assert stats.kstest(fit.residuals(), "norm").pvalue > 0.01
    martingale = fitted("cox").residuals("response")
    assert martingale.sum() == pytest.approx(0, abs=0.01)
    assert (martingale[TABLE.died == 0] < 0).all()


def test_residuals_hold_where_the_baseline_alone_would_overflow():
    usual, steep = (
        fitted("weibull", TABLE.assign(days=days), "reml") for days in (TABLE.days, 2e9 * TABLE.days**0.03)
    )
    np.testing.assert_allclose(steep.residuals("response"), usual.residuals("response"), atol=0.01)


def test_a_higher_hazard_is_never_called_a_longer_time():
    [sentence] = [text for text in fitted("cox").findings() if "higher x" in text]
    assert "higher hazard: hazard ratio 1.5" in sentence


def test_checks_find_a_wrong_baseline_and_hazards_that_cross():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=1500), rng.exponential(size=1500)
    humped = pd.DataFrame({"x": x, "days": np.expm1(np.minimum(noise * np.exp(-x / 2), 30)) ** 0.5})
    crossing = pd.DataFrame({"x": x, "days": noise ** np.exp(0.3 * x)})
    found = [
        verdicts(gv.fit("days ~ x", t, family=f, method="ml"))
        for t, f in ((humped, "weibull"), (humped, "cox"), (crossing, "cox"))
    ]
    assert found[0]["baseline hazard"] == "fail"
    assert found[1]["baseline hazard"] == found[1]["proportional hazards"] == "pass"
    assert found[2]["proportional hazards"] == "fail"


def test_a_level_with_no_events_is_named():
    table = TABLE.assign(g=np.where(TABLE.index < 30, "a", "b"), died=TABLE.died * (TABLE.index >= 30))
    fit, rest = fitted("weibull", table, right="x + g"), fitted("weibull", table[30:])
    assert "no events where 'g' is 'a'" in fit.design.unbounded[0]
    assert fit.coef("x").estimate.item() == pytest.approx(rest.coef("x").estimate.item(), abs=1e-3)


def test_concordance_counts_every_comparable_pair():
    rng = np.random.default_rng(0)
    time, predicted, seen, weights = (
        rng.integers(1, 12, 60),
        rng.integers(0, 9, 60),
        rng.random(60) < 0.7,
        rng.random(60),
    )
    rows = pd.DataFrame(
        {
            "fold": np.arange(60) % 2,
            "observed": np.where(seen, time, np.nan),
            "followed": time,
            "estimate": predicted,
        }
    )
    first = seen[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~seen))
    pairs = first * np.equal.outer(*[rows.fold.to_numpy()] * 2) * np.outer(weights, weights)
    right = (predicted[:, None] < predicted) + (predicted[:, None] == predicted) / 2
    assert concordance(rows, weights)[0] == pytest.approx((pairs * right).sum() / pairs.sum())


@pytest.mark.parametrize("method", ["ml", "mcmc"])
def test_validation_does_not_depend_on_the_unit_of_time(method):
    options, table = {"draws": 100, "chains": 2} if method == "mcmc" else {}, TABLE.head(120)
    short, long = (
        gv.cross_validate(
            fitted("weibull", table.assign(days=table.days * unit), method, **options), folds=2, threads=1
        ).scores.estimate
        for unit in (1 / 365, 1e6 / 365)
    )
    assert list(short.index) == ["log_score", "concordance"]
    # A density per unit of time changes with the unit.
    assert long.log_score - table.died.mean() * np.log(1e6) == pytest.approx(short.log_score, abs=0.015)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted("cox").predict(times=-1), "none negative"),
        (lambda: fitted("cox").predict(times=3, scale="link"), "asks for a probability"),
        (lambda: gv.families.cox(knots=[3, 1]), "rising order"),
        (lambda: fitted(gv.families.cox(df=6), TABLE.assign(days=np.ceil(TABLE.days / 300))), "at most df=2"),
        (lambda: gv.families.resolve("delta_weibull"), "weibull is not one"),
    ],
)
def test_what_has_no_meaning_for_times_is_refused(call, message):
    with pytest.raises(gv.GeovaryError, match=message):
        call()
