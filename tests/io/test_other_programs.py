"""The exported files, opened by the programs that users will open them with."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from support.programs import absent, program
from support.shown import COVARIATE, fitted

PATIENCE = 600
# Debian's python3-gdal serves the system's Python.
SYSTEM_PYTHON, VALIDATOR = "/usr/bin/python3", "osgeo_utils.samples.validate_gpkg"


def run(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=PATIENCE)


def test_libreoffice_reads_every_sheet_with_its_numbers_and_names(tmp_path):
    office, fit = program("soffice"), fitted("names")
    fit.export(tmp_path / "results", language="zh")
    # Comma, double quote, UTF-8; each cell's whole value; every sheet.
    as_csv = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,-1"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    done = run(
        office,
        profile,
        "--headless",
        "--convert-to",
        as_csv,
        "--outdir",
        tmp_path,
        tmp_path / "results/results.xlsx",
    )
    assert done.returncode == 0, done.stderr
    sheets = {path.stem.removeprefix("results-"): path for path in tmp_path.glob("results-*.csv")}
    assert set(sheets) == {"about", *(path.stem for path in (tmp_path / "results").glob("*.csv"))}
    seen = pd.read_csv(sheets["coefficients"], dtype={"id": str})
    seen, expected = seen[seen["coefficient"] == COVARIATE], fit.coef(COVARIATE)
    assert seen["id"].tolist() == expected["id"].tolist()
    np.testing.assert_allclose(seen["estimate"], expected["estimate"], atol=1e-6)
    assert "它显示的是关联" in sheets["about"].read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["names", "mesh"])
def test_gdal_finds_the_geopackage_valid(kind, tmp_path):
    if run(program(SYSTEM_PYTHON), "-I", "-c", f"import {VALIDATOR}").returncode:
        absent("python3-gdal")
    fitted(kind).export(tmp_path)
    done = run(
        SYSTEM_PYTHON, "-I", "-m", VALIDATOR, "--extra", "--warning-as-error", tmp_path / "results.gpkg"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (tmp_path / "empty.gpkg").touch()
    assert run(SYSTEM_PYTHON, "-I", "-m", VALIDATOR, tmp_path / "empty.gpkg").returncode
