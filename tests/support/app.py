"""`geovary app` in a process of its own, and a user of it in a browser."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from support.browser import PATIENCE
from support.saved_models import counties, panel

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=PATIENCE)

# Quick to fit. `User.choose_model` spells it.
SIMPLE = "cases ~ offset(log(pop)) + x + space(1)"


class Server:
    def __init__(self, folder):
        self.folder, self.log = folder / "work", folder / "log.txt"
        self.command = [sys.executable, "-m", "geovary", "app", "--no-browser", "--folder", str(self.folder)]
        self.checked = 0
        self.start()

    def start(self):
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, stderr=log, text=True)
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        self.address = line.split()[-1]

    def require_no_fault(self):
        """Fails if the app has printed a traceback since this was last called."""
        printed = self.log.read_text()[self.checked :]
        self.checked += len(printed)
        assert "Traceback" not in printed, printed

    def stop(self):
        self.process.terminate()
        self.process.communicate()
        self.require_no_fault()

    @contextmanager
    def killed(self):
        """Starts it again whatever happens meanwhile, since later tests use it too."""
        self.require_no_fault()
        children = psutil.Process(self.process.pid).children()
        self.process.kill()
        for child in children:  # a test may have suspended one
            with suppress(psutil.NoSuchProcess):
                child.resume()
        self.process.communicate()
        # A sampler's process that is killed as it starts may print anything.
        self.checked = len(self.log.read_text())
        try:
            yield
        finally:
            self.start()


class User:
    """Each action returns when the page has drawn its outcome."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def agree(self):
        """To the page's question. The action begins only once the dialog has closed."""
        with self.page.expect_response(lambda response: "/do/" in response.url):
            self.page.get_by_role("button", name="Yes, go on").click()
        self.settle()

    def go(self, screen):
        self.click(f"#to-{screen}")

    def control(self, label):
        return self.page.get_by_label(label, exact=True)

    def select(self, label, value):
        self.control(label).select_option(value)
        self.settle()

    def tick(self, *labels):
        for label in labels:
            self.control(label).click()
            self.settle()

    def type(self, label, text):
        self.control(label).fill(text)
        self.control(label).blur()
        self.settle()

    def text(self, selector="main"):
        return self.page.inner_text(selector)

    def options(self, label):
        return self.control(label).locator("option").evaluate_all("all => all.map((one) => one.value)")

    def load(self, slot, *files):
        self.page.set_input_files(f"#{slot}_file", files)
        self.settle()

    def load_table(self, table, name="panel.csv"):
        table.to_csv(name, index=False)
        self.load("table", name)

    def load_map(self, shapes, name="map.geojson"):
        shapes.to_file(name)
        self.load("map", name)

    def confirm(self):
        self.tick("Yes, the table and the map are joined rightly")

    def prepare(self, table=None):
        """Up to the Model screen."""
        self.load_table(panel() if table is None else table)
        self.load_map(counties())
        self.go("join")
        self.confirm()
        self.go("model")

    def choose_model(self, simple=True):
        self.select("Response", "cases")
        self.select("Exposure", "pop")
        self.tick("x")
        if simple:
            self.select("The baseline", "space")
            self.select("The slope of x", "shared")

    def await_fit(self):
        """Fails at once, and with the reason, if the fit does."""
        self.page.wait_for_selector("#results-screen, .problem:visible")
        assert not self.page.locator(".problem:visible").all_inner_texts()
        self.settle()

    def fit(self, name=None):
        if name:
            self.type("Name of this fit", name)
        self.click("#fit")
        self.await_fit()

    def run(self, kind):
        """A study, whose panel's text is returned."""
        self.click(f"#run-{kind}")
        self.page.wait_for_selector(f"#{kind} .outcome, .problem:visible")
        self.settle()
        return self.text(f"#{kind}")

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.locator("a[download]", has_text=name).click()
        started.value.save_as(started.value.suggested_filename)
        return Path(started.value.suggested_filename)
