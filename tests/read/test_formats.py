"""Stata, SPSS, SAS, R and dBASE files, and folders of Parquet files."""

import datetime
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import geovary as gv
from geovary.read.notes import notes_of

TABLE = pd.DataFrame(
    {"id": ["01", "02", "03"], "name": ["Évora", None, "Beja"], "n": [3, 4, 120], "x": [0.1, np.nan, -2.5]}
)
R_FILES = Path(__file__).parents[1] / "data" / "r"
WRITERS = {
    "t.dta": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "t.sav": pyreadstat.write_sav,
    "t.zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "t.xpt": pyreadstat.write_xport,
    "t.rds": lambda table, path: shutil.copy(R_FILES / path.name, path),
    "t.RData": lambda table, path: shutil.copy(R_FILES / path.name, path),
    "t.dbf": lambda table, path: pyogrio.write_dataframe(table, path, driver="ESRI Shapefile"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_programs_file_gives_the_same_table(tmp_path, name):
    (tmp_path / "plain").mkdir()
    WRITERS[name](TABLE, tmp_path / "plain" / name)
    folder = (tmp_path / "plain").rename(tmp_path / "é 北京 (2)!")
    assert_frame_equal(gv.read_table(folder / name), TABLE)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](TABLE, path)
    for content in (path.read_bytes()[: path.stat().st_size // 2], b"id,n\n1,2\n", b""):
        path.write_bytes(content)
        with pytest.raises(gv.GeovaryError, match=name):
            gv.read_table(path)


@pytest.mark.parametrize(
    ("name", "write"), [("t.sav", pyreadstat.write_sav), ("t.dta", pyreadstat.write_dta)]
)
def test_labelled_values_are_categories_unless_only_some_have_labels(tmp_path, name, write):
    days = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
    table = pd.DataFrame({"zone": [2, 1, 3], "age": [30, 99, 41], "day": days})
    labels = {"zone": {1: "south", 2: "north", 3: "east", 4: "unused"}, "age": {99: "refused"}}
    write(table, tmp_path / name, variable_value_labels=labels)
    found = gv.read_table(tmp_path / name)
    assert found["zone"].tolist() == ["north", "south", "east"]
    assert found["zone"].cat.categories.tolist() == ["south", "north", "east"]
    assert found["age"].tolist() == [30, 99, 41]
    assert found["day"].tolist() == list(map(pd.Timestamp, days))
    assert "99 = refused" in notes_of(found)[0]
    assert gv.read_table(tmp_path / name, codes=["zone"])["zone"].tolist() == [2, 1, 3]


def test_spsss_declared_missing_values_are_missing_and_listed(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"age": [30, 99, 41]}), tmp_path / "t.sav", missing_ranges={"age": [99]}
    )
    found = gv.read_table(tmp_path / "t.sav")
    np.testing.assert_array_equal(found["age"], [30, np.nan, 41])
    assert "as missing in 1 cell of 'age'" in notes_of(found)[0]


def test_statas_months_and_short_floats(tmp_path):
    table = pd.DataFrame({"month": pd.to_datetime(["2019-12-01", None]), "x": np.float32([0.1, np.nan])})
    table.to_stata(tmp_path / "t.dta", write_index=False, convert_dates={"month": "tm"})
    found = gv.read_table(tmp_path / "t.dta")
    assert found["month"].tolist() == [pd.Timestamp("2019-12-01"), pd.NaT]
    np.testing.assert_array_equal(found["x"], [0.1, np.nan])


def test_one_of_rs_data_frames_is_chosen_and_keeps_its_types():
    with pytest.raises(gv.GeovaryError, match="'plain', 'typed'.*sheet="):
        gv.read_table(R_FILES / "several.rda")
    assert_frame_equal(gv.read_table(R_FILES / "several.rda", sheet="plain"), TABLE)
    found = gv.read_table(R_FILES / "several.rda", sheet="typed")
    assert found.iloc[0].to_dict() == {
        "column 1": "x",
        "f": "b",
        "season": "wet",
        "day": pd.Timestamp("2020-01-31"),
        "moment": pd.Timestamp("2020-07-01 12:00", tz="Europe/Lisbon"),
        "seen": 1,
        "count": 1,
        "scaled": -1,
        "zone": "north",
    }
    assert found.columns[found.isna().any()].tolist() == ["f", "day", "seen", "count"]
    assert found["f"].cat.categories.tolist() == ["b", "a"] and found["season"].cat.ordered
    assert "Left out 'geometry'" in notes_of(found)[0]


def test_a_partitioned_parquet_folder_keeps_its_keys_as_they_are_spelled(tmp_path):
    table = pd.DataFrame({"x": [0.5, 1.5, 2.5], "state": ["06", "06", "36"], "year": [2019, 2020, 2020]})
    table.to_parquet(tmp_path / "t.parquet", partition_cols=["state", "year"])
    (tmp_path / "t.parquet" / "_SUCCESS").touch()
    assert_frame_equal(gv.read_table(tmp_path / "t.parquet"), table)
    pd.DataFrame({"x": [3], "late": ["new"]}).to_parquet(tmp_path / "t.parquet/state=36/year=2020/z.parquet")
    assert gv.read_table(tmp_path / "t.parquet").iloc[-1].to_dict() == {
        "x": 3,
        "late": "new",
        "state": "36",
        "year": 2020,
    }
