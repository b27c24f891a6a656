import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from support import studies

import geovary as gv
from geovary.results.prediction import predictors

BOTH = ["estimate", "sd"]
ALL = ["estimate", "sd", "lower", "upper"]


def test_smoothing_equals_dense_algebra(held, dense, panel):
    expected = dense.of(dense.rows(panel))
    assert_allclose(held.predict()[BOTH], expected, rtol=1e-4, atol=1e-6)
    observation = held.predict(interval="observation")
    assert_allclose(observation.sd, np.hypot(expected[:, 1], 0.5), rtol=1e-4)
    assert_allclose(observation.upper, observation.estimate + 1.959964 * observation.sd, rtol=1e-5)


def test_a_missing_response_is_left_out_and_predicted(held, panel):
    gappy = panel.assign(y=panel.y.mask((panel.area == "005") | (panel.index % 7 == 0)))
    dense = studies.Dense(gappy)
    for model in (held.model.replace(data=gappy), held.model.with_responses(gappy.y)):
        assert_allclose(model.fit("reml").predict()[BOTH], dense.of(dense.rows(panel)), rtol=1e-4, atol=1e-6)


def test_rows_come_back_in_order_with_their_labels_and_the_maps_spelling(counts, panel):
    new = panel.sample(frac=1, random_state=0).set_axis(["same"] * len(panel))
    found = counts.predict(new.assign(area=new.area.astype(int)))
    assert list(found.index) == list(new.index)
    assert list(found.area) == list(new.area)
    assert_allclose(found[ALL], counts.predict().sample(frac=1, random_state=0)[ALL], rtol=1e-6)


@pytest.mark.parametrize("interval", ["mean", "observation"])
def test_three_rows_predict_as_they_do_within_the_whole_table(panel, areas, interval):
    formula = "cases ~ offset(log(pop)) + poly(x, 2) + scale(year) + kind + s(pop) + space(1)"
    fit = gv.fit(formula, panel, space=areas, family="nbinom2")
    whole = fit.predict(panel, interval=interval)
    assert_frame_equal(
        fit.predict(panel.iloc[[40, 3, 77]], interval=interval), whole.iloc[[40, 3, 77]], rtol=1e-6
    )


def test_a_large_table_is_predicted_in_blocks_with_the_same_result(delta, grid, monkeypatch):
    fit = delta["ml"]
    whole, index = fit.predict(grid, terms=True), fit.index(grid)
    monkeypatch.setattr(predictors, "BLOCK_ROWS", 50)
    assert_frame_equal(fit.predict(grid, terms=True), whole, rtol=1e-6)
    assert_frame_equal(fit.index(grid), index, rtol=1e-6)


def test_the_offset_is_needed_again_and_rates_come_on_request(counts, panel):
    rates = counts.predict(panel.drop(columns="pop"), offset=False)
    assert_allclose(counts.predict()[ALL], rates[ALL].mul(panel["pop"], axis=0), rtol=1e-6)
    with pytest.raises(gv.GeovaryError, match="pop"):
        counts.predict(panel.drop(columns="pop"))


def test_forecasting_equals_fitting_with_the_future_rows_unanswered(panel, areas):
    formula = 'y ~ x + space(1, sd=0.3, model="besag") + time(1, model="ar1", sd=0.3, rho=0.6)'
    options = {"space": areas, "time": "year", "family": gv.families.gaussian(sd=0.5), "standardize": False}
    future = panel[panel.year == 2005].assign(year=2008, y=np.nan)
    forecast = gv.fit(formula, panel, **options).predict(future)
    together = gv.fit(formula, pd.concat([panel, future]), **options).predict().tail(len(future))
    assert_allclose(forecast[ALL], together[ALL], rtol=1e-5)


def test_forecasting_leaves_the_fitted_periods_as_they_were(counts, panel):
    both = counts.predict(pd.concat([panel, panel.tail(1).assign(year=2010)]), scale="link")
    assert_allclose(both[BOTH][:-1], counts.predict(scale="link")[BOTH], rtol=1e-4)
    assert both.sd.iloc[-1] > both.sd.iloc[-2]


