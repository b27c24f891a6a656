"""`geovary index` gives what the methods of the saved fit give."""

import shlex

import pandas as pd
import pytest
from click.testing import CliRunner
from support import studies

import geovary as gv
from geovary.cli.commands import geovary


@pytest.fixture(scope="module")
def fit():
    survey = studies.survey()
    options = {"space": gv.Mesh(survey, cutoff=15), "time": "year", "family": "poisson", "method": "ml"}
    return gv.fit("count ~ factor(year) + depth + space(1)", survey, **options)


@pytest.fixture(autouse=True)
def cells(fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.save("model.geovary")
    cells = studies.cells().assign(
        km2=lambda t: t.X / 10, side=lambda t: (t.X > 50).map({True: "E", False: "W"})
    )
    cells.to_csv("grid.csv", index=False)
    return cells


def run(line, code=0):
    result = CliRunner().invoke(geovary, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.mark.parametrize(
    ("flags", "method", "options"),
    [
        ("--area 4 --by side", "index", {"area": 4, "by": "side"}),
        ("--area km2 --no-bias-correct", "index", {"area": "km2", "bias_correct": False}),
        (
            "--statistic centre --bias-correct --level 0.8",
            "center_of_gravity",
            {"bias_correct": True, "level": 0.8},
        ),
        ("--statistic edges --of Y --quantile 0.1", "range_edges", {"coords": "Y", "quantiles": 0.1}),
        ("--statistic mean --of depth --of km2", "weighted_mean", {"of": ["depth", "km2"]}),
        ("--statistic proportions --of side", "proportions", {"of": "side"}),
        ("--statistic area-occupied --exclude space", "area_occupied", {"exclude": "space"}),
    ],
)
def test_each_statistic_is_the_librarys(fit, cells, flags, method, options):
    run(f"index model.geovary grid.csv {flags} --out index.csv")
    expected = getattr(fit, method)(gv.repeat_grid(cells, "year", [2010, 2011, 2012]), **options)
    pd.testing.assert_frame_equal(pd.read_csv("index.csv"), expected, check_dtype=False, rtol=1e-6)


def test_a_grid_with_its_own_periods_is_not_repeated(cells):
    cells.assign(year=2011).to_csv("grid.csv", index=False)
    assert "--area" in run("index model.geovary grid.csv --out index.csv")
    assert list(pd.read_csv("index.csv").year) == [2011]


def test_advice_is_spelled_for_the_command_line_and_works(cells):
    cells.assign(depth=cells.depth.mask(cells.index == 4, -9999)).to_csv("grid.csv", index=False)
    line = "index model.geovary grid.csv --out index.csv -q"
    assert "--extrapolate" in run(line, 1)
    assert "Warning:" in run(f"{line} --extrapolate")
    assert "--of" in run(f"{line} --statistic mean", 2)
    assert "does not apply" in run(f"{line} --quantile 0.1", 2)
    assert "replace an input" in run("index model.geovary grid.csv --out grid.csv", 1)


def test_predict_takes_a_threshold(fit, cells):
    cells.assign(year=2011).to_csv("new.csv", index=False)
    for text, threshold in (("3", 3), ("km2", "km2")):
        run(f"predict model.geovary new.csv --interval observation --threshold {text} --out p.csv")
        expected = fit.predict(cells.assign(year=2011), interval="observation", threshold=threshold)
        pd.testing.assert_series_equal(pd.read_csv("p.csv").p_above, expected.p_above, rtol=1e-6)
