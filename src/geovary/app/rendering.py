"""Drawing the screens. Jinja escapes every value, so users' names stay text."""

import io
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from matplotlib.figure import Figure

from geovary.app.choices import Choices, Control
from geovary.app.screens.joining import Joining
from geovary.app.screens.modelling import Modelling
from geovary.app.screens.sources import Sources
from geovary.app.screens.studies import Studies
from geovary.app.storage import fits
from geovary.app.storage.project import digest
from geovary.app.worker import own_fault
from geovary.app.workspace import DEMO_FOLDER, Workspace
from geovary.errors import GeovaryError
from geovary.io.export import exports
from geovary.plots.figures.domain_figures import mesh_figure, neighbour_figure
from geovary.read.columns import without_geometry
from geovary.report.templating import translating_environment
from geovary.translation import LANGUAGES, tr

SCREENS = {
    "data": tr("1. Data"),
    "join": tr("2. Check"),
    "space": tr("3. Neighbours or mesh"),
    "model": tr("4. Model"),
    "results": tr("5. Results"),
    "compare": tr("Compare"),
    "validate": tr("Validate"),
    "predict": tr("Predict"),
    "project": tr("Project"),
}
DOWNLOADS = {
    exports.REPORT: tr("Report"),
    exports.WORKBOOK: tr("Workbook"),
    exports.GEOPACKAGE: tr("GeoPackage"),
    exports.MODEL: tr("Model"),
}
_PREVIEW_ROWS, _PREVIEW_COLUMNS = 6, 80


class ScreenView:
    """All that a screen can show, as the workspace stands. Each part is worked out only if the screen uses it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.project = workspace, workspace.project

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.project)

    @cached_property
    def joining(self) -> Joining:
        return Joining(self.sources)

    @cached_property
    def modelling(self) -> Modelling:
        return Modelling(self.joining)

    @cached_property
    def studies(self) -> Studies:
        return Studies(self.project)

    @property
    def next_name(self) -> tuple[Control, str]:
        """The control for the next fit's name, and the name that it has if that is blank."""
        number = self.project.state.fits_made + 1
        return fits.naming(Choices(self.project.state.choices), number), fits.default_name(number)

    @cached_property
    def identity(self) -> str | None:
        """The identity of the analysis that the present choices describe, if they are complete."""
        try:
            return fits.identity(self.modelling.analysis)
        except GeovaryError:
            return None

    def screen(self, name: str) -> str:
        return _templates().get_template(f"{name}.html").render(view=self, screen=name)

    def status(self) -> str:
        """The state of the running task. It reads nothing that a change could leave half done, so it needs no lock."""
        return _templates().get_template("status.html").render(view=self)

    def figure(self, name: str) -> bytes:
        """A PNG of the "outlines" of the map, or of the "space": its neighbours or mesh."""
        if name == "outlines":
            figure = _outlines(self.sources.require_map().read())
        elif self.joining.on_areas:
            figure = neighbour_figure(self.joining.space).without_caption()
        else:
            figure = mesh_figure(self.joining.space, self.joining.table).without_caption()
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=150)
        return buffer.getvalue()


def _outlines(shapes: Any) -> Figure:
    figure = Figure(figsize=(5, 3.5), layout="constrained")
    axes = figure.add_subplot()
    shapes.plot(
        ax=axes, facecolor="#dbe7f1", edgecolor="#4a6578", linewidth=0.4 if len(shapes) < 1000 else 0.1
    )
    axes.set_axis_off()
    return figure


def _guarded(kind: str | None = "problem", *, caller: Callable[[], str]) -> str:
    """For a template's call block: its content, or else the reason that it has none. With no `kind`, nothing."""
    try:
        return caller()
    except GeovaryError as error:
        message = str(error)
    except Exception as error:  # choices are kept, so a screen that could not be drawn could never be mended
        kind, message = "problem", own_fault(error)
    parts: Any = _templates().get_template("parts.html").module
    return parts.alert(message, kind) if kind else Markup()


def _head(table: pd.DataFrame) -> pd.DataFrame:
    return without_geometry(table.iloc[:_PREVIEW_ROWS]).iloc[:, :_PREVIEW_COLUMNS]


def _cell(value: Any) -> str | None:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    return (f"{value:.7g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00"))[:60]


def _kind(cells: pd.Series) -> str:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return tr("category")
    return {"M": tr("date"), "b": tr("yes or no")}.get(
        cells.dtype.kind, tr("number") if cells.dtype.kind in "iuf" else tr("text")
    )


@cache
def _templates() -> Environment:
    templates = translating_environment(PackageLoader("geovary.app"))
    templates.globals.update(
        guarded=_guarded,
        screens=SCREENS,
        downloads=DOWNLOADS,
        demo_folder=DEMO_FOLDER,
        zip=zip,
        languages=LANGUAGES,
    )
    templates.filters.update(head=_head, cell=_cell, kind=_kind, digest=digest)
    return templates
