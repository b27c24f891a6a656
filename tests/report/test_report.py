import re

import numpy as np
import pandas as pd
import pytest
from support.browser import browser, page  # noqa: F401
from support.shown import COVARIATE, NAMES, fitted, panel

import geovary as gv
from geovary.report import compact_posterior, pair_contrasts, report_html

# ruff: noqa: F811

ENDS = ["estimate", "lower", "upper"]


@pytest.fixture
def show(page, tmp_path):
    def opened(fit, **options):
        page.goto(fit.report(tmp_path / "report.html", **options).as_uri())
        return page

    return opened


def point_at(page, east, north):
    """The middle of a square of the 5 by 4 map, worked out from the canvas alone."""
    page.locator("#estimate").scroll_into_view_if_needed()
    box = page.locator("#estimate").bounding_box()
    side = min(box["width"] / 5, box["height"] / 4)
    return box["x"] + box["width"] / 2 + (east - 2) * side, box["y"] + box["height"] / 2 - (
        north - 1.5
    ) * side


def assert_shows(text, row):
    """The estimate, interval and probability, each to its last digit."""
    shown = re.findall(
        r"-?\d+\.?\d*(?:e-?\d+)?", re.sub("95% interval|above [01]", "", text.replace("−", "-"))
    )
    for digits, value in zip(shown[-4:], [*row[ENDS], 100 * row["p_positive"]], strict=True):
        slack = 0.1 if digits in ("99.9", "0.1") else 0.51 * 10.0 ** -len(digits.partition(".")[2])
        assert float(digits) == pytest.approx(value, abs=slack)


def type_pick(page, side, text):
    page.fill(f"#pick-{side}", text)
    page.press(f"#pick-{side}", "Tab")


def test_hovering_shows_the_values_of_coef_for_each_covariate_and_period(show):
    fit = fitted("counts")
    page, pictures = show(fit), set()
    for label, name in (("x", "x"), ("Baseline", "Intercept")):
        page.select_option("#view", label=label)
        for period in ("average of all", "2003 (no data)", "2004"):
            page.select_option("#period", label=period)
            page.mouse.move(*point_at(page, 3, 1), steps=2)
            at = {"id": "0008"} | ({"year": int(period[:4])} if period[0].isdigit() else {})
            assert "place 8 (0008)" in page.inner_text("#tooltip")
            assert_shows(
                page.inner_text("#tooltip"), fit.coef(name, average="time", at=at, ratio=True).iloc[0]
            )
            pictures.add(page.evaluate("document.getElementById('estimate').toDataURL()"))
    assert len(pictures) == 6


@pytest.mark.parametrize("kind", ["counts", "spacetime", "strata"])
def test_clicking_two_areas_gives_their_curves_and_the_contrast_of_the_joint_posterior(show, kind):
    fit, ratio = fitted(kind), kind == "counts"
    page = show(fit)
    page.mouse.click(*point_at(page, 1, 2))
    assert page.locator("#curve polyline").count() == 1
    curve = [
        float(tip.split(": ")[1].replace("−", "-"))
        for tip in page.locator("#curve title").all_text_contents()
    ]
    np.testing.assert_allclose(curve, fit.coef("x", at={"id": "0011"}, ratio=ratio)["estimate"], rtol=0.006)
    for square, other in (((3, 2), "0013"), ((4, 0), "0004")):
        page.mouse.click(*point_at(page, *square))
        page.select_option("#period", label="average of all")
        assert_shows(
            page.inner_text("#difference"),
            fit.contrast("x", {"id": "0011"}, {"id": other}, ratio=ratio).iloc[0],
        )
        page.select_option("#period", label="2004")
        expected = fit.contrast("x", {"id": "0011", "year": 2004}, {"id": other, "year": 2004}, ratio=ratio)
        assert_shows(page.inner_text("#difference"), expected.iloc[0])
    assert page.locator("#curve polyline").count() == 2
    page.click("#clear")
    assert page.locator("#difference").count() == 0


def contrast_errors(page, fit, name, keys, count=25):
    """For near and far pairs: the error of the page's estimate and interval in sds, and of its sd as a share."""
    rng = np.random.default_rng(0)
    first = rng.integers(0, len(keys), count)
    second = (first + np.where(np.arange(count) % 2, 1, rng.integers(1, len(keys), count))) % len(keys)
    errors = []
    for a, b in zip(first, second, strict=True):
        shown = page.evaluate(f"explorer.contrast({a}, {b})")
        exact = fit.contrast(name, keys[a], keys[b]).iloc[0]
        errors.append([abs(shown[column] - exact[column]) / exact["sd"] for column in ("sd", *ENDS)])
    return np.max(errors, axis=0)


