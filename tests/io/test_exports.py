import csv
import json
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import geopandas
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from support.saved_models import FORMULA, counties, fitted, panel, tows

import geovary as gv
from geovary.io.export import exports, geopackage, spreadsheets, xlsx

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # from pandas' own reader

FIVE = ["estimate", "sd", "lower", "upper", "p_positive"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    fitted("areas_bayes").export(folder)
    return folder


def test_the_coefficients_file_holds_what_coef_gives_at_both_levels(folder):
    fit, table = fitted("areas_bayes"), gv.read_table(folder / "coefficients.csv")
    assert list(table) == ["coefficient", "id", "year", *FIVE, "lower_50", "upper_50"]
    assert list(table["coefficient"].unique()) == ["Intercept", "x"]
    slope = table[table["coefficient"] == "x"].reset_index(drop=True)
    assert_frame_equal(slope[["id", "year", *FIVE]], fit.coef("x"), rtol=1e-12)
    assert_allclose(slope[["lower_50", "upper_50"]], fit.coef("x", level=0.5)[["lower", "upper"]])


def test_the_workbook_holds_every_table_and_its_caption(folder):
    sheets = pd.read_excel(folder / "results.xlsx", sheet_name=None, engine="calamine")
    about = sheets.pop("about").set_index("item")["description"]
    assert {f"{name}.csv" for name in sheets} == {path.name for path in folder.glob("*.csv")}
    assert about["formula"] == FORMULA
    assert about["sheet fixed"] == fitted("areas_bayes").caption("fixed")
    for name, table in sheets.items():
        assert_frame_equal(table, pd.read_csv(folder / f"{name}.csv"), check_dtype=False, rtol=1e-12)


def test_the_geopackage_puts_each_value_on_its_own_polygon(folder):
    fit, layer = fitted("areas_bayes"), geopandas.read_file(folder / "results.gpkg")
    assert layer.crs == "EPSG:4326"
    assert layer["name"].tolist() == counties()["name"].tolist()
    assert layer.geom_equals(counties()).all()
    assert_allclose(layer["x_2003_sd"], fit.coef("x").query("year == 2003")["sd"])
    assert_allclose(layer["x_estimate"], fit.coef("x", average="time")["estimate"])


def test_the_folder_records_what_made_it(folder):
    record = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    assert [record[key] for key in ("formula", "method", "seed", "version")] == [
        FORMULA,
        "bayes",
        0,
        gv.__version__,
    ]
    assert {*record["files"], "run.json"} == {path.name for path in folder.iterdir()}
    assert set(exports.FILES) - set(record["files"]) == {
        "effects.csv",
        "risk_by_level.csv",
        "categories.csv",
        "survival.csv",
    }
    assert not record["left_out"]


def test_points_of_a_two_part_model_land_where_they_were_caught(tmp_path):
    fit = fitted("mesh_ml")
    fit.export(tmp_path)
    layer = geopandas.read_file(tmp_path / "results.gpkg").merge(fit.coef("x", part="positive"))
    assert len(layer) == len(tows())
    assert_allclose(layer.get_coordinates(), layer[["lon", "lat"]])
    assert_allclose(layer["positive_x_estimate"], layer["estimate"])
    assert set(pd.read_csv(tmp_path / "coefficients.csv")["part"]) == {"presence", "positive"}


@pytest.mark.parametrize("id", ["FID", "sd"])
def test_coefficients_over_different_axes_all_join_to_the_map(tmp_path, id):
    table, areas = panel().rename(columns={"id": id}), gv.Areas(counties().rename(columns={"id": id}), id=id)
    formula = "cases ~ space(1) + time(0 + x) + space(0 + g) + s(pop) + (1 | year)"
    fit = gv.fit(formula, table, space=areas, time="year", family="poisson", method="reml")
    fit.export(tmp_path)
    written = gv.read_table(tmp_path / "coefficients.csv")
    assert written.groupby("coefficient")[[id.replace("sd", "sd_"), "year"]].count().loc["x"].tolist() == [
        65,
        65,
    ]
    assert_allclose(written.query("coefficient == 'x'").groupby("year")["sd"].mean(), fit.coef("x")["sd"])
    assert geopandas.read_file(tmp_path / "results.gpkg")[id].tolist() == areas.ids.tolist()
    assert set(pd.read_csv(tmp_path / "effects.csv")["term"]) == {"s(pop)", "(1 | year)"}


def test_a_rerun_with_no_map_removes_the_old_maps_and_a_long_table_stays_out_of_the_workbook(
    tmp_path, monkeypatch
):
    fitted("areas_bayes").export(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    monkeypatch.setattr(xlsx, "EXCEL_ROWS", 100)
    written = gv.fit("cases ~ x", panel(), family="nbinom2").export(tmp_path)
    assert set(tmp_path.iterdir()) == {*written, tmp_path / "notes.txt"}
    assert not (tmp_path / "results.gpkg").exists()
    sheets = pd.read_excel(tmp_path / "results.xlsx", sheet_name=None, engine="calamine")
    assert "fitted" not in sheets
    assert "Use fitted.csv" in sheets["about"].set_index("item")["description"]["sheet fitted"]
    assert len(pd.read_csv(tmp_path / "fitted.csv")) == 104


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    names = ["=1+1", "+SUM(A1)", "-A1", "@A1", " =1", 'a,"b";=1', "-12", "北京", None]
    table = pd.DataFrame({"=name": names, "n": -np.arange(9.0)})
    spreadsheets.write_table(table, tmp_path / "t.csv")
    with open(tmp_path / "t.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows] == ["'=name", *(f"'{name}" for name in names[:5]), *names[5:8], ""]
    assert rows[2][1] == "-1"
    spreadsheets.write_table(table, tmp_path / "t.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert pd.read_excel(tmp_path / "t.xlsx", engine="calamine")["=name"][:8].tolist() == names[:8]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_written_table_reads_back(tmp_path, suffix):
    table = panel().assign(name="São João", x=lambda t: t["x"].mask(t.index == 2))
    spreadsheets.write_table(table, tmp_path / f"t.{suffix}")
    assert_frame_equal(gv.read_table(tmp_path / f"t.{suffix}"), table)


def test_awkward_cells_survive_a_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "_BLOCK_ROWS", 2)
    text = ["</t></is></c>&amp;", " a\nb ", "bell\a", "_x0041_", "long " * 50]
    table = pd.DataFrame(
        {"text": text, "id": 10**17 + np.arange(5), "x": [1e-300, np.nan, 0.1 + 0.2, -5e20, 1]}
    )
    spreadsheets.write_table(table, tmp_path / "t.xlsx")
    ElementTree.fromstring(zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml"))
    found = pd.read_excel(tmp_path / "t.xlsx", engine="calamine", dtype={"id": str})
    assert_frame_equal(found.astype({"x": float}), table.astype({"id": str}), check_exact=True)


def test_one_result_that_cannot_be_made_does_not_cost_the_rest(tmp_path, monkeypatch):
    def refuse(fit):
        raise gv.GeovaryError("Too large.")

    monkeypatch.setattr(exports.sheets, "residuals", refuse)
    with pytest.warns(UserWarning, match="lack fitted.csv. Too large"):
        written = gv.fit("cases ~ x", panel(), family="nbinom2").export(tmp_path)
    assert tmp_path / "model.geovary" in written
    assert json.loads((tmp_path / "run.json").read_bytes())["left_out"] == {"fitted.csv": "Too large."}


@pytest.mark.parametrize(
    ("owner", "name", "lost"),
    [
        (exports, "write_report", "report.html"),
        (exports, "summary", "summary.txt"),
        (exports.sheets, "coefficient_sheet", "coefficients.csv"),
        (exports, "write_workbook", "results.xlsx"),
        (exports, "_write_figure", "slopes.png"),
        (geopackage, "write_geopackage", "results.gpkg"),
    ],
)
def test_a_crash_in_one_output_costs_only_that_one(tmp_path, monkeypatch, folder, owner, name, lost):
    def crash(*arguments):
        if isinstance(arguments[-1], Path):
            arguments[-1].write_text("half")
        raise KeyError("fault")

    monkeypatch.setattr(exports, "write_report", lambda fit, path: path.write_text("quick"))
    monkeypatch.setattr(exports, "_write_figure", lambda fit, path: path.write_text("quick"))
    monkeypatch.setattr(owner, name, crash)
    with pytest.warns(UserWarning, match=f"lack {lost}.*KeyError"):
        fitted("areas_bayes").export(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in folder.iterdir()} - {lost}


def test_a_fit_whose_results_cannot_be_written_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    fit = gv.fit("cases ~ x", panel(), family="nbinom2")
    (tmp_path / "taken").write_text("a file")
    with pytest.raises(gv.GeovaryError, match="is a file.*The fit is saved") as refusal, exports.keeping(fit):
        fit.export("taken")
    written = eval(str(refusal.value).partition("Python: ")[2], {"geovary": gv})
    assert_allclose(pd.read_csv(written[0].parent / "fixed.csv")["estimate"], fit.fixed()["estimate"])


@pytest.mark.parametrize(
    "terms",
    ["(1 + pop | g) + vary(x)", "s(x, by=g) + space(1) + time(1)", "x + (1 | g) + spacetime(0 + pop)"],
)
def test_coefficients_that_vary_over_neither_place_nor_period_are_exported(tmp_path, terms):
    areas = gv.Areas(counties(), id="id")
    fit = gv.fit(f"cases ~ {terms}", panel(), space=areas, time="year", family="nbinom2", integrate=False)
    exports.export(fit, tmp_path, figure=False)
    assert not json.loads((tmp_path / "run.json").read_bytes())["left_out"]
    written = pd.read_csv(tmp_path / "coefficients.csv")
    for name in fit.coefficients:
        found = written.loc[written["coefficient"] == name, "estimate"]
        assert_allclose(np.unique(found.round(9)), np.unique(fit.coef(name)["estimate"].round(9)), atol=2e-9)


def test_latitude_given_first_is_still_north(tmp_path):
    mesh = gv.Mesh(tows(), coords=("lat", "lon"), cutoff=25)
    geopackage.write_geopackage(gv.fit("catch ~ x", tows(), space=mesh), [], tmp_path / "m.gpkg")
    assert_allclose(geopandas.read_file(tmp_path / "m.gpkg").get_coordinates(), tows()[["lon", "lat"]])


def test_the_tables_name_levels_areas_ratios_and_trials(tmp_path):
    table, areas = panel(), gv.Areas(counties(), id="id")
    table["tried"] = table["cases"] + 40
    fit = gv.fit("cases ~ space(1 + g)", table, space=areas, family="binomial", trials="tried", method="reml")
    fit.export(tmp_path)
    read = {path.stem: gv.read_table(path) for path in tmp_path.glob("*.csv")}
    label = fit.fixed().label.iloc[-1]
    assert ", against " in label and label in set(read["coefficients"].label)
    assert_allclose(read["ratios"].upper, np.exp(read["fixed"].upper))
    assert list(read["risk"]["name"]) == areas.names
    assert_allclose(read["fitted"].observed * read["fitted"].trials, table["cases"])
    assert_allclose(read["goodness_of_fit"].value, fit.goodness_of_fit())
