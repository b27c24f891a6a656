import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import studies

import geovary as gv

BOTH = ["estimate", "sd"]
CLOSE = {"rtol": 1e-4, "atol": 1e-6}


def test_the_default_is_the_whole_slope_with_joint_uncertainty(held, dense):
    slopes = held.coef("x")
    assert list(slopes.columns) == ["area", "year", "estimate", "sd", "lower", "upper", "p_positive"]
    assert len(slopes) == 80
    assert_allclose(slopes[BOTH], dense.of(dense.slopes(slopes)), **CLOSE)
    assert_allclose(slopes.upper, slopes.estimate + 1.959964 * slopes.sd, rtol=1e-5)


def test_a_deviation_leaves_out_the_global_slope(held, dense):
    deviation = held.coef("x", deviation=True)
    rows = dense.slopes(deviation)
    rows[:, 1] = 0
    assert_allclose(deviation[BOTH], dense.of(rows), **CLOSE)


@pytest.mark.parametrize(("average", "key"), [("time", "area"), ("space", "year")])
def test_averaging_over_one_axis(held, dense, panel, average, key):
    found = held.coef("x", average=average)
    rows = pd.DataFrame(dense.slopes(panel)).groupby(panel[key]).mean().loc[found[key]]
    assert_allclose(found[BOTH], dense.of(rows.to_numpy()), **CLOSE)


def test_fixed_effects_equal_dense_algebra(held, dense):
    fixed = held.fixed()
    assert list(fixed.term) == ["Intercept", "x"]
    assert_allclose(fixed[BOTH], dense.of(np.eye(2, len(dense.mean))), **CLOSE)


@pytest.mark.parametrize(
    ("a", "b", "first", "second"),
    [
        (
            {"area": "003", "year": 2001},
            {"area": 12, "year": 2004},
            "area == '003' and year == 2001",
            "area == '012' and year == 2004",
        ),
        ({"area": ["001", "002"]}, {"area": "009"}, "area in ['001', '002']", "area == '009'"),
        ({"year": 2005}, {"year": [2001, 2002]}, "year == 2005", "year <= 2002"),
        (
            {"region": "north", "year": 2003},
            {"region": "south"},
            "region == 'north' and year == 2003",
            "region == 'south'",
        ),
        ({"area": "005"}, {}, "area == '005'", "year > 0"),
    ],
)
def test_contrasting_places_periods_and_groups(held, dense, panel, a, b, first, second):
    row = dense.slopes(panel.query(first)).mean(axis=0) - dense.slopes(panel.query(second)).mean(axis=0)
    assert_allclose(held.contrast("x", a, b)[BOTH], dense.of(row), **CLOSE)


def test_contrasting_a_place_with_itself_gives_zero(counts):
    row = counts.contrast("x", {"area": "001"}, {"area": "001"}).iloc[0]
    assert_allclose(row[["estimate", "sd", "lower", "upper"]], 0, atol=1e-12)


def test_contrasting_a_forecast_with_the_last_period(counts):
    ahead, further = (counts.contrast("x", {"year": year}, {"year": 2005}).iloc[0] for year in (2006, 2009))
    assert ahead.estimate == pytest.approx(0, abs=1e-6)
    assert further.sd == pytest.approx(2 * ahead.sd, rel=1e-3)


def test_slopes_per_sd_as_ratios_and_against_a_threshold(counts, panel):
    plain = counts.coef("x")
    assert_allclose(counts.coef("x", per="sd").estimate, plain.estimate * panel.x.std(), rtol=1e-2)
    ratio = counts.coef("x", ratio=True, threshold=np.exp(plain.lower[7]))
    assert_allclose(ratio[["estimate", "lower", "upper"]], np.exp(plain[["estimate", "lower", "upper"]]))
    assert ratio.p_above[7] == pytest.approx(0.975, abs=1e-3)


