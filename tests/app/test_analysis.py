"""What the app fits, compares and predicts is what the library gives."""

import shlex
import zipfile

import geopandas
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from support.app import SIMPLE, expect
from support.saved_models import counties, panel, tows

import geovary as gv
from geovary.cli.commands import geovary

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # from pandas' own reader


def fitted(formula, table=None, family="nbinom2"):
    table = panel() if table is None else table
    return gv.fit(formula, table, space=gv.Areas(counties(), id="id"), time="year", family=family)


def assert_same(path, expected, *columns):
    assert_allclose(pd.read_csv(path)[list(columns)], expected[list(columns)], rtol=1e-4, atol=1e-8)


def test_the_default_model_from_upload_to_download_and_to_paper(user):
    user.prepare()
    user.choose_model(simple=False)
    user.fit("São Paulo: first try")
    report = user.page.frame_locator("#report")
    expect(report.locator("#period")).to_contain_text("2005")
    assert not user.page.locator("#stale").count()
    expected = fitted("cases ~ offset(log(pop)) + vary(x)").coef("x")
    workbook = user.download("Workbook")
    assert workbook.name == "São-Paulo-first-try-results.xlsx"
    sheet = pd.read_excel(workbook, engine="calamine").query("coefficient == 'x'")
    assert_allclose(sheet["estimate"], expected["estimate"], atol=1e-5)
    assert len(geopandas.read_file(user.download("GeoPackage"))) == 13
    assert (
        zipfile.ZipFile(user.download("Everything")).read("report.html")
        == user.download("Report").read_bytes()
    )

    user.page.emulate_media(media="print")
    expect(report.locator("#paper canvas")).to_have_count(4)
    end = report.locator("footer").evaluate("(footer) => footer.offsetTop + footer.offsetHeight")
    assert end <= user.page.locator("#report").bounding_box()["height"]


def test_the_event_and_a_factors_reference_are_chosen_and_the_analysis_is_repeated(user):
    rng = np.random.default_rng(0)
    table = panel().assign(state=lambda table: np.where(table["x"] + rng.normal(size=104) > 0, "ill", "well"))
    user.prepare(table)
    user.select("Response", "state")
    assert (
        user.control("Kind of response").input_value() == "binomial" and "Choose “The event”" in user.text()
    )
    user.select("The event", "ill")
    user.tick("x", "g")
    user.select("The baseline", "shared")
    user.select("The slope of x", "shared")
    user.select("Reference of g", "c")
    user.fit()
    coded = table.assign(ill=table["state"] == "ill", a=table["g"] == "a", b=table["g"] == "b").astype(
        dict.fromkeys(["ill", "a", "b"], int)
    )
    found = gv.load(user.download("Model")).fixed()["estimate"]
    assert found[1] > 0.5
    assert_allclose(
        found[1:], fitted("ill ~ x + a + b", coded, "binomial").fixed()["estimate"][1:], atol=0.03
    )

    made = {}
    exec(user.page.text_content("#python").partition("\nprint")[0], made)
    assert_allclose(made["fit"].fixed()["estimate"], found, atol=1e-6)
    assert CliRunner().invoke(geovary, shlex.split(user.page.text_content("#command"))[1:]).exit_code == 0
    assert_allclose(gv.load("results/model.geovary").fixed()["estimate"], found, atol=1e-6)


def test_named_fits_are_compared_validated_and_carried_forward(user):
    user.prepare()
    user.choose_model()
    user.select("The baseline", "shared")
    user.fit("flat")
    user.go("model")
    user.select("The baseline", "space")
    user.fit()
    user.go("compare")
    user.type("New name of Fit 2", "mapped")
    flat, mapped = fitted("cases ~ offset(log(pop)) + x"), fitted(SIMPLE)
    expected = gv.compare(flat=flat, mapped=mapped)
    error = expected["difference_se"][1]
    assert (
        f"“flat” predicts worse: a difference of {expected['difference'][1]:.2g}, with a standard error of {error:.2g}"
        in user.run("comparison")
    )
    assert_same(user.download("the comparison"), expected, "log_score", "difference", "difference_se")

    user.go("validate")
    user.select("What is predicted", "forecast")
    user.run("validation")
    scores = user.download("the scores")
    assert scores.name == "mapped-validation-scores.csv"
    assert_same(scores, gv.cross_validate(mapped, "forecast").scores, "estimate", "se")
    user.select("What is predicted", "space")
    assert not user.page.locator("#validation .outcome").count()
    assert "conclusions changed" in user.run("sensitivity")
    variants = set(pd.read_csv(user.download("the sensitivity"))["variant"])
    assert {"wider priors", "rook neighbours"} <= variants

    user.go("predict")
    user.type("Periods ahead", "2")
    user.run("forecast")
    later = gv.repeat_grid(panel().query("year == 2005"), "year", [2006, 2007])
    assert_same(user.download("the forecast"), mapped.predict(later), "year", "estimate", "upper")

    user.go("compare")
    user.press("Delete flat")
    user.agree()
    assert "flat" not in user.text() and "needs two or more" in user.text()


def test_a_slope_is_set_among_placebos(user):
    user.prepare()
    user.choose_model()
    user.select("The slope of x", "space")
    user.fit()
    user.go("validate")
    user.select("Number of placebos", "5")
    assert "Of 5 placebos" in user.run("placebo")
    expected = fitted("cases ~ offset(log(pop)) + space(1 + x)").placebo("x", 5)
    assert_same(user.download("the placebos"), expected, "placebo", "p_value", "spread")
    user.page.wait_for_function("() => document.querySelector('#placebo img').naturalWidth > 0")


def test_a_grid_is_predicted_and_added_up(user):
    user.tick("Points, with coordinates")
    user.load_table(tows())
    user.go("space")
    user.type("Shortest edge of the mesh (km)", "25")
    user.go("model")
    user.select("Response", "catch")
    user.tick("x")
    user.select("The baseline", "space")
    user.select("The slope of x", "shared")
    assert user.control("Kind of response").input_value() == "tweedie"
    user.fit()
    mesh = gv.Mesh(tows(), coords=("lon", "lat"), cutoff=25)
    fit = gv.fit("catch ~ x + space(1)", tows(), space=mesh, time="year", family="tweedie")

    user.go("predict")
    lon, lat = (axis.ravel() for axis in np.meshgrid(np.linspace(-8.9, -8.1, 5), np.linspace(40.1, 40.9, 5)))
    grid = pd.DataFrame({"lon": lon, "lat": lat, "km2": np.arange(25.0) + 1})
    grid.to_csv("grid.csv", index=False)
    user.load("grid", "grid.csv")
    user.run("prediction")
    assert "'x'" in user.text("#prediction .problem")
    grid.assign(x=0.5).to_csv("grid.csv", index=False)
    user.load("grid", "grid.csv")
    assert "repeated for each period" in user.run("prediction")
    every = gv.repeat_grid(grid.assign(x=0.5), "year", [2001, 2002])
    assert_same(user.download("the prediction"), fit.predict(every), "estimate", "sd")
    user.select("Column of cell areas", "km2")
    user.run("index")
    assert_same(user.download("the index"), fit.index(every, "km2"), "year", "estimate", "lower")
    user.page.wait_for_function("() => [...document.images].filter((one) => one.naturalWidth).length == 2")
