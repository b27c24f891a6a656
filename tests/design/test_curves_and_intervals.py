"""ns(), cut(), a spline for each level, Leroux's prior, and the replies to other tools' spellings."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import studies

import geovary as gv

AREAS = studies.lattice()
PANEL = studies.panel().assign(
    z=np.random.default_rng(3).uniform(0, 60, 80), g=np.tile(["a", "b"], 40), w=np.tile([1, 1, 2, 3], 20)
)


def fitted(terms, table=PANEL, method="reml", **options):
    return gv.fit(f"y ~ {terms}", table, space=AREAS, time="year", method=method, threads=1, **options)


def names(terms, table=PANEL):
    return [column.level for column in gv.Model(f"y ~ 0 + {terms}", table).design.fixed]


@pytest.mark.parametrize("terms", ["ns(z, 3)", "cut(z, 3)", "s(z, per=g, knots=5)", "space(1 + ns(z, 2))"])
def test_a_few_rows_are_predicted_as_they_are_in_the_whole_table(terms, tmp_path):
    fit = fitted(terms)
    for ours in (fit, gv.load(fit.save(tmp_path / "saved"))):
        assert np.allclose(ours.predict(PANEL.iloc[:3]).estimate, fit.predict().estimate[:3])


def test_a_natural_spline_is_straight_beyond_the_data():
    curve = fitted("ns(z, 4)").effect("ns(z, 4)", at={"z": [70, 80, 90, -10, -20, -30]}).estimate.to_numpy()
    assert np.allclose(np.diff(curve.reshape(2, 3), 2), 0, atol=1e-9)
    assert np.abs(np.diff(curve.reshape(2, 3))).min() > 1e-4


@pytest.mark.parametrize("terms", ["ns(z, 3)", "cut(z, 3)"])
def test_knots_count_a_weight_as_so_many_rows(terms):
    repeated = PANEL.loc[PANEL.index.repeat(PANEL.w)]
    ours, theirs = fitted(terms, method="ml", weights="w"), fitted(terms, repeated, "ml")
    assert np.allclose(ours.fixed().estimate, theirs.fixed().estimate, atol=1e-6)


def test_intervals_are_named_and_closed_as_in_r():
    table = pd.DataFrame({"y": [1.0, 2, 4, 3, 5, 9], "a": [0, 2, 5, 6, 10, 10]})
    assert names("cut(a, c(0, 5, 10), include.lowest=TRUE)", table) == ["[0,5]", "(5,10]"]
    assert names("cut(a, c(0, 5, Inf), right=FALSE)", table) == ["[0,5)", "[5,Inf)"]
    assert names("cut(a, 2)", table) == ["(-0.01,5]", "(5,10]"]
    assert gv.Model("y ~ Inf", table.rename(columns={"a": "inf"})).design.fixed[1].name == "inf"
    terms = 'cut(a, breaks=c(-1, 5, 10), labels=c("young", "old"))'
    fixed = gv.fit(f"y ~ {terms}", table, method="ml").fixed()
    assert fixed.label[1] == "a: old, against young"
    assert fixed.estimate[1] == pytest.approx(17 / 3 - 7 / 3)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("cut(z, c(10, 30, 100))", "No interval of .* rows"),
        ("cut(z, c(0, 60))", "three or more"),
        ("cut(z, 1)", "2 or more"),
        ('cut(z, 3, labels=c("a", "b"))', "each of the 3"),
        ("ns(z)", "number of columns or the inner knots"),
        ("ns(z, 2.5)", "whole number"),
        ("ns(z, knots=c(10, 500))", "inside the covariate's range"),
        ("ns(w, 4)", "more distinct values"),
        ("splines::ns(z, 3)", "Leave out the package's name"),
    ],
)
def test_bad_breaks_and_knots_are_refused(terms, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model(f"y ~ {terms}", PANEL)


def test_the_copies_of_a_spline_are_the_curves_by_level_with_one_sd():
    ours, theirs = fitted("s(z, per=g, sd=0.2)"), fitted("s(z, by=g, sd=0.2)")
    assert ours.loglik == pytest.approx(theirs.loglik, abs=1e-6)
    assert np.allclose(ours.effect("s(z, per=g)").estimate, theirs.effect("s(z, by=g)").estimate, atol=1e-6)
    assert fitted("s(z, per=g)").hyper().term.tolist() == ["gaussian", "s(z, per=g)"]
    with pytest.raises(gv.GeovaryError, match="levels that the model was not fitted to"):
        fitted("s(z, per=year, knots=3)").predict(PANEL.assign(year=2030))


@pytest.mark.parametrize(
    "terms", ["s(z, per=g, knots=5)", "s(z, by=x, per=g, knots=5)", "ns(z, 3) + cut(x, 3)"]
)
def test_the_findings_and_the_report_take_these_terms(terms, tmp_path):
    fit = fitted(f"{terms} + space(1, model='leroux')", method="bayes", integrate=False)
    assert "spacetime" not in fit.importance().part.tolist()
    assert "Leroux" in fit.methods_text()
    assert fit.report(tmp_path / "report.html").is_file()


def test_leroux_has_its_textbook_covariance_also_on_an_island():
    edges = pd.DataFrame({"from": [0, 1, 1], "to": [1, 2, 3]})
    areas, rng = gv.Areas.from_edges(edges, id="area", ids=range(5)), np.random.default_rng(0)
    table = pd.DataFrame({"area": np.tile(range(5), 3), "y": rng.normal(size=15)})
    formula, noise = 'y ~ 0 + space(1, model="leroux", rho=0.7, sd=0.8)', gv.families.gaussian(sd=0.5)
    neighbours = areas.adjacency.toarray()
    precision = 0.3 * np.eye(5) + 0.7 * (np.diag(neighbours.sum(axis=1)) - neighbours)
    covariance = 0.64 * np.linalg.inv(precision)[np.ix_(table.area, table.area)] + 0.25 * np.eye(15)
    fit = gv.fit(formula, table, space=areas, family=noise, method="ml")
    assert fit.loglik == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(table.y))


def test_rho_belongs_to_leroux_in_a_term_over_space_and_time():
    hyper = fitted('vary(x, model="leroux", rho=0.4, interaction=False)').hyper()
    assert hyper[hyper.parameter == "rho"].estimate.tolist() == [0.4]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("s(z, k=3)", "s(z, knots=2, degree=2)"),
        ("s(z, k=10, bs='cr')", "s(z, knots=8)"),
        ("s(z, bs='cc', k=6)", "s(z, knots=6, cyclic=True)"),
        ("s(z, by=g, id=1)", "s(z, per=g)"),
        ("s(z, g, bs='fs')", "s(z, per=g)"),
        ("s(z, k=4, fx=TRUE)", "ns(z, 3)"),
        ("s(g, bs='re')", "(1 | g)"),
        ("s(area, bs='mrf', by=x, xt=list(nb=nb))", 'space(0 + x, model="besag")'),
        ("te(x, z)", "s(x, z)"),
        ("ti(x, z, k=5)", "s(x, z, knots=3)"),
        ("bs(z, df=4)", "ns(z, 4)"),
        ("f(area, model='bym2', graph=g)", 'space(1, model="bym2")'),
        ("f(area, x, model='besag')", 'space(0 + x, model="besag")'),
        ("f(year, model='rw1')", 'time(1, model="rw1")'),
        ("f(g)", "(1 | g)"),
        ("cluster(g)", "(1 | g)"),
        ("strata(g)", "factor(g)"),
        ("sx(area, bs='mrf', map=m)", 'space(1, model="besag")'),
        ("crossbasis(x, lag=2)", "lags(x, 2)"),
        ("us(1 + x | g)", "(1 + x | g, correlated=True)"),
        ("space(1, hyper=list(prec=1))", "prior=pc(1, 0.01)"),
    ],
)
def test_another_tools_spelling_gets_ours_in_reply(theirs, ours):
    with pytest.raises(gv.GeovaryError, match=re.escape(f"Write {ours}") + "|" + re.escape(f"write {ours}")):
        gv.Model(f"y ~ {theirs}", PANEL, space=AREAS, time="year")
    gv.Model(
        f"y ~ {f'space(1, {ours})' if ours.startswith('prior') else ours}", PANEL, space=AREAS, time="year"
    )