@pytest.mark.parametrize("integrated", [10**6, 0])
def test_a_map_too_large_for_every_pair_still_gives_joint_contrasts(show, monkeypatch, integrated):
    monkeypatch.setattr(compact_posterior, "_LARGEST_INTEGRATED", integrated)
    frame, table = panel(20, 15)
    fit = gv.fit("y ~ vary(x)", table, space=gv.Areas(frame, "id"), time="year")
    page = show(fit)
    assert page.evaluate("data.explorer.pattern") is not None
    sd, estimate, *ends = contrast_errors(page, fit, "x", [{"id": id} for id in fit.design.space.ids])
    assert sd < 0.01 and estimate < 1e-4
    assert max(ends) < 0.05


def test_a_large_map_whose_slope_may_not_vary_at_all_has_the_contrasts_of_the_whole_posterior(
    show, monkeypatch
):
    monkeypatch.setattr(compact_posterior, "_LARGEST_INTEGRATED", 0)
    frame, table = panel(20, 15)
    table = table.assign(x=np.random.default_rng(0).normal(size=len(table)))
    fit = gv.fit("y ~ vary(x)", table, space=gv.Areas(frame, "id"), time="year")
    sd, *_ = contrast_errors(show(fit), fit, "x", [{"id": id} for id in fit.design.space.ids])
    assert sd < 0.025


def vertex_keys(page, coords):
    places = [re.findall(r"-?[\d.]+", label) for label in page.evaluate("data.explorer.places")]
    return [dict(zip(coords, map(float, place), strict=True)) for place in places]


@pytest.mark.parametrize(("method", "of_sd", "of_ends"), [("ml", 0.005, 0.01), ("bayes", 0.04, 0.15)])
def test_a_large_mesh_has_contrasts_that_allow_for_a_poorly_known_range(
    show, monkeypatch, method, of_sd, of_ends
):
    monkeypatch.setattr(compact_posterior, "_LARGEST_INTEGRATED", 0)
    rng = np.random.default_rng(2)
    table = pd.DataFrame(100 * rng.random((250, 2)), columns=["X", "Y"]).assign(x=rng.normal(size=250))
    table["y"] = table.x * np.sin(table.X / 15) / 2 + rng.normal(size=250)
    fit = gv.fit("y ~ x + space(0 + x)", table, space=gv.Mesh(table, max_edge=5), method=method)
    page = show(fit)
    assert page.evaluate("data.explorer.pattern") is not None
    sd, _, *ends = contrast_errors(page, fit, "x", vertex_keys(page, "XY"), 12)
    assert sd < of_sd and max(ends) < of_ends


def test_a_slope_that_is_confounded_with_the_global_one_has_the_right_contrasts_for_far_places(show):
    frame, table = panel(20, 15)
    fit = gv.fit("y ~ space(1 + x, model='leroux')", table[table.year == 2004], space=gv.Areas(frame, "id"))
    sd, *_ = contrast_errors(show(fit), fit, "x", [{"id": id} for id in fit.design.space.ids])
    assert sd < 0.025


def test_a_map_with_no_room_for_more_covariances_keeps_one_for_each_layer(show, monkeypatch):
    frame, table = panel(20, 15)
    fit = gv.fit("y ~ space(1 + x, model='leroux')", table[table.year == 2004], space=gv.Areas(frame, "id"))
    count = "data.explorer.views.flatMap((view) => view.contrasts.map((one) => one.factors.length))"
    page = show(fit)
    assert sum(page.evaluate(count)) > 2
    entries = page.evaluate("unpack(data.explorer.pattern.later).length")
    monkeypatch.setattr(pair_contrasts, "MOST_ENTRIES", 2 * entries)
    fit.cache.clear()
    assert show(fit).evaluate(count) == [1, 1]


def test_on_a_mesh_values_and_contrasts_are_those_at_the_vertices(show):
    fit = fitted("mesh")
    page = show(fit)
    keys = vertex_keys(page, ("lon", "lat"))
    assert contrast_errors(page, fit, "x", keys, 6).max() < 0.01
    type_pick(page, "a", page.evaluate("data.explorer.places[9]"))
    assert page.evaluate("explorer.row(explorer.picked[0]).estimate") == pytest.approx(
        fit.coef("x", at=keys[9])["estimate"][0], abs=1e-3
    )


