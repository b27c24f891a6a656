import numpy as np
import pandas as pd
from support.saved_models import counties, panel, tows

import geovary as gv


def lines(found):
    return {line.check: line for line in found.lines}


def test_a_sound_table_passes_and_its_islands_gaps_and_repeats_are_noted():
    found = gv.check_data(panel().astype({"id": int}), gv.Areas(counties(), id="id"), time="year")
    assert found.ok
    notes = found.table.query("verdict == 'note'").set_index("check")["finding"]
    assert list(notes.index) == ["reading", "islands", "gaps in time", "repeats"]
    assert "1 as '001'" in notes["reading"]
    assert "'013'" in notes["islands"]
    assert "'2004'" in notes["gaps in time"]


def test_ids_that_do_not_match_come_first_with_likely_matches():
    table = pd.DataFrame({"name": ["São 001", "Sao 002", None], "n": [1, 2, 3]})
    found = gv.check_data(table, gv.Areas(counties(), id="name"))
    assert not found.ok
    assert "missing in 1 row (2)" in found.lines[0].finding
    assert "'Sao 002' (likely match: 'São 002'" in found.lines[1].finding
    assert lines(found)["areas without data"].finding.startswith("12 of 13")


def test_missing_values_text_among_numbers_pieces_and_a_missing_crs_are_named():
    table = panel().astype({"cases": str})
    table.loc[4, "cases"], table.loc[7, "x"] = "<5", np.nan
    shapes = counties().drop([3, 4, 5]).set_crs(None, allow_override=True)
    found = lines(gv.check_data(table, gv.Areas(shapes, id="id")))
    assert "'cases' looks numeric but holds '<5', in 1 row (4)" in found["text among numbers"].finding
    assert "'x' in 1 row (7)" in found["missing values"].finding
    assert "3 pieces, of 6, 3, 1 areas" in found["pieces"].finding
    assert ".prj" in found["CRS"].finding


def test_one_fault_does_not_hide_the_others():
    mesh = gv.Mesh(tows(), coords=("lon", "lat"), cutoff=25)
    found = gv.check_data(tows().assign(lon=20, year=["spring", "autumn"] * 75), mesh, time="year")
    assert [line.check for line in found.lines if line.verdict == "fail"] == ["points", "time"]


def test_ids_and_periods_may_be_the_index():
    areas = gv.Areas(counties(), id="id")
    indexed = gv.check_data(panel().set_index(["id", "year"]), areas, time="year")
    assert indexed.ok and indexed.lines == gv.check_data(panel(), areas, time="year").lines
