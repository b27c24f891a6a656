import numpy as np
import pytest
from numpy.testing import assert_allclose

import geovary as gv

ALL = ["estimate", "sd", "lower", "upper"]


@pytest.fixture(scope="module")
def section(panel):
    table = panel[panel.year == 2003].reset_index(drop=True)
    return table.assign(E=table["pop"] * 1.3e-3)


def test_relative_risk_against_expected_counts(section, areas):
    fit = gv.fit("cases ~ expected(E) + x + space(1)", section, space=areas, family="poisson")
    risk = fit.risk()
    assert_allclose(risk[ALL], fit.predict(offset=False)[ALL], rtol=1e-5)
    assert fit.risk(threshold=risk.lower[3]).p_exceed[3] == pytest.approx(0.975, abs=1e-3)
    assert set(risk.risk_level[risk.p_exceed > 0.95]) == {"high"}
    assert_allclose(risk.total, fit.coef("Intercept", deviation=True).estimate, atol=1e-9)
    assert_allclose(risk.total, risk.structured + risk.unstructured, atol=1e-9)
    assert "rate" not in risk
    assert_allclose(fit.risk(population="pop").rate, 1e5 * fit.predict().estimate / section["pop"], rtol=1e-6)


def test_the_unit_of_a_population_offset_changes_neither_risks_nor_rates(section, areas):
    people, scaled = (
        gv.fit(f"cases ~ offset({offset}) + space(1)", section, space=areas, family="poisson")
        for offset in ("log(pop)", "log(pop / 1000)")
    )
    shown = [*ALL, "p_exceed", "rate", "rate_lower"]
    assert_allclose(people.risk()[shown], scaled.risk()[shown], rtol=1e-3, atol=1e-4)
    assert_allclose(people.risk().rate, 1e5 * people.predict().estimate / section["pop"], rtol=1e-6)
    assert np.average(people.risk().estimate, weights=section["pop"]) == pytest.approx(1, abs=0.01)


def test_a_besag_field_and_a_group_effect_are_the_two_parts(panel, areas):
    formula = 'cases ~ offset(log(pop / 100000)) + x + space(1, model="besag") + (1 | area)'
    fit = gv.fit(formula, panel[panel.area != "006"], space=areas, family="poisson")
    risk = fit.risk().set_index("area")
    assert len(risk) == 16
    assert_allclose(risk.structured, fit.effect("space(Intercept)").estimate)
    assert_allclose(risk.unstructured, fit.effect("(1 | area)").estimate, atol=1e-12)

    seen = fit.design.table
    pooled = (
        fit.draws(20_000, new=seen).T.groupby(seen.area).sum().div(seen.groupby("area")["pop"].sum(), axis=0)
    )
    assert_allclose(risk.rate.drop("006"), 1e5 * pooled.mean(axis=1), rtol=5e-3)
    assert_allclose(risk.rate_sd.drop("006"), 1e5 * pooled.std(axis=1), rtol=0.04)
    rest = np.log(risk.estimate) - risk.total
    assert rest["006"] == pytest.approx(
        np.average(rest.drop("006"), weights=seen.groupby("area")["pop"].sum()), abs=0.01
    )
    assert risk.n_rows["006"] == 0


def test_risk_by_period_and_pooled(counts, panel):
    assert_allclose(counts.risk().rate, 1e5 * counts.predict(offset=False).estimate, rtol=1e-5)
    assert list(counts.risk(average="time").area) == sorted(set(panel.area))


def test_binomial_risk_is_relative_to_the_overall_proportion(section, areas):
    fit = gv.fit("cases ~ space(1)", section, space=areas, family="binomial", trials="pop", method="reml")
    overall = section.cases.sum() / section["pop"].sum()
    assert_allclose(fit.risk()[ALL], fit.predict()[ALL] / overall, rtol=1e-5)
    assert not fit.risk(threshold=1e6).p_exceed.any()


def test_risk_needs_areas_and_counts(held, delta):
    with pytest.raises(gv.GeovaryError, match="counts or proportions"):
        held.risk()
    with pytest.raises(gv.GeovaryError, match="per area"):
        delta["ml"].risk()


def test_a_population_in_thousands_is_not_taken_for_expected_counts(section, areas):
    table = section.assign(pop_1000=section["pop"] / 1000)
    assert 0.5 < table.cases.sum() / table.pop_1000.sum() < 2
    fit = gv.fit("cases ~ offset(log(pop_1000)) + space(1)", table, space=areas, family="poisson")
    assert np.average(fit.risk().estimate, weights=table["pop"]) == pytest.approx(1, abs=0.01)
    assert "per 100,000 of pop_1000" in fit.risk().attrs["description"]


def test_expected_counts_from_another_standard_stay_the_reference(section, areas):
    table = section.assign(expected=section.E / 4)
    fit = gv.fit("cases ~ expected(expected) + space(1)", table, space=areas, family="poisson")
    assert_allclose(fit.risk().estimate, fit.predict(offset=False).estimate, rtol=1e-5)
