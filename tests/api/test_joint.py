"""Joint models as users meet them: what is shared, each outcome as a fit, and the whole."""

import html
import pickle

import numpy as np
import pandas as pd
import pytest
from support import joint_studies, studies
from support.grids import grid_areas
from support.joint_studies import grouped_model, grouped_tables, panel_model

import geovary as gv

PANEL, LATER = joint_studies.panel_tables()
WHERE = {"space": studies.lattice(), "time": "year"}
AHEAD = PANEL.head(8).assign(year=PANEL.year.max() + 2)


@pytest.fixture(scope="module")
def both():
    return panel_model().fit(threads=1)


def _two(first, later, tables=(PANEL, LATER), **options):
    return gv.joint(
        a=gv.Model(first, tables[0], **WHERE), b=gv.Model(later, tables[1], **{**WHERE, **options})
    )


def test_each_outcome_is_an_ordinary_fit(both):
    assert list(both) == ["a", "b"]
    assert [type(fit) for fit in both.values()] == [gv.Fit, gv.Fit]
    assert list(both.loadings().term) == ["space(Intercept)", "space(x)", "time(Intercept)"]
    assert both.loadings().lower[1] < 2 / 3 < both.loadings().upper[1]
    assert len(both.hyper()) == len(both["a"].hyper()) + 3
    assert "Outcome b" in both.summary()
    assert "fitted jointly with a" in both["b"].methods_text()
    assert both["b"].varies().set_index(["coefficient", "over"]).evidence["x", "space"] > 20
    assert both["b"].importance().query("part == 'total'").estimate.sum() == pytest.approx(1)
    assert len(both["b"].risk()) and np.isfinite(both["b"].residuals()).all()
    with pytest.raises(gv.GeovaryError, match=r"both\['a'\].coef"):
        both.coef("x")
    with pytest.raises(KeyError, match="no outcome 'c'"):
        both["c"]


@pytest.mark.parametrize(
    "term",
    [
        "space(0 + x{})",
        "time(1, model='ar1'{})",
        "spacetime(1{})",
        "vary(x{})",
        "s(x{})",
        "(1 + x | area, correlated=True{})",
        "space(1, per=region{})",
    ],
)
def test_a_later_outcome_has_the_field_times_its_loading(term):
    # The second table lacks the first year, names its years differently, and has x in other units and further out.
    later = LATER.rename(columns={"year": "season"}).assign(x=lambda table: 2 * table.x)
    texts = ("y ~ " + term.format(", share='s'" + loading) for loading in ("", ", loading=-0.5"))
    both = _two(*texts, (PANEL, later), time="season").fit(integrate=False, threads=1)
    at = pd.concat([PANEL.head(30), AHEAD]).assign(season=lambda table: table.year)
    first, second = (both[name].predict(at, terms=True) for name in "ab")
    labels = [effect.term for effect in both["a"].design.effects]
    np.testing.assert_allclose(second[labels], -0.5 * first[labels], atol=1e-10)
    assert first[labels].abs().max().min() > 1e-5


def test_a_shared_spline_reaches_the_values_of_every_outcome():
    months = [PANEL.assign(month=np.resize(np.arange(*ends), len(PANEL))) for ends in ((3, 11), (1, 13))]
    model = _two("y ~ s(month, cyclic=True, knots=6, share='s')", "y ~ s(month, share='s')", months)
    assert [(e.splines[0].lower, e.splines[0].upper) for m in model.values() for e in m.design.effects] == [
        (1, 13)
    ] * 2
    with pytest.raises(gv.GeovaryError, match="runs from 1 to 12"):
        _two("y ~ s(month, bounds=c(3, 10), share='s')", "y ~ s(month, share='s')", months)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda k: 2000 + k,
        lambda k: f"2020-{k + 1:02}",
        lambda k: pd.Timestamp(2020, 1, 6) + pd.Timedelta(weeks=k),
    ],
)
def test_outcomes_with_lags_share_a_trend_over_all_their_periods(spelled):
    rng = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"when": [spelled(k) for k in ks], "x": rng.normal(size=len(ks)), "y": np.cos(ks)})
        for ks in (np.arange(7).tolist(), np.arange(3, 11).tolist())
    ]
    formula, family = "y ~ lag(x, 1) + time(1, share='t')", gv.families.gaussian(sd=0.2)
    a, b = (gv.Model(formula, table, time="when", family=family, missing="drop") for table in tables)
    both = gv.joint(a=a, b=b).fit(threads=1)
    first, later = (fit.effect("time") for fit in both.values())
    assert list(first.when) == list(later.when) and list(first.when)[-10:] == [
        spelled(k) for k in range(1, 11)
    ]
    assert np.corrcoef(first.estimate[-10:], np.cos(np.arange(1, 11)))[0, 1] > 0.9
    pd.testing.assert_series_equal(both["b"].design.table["lag(x, 1)"], b.design.table["lag(x, 1)"])


