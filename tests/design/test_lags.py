"""lag() and lags(): history within each place, gaps, prediction, and effects by lag."""

import numpy as np
import pandas as pd
import pytest
from support import studies

import geovary as gv

AREAS, PERIODS = studies.lattice(), 24
BY_LAG = np.array([0.0, 0.3, 0.5, 0.2])


def simulated():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        [(area, t) for area in AREAS.ids for t in range(1, PERIODS + 1)], columns=["area", "t"]
    )
    table["x"] = rng.normal(10, 2, len(table))
    earlier = [table.groupby("area").x.shift(k) for k in range(4)]
    table["y"] = sum(b * x for b, x in zip(BY_LAG, earlier, strict=True)).fillna(10) + rng.normal(
        0, 0.5, len(table)
    )
    return table.assign(x1=earlier[1], x2=earlier[2], x3=earlier[3], w=1 + table.t % 2)


PANEL = simulated()
PLAIN = PANEL[["area", "t", "x", "y"]]


def fitted(terms, table=PLAIN, method="reml", **options):
    return gv.fit(f"y ~ {terms}", table, **{"space": AREAS, "time": "t", **options}, method=method, threads=1)


@pytest.fixture(scope="module")
def fit():
    return fitted("lags(x, 3) + time(1)")


@pytest.mark.parametrize(
    ("ours", "by_hand"),
    [
        ("lag(x, 2)", "x2"),
        ("lag(log(x), k=2)", "log(x2)"),
        ("s(lag(x, 2), knots=5)", "s(x2, knots=5)"),
        ("space(1 + lag(x, 2))", "space(1 + x2)"),
        ("offset(lag(x, 2)) + lag(x)", "offset(x2) + x1"),
        ("lag(x > 10, 2)", "I(x2 > 10)"),
    ],
)
def test_a_lag_is_the_shifted_column_whatever_the_order_of_the_rows(ours, by_hand):
    found, expected = fitted(ours, PLAIN.sample(frac=1, random_state=0)), fitted(by_hand, PANEL[PANEL.t > 2])
    assert found.loglik == pytest.approx(expected.loglik, abs=1e-5)
    assert np.allclose(found.predict().estimate.sort_index(), expected.predict().estimate, atol=1e-4)
    assert any("before the data begin: 32 rows" in note for note in found.design.notes)


@pytest.mark.parametrize(
    "periods",
    [
        pd.date_range("2019-01-01", periods=PERIODS + 2, freq="MS"),
        pd.date_range("2019-01-01", periods=PERIODS + 2, freq="W"),
        pd.Index([f"{2000 + k // 4}-Q{k % 4 + 1}" for k in range(PERIODS + 2)]),
        pd.CategoricalIndex(
            list("zyxwvutsrqponmlkjihgfedcba"), list("zyxwvutsrqponmlkjihgfedcba"), ordered=True
        ),
    ],
    ids=["months", "weeks", "quarters", "categories"],
)
def test_lags_follow_any_kind_of_period(fit, periods):
    new = PLAIN[PLAIN.t == 1].assign(t=PERIODS + 1)
    other = fitted("lags(x, 3) + time(1)", PLAIN.assign(t=periods[PLAIN.t - 1]))
    assert np.allclose(other.predict(new.assign(t=periods[new.t - 1])).estimate, fit.predict(new).estimate)


