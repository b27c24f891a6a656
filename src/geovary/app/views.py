"""Pieces of a screen. Tags escape the text that they are given, so users' names stay text."""

import base64
import io
from collections.abc import Iterable
from typing import Any

import pandas as pd
from shiny import ui

from geovary.io.inspection import Line
from geovary.read.columns import without_geometry

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 6, 80
_VERDICTS = {"pass": "OK", "note": "Note", "fail": "Problem"}

# The library's advice names its Python options. These are the same things on the screen.
_CONTROLS = {
    "read_table(": "Here, that choice is under Reading options on the Data screen.",
    "read_map(": "Here, that choice is under Reading options on the Data screen.",
    "missing=": "Here, tick “Leave out rows with a missing covariate” under More options on the Model screen.",
    "ordered=True": "Here, give the order under “Change a column's type” on the Check screen.",
    "--number": "Here, that is under “Change a column's type”.",
    "--crs": "Here, that is under “Coordinate system” on the Neighbours screen.",
}


def advised(message: str) -> str:
    return " ".join([message, *dict.fromkeys(text for sign, text in _CONTROLS.items() if sign in message)])


def problem(message: str) -> Any:
    return ui.div(advised(message), class_="alert alert-danger", role="alert")


def notice(message: str, kind: str = "info") -> Any:
    return ui.div(message, class_=f"alert alert-{kind}", role="status")


def panel(title: str, *parts: Any) -> Any:
    return ui.div(ui.h2(title), *parts, class_="panel")


def welcome() -> Any:
    return panel(
        "Where and when does a relationship differ?",
        ui.p(
            "Load a table with a row for each area and period, and a map of the areas; or a table of points "
            "with their coordinates. geovary maps how each covariate's slope changes over space and time, and "
            "how sure you can be of it."
        ),
        ui.p("New here? Choose “Try the demo”, then follow the steps along the top."),
        ui.p(
            "Your files stay on this computer. Download your results before you close or reload this page.",
            class_="hint",
        ),
    )


def _cell(value: Any) -> Any:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ui.tags.td("missing", class_="missing")
    return ui.tags.td(
        (f"{value:.7g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00"))[:60]
    )


def _kind(cells: pd.Series) -> str:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    return {"M": "date", "b": "yes or no"}.get(
        cells.dtype.kind, "number" if cells.dtype.kind in "iuf" else "text"
    )


def preview(table: pd.DataFrame) -> Any:
    head = without_geometry(table).iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    names = ui.tags.tr(
        ui.TagList(*(ui.tags.th(str(name), ui.tags.small(_kind(c))) for name, c in head.items()))
    )
    rows = [ui.tags.tr(*map(_cell, row)) for row in head.itertuples(index=False)]
    return ui.div(
        ui.tags.table(ui.tags.thead(names), ui.tags.tbody(*rows), class_="table table-sm"), class_="preview"
    )


def size(table: pd.DataFrame) -> str:
    return f"{len(table):,} rows, {table.shape[1]:,} columns"


def checks(lines: Iterable[Line]) -> list[Any]:
    return [
        ui.div(
            ui.span(_VERDICTS[line.verdict], class_=f"verdict {line.verdict}"),
            ui.span(ui.strong(f"{line.check[0].upper()}{line.check[1:]}. "), advised(line.finding)),
            class_="line",
        )
        for line in lines
    ]


def picture(figure: Any, description: str) -> Any:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return ui.img(
        src=f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}", alt=description
    )


def outlines(shapes: Any) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 3.5), layout="constrained")
    axes = figure.add_subplot()
    shapes.plot(
        ax=axes, facecolor="#dbe7f1", edgecolor="#4a6578", linewidth=0.4 if len(shapes) < 1000 else 0.1
    )
    axes.set_axis_off()
    return picture(figure, "The outlines of the areas")


def progress(stage: str, done: int, total: int | None, seconds: float) -> Any:
    count = f", {done:,} of {total:,}" if total else f", step {done:,}" if done else ""
    width = max(100 * done / total, 4) if total else 100
    bar = ui.div(class_="progress-bar" + " progress-bar-striped" * (not total), style=f"width: {width:.0f}%")
    return panel(
        f"{stage}{count}", ui.div(bar, class_="progress mb-2"), ui.p(f"{seconds:.0f} s so far", class_="hint")
    )