def test_outcomes_that_share_all_with_a_loading_of_one_are_one_table():
    terms, family = "time(1, model='ar1'{0}) + space(1{0})", gv.families.gaussian(sd=0.5)
    halves = PANEL[PANEL.year != PANEL.year.min()][::2], PANEL[PANEL.year != PANEL.year.max()][1::2]
    models = {
        name: gv.Model("y ~ " + terms.format(", share='s'" + loading), table, family=family, **WHERE)
        for name, table, loading in zip("ab", halves, ("", ", loading=1"), strict=True)
    }
    both = gv.joint(models).fit("ml", threads=1)
    stacked = pd.concat(halves, keys=["a", "b"], names=["survey"]).reset_index("survey")
    one = gv.fit("y ~ survey + " + terms.format(""), stacked, family=family, method="ml", threads=1, **WHERE)
    assert (both.loglik, both["a"].df) == (pytest.approx(one.loglik, abs=1e-4), one.df)
    assert both.criteria().to_dict() == pytest.approx(one.criteria().to_dict(), rel=1e-3)
    between = AHEAD.assign(year=PANEL.year.min() - 1)
    for table in (AHEAD, between):
        ours, theirs = both["b"].predict(table), one.predict(table.assign(survey="b"))
        np.testing.assert_allclose(ours[["estimate", "sd"]], theirs[["estimate", "sd"]], rtol=5e-3)


def test_the_parts_of_one_family_share_a_field(tmp_path):
    fit = gv.fit(
        "catch ~ space(0 + x, share='s')", LATER, family="delta_gamma", method="ml", threads=1, **WHERE
    )
    loading = fit.hyper().set_index("parameter").estimate["loading"]
    presence, size = (fit.coef("x", deviation=True, part=part).estimate for part in (0, 1))
    np.testing.assert_allclose(size, loading * presence, atol=1e-9)
    assert gv.load(fit.save(tmp_path / "parts")).loglik == pytest.approx(fit.loglik)


@pytest.mark.parametrize("method", ["bayes", "ml", "mcmc"])
def test_forecasts_are_drawn_jointly(method):
    formulas = ("y ~ time(1, share='t', sd=0.3)", "y ~ time(1, share='t', loading=2)")
    both = _two(*formulas).fit(method, threads=1, **({"draws": 100, "chains": 1} if method == "mcmc" else {}))
    last = PANEL.year.max()
    new = {
        "a": pd.DataFrame({"year": [last, last + 1]}),
        "b": pd.DataFrame({"year": [last, last + 1, last + 4]}),
    }
    drawn = both.draws(50, new=new)
    step = drawn["a"][1] - drawn["a"][0]
    np.testing.assert_allclose(drawn["b"][1] - drawn["b"][0], 2 * step, atol=1e-8)
    assert step.std() > 0.01
    with pytest.raises(gv.GeovaryError, match="whole periods"):
        both.draws(5, new=pd.DataFrame({"year": [last - 0.5]}))


def test_a_contrast_across_outcomes_allows_for_what_they_share(both):
    contrast, each = both.contrast("x", "a", "b"), [both[name].coef("x") for name in "ab"]
    np.testing.assert_allclose(contrast.estimate, each[0].estimate - each[1].estimate, atol=1e-9)
    drawn = both.draws(3000, coef="x")
    np.testing.assert_allclose(contrast.sd, (drawn["a"] - drawn["b"]).std(), rtol=0.06)
    average = both.contrast("Intercept", "a", "b", average="space")
    assert list(average.columns[:2]) == ["year", "estimate"]
    assert len(both.contrast("Intercept", "a", "b", average="both")) == 1


def test_the_whole_saves_and_reports_as_one(both, tmp_path):
    loaded, one = (
        gv.load(both.save(tmp_path / "both", keep="region")),
        gv.load(both["b"].save(tmp_path / "b")),
    )
    pd.testing.assert_frame_equal(loaded.loadings(), both.loadings())
    assert loaded["a"].model.space is loaded["b"].model.space
    assert len(loaded["b"].model.column("region")) == len(LATER)
    for fit in (loaded["b"], one, pickle.loads(pickle.dumps(both))["b"]):
        assert type(fit) is gv.Fit
        pd.testing.assert_frame_equal(fit.predict(AHEAD), both["b"].predict(AHEAD), rtol=1e-5)
    assert one.model.fit(threads=1).loglik == pytest.approx(both.loglik, abs=0.05)
    page = gv.JointFit({"<a>": both["a"], "b": both["b"]}).report(tmp_path / "both.html").read_text("utf-8")
    assert page.count("<iframe") == 2 and "<a>" not in page
    assert "b is high where <a> is high" in html.unescape(page)


