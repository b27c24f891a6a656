"""The app as a user meets it: `geovary app`, in Chromium with no network."""

import http.client
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import geopandas
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from support.browser import browser, page  # noqa: F401
from support.saved_models import FORMULA, counties, fitted, panel, tows

import geovary as gv
from geovary.cli.commands import geovary

pytest.importorskip("shiny")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)
pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")  # from pandas' own reader


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    command = [sys.executable, "-m", "geovary", "app", "--no-browser"]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        process.address = process.stdout.readline().split()[-1]
        yield process
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert not list(scratch.glob("geovary-app-*"))


@pytest.fixture
def app(server, page, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    page.goto(server.address)
    expect(page.locator("#table_view")).to_contain_text("Try the demo")
    return page


def go(app, step):
    app.locator(f"a[data-value='{step}']").click()


def pick(app, control, *names):
    for name in names:
        app.locator(f"#{control}-selectized").press_sequentially(name[:4])
        app.locator(".selectize-dropdown .option:visible").filter(has_text=name).first.click()


def load_areas(app, table):
    table.to_csv("panel.csv", index=False)
    counties().to_file("map.shp")
    app.set_input_files("#table_file", "panel.csv")
    expect(app.locator("#table_view")).to_contain_text(f"{len(table)} rows")
    app.set_input_files("#map_file", [f"map.{part}" for part in ("dbf", "shp", "shx", "prj", "cpg")])
    expect(app.locator("#map_view")).to_contain_text("13 areas")


def choose_model(app):
    go(app, "model")
    app.select_option("#response", "cases")
    app.select_option("#exposure", "pop")
    pick(app, "covariates", "x")
    expect(app.locator("#formula")).to_have_text(FORMULA)


def fit(app):
    app.click("#fit")
    expect(app.frame_locator("#report").locator("h1")).to_be_visible()


def download(app, button):
    with app.expect_download() as started:
        app.click(f"#{button}")
    started.value.save_as(started.value.suggested_filename)
    return started.value.suggested_filename


def test_from_upload_to_download_with_wrong_files_on_the_way(app):
    load_areas(app, panel())
    go(app, "join")
    expect(app.locator("#check_view")).to_contain_text("The data are ready")
    go(app, "space")
    expect(app.locator("#space_view img")).to_be_visible()
    choose_model(app)

    go(app, "data")
    app.set_input_files(
        "#table_file", {"name": "letter.xlsx", "mimeType": "text/plain", "buffer": b"Dear Sir"}
    )
    expect(app.locator("#table_view .alert-danger")).to_contain_text("'letter.xlsx'")
    app.set_input_files("#map_file", "map.shp")
    expect(app.locator("#map_view .alert-danger")).to_contain_text("lacks 'map.dbf'")

    go(app, "model")
    expect(app.locator("#formula")).to_have_text(FORMULA)
    expect(app.locator("#family")).to_have_value("nbinom2")
    fit(app)
    expect(app.frame_locator("#report").locator("#period")).to_contain_text("2005")
    expected = fitted("areas_bayes").coef("x")
    sheet = pd.read_excel(download(app, "workbook"), engine="calamine").query("coefficient == 'x'")
    assert_allclose(sheet["estimate"], expected["estimate"], atol=1e-5)
    assert_allclose(gv.load(download(app, "model_file")).coef("x")["sd"], expected["sd"], atol=1e-5)
    assert len(geopandas.read_file(download(app, "geopackage"))) == 13
    report = Path(download(app, "report_file")).read_bytes()
    assert zipfile.ZipFile(download(app, "everything")).read("report.html") == report

    app.get_by_text("Repeat this analysis").click()
    made = {}
    exec(app.locator("#python").inner_text(), made)
    assert_allclose(made["fit"].coef("x")["estimate"], sheet["estimate"], atol=1e-9)
    assert CliRunner().invoke(geovary, shlex.split(app.locator("#command").inner_text())[1:]).exit_code == 0

    go(app, "model")
    app.get_by_label("The slope of x").select_option("space")
    go(app, "results")
    expect(app.locator("#stale_view")).to_contain_text("have changed")


def test_a_table_with_other_columns_loaded_by_mistake_costs_no_choice(app):
    load_areas(app, panel())
    choose_model(app)
    go(app, "data")
    app.set_input_files("#table_file", {"name": "other.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n"})
    expect(app.locator("#table_view")).to_contain_text("other.csv")
    app.set_input_files("#table_file", "panel.csv")
    expect(app.locator("#table_view")).to_contain_text("panel.csv")
    go(app, "model")
    expect(app.locator("#formula")).to_have_text(FORMULA)
    expect(app.locator("#response")).to_have_value("cases")


def test_points_with_a_column_named_like_markup(app):
    name = "<img src=x onerror=alert(1)>深"
    tows().rename(columns={"x": name}).to_csv("tows.csv", index=False)
    app.get_by_label("Points, with coordinates").check()
    app.set_input_files("#table_file", "tows.csv")
    expect(app.locator("#table_view")).to_contain_text(name)
    go(app, "space")
    app.fill("#cutoff", "25")
    app.locator("#cutoff").blur()
    expect(app.locator("#space_view img")).to_be_visible()
    go(app, "model")
    app.select_option("#response", "catch")
    pick(app, "covariates", name)
    app.get_by_label(f"The slope of {name}").select_option("space")
    app.get_by_label("The baseline").select_option("space")
    expect(app.locator("#formula")).to_have_text(f"catch ~ space(1 + `{name}`)")
    expect(app.locator("#family")).to_have_value("tweedie")
    fit(app)
    assert_allclose(
        gv.load(download(app, "model_file")).fixed()["estimate"],
        fitted("mesh_bayes").fixed()["estimate"],
        atol=1e-5,
    )


def test_a_wide_table_is_reshaped_and_retyped(app):
    wide = counties()[["id"]].assign(n60=["<5", *range(12)], n70=range(13), zone=[1, 2] * 6 + [1])
    load_areas(app, wide)
    go(app, "join")
    app.get_by_text("Reshape a wide table").click()
    pick(app, "stack", "n")
    expect(app.locator("#check_view")).to_contain_text("26 rows")
    expect(app.locator("#check_view")).to_contain_text("looks numeric but holds '<5'")
    app.get_by_text("Change a column's type").first.click()
    pick(app, "number", "n")
    pick(app, "category", "zone")
    expect(app.locator("#check_view th small")).to_have_text(["text", "number", "category", "number"])


def test_a_fit_is_cancelled_and_a_faulty_formula_is_explained(app, server):
    app.click("#demo")
    go(app, "model")
    expect(app.locator("#formula")).to_contain_text("vary(deprivation + police)")
    app.get_by_text("More options").first.click()
    app.select_option("#method", "mcmc")
    app.click("#fit")
    expect(app.locator("#progress_view")).to_contain_text("so far")
    workers = [
        child for child in psutil.Process(server.pid).children() if "spawn_main" in " ".join(child.cmdline())
    ]
    app.click("#cancel")
    expect(app.locator("#progress_view")).to_contain_text("Cancelled")
    assert [worker.is_running() for worker in workers] == [False]

    app.fill("#own_formula", "homicides ~ exec(police)")
    app.locator("#own_formula").blur()
    expect(app.locator("#formula")).to_contain_text("exec")
    app.click("#fit")
    expect(app.locator("#progress_view .alert-danger")).to_contain_text("exec")


def test_only_this_computer_and_the_apps_own_page_are_answered(server):
    own = urlsplit(server.address)
    listening = [
        c.laddr for c in psutil.Process(server.pid).net_connections() if c.status == psutil.CONN_LISTEN
    ]
    assert listening == [("127.0.0.1", own.port)]

    def status(path, **headers):
        connection = http.client.HTTPConnection(own.netloc)
        connection.request(
            "GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()}
        )
        try:
            return connection.getresponse().status
        finally:
            connection.close()

    socket = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec_WebSocket_Version": "13",
        "Sec_WebSocket_Key": "A" * 22 + "==",
    }
    assert [status("/"), status("/websocket/", Origin=f"http://{own.netloc}", **socket)] == [200, 101]
    assert status("/", Host=f"other.example:{own.port}") == 403
    assert {
        status("/websocket/", Origin=origin, **socket) for origin in ("http://other.example", "null")
    } == {403}
