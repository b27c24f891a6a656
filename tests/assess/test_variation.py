import numpy as np
import pandas as pd
import pytest
from support.truths import (
    FAMILIES,
    FAULTS,
    coverage,
    fitted,
    misspecified,
    panel,
    revisited_stations,
    verdicts,
)

import geovary as gv
from geovary.assess.variation.likelihood_ratio import evidence
from geovary.assess.variation.variance_components import varying_coefficients

ADDITIVE = "vary(x, interaction=False)"


def indexed(fit):
    return fit.varies().set_index(["coefficient", "over"])


def test_only_what_varies_is_said_to_and_its_size_is_right(data, fit):
    table = indexed(fit)
    assert set(table.index[table.verdict == "varies"]) == {
        ("Intercept", "space"),
        ("Intercept", "time"),
        ("x", "space"),
    }
    assert table.lower["x", "space"] < data.slope.std() < table.upper["x", "space"]
    per_cent = indexed(fitted(data.assign(x=100 * data.x), "y ~ vary(x + z)"))
    np.testing.assert_allclose(100 * per_cent.estimate["x"], table.estimate["x"], rtol=0.02)


@pytest.mark.parametrize(("family", "method"), [("gaussian", "reml"), ("gaussian", "ml"), ("binomial", "ml")])
def test_the_evidence_is_the_likelihood_ratio_of_two_fits(family, method):
    data = panel(
        np.random.default_rng(3), 8, 6, family, slope=0.3 if family == "gaussian" else 0.6, shape="smooth"
    )
    full, shared = (
        fitted(data, f, family, method=method) for f in ("y ~ z + space(1 + x)", "y ~ z + x + space(1)")
    )
    ratio = 2 * (full.loglik - shared.loglik)
    [found] = evidence(full, [list(full.design.find("space(x)"))])
    assert 2 < ratio < 30 and found.statistic == pytest.approx(ratio, abs=0.1)
    assert indexed(full).evidence["x", "space"] == found.statistic


def test_a_field_that_another_can_replace_has_no_evidence():
    data = panel(np.random.default_rng(0), 8, 6, baseline=2)
    data["copy"] = data.area.astype(str)
    data["y"] += 3 * np.random.default_rng(1).standard_normal(64)[data.area] - data.baseline
    fit = fitted(data, 'y ~ x + z + space(1, model="iid") + (1 | copy)')
    assert indexed(fit).verdict["Intercept", "space"] != "varies"


def test_a_straight_trend_varies_though_its_second_order_walk_is_at_zero(data):
    formula = 'y ~ z + space(1 + x) + time(1 + x, model="rw2")'
    assert indexed(fitted(data, formula, method="reml")).verdict["x", "time"] != "varies"
    trending = data.assign(y=data.y + 0.3 * data.period * data.x)
    assert indexed(fitted(trending, formula, method="reml")).verdict["x", "time"] == "varies"


def test_a_field_at_zero_still_has_an_upper_bound(data):
    table = indexed(fitted(data, "y ~ vary(x + z)", method="reml"))
    assert (table.upper > 0.02).all() and table.verdict["z", "space"] != "varies"


def test_on_a_mesh(survey, mesh):
    survey = survey.assign(z=np.random.default_rng(0).standard_normal(len(survey)))
    table = indexed(gv.fit("y ~ space(1 + x + z)", survey, space=mesh))
    assert list(table.verdict == "varies") == [True, True, False]
    assert table.estimate["x", "space"] == pytest.approx(survey.slope.std(), rel=0.15)


def test_a_slope_that_stands_in_for_a_missing_baseline_is_not_said_to_vary():
    data = panel(np.random.default_rng(0), 10, 6, baseline=2)
    data["x"] += 2 * np.sign(data.baseline.groupby(data.area).transform("mean"))
    data["y"] = np.random.default_rng(1).normal(data.baseline + 0.5 * data.x)
    fit = fitted(data, "y ~ space(0 + x)")
    assert (abs(fit.coef("x", deviation=True).p_positive - 0.5) > 0.475).mean() > 0.3
    assert indexed(fit).verdict["x", "space"] != "varies"
    truly = panel(np.random.default_rng(0), 10, 6, slope=0.5)
    assert indexed(fitted(truly, "y ~ space(0 + x)")).verdict["x", "space"] == "varies"


@pytest.mark.parametrize("fault", FAULTS)
def test_noise_that_breaks_the_model_is_not_taken_for_a_varying_slope(fault):
    def row(seed, slope=0):
        rng = np.random.default_rng(seed)
        data = misspecified(rng, panel(rng, 10, 8, slope=slope), fault)
        return indexed(fitted(data, f"y ~ z + {ADDITIVE}", integrate=False)).loc["x", "space"]

    rows = [row(seed) for seed in range(4)]
    assert all(r.verdict != "varies" for r in rows)
    advice = {
        "curve": "Add s(x)",
        "log": "Add s(x)",
        "serial": "default interaction",
        "doubled": "unrelated",
        "funnel": "unrelated",
    }
    if expected := advice.get(fault):
        assert any(expected in r.explanation for r in rows)
    assert row(0, slope=1).verdict == "varies"


def test_copies_of_a_row_are_left_out_together():
    """Or the fit seems to explain the rows that sway it most, and placebos are too easy to beat."""
    for seed in 4, 17, 19, 37:
        rng = np.random.default_rng([seed, 0, 8])
        data = misspecified(rng, panel(rng, 10, 8), "doubled")
        table = indexed(fitted(data, "y ~ vary(x + z, interaction=False)", integrate=False))
        assert "varies" not in {table.verdict["x", "space"], table.verdict["z", "space"]}


