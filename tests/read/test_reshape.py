import numpy as np
import pandas as pd
import pytest

import geovary as gv
from geovary.domains.time import TimeAxis
from geovary.read.notes import notes_of
from geovary.read.reshape import match_ids

WIDE = pd.DataFrame(
    {"id": ["02", "01"], "name": ["b", "a"], "HC70": [3, 4], "HC60": [1, 2], "HC3_60": [7, 8], "PO60": [5, 6]}
).assign(HC3_70=[9, 10])


def test_a_wide_table_becomes_a_panel():
    panel = gv.to_panel(WIDE, "ID", ["HC", "HC3", "PO"], time="year", periods={60: 1960, 70: 1970})
    assert list(panel) == ["id", "year", "name", "HC", "HC3", "PO"]
    assert panel["id"].tolist() == ["02", "02", "01", "01"]
    np.testing.assert_array_equal(
        panel[["year", "HC", "HC3", "PO"]],
        [[1960, 1, 7, 5], [1970, 3, 9, np.nan], [1960, 2, 8, 6], [1970, 4, 10, np.nan]],
    )


@pytest.mark.parametrize(
    ("names", "stub"),
    [
        (["PM2.5_2010", "PM2.5_2011"], "PM2.5"),
        (["2010 pop", "2011 pop"], "pop"),
        (["发病数2010年", "发病数2011年"], "发病数"),
        ([2010, 2011], "value"),
    ],
)
def test_the_variables_are_found_from_the_names(names, stub):
    panel = gv.to_panel(pd.DataFrame([["a", 1, 2]], columns=["id", *names]), "id")
    assert panel.to_dict("list") == {"id": ["a", "a"], "period": [2010, 2011], stub: [1, 2]}


