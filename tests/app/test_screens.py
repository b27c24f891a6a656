"""Choices and messages on the screens before a fit."""

import itertools
import json
import re

import geopandas
import numpy as np
import pandas as pd
import pytest
from support.app import expect
from support.saved_models import counties, panel, tows

FORMULA = "cases ~ offset(log(pop)) + vary(x)"
DROP = "Leave out rows with a missing value"
CODE = re.compile(r"\w=|--[a-z]|read_\w+|GeoDataFrame|gv\.|pandas")


def test_a_table_with_other_columns_loaded_by_mistake_costs_no_choice(user):
    user.prepare()
    user.choose_model(simple=False)
    for visited in ([], ["join", "model"]):
        user.go("data")
        user.load_table(pd.DataFrame({"a": [1], "b": [2]}), "other.csv")
        assert "other.csv" in user.text("#table_view")
        for screen in (*visited, "data"):
            user.go(screen)
        user.load("table", "panel.csv")
        user.go("model")
        assert user.text("#formula") == FORMULA
        assert user.control("The baseline").input_value() == "drift"
        assert "not ready" not in user.text()


def test_the_order_in_which_files_and_choices_arrive_changes_nothing(user, server):
    def choice(key, value):
        return "choose", {"value": json.dumps({json.dumps(key): value})}

    def file(slot, name, text):
        return slot, {"files": {"name": name, "mimeType": "text/plain", "buffer": text.encode()}}

    messages = [
        file("table", "panel.csv", panel().to_csv(index=False)),
        file("map", "map.geojson", counties().to_json(drop_id=True)),
        choice(["response"], "cases"),
        choice(["exposure", "cases"], "pop"),
        choice(["covariate", "x"], "yes"),
        choice(["baseline"], "both"),
    ]
    request = user.page.request
    for order in list(itertools.permutations(messages))[::103] + [messages[::-1]]:
        for action, body in [("clear", {"value": ""}), *order]:
            assert request.post(f"{server.address}do/{action}", multipart=body).ok
            assert request.get(f"{server.address}model").ok
        user.go("model")
        assert user.text("#formula") == "cases ~ offset(log(pop)) + vary(x, interaction=False)"


def test_a_wrong_file_gets_its_message_after_a_visit_to_another_screen(user):
    user.prepare()
    user.go("data")
    user.load("table", {"name": "letter.xlsx", "mimeType": "text/plain", "buffer": b"Dear Sir"})
    counties().to_file("lone.shp")
    user.load("map", "lone.shp")
    assert re.search("'letter.xlsx'.*Still using panel.csv", user.text("#table_view .problem"))
    assert re.search("lacks 'lone.dbf'.*Still using map.geojson", user.text("#map_view .problem"))
    user.go("model")
    assert "Still using panel.csv" in user.text()
    user.go("data")
    user.load("map", *(f"lone.{part}" for part in ("dbf", "shp", "shx", "prj", "cpg")))
    assert user.text("#map_view").startswith("lone.shp: 13 areas")


def test_one_click_fits_a_typed_formula_and_its_error_goes_with_its_cause(user):
    user.prepare()
    user.click("#more summary")
    user.control("Your own formula").fill("cases ~ exec(x)")
    box = user.page.locator("#fit").bounding_box()
    user.page.mouse.move(box["x"] + 5, box["y"] + 5)
    with user.page.expect_response("**/model"):  # the screen for the new formula arrives during the press
        user.page.mouse.down()
    user.page.mouse.up()
    expect(user.page.locator("#fitting .problem")).to_contain_text("exec")
    assert user.page.locator("#fit").bounding_box() == box
    user.type("Your own formula", "cases ~ x")
    assert not user.page.locator(".problem:visible").count()


def test_leaving_out_rows_clears_the_errors_of_the_check_and_the_mesh(user):
    table = tows().astype({"year": "Int64"})
    table.loc[3, "lon"], table.loc[5, "year"] = np.nan, pd.NA
    user.tick("Points, with coordinates")
    user.load_table(table)
    for screen in "space", "join":
        user.go(screen)
        assert DROP in user.text("main .problem") and not CODE.search(user.text("main .problem"))
    user.tick(DROP)
    assert "The data are ready" in user.text() and "148 rows" in user.text()
    user.go("space")
    user.type("Shortest edge of the mesh (km)", "25")
    user.page.wait_for_function("() => document.querySelector('#space_view img').naturalWidth > 0")


