"""The fits that a project keeps."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from geovary.api.analysis_spec import AnalysisSpec
from geovary.app.choices import Choices, Control
from geovary.app.storage.project import Project, digest
from geovary.io.export.exports import REPORT
from geovary.translation import current_language, restored, stored, tr

ABOUT, RESULTS, FOLD_COLUMNS = "about.json", "results", "fold-columns.parquet"


@dataclass(frozen=True)
class About:
    """What the screens need to know of a fit, so that they never have to open it.

    description: the heading of its summary. slopes: by label, the column and part of each that varies.
    advice: the verdict, finding and advice of each check that gives some. left_out: why each missing file is.
    analysis: the `identity` of the analysis that made it; python, command: how to repeat it. Blank for an opened model.
    fold_columns: the columns that could give the folds of a validation. survival, categorical: as of its family.
    """

    description: dict[str, str]
    has_space: bool
    has_time: bool
    has_offset: bool
    slopes: dict[str, tuple[str, int]]
    advice: list[tuple[str, str, str]]
    left_out: dict[str, str]
    analysis: str = ""
    python: str = ""
    command: str = ""
    fold_columns: list[str] = field(default_factory=list)
    survival: bool = False
    categorical: bool = False

    def write(self, folder: Path) -> None:
        (folder / ABOUT).write_text(json.dumps(stored(vars(self))))


@dataclass(frozen=True)
class KeptFit:
    number: str
    folder: Path
    naming: Control
    about: About

    @property
    def name(self) -> str:
        return self.naming.value or default_name(self.number)

    @property
    def results(self) -> Path:
        return self.folder / RESULTS

    @property
    def report(self) -> Path:
        """The report in the language in use. That among the results is in the language in which it was fitted."""
        other = report_file(self.folder, current_language())
        return other if other.exists() else self.results / REPORT


def report_file(folder: Path, language: str) -> Path:
    return folder / f"report-{language}.html"


def identity(analysis: AnalysisSpec) -> str:
    """What tells one analysis from another, wherever the project's folder is."""
    files = {name: Path(path).parts[-2:] for name in ("table", "map") if (path := getattr(analysis, name))}
    return digest(asdict(analysis) | files)


def default_name(number: int | str) -> str:
    return tr("Fit {number}", number=number)


def naming(choices: Choices, number: int | str) -> Control:
    """A fit's name is a choice like any other, which can be made before the fit is."""
    return choices.text(("fit name", str(number)))


def kept_fits(project: Project) -> dict[str, KeptFit]:
    """The project's fits by their numbers, the latest first."""
    choices = Choices(project.state.choices)
    folders = [path.parent for path in project.fits.glob(f"*/{ABOUT}") if path.parent.name.isdecimal()]
    return {
        folder.name: KeptFit(
            folder.name,
            folder,
            naming(choices, folder.name),
            About(**restored(json.loads((folder / ABOUT).read_bytes()))),
        )
        for folder in sorted(folders, key=lambda folder: -int(folder.name))
    }