def test_points_on_a_mesh_have_their_own_history():
    number = PLAIN.area.astype(int)
    table = PLAIN.assign(east=number % 4 * 1.5, north=number // 4 * 1.5)
    mesh = gv.Mesh(table, coords=("east", "north"), vertices=30)
    fit = fitted("lags(x, 3) + space(0 + lags(x, 3), range=4)", table, space=mesh)
    assert np.allclose(fit.effect("lags(x)").estimate, BY_LAG, atol=0.05)
    future = table[table.t < 3].assign(t=lambda rows: rows.t + PERIODS)
    assert fit.plot.prediction(future, PERIODS + 2).axes
    elsewhere = table[number == 0].assign(east=0.7)
    with pytest.raises(gv.GeovaryError, match=r"lag\(x, 1\) is unknown in 1 row"):
        fit.predict(elsewhere)
    assert len(fit.predict(fit.model.with_lags(elsewhere).dropna())) == PERIODS - 3


@pytest.mark.parametrize("gap", ["row", "value", "period"])
def test_a_gap_is_never_bridged(gap):
    lost = (PLAIN.t == 10) & ((PLAIN.area == "005") | (gap == "period"))
    table = PLAIN.assign(x=PLAIN.x.mask(lost)) if gap == "value" else PLAIN[~lost]
    with pytest.raises(gv.GeovaryError, match=r"Lags cross a gap in \d+ rows?.*missing='drop'"):
        fitted("lag(x, 2)", table)
    after = lost.groupby(PLAIN.area).shift(2, fill_value=False)
    expected = PANEL[(PANEL.t > 2) & ~after & (~lost | (gap == "value"))]
    assert fitted("lag(x, 2)", table, missing="drop").loglik == pytest.approx(fitted("x2", expected).loglik)


def test_rows_without_a_response_supply_history_whatever_else_they_lack(tmp_path):
    """Responses come every other period, so the lags' step is finer than that of the rows that are fitted."""
    odd = PANEL.t % 2 == 1
    table = PLAIN.assign(y=PLAIN.y.mask(odd), effort=np.where(odd, np.nan, PANEL.x3.fillna(1)))
    table = table[table.t < PERIODS]
    fit = fitted("lag(x, 1) + effort", table)
    by_hand = fitted("x1 + effort", table.assign(x1=PANEL.x1).dropna())
    new = PANEL[PANEL.t == PERIODS].assign(effort=1.0)
    for ours in (fit, gv.load(fit.save(tmp_path / "saved"))):
        assert np.allclose(ours.predict(new[["area", "t", "effort"]]).estimate, by_hand.predict(new).estimate)
    for scheme in ("random", "forecast"):
        ours, theirs = (gv.cross_validate(one, scheme, folds=2, threads=1).rows for one in (fit, by_hand))
        assert np.allclose(ours.estimate, theirs.estimate)


def test_a_forecast_reads_the_new_rows_and_then_the_fitted_ones():
    past, future = PLAIN[PLAIN.t <= 20], PLAIN[PLAIN.t > 20]
    fit = fitted("lags(x, 3)", past)
    slopes, now = fit.effect("lags(x)").estimate.to_numpy(), PANEL[PANEL.t > 20]
    level = (
        fit.predict(future.sample(frac=1, random_state=1)).estimate - now[["x", "x1", "x2", "x3"]] @ slopes
    )
    assert np.ptp(level) < 1e-9
    hotter = fit.predict(future.assign(x=future.x + 1)).estimate - fit.predict(future).estimate
    assert np.allclose(hotter, np.cumsum(slopes)[future.t - 21])
    with pytest.raises(gv.GeovaryError, match=r"lag\(x, 1\) is unknown in 16 rows"):
        fit.predict(future[future.t > 21])


def test_changing_a_saved_models_table_changes_its_lags(fit, tmp_path):
    loaded = gv.load(fit.save(tmp_path / "saved"))
    table = loaded.model.data
    change = loaded.predict(table.assign(x=table.x + 1)).estimate - loaded.predict().estimate
    assert np.allclose(change[table.t > 6], fit.coef("x").estimate[0])
    assert loaded.model.replace().fit("reml", threads=1).loglik == pytest.approx(fit.loglik)


def test_the_response_can_be_lagged_but_not_by_zero():
    fit = fitted("lags(y, 3, first=1)")
    assert fit.effect("lags(y)").lag.tolist() == [1, 2, 3]
    keys = PLAIN.loc[PLAIN.t == 1, ["area"]]
    assert len(fit.predict(keys.assign(t=PERIODS + 1))) == 16
    with pytest.raises(gv.GeovaryError, match="is unknown"):
        fit.predict(keys.assign(t=PERIODS + 2))
    with pytest.raises(gv.GeovaryError, match="horizon"):
        gv.cross_validate(fit, "forecast", horizon=2, folds=2, threads=1)
    with pytest.raises(gv.GeovaryError, match="its own response"):
        fit.model.simulate(fit.draws(1).iloc[0])
    with pytest.raises(gv.GeovaryError, match=r"lags\(y, 3, first=1\)"):
        fitted("lags(y, 3)")


def test_several_series_in_one_place_must_be_told_apart(fit):
    with pytest.raises(gv.GeovaryError, match="within="):
        fitted("lags(x, 3)", space=None)
    assert fitted("lags(x, 3, within=area) + time(1)", space=None).loglik == pytest.approx(fit.loglik)


@pytest.mark.parametrize("terms", ["lags(x, 3)", "lags(x, 3, curved=True, x_knots=4)"])
def test_a_weight_of_two_is_the_row_twice(terms):
    ours, theirs = fitted(terms, PANEL, weights="w"), fitted(terms, PANEL.loc[PANEL.index.repeat(PANEL.w)])
    assert np.allclose(ours.effect("lags(x)").estimate, theirs.effect("lags(x)").estimate, atol=1e-4)
    assert np.allclose(ours.fixed().estimate, theirs.fixed().estimate, atol=1e-4)


@pytest.mark.parametrize("method", ["ml", "reml", "bayes", "mcmc"])
def test_the_effects_by_lag_are_recovered_and_add_up_to_the_coefficient(method):
    fit = fitted("lags(x, 3)", method=method, **{"draws": 200, "chains": 2} if method == "mcmc" else {})
    by_lag, total = fit.effect("lags(x)"), fit.coef("x").iloc[0]
    assert (np.abs(by_lag.estimate - BY_LAG) < 3 * by_lag.sd).all()
    assert by_lag.estimate.sum() == pytest.approx(total.estimate)
    assert np.allclose(fit.effect("lags(x)", summed="running").estimate, by_lag.estimate.cumsum())
    assert fit.effect("lags(x)", summed=True, per=10).sd[0] == pytest.approx(10 * total.sd, rel=1e-6)


@pytest.mark.parametrize("terms", ["lags(x, 3)", "lags(x, 3, curved=True)", "lags(x, 12, knots=5)"])
def test_the_unit_and_origin_of_the_covariate_change_nothing(terms):
    ours, other = fitted(terms, method="bayes"), fitted(terms, PLAIN.assign(x=5000 + 100 * PLAIN.x), "bayes")
    assert np.allclose(ours.predict().estimate, other.predict().estimate, atol=1e-4)
    assert ours.coef("x").estimate[0] == pytest.approx(100 * other.coef("x").estimate[0], rel=1e-4)


def test_a_curved_effect_is_the_change_in_the_prediction_and_its_coefficient_the_line_through_it():
    fit = fitted("lags(x, 3, curved=True)", PLAIN.assign(y=PLAIN.y + np.sin(PANEL.x2.fillna(0) / 2)))
    steady = pd.DataFrame({"area": "000", "t": range(101, 109), "x": 9.0})
    pulse, usual = (
        fit.predict(fit.model.with_lags(table).iloc[3:]).estimate.to_numpy()
        for table in (steady.assign(x=np.where(steady.t == 104, 13.0, 9.0)), steady)
    )
    by_lag = fit.effect("lags(x)", at={"x": 13}, reference=9)
    assert np.allclose(by_lag.estimate, (pulse - usual)[:4])
    x = PANEL.loc[PANEL.t > 3, ["x", "x1", "x2", "x3"]].to_numpy().ravel()
    summed = fit.effect("lags(x)", at={"x": x}, summed=True)
    assert np.polyfit(x, summed.estimate, 1)[0] == pytest.approx(fit.coef("x").estimate[0], rel=1e-5)
    assert summed.attrs["reference"] == {"x": pytest.approx(np.median(x))}
    lasting = fit.effect("x", scale="response", at={"x": 13}, reference=9)
    assert lasting.estimate[0] == pytest.approx(by_lag.estimate.sum())


def test_a_summed_effect_that_varies_is_found_and_one_that_does_not_is_not(tmp_path):
    slopes = 0.25 * (PANEL.area.astype(int) % 4 - 1.5)
    table = PLAIN.assign(y=PLAIN.y + slopes * (PANEL.x2.fillna(10) - 10))
    fit = fitted("vary(lags(x, 3))", table, "bayes", integrate=False)
    verdicts = fit.varies().set_index(["coefficient", "over"]).verdict
    assert verdicts["x", "space"] == "varies"
    assert verdicts["x", "time"] != "varies"
    local = fit.coef("x", average="time").estimate
    assert np.corrcoef(local, slopes[PANEL.t == 1])[0, 1] > 0.9
    here = {"area": "003", "t": 7}
    assert fit.effect("lags(x)", at=here).estimate.sum() == pytest.approx(fit.coef("x", at=here).estimate[0])
    assert any(text.startswith("Summed over lags 0 to 3, x has a clear") for text in fit.findings())
    assert "summed over lags 0 to 3" in fit.caption("coefficient", "x")


@pytest.mark.parametrize(("options", "charts"), [("", 2), (", curved=True", 4)])
def test_the_figure_shows_the_table(options, charts, tmp_path):
    fit = fitted(f"lags(x, 3{options})")
    panels = [axes for axes in fit.plot.effect("lags(x)").axes if axes.get_title("left")]
    assert len(panels) == charts
    assert np.allclose(panels[0].lines[0].get_ydata(), fit.effect("lags(x)", summed=charts == 4).estimate)
    assert "lags(x)" in fit.report(tmp_path / "report.html").read_text("utf-8")


def test_a_column_that_is_named_like_a_lag_and_is_none_must_be_meant():
    table = PANEL.dropna().rename(columns={"x3": "lag(x, 2)"})
    expected = fitted("x3", PANEL.dropna()).loglik
    with pytest.raises(gv.GeovaryError, match="differs from the earlier values of 'x'"):
        fitted("lag(x, 2)", table)
    assert fitted("`lag(x, 2)`", table).loglik == pytest.approx(expected)
    assert fitted("lag(x, 2)", table, time=None).loglik == pytest.approx(expected)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("lag(x, -1)", "whole number of periods"),
        ("lag(x, 1.5)", "whole number of periods"),
        ("lag(lag(x, 1), 1)", "inside another"),
        ("lag(x, 30)", "No row with a response has all its lags"),
        ("lag(x, 5000)", "longest lag allowed"),
        ("lags(x)", "number of periods"),
        ("lags(x, 0)", r"write lag\(x, 0\)"),
        ("lags(x, 3, curve=True)", "Did you mean 'curved'"),
        ("lags(x, 3, knots=9)", "at most 4"),
        ("s(lags(x, 3))", "curved=True"),
        ("log(lags(x, 3))", r"lags\(log\(x\), 6\)"),
        ("lags(x, 3) + vary(x)", r"vary\(lags\(x, 3\)\)"),
        ("lags(x, 3, sd=1) + space(lags(x, 3, sd=2))", "two values of sd="),
        ("lags(as.numeric(area == '001'), 3)", "never changes"),
    ],
)
def test_a_lag_that_has_no_meaning_is_refused(terms, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model(f"y ~ {terms}", PLAIN, space=AREAS, time="t")


def test_requests_that_have_no_meaning_are_refused(fit):
    for call, message in (
        (lambda: gv.Model("y ~ lag(x, 1)", PLAIN), "needs a time column"),
        (lambda: fit.effect("lags(x)", reference=10), "curved=True"),
        (lambda: fit.effect("lags(x)", at={"lag": 7}), "lags 0 to 3"),
        (lambda: fit.predict(exclude="lags(x)"), "includes a fixed effect"),
    ):
        with pytest.raises(gv.GeovaryError, match=message):
            call()
