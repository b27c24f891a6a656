"""Weights, standard errors, a dispersion formula, priors and the language reach the library."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from support import studies

import geovary as gv
from geovary.cli.commands import geovary


def run(flags, code=0):
    line = f"fit panel.csv --formula 'y ~ x' --method ml --out out -q {flags}"
    result = CliRunner().invoke(geovary, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture(autouse=True)
def panel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = studies.panel().assign(w=lambda t: t["pop"] / 1e4)
    table.to_csv("panel.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--weights w", {"weights": "w"}),
        ("--se w", {"se": "w"}),
        ("--dispersion '~ kind'", {"formula": {"mean": "y ~ x", "dispersion": "~ kind"}}),
        ("--prior x=0.5", {"priors": {"x": 0.5}}),
    ],
)
def test_an_option_gives_the_librarys_fit_and_python_that_repeats_it(panel, flags, options):
    run(flags)
    expected = gv.fit(**{"formula": "y ~ x", "data": panel, "method": "ml", **options}).fixed()
    assert_allclose(pd.read_csv("out/fixed.csv")[["estimate", "sd"]], expected[["estimate", "sd"]], rtol=1e-6)
    names = {}
    exec(json.loads(Path("out/run.json").read_text("utf-8"))["python"], names)
    assert_allclose(names["fit"].fixed().sd, expected.sd, rtol=1e-6)


def test_a_prior_needs_a_name():
    assert "depth=normal(0, 1)" in run("--prior 0.5", 1)


def test_the_report_is_in_the_language_asked_for(panel):
    run("--language zh")
    finding = gv.fit("y ~ x", panel, method="ml").findings(language="zh")[0]
    assert not finding.isascii()
    assert finding[-8:] in Path("out/report.html").read_text("utf-8")
    assert "language='zh'" in json.loads(Path("out/run.json").read_text("utf-8"))["python"]


def test_strata_are_added_up_into_expected_counts(panel):
    flags = "--cases cases --population pop --strata kind --expected-by area --family poisson --out out -q"
    line = f"fit panel.csv --formula 'observed ~ expected(expected)' {flags}"
    assert CliRunner().invoke(geovary, shlex.split(line), catch_exceptions=False).exit_code == 0
    rates = panel.groupby("kind").cases.transform("sum") / panel.groupby("kind")["pop"].transform("sum")
    assert_allclose(
        pd.read_csv("out/fitted.csv").estimate, (rates * panel["pop"]).groupby(panel.area).sum(), rtol=1e-3
    )
    assert "--expected-by" in run("--cases cases", 1)
