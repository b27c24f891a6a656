"""The options that say how files are read, and the list of what reading changed."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support.maps import grid_map, pairs

import geovary as gv
from geovary.api.analysis_spec import AnalysisSpec
from geovary.cli.commands import geovary

IDS = np.random.default_rng(0).permutation(16) + 1


def run(command):
    return CliRunner().invoke(geovary, shlex.split(command), catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid_map(4, 4, IDS).set_crs(3857).to_file("map.gpkg")
    gv.Areas(grid_map(4, 4, range(1, 17)), "id").edges().to_csv("rows.csv", index=False)
    rng = np.random.default_rng(1)
    rows = [
        f"{id},${rng.normal():.2f},{','.join(map(str, rng.normal(size=4).round(2)))}"
        for id in (*range(2, 17), "one", 99)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["A title", "id,x,2002,2003,2004*,2002-2004", *rows]))


def test_the_command_line_offers_the_maps_order():
    command = "check t.csv --map map.gpkg --id id --neighbours rows.csv --match one 1 --leave-out 99"
    refused = run(command)
    assert refused.exit_code == 1 and "--neighbours-by position" in refused.output
    checked = run(f"{command} --neighbours-by position")
    assert checked.exit_code == 0 and "'A title'" in checked.output


def test_reshape_lists_what_it_did_not_stack():
    done = run("reshape t.csv --id id --out panel.csv")
    assert "'A title'" in done.output and "Did not stack '2002-2004'" in done.output
    assert pd.read_csv("panel.csv")["period"].unique().tolist() == [2002, 2003, 2004]


def test_the_command_and_the_python_of_an_analysis_read_the_files_alike():
    analysis = AnalysisSpec(
        "t.csv",
        stack_column=(("2003", "y", "2003"), ("2004*", "y", "2004")),
        amount=("x",),
        match=(("one", "1"),),
        leave_out=("99",),
        map="map.gpkg",
        id="id",
        neighbours="rows.csv",
        neighbours_by="position",
        time="year",
        formula=("y ~ x",),
    )
    done = run(analysis.command(windows=False).removeprefix("geovary "))
    assert done.exit_code == 0
    assert all(part in done.output for part in ("'A title'", "'one' as '1'", "Left out 2 rows"))
    made = {}
    exec(analysis.python().partition("print(")[0], made)
    assert pairs(made["space"]) == pairs(gv.Areas("map.gpkg", "id"))
    assert made["table"].shape[0] == 32
    np.testing.assert_allclose(pd.read_csv("results/fixed.csv")["estimate"], made["fit"].fixed()["estimate"])
