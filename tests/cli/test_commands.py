import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from support.saved_models import FORMULA, counties, fitted, panel, tows

import geovary as gv
from geovary import families
from geovary.api.analysis_spec import AnalysisSpec
from geovary.cli.commands import geovary

AREAS = "panel.csv --map map.gpkg --id id --time year"
FIT = f"fit {AREAS} --family nbinom2 --formula '{FORMULA}'"
PROGRAM = [sys.executable, "-m", "geovary"]
posix = pytest.mark.skipif(os.name == "nt", reason="POSIX signals and limits")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel().to_csv("panel.csv", index=False)
    counties().to_file("map.gpkg")


def run(line, code=0):
    result = CliRunner().invoke(geovary, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def slopes(folder):
    return pd.read_csv(f"{folder}/coefficients.csv").query("coefficient in ('x', 'X')")["estimate"]


def test_the_figure_is_drawn_when_asked_for_and_never_left_over_from_an_earlier_run():
    run(f"{FIT} --out out --figure")
    assert Path("out/slopes.png").read_bytes().startswith(b"\x89PNG")
    run(f"{FIT} --out out")
    assert not Path("out/slopes.png").exists()


def test_a_european_spreadsheet_gives_the_librarys_numbers_and_its_model_predicts():
    table = panel().sample(frac=1, random_state=0).assign(name="São").rename(columns=str.upper)
    table.assign(ID=table["ID"].astype(int)).to_csv(
        "panel.csv", sep=";", decimal=",", encoding="cp1252", index=False
    )
    assert (
        run(f"{FIT} --decimal , --out out --quiet").count("\n")
        == (fitted("areas_bayes").check()["verdict"] == "fail").sum()
    )
    assert_allclose(slopes("out"), fitted("areas_bayes").coef("x")["estimate"], atol=1e-5)

    new = pd.DataFrame(
        {"scenario": ["a", "b"], "id": [2, 1], "year": [2007, 2001], "x": [0.5, 1], "pop": 100}
    )
    new.to_csv("new.csv", index=False)
    run("predict out/model.geovary new.csv --out p.csv")
    predicted = gv.read_table("p.csv")
    assert predicted[["id", "scenario"]].to_numpy().tolist() == [["002", "a"], ["001", "b"]]
    assert_allclose(predicted["upper"], fitted("areas_bayes").predict(new)["upper"], rtol=1e-4)


def test_neighbours_from_a_table_of_pairs():
    gv.Areas(counties(), id="id").edges().to_csv("pairs.csv", index=False)
    line = f"{FIT.replace('map.gpkg', 'pairs.csv')} --out out"
    assert "013" in run(line, 1)
    run(f"{line} --islands")
    assert_allclose(slopes("out"), fitted("areas_bayes").coef("x")["estimate"], atol=1e-5)


def test_points_with_longitude_and_latitude():
    pd.concat([tows(), tows()[:1].assign(lat=None)]).astype(float).to_parquet("tows.parquet")
    run(
        "fit tows.parquet --coords lon lat --cutoff 25 --drop-missing "
        "--family tweedie --formula 'catch ~ space(1 + x)' --out out"
    )
    assert_allclose(slopes("out"), fitted("mesh_bayes").coef("x")["estimate"], atol=1e-5)


def test_the_recorded_python_and_command_repeat_an_analysis_with_awkward_names():
    odd = 'it\'s $HOME "发"'
    wide = (
        panel()
        .groupby(["id", "year"])
        .first()
        .assign(cases=lambda t: t["cases"] % 2)
        .unstack()[["x", "cases"]]
    )
    wide.columns = [f"{name}{year % 100:02}" for name, year in wide.columns]
    wide.assign(**{odd: [1, 2] * 6 + [1]}).reset_index().rename(columns={"id": "code"}).to_csv(
        "-a b.csv", index=False
    )
    analysis = AnalysisSpec(
        "-a b.csv",
        stack=("x", "cases"),
        category=(odd,),
        map="map.gpkg",
        id="code",
        map_id="id",
        neighbours="knn",
        k=3,
        time="t",
        formula=(f"cases ~ `{odd}` + space(1 + x)",),
        family="binomial",
        link="probit",
        no_integrate=True,
        seed=0,
    )
    run(analysis.command("first", windows=False).removeprefix("geovary "))
    script = json.loads(Path("first/run.json").read_text(encoding="utf-8"))["python"]
    exec(script.replace("'first'", "'second'"), {})
    assert_frame_equal(pd.read_csv("first/fixed.csv"), pd.read_csv("second/fixed.csv"))
    assert f"{odd}2" in pd.read_csv("first/fixed.csv")["term"].str.replace("`", "").tolist()
    assert "--category 'it''s $HOME \"发\"'" in analysis.command(windows=True)


def test_check_fails_on_an_id_that_is_not_on_the_map():
    assert "islands" in run(f"check {AREAS}")
    assert run(f"check {AREAS} --quiet") == ""
    panel().replace({"id": {"012": "0l2"}}).to_csv("panel.csv", index=False)
    assert "'0l2'" in run(f"check {AREAS} --quiet", 1)


def test_a_wide_table_is_reshaped():
    Path("wide.csv").write_text("id,HC60,HC70\n01,1,2\n")
    run("reshape wide.csv --id id --time year --period 60=1960 --period 70=1970 --out long.csv")
    assert Path("long.csv").read_text() == "id,year,HC\n01,1960,1\n01,1970,2\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT.replace("panel.csv", "absent.csv"), "no table at 'absent.csv'"),
        (FIT.replace("--id id", ""), "Give --id"),
        (FIT.replace("--id id", "--id code"), "no column 'code'"),
        (FIT.replace("nbinom2", "nbinom3"), "no family 'nbinom3'"),
        (FIT.replace("vary(x)", "vary(x"), "vary(x"),
        (FIT.replace("vary(x)", 'open("made")'), "open"),
        (FIT.replace("--time year", "").replace("vary", "time"), "--time"),
        (f"{FIT} --cutoff 3", "--cutoff does not apply"),
        (f"{FIT} --coords x pop", "not both"),
        (f"{FIT} --threads 0", "threads"),
        (f"{FIT} --link probit", "link"),
        ("predict panel.csv panel.csv", "not a geovary model"),
    ],
)
def test_a_mistake_gets_its_reason_and_writes_nothing(line, message):
    assert message in run(f"{line} --out out.csv", 1)
    assert sorted(os.listdir()) == ["map.gpkg", "panel.csv"]


