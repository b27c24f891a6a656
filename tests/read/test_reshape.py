import numpy as np
import pandas as pd
import pytest

import geovary as gv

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
