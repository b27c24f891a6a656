"""What the worker does. Each task calls the library, and writes what it gives into a folder."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import geovary as gv
from geovary.api.analysis_spec import AnalysisSpec
from geovary.app.advice import advised
from geovary.app.storage.fits import RESULTS, About, identity
from geovary.assess.variation.placebo_fits import latest_placebos
from geovary.assess.variation.variance_components import varying_coefficients
from geovary.domains.key_columns import text_of
from geovary.errors import GeovaryError
from geovary.inference.settings import Progress
from geovary.io.export.exports import MODEL, export
from geovary.io.export.folder import RECORD
from geovary.io.export.sheets import beside, text_columns
from geovary.io.export.spreadsheets import write_csv
from geovary.plots.figures.placebo_figures import placebo_figure
from geovary.read.columns import match_column
from geovary.report.text_tables import TextTable, table_of
from geovary.results.summary import description

OUTCOME, FIGURE = "outcome.json", "figure.png"


def fit_model(folder: Path, tell: Progress, analysis: AnalysisSpec, shown: AnalysisSpec) -> None:
    """`shown` is the analysis with its files named as the user has them."""
    tell("Reading the files", 0, None)
    table = analysis.read()
    fit = analysis.fit(table, analysis.space(table), tell)
    _keep(fit, folder, tell, shown.record(RESULTS), analysis=identity(analysis))


def open_model(folder: Path, tell: Progress, file: Path) -> None:
    tell("Opening the model", 0, None)
    _keep(gv.load(file), folder, tell, {})


def _keep(fit: gv.Fit, folder: Path, tell: Progress, record: dict[str, str], analysis: str = "") -> None:
    export(fit, folder / RESULTS, record, tell)
    design = fit.design
    About(
        description=description(fit),
        has_space=design.space is not None,
        has_time=design.time is not None,
        has_offset=any(formula.offsets for formula in design.formulas),
        slopes=_slopes(fit),
        advice=[(row.verdict, row.finding, row.advice) for row in fit.check().itertuples() if row.advice],
        left_out=json.loads((folder / RESULTS / RECORD).read_bytes())["left_out"],
        analysis=analysis,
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
    tell("Opening the model", 0, None)
    fit = gv.load(results / MODEL)
    tell(stage, 0, None)
    return fit


def _write(
    folder: Path,
    fit: gv.Fit,
    tables: Mapping[str, pd.DataFrame],
    caption: str,
    findings: list[str] | None = None,
    figure: Callable[[], Any] | None = None,
) -> None:
    """Writes each table as a file, and its first rows as text for the screen."""
    findings, keys = findings or [], [*fit.design.place_columns, *fit.design.time_columns]
    for name, table in tables.items():
        if "far_tail" in table.columns and table["far_tail"].any():
            findings.append(
                "Where far_tail is true, rare extreme values decide the mean. Read the median there."
            )
        write_csv(table, folder / f"{name}.csv")
    if figure is not None:
        try:
            figure().savefig(folder / FIGURE, dpi=150)
        except GeovaryError as error:
            findings.append(f"There is no figure. {advised(str(error))}")
    shown = {name: asdict(_as_shown(table, keys)) for name, table in tables.items()}
    (folder / OUTCOME).write_text(json.dumps({"tables": shown, "caption": caption, "findings": findings}))


def _as_shown(table: pd.DataFrame, keys: Collection[str]) -> TextTable:
    """`keys` are the columns of places and periods, which must not be rounded as results are."""
    return table_of(table.assign(**{key: text_of(table[key]) for key in keys if key in table.columns}))


def compare(folder: Path, tell: Progress, fits: Mapping[str, Path], scheme: str | None) -> None:
    opened = {name: _load(results, tell, "Comparing the fits") for name, results in fits.items()}
    table = gv.compare(opened, scheme=scheme)
    table["note"] = table["note"].map(advised)
    best, *others = table.itertuples()
    findings = [f"“{best.model}” has the best score."]
    for row in others:
        if row.difference_se >= 0:
            verdict = "predicts worse" if row.difference > 2 * row.difference_se else "cannot be told from it"
            numbers = (
                f"a difference of {row.difference:.2g}, with a standard error of {row.difference_se:.2g}"
            )
            findings.append(f"“{row.model}” {verdict}: {numbers}.")
    _write(
        folder, opened[best.model], {"comparison": table}, opened[best.model].caption("comparison"), findings
    )


def validate(folder: Path, tell: Progress, results: Path, scheme: str) -> None:
    fit = _load(results, tell, "Validating")
    found = gv.cross_validate(fit, scheme, progress=tell)
    findings = [f"Fold {fold} failed and is left out: {advised(why)}" for fold, why in found.failures.items()]
    findings += [f"Fold {fold} is in doubt: {advised(why)}" for fold, why in found.doubts.items()]
    caption = (
        "Each fold's responses are predicted by a fit without them. The log score is minus their mean log density; "
        "for it, rmse and mae, lower is better. Coverage is the share inside their 95% intervals."
    )
    tables = {
        "scores": found.scores.rename_axis("score").reset_index(),
        "folds": found.folds,
        "rows": found.rows,
    }
    _write(folder, fit, tables, caption, findings)


def sensitivity(folder: Path, tell: Progress, results: Path) -> None:
    fit = _load(results, tell, "Fitting again under other assumptions")
    table = fit.sensitivity()
    finding = f"{table['changed'].sum():,} of {len(table):,} conclusions changed."
    if table.empty:
        finding = "This model has no priors on fields, neighbours or mesh to change."
    _write(folder, fit, {"sensitivity": table}, fit.caption("sensitivity"), [finding])


def placebo(folder: Path, tell: Progress, results: Path, name: str, part: int, count: int) -> None:
    fit = _load(results, tell, f"Fitting {count} placebos")
    table = fit.placebo(name, count, part=part)
    caption = (
        "Placebo 0 is the real covariate. p is the share of all these covariates with at least that evidence of "
        "variation, and the spread is the sd of the local slopes."
    )
    findings = [run.sentence for run in latest_placebos(fit)]
    _write(folder, fit, {"placebos": table}, caption, findings, partial(placebo_figure, fit, name, part))


def forecast(folder: Path, tell: Progress, results: Path, horizon: int) -> None:
    fit = _load(results, tell, "Forecasting")
    design = fit.design
    table, places, (time,) = design.table, list(design.place_columns), design.time_columns
    period = pd.Series(design.axis.locate(table[time]), index=table.index)
    latest = period.groupby([table[name] for name in places]).transform("max") if places else period.max()
    new = gv.repeat_grid(table[period == latest].drop(columns=time), time, design.axis.following(horizon))
    finding = (
        "Each place keeps the covariates and exposure of its latest period. For other values, predict from a "
        "table of your own with later periods in it."
    )
    figure = partial(fit.plot.prediction, new) if places else None
    _write(folder, fit, {"forecast": fit.predict(new)}, fit.caption("prediction"), [finding], figure)


def _grid(fit: gv.Fit, file: AnalysisSpec) -> tuple[pd.DataFrame, list[str]]:
    """The user's table, and a note if it had no periods and so was repeated for each that has data."""
    grid, design = gv.read_table(file.table, text=text_columns(fit), **file.reading()), fit.design
    grid = grid.set_axis(range(1, len(grid) + 1))
    if design.time is None or match_column(grid.columns, design.time):
        return grid, []
    note = f"The table has no column {design.time!r}, so its rows are repeated for each period that has data."
    return gv.repeat_grid(grid, design.time, design.table[design.time]), [note]


def predict(folder: Path, tell: Progress, results: Path, file: AnalysisSpec, offset: bool) -> None:
    fit = _load(results, tell, "Predicting")
    grid, findings = _grid(fit, file)
    findings += [] if offset else ["These are rates, per unit of exposure."]
    figure = partial(fit.plot.prediction, grid, offset=offset) if fit.design.space is not None else None
    table = beside(grid, fit.predict(grid, offset=offset))
    _write(folder, fit, {"prediction": table}, fit.caption("prediction"), findings, figure)


def index(
    folder: Path, tell: Progress, results: Path, file: AnalysisSpec, area: str | float, extrapolate: bool
) -> None:
    fit = _load(results, tell, "Adding up the grid")
    grid, findings = _grid(fit, file)
    table = fit.index(grid, area, extrapolate=extrapolate)
    findings += map(advised, table.attrs["notes"])
    figure = partial(fit.plot.index, grid, area, extrapolate=extrapolate)
    _write(folder, fit, {"index": table}, fit.caption("index"), findings, figure)
