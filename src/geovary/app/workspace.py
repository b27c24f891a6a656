"""One open page: its files, its running fit and its results."""

import json
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from shiny import reactive, render, ui
from starlette.responses import FileResponse

from geovary.app import views
from geovary.app.inputs import Inputs
from geovary.app.job import Job
from geovary.app.modelling import Modelling
from geovary.app.page import STEPS
from geovary.errors import GeovaryError
from geovary.io import exports
from geovary.io.folder import RECORD
from geovary.read import demo

_DOWNLOADS = {
    "report_file": ("Report", exports.REPORT),
    "workbook": ("Workbook", exports.WORKBOOK),
    "geopackage": ("GeoPackage", exports.GEOPACKAGE),
    "model_file": ("Model", exports.MODEL),
}
_DEMO_FOLDER = "geovary-demo/data"
_OPEN: set["Workspace"] = set()


def close_all() -> None:
    for workspace in list(_OPEN):
        workspace.close()


class Workspace:
    def __init__(self, input: Any, session: Any, folder: str | None) -> None:
        self.input, self.session = input, session
        self.folder = Path(tempfile.mkdtemp(prefix="geovary-app-", dir=folder))
        self.inputs = Inputs(input, self.folder)
        self.modelling = Modelling(input, self.inputs)
        self.job: Job | None = None
        self.running = reactive.Value(False)
        self.status = reactive.Value[Any](None)
        self.result = reactive.Value[Job | None](None)

    def close(self) -> None:
        """Users' data do not outlive the page."""
        if self.job is not None:
            self.job.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
        _OPEN.discard(self)

    def connect(self) -> None:
        _OPEN.add(self)
        self.session.on_ended(self.close)
        self.inputs.connect()
        self.modelling.connect()
        for step in STEPS:
            self._on(f"to_{step}", lambda step=step: ui.update_navset("step", step))
        self._on("demo", self._load_demo)
        self._on("fit", self._start)
        self._on("cancel", self._cancel)
        reactive.effect(self._follow)
        self._connect_views()
        self._connect_downloads()

    def _on(self, button: str, action: Any) -> None:
        reactive.effect(reactive.event(self.input[button])(lambda: action()))

    def _load_demo(self) -> None:
        table, shapes = demo.write_files(Path(tempfile.mkdtemp(dir=self.folder)) / _DEMO_FOLDER)
        self.modelling.preset = {
            "response": "homicides",
            "exposure": "person_years",
            "covariates": ["deprivation", "police"],
        }
        ui.update_radio_buttons("kind", selected="areas")
        self.inputs.table_file.offered.set(table)
        self.inputs.map_file.offered.set(shapes)

    def _shown(self, path: str) -> str:
        """As the user has it: without the scratch folder that holds our copy."""
        return "/".join(Path(path).relative_to(self.folder).parts[1:])

    def _start(self) -> None:
        if self.running():
            return
        try:
            analysis = self.modelling.analysis()
        except GeovaryError as error:
            self.status.set(views.problem(str(error)))
            return
        shown = replace(
            analysis, table=self._shown(analysis.table), map=analysis.map and self._shown(analysis.map)
        )
        self.job = Job(analysis, shown, Path(tempfile.mkdtemp(dir=self.folder)) / "results")
        self.running.set(True)

    def _cancel(self) -> None:
        if self.running() and self.job is not None:
            self.job.stop()
            self.running.set(False)
            self.status.set(views.notice("Cancelled. Your choices and any earlier results are as they were."))

    def _follow(self) -> None:
        job = self.job
        if not self.running() or job is None:
            return
        job.poll()
        if not job.finished:
            self.status.set(views.progress(*job.stage, time.monotonic() - job.started))
            reactive.invalidate_later(0.25)
            return
        self.running.set(False)
        self.status.set(views.problem(job.error) if job.error else None)
        if job.error is None:
            self.result.set(job)
            ui.update_navset("step", "results")

    def _connect_views(self) -> None:
        @reactive.effect
        def _() -> None:
            ui.update_action_button("fit", disabled=self.running())
            ui.update_action_button("cancel", disabled=not self.running())

        @render.ui
        def progress_view() -> Any:
            return self.status()

        @render.ui
        def stale_view() -> Any:
            job = self.result()
            try:
                if job is None or job.analysis == self.modelling.analysis():
                    return None
            except GeovaryError:
                pass
            return views.notice(
                "Your choices have changed since this fit. Fit again to see their results.", "warning"
            )

        @render.ui
        def results_view() -> Any:
            if (job := self.result()) is None:
                return views.notice("There are no results yet. Fit a model on the Model screen.")
            buttons = [
                ui.download_button(id, label, class_="btn-sm btn-outline-primary")
                for id, (label, name) in _DOWNLOADS.items()
                if (job.folder / name).exists()
            ]
            everything = ui.download_button("everything", "Everything (zip)", class_="btn-sm btn-primary")
            address = self.session.dynamic_route(
                "report", lambda request: FileResponse(job.folder / exports.REPORT)
            )
            report = ui.tags.iframe(
                id="report",
                title="The report",
                src=address,
                sandbox="allow-scripts allow-downloads",
            )
            left_out = json.loads((job.folder / RECORD).read_bytes())["left_out"]
            lacking = [
                views.notice(f"The results lack {name}. {why}", "warning") for name, why in left_out.items()
            ]
            return ui.navset_underline(
                ui.nav_panel("Findings and maps", *lacking, report),
                ui.nav_panel("Repeat this analysis", self._recipe(job)),
                ui.nav_spacer(),
                ui.nav_control(
                    ui.div(ui.span("Download:"), *buttons, everything, class_="buttons downloads")
                ),
            )

    def _recipe(self, job: Job) -> Any:
        where = "Run either one in the folder that holds your files."
        if job.shown.table.startswith(_DEMO_FOLDER):
            where = "The command geovary demo writes these two files. Then run either one."
        return ui.TagList(
            views.panel("In Python", ui.pre(job.shown.python(), id="python")),
            views.panel("In a terminal (PowerShell on Windows)", ui.pre(job.shown.command(), id="command")),
            ui.p(where, class_="hint"),
        )

    def _connect_downloads(self) -> None:
        def results() -> Path:
            job: Any = self.result()
            return job.folder

        def offer(id: str, name: str) -> None:
            def path() -> str:
                return str(results() / name)

            path.__name__ = id  # shiny takes the button's id from its function's name
            render.download_button(filename=name)(path)

        for id, (_, name) in _DOWNLOADS.items():
            offer(id, name)

        @render.download_button(filename="results.zip")
        def everything() -> str:
            return shutil.make_archive(str(results()), "zip", results())