def test_no_input_is_written_over():
    assert "would replace an input" in run("reshape panel.csv --id id --out ./panel.csv", 1)
    os.rename("panel.csv", "fitted.csv")
    assert "would replace 'fitted.csv'" in run(f"{FIT.replace('panel.csv', 'fitted.csv')} --out .", 1)


def test_help_loads_no_numerical_library_and_names_every_family():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "fit", "--help"], capture_output=True, text=True
    )
    assert "numpy" not in shown.stderr
    assert all(name in shown.stdout for name in families.NAMES)
    assert "Missing option" in run("fit panel.csv", 2)


def test_a_console_that_is_not_utf8_does_not_crash():
    panel().assign(发病数=None).to_csv("panel.csv", index=False)
    shown = subprocess.run(
        [*PROGRAM, "check", "panel.csv"],
        capture_output=True,
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
    )
    assert (shown.returncode, shown.stderr) == (0, b"")
    assert rb"\u53d1" in shown.stdout


@posix
def test_ctrl_c_stops_a_long_fit():
    line = shlex.split(f"{FIT} --method mcmc --draws 200000 --chains 1 --out out")
    with subprocess.Popen([*PROGRAM, *line], stderr=subprocess.PIPE, text=True) as process:
        next(said for said in process.stderr if "Sampling" in said)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert not Path("out").exists()


@posix
def test_a_disk_that_fills_leaves_the_earlier_results_whole():
    import resource

    run(f"{FIT} --out out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    line = shlex.split(f"{FIT} --method reml --out out")
    shown = subprocess.run([*PROGRAM, *line], capture_output=True, text=True, preexec_fn=fill)
    assert shown.returncode == 1
    assert "Could not write" in shown.stderr
    assert "Traceback" not in shown.stderr
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_the_demo_and_the_manuals_commands_on_its_files_run(monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    for line in manual.partition("```sh\n")[2].partition("```")[0].replace("\\\n", "").splitlines():
        program, _, rest = line.partition(" ")
        monkeypatch.chdir(rest) if program == "cd" else run(rest)
    assert len(gv.read_table("predicted.xlsx")) == 78 * 3
    assert len(pd.read_csv("../coefficients.csv")) == 3 * 78 * 3
    assert Path("../slopes.png").read_bytes().startswith(b"\x89PNG")
