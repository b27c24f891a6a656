"""One walk through the app and the report in Firefox. Playwright cannot drive Debian's build, so Selenium does."""

import re

import numpy as np
import pytest
from support.browser import PATIENCE
from support.programs import program
from support.saved_models import counties, panel

import geovary as gv

webdriver = pytest.importorskip("selenium.webdriver")

from selenium.webdriver.support.ui import Select, WebDriverWait  # noqa: E402

CSS, XPATH = "css selector", "xpath"


@pytest.fixture
def firefox(tmp_path):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("-headless")
    for name, value in {
        "network.dns.disabled": True,
        "browser.download.alwaysOpenPanel": False,  # which would take the keyboard
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
    }.items():
        options.set_preference(name, value)
    # With the driver's path given, Selenium downloads nothing.
    driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
    driver.set_window_size(1366, 900)
    yield Walk(driver)
    driver.quit()


class Walk:
    def __init__(self, driver):
        self.driver, self.until = driver, WebDriverWait(driver, PATIENCE / 1000, 0.1).until

    def find(self, selector, by=CSS):
        return self.until(lambda driver: driver.find_element(by, selector))

    def settle(self):
        self.find("body[aria-busy=false]")

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def tick(self, label):
        self.find(f'//label[normalize-space()="{label}"]/input', XPATH).send_keys(" ")
        self.settle()

    def select(self, label, value):
        Select(self.find(f'//select[@id=//label[.="{label}"]/@for]', XPATH)).select_by_value(value)
        self.settle()

    def load(self, slot, path):
        self.find(f"#{slot}_file").send_keys(str(path))
        self.find(f'//h2[contains(., "{path.name}")]', XPATH)
        self.settle()


def test_from_upload_to_a_contrast_a_download_and_chinese(firefox, server, tmp_path):
    driver = firefox.driver
    panel().to_csv(tmp_path / "panel.csv", index=False)
    counties().to_file(tmp_path / "map.geojson")
    driver.get(f"{server.address}project")
    before = firefox.find("#status").get_attribute("data-version")
    firefox.find("#clear").click()
    firefox.find("#question[open] button.danger").click()
    firefox.find(f'#status:not([data-version="{before}"])')
    firefox.click("#to-data")
    firefox.load("table", tmp_path / "panel.csv")
    firefox.load("map", tmp_path / "map.geojson")
    firefox.click("#next")
    firefox.tick("Yes, the table and the map are joined rightly")
    firefox.click("#to-model")
    firefox.select("Response", "cases")
    firefox.select("Exposure", "pop")
    firefox.tick("x")
    for label in "The baseline", "The slope of x":
        firefox.select(label, "space")

    driver.back()
    firefox.find("#join-screen")
    driver.forward()
    firefox.find("#model-screen")
    driver.refresh()
    formula = "cases ~ offset(log(pop)) + space(1 + x)"
    assert firefox.find("#formula").text == formula
    firefox.click("#fit")
    assert firefox.find("#results-screen, main .problem").get_attribute("id") == "results-screen"
    firefox.find('//a[.="Model"][@download]', XPATH).click()
    # Firefox holds the name with an empty file until the whole has come.
    saved = firefox.until(lambda _: [path for path in tmp_path.glob("*.geovary") if path.stat().st_size])[0]

    driver.switch_to.frame(firefox.find("#report"))
    firefox.find("#reading:not(:empty)")  # its script has started
    first, second = counties()["id"][:2]
    for side, place in ("a", first), ("b", second):
        firefox.find(f"#pick-{side}").send_keys(place, webdriver.Keys.TAB)
    shown = [float(number) for number in re.findall(r"\d+\.\d+", firefox.find("#difference").text)[:3]]
    expected = gv.load(saved).contrast("x", {"id": first}, {"id": second}, ratio=True)
    np.testing.assert_allclose(shown, expected[["estimate", "lower", "upper"]].iloc[0], rtol=0.006)
    colours = """const canvas = document.getElementById("estimate");
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Set(new Uint32Array(pixels.data.buffer)).size"""
    assert driver.execute_script(colours) > 10

    driver.switch_to.default_content()
    Select(firefox.find("#language")).select_by_value("zh")
    firefox.find("html[lang=zh-Hans]")
    driver.switch_to.frame(firefox.find("#report"))
    assert firefox.find("#findings h2").text == "主要发现"