def test_a_new_group_has_zero_mean_and_its_variance(panel):
    fit = gv.fit("y ~ 1 + (1 | area, sd=0.7)", panel, method="reml")
    new, intercept = fit.predict(pd.DataFrame({"area": ["new"]})).iloc[0], fit.fixed().iloc[0]
    assert new.estimate == pytest.approx(intercept.estimate)
    assert new.sd == pytest.approx(np.hypot(intercept.sd, 0.7), rel=1e-4)


def test_a_new_level_of_a_fixed_factor_or_a_changed_type_is_refused(panel):
    fit = gv.fit("y ~ x + kind", panel)
    with pytest.raises(gv.GeovaryError, match="'z'"):
        fit.predict(panel.assign(kind="z"))
    with pytest.raises(gv.GeovaryError, match="kind"):
        fit.predict(panel.assign(kind=1.5))


def test_points_off_the_mesh_are_an_error_not_a_zero(delta, grid):
    with pytest.raises(gv.GeovaryError, match="mesh"):
        delta["ml"].predict(grid.assign(X=1000 * grid.X))


def test_contributions_add_up_to_the_predictor(counts):
    table = counts.predict(scale="link", terms="contributions")
    pieces = ["offset", "fixed", *counts.model.fields.term]
    assert_allclose(table[pieces].sum(axis=1), table.estimate)
    fields = counts.predict(terms=True)
    slope = counts.fixed().estimate[1] + fields["space(x)"] + fields["time(x)"]
    assert_allclose(slope, counts.coef("x").estimate)


def test_maximum_likelihood_predicts_at_the_mode(delta, grid):
    fit = delta["ml"]
    presence, positive = (fit.predict(grid, part=part) for part in ("presence", "positive"))
    whole, link = fit.predict(grid), fit.predict(grid, scale="link")
    assert_allclose(whole.estimate, presence.estimate * positive.estimate)
    assert_allclose(whole[["estimate", "lower", "upper"]], np.exp(link[["estimate", "lower", "upper"]]))
    assert_allclose(
        link.sd, np.hypot(presence.sd / presence.estimate, positive.sd / positive.estimate), rtol=1e-5
    )
    assert_allclose(fit.predict(grid, interval=None).estimate, whole.estimate)


@pytest.mark.parametrize("scale", ["response", "link"])
@pytest.mark.parametrize("family", ["delta_gamma", "poisson", "binomial", "zi_poisson"])
def test_bayes_predictions_are_the_summaries_of_their_draws(survey, mesh, grid, family, scale):
    response = {"delta_gamma": "catch", "binomial": "I(count > 1)"}.get(family, "count")
    fit = gv.fit(f"{response} ~ depth + space(1)", survey, space=mesh, family=family)
    new = grid.head(8)
    found, draws = fit.predict(new, scale=scale), fit.draws(150_000, new=new, scale=scale)
    assert_allclose(found.sd, draws.std(), rtol=0.03)
    for column, values in {
        "estimate": draws.mean(),
        "lower": draws.quantile(0.025),
        "upper": draws.quantile(0.975),
    }.items():
        assert np.abs((found[column] - values) / found.sd).max() < (0.02 if column == "estimate" else 0.12)


@pytest.mark.parametrize(
    "family",
    ["nbinom2", "poisson", "binomial", "tweedie", "delta_gamma", "gamma", "lognormal", "student", "beta"],
)
def test_observation_intervals_hold_the_stated_share_of_simulations(survey, mesh, family):
    table = survey.assign(
        n=survey["count"] + 40, big=(survey["count"] + 1) * 50, share=(survey["count"] + 1) / 60
    )
    responses = {
        "poisson": "big",
        "tweedie": "catch",
        "delta_gamma": "catch",
        "gamma": "big",
        "lognormal": "big",
    }
    response = {**responses, "beta": "share", "student": "log(big)"}.get(family, "count")
    trials = "n" if family == "binomial" else None
    fit = gv.fit(f"{response} ~ depth + space(1)", table, space=mesh, family=family, trials=trials)
    new = table.head(5).assign(X=50.0)
    found, simulated = fit.predict(new, interval="observation", level=0.9), fit.simulate(20_000, new=new)
    assert_allclose(found.estimate, simulated.mean(axis=1), atol=0.03 * found.sd.max())
    for bound, share in ((found.lower, 0.05), (found.upper, 0.95)):
        assert (simulated.lt(bound, axis=0).mean(axis=1) < share + 0.008).all()
        assert (simulated.le(bound, axis=0).mean(axis=1) > share - 0.008).all()