def test_revisited_stations_do_not_make_a_slope_vary():
    assert not any(revisited_stations(seed, ADDITIVE)["any slope varies"] for seed in range(4))


def test_the_verdict_does_not_depend_on_the_order_of_rows_or_the_unit():
    data = panel(np.random.default_rng(1), 8, 6, slope=0.3)
    data = pd.concat([data, data.assign(y=data.y[::-1].to_numpy(), z=-data.z)], ignore_index=True)
    other = data.assign(x=7 * data.x + 3).sample(frac=1, random_state=0)
    first, second = (indexed(fitted(d, integrate=False)).p_value["x", "space"] for d in (data, other))
    assert first < 0.9 and first == pytest.approx(second, rel=0.02)


def test_with_one_row_per_area_extra_variation_is_the_baseline(shared):
    folder = shared / "data/pennsylvania"
    strata = pd.read_csv(folder / "strata.csv")
    totals = strata.groupby(["race", "sex", "age"])[["cases", "population"]].transform("sum")
    strata["E"] = strata.population * totals.cases / totals.population
    counties = strata.groupby("county", as_index=False)[["cases", "E"]].sum()
    areas = gv.Areas.from_edges(pd.read_csv(folder / "edges.csv"), id="county")
    fit = gv.fit("cases ~ offset(log(E)) + space(1)", counties, space=areas, family="poisson")
    assert indexed(fit).verdict["Intercept", "space"] == "varies"


def test_a_drift_that_is_a_straight_line_is_no_failure_to_converge():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = panel(rng, 4, 12, baseline=1)
        data["y"] += 0.15 * rng.normal(size=16)[data.area] * (data.period - 5.5)
        assert not fitted(data, method="reml").posterior.diagnostics.problems, seed


def test_an_autoregression_in_each_place_does_not_hide_that_the_baseline_varies():
    data = panel(np.random.default_rng(0), 4, 30, baseline=1)
    assert indexed(fitted(data, method="reml")).verdict["Intercept", "space"] == "varies"


def test_overdispersion_is_named_as_the_cause():
    data = panel(np.random.default_rng(0), 8, 6, "poisson", extra=0.6)
    table = fitted(data, family="poisson").varies()
    assert (
        set(table.verdict) == {"unclear"} and table.explanation.str.contains("overdispersion.*nbinom2").all()
    )
    assert "varies" not in set(indexed(fitted(data, family="nbinom2")).verdict["x"])


def test_real_covid_counts_fitted_as_poisson_give_no_confident_verdict(shared):
    data = pd.read_csv(shared / "data/portugal/covid_real.csv", dtype={"dico": str})
    data["x"] = np.random.default_rng(0).standard_normal(len(data))
    areas = gv.Areas.from_edges(pd.read_csv(shared / "data/portugal/edges.csv", dtype=str), id="dico")
    for family, verdict in ("poisson", "unclear"), ("nbinom2", "no sign of variation"):
        fit = gv.fit("cases ~ offset(log(pop)) + vary(x)", data, space=areas, time="fortnight", family=family)
        assert indexed(fit).verdict["x", "space"] == verdict


def test_p_values_are_corrected_for_the_slopes_tested(fit):
    tests = {
        piece: effects
        for piece, effects in varying_coefficients(fit.design).items()
        if piece.name != "Intercept"
    }
    own = np.sort([found.p_value for found in evidence(fit, list(tests.values()))])
    corrected = np.sort(fit.varies().query("coefficient != 'Intercept'").p_value)
    np.testing.assert_allclose(corrected, np.minimum(np.maximum.accumulate(own * [4, 3, 2, 1]), 1))


def test_nothing_varies_in_a_plain_regression(data):
    assert fitted(data, "y ~ x").varies().empty


@pytest.mark.parametrize("family", FAMILIES)
def test_a_small_study_of_coverage(family):
    rates = pd.DataFrame(coverage(seed, family, "model") for seed in range(20)).mean()
    assert (
        0.9 < rates.slopes < 0.995
        and rates.contrast >= 0.8
        and rates.band >= 0.8
        and rates["failed check"] <= 0.05
    )


def test_a_small_study_of_verdicts():
    assert sum(verdicts(seed, baseline=1.0)["any slope varies"] for seed in range(10)) <= 1
    assert all(
        verdicts(seed, baseline=0, slope=0.25, shape="stepped")["x varies over space"] for seed in range(5)
    )
    assert not any(verdicts(seed, "poisson", extra=0.15)["any slope varies"] for seed in range(5))


def test_a_factor_of_many_levels_gives_the_same_verdict_under_any_coding():
    rng = np.random.default_rng(3)
    data = misspecified(rng, panel(rng, periods=12, slope=0.4), "curve")
    data["f"] = rng.integers(0, 30, len(data))
    steps = {f"from{k}": data.f >= k for k in range(1, 30)}
    sparse, dense = (
        indexed(fitted(data.assign(**steps), f"y ~ {terms} + space(1 + x)", method="ml")).evidence
        for terms in ("factor(f)", " + ".join(f"I({name} + 1)" for name in steps))
    )
    np.testing.assert_allclose(sparse["x"], dense["x"], rtol=1e-2)