def test_a_variant_of_one_outcome_refits_the_whole():
    tables = grouped_tables()
    both = grouped_model(tables).fit("ml", threads=1)
    model, values = both["b"].model, tables[1].y.to_numpy()[::-1]
    expected = grouped_model([tables[0], tables[1].assign(y=values)]).fit("ml", threads=1).loglik
    for variant in (model.with_responses(values), model.replace(data=tables[1].assign(y=values))):
        assert variant.fit("ml", threads=1).loglik == pytest.approx(expected, abs=1e-4)
    # Without its shared terms it stands beside the first outcome, which keeps them.
    apart = [
        gv.fit(f, t, method="ml").loglik for f, t in zip(("y ~ (1 + x | g)", "y ~ x"), tables, strict=True)
    ]
    assert model.replace(formula="y ~ x").fit("ml").loglik == pytest.approx(sum(apart), abs=1e-4)
    assert "aic" not in gv.compare(joint=both["b"], alone=gv.fit("y ~ x", tables[1], method="ml"))


def test_a_prior_changed_in_a_later_outcome_reaches_the_shared_field():
    model = grouped_model(grouped_tables())["b"]
    formula = model.formula.replace("share='level'", "share='level', prior=pc(0.02, 0.01)")
    usual, narrow = (
        m.fit(threads=1).hyper().set_index("term").estimate for m in (model, model.replace(formula=formula))
    )
    assert narrow["a: (1 | g)"] < usual["a: (1 | g)"] / 3


def test_validating_one_outcome_keeps_the_others_and_validating_the_whole_does_not():
    tables = [table.assign(block=table.g % 2) for table in grouped_tables()]
    model, options = grouped_model(tables), {"folds": "block", "method": "reml", "threads": 1}
    one, whole = gv.cross_validate(model["b"], **options), gv.cross_validate(model, **options)
    assert list(whole) == ["a", "b"] and len(whole["b"].rows) == len(tables[1])
    # A group that is held out of b alone is still known from a.
    assert one.scores.estimate["rmse"] < 0.8 * whole.scores.estimate["b", "rmse"]


def test_no_outcome_sees_the_future_in_a_forecast():
    def forecast(panel, of):
        model = _two("y ~ time(1, share='t')", "y ~ time(1, share='t', loading=1)", (panel, LATER))
        found = gv.cross_validate(model if of is None else model[of], "forecast", 1, threads=1)
        return (found["b"] if of is None else found).rows.estimate

    shocked = PANEL.assign(y=PANEL.y + 5 * (PANEL.year == PANEL.year.max()))
    for of in (None, "b"):
        np.testing.assert_allclose(forecast(shocked, of), forecast(PANEL, None))


def test_spatial_folds_hold_the_same_places_out_of_every_outcome():
    found = gv.cross_validate(panel_model(terms="space(1, share='s')"), "space", 2, method="reml", threads=1)
    a, b = (validation.rows.groupby("area").fold.first() for validation in found.values())
    pd.testing.assert_series_equal(a, b)


def test_a_verdict_is_about_the_outcome_and_not_the_shared_field():
    noise = LATER.assign(y=np.random.default_rng(1).normal(size=len(LATER)))
    formula = "y ~ space(0 + x, share='s')"
    both = _two(formula, formula, (PANEL, noise)).fit(threads=1)
    first, later = (fit.varies().iloc[0] for fit in both.values())
    alone = gv.fit(formula, PANEL, threads=1, **WHERE).varies().iloc[0]
    assert (first.evidence, first.p_value) == pytest.approx((alone.evidence, alone.p_value), rel=0.2)
    assert later.evidence < 1 and later.verdict == "no sign of variation"
    placebos = both["a"].placebo("x", n=2)
    assert placebos.evidence[0] > 8 > placebos.evidence[1:].max()


