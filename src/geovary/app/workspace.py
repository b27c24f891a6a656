"""The app's one project, the task that is running on it, and all that a user can do to them."""

import secrets
import shutil
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

from geovary.app import tasks
from geovary.app.choices import TICKED, Choices, Key, spelled
from geovary.app.screens.joining import Joining
from geovary.app.screens.modelling import Modelling
from geovary.app.screens.sources import Sources, Upload
from geovary.app.screens.studies import Studies
from geovary.app.storage import fits
from geovary.app.storage.project import DEMO, Project, place
from geovary.app.worker import Work, Worker
from geovary.errors import GeovaryError
from geovary.translation import current_language, tr

Files: TypeAlias = list[tuple[str, IO[bytes]]]

_DEMO_CHOICES: dict[Key, str] = {
    "response": "homicides",
    ("exposure", "homicides"): "person_years",
    ("covariate", "deprivation"): TICKED,
    ("covariate", "police"): TICKED,
}
# Where the command `geovary demo` writes the same files.
DEMO_FOLDER = "geovary-demo/data"


@dataclass
class RunningTask:
    """subject: what a failure is filed under. target: the folder that it makes. stage: words, done and total."""

    title: str
    subject: str
    target: Path
    stage: tuple[str, int, int | None] = (tr("Starting"), 0, None)
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def tell(self, stage: str, done: int, total: int | None) -> None:
        self.stage = stage, done, total


class Workspace:
    """The project and its running task. Hold `lock` to use it.

    version: changes whenever anything does, which tells every open page to draw itself again.
    failures: why a task failed, by its subject. A screen asks only for that of its present choices, so an error
        goes when its cause is mended.
    news: what became of the last task if it gave no result, until the next choice.
    """

    def __init__(self, project: Project) -> None:
        self.project, self.lock = project, threading.RLock()
        self.version = secrets.token_hex(8)
        self.job: RunningTask | None = None
        self.failures: dict[str, str] = {}
        self.news = ""
        self._worker: Worker | None = None
        if title := project.state.running:
            self.news = tr(
                "{title} was cut short when the app stopped. Your choices are kept, so start it again.",
                title=title,
            )
            project.state.running = ""

    def changed(self) -> None:
        self.version = secrets.token_hex(8)
        self.project.save()

    def choose(self, choices: Mapping[str, str]) -> None:
        self.project.state.choices.update(choices)
        self.news = ""

    def upload(self, slot: str, files: Files) -> None:
        project = self.project
        used = Upload(project, slot).used
        earlier = [used.path.relative_to(project.files).as_posix()] if used else []
        project.state.uploads[slot] = list(dict.fromkeys([project.receive(files), *earlier]))
        self._tidy()

    def load_demo(self) -> None:
        """Replaces the user's files and choices with the demo's. Their fits stay."""
        state = self.project.state
        table, shapes = self.project.receive_demo()
        state.uploads = {"table": [table], "map": [shapes]}
        namings = [fit.naming for fit in fits.kept_fits(self.project).values()]
        state.choices = {naming.key: naming.value for naming in namings}
        self.choose({spelled(key): value for key, value in _DEMO_CHOICES.items()})
        self.choose({Joining(Sources(self.project)).confirmed.key: TICKED})
        self._tidy()

    def _tidy(self) -> None:
        if self.job is None:  # a task may be about to read them
            self.project.remove_unused_files()

    def fit(self) -> None:
        analysis = Modelling(Joining(Sources(self.project))).analysis
        shown = replace(
            analysis, table=_as_given(analysis.table), map=analysis.map and _as_given(analysis.map)
        )
        work = partial(tasks.fit_model, analysis=analysis, shown=shown)
        self._start_fit(fits.identity(analysis), work)

    def open_model(self, files: Files) -> None:
        self._require_idle()
        file = self.project.files / self.project.receive(files)
        self.choose({fits.naming(Choices({}), self.project.state.fits_made + 1).key: file.stem})
        self._start_fit("model", partial(tasks.open_model, file=file))

    def _start_fit(self, subject: str, work: Work) -> None:
        state = self.project.state
        number = state.fits_made + 1
        name = fits.naming(Choices(state.choices), number).value or fits.default_name(number)
        self._start(RunningTask(tr("“{name}”", name=name), subject, self.project.fits / str(number)), work)

    def study(self, kind: str) -> None:
        study = getattr(Studies(self.project), kind)
        self._start(RunningTask(study.title, str(study.folder), study.folder), study.work)

    def delete_fit(self, number: str) -> None:
        self._require_idle()
        if fit := fits.kept_fits(self.project).get(number):
            shutil.rmtree(fit.folder)
            shutil.rmtree(self.project.comparisons, ignore_errors=True)

    def open_project(self, files: Files) -> None:
        unpacked = self.project.unpack(*files[0])
        self._stop()
        self.project.adopt(unpacked)
        self.failures, self.news = {}, ""

    def clear(self) -> None:
        self._stop()
        self.project.clear()
        self.failures, self.news = {}, ""

    def cancel(self) -> None:
        if self.job is not None:
            self.news = tr(
                "{title} was cancelled. Your choices and earlier results are as they were.",
                title=self.job.title,
            )
            self._stop()

    def close(self) -> None:
        """Leaves the record of a running task on the disk, for the next start to tell of."""
        self.job = None
        if self._worker is not None:
            self._worker.stop()

    def _stop(self) -> None:
        if self.job is not None:
            self.close()
            self.project.state.running = ""

    def _require_idle(self) -> None:
        if self.job is not None:
            raise GeovaryError(
                tr("{title} is still running. Wait for it, or press Cancel.", title=self.job.title)
            )

    def _start(self, job: RunningTask, work: Work) -> None:
        self._require_idle()
        if self._worker is None or not self._worker.alive:
            self._worker = Worker()
        self.job, self.news, self.project.state.running = job, "", job.title
        self.failures.pop(job.subject, None)
        arguments = (
            job,
            partial(tasks.in_language, work=work, code=current_language()),
            self._worker,
            self.project.scratch(),
        )
        threading.Thread(target=self._see_through, args=arguments, daemon=True).start()

    def _see_through(self, job: RunningTask, work: Work, worker: Worker, scratch: Path) -> None:
        failure = None
        try:
            worker.run(work, scratch, job.tell)
        except GeovaryError as error:
            failure = str(error)
        with self.lock:
            if self.job is job:
                self.job, state = None, self.project.state
                state.running = ""
                if failure is None:
                    place(scratch, job.target)
                    state.fits_made += job.target.parent == self.project.fits
                else:
                    self.failures[job.subject] = failure
                    self.news = tr(
                        "{title} could not be done. The screen that started it says why.", title=job.title
                    )
                self.changed()
        shutil.rmtree(scratch, ignore_errors=True)


def _as_given(path: str) -> str:
    """A file's name as the user has it, without the folder that holds our copy."""
    file = Path(path)
    return f"{DEMO_FOLDER}/{file.name}" if file.parent.name == DEMO else file.name
