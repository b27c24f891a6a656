"""The screens after a fit: which fit is shown, and the studies that can be run on it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from geovary.api.analysis_spec import AnalysisSpec
from geovary.app import tasks
from geovary.app.choices import Choices, Control, listed
from geovary.app.screens.sources import Upload
from geovary.app.storage.fits import KeptFit, identity, kept_fits
from geovary.app.storage.outcomes import figure_file, read_outcome
from geovary.app.storage.project import Project, digest
from geovary.app.worker import Work
from geovary.errors import GeovaryError
from geovary.translation import tr

KINDS = ("comparison", "validation", "sensitivity", "placebo", "forecast", "prediction", "index")
_SCHEMES = {
    "random": tr("Rows left out at random"),
    "space": tr("Blocks of neighbouring places"),
    "forecast": tr("Each of the last periods, from those before it"),
    "column": tr("Each value of a column, from the others"),
}


@dataclass(frozen=True)
class Study:
    """folder: where its outcome is kept. It is named by the study's options, so no outcome is shown for others."""

    title: str
    folder: Path
    work: Work

    @property
    def outcome(self) -> dict[str, Any] | None:
        """What the study gave, or None until it has been run."""
        return read_outcome(self.folder)

    @property
    def figure(self) -> Path:
        return figure_file(self.folder)


@dataclass(frozen=True)
class FoldControls:
    """How rows are held out. `horizon` and `column` are None unless the scheme has them."""

    scheme: Control
    horizon: Control | None
    column: Control | None

    @classmethod
    def of(cls, choices: Choices, key: str, fits: list[KeptFit], first: dict[str, str]) -> "FoldControls":
        """Offers the options in `first`, and then the schemes for which these fits have what it takes."""
        columns = [name for fit in fits[:1] for name in fit.about.fold_columns]
        able = {
            "random": True,
            "space": any(fit.about.has_space for fit in fits),
            "forecast": any(fit.about.has_time for fit in fits),
            "column": bool(columns),
        }
        scheme = choices.select(key, first | {name: text for name, text in _SCHEMES.items() if able[name]})
        return cls(
            scheme,
            choices.text((key, "horizon"), "1") if scheme.value == "forecast" else None,
            choices.select((key, "column"), listed(columns)) if scheme.value == "column" else None,
        )

    @property
    def folding(self) -> tasks.Folding:
        if self.column is not None:
            if not self.column.value:
                raise GeovaryError(tr("Choose the “Column of folds”."))
            return tasks.Folding(column=self.column.value)
        horizon = self.horizon.count(tr("Periods ahead")) if self.horizon else 1
        return tasks.Folding(self.scheme.value or None, None if horizon == 1 else horizon)


