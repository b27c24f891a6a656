import re

import numpy as np
import pytest
from support.browser import browser, page  # noqa: F401
from support.shown import COVARIATE, NAMES, fitted, panel

import geovary as gv
from geovary.report import contrasts, report_html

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
        r"-?\d+\.?\d*(?:e-?\d+)?", text.replace("−", "-").replace("95% interval", "").replace("above 0", "")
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
        for period in ("average of all", "2003", "2004"):
            page.select_option("#period", label=period)
            page.mouse.move(*point_at(page, 3, 1), steps=2)
            at = {"id": "0008"} | ({"year": int(period)} if period.isdigit() else {})
            assert "place 8 (0008)" in page.inner_text("#tooltip")
            assert_shows(page.inner_text("#tooltip"), fit.coef(name, "time", at).iloc[0])
            pictures.add(page.evaluate("document.getElementById('estimate').toDataURL()"))
    assert len(pictures) == 6


@pytest.mark.parametrize("kind", ["counts", "spacetime", "strata"])
def test_clicking_two_areas_gives_their_curves_and_the_contrast_of_the_joint_posterior(show, kind):
    fit = fitted(kind)
    page = show(fit)
    page.mouse.click(*point_at(page, 1, 2))
    assert page.locator("#curve polyline").count() == 1
    curve = [
        float(tip.split(": ")[1].replace("−", "-"))
        for tip in page.locator("#curve title").all_text_contents()
    ]
    np.testing.assert_allclose(curve, fit.coef("x", at={"id": "0011"})["estimate"], rtol=0.006)
    for square, other in (((3, 2), "0013"), ((4, 0), "0004")):
        page.mouse.click(*point_at(page, *square))
        page.select_option("#period", label="average of all")
        assert_shows(page.inner_text("#difference"), fit.contrast("x", {"id": "0011"}, {"id": other}).iloc[0])
        page.select_option("#period", label="2004")
        expected = fit.contrast("x", {"id": "0011", "year": 2004}, {"id": other, "year": 2004})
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
    monkeypatch.setattr(contrasts, "_LARGEST_INTEGRATED", integrated)
    frame, table = panel(20, 15)
    fit = gv.fit("y ~ vary(x)", table, space=gv.Areas(frame, "id"), time="year")
    page = show(fit)
    assert page.evaluate("data.explorer.pattern") is not None
    sd, estimate, *ends = contrast_errors(page, fit, "x", [{"id": id} for id in fit.design.space.ids])
    assert sd < 0.01 and estimate < 1e-4
    assert max(ends) < 0.05


def test_on_a_mesh_values_and_contrasts_are_those_at_the_vertices(show):
    fit = fitted("mesh")
    page = show(fit)
    places = [re.findall(r"[\d.]+", label) for label in page.evaluate("data.explorer.places")]
    keys = [{"lon": float(lon), "lat": float(lat)} for lon, lat in places]
    assert contrast_errors(page, fit, "x", keys, 6).max() < 0.01
    type_pick(page, "a", f"lon {places[9][0]}, lat {places[9][1]}")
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


def test_a_fit_shows_in_a_notebook_without_script():
    text = fitted("names")._repr_html_()
    assert "<script" not in text and "</script" not in text
    assert f"{fitted('names').fixed()['estimate'][1]:#.3g}" in text


def test_a_report_that_cannot_be_written_leaves_the_earlier_one(tmp_path):
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(gv.GeovaryError, match="gv.compare"):
        fitted("plain").report(tmp_path / "report.html", comparison="best")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