def test_each_response_has_its_own_exposure_which_may_be_an_expected_count(user):
    user.prepare(panel().assign(deaths=lambda table: table["cases"] // 2))
    user.choose_model(simple=False)
    user.select("Response", "deaths")
    assert user.text("#formula") == "deaths ~ vary(x)"
    user.select("Response", "cases")
    assert user.text("#formula") == FORMULA
    user.control("The exposure is").select_option(label="The expected count")
    expect(user.page.locator("#formula")).to_have_text("cases ~ expected(pop) + vary(x)")


def test_text_covariates_are_never_curved_and_slow_ones_never_start_unannounced(user):
    user.prepare(
        panel().assign(name=lambda table: "São " + table["id"], clinic=[f"c{i % 20}" for i in range(104)])
    )
    user.select("Response", "cases")
    user.tick("g", "name")
    assert "curve" not in user.options("The effect of g")
    user.click("#fit")
    assert "'name' only names the areas" in user.text("#refusal") and not user.text("#status").strip()
    user.tick("name", "clinic")
    assert "“clinic” has 20 values" in user.text() and not user.page.locator("#formula").count()
    user.select("The effect of clinic", "group")
    assert user.text("#formula") == "cases ~ g + (1 | clinic) + vary(1)"


def test_sheets_layers_and_a_maps_encoding_are_chosen_from_lists(user):
    with pd.ExcelWriter("book.xlsx", engine="xlsxwriter") as book:
        panel().to_excel(book, sheet_name="all", index=False)
        panel().head(9).to_excel(book, sheet_name="some", index=False)
    user.load("table", "book.xlsx")
    assert "Choose one under “Sheet”" in user.text() and user.options("Sheet") == ["", "all", "some"]
    user.select("Sheet", "some")
    assert "book.xlsx: 9 rows" in user.text()

    counties().to_file("both.gpkg", layer="counties")
    counties().head(4).to_file("both.gpkg", layer="west")
    user.load("map", "both.gpkg")
    assert "Choose one under “Layer”" in user.text() and not CODE.search(user.text())
    user.select("Layer", "west")
    assert "both.gpkg: 4 areas" in user.text()

    counties().assign(name="Москва").to_file("old.shp", encoding="cp1251")
    user.load("map", *(f"old.{part}" for part in ("shp", "dbf", "shx")))
    user.page.locator("details").last.evaluate("(details) => (details.open = true)")
    user.select("Text encoding of a shapefile", "cp1251")
    assert "Москва" in user.text("#map_view")


def test_a_labelled_column_of_a_stata_file_can_be_read_as_its_numbers(user):
    panel().astype({"g": "category"}).to_stata("panel.dta", write_index=False)
    user.load("table", "panel.dta")
    kind = user.page.locator("#table_view th small").nth(4)
    assert kind.inner_text() == "category"
    user.click("summary")
    user.tick("g")
    assert kind.inner_text() == "number"


def test_a_bnd_map_loads(user):
    rings = [
        f'"{name}",5\n{x},0\n{x + 1},0\n{x + 1},1\n{x},1\n{x},0'
        for x, name in enumerate(["Ulm", "Hof", "Aue"])
    ]
    user.load("map", {"name": "map.bnd", "mimeType": "text/plain", "buffer": "\n".join(rings).encode()})
    user.load_table(pd.DataFrame({"town": ["Aue", "Hof", "Ulm"], "y": [1.5, 2, 3]}))
    user.go("join")
    user.confirm()
    assert "The data are ready" in user.text() and "(2 pairs)" in user.text()


def test_a_geopackage_of_points_offers_its_coordinates(user):
    table = tows()
    points = geopandas.points_from_xy(table.pop("lon"), table.pop("lat"), crs=4326)
    geopandas.GeoDataFrame(table, geometry=points).to_file("tows.gpkg")
    user.load("table", "tows.gpkg")
    user.go("join")
    assert user.control("Use the file's own points").is_checked()
    assert "The data are ready" in user.text() and "150 distinct places" in user.text()


@pytest.mark.parametrize("name", ["<img src=x onerror=alert(1)>深", '"a" & {{ b }}'])
def test_a_column_named_like_markup_stays_text(user, name):
    user.prepare(panel().rename(columns={"x": name}))
    user.select("Response", "cases")
    user.tick(name)
    user.select(f"The slope of {name}", "space")
    assert user.text("#formula") == f"cases ~ vary(1) + space(0 + `{name}`)"


def test_the_keyboard_alone_reaches_each_control_and_keeps_its_place(user):
    keyboard = user.page.keyboard

    def reach(target):
        for _ in range(60):
            keyboard.press("Tab")
            if target.evaluate("(target) => target === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    reach(user.page.locator("#table_file"))
    reach(user.page.locator("#demo"))
    with user.page.expect_response("**/do/demo"):
        keyboard.press("Enter")
    for screen in "join", "space", "model":
        user.settle()
        reach(user.page.locator("#next"))
        keyboard.press("Enter")
        user.page.wait_for_selector(f"#{screen}-screen")
    reach(user.control("police"))
    keyboard.press("Space")
    user.settle()
    expect(user.control("police")).to_be_focused()
    reach(user.control("The baseline"))
    keyboard.press("ArrowDown")
    user.settle()
    expect(user.control("The baseline")).to_be_focused()
    assert user.text("#formula").endswith("vary(deprivation, interaction=False)")