def test_counts_of_samples_correct_preferential_sampling():
    rng, side = np.random.default_rng(0), np.arange(20) + 0.5
    cells = pd.DataFrame({"X": np.tile(side, 20), "Y": np.repeat(side, 20)})
    truth = np.sin(cells.X / 2.5) + np.cos(cells.Y / 3)
    chosen = rng.choice(400, 150, p=np.exp(2.5 * truth) / np.exp(2.5 * truth).sum())
    data = (cells.iloc[chosen] + rng.uniform(-0.45, 0.45, (150, 2))).assign(y=rng.normal(truth[chosen], 0.5))
    mesh = gv.Mesh(cells, coords=("X", "Y"), crs="planar", vertices=150)
    effort = gv.count_samples(data, cells, mesh)
    assert list(effort.samples) == list(np.bincount(chosen, minlength=400))
    response = gv.Model("y ~ space(1, share='s')", data, space=mesh)
    both = gv.joint(
        effort=gv.Model("samples ~ space(1, share='s')", effort, space=mesh, family="poisson"),
        response=response,
    ).fit(threads=1)
    errors = [
        fit.predict(cells).estimate.mean() - truth.mean()
        for fit in (both["response"], response.fit(threads=1))
    ]
    assert abs(errors[0]) < errors[1] / 2
    assert both.loadings().lower[0] < 1 / 2.5 < both.loadings().upper[0]
    with pytest.raises(gv.GeovaryError, match="No cell holds the samples"):
        gv.count_samples(data, cells[cells.X < 10], mesh)


def test_an_automatic_mesh_is_refined_for_all_the_outcomes():
    table = studies.survey()
    mesh = gv.Mesh(table, coords=("X", "Y"), crs="planar")
    both = gv.joint(
        catch=gv.Model("catch ~ space(1, share='s')", table[::2], space=mesh, family="tweedie"),
        count=gv.Model("count ~ depth + space(1, share='s')", table[1::2], space=mesh, family="poisson"),
    ).fit(threads=1)
    assert both["catch"].model.space is both["count"].model.space is not mesh
    assert not both["count"].model.refinable


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        ("space(1, share='stock')", "space(1, share='stok')", "shares nothing"),
        ("space(1, share='s')", "time(1, share='s')", "matches none of"),
        ("space(1 + x, share='s')", "space(1, share='s')", "matches none of"),
        ("space(1, share='s', loading=2)", "space(1, share='s')", "first use of 's'"),
        ("space(1, share='s')", "space(1, share='s', model='besag')", "in its first use"),
        ("space(1, share='s')", "space(1, share='s', prior=pc(2, 0.1))", "in its first use"),
        ("space(1, share='s')", "space(1, loading=1)", "needs share="),
        ("space(1, share='s')", "space(1, share=3)", "takes a name"),
        ("space(1, share='s')", "space(1, share='s', loading=pc(1, 0.1))", "cannot take the prior"),
        ("s(scale(x), share='s')", "s(scale(x), share='s')", "from its own mean"),
        ("(1 | area, share='s')", "(1 | pop, share='s')", "labelled in different ways"),
        ("space(1, per=kind, share='s')", "space(1, per=region, share='s')", "the same levels"),
    ],
)
def test_terms_that_cannot_be_one_field_are_refused(first, later, message):
    with pytest.raises(gv.GeovaryError, match=message):
        _two(f"y ~ {first}", f"y ~ {later}")


def test_what_is_not_a_joint_model_is_refused():
    model = gv.Model("y ~ space(1, share='s')", PANEL, **WHERE)
    other = model.replace(space=grid_areas(2, 8, studies.IDS))
    for outcomes, message in (
        ({"a": model}, "two outcomes or more"),
        ({"a": model, "method": "ml"}, "must be a gv.Model"),
        ({"a": model, "b": other}, "different maps or meshes"),
    ):
        with pytest.raises(gv.GeovaryError, match=message):
            gv.joint(**outcomes)


def test_one_model_with_other_responses_is_another_outcome():
    model = gv.Model("y ~ space(0 + x, share='s')", PANEL, **WHERE)
    both = gv.joint(a=model, b=model.with_responses(5 - 3 * PANEL.y + np.sin(PANEL["pop"])))
    assert both.fit("ml", threads=1).loadings().estimate[0] == pytest.approx(-3, abs=0.4)


def test_the_bounds_of_an_uncertain_index_are_those_of_many_joint_draws():
    table, cells = studies.survey(), studies.cells(5)
    mesh = gv.Mesh(table, coords=("X", "Y"), crs="planar", cutoff=20)
    both = gv.joint(
        count=gv.Model("count ~ space(1, share='s')", table[table.X < 50], space=mesh, family="poisson"),
        catch=gv.Model("catch ~ space(1, share='s')", table[table.X < 50][:40], space=mesh, family="tweedie"),
    ).fit(threads=1)
    index, totals = (
        both["catch"].index(cells, area=1).iloc[0],
        both["catch"].draws(200_000, new=cells).sum(axis=1),
    )
    assert index.upper > 3 * index.lower
    np.testing.assert_allclose([index.lower, index.upper], totals.quantile([0.025, 0.975]), rtol=0.03)