def test_two_digit_years_across_2000_are_not_put_in_the_wrong_order():
    wide = pd.DataFrame({"id": ["a"], "x90": [1], "x00": [2]})
    with pytest.raises(gv.GeovaryError, match="both sides of 2000"):
        gv.to_panel(wide, "id")
    assert gv.to_panel(wide, "id", periods={"90": 1990, "00": 2000})["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([WIDE, WIDE]), {}, "panel already"),
        (WIDE, {"stubs": ["UE"]}, "No column is named 'UE'"),
        (WIDE, {"time": "name"}, "two columns named 'name'"),
        (WIDE, {"periods": {60: 1960}}, "'70'"),
        (WIDE[["id", "name"]], {}, "No columns end in a period"),
    ],
)
def test_a_table_that_cannot_be_reshaped_says_why(table, options, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.to_panel(table, "id", **options)


def test_columns_are_retyped():
    table = pd.DataFrame({"code": [2.0, 10.0, None], "n": ["1,5", "<5", "07"], "season": ["b", "a", "b"]})
    typed = gv.retype(table, categories=["code"], numbers=["N"], order={"season": ["b", "a"]})
    assert typed["code"].cat.categories.tolist() == [2, 10]
    np.testing.assert_array_equal(typed["n"], [1.5, np.nan, 7])
    assert typed["season"].min() == "b"
    assert table["n"][1] == "<5"
    with pytest.raises(gv.GeovaryError, match="leaves out 'a'"):
        gv.retype(table, order={"season": ["b"]})
    with pytest.raises(gv.GeovaryError, match="cannot be read as numbers"):
        gv.retype(table, numbers=["season"])
    with pytest.raises(gv.GeovaryError, match="decimals or thousands"):
        gv.retype({"n": ["1.234", "<5"]}, numbers=["n"])


def stacked(*names, **options):
    return gv.to_panel(pd.DataFrame([["a", *range(len(names))]], columns=["id", *names]), "id", **options)


@pytest.mark.parametrize("marked", ["2004*", "2004 (p)", "2004p", "2004†", "2004 [YR2004]", "2004 1/"])
@pytest.mark.parametrize(("stub", "stubs"), [("", None), ("", ["value"]), ("pop_", None), ("pop_", ["pop"])])
def test_a_marked_year_is_stacked_and_a_total_is_not(marked, stub, stubs):
    panel = stacked(*(stub + name for name in ("2002", "2003", marked, "2002-2004")), stubs=stubs)
    assert panel["period"].tolist() == [2002, 2003, 2004]
    assert panel[stub[:-1] or "value"].tolist() == [0, 1, 2]
    assert panel[f"{stub}2002-2004"].tolist() == [3, 3, 3]
    notes = " ".join(notes_of(panel))
    assert f"Did not stack '{stub}2002-2004'" in notes
    assert (f"Stacked '{stub}{marked}' as '2004'" in notes) == ("YR" not in marked)


@pytest.mark.parametrize(
    ("names", "periods"),
    [
        (["2000–01", "2001–02", "2002–03"], ["2000–01", "2001–02", "2002–03"]),
        (["2000-2004", "2005-2009", "2000-2009"], ["2000-2004", "2005-2009"]),
        (["2000", "2001", "2000-01"], [2000, 2001]),
        (["2000-01", "2000-02", "2000-03", "2000"], ["2000-01", "2000-02", "2000-03"]),
        (["2000Q1", "2000Q2", "2000"], ["2000Q1", "2000Q2"]),
        (["Dec 2019", "Jan 2020", "Feb 2020"], ["Dec 2019", "Jan 2020", "Feb 2020"]),
        (["Nov", "Dec", "Feb", "Total"], ["Nov", "Dec", "Feb"]),
    ],
)
def test_periods_in_other_spellings_are_told_from_their_totals(names, periods):
    assert stacked(*names)["period"].tolist() == periods


def test_months_keep_their_order_and_their_gaps():
    assert TimeAxis(stacked("Nov", "Dec", "Feb")["period"], "t").labels.tolist() == [
        "Nov",
        "Dec",
        "Jan",
        "Feb",
    ]


def test_a_column_that_may_be_a_period_is_named_and_can_be_stacked():
    names = ("2002", "2003", "2004 revised")
    assert "Did not stack '2004 revised'" in notes_of(stacked(*names))[0]
    columns = {name: ("cases", int(name[:4])) for name in reversed(names)}
    assert stacked(*names, columns=columns).to_dict("list") == {
        "id": ["a"] * 3,
        "period": [2002, 2003, 2004],
        "cases": [0, 1, 2],
    }
    both = stacked("2003 (men)", "2003 (women)", "2004 (men)", "2004 (women)")
    assert both[["(men)", "(women)"]].values.tolist() == [[0, 1], [2, 3]]


def test_names_that_leave_a_doubt_are_refused():
    with pytest.raises(gv.GeovaryError, match="'2004' and '2004\\*' both stand for"):
        stacked("2003", "2004", "2004*")
    with pytest.raises(gv.GeovaryError, match="'PM' share no period"):
        stacked("HC60", "HC70", "HC80", "PM10", "PM25")
    with pytest.raises(gv.GeovaryError, match="both sides of 2000"):
        stacked("x70", "x80", "x90", "x00", "x10")


def test_ids_are_matched_or_left_out_with_a_note():
    table = {"city": ["北京", "Atlantis", "上海市"], "n": [1, 2, 3]}
    matched = match_ids(table, "CITY", rename={"北京": "北京市"}, drop=["Atlantis"])
    assert matched.to_dict("list") == {"city": ["北京市", "上海市"], "n": [1, 3]}
    assert ["北京市" in notes_of(matched)[0], "Atlantis" in notes_of(matched)[1]] == [True, True]
    with pytest.raises(gv.GeovaryError, match="does not hold 'Oz'"):
        match_ids(table, "city", drop=["Oz"])


def test_excels_day_numbers_become_dates():
    days = gv.retype({"d": [43831, "2020-01-02", "43833.5", None]}, dates=["d"])["d"]
    assert days[:3].tolist() == [pd.Timestamp(t) for t in ("2020-01-01", "2020-01-02", "2020-01-03 12:00")]
    with pytest.raises(gv.GeovaryError, match="20200101, which are neither"):
        gv.retype({"d": [43831, 20200101]}, dates=["d"])
