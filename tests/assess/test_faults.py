"""Faults in the data or the model: each is noticed and named, its advice works, and it changes what is claimed."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.faults import ADDITIVE, FAULTY, SHARED, SOUND, persistent
from support.truths import fitted, intrinsic, lattice, panel

import geovary as gv
from geovary.assess.checks.missing_codes import missing_value_codes
from geovary.assess.checks.outliers import deviates
from geovary.assess.observed.case_deletion import left_out, with_columns


def line(fit, name):
    return fit.check().set_index("check").loc[name]


def slope(fit, name="x"):
    return fit.fixed().set_index("term").loc[name]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("case", SOUND.values(), ids=SOUND)
def test_a_sound_model_fails_nothing(case, rng):
    table = case(rng).check()
    assert list(table.finding[table.verdict == "fail"]) == []


@pytest.mark.parametrize(("check", "case"), FAULTY.values(), ids=FAULTY)
def test_a_fault_fails_its_check(check, case):
    verdicts = [line(case(np.random.default_rng(seed)), check).verdict for seed in range(3)]
    assert verdicts.count("fail") >= 2


HELD = {"formula": "y ~ x + z + space(1, model='besag', sd=0.5)", "family": gv.families.gaussian(sd=1)}


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_leaving_a_row_out_agrees_with_a_refit(rng, method):
    data = panel(rng, 4, 3)
    fit = fitted(data, **HELD, method=method)
    without = fit.model.with_responses(data.y.mask(data.index == 5)).fit(method)
    expected = without.predict().iloc[5]
    mean, variance = left_out(fit)
    assert (mean[0, 5], variance[0, 5]) == pytest.approx((expected.estimate, expected.sd**2), rel=1e-3)
    assert deviates(fit)[5] == pytest.approx(
        (data.y[5] - expected.estimate) / np.hypot(1, expected.sd), rel=1e-3
    )


def test_adding_a_column_agrees_with_a_refit(rng):
    data = panel(rng, 4, 3)
    data["w"] = data.x + rng.standard_normal(len(data))
    fit = fitted(data, **HELD, method="reml", standardize=False)
    larger = fitted(data, HELD["formula"] + " + w", HELD["family"], method="reml")
    shift, wider = with_columns(fit, data[["w"]].to_numpy(), 0).shift(1)
    found = slope(fit).estimate + shift, slope(fit).sd ** 2 + wider
    assert found == pytest.approx((slope(larger).estimate, slope(larger).sd ** 2), rel=1e-6)


def test_the_tail_of_a_count_is_that_of_its_distribution(rng):
    data = pd.DataFrame({"y": np.append(rng.poisson(5, 4000), 20)})
    found = deviates(gv.fit("y ~ 1", data, family="poisson"))[-1]
    assert found == pytest.approx(stats.norm.isf(stats.poisson.sf(19, data.y[:-1].mean())), abs=0.01)


def test_outliers_are_named_by_label_and_student_copes(rng):
    data = panel(rng, 8, 6, slope=0.5).rename(index="r{}".format)
    data.loc["r3", "y"] = np.nan
    data.loc[["r40", "r200"], "y"] += [12, -25]
    fit = fitted(data, ADDITIVE)
    found = line(fit, "outliers")
    assert found.verdict == "fail" and "2 rows ('r200', 'r40')" in found.finding and "student" in found.advice
    assert "outliers" in fit.caption("coefficient", "x") and "outliers" in fit.caption("fixed")
    assert "Caution" not in fit.caption("outcome")
    assert "x seems to go with" in " ".join(fit.findings()) and "x varies" not in " ".join(fit.findings())
    robust = fitted(data, ADDITIVE, "student")
    assert "fail" not in set(robust.check().verdict) and "Caution" not in robust.caption("coefficient", "x")


def test_outliers_too_many_to_stand_out_are_heavy_tails(rng):
    data = panel(rng, 8, 6)
    data["y"] += 30 * (rng.random(len(data)) < 0.12) * rng.choice([-1, 1], len(data))
    assert "heavier tails" in line(fitted(data, SHARED), "outliers").finding


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_rows_that_hide_one_another_decide_a_slope(rng, method):
    data = panel(rng, 6, 5, shared=0)
    data.loc[[10, 50, 90], ["x", "y"]] = [40, 20]
    fit = fitted(data, SHARED, method=method)
    found, without = (
        line(fit, "influential rows"),
        slope(fitted(data.drop([10, 50, 90]), SHARED, method=method)),
    )
    assert found.verdict == "fail" and all(row in found.finding for row in ("10", "50", "90"))
    stated = float(found.finding.split("about ")[1].split()[0])
    assert stated == pytest.approx(without.estimate, abs=without.sd)
    assert "decided by" in fit.caption("coefficient", "x") and "decided by" not in fit.caption(
        "coefficient", "z"
    )


def test_a_local_slope_that_rests_on_one_row_is_a_note(rng):
    data = panel(rng, 8, 6, slope=0.5)
    data.loc[7, ["x", "y"]] += [25, 25 * data.slope[7]]
    found = line(fitted(data, ADDITIVE), "influential rows")
    assert found.verdict == "note" and "1 row (7)" in found.finding


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_a_doubled_table_fails_though_the_join_added_a_column(rng, family):
    data = panel(rng, family=family)
    doubled = data.merge(pd.DataFrame({"source": ["a", "b"]}), how="cross")
    found = line(fitted(doubled, SHARED, family), "repeated rows")
    assert (found.verdict, found.value) == ("fail", 0.5) and "twice" in found.finding
    assert (
        line(fitted(doubled.drop_duplicates(["area", "period"]), SHARED, family), "repeated rows").verdict
        == "pass"
    )


def test_one_repeated_measurement_is_named(rng):
    data = panel(rng, 10, 1)
    found = line(
        fitted(pd.concat([data, data.head(1)], ignore_index=True), "y ~ space(1 + x)"), "repeated rows"
    )
    assert found.verdict != "pass" and "1 row (100)" in found.finding


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ f"])
def test_ties_from_rounding_are_not_repeats(rng, formula):
    data = pd.DataFrame({"f": np.repeat(list("abc"), 200)})
    data["y"] = np.round(rng.normal(1000 * (data.f == "b"), 40))
    assert line(gv.fit(formula, data), "repeated rows").verdict == "pass"


@pytest.mark.parametrize("better", ["y ~ z + vary(x)", ADDITIVE + " + vary(1)"])
def test_drift_in_each_area_fails_until_the_baseline_has_it(rng, better):
    data = panel(rng, 6, 12)
    data["y"] += 1.5 * persistent(rng, data, 0.9)
    additive = fitted(data, "y ~ z + vary(x, interaction=False)")
    found = line(additive, "autocorrelation in time")
    assert found.verdict == "fail" and "vary(1)" in found.advice
    assert "autocorrelated in time" in additive.caption("fixed")
    assert line(fitted(data, better), "autocorrelation in time").verdict == "pass"


@pytest.mark.parametrize(
    ("formula", "term"),
    [("y ~ x", 'time(1, model="ar1")'), ("y ~ x + (1 | area)", 'time(1, model="ar1", per=area)')],
)
def test_drift_without_a_map(rng, formula, term):
    data = panel(rng, 3, 120, baseline=0, drift=0)
    data = data if "area" in formula else data[data.area == 0]
    data = data.assign(y=data.y + 2 * persistent(rng, data, 0.9))
    found = line(gv.fit(formula, data, time="period"), "autocorrelation in time")
    assert found.verdict == "fail" and term in found.advice
    assert (
        line(gv.fit(f"{formula} + {term}", data, time="period"), "autocorrelation in time").verdict == "pass"
    )


def test_a_confounded_slope_is_mended_by_its_means(rng):
    data = panel(rng, 8, 6)
    pattern = intrinsic(rng, 8, 8)[data.area]
    data["x"] = rng.normal(pattern, 0.5)
    data["y"] = rng.normal(pattern - 0.2 * data.z)
    fit = fitted(data, SHARED)
    assert slope(fit).lower > 0 and "mean in each place" in line(fit, "spatial confounding").advice
    on_x, on_z = (next(s for s in fit.findings() if f"higher {name} " in s) for name in "xz")
    assert "in doubt" in on_x and "in doubt" not in on_z
    mended = fitted(data.assign(mean_x=data.groupby("area").x.transform("mean")), SHARED + " + mean_x")
    assert slope(mended).lower < 0 < slope(mended).upper
    assert "slope of x " not in line(mended, "spatial confounding").finding


def test_a_slope_that_only_a_broad_pattern_gives_is_qualified(rng):
    data = panel(rng, 10, 1, baseline=0.2)
    data["x"] = np.sin(data.area // 10 / 3) + np.cos(data.area % 10 / 3)
    fit = fitted(data.assign(y=rng.normal(data.x + data.baseline, 0.5)), "y ~ x + space(1)")
    assert line(fit, "spatial confounding").verdict == "note" and "equally claim" in fit.caption("fixed")


@pytest.mark.parametrize("family", ["poisson", "nbinom2"])
@pytest.mark.parametrize(("low", "high"), [(6, 27), (0.05, 1), (20, 90)])
def test_an_offset_is_judged_by_the_data_and_not_by_its_name(rng, family, low, high):
    data = pd.DataFrame({"area": np.tile(range(36), 3), "log_pop": rng.uniform(low, high, 108)})
    data["cases"], data["pop"] = rng.poisson(30 * data.log_pop / high), np.log(1000 * data.log_pop)

    def verdict(offset):
        fit = gv.fit(f"cases ~ offset({offset}) + space(1)", data, space=lattice(6), family=family)
        return line(fit, "offset").verdict

    assert [verdict(o) for o in ("log_pop", "log10(log_pop)", "log(log_pop)", "pop")] == ["fail"] * 2 + [
        "pass"
    ] * 2


def test_an_offset_that_the_data_cannot_judge_is_a_note(rng):
    data = pd.DataFrame({"swept": rng.uniform(0.1, 0.11, 50), "n": rng.poisson(3, 50)})
    assert line(gv.fit("n ~ offset(swept)", data, family="poisson"), "offset").verdict == "note"


@pytest.mark.parametrize(
    ("column", "code", "formula", "family"),
    [
        ("income", -666666666, "y ~ income", "gaussian"),
        ("income", -999, "y ~ s(income)", "gaussian"),
        ("y", 9999, "y ~ income", "gaussian"),
        ("n", 999, "n ~ income", "nbinom2"),
        ("E", 9999, "n ~ offset(log(E))", "poisson"),
    ],
)
def test_a_missing_value_code_is_named_and_its_advice_works(rng, column, code, formula, family):
    data = pd.DataFrame({"area": np.tile(range(36), 5), "income": rng.normal(50_000, 12_000, 180).round()})
    data = data.assign(y=1e-4 * data.income + rng.normal(0, 0.3, 180), E=rng.uniform(5, 20, 180))
    data["n"] = rng.poisson(data.E)
    data.loc[[3, 77], column] = code
    options = {"space": lattice(6), "family": family}
    first = gv.fit(f"{formula} + space(1)", data, **options).check().iloc[0]
    assert first.verdict == "fail" and f"{column!r} is {code} in 2 rows (3, 77)" in first.finding
    mended = gv.fit(
        f"{formula} + space(1)", data.replace({column: {code: float("nan")}}), missing="drop", **options
    )
    assert line(mended, "missing-value codes").verdict == "pass"


def test_a_code_that_the_formula_deals_with_passes(rng):
    data = pd.DataFrame({"x": rng.integers(1, 5, 100), "y": rng.normal(size=100)})
    data.loc[:4, "x"] = 99
    verdicts = [
        line(gv.fit(f"y ~ {term}", data), "missing-value codes").verdict
        for term in ("x", "factor(x)", "ifelse(x == 99, 0, x)")
    ]
    assert verdicts == ["fail", "pass", "pass"]


AGES = list(range(18, 80)) * 2


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*AGES, 999], {999: True}),
        ([*AGES, -1, -1], {-1: True}),
        ([*AGES, -999, -888, 9999], {-999: True, -888: True, 9999: True}),
        ([*AGES, 999.9], {999.9: True}),
        ([*AGES, -32768, 9.96921e36], {-32768: True, 9.96921e36: True}),
        ([0, 1] * 20 + [9, 9], {9: True}),
        ([*AGES, 5000, 5000], {5000: False}),
        ([*range(5000, 90000, 700), 9999, 9999, 9999], {9999: False}),
        (list(range(100)), {}),
        ([-1, 0, 1, 2, 3] * 9, {}),
        ([0, 100] * 9, {}),
        ([*AGES, 99], {}),
    ],
)
def test_what_counts_as_a_code(values, expected):
    assert {code.value: code.sure for code in missing_value_codes(pd.DataFrame({"a": values}))} == expected


def test_one_row_per_place_is_said_plainly(rng):
    finding = line(fitted(panel(rng, 7, 1), "y ~ space(1 + x)"), "local information").finding
    assert "No place has more than one row" in finding and "49 of 49" not in finding


def test_the_outliers_among_house_prices(shared):
    houses = pd.read_csv(shared / "data/houses/houses.csv")
    mesh = gv.Mesh(houses, cutoff=1.5)
    fit = gv.fit("log(price) ~ yrbuilt + space(1 + log(TLA))", houses, space=mesh, integrate=False)
    assert line(fit, "outliers").verdict == line(fit, "influential rows").verdict == "fail"
    assert "outliers" in fit.caption("coefficient", "log(TLA)")


def test_a_population_without_its_log_is_refused_with_the_remedy(rng):
    data = pd.DataFrame({"people": rng.integers(500, 9000, 50), "n": rng.poisson(3, 50)})
    with pytest.raises(gv.GeovaryError, match=r"write offset\(log\(people\)\)"):
        gv.fit("n ~ offset(people)", data, family="poisson")
    assert "offset" not in set(gv.fit("n ~ offset(people)", data).check().check)