def test_changing_a_covariates_unit_changes_only_the_unit_of_its_results(counts, panel):
    other = counts.model.replace(data=panel.assign(x=1000 * panel.x + 77)).fit()
    assert_allclose(1000 * other.coef("x")[BOTH], counts.coef("x")[BOTH], rtol=1e-3)
    ours, theirs = (fit.hyper().set_index(["term", "parameter"]).estimate for fit in (counts, other))
    assert 1000 * theirs["space(x)", "sd"] == pytest.approx(ours["space(x)", "sd"], rel=1e-3)


def test_a_factors_name_gives_a_row_per_level(panel, areas):
    fit = gv.fit("y ~ space(1 + kind)", panel, space=areas, integrate=False)
    table = fit.coef("kind")
    assert sorted(set(table.kind)) == ["b", "c"]
    gap = table.set_index(["area", "kind"]).estimate
    found = fit.contrast("kind", {"area": "002", "kind": "c"}, {"area": "007", "kind": "b"})
    assert found.estimate[0] == pytest.approx(gap["002", "c"] - gap["007", "b"])
    with pytest.raises(gv.GeovaryError, match="also depends on 'kind'"):
        fit.contrast("kind", {"area": "002"}, {"area": "007"})


def test_slopes_at_points_of_a_mesh(survey, mesh):
    fit = gv.fit("count ~ space(1 + depth)", survey, space=mesh, family="poisson", method="ml")
    points = pd.DataFrame({"X": [70.0, 20.0, 70.0], "Y": [30.0, 60.0, 30.0]})
    slopes = fit.coef("depth", at=points)
    link = [fit.predict(points.assign(depth=d), scale="link").estimate for d in (0.0, 1.0)]
    assert_allclose(slopes.estimate, link[1] - link[0])
    assert_allclose(fit.coef("depth", at=points.to_numpy()).estimate, slopes.estimate)
    between = fit.contrast("depth", {"X": 70, "Y": 30}, {"X": [20, 70], "Y": [60, 30]})
    assert between.estimate[0] == pytest.approx((slopes.estimate[0] - slopes.estimate[1]) / 2)


def test_a_splines_effect_is_its_curve():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"age": rng.uniform(0, 6, 300)})
    table["y"] = np.sin(table.age) + rng.normal(0, 0.2, 300)
    fit = gv.fit("y ~ s(age)", table, method="reml")
    curve = fit.effect("s(age)")
    assert np.abs(curve.estimate - (np.sin(curve.age) - np.sin(table.age).mean())).max() < 0.15
    assert list(fit.effect("s(age)", at={"age": [1.0, 2.0]}).age) == [1.0, 2.0]
    assert 4 < fit.edf().set_index("term").edf["s(age)"] < 12


def test_an_id_column_called_sd_is_not_overwritten(panel):
    fit = gv.fit(
        "y ~ space(1 + x)", panel.rename(columns={"area": "sd"}), space=studies.lattice("sd"), method="ml"
    )
    for table in (fit.coef("x"), fit.predict()):
        assert set(table["sd_"]) == set(studies.IDS)
        assert table["sd"].dtype == float


def test_editing_a_table_does_not_change_the_next_one(counts):
    first = counts.coef("x")
    first.loc[:, "estimate"] = 0.0
    assert counts.coef("x").estimate.all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.coef("X1"), "'x'"),
        (lambda fit: fit.coef(3), "one name"),
        (lambda fit: fit.coef("x", average="year"), "average='year'"),
        (lambda fit: fit.coef("x", level=95), "level=0.95"),
        (lambda fit: fit.coef("x", ratio=True), "log or logit"),
        (lambda fit: fit.coef("x", part="positive"), "part="),
        (lambda fit: fit.coef("x", at={"area": "999"}), "999"),
        (lambda fit: fit.coef("x", at={"aera": "001"}), "aera"),
        (lambda fit: fit.contrast("x", "001", "002"), "must be a dict"),
        (lambda fit: fit.contrast("x", {"area": "999"}, {"area": "002"}), "999"),
        (lambda fit: fit.contrast("x", {"area": []}, {"area": "002"}), "empty"),
        (lambda fit: fit.contrast("x", {"county": "001"}, {"area": "002"}), "county"),
        (lambda fit: fit.contrast("x", {"region": "east"}, {"area": "002"}), "east"),
        (lambda fit: fit.contrast("x", {"kind": "a"}, {"area": "002"}), "differs within"),
        (lambda fit: fit.effect("s(x)"), r"space\(x\)"),
    ],
)
def test_a_mistaken_request_is_named(held, call, message):
    with pytest.raises(gv.GeovaryError, match=message):
        call(held)


