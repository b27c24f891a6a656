"""The table meets the right areas, and is called ready only when it is."""

import re

import pandas as pd
import pytest
from support.saved_models import counties, panel

import geovary as gv

READY = "The data are ready"
TOWNS = "Adams Brown Clark Darke Erie Fulton Greene Henry Knox Lake Miami Noble Perry".split()  # noqa: SIM905


def numbered_map():
    return counties()[["geometry"]].assign(OBJECTID=range(1, 14), county=TOWNS)


def numbered_table():
    """In another order than the map, with one typo."""
    names = [name.replace("Greene", "Grene") for name in reversed(TOWNS)]
    return pd.DataFrame(
        {"id": range(1, 14), "county": names, "cases": [3, 1, 4, 2, 5, 9, 7, 6, 8, 10, 12, 11, 13]}
    )


def ids(user):
    return [user.control(f"Area id in the {file}").input_value() for file in ("table", "map")]


def test_names_with_a_typo_are_joined_and_not_the_counters_beside_them(user):
    user.load_table(numbered_table())
    user.load_map(numbered_map())
    user.go("join")
    assert ids(user) == ["county", "county"] and READY not in user.text()
    user.press("Use Greene")
    assert READY not in user.text()
    user.confirm()
    assert READY in user.text()

    user.select("Area id in the table", "id")
    user.select("Area id in the map", "OBJECTID")
    assert READY not in user.text()
    assert "In 12 of the 13 joined areas" in user.text("#pairs .problem")
    assert user.page.locator("#pairs tbody tr").first.inner_text().split() == ["1", "Perry", "1", "Adams"]


def test_counts_are_not_taken_for_ids_and_no_guess_outlives_its_map(user):
    user.load_table(numbered_table())
    user.load_map(
        numbered_map().drop(columns="county").assign(state=[f"State {i}" for i in range(13)]), "wrong.gpkg"
    )
    user.go("join")
    assert ids(user) == ["", ""]
    user.go("data")
    user.load_map(numbered_map().rename(columns={"county": "NAME"}))
    user.go("join")
    assert ids(user) == ["county", "NAME"]


def test_every_unmatched_id_is_listed_and_can_be_matched_or_left_out(user):
    cities = "北京 天津 上海 重庆 广州 深圳 南京 武汉 成都 西安 杭州 苏州 青岛".split()  # noqa: SIM905
    spelled = dict(zip(counties()["id"], [*cities[:11], "Suzhou", "全国"], strict=True))
    table = panel().assign(city=lambda table: table.pop("id").map(spelled))
    user.load_table(table)
    user.load_map(counties()[["geometry"]].assign(city=[f"{city}市" for city in cities]))
    user.go("join")
    assert user.page.locator("#unmatched td:first-child").all_inner_texts() == list(spelled.values())
    user.press("Use all the suggestions")
    user.type("Area for Suzhou", "苏")
    assert "2 of the table's ids are not on the map" in user.text()
    user.type("Area for Suzhou", "苏州市")
    user.press("Leave out the rest")
    user.confirm()
    assert READY in user.text() and "96 rows" in user.text("#fitted_table")

    user.go("model")
    user.choose_model()
    user.fit()
    fitted = gv.load(user.download("Model"))
    right = table[table["city"] != "全国"].replace({"Suzhou": "苏州"})
    assert fitted.design.table.groupby("city")["cases"].sum().to_dict() == {
        f"{city}市": cases for city, cases in right.groupby("city")["cases"].sum().items()
    }
    made = {}
    exec(user.page.text_content("#python").partition("\nfit = ")[0], made)
    assert made["table"]["city"].tolist() == [f"{city}市" for city in right["city"]]


def test_several_rows_per_area_are_not_ready_without_a_time_column(user):
    user.prepare(panel().rename(columns={"year": "Yr"}))
    user.select("Response", "cases")
    user.click("#fit")
    assert "13 areas have several rows" in user.text("#refusal")
    user.go("join")
    assert READY not in user.text()
    user.select("Time", "Yr")
    assert READY in user.text()
    user.select("Time", "")
    user.tick("The rows are all of one period")
    assert READY in user.text()


def stack(user, headers):
    wide = counties()[["id"]].assign(**{header: range(n, n + 13) for n, header in enumerate(headers)})
    user.load_table(wide)
    user.load_map(counties())
    user.go("join")
    user.confirm()
    assert READY not in user.text()
    user.tick("The table has a column for each period")


@pytest.mark.parametrize(
    ("headers", "stacked", "periods"),
    [
        (["2002", "2003", "2004*", "2002-2004"], 3, "3 periods of period, 2002 to 2004"),
        (["2000–01", "2001–02"], 2, "2 periods of period, 2000.01 to 2001.02"),
        (["2000 [YR2000]", "2001 [YR2001]"], 2, "2 periods of period, 2000 to 2001"),
        (["Jan", "Feb", "Mar"], 3, "3 periods of period, Jan to Mar"),
        (["n98", "n99", "n00"], 3, None),
    ],
)
def test_the_columns_of_a_wide_table_are_offered_for_stacking(user, headers, stacked, periods):
    stack(user, headers)
    ticked = user.page.locator("#stacking label:has(:checked)").all_inner_texts()
    assert list(map(str.strip, ticked)) == headers[:stacked]
    if periods is None:
        assert READY not in user.text()
        for header, year in zip(headers, ("1998", "1999", "2000"), strict=True):
            user.type(f"Period of {header}", year)
    assert READY in user.text() and f"{13 * stacked} rows" in user.text("#fitted_table")
    assert re.search(periods or "3 periods of period, 1998 to 2000", user.text("#notes"))


def test_the_user_ticks_what_is_stacked_and_retypes_it(user):
    wide = counties()[["id"]].assign(
        n60=["<5", *range(12)], n70=range(13), last=range(13), zone=[1, 2] * 6 + [1]
    )
    user.load_table(wide)
    user.load_map(counties())
    user.go("join")
    user.tick("The table has a column for each period")
    user.click("#stacking [data-key=last] [type=checkbox]")
    user.type("Period of last", "80")
    assert "39 rows" in user.text("#fitted_table") and "looks numeric but holds '<5'" in user.text()
    user.click("#types summary")
    for group, column in ("really numbers", "n"), ("really categories", "zone"):
        user.page.get_by_role("group", name=group).last.get_by_label(column, exact=True).click()
        user.settle()
    kinds = user.page.locator("#fitted_table th small").all_inner_texts()
    assert kinds == ["text", "number", "category", "number"]
