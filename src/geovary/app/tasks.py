"""What the worker does. Each task calls the library, and writes what it gives into a folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import geovary as gv
from geovary.api.analysis_spec import AnalysisSpec
from geovary.app.advice import in_app
from geovary.app.storage.fits import FOLD_COLUMNS, RESULTS, About, identity, report_file
from geovary.app.storage.outcomes import write_outcome
from geovary.app.worker import Work
from geovary.assess.checks.checklist import check_rows
from geovary.assess.text.captions import caption
from geovary.assess.validation.sensitivity import COLUMNS, sensitivity_rows
from geovary.assess.variation.placebo_fits import latest_placebos
from geovary.assess.variation.variance_components import varying_coefficients
from geovary.inference.settings import Progress
from geovary.io.export.exports import MODEL, REPORT, export
from geovary.io.export.folder import RECORD
from geovary.io.export.sheets import beside, text_columns
from geovary.plots.figures.placebo_figures import placebo_figure
from geovary.read.columns import match_column, without_geometry
from geovary.results.summary import description
from geovary.translation import LANGUAGES, all_translated, as_message, current_language, speaking, tr

# Each fold is a fit, so a column with more values than this is not offered.
_MOST_FOLDS = 100


@dataclass(frozen=True)
class Folding:
    """How a validation holds rows out: by a `scheme` of the library's, or by the values of the user's `column`."""

    scheme: str | None = None
    horizon: int | None = None
    column: str | None = None

    def options(self, results: Path) -> dict[str, Any]:
        """Those of `cross_validate` and `compare`, for the fit with these results."""
        if self.column is None:
            return {"scheme": self.scheme, "horizon": self.horizon}
        return {"folds": pd.read_parquet(results.parent / FOLD_COLUMNS)[self.column]}


def in_language(folder: Path, tell: Progress, work: Work, code: str) -> None:
    with in_app(code):
        work(folder, tell)


def fit_model(folder: Path, tell: Progress, analysis: AnalysisSpec, shown: AnalysisSpec) -> None:
    """`shown` is the analysis with its files named as the user has them."""
    tell(tr("Reading the files"), 0, None)
    # The notes of a fit are saved with it, and must suit whoever opens it.
    with speaking("en"):
        table = analysis.read()
        fit = analysis.fit(table, analysis.space(table), tell)
    record = replace(shown, language=None if current_language() == "en" else current_language()).record(
        RESULTS
    )
    _keep(fit, table, folder, tell, record, analysis=identity(analysis))


def open_model(folder: Path, tell: Progress, file: Path) -> None:
    tell(tr("Opening the model"), 0, None)
    fit = gv.load(file)
    _keep(fit, fit.design.table, folder, tell, {})


def _keep(
    fit: gv.Fit, table: pd.DataFrame, folder: Path, tell: Progress, record: dict[str, str], analysis: str = ""
) -> None:
    export(fit, folder / RESULTS, record, tell)
    for code in LANGUAGES.keys() - {current_language()} if (folder / RESULTS / REPORT).exists() else ():
        with in_app(code):
            fit.report(report_file(folder, code))
    # A saved model holds only the columns that it uses, and folds may follow any.
    table = without_geometry(table)
    groups = table.loc[:, table.nunique().between(2, _MOST_FOLDS)].astype("string").rename(columns=str)
    groups.attrs = {}
    groups.to_parquet(folder / FOLD_COLUMNS)
    design = fit.design
    About(
        description=description(fit),
        has_space=design.space is not None,
        has_time=design.time is not None,
        has_offset=any(formula.offsets for formula in design.formulas),
        slopes=_slopes(fit),
        advice=[(row.verdict, row.finding, row.advice) for row in check_rows(fit) if row.advice],
        left_out=json.loads((folder / RESULTS / RECORD).read_bytes())["left_out"],
        analysis=analysis,
        fold_columns=list(groups.columns),
        survival=design.family.survival,
        categorical=design.family.categorical,
        **record,
    ).write(folder)


def _slopes(fit: gv.Fit) -> dict[str, tuple[str, int]]:
    parts = fit.design.family.parts
    return {
        name + f" ({parts[part]})" * (len(parts) > 1): (name, part)
        for part, name, _ in varying_coefficients(fit.design)
        if name != "Intercept"
    }


def _load(results: Path, tell: Progress, stage: str) -> gv.Fit:
    tell(tr("Opening the model"), 0, None)
    fit = gv.load(results / MODEL)
    tell(stage, 0, None)
    return fit


def compare(folder: Path, tell: Progress, fits: Mapping[str, Path], folding: Folding) -> None:
    opened = {name: _load(results, tell, tr("Comparing the fits")) for name, results in fits.items()}
    table = gv.compare(opened, **folding.options(next(iter(fits.values()))))
    table["note"] = pd.Series(map(as_message, table["note"]), table.index, object)
    best, *others = table.itertuples()
    findings = [tr("“{model}” has the best score.", model=best.model)]
    for row in (row for row in others if row.difference_se >= 0):
        values = {"model": row.model, "difference": row.difference, "error": row.difference_se}
        findings.append(
            tr(
                "“{model}” predicts worse: a difference of {difference:.2g}, with a standard error of {error:.2g}.",
                **values,
            )
            if row.difference > 2 * row.difference_se
            else tr(
                "“{model}” cannot be told from it: a difference of {difference:.2g}, with a standard error of "
                "{error:.2g}.",
                **values,
            )
        )
    fit = opened[best.model]
    write_outcome(folder, fit.design, {"comparison": table}, caption(fit, "comparison"), findings)


def validate(folder: Path, tell: Progress, results: Path, folding: Folding) -> None:
    fit = _load(results, tell, tr("Validating"))
    found = gv.cross_validate(fit, **folding.options(results), progress=tell)
    findings = [
        *(
            tr("Fold {fold} failed and is left out: {why}", fold=fold, why=as_message(why))
            for fold, why in found.failures.items()
        ),
        *(
            tr("Fold {fold} is in doubt: {why}", fold=fold, why=as_message(why))
            for fold, why in found.doubts.items()
        ),
    ]
    explanation = tr(
        "Each fold's responses are predicted by a fit without them. The log score is minus their mean "
        "log density; for it, crps, rmse and mae, lower is better. Coverage is the share inside their "
        "95% intervals."
    )
    tables = {
        "scores": found.scores.rename_axis("score").reset_index(),
        "folds": found.folds,
        "rows": found.rows,
    }
    write_outcome(folder, fit.design, tables, explanation, findings)


def sensitivity(folder: Path, tell: Progress, results: Path) -> None:
    fit = _load(results, tell, tr("Fitting again under other assumptions"))
    table = pd.DataFrame(all_translated(sensitivity_rows(fit)), columns=COLUMNS, dtype=object)
    table = table.astype({"changed": bool, "shift": float})
    finding = tr(
        "{changed:,} of {count:,} conclusions changed.", changed=table["changed"].sum(), count=len(table)
    )
    if table.empty:
        finding = tr("This model has no priors on fields, neighbours or mesh to change.")
    write_outcome(folder, fit.design, {"sensitivity": table}, caption(fit, "sensitivity"), [finding])


def placebo(folder: Path, tell: Progress, results: Path, name: str, part: int, count: int) -> None:
    fit = _load(results, tell, tr("Fitting {count} placebos", count=count))
    table = fit.placebo(name, count, part=part)
    explanation = tr(
        "Placebo 0 is the real covariate. p is the share of all these covariates with at least that "
        "evidence of variation, and the spread is the sd of the local slopes."
    )
    findings = [run.sentence for run in latest_placebos(fit)]
    write_outcome(
        folder,
        fit.design,
        {"placebos": table},
        explanation,
        findings,
        partial(placebo_figure, fit, name, part),
    )


def forecast(folder: Path, tell: Progress, results: Path, horizon: int, options: dict[str, Any]) -> None:
    """`options` are those of `Fit.predict`."""
    fit = _load(results, tell, tr("Forecasting"))
    design = fit.design
    table, places, (time,) = design.table, list(design.place_columns), design.time_columns
    period = pd.Series(design.axis.locate(table[time]), index=table.index)
    latest = period.groupby([table[name] for name in places]).transform("max") if places else period.max()
    new = gv.repeat_grid(table[period == latest].drop(columns=time), time, design.axis.following(horizon))
    finding = tr(
        "Each place keeps the covariates and exposure of its latest period. For other values, predict "
        "from a table of your own with later periods in it."
    )
    figure = partial(fit.plot.prediction, new, times=options.get("times")) if places else None
    findings = [finding, *_reading(options)]
    write_outcome(
        folder,
        design,
        {"forecast": fit.predict(new, **options)},
        caption(fit, "prediction"),
        findings,
        figure,
    )


def _reading(options: dict[str, Any]) -> list[str]:
    if "threshold" not in options:
        return []
    return [
        tr(
            "The table's intervals, and its chance of passing {threshold:g}, are those of a new observation.",
            threshold=options["threshold"],
        )
    ]


def _grid(fit: gv.Fit, file: AnalysisSpec) -> tuple[pd.DataFrame, list[str]]:
    """The user's table, and a note if it had no periods and so was repeated for each that has data."""
    grid, design = gv.read_table(file.table, text=text_columns(fit), **file.reading()), fit.design
    grid = grid.set_axis(range(1, len(grid) + 1))
    if design.time is None or match_column(grid.columns, design.time):
        return grid, []
    note = tr(
        "The table has no column {time!r}, so its rows are repeated for each period that has data.",
        time=design.time,
    )
    return gv.repeat_grid(grid, design.time, design.table[design.time]), [note]


def predict(
    folder: Path, tell: Progress, results: Path, file: AnalysisSpec, offset: bool, options: dict[str, Any]
) -> None:
    fit = _load(results, tell, tr("Predicting"))
    grid, findings = _grid(fit, file)
    findings += _reading(options) + ([] if offset else [tr("These are rates, per unit of exposure.")])
    figure = (
        partial(fit.plot.prediction, grid, offset=offset, times=options.get("times"))
        if fit.design.space is not None
        else None
    )
    tables = {"prediction": beside(grid, fit.predict(grid, offset=offset, **options))}
    write_outcome(folder, fit.design, tables, caption(fit, "prediction"), findings, figure, grid.columns)


def index(
    folder: Path, tell: Progress, results: Path, file: AnalysisSpec, area: str | float, extrapolate: bool
) -> None:
    fit = _load(results, tell, tr("Adding up the grid"))
    grid, findings = _grid(fit, file)
    table = fit.index(grid, area, extrapolate=extrapolate)
    findings += map(as_message, table.attrs["notes"])
    figure = partial(fit.plot.index, grid, area, extrapolate=extrapolate)
    write_outcome(folder, fit.design, {"index": table}, caption(fit, "index"), findings, figure)