def test_predicting_from_a_file_keeps_leading_zeros(counts, panel, tmp_path):
    panel.to_csv(tmp_path / "new.csv", index=False)
    assert_allclose(counts.predict(tmp_path / "new.csv")[ALL], counts.predict()[ALL], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "log"}, "scale='log'"),
        ({"interval": "prediction"}, "observation"),
        ({"scale": "link", "interval": "observation"}, "scale"),
        ({"offset": [1, 2]}, "True or False"),
        ({"new": pd.DataFrame({"area": []})}, "no rows"),
    ],
)
def test_a_mistaken_prediction_is_named(counts, options, message):
    with pytest.raises(gv.GeovaryError, match=message):
        counts.predict(**options)


def test_leaving_out_the_fields_needs_none_of_their_columns(held, dense, panel):
    new = pd.DataFrame({"x": [0.0, 2.0, 5.0]})
    rows = np.zeros((3, len(dense.mean)))
    rows[:, 0], rows[:, 1] = 1, new.x
    found = held.predict(new, exclude=["space", "time"])
    assert list(found.columns) == [*ALL, "median", "far_tail"]
    assert_allclose(found[BOTH], dense.of(rows), rtol=1e-4)
    whole = held.predict(terms="contributions")
    assert_allclose(held.predict(exclude="time(x)").estimate, whole.estimate - whole["time(x)"])
    with pytest.raises(gv.GeovaryError, match="area"):
        held.predict(new, exclude=["space(x)", "time"])


def test_a_count_is_not_predicted_without_its_trials(panel):
    fit = gv.fit("cbind(cases, pop - cases) ~ x", panel, family="binomial")
    with pytest.raises(gv.GeovaryError, match="trials"):
        fit.simulate(new=panel[["x"]])


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_the_interval_of_a_forecast_count_keeps_the_long_tails_of_few_periods(panel, level):
    table = panel[panel.year <= 2003].assign(cases=lambda t: 300 + t.index % 40 + 30 * (t.year % 2))
    fit = gv.fit("cases ~ time(1)", table, time="year", family="poisson")
    new = pd.DataFrame({"year": [2012]})
    found, simulated = fit.predict(new, interval="observation", level=level), fit.simulate(40_000, new=new)
    inside = simulated.iloc[0].between(found.lower[0], found.upper[0]).mean()
    assert inside == pytest.approx(level, abs=0.012)


@pytest.mark.parametrize("level", [0.2, 0.9, 0.999])
def test_with_a_known_mean_a_counts_interval_is_the_familys_own(level):
    from scipy.stats import nbinom

    table = pd.DataFrame({"y": np.random.default_rng(0).negative_binomial(0.7, 0.1, 100_000), "size": 1.0})
    fit = gv.fit("y ~ offset(log(size))", table, family=gv.families.nbinom2(phi=0.7), method="ml")
    found = fit.predict(
        pd.DataFrame({"size": np.geomspace(1e-4, 1e5, 60)}), interval="observation", level=level
    )
    exact = nbinom.interval(level, 0.7, 0.7 / (0.7 + found.estimate))
    assert_allclose(found[["lower", "upper"]].T, exact, rtol=2e-4)


def test_a_covariate_in_the_wrong_unit_is_an_error_not_infinity(counts, panel):
    wrong = panel.assign(x=panel.x.mask(panel.index == 7, 1e6))
    for call in (counts.predict, lambda new: counts.simulate(new=new)):
        with pytest.raises(gv.GeovaryError, match="overflows in rows 7"):
            call(wrong)


def test_one_row_can_be_given_as_a_dict_of_values(counts, panel):
    row = panel.iloc[7].to_dict()
    assert counts.predict(row).estimate.item() == pytest.approx(counts.predict().estimate[7])