def test_hostile_and_foreign_names_show_as_text(show):
    page = show(fitted("names"))
    assert page.locator("#view option").first.inner_text() == COVARIATE
    assert COVARIATE in page.inner_text("#findings")
    for number, name in enumerate(NAMES):
        page.mouse.move(*point_at(page, number % 5, number // 5))
        assert page.inner_text("#tooltip strong") == f"{name} ({number:04d})"
        type_pick(page, "a", name)
        assert name in page.inner_text("#value-a")
    assert page.locator("script").count() == 2


def test_zooming_keeps_the_picked_area_under_the_pointer(show):
    page = show(fitted("counts"))
    type_pick(page, "a", "0006")
    page.click("#zoom-in")
    page.mouse.move(*point_at(page, 2, 1.5))
    assert "(0006)" in page.inner_text("#tooltip")


def test_a_shared_name_keeps_the_text_and_offers_each_place(show):
    frame, table = panel()
    names = {"0007": "Cook, Illinois", "0012": "Cook, Georgia", "0013": "Cooke, Texas"}
    frame = frame.assign(name=frame["id"].map(names).fillna(frame["name"]))
    page = show(gv.fit("y ~ space(0 + x)", table, space=gv.Areas(frame, "id"), method="ml"))
    type_pick(page, "a", "Cook")
    assert page.input_value("#pick-a") == "Cook"
    assert page.locator("#doubt button").all_inner_texts() == [
        "Cook, Illinois (0007)",
        "Cook, Georgia (0012)",
    ]
    page.get_by_role("button", name="Georgia").click()
    assert "(0012)" in page.inner_text("#value-a")
    type_pick(page, "b", "Atlantis")
    assert (page.input_value("#pick-b"), page.inner_text("#doubt")) == (
        "Atlantis",
        "No place matches “Atlantis”.",
    )
    for typed, id in ("cook illinois", "(0007)"), ("sao joao", "(0003)"):
        type_pick(page, "b", typed)
        assert id in page.inner_text("#value-b") and not page.inner_text("#doubt")


def test_a_typed_place_comes_into_view_and_its_letter_is_drawn_on_it(show):
    page = show(fitted("counts"))
    page.evaluate(
        """() => {
            window.letters = {};
            const { fillText } = CanvasRenderingContext2D.prototype;
            CanvasRenderingContext2D.prototype.fillText = function (...given) {
                letters[given[0]] = given.slice(1);
                fillText.apply(this, given);
            };
        }"""
    )
    page.click("#zoom-in")
    page.click("#zoom-in")
    type_pick(page, "a", "0018")
    type_pick(page, "b", "0001")
    box, letters = page.locator("#estimate").bounding_box(), page.evaluate("letters")
    inside = {letter: 0 < x < box["width"] and 0 < y < box["height"] for letter, (x, y) in letters.items()}
    assert inside == {"A": False, "B": True}
    page.mouse.move(box["x"] + letters["B"][0], box["y"] + letters["B"][1])
    assert "(0001)" in page.inner_text("#tooltip")


# What a browser's own bars leave of a screen of 1366 by 768.
@pytest.mark.parametrize("page", [{"viewport": {"width": 1366, "height": 625}}], indirect=True)
def test_on_a_laptop_the_contrast_is_on_screen_with_the_maps(show):
    page = show(fitted("counts"))
    for square in (1, 2), (3, 2):
        page.mouse.click(*point_at(page, *square))
    for part in "#estimate", "#difference", "#reading":
        box = page.locator(part).bounding_box()
        assert box["y"] >= 0 and box["y"] + box["height"] <= 625


@pytest.mark.parametrize(
    "page", [{"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}], indirect=True
)
def test_on_a_phone_a_zoomed_map_is_dragged_and_labels_keep_their_size(show):
    page = show(fitted("counts"))
    type_pick(page, "a", "0007")
    assert page.evaluate("document.querySelector('#curve svg').getScreenCTM().a") == pytest.approx(
        1, abs=0.01
    )
    page.click("#zoom-in")
    x, y = point_at(page, 2, 1.5)
    before = page.evaluate("[explorer.atlas.middle[0], explorer.maps[0].scale]")
    touch = page.context.new_cdp_session(page)
    for kind, step in ("touchStart", 0), *(("touchMove", step) for step in (20, 40, 60, 80)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x - step, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    moved = page.evaluate("explorer.atlas.middle[0]") - before[0]
    assert moved * before[1] == pytest.approx(80, abs=1)


def test_periods_with_no_data_are_marked(show):
    page = show(fitted("counts"))
    assert page.locator("#period option").all_inner_texts()[1:] == ["2001", "2002", "2003 (no data)", "2004"]
    type_pick(page, "a", "0007")
    assert page.locator("#curve .empty").count() == 1
    assert show(fitted("no space")).locator("#charts .empty").count() == 1


def test_a_report_of_points_maps_the_fitted_values_with_a_true_scale(show):
    fit = fitted("mesh")
    page, table = show(fit), fit.design.table
    points = pd.DataFrame(page.evaluate("outcomes.survey.in(1)")).sort_values("observed")
    rows = table.assign(fitted=fit.predict()["estimate"].to_numpy()).query("year == 2002").sort_values("y")
    np.testing.assert_allclose(points[["observed", "fitted"]], rows[["y", "fitted"]], atol=1e-5)

    pixels = np.array(
        page.evaluate(
            "rows => rows.map((row) => explorer.maps[0].toScreen(...row))", points[["x", "y"]].values.tolist()
        )
    )
    km = np.ptp(fit.design.space.planar(rows), axis=0) / np.ptp(pixels, axis=0)
    length, unit = page.locator("#maps .scale").first.inner_text().split()
    assert unit == "km"
    np.testing.assert_allclose(
        page.locator("#maps .scale i").first.bounding_box()["width"] * km, float(length), rtol=0.01
    )

    def picture(id):
        return page.evaluate(f"document.getElementById('{id}').toDataURL()")

    dotted, pooled = picture("estimate"), picture("fitted")
    page.uncheck("#points")
    page.select_option("#outcome-period", label="2002")
    assert picture("estimate") != dotted and picture("fitted") != pooled


def test_on_paper_every_coefficient_is_mapped_in_its_true_shape(show):
    page = show(fitted("counts"))
    page.emulate_media(media="print")
    page.wait_for_selector("#paper canvas")
    titles = page.locator("#explorer h3:visible").all_inner_texts()[::2]
    assert titles == ["Slope of x, averaged over time", "Baseline, averaged over time"]
    stretches = page.locator("canvas:visible").evaluate_all(
        "all => all.map((one) => one.clientWidth / one.clientHeight / (one.width / one.height))"
    )
    assert stretches == pytest.approx([1] * 4, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "maps", "curves"),
    [
        ("edges", 2, 0),
        ("factor", 2, 0),
        ("sampled", 1, 0),
        ("delta", 2, 0),
        ("no space", 0, 2),
        ("plain", 0, 0),
    ],
)
def test_every_kind_of_model_gets_a_report(show, kind, maps, curves):
    fit = fitted(kind)
    page = show(fit)
    assert page.locator("#view option").count() == maps
    assert page.locator("#charts svg").count() == curves
    assert fit.methods_text() in page.text_content("#methods")
    assert not re.search(r"\b(NaN|nan|undefined|left out:)", page.inner_text("main"))


def test_the_report_opens_with_a_failed_check_and_holds_the_comparison():
    frame, table = panel()
    noisy = table.assign(cases=np.random.default_rng(0).negative_binomial(1, 0.02, len(table)))
    fits = {
        family: gv.fit("cases ~ x", noisy, space=gv.Areas(frame, "id"), family=family)
        for family in ("poisson", "nbinom2")
    }
    assert 'id="comparison"' not in report_html(fits["poisson"])
    text = report_html(fits["poisson"], gv.compare(**fits)).partition("<body")[2]
    order = ["Read this first", "nbinom2", "Findings", "Checks", "Importance", "Model comparison", "Methods"]
    assert sorted(order, key=text.index) == order


def test_placebos_are_shown_only_once_they_have_been_fitted(show):
    frame, table = panel()
    fit = gv.fit("y ~ space(0 + x)", table, space=gv.Areas(frame, "id"), method="ml")
    assert 'fit.placebo("x")' in show(fit).inner_text("#placebos")
    evidence = fit.placebo("x", 3)["evidence"][0]
    page = show(fit)
    assert "Of 3 placebos" in page.inner_text("#placebos figcaption")
    assert float(page.locator("#placebos td").nth(1).inner_text()) == pytest.approx(evidence, rel=0.005)
    assert page.evaluate("document.querySelector('#placebos img').naturalWidth") > 0


def test_a_fit_shows_in_a_notebook_without_script():
    text = fitted("names")._repr_html_()
    assert "<script" not in text and "</script" not in text
    assert f"{fitted('names').fixed()['estimate'][1]:#.3g}" in text


def test_a_report_that_cannot_be_written_leaves_the_earlier_one(tmp_path):
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(gv.GeovaryError, match="gv.compare"):
        fitted("plain").report(tmp_path / "report.html", comparison="best")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
