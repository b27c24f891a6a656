"""Every result of a fit, written into one folder."""

import datetime
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

import geovary
from geovary.errors import GeovaryError
from geovary.files import PathLike, staging
from geovary.inference.settings import Progress, Settings
from geovary.io import geopackage, tables
from geovary.io.folder import RECORD, replacing, require_free
from geovary.io.saved import SETTINGS, save
from geovary.io.spreadsheets import write_csv
from geovary.io.workbook import EXCEL_ROWS, fits_a_sheet, write_workbook
from geovary.plots.local import slope_maps
from geovary.plots.painter import Painter, here
from geovary.results.fit import Fit

REPORT, MODEL, SUMMARY = "report.html", "model.geovary", "summary.txt"
FIGURE, WORKBOOK, GEOPACKAGE = "slopes.png", "results.xlsx", "results.gpkg"
FILES = (
    *(REPORT, SUMMARY, FIGURE, WORKBOOK, GEOPACKAGE, MODEL),
    *(f"{name}.csv" for name in ("coefficients", *tables.OTHER_SHEETS)),
)


def require_writable(folder: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Finds out before a long fit that its results could not be written."""
    folder = Path(folder).expanduser()
    require_free(folder, FILES, FILES)
    for path in map(Path, inputs):
        if path.name in FILES and path.resolve().parent == folder.resolve():
            raise GeovaryError(f"The results would replace the input {str(path)!r}. Choose another folder.")
    with staging(next(place for place in (folder, *folder.absolute().parents) if place.exists()), folder):
        pass


def export(
    fit: Fit,
    folder: PathLike,
    record: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    painter: Painter | None = here,
) -> list[Path]:
    """Writes the report, the tables, a workbook, a GeoPackage, a figure, the model and a record of the run.

    They replace an earlier run's files together or not at all. `record` adds entries to run.json.
    With no `painter` there is no figure.
    """
    folder = Path(folder).expanduser()
    tell = progress or Settings().progress
    require_writable(folder)
    left_out: dict[str, str] = {}
    tell("Summarising the coefficients", 0, None)
    wanted, quantities, sheets, figure = [], [], {}, None
    if painter and geopackage.has_places(fit) and any(c.over_space for c in fit.design.coefficients):
        with _dispensable(FIGURE, left_out):
            figure = painter(slope_maps(fit))
    for chosen in tables.chosen_coefficients(fit):
        with _dispensable(f"the coefficient {chosen.name}", left_out):
            wanted += tables.coefficient_rows(fit, chosen.name, chosen.part, geopackage.has_places(fit))
    with _dispensable("coefficients.csv", left_out):
        quantities = tables.summarised(wanted)
    # Of each coefficient's quantities, the whole one comes last.
    if whole_ones := list({(quantity.name, quantity.part): quantity for quantity in quantities}.values()):
        sheets["coefficients"] = tables.coefficient_sheet(fit, whole_ones)
    for done, (name, make) in enumerate(tables.OTHER_SHEETS.items()):
        tell("Checking and summarising the fit", done, len(tables.OTHER_SHEETS))
        with _dispensable(f"{name}.csv", left_out):
            if (sheet := make(fit)) and len(sheet.table):
                sheets[name] = sheet

    about = {**_record(fit), **(record or {})}
    captions = {f"{name}.csv": sheet.caption for name, sheet in sheets.items()}
    writers: dict[str, Callable[[Path], Any]] = {
        REPORT: fit.report,
        SUMMARY: lambda path: path.write_bytes(f"{fit.summary()}\n".encode()),
        WORKBOOK: lambda path: write_workbook(_workbook(sheets, about), path),
        MODEL: lambda path: save(fit, path),
    }
    if geopackage.has_places(fit):
        writers[GEOPACKAGE] = lambda path: geopackage.write_geopackage(fit, quantities, path)
        captions[GEOPACKAGE] = geopackage.CAPTION
    if figure is not None:
        writers[FIGURE] = lambda path: path.write_bytes(figure())

    with replacing(folder, FILES) as scratch:
        for name, sheet in sheets.items():
            write_csv(sheet.table, scratch / f"{name}.csv")
        for done, (name, write) in enumerate(writers.items()):
            tell(f"Writing {name}", done, len(writers))
            with _dispensable(name, left_out):
                write(scratch / name)
        names = [name for name in FILES if (scratch / name).exists()]
        whole = {**about, "files": names, "left_out": left_out, "captions": captions}
        (scratch / RECORD).write_bytes(
            json.dumps(whole, indent=2, ensure_ascii=False).encode(errors="replace")
        )
    for name, reason in left_out.items():
        warnings.warn(f"The results lack {name}. {reason}", stacklevel=2)
    return [folder / name for name in (*names, RECORD)]


@contextmanager
def _dispensable(name: str, left_out: dict[str, str]) -> Iterator[None]:
    """One result that this model does not allow must not cost the user a long fit. A failing disk does."""
    try:
        yield
    except GeovaryError as error:
        if isinstance(error.__cause__, OSError):
            raise error.__cause__ from None
        left_out[name] = str(error)


def _record(fit: Fit) -> dict[str, Any]:
    design = fit.design
    settings = {name: getattr(fit.settings, name) for name in SETTINGS}
    return {
        "program": "geovary",
        "version": geovary.__version__,
        "written": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        **design.specification,
        "method": fit.method,
        **{
            name: value
            for name, value in settings.items()
            if fit.method == "mcmc" or name not in ("draws", "chains")
        },
        "space": None if design.space is None else design.space.describe(),
        "rows": len(design.table),
    }


def _workbook(sheets: Mapping[str, tables.Sheet], about: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """A last sheet says what made the others and what each shows."""
    lines = [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in about.items()
        if value is not None
    ]
    shown = {name: sheet.table for name, sheet in sheets.items() if fits_a_sheet(sheet.table)}
    for name, sheet in sheets.items():
        if name in shown:
            lines += [(f"sheet {name}", caption) for caption in sheet.caption.splitlines()]
        else:
            too_long = f"Not here: its {len(sheet.table):,} rows pass Excel's {EXCEL_ROWS:,}. Use {name}.csv."
            lines.append((f"sheet {name}", too_long))
    return {**shown, "about": pd.DataFrame(lines, columns=["item", "description"])}
