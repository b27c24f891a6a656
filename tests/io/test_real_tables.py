"""From a file such as people bring, through to a fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.saved_models import FORMULA, counties, fitted, panel

import geovary as gv


@pytest.fixture
def fit_file(tmp_path):
    def fit_file(table, formula=FORMULA, family="nbinom2", **saving):
        table.to_csv(tmp_path / "table.csv", index=False, **saving)
        areas = gv.Areas(counties(), id="id")
        return gv.fit(formula, tmp_path / "table.csv", space=areas, time="year", family=family)

    return fit_file


def test_a_chinese_table_with_awkward_column_names_gives_the_same_slopes(fit_file):
    table = panel().rename(columns={"cases": "发病数", "x": "PM2.5", "pop": "People at risk"})
    fit = fit_file(table, "发病数 ~ offset(log(People at risk)) + vary(PM2.5)", encoding="gbk")
    assert_allclose(fit.coef("PM2.5")["estimate"], fitted("areas_bayes").coef("x")["estimate"], atol=1e-8)


def test_an_unbalanced_panel_with_repeats_and_an_empty_area_is_estimated_everywhere(fit_file):
    table = panel().query("id != '006'").sample(frac=0.7, random_state=0)
    slopes = fit_file(table).coef("x")
    assert len(slopes) == 13 * 5
    assert np.isfinite(slopes["estimate"]).all()
    complete = fitted("areas_bayes").coef("x")
    assert (slopes["sd"] > complete["sd"])[slopes["id"] == "006"].all()


@pytest.mark.parametrize(
    ("family", "value", "advice"),
    [
        ("lognormal", 0, "delta_lognormal"),
        ("gamma", 0, "delta_gamma"),
        ("poisson", 2.5, "tweedie"),
        ("nbinom2", -1, "gaussian"),
    ],
)
def test_a_response_that_the_family_cannot_have_names_its_row_and_a_family_that_fits(
    fit_file, family, value, advice
):
    table = panel().astype({"cases": float})
    table.loc[17, "cases"] = value
    with pytest.raises(gv.GeovaryError, match=f"(?s)17.*{advice}"):
        fit_file(table, family=family)


@pytest.mark.parametrize("spelled", ["({})", "{}%", "{}-"])
def test_numbers_with_a_sign_of_unknown_meaning_are_not_fitted_as_categories(fit_file, spelled):
    table = panel().assign(x=lambda t: [spelled.format(-x) if x < 0 else x for x in t["x"]])
    with pytest.raises(gv.GeovaryError, match="x.*numbers"):
        fit_file(table)


def test_the_offset_is_kept_in_validation(fit_file):
    table = panel().assign(pop=lambda t: t["pop"] * np.tile([1, 30], 52))
    table["cases"] = np.random.default_rng(0).poisson(table["pop"] / 20)
    scores = gv.cross_validate(
        fit_file(table, "cases ~ offset(log(pop)) + space(1)"), folds=2, threads=1
    ).scores
    assert scores.loc["rmse", "estimate"] < 2 * np.sqrt(table["cases"].mean())