def test_the_effect_of_an_ordinary_term(panel):
    fit = gv.fit("y ~ poly(x, 2) + kind", panel, method="ml")
    curve, ends = fit.effect("poly(x,2)", at={"x": [0.0, 4.0]}), pd.DataFrame({"x": [0.0, 4.0], "kind": "b"})
    assert_allclose(np.diff(curve.estimate), np.diff(fit.predict(ends).estimate))
    levels = fit.effect("kind")
    assert list(levels.kind) == ["a", "b", "c"]
    assert_allclose(levels[BOTH], [[0, 0], *fit.fixed()[BOTH].to_numpy()[-2:]])


def test_asking_for_some_areas_by_a_list_of_ids(held):
    some = held.coef("x", average="time", at=[12, "003"])
    assert list(some.area) == ["012", "003"]
    assert_allclose(some[BOTH], held.coef("x", average="time").loc[[12, 3], BOTH])


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("curve", ["poly(x, 2)", "poly(x, 2, raw=TRUE)", "scale(x)", "I(3 - 2 * x)"])
def test_a_slope_whose_global_part_another_term_gives_is_still_whole(curve, standardize, panel, areas):
    table = panel.dropna(subset="y")
    options = {"space": areas, "method": "reml", "standardize": standardize}
    fit = gv.fit(f"y ~ {curve} + space(1 + x, sd=0.2)", table, **options)
    shared = fit.predict(exclude="space", scale="link").estimate
    whole, deviation = fit.coef("x"), fit.coef("x", deviation=True)
    assert_allclose(whole.estimate - deviation.estimate, np.polyfit(table.x, shared, 1)[0], rtol=1e-8)
    assert "straight line" in fit.summary()


def test_local_trends_beside_year_effects_include_the_common_trend(panel, areas):
    table = panel.dropna(subset="y")
    fit = gv.fit("y ~ 0 + factor(year) + space(0 + year, sd=0.001)", table, space=areas, method="reml")
    trend = np.polyfit(table.year, fit.predict(exclude="space").estimate, 1)[0]
    assert_allclose(fit.coef("year", average="space").estimate, trend, rtol=1e-6)


@pytest.mark.parametrize("others", ["I(x - pop) + pop", "poly(x, 2) * pop"])
def test_a_slope_with_no_one_global_part_is_refused(others, panel, areas):
    with pytest.raises(gv.GeovaryError, match="mean=False"):
        gv.Model(f"y ~ {others} + space(1 + x)", panel.assign(pop=panel["pop"] / 1e4), space=areas)


def test_the_summary_says_that_a_local_slope_leaves_out_a_curve(panel, areas):
    notes = gv.Model("y ~ x + I(x^2) + space(1 + x)", panel, space=areas).design.notes
    assert any("leaves out the curve that 'I(x^2)' adds" in note for note in notes)


def test_a_factor_of_the_time_column_can_be_averaged_over_space(panel, areas):
    fit = gv.fit("y ~ space(0 + factor(year), sd=0.3)", panel, space=areas, time="year", method="reml")
    expected = fit.coef("year").groupby("year").estimate.mean()
    assert_allclose(fit.coef("year", average="space").estimate, expected, atol=1e-10)