class Studies:
    """Has a `Study` for each of KINDS, or raises a GeovaryError that says what it wants."""

    def __init__(self, project: Project) -> None:
        self._project, self.choices = project, Choices(project.state.choices)
        self.fits = kept_fits(project)
        # A choice holds until the next fit, which is then shown.
        names = {number: fit.name for number, fit in self.fits.items()}
        self.shown = self.choices.select(("shown", next(iter(names), "")), names)
        self.horizon = self.choices.text("horizon", "1")
        self.rates, self.cell_area = self.choices.tick("rates"), self.choices.text("cell area", "1")
        self.placebos = self.choices.select("placebos", listed((5, 11, 19, 39, 99), None), "19")
        self.extrapolate = self.choices.tick("extrapolate")

    @property
    def fit(self) -> KeptFit:
        if not self.fits:
            raise GeovaryError(tr("There are no results yet. Fit a model on the Model screen."))
        return self.fits[self.shown.value]

    def _of_fit(self, title: str, task: Callable[..., None], **options: Any) -> Study:
        told = {
            name: identity(value) if isinstance(value, AnalysisSpec) else value
            for name, value in options.items()
        }
        folder = self.fit.folder / digest((task.__name__, told))
        return Study(
            tr("{study} of “{name}”", study=title, name=self.fit.name),
            folder,
            partial(task, results=self.fit.results, **options),
        )

    @cached_property
    def compared(self) -> dict[str, Control]:
        return {number: self.choices.tick(("compared", number), True) for number in self.fits}

    @property
    def _ticked(self) -> list[KeptFit]:
        return [fit for number, fit in self.fits.items() if self.compared[number].ticked]

    @cached_property
    def comparison_folds(self) -> FoldControls:
        quick = {"": tr("Each row, left out in turn (quick)")}
        return FoldControls.of(self.choices, "comparison scheme", self._ticked, quick)

    @property
    def comparison(self) -> Study:
        if len(ticked := self._ticked) < 2:
            raise GeovaryError(
                tr("A comparison needs two or more ticked fits. Each fit on the Model screen adds one.")
            )
        uses = Counter(fit.name for fit in ticked)
        named = {fit.name + f" ({fit.number})" * (uses[fit.name] > 1): fit for fit in ticked}
        folding = self.comparison_folds.folding
        name = digest([folding, *((name, fit.number) for name, fit in named.items())])
        work = partial(
            tasks.compare, fits={name: fit.results for name, fit in named.items()}, folding=folding
        )
        return Study(tr("Comparison"), self._project.comparisons / name, work)

    @property
    def folds(self) -> FoldControls:
        return FoldControls.of(self.choices, "scheme", [self.fit], {})

    @property
    def validation(self) -> Study:
        return self._of_fit(tr("Validation"), tasks.validate, folding=self.folds.folding)

    @property
    def sensitivity(self) -> Study:
        return self._of_fit(tr("Sensitivity"), tasks.sensitivity)

    @property
    def slope(self) -> Control:
        return self.choices.select("placebo slope", listed(self.fit.about.slopes, None))

    @property
    def placebo(self) -> Study:
        if not self.slope.value:
            raise GeovaryError(
                tr("No slope of this fit varies. Let one vary on the Model screen, and fit again.")
            )
        name, part = self.fit.about.slopes[self.slope.value]
        return self._of_fit(
            tr("Placebo test"), tasks.placebo, name=name, part=part, count=int(self.placebos.value)
        )

    @property
    def forecast(self) -> Study:
        if not self.fit.about.has_time:
            raise GeovaryError(
                tr("A forecast needs a fit with a time column. Choose “Time” on the Check screen.")
            )
        horizon = self.horizon.count(tr("Periods ahead"))
        return self._of_fit(tr("Forecast"), tasks.forecast, horizon=horizon, options=self._prediction_options)

    @property
    def times(self) -> Control | None:
        return self.choices.text(("times", self.fit.number)) if self.fit.about.survival else None

    @property
    def threshold(self) -> Control | None:
        about = self.fit.about
        return (
            None if about.survival or about.categorical else self.choices.text(("threshold", self.fit.number))
        )

    @property
    def _prediction_options(self) -> dict[str, Any]:
        if self.times and (times := self.times.numbers(tr("Times"))):
            return {"times": times}
        if self.threshold and (thresholds := self.threshold.numbers(tr("Threshold"))):
            if len(thresholds) > 1:
                raise GeovaryError(tr("“Threshold” takes one number, with no commas or spaces in it."))
            return {"threshold": thresholds[0], "interval": "observation"}
        return {}

    @cached_property
    def grid(self) -> Upload:
        return Upload(self._project, "grid")

    @property
    def _grid_file(self) -> AnalysisSpec:
        if self.grid.used is None:
            raise GeovaryError(tr("Load a “Grid or table of new rows” first."))
        return self.grid.used.analysis

    @property
    def prediction(self) -> Study:
        offset = not (self.fit.about.has_offset and self.rates.ticked)
        return self._of_fit(
            tr("Prediction"),
            tasks.predict,
            file=self._grid_file,
            offset=offset,
            options=self._prediction_options,
        )

    @property
    def area_column(self) -> Control:
        numeric = self.grid.used.read().select_dtypes("number").columns if self.grid.used else []
        return self.choices.select("area column", listed(numeric, tr("None: all cells are alike")))

    @property
    def index(self) -> Study:
        area = self.area_column.value or self.cell_area.number(tr("Area of each cell")) or 1.0
        return self._of_fit(
            tr("Index"), tasks.index, file=self._grid_file, area=area, extrapolate=self.extrapolate.ticked
        )
