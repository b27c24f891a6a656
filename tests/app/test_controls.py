"""Each control for a kind of observation or validation gives what the same option gives in Python."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from support.saved_models import counties, panel

import geovary as gv
from geovary.cli.commands import geovary


def richer():
    table, rng = panel(), np.random.default_rng(18)
    size = len(table)
    y, wait = table["x"] + rng.normal(size=size), rng.exponential(np.exp(-0.7 * table["x"]))
    return table.assign(
        y=y,
        top=y + rng.integers(0, 2, size),
        w=rng.integers(1, 4, size),
        error=rng.uniform(0.5, 1.5, size),
        shown=np.where(table["cases"] < 10, "<10", table["cases"].astype(str)),
        days=np.minimum(wait, 2),
        fate=np.where(wait < 2, "died", "alive"),
        grade=np.array(["mild", "bad", "worst"])[np.digitize(y, [-0.5, 0.5])],
    )


def fitted(formula, table=None, **options):
    return gv.fit(
        formula,
        richer() if table is None else table,
        space=gv.Areas(counties(), id="id"),
        time="year",
        **options,
    )


def choose(user, response, family, table=None):
    """The response on x alone, with More options open."""
    user.prepare(richer() if table is None else table)
    user.select("Response", response)
    user.select("Kind of response", family)
    user.tick("x")
    user.select("The baseline", "shared")
    user.select("The slope of x", "shared")
    user.click("#more summary")


def assert_fits(user, expected):
    user.fit()
    found, wanted = gv.load(user.download("Model")).fixed(), expected.fixed()
    assert_allclose(found[["estimate", "sd"]], wanted[["estimate", "sd"]], rtol=1e-4, atol=1e-6)


def assert_same(path, expected, *columns):
    assert_allclose(pd.read_csv(path)[list(columns)], expected[list(columns)], rtol=1e-4, atol=1e-8)


def test_weights_and_known_standard_errors(user):
    choose(user, "y", "gaussian")
    user.select("Weights", "w")
    user.select("Known standard errors", "error")
    assert "The noise depends on" not in user.text()
    assert_fits(user, fitted("y ~ x", weights="w", se="error"))


def test_the_dispersion_and_a_column_of_upper_bounds(user):
    choose(user, "y", "gaussian")
    user.tick("The noise depends on: g")
    user.select("Upper bound of the response", "top")
    assert_fits(user, fitted({"mean": "censored(y, top) ~ x", "dispersion": "~ g"}))


def test_counts_given_as_below_ten_are_censored_with_no_further_choice(user):
    assert 0 < (richer()["shown"] == "<10").mean() < 1
    user.prepare(richer())
    user.select("Response", "shown")
    assert user.control("Kind of response").input_value() == "nbinom2" and "are censored" in user.text()
    user.select("The baseline", "shared")
    assert_fits(user, fitted("shown ~ 1", family="nbinom2"))


@pytest.mark.parametrize(("delay", "term"), [("lag", "lag(x, 1)"), ("lags", "lags(x, 2)")])
def test_a_covariate_is_delayed(user, delay, term):
    table = (
        richer().drop_duplicates(["id", "year"]).assign(year=lambda rows: rows["year"].rank(method="dense"))
    )
    choose(user, "y", "gaussian", table)
    user.select("Delay of x", delay)
    user.type("Periods of delay of x", "soon")
    assert "must be a whole number" in user.text()
    user.type("Periods of delay of x", term[-2])
    assert_fits(user, fitted(f"y ~ {term}", table))


def load_grid(user):
    grid = pd.DataFrame({"id": counties()["id"], "year": 2005, "x": 0.5})
    grid.to_csv("grid.csv", index=False)
    user.go("predict")
    user.load("grid", "grid.csv")
    return grid


def test_survival_is_fitted_and_predicted_at_the_users_times(user):
    choose(user, "days", "weibull")
    assert "Choose “Status”" in user.text() and not user.control("Exposure").count()
    user.select("Status", "fate")
    user.select("The event", "died")
    expected = fitted("Surv(days, died) ~ x", richer().eval("died = days < 2"), family="weibull")
    assert_fits(user, expected)
    grid = load_grid(user)
    user.type("Times", "0.5, 1")
    user.run("prediction")
    assert_same(user.download("the prediction"), expected.predict(grid, times=[0.5, 1]), "time", "estimate")
    assert not user.page.locator("#index").count()


def test_categories_take_their_order_or_their_reference_and_are_predicted(user):
    choose(user, "grade", "ordinal")
    assert "from lowest to highest" in user.text("#formula_view")
    user.type("Order of the categories", "mild，bad，worst")
    expected = fitted("grade ~ x", family=gv.families.ordinal(categories=["mild", "bad", "worst"]))
    assert_fits(user, expected)
    grid = load_grid(user)
    user.run("prediction")
    assert_same(user.download("the prediction"), expected.predict(grid), "estimate")
    user.go("model")
    user.select("Kind of response", "multinomial")
    user.select("Reference category", "mild")
    assert_fits(
        user, fitted("grade ~ x", family=gv.families.multinomial(categories=["mild", "bad", "worst"]))
    )


def test_the_users_own_folds_any_horizon_and_a_threshold(user):
    choose(user, "cases", "nbinom2")
    user.fit()
    fit = fitted("cases ~ x", family="nbinom2")
    user.go("validate")
    user.select("What is predicted", "column")
    user.select("Column of folds", "g")  # which the model does not use, and so does not hold
    user.run("validation")
    assert_same(user.download("the scores"), gv.cross_validate(fit, folds="g").scores, "estimate")
    user.select("What is predicted", "forecast")
    user.type("Periods ahead", "2")
    user.run("validation")
    assert_same(user.download("the scores"), gv.cross_validate(fit, horizon=2).scores, "estimate")
    user.go("predict")
    user.type("Periods ahead", "30")
    user.type("Threshold", "12")
    user.run("forecast")
    later = gv.repeat_grid(richer().query("year == 2005"), "year", range(2006, 2036))
    expected = fit.predict(later, interval="observation", threshold=12)
    assert_same(user.download("the forecast"), expected, "year", "p_above")


def test_expected_counts_come_from_strata(user):
    rng, areas = np.random.default_rng(2), counties()[["id"]]
    table = areas.assign(smoking=rng.normal(size=len(areas))).merge(
        pd.DataFrame({"age": ["young", "old"]}), how="cross"
    )
    table["pop"] = rng.integers(500, 5000, len(table))
    table["cases"] = rng.poisson(table["pop"] * np.where(table["age"] == "old", 0.03, 0.002))
    user.load_table(table)
    user.load_map(counties())
    user.go("join")
    user.tick("Work out expected counts from strata, such as age")
    assert "choose “Cases”, “Population” and “Strata”" in user.text()
    user.select("Cases", "cases")
    user.select("Population", "pop")
    user.tick("Strata: age")
    user.confirm()
    user.go("model")
    user.tick("smoking")
    user.select("The baseline", "shared")
    user.select("The slope of smoking", "shared")
    assert user.text("#formula") == "observed ~ expected(expected) + smoking"
    by_age = table.groupby("age")[["cases", "pop"]].transform("sum")
    sums = (
        table.assign(E=table["pop"] * by_age["cases"] / by_age["pop"])
        .groupby(["id", "smoking"])[["cases", "E"]]
        .sum()
    )
    assert_fits(user, gv.fit("cases ~ expected(E) + smoking", sums.reset_index(), family="nbinom2"))
    assert CliRunner().invoke(geovary, shlex.split(user.page.text_content("#command"))[1:]).exit_code == 0
