"""The screens after a fit: which fit is shown, and the studies that can be run on it."""

import json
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
from geovary.app.storage.project import Project, digest
from geovary.app.worker import Work
from geovary.errors import GeovaryError

KINDS = ("comparison", "validation", "sensitivity", "placebo", "forecast", "prediction", "index")
_SCHEMES = {
    "random": "Rows left out at random",
    "space": "Blocks of neighbouring places",
    "forecast": "Each of the last periods, from those before it",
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
        path = self.folder / tasks.OUTCOME
        return json.loads(path.read_bytes()) if path.exists() else None

    @property
    def has_figure(self) -> bool:
        return (self.folder / tasks.FIGURE).exists()


class Studies:
    """Has a `Study` for each of KINDS, or raises a GeovaryError that says what it wants."""

    def __init__(self, project: Project) -> None:
        self._project, self.choices = project, Choices(project.state.choices)
        self.fits = kept_fits(project)
        # A choice holds until the next fit, which is then shown.
        names = {number: fit.name for number, fit in self.fits.items()}
        self.shown = self.choices.select(("shown", next(iter(names), "")), names)
        self.horizon = self.choices.select("horizon", listed(range(1, 25), None))
        self.rates, self.cell_area = self.choices.tick("rates"), self.choices.text("cell area", "1")
        self.placebos = self.choices.select("placebos", listed((5, 11, 19, 39, 99), None), "19")
        self.extrapolate = self.choices.tick("extrapolate")

    @property
    def fit(self) -> KeptFit:
        if not self.fits:
            raise GeovaryError("There are no results yet. Fit a model on the Model screen.")
        return self.fits[self.shown.value]

    def _of_fit(self, title: str, task: Callable[..., None], **options: Any) -> Study:
        told = {
            name: identity(value) if isinstance(value, AnalysisSpec) else value
            for name, value in options.items()
        }
        folder = self.fit.folder / digest((task.__name__, told))
        return Study(
            f"{title} of “{self.fit.name}”", folder, partial(task, results=self.fit.results, **options)
        )

    @cached_property
    def compared(self) -> dict[str, Control]:
        return {number: self.choices.tick(("compared", number), True) for number in self.fits}

    @cached_property
    def comparison_scheme(self) -> Control:
        ticked = [fit for number, fit in self.fits.items() if self.compared[number].ticked]
        options = {"": "Each row, left out in turn (quick)", **_schemes(ticked)}
        return self.choices.select("comparison scheme", options)

    @property
    def comparison(self) -> Study:
        ticked = [fit for number, fit in self.fits.items() if self.compared[number].ticked]
        if len(ticked) < 2:
            raise GeovaryError(
                "A comparison needs two or more ticked fits. Each fit on the Model screen adds one."
            )
        uses = Counter(fit.name for fit in ticked)
        named = {fit.name + f" ({fit.number})" * (uses[fit.name] > 1): fit for fit in ticked}
        scheme = self.comparison_scheme.value or None
        name = digest([scheme, *((name, fit.number) for name, fit in named.items())])
        work = partial(tasks.compare, fits={name: fit.results for name, fit in named.items()}, scheme=scheme)
        return Study("Comparison", self._project.comparisons / name, work)

    @property
    def scheme(self) -> Control:
        return self.choices.select("scheme", _schemes([self.fit]))

    @property
    def validation(self) -> Study:
        return self._of_fit("Validation", tasks.validate, scheme=self.scheme.value)

    @property
    def sensitivity(self) -> Study:
        return self._of_fit("Sensitivity", tasks.sensitivity)

    @property
    def slope(self) -> Control:
        return self.choices.select("placebo slope", listed(self.fit.about.slopes, None))

    @property
    def placebo(self) -> Study:
        if not self.slope.value:
            raise GeovaryError(
                "No slope of this fit varies. Let one vary on the Model screen, and fit again."
            )
        name, part = self.fit.about.slopes[self.slope.value]
        return self._of_fit(
            "Placebo test", tasks.placebo, name=name, part=part, count=int(self.placebos.value)
        )

    @property
    def forecast(self) -> Study:
        if not self.fit.about.has_time:
            raise GeovaryError(
                "A forecast needs a fit with a time column. Choose “Time” on the Check screen."
            )
        return self._of_fit("Forecast", tasks.forecast, horizon=int(self.horizon.value))

    @cached_property
    def grid(self) -> Upload:
        return Upload(self._project, "grid")

    @property
    def _grid_file(self) -> AnalysisSpec:
        if self.grid.used is None:
            raise GeovaryError("Load a “Grid or table of new rows” first.")
        return self.grid.used.analysis

    @property
    def prediction(self) -> Study:
        offset = not (self.fit.about.has_offset and self.rates.ticked)
        return self._of_fit("Prediction", tasks.predict, file=self._grid_file, offset=offset)

    @property
    def area_column(self) -> Control:
        numeric = self.grid.used.read().select_dtypes("number").columns if self.grid.used else []
        return self.choices.select("area column", listed(numeric, "None: all cells are alike"))

    @property
    def index(self) -> Study:
        area = self.area_column.value or self.cell_area.number("Area of each cell") or 1.0
        return self._of_fit(
            "Index", tasks.index, file=self._grid_file, area=area, extrapolate=self.extrapolate.ticked
        )


def _schemes(fits: list[KeptFit]) -> dict[str, str]:
    """The schemes of cross-validation for which one of these fits has the places or periods."""
    able = {
        "random": True,
        "space": any(fit.about.has_space for fit in fits),
        "forecast": any(fit.about.has_time for fit in fits),
    }
    return {scheme: text for scheme, text in _SCHEMES.items() if able[scheme]}
