"""What a relative risk is relative to: expected counts, strata, levels and regions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from support import studies
from support.grids import grid_areas

import geovary as gv
from geovary.design.specification.model_formula import parse_formula
from geovary.results.risk.relative_risk import describe, mapped_factors

ALL = ["estimate", "sd", "lower", "upper"]
COUNTS = {"cases": "cases", "population": "pop"}


@pytest.fixture(scope="module")
def strata():
    """The south is much older than the north, and no area has any risk of its own."""
    rng = np.random.default_rng(0)
    keys = pd.MultiIndex.from_product([studies.IDS, [20, 50, 80], ["f", "m"]], names=["area", "years", "sex"])
    table = keys.to_frame(index=False).assign(age=lambda t: "from " + t.years.astype(str))
    south = table.area.astype(int) >= 8
    table["region"] = np.where(south, "south", "north")
    table["pop"] = (rng.uniform(2e4, 4e4, len(table)) * np.where(south == (table.years == 80), 3, 1)).round()
    table["cases"] = rng.poisson(table["pop"] * 1e-4 * np.exp(0.05 * table.years + 0.3 * (table.sex == "m")))
    return table


@pytest.fixture(scope="module")
def diseases():
    """One is common and rises to the east; the other is rare and rises to the south."""
    rng = np.random.default_rng(1)
    table = pd.MultiIndex.from_product([studies.IDS, ["lung", "skin"]], names=["area", "disease"]).to_frame(
        index=False
    )
    number, lung = table.area.astype(int), table.disease == "lung"
    table["truth"] = 0.3 * (np.where(lung, number % 4, number // 4) - 1.5)
    table["pop"] = 50_000
    table["cases"] = rng.poisson(table["pop"] * np.where(lung, 1e-2, 2e-3) * np.exp(table.truth))
    return table


def counted(terms, table, areas, **options):
    return gv.fit(f"cases ~ offset(log(pop)) + {terms}", table, space=areas, family="poisson", **options)


@pytest.mark.parametrize(("name", "unit"), [("road_km", 1.2), ("pop", 1), ("E", 1), ("expected", 1000)])
def test_a_risk_does_not_depend_on_the_offsets_name_or_size(name, unit):
    rng = np.random.default_rng(0)
    size = rng.uniform(20, 60, 36)
    table = pd.DataFrame({"area": range(36), name: unit * size, "cases": rng.poisson(1.5 * size)})
    areas = grid_areas(6, 6, range(36), "area")
    fit = gv.fit(f"cases ~ offset(log({name})) + space(1)", table, space=areas, family="poisson")
    risk, overall = fit.risk(), table.cases.sum() / table[name].sum()
    assert_allclose(risk.estimate, fit.predict(offset=False).estimate / overall, rtol=1e-6)
    assert risk.attrs["reference"] == pytest.approx(overall)
    assert set(risk.relative_to) == {f"the rate of all the data ({overall:.4g} per unit of {name})"}
    assert f"per 100,000 of {name}" in risk.attrs["description"] == describe(fit)
    assert "a rate of 2 per" in fit.risk(reference=2).relative_to[0]


def test_expected_counts_are_an_offset_that_survives_printing():
    formula = parse_formula("y ~ expected(2 * E) + x", ["y", "E", "x"])
    assert formula.offsets == parse_formula("y ~ offset(log(2 * E))", ["y", "E"]).offsets
    assert str(formula) == "y ~ x + expected(2 * E)"
    assert formula.plus("space(1)").expected == formula.expected != ()


@pytest.mark.parametrize(
    ("terms", "family", "message"),
    [
        ("expected(log(pop))", "poisson", r"Write expected\(pop\)"),
        ("expected(pop) + expected(years)", "poisson", "one set"),
        ("expected(pop)", "gaussian", "log link"),
        ("sex:expected(pop)", "poisson", "term of its own"),
    ],
)
def test_mistaken_expected_counts_are_named(strata, terms, family, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model(f"cases ~ {terms}", strata, family=family)


@pytest.mark.parametrize(
    "terms", ["age * sex", "years + sex", "s(years, knots=4) + (1 | sex)", "sex + space(0 + age)"]
)
def test_the_age_structure_is_not_mapped_as_risk(strata, areas, terms):
    fit = counted(f"{terms} + space(1)", strata, areas, integrate=False)
    risk, crude = fit.risk(), fit.risk(strata=[])
    assert_allclose(risk.estimate, 1, atol=0.07)
    assert crude.estimate.max() > 2 * crude.estimate.min()
    assert "standardised over" in risk.relative_to[0] and "pooled over" in crude.relative_to[0]
    assert_allclose(fit.risk(reference=2 * risk.attrs["reference"]).estimate, risk.estimate / 2)


def test_crossed_strata_give_the_classical_expected_counts(strata, areas):
    fit = counted("age * sex + space(1)", strata, areas)
    rates = strata.groupby(["age", "sex"]).cases.transform("sum") / strata.groupby(["age", "sex"])[
        "pop"
    ].transform("sum")
    for by in ("area", "region"):
        risk, expected = fit.risk(by=by), (rates * strata["pop"]).groupby(strata[by]).sum()
        assert_allclose(risk.expected, expected, rtol=1e-7)
        assert_allclose(risk.ratio, strata.groupby(by).cases.sum() / expected, rtol=1e-7)
        assert_allclose(gv.expected_counts(strata, **COUNTS, strata=["age", "sex"], by=by).expected, expected)
    assert list(fit.risk(by="sex").columns[:2]) == ["area", "sex"]


def test_a_stratum_without_cases_adds_no_expected_ones(strata, areas):
    table = strata.assign(cases=strata.cases * (strata.years > 20))
    risk = counted("age + space(1)", table, areas).risk()
    assert_allclose(
        risk.expected, gv.expected_counts(table, **COUNTS, strata="age", by="area").expected, rtol=1e-6
    )
    assert_allclose(risk.estimate, 1, atol=0.07)


def test_a_binomial_risk_is_standardised_too(strata, areas):
    risk = gv.fit("cases ~ age + space(1)", strata, space=areas, family="binomial", trials="pop").risk()
    assert_allclose(
        risk.expected, gv.expected_counts(strata, **COUNTS, strata="age", by="area").expected, rtol=1e-6
    )
    assert_allclose(risk.estimate, 1, atol=0.07)


def test_a_group_nested_in_areas_is_part_of_their_risk(strata, areas):
    table = strata.assign(tract=strata.area + strata.sex)
    assert counted("age + (1 | tract)", table, areas).risk().relative_to[0].endswith("standardised over age")


def test_pooled_periods_do_not_map_when_an_area_was_observed(areas):
    table = pd.MultiIndex.from_product([studies.IDS, range(6)], names=["area", "year"]).to_frame(index=False)
    table = table[(table.area.astype(int) < 8) == (table.year < 3)].assign(pop=1e5)
    table["cases"] = np.random.default_rng(0).poisson(200 * np.exp(0.3 * table.year))
    risk = counted("space(1) + time(1)", table, areas, time="year").risk(average="time")
    assert_allclose(risk.estimate, 1, atol=0.06)
    assert risk.relative_to[0].endswith("standardised over year")


@pytest.mark.parametrize("terms", ["space(0 + disease)", "space(1, per=disease)"])
def test_each_disease_has_its_own_map_and_reference(diseases, areas, terms):
    fit = counted(terms, diseases, areas)
    risk, pooled = fit.risk(by="disease"), fit.risk()
    rates = diseases.groupby("disease").cases.transform("mean")
    assert_frame_equal(risk[["area", "disease"]], diseases[["area", "disease"]], check_dtype=False)
    assert_allclose(risk[ALL], fit.predict()[ALL].div(rates, axis=0), rtol=1e-5)
    assert_allclose(risk.total, diseases.truth, atol=0.25)
    assert_allclose(pooled.total, (risk.total * rates).groupby(risk.area).sum() / rates[:2].sum(), atol=1e-6)
    assert "by='disease' separates them" in pooled.attrs["description"]
    assert mapped_factors(fit) == ["disease"]

    gappy = counted(terms, diseases[diseases.area != "005"], areas).risk(by="disease")
    assert_allclose(np.log(gappy.estimate / risk.estimate), 0, atol=0.3)
    assert gappy.observed.isna().sum() == 2


def test_a_level_that_the_model_ignores_has_no_risk_of_its_own(diseases, areas):
    fit = counted("space(1)", diseases, areas)
    assert "pooled, and not standardised" in fit.risk().attrs["description"]
    with pytest.raises(gv.GeovaryError, match=r"Add factor\(disease\)"):
        fit.risk(by="disease")
    with pytest.raises(gv.GeovaryError, match="no term of the model uses"):
        fit.risk(strata="disease")


def test_a_regions_risk_is_the_posterior_of_its_total():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"area": range(100), "state": np.arange(100) // 50, "E": 2.0})
    table["cases"] = rng.poisson(2 * np.exp(rng.normal(0, 0.7, 100)))
    areas = grid_areas(10, 10, range(100), "area")
    fit = gv.fit("cases ~ expected(E) + space(1)", table, space=areas, family="poisson")
    risk = fit.risk(1.3, by="state")
    draws = fit.draws(8000, new=table).T.groupby(table.state).sum().T / 100
    assert_allclose(risk.estimate, fit.predict().estimate.groupby(table.state).sum() / 100, rtol=1e-6)
    assert_allclose(risk.sd, draws.std(), rtol=0.15)
    assert_allclose(risk.p_exceed, (draws > 1.3).mean(), atol=0.08)


@pytest.mark.parametrize("others", ["", "0 + half + "])
def test_the_levels_of_a_factor_do_not_depend_on_their_order(diseases, areas, others):
    table = diseases.assign(half=np.where(diseases.area.astype(int) % 2, "odd", "even"))
    found = []
    for levels in (["lung", "skin"], ["skin", "lung"]):
        ordered = table.assign(disease=pd.Categorical(table.disease, levels))
        fit = counted(f"{others}space(0 + disease, model='besag', sd=0.3)", ordered, areas, method="reml")
        found.append(
            fit.coef("disease", ratio=True).astype({"disease": str}).sort_values(["area", "disease"])
        )
    assert_allclose(found[0][ALL], found[1][ALL], rtol=1e-4)
    assert_allclose(
        found[0].estimate, fit.predict(table.assign(half="even"), offset=False).estimate, rtol=1e-6
    )


def test_a_difference_from_the_first_level_names_it(strata, areas):
    assert set(counted("age", strata, areas).coef("age", ratio=True).reference) == {"from 20"}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("cases ~ offset(log(pop)) + age + space(1)", {"family": "nbinom2"}),
        ("cases ~ expected(pop / 100) + age + space(1)", {"family": "poisson"}),
        ("cases ~ age + space(1)", {"family": "binomial", "trials": "pop"}),
        ("cbind(cases, pop - cases) ~ age + space(1)", {"family": "binomial"}),
    ],
)
def test_a_stratum_with_no_people_and_no_cases_changes_nothing(strata, areas, formula, options):
    nobody = strata.head(3).assign(pop=0, cases=0, age=["from 20", "from 110", None])
    table = pd.concat([nobody, strata], ignore_index=True)
    fit, without = (gv.fit(formula, t, space=areas, integrate=False, **options) for t in (table, strata))
    assert_frame_equal(fit.risk(), without.risk())
    assert "3 rows (0, 1, 2)" in fit.design.notes[0]
    assert not fit.predict(nobody.head(1), interval="observation")[ALL].any(axis=None)
    assert not fit.simulate(5, new=nobody.head(1)).any(axis=None)


def test_cases_among_no_people_are_refused(strata):
    table = strata.assign(pop=strata["pop"].mask(strata.index == 4, 0))
    with pytest.raises(gv.GeovaryError, match=r"1 row \(4\)"):
        gv.Model("cases ~ offset(log(pop))", table, family="poisson")
    with pytest.raises(gv.GeovaryError, match=r"no people in 1 row \(4\)"):
        gv.expected_counts(table, **COUNTS, strata="age", by="area")


def test_ratios_and_direct_rates_have_their_textbook_intervals():
    table = pd.DataFrame(
        {"town": list("aabb"), "age": [1, 2] * 2, "cases": [3, 9, 0, 0], "pop": [900, 100, 50, 0]}
    )
    standard = pd.DataFrame({"age": [2.0, 1.0], "cases": [40, 6], "pop": [2000, 6000]})
    found = gv.expected_counts(table, **COUNTS, strata="age", by="town", standard=standard, per=1000)
    assert_allclose(found.expected, [2.9, 0.05])
    assert_allclose(found.lower * found.expected, [stats.chi2.ppf(0.025, 24) / 2, 0])
    assert_allclose(found.upper * found.expected, stats.chi2.ppf(0.975, [26, 2]) / 2)
    weights = np.array([750 / 900, 250 / 100])
    rate, variance = weights @ [3, 9], weights**2 @ [3, 9]
    assert found.standardised_rate[0] == pytest.approx(rate)
    assert found.standardised_lower[0] == pytest.approx(
        variance / 2 / rate * stats.chi2.ppf(0.025, 2 * rate**2 / variance)
    )
    assert list(found.uncovered) == [0, 0.25]
    rates = gv.expected_counts(table, **COUNTS, strata="age", by="town", standard={1: 0.001, 2: 0.02})
    assert_allclose(rates.expected, found.expected)
    for wrong, message in (({1: 0.001}, "no row for '2'"), ({1: 100, 2: 2000}, "Divide rates per 100,000")):
        with pytest.raises(gv.GeovaryError, match=message):
            gv.expected_counts(table, **COUNTS, strata="age", by="town", standard=wrong)


def test_a_key_among_the_strata_has_a_standard_for_each_level(strata):
    both = gv.expected_counts(strata, **COUNTS, strata=["age", "sex"], by=["area", "sex"]).query("sex == 'm'")
    alone = gv.expected_counts(strata[strata.sex == "m"], **COUNTS, strata="age", by="area")
    shown = ["expected", "standardised_rate", "standardised_upper"]
    assert_allclose(both[shown], alone[shown])


def test_lung_cancer_in_pennsylvania_is_standardised(shared):
    folder = shared / "data/pennsylvania"
    table, areas = pd.read_csv(folder / "strata.csv"), gv.Areas(folder / "counties.geojson", id="county")
    formula = "cases ~ offset(log(population)) + age + sex + race + space(1)"
    risk = gv.fit(formula, table, space=areas, family="poisson").risk().set_index("county")
    counties = gv.expected_counts(
        table, cases="cases", population="population", strata=["age", "sex", "race"], by="county"
    )
    usual = gv.fit("observed ~ expected(expected) + space(1)", counties, space=areas, family="poisson").risk()
    usual = usual.set_index("county").loc[risk.index]
    assert_allclose(risk.expected, usual.expected, rtol=0.01)
    assert_allclose(risk.estimate, usual.estimate, rtol=0.03)
    assert (risk.observed["sullivan"], round(usual.expected["sullivan"], 1)) == (3, 7.4)
    assert risk.p_exceed["sullivan"] < 0.5
