"""Ratios, amounts, references and the response scale, against least squares, draws and predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from support import studies

import geovary as gv

ENDS = ["estimate", "lower", "upper"]


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(3), 500
    table = pd.DataFrame({"age": rng.uniform(20, 80, n), "dose": rng.gamma(2, 5, n)})
    table["smokes"], table["school"] = rng.integers(0, 2, n), rng.choice(["none", "primary", "secondary"], n)
    eta = ((table.age - 45) / 25) ** 2 + 0.06 * table.dose + 0.7 * table.smokes - 1.6
    eta -= 0.5 * (table.school == "secondary")
    return table.assign(ill=rng.binomial(1, expit(eta)), visits=rng.poisson(np.exp(eta / 2 + 1)))


@pytest.fixture(scope="module")
def logistic(people):
    return gv.fit("ill ~ age + I(age^2) + dose + smokes + school", people, family="binomial", method="ml")


@pytest.fixture(scope="module")
def curved(people):
    return gv.fit("visits ~ s(age) + dose + school", people, family="poisson")


def rows_of(table):
    levels = [table.school == "primary", table.school == "secondary"]
    return np.column_stack([np.ones(len(table)), table.age, table.age**2, table.dose, table.smokes, *levels])


@pytest.fixture(scope="module")
def newton(people):
    """The logistic regression's estimates and their covariance, by Newton's method."""
    rows, beta = rows_of(people), np.zeros(7)
    for _ in range(12):
        p = expit(rows @ beta)
        covariance = np.linalg.inv(rows.T * (p * (1 - p)) @ rows)
        beta += covariance @ rows.T @ (people.ill - p)
    return beta, covariance


def wald(row, newton):
    return row @ newton[0] + np.array([0, -1.959964, 1.959964]) * np.sqrt(row @ newton[1] @ row)


def test_odds_ratios_per_any_amount(logistic, newton, people):
    iqr = people.dose.quantile(0.75) - people.dose.quantile(0.25)
    for per, step in ((10, 10), (-5, -5), ("iqr", iqr), ({"dose": "sd"}, people.dose.std())):
        table = logistic.fixed(ratio=True, per=per).set_index("term")
        expected = np.exp(wald(step * np.eye(7)[3], newton))
        assert_allclose(table.loc["dose", ENDS].astype(float), expected, rtol=1e-4)
        assert_allclose(logistic.coef("dose", per=per, ratio=True)[ENDS].iloc[0], expected, rtol=1e-4)
        assert_allclose(table.per[["dose", "smokes", "schoolprimary"]], [step, 1, np.nan])
        assert table.estimate["smokes"] == pytest.approx(np.exp(newton[0][4]), rel=1e-4)
    assert list(table.measure) == ["baseline odds"] + ["odds ratio"] * 6
    assert table.label["schoolsecondary"] == "school: secondary, against none"


def test_the_covariance_of_the_fixed_effects(logistic, newton, delta):
    scale = np.sqrt(np.outer(np.diag(newton[1]), np.diag(newton[1])))[1:, 1:]
    assert_allclose(logistic.vcov().iloc[1:, 1:] / scale, newton[1][1:, 1:] / scale, atol=2e-4)
    for fit in delta.values():
        assert_allclose(np.sqrt(np.diag(fit.vcov())), fit.fixed().sd, rtol=1e-6)
        assert list(fit.vcov(part="positive").index) == list(fit.fixed(part="positive").term)
        assert set(fit.fixed(ratio=True).measure) >= {"odds ratio", "ratio of means"}


def test_a_reference_takes_in_every_term_of_the_covariate(logistic, newton):
    table = logistic.effect("age", at={"age": [30, 45, 70]}, reference=45, ratio=True)
    expected = [np.exp(wald(np.r_[0, a - 45, a * a - 45**2, 0, 0, 0, 0], newton)) for a in (30, 45, 70)]
    assert_allclose(table[ENDS], expected, rtol=1e-3)
    assert set(table.reference) == {"age = 45"}
    levels = logistic.effect("school", reference="secondary")
    assert_allclose(levels[ENDS].iloc[1], wald(np.r_[0, 0, 0, 0, 0, 1, -1], newton), atol=1e-4)


def test_a_spline_against_a_reference_has_the_interval_of_the_difference(curved, people):
    ages = [25.0, people.age.median(), 75.0]
    table = curved.effect("s(age)", at={"age": ages}, ratio=True)
    draws = curved.draws(8000, new=people.iloc[[0, 0, 0]].assign(age=ages), scale="link").to_numpy()
    ends = np.exp(np.quantile(draws - draws[:, [1]], [0.025, 0.975], axis=0))
    assert_allclose(table[["lower", "upper"]], ends.T, rtol=0.01)
    assert_allclose(table[[*ENDS, "sd"]].iloc[1], [1, 1, 1, 0], atol=1e-9)
    lowest = curved.effect("s(age)", reference="lowest")
    assert lowest.estimate.min() == pytest.approx(0, abs=1e-12)
    assert 35 < lowest.attrs["reference"]["age"] < 55


def test_each_levels_curve_and_a_field_have_their_own_reference(people, counts):
    fit = gv.fit("visits ~ s(age, by=school)", people, family="poisson", method="reml")
    table = fit.effect("s(age, by=school)", at={"age": [70]}, reference=40)
    new = pd.DataFrame({"school": ["none", "primary", "secondary"]})
    old, young = (fit.predict(new.assign(age=age), scale="link").estimate for age in (70, 40))
    assert_allclose(table.estimate, old - young, atol=1e-9)
    moved = counts.effect("time(x)", reference=2001, per=10, ratio=True).iloc[-1]
    contrast = counts.contrast("x", {"year": 2005}, {"year": 2001}, per=10, ratio=True).iloc[0]
    assert_allclose(moved[ENDS].astype(float), contrast[ENDS], rtol=1e-4)


def test_the_averaged_risk_difference_is_the_delta_method_of_the_standardised_risks(logistic, newton, people):
    risks, slopes = [], []
    for value in (0, 1):
        rows = rows_of(people.assign(smokes=value))
        p = expit(rows @ newton[0])
        risks, slopes = [*risks, p.mean()], [*slopes, p * (1 - p) @ rows / len(p)]
    options = {"scale": "response", "others": "averaged"}
    assert_allclose(logistic.effect("smokes", **options).estimate, risks, rtol=1e-5)
    row, gap = logistic.effect("smokes", reference=0, **options).iloc[1], slopes[1] - slopes[0]
    assert_allclose([row.estimate, row.sd], [risks[1] - risks[0], np.sqrt(gap @ newton[1] @ gap)], rtol=1e-3)
    row = logistic.effect("smokes", reference=0, ratio=True, **options).iloc[1]
    gap = slopes[1] / risks[1] - slopes[0] / risks[0]
    upper = risks[1] / risks[0] * np.exp(1.959964 * np.sqrt(gap @ newton[1] @ gap))
    assert row.upper == pytest.approx(upper, rel=1e-3)


def test_held_covariates_give_the_prediction_at_their_means(curved, people):
    table = curved.effect("s(age)", scale="response", at={"school": "primary"})
    new = table[["age", "school"]].assign(dose=people.dose.mean())
    assert_allclose(table[ENDS], curved.predict(new)[ENDS], rtol=1e-6)


@pytest.mark.parametrize("part", [None, "presence"])
def test_an_averaged_effect_of_a_delta_model_is_the_mean_of_its_draws(delta, survey, part):
    fit = delta["bayes"]
    table = fit.effect("depth", at={"depth": [-1, 2]}, scale="response", others="averaged", part=part)
    for row in table.itertuples():
        draws = fit.draws(2000, seed=1, new=survey.assign(depth=row.depth), part=part).mean(axis=1)
        found = [draws.mean(), *draws.quantile([0.025, 0.975])]
        assert_allclose([row.estimate, row.lower, row.upper], found, atol=0.35 * draws.std())


def test_all_coefficients_come_in_one_table_with_the_names_of_the_areas():
    panel, counties = gv.demo_data()
    areas = gv.Areas(counties, id="FIPS")
    panel["size"] = np.where(panel.person_years > panel.person_years.median(), "large", "small")
    formula = "homicides ~ offset(log(person_years)) + size + police + space(1 + deprivation) + time(1)"
    fit = gv.fit(formula, panel, space=areas, time="year", family="poisson", integrate=False)
    table = fit.coef(per="iqr", ratio=True)
    assert list(table.columns[:4]) == ["coefficient", "FIPS", "name", "year"]
    for name, rows in table.groupby("coefficient"):
        assert_allclose(rows[ENDS], fit.coef(name, per="iqr", ratio=True)[ENDS], rtol=1e-6)
    slopes = table[table.coefficient == "deprivation"]
    assert list(slopes["name"]) == areas.names
    assert slopes.year.isna().all()
    assert table.year.dtype == "Int64"
    assert "size: small, against large" in set(table.label)
    assert set(fit.coef(deviation=True).coefficient) == {"Intercept", "deprivation"}


def test_r2_and_rmse_are_those_of_least_squares():
    panel = studies.panel()
    found = gv.fit("y ~ x", panel, method="ml").goodness_of_fit()
    left = panel.y - np.polyval(np.polyfit(panel.x, panel.y, 1), panel.x)
    expected = [panel.x.corr(panel.y) ** 2, np.sqrt((left**2).mean()), left.abs().mean(), len(panel)]
    assert_allclose(found[["r2", "rmse", "mae", "n"]], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.fixed(per={"dos": 2}), "Did you mean 'dose'"),
        (lambda fit: fit.fixed(per=0), "not an amount"),
        (lambda fit: fit.coef("school", per=10), "not the slope"),
        (lambda fit: fit.effect("age", per=10), "not the slope"),
        (lambda fit: fit.effect("age", reference={"dose": 1}), "runs over 'age'"),
        (lambda fit: fit.effect("age", reference="middle"), "median"),
        (lambda fit: fit.effect("school", reference="college"), "college"),
        (lambda fit: fit.effect("age", others="held"), 'scale="response"'),
        (lambda fit: fit.effect("age", scale="response", at={"age": 3, "dos": 1}), "the model reads"),
    ],
)
def test_what_has_no_meaning_is_refused(logistic, call, message):
    with pytest.raises(gv.GeovaryError, match=message):
        call(logistic)


def test_a_link_without_ratios_is_refused(held):
    for call in (held.fixed, held.coef, lambda ratio: held.effect("x", ratio=ratio)):
        with pytest.raises(gv.GeovaryError, match="not a ratio"):
            call(ratio=True)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("ill ~ smokes + school", {"family": "binomial", "trials": "n"}),
        ("ill ~ offset(log(n)) + smokes + school", {"family": "poisson"}),
    ],
)
def test_an_average_is_the_same_for_people_and_for_their_strata(people, formula, options):
    each = people[(people.school == "none") | (people.index < 150)].assign(n=1)
    strata = each.groupby(["smokes", "school"], as_index=False)[["ill", "n"]].sum()
    tables = [
        gv.fit(formula, rows, method="ml", **options).effect("smokes", scale="response", others="averaged")
        for rows in (each, strata)
    ]
    assert_allclose(tables[0][ENDS], tables[1][ENDS], rtol=1e-3)


@pytest.mark.parametrize("fields", ["", " + time(1, sd=0.1)"])
def test_a_trend_in_the_time_column_is_read_against_its_median(panel, fields):
    fit = gv.fit(f"cases ~ year + poly(x, 2){fields}", panel, time="year", family="poisson", method="ml")
    table = fit.effect("year", ratio=True)
    assert table.attrs["reference"] == {"year": 2003}
    assert_allclose(table[ENDS].iloc[-1], fit.coef("year", per=2, ratio=True)[ENDS].iloc[0], rtol=1e-6)
    assert list(fit.fixed(per=2).per[1:]) == [2, 1, 1]
