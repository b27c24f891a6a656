"""`geovary app` as the width benchmark uses it: one server on this computer, sent the requests that its pages send."""

import html
import json
import re
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
from processes import GEOVARY
from width_models import Case
from width_studies import Panel, Survey

from geovary.app.choices import TICKED, spelled
from geovary.app.rendering import SCREENS

# The studies of a fit that are run on each kind of data.
STUDIES = {
    Panel: ("comparison", "validation", "sensitivity", "placebo", "forecast"),
    Survey: ("prediction", "index"),
}
_BOUNDARY = "width-benchmark"


@contextmanager
def serving(folder):
    command = [*GEOVARY, "app", "--no-browser", "--folder", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield App(server)
        finally:
            server.terminate()


class App:
    def __init__(self, server):
        self.address, self.process = (
            urlsplit(server.stdout.readline().split()[-1]),
            psutil.Process(server.pid),
        )

    def cpu_seconds(self):
        """Those of the server and of its worker."""
        return sum(sum(one.cpu_times()[:4]) for one in (self.process, *self.process.children(recursive=True)))

    def request(self, path, body=None):
        connection = HTTPConnection(self.address.netloc)
        headers = {"content-type": f"multipart/form-data; boundary={_BOUNDARY}"} if body else {}
        connection.request("POST" if body else "GET", self.address.path + path, body, headers)
        answer = connection.getresponse()
        content = answer.read()
        connection.close()
        if answer.status >= 300:
            raise RuntimeError(f"{path}: {content.decode()}")
        return content

    def screen(self, name):
        page = self.request(name).decode()
        if problem := re.search(r'class="alert problem" role="alert">([^<]*)', page):
            raise RuntimeError(html.unescape(problem[1]))
        return page

    def act(self, action, value="", file=None):
        """Returns when any task that it starts has ended."""
        name, content = (
            (f'"files"; filename="{file.name}"', file.read_bytes()) if file else ('"value"', value.encode())
        )
        head = f"--{_BOUNDARY}\r\ncontent-disposition: form-data; name={name}\r\n\r\n"
        self.request(f"do/{action}", head.encode() + content + f"\r\n--{_BOUNDARY}--\r\n".encode())
        while b'id="stage"' in (status := self.request("status")):
            time.sleep(0.04)
        if b'id="news"' in status:
            for screen in SCREENS:
                self.screen(screen)
            raise RuntimeError(status.decode())

    def choose(self, choices):
        self.act("choose", json.dumps({spelled(key): value for key, value in choices.items()}))

    def load(self, study):
        """Begins a new project with the study's files."""
        self.act("clear")
        self.act("table", file=study.rows)
        if "map" in study.where:
            self.act("map", file=study.shapes)
            confirmation = re.search(r'name="(\[&#34;confirmed[^"]*)"', self.request("join").decode())[1]
            self.choose({tuple(json.loads(html.unescape(confirmation))): TICKED})
        else:
            self.choose({"kind": "points", ("cutoff", study.rows.name): str(study.cutoff)})

    def fit(self, case, method="bayes"):
        """From the choices to the Results screen and its report. Returns the fit's number."""
        choices = {"own formula": case.formula, "method": method, ("family", ""): case.family}
        choices |= {(name, ""): case.options.get(name, "") for name in ("weights", "se")}
        self.choose(choices | {("dispersion", "", "gear"): TICKED * ("dispersion" in case.options)})
        self.act("fit")
        page = self.screen("results")
        shown = html.unescape(page)
        if not all(text in shown for text in (case.family, *case.options.values())):
            raise RuntimeError(f"The app has fitted another model than {case}.")
        number = re.search(r'href="fit/(\d+)/report"', page)[1]
        self.request(f"fit/{number}/report")
        return number

    def tour(self, study):
        """Yields each step of a whole analysis, by name. A step must be run before the next is asked for."""
        yield "load the files", partial(self.load, study)
        yield "figure", partial(self.request, "figure/space")
        yield "fit", partial(self.fit, Case(study.formula, study.family))
        if "comparison" in STUDIES[type(study)]:
            yield "open a model", partial(self.act, "model", file=study.saved)
        yield "load a grid", partial(self.act, "grid", file=study.grid_file)
        self.choose({"placebos": "5"})
        for kind in STUDIES[type(study)]:
            yield kind, partial(self.act, kind)
        for screen in SCREENS:
            yield f"screen {screen}", partial(self.request, screen)
        yield "download the results", partial(self.request, "fit/1/results.zip")
        archive = study.folder / "project.zip"
        yield "download the project", lambda: archive.write_bytes(self.request("project.zip"))
        yield "open the project", partial(self.act, "project", file=archive)