def test_a_two_part_fit_gives_the_coefficient_of_each_part(delta):
    fit, sides = delta["ml"], ({"X": 20, "Y": 20}, {"X": 40, "Y": 30})
    for call in (lambda **k: fit.coef("Intercept", **k), lambda **k: fit.contrast("Intercept", *sides, **k)):
        both = call()
        assert list(both.part.unique()) == ["presence", "positive"]
        for part, rows in both.groupby("part"):
            assert_allclose(rows[BOTH], call(part=part)[BOTH])


def test_a_contrast_takes_dates_as_text_on_one_side_and_as_dates_on_the_other(panel, areas):
    fit = gv.fit("y ~ time(1)", panel.assign(year=panel.year.astype(str) + "-07-01"), time="year")
    first, last = fit.coef("Intercept").year.iloc[[0, -1]]
    mixed = fit.contrast("Intercept", {"year": first}, {"year": pd.Timestamp(last)})
    assert_allclose(mixed, fit.contrast("Intercept", {"year": first}, {"year": last}))


def test_a_shared_zero_inflation_is_repeated_for_each_area(panel, areas):
    table = panel.assign(cases=panel.cases * (panel.index % 4 > 0))
    fit = gv.fit("cases ~ offset(log(pop)) + space(1)", table, space=areas, family="zi_poisson")
    both = fit.coef("Intercept").set_index("part")
    assert list(both.area["zero"]) == list(both.area["count"])
    assert_allclose(both.estimate["zero"], fit.coef("Intercept", part="zero").estimate[0])


def test_the_summary_says_that_slopes_pivot_at_zero_without_an_intercept(panel, areas):
    notes = gv.Model("y ~ 0 + kind + space(1 + x)", panel, space=areas).design.notes
    assert any("'space(x)' pivot at 0" in note for note in notes)


@pytest.mark.parametrize("method", ["bayes", "reml"])
def test_on_a_map_in_pieces_the_global_slope_is_the_whole_maps(method):
    areas = gv.Areas.from_edges([(i, i + 1) for i in range(19) if i != 11], id="area")
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"area": np.repeat(range(20), 30), "x": rng.normal(size=600)})
    data["y"] = np.where(data.area < 12, 1.0, 2.0) * data.x + rng.normal(0, 0.1, 600)
    fit, from_largest = (
        gv.fit(f"y ~ space(1 + x{option})", data, space=areas, method=method)
        for option in ("", ", piece_levels='largest'")
    )
    slope = fit.fixed()[BOTH].iloc[-1]
    assert slope.estimate == pytest.approx(1.4, abs=0.02)
    assert_allclose(slope, fit.coef("x", average="both")[BOTH].iloc[0], rtol=1e-4)
    assert_allclose(fit.coef("x")[BOTH], from_largest.coef("x")[BOTH], rtol=1e-3)
    assert from_largest.fixed().estimate.iloc[-1] == pytest.approx(1.0, abs=0.02)
    assert "the largest piece's, not the whole map's" in " ".join(str(from_largest.summary()).split())
    assert "largest piece" not in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(
    "term", ["space(0 + x, regions=5)", "spacetime(0 + x, regions=5)", "space(0 + x, regions=2)"]
)
def test_under_unequal_regions_the_global_slope_is_still_the_average_over_the_areas(term):
    # The last piece, of two areas, becomes one region.
    areas = gv.Areas.from_edges([(i, i + 1) for i in range(29) if i not in (18, 27)], id="area")
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"area": np.repeat(range(30), 12), "year": np.tile(range(2001, 2005), 90)})
    data["x"] = rng.normal(size=360)
    data["y"] = (data.area / 10) ** 2 * data.x + rng.normal(0, 0.1, 360)
    fit = gv.fit(f"y ~ {term}", data, space=areas, time="year")
    assert_allclose(fit.fixed()[BOTH].iloc[-1], fit.coef("x", average="both")[BOTH].iloc[0], rtol=1e-4)
