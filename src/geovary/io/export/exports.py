"""Every result of a fit, written into one folder."""

import datetime
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from geovary import arguments
from geovary.assess.checks.checklist import check
from geovary.assess.variation.verdicts import varies
from geovary.errors import GeovaryError, warn
from geovary.files import PathLike, staging
from geovary.imports import collector_paused
from geovary.inference.settings import Progress, Settings
from geovary.io.export import geopackage, sheets
from geovary.io.export.folder import RECORD, replacing, require_free
from geovary.io.export.spreadsheets import write_csv
from geovary.io.export.xlsx import EXCEL_ROWS, fits_a_sheet, write_workbook
from geovary.io.model_file.saved import SETTINGS, save
from geovary.parallel import meanwhile
from geovary.plots.content.basemaps import basemap
from geovary.plots.content.coefficient_panels import slope_maps
from geovary.report import write_report
from geovary.results.estimates.parameter_tables import hyperparameters
from geovary.results.model.fitted_model import FittedModel
from geovary.results.summary import summary
from geovary.sparse import threads
from geovary.version import __version__

REPORT, MODEL, SUMMARY = "report.html", "model.geovary", "summary.txt"
FIGURE, WORKBOOK, GEOPACKAGE = "slopes.png", "results.xlsx", "results.gpkg"
FILES = (
    *(REPORT, SUMMARY, FIGURE, WORKBOOK, GEOPACKAGE, MODEL),
    *(f"{name}.csv" for name in ("coefficients", *sheets.OTHER_SHEETS)),
)

# The sheets whose searches and draws run beside the making of the others, with which they share no work.
_FROM_REFITS = ("varies", "importance", "hyper")


def require_writable(folder: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Finds out before a long fit that its results could not be written."""
    folder = Path(folder).expanduser()
    require_free(folder, FILES, FILES)
    for path in map(Path, inputs):
        if path.name in FILES and path.resolve().parent == folder.resolve():
            raise GeovaryError(f"The results would replace the input {str(path)!r}. Choose another folder.")
    with staging(next(place for place in (folder, *folder.absolute().parents) if place.exists()), folder):
        pass


@threads.serial_blas()
def export(
    fit: FittedModel,
    folder: PathLike,
    record: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    figure: bool = True,
) -> list[Path]:
    """Writes the report, the tables, a workbook, a GeoPackage, a figure, the model and a record of the run.

    They replace an earlier run's files together or not at all. A result that cannot be made is left out, with
    a warning and its reason in run.json. `record` adds entries to that file.
    """
    arguments.path("folder", folder)
    folder = Path(folder).expanduser()
    tell = progress or Settings().progress
    require_writable(folder)
    left_out: dict[str, str] = {}
    tell("Summarising the coefficients", 0, None)
    with threads.using(fit.settings.threads):
        quantities, by_name = _tables(fit, left_out, tell)

    about = {**_record(fit), **(record or {})}
    captions = {f"{name}.csv": sheet.caption for name, sheet in by_name.items()}
    writers: dict[str, Callable[[Path], Any]] = {
        MODEL: partial(save, fit),
        **{f"{name}.csv": partial(write_csv, sheet.table) for name, sheet in by_name.items()},
        SUMMARY: lambda path: path.write_bytes(f"{summary(fit, check(fit))}\n".encode()),
        WORKBOOK: lambda path: write_workbook(_workbook(by_name, about), path),
    }
    if geopackage.has_places(fit):
        writers[GEOPACKAGE] = partial(geopackage.write_geopackage, fit, quantities)
        captions[GEOPACKAGE] = geopackage.CAPTION
        if figure and any(c.over_space for c in fit.design.coefficients):
            with _dispensable(FIGURE, left_out):
                # Now, since the report queries the same shapes, and two threads may not.
                _ = basemap(fit).tiling
                writers[FIGURE] = partial(_write_figure, fit)

    with replacing(folder, FILES) as scratch:
        with _meanwhile(fit, partial(write_report, fit, scratch / REPORT)) as report:
            writers[REPORT] = lambda _: report()
            for done, (name, write) in enumerate(writers.items()):
                tell(f"Writing {name}", done, len(writers))
                with _dispensable(name, left_out):
                    write(scratch / name)
                if name in left_out:
                    (scratch / name).unlink(missing_ok=True)
        names = [name for name in FILES if (scratch / name).exists()]
        captions = {name: caption for name, caption in captions.items() if name in names}
        whole = {**about, "files": names, "left_out": left_out, "captions": captions}
        (scratch / RECORD).write_bytes(
            json.dumps(whole, indent=2, ensure_ascii=False).encode(errors="replace")
        )
    for name, reason in left_out.items():
        warn(f"The results lack {name}. {reason}", stacklevel=2)
    return [folder / name for name in (*names, RECORD)]


@contextmanager
def keeping(fit: FittedModel) -> Iterator[None]:
    """For a program that is about to end: if the block cannot write its results, the fit is saved elsewhere."""
    try:
        yield
    except GeovaryError as error:
        folder = None
        try:
            folder = Path(tempfile.mkdtemp(prefix="geovary-"))
            path = str(save(fit, folder / MODEL))
        except (GeovaryError, OSError):
            if folder is not None:
                folder.rmdir()
            raise error from None
        raise GeovaryError(
            f"{error} The fit is saved as {path!r}. To write its results without fitting again, run this in "
            f"Python: geovary.load({path!r}).export('results')"
        ) from error


def _meanwhile(fit: FittedModel, work: Callable[[], Any]) -> AbstractContextManager[Callable[[], Any]]:
    return meanwhile(threads.serial_blas()(work), fit.settings.threads or threads.cores())


def _coefficients(fit: FittedModel, left_out: dict[str, str]) -> list[sheets.Quantity]:
    wanted = []
    for chosen in sheets.chosen_coefficients(fit):
        with _dispensable(f"the coefficient {chosen.name}", left_out):
            wanted += sheets.coefficient_rows(fit, chosen.name, chosen.part, geopackage.has_places(fit))
    with _dispensable("coefficients.csv", left_out):
        return sheets.summarised(wanted)
    return []


def _tables(
    fit: FittedModel, left_out: dict[str, str], tell: Progress
) -> tuple[list[sheets.Quantity], dict[str, sheets.Sheet]]:
    """The local coefficients, and each sheet that has any rows."""

    found = {}

    def refit() -> None:
        for result in varies, hyperparameters:
            with _dispensable("", {}):  # its sheet will meet the same error, and record it
                result(fit)

    with _meanwhile(fit, refit) as refitted:
        quantities = _coefficients(fit, left_out)
        # Of each coefficient's quantities, the whole one comes last.
        whole = list({(quantity.name, quantity.part): quantity for quantity in quantities}.values())
        makers = {
            "coefficients": lambda fit: sheets.coefficient_sheet(fit, whole) if whole else None,
            **sheets.OTHER_SHEETS,
        }
        for done, name in enumerate(sorted(makers, key=_FROM_REFITS.__contains__)):
            tell("Checking and summarising the fit", done, len(makers))
            if name in _FROM_REFITS:
                refitted()
            with _dispensable(f"{name}.csv", left_out):
                found[name] = makers[name](fit)
    return quantities, {name: sheet for name in makers if (sheet := found.get(name)) and len(sheet.table)}


def _write_figure(fit: FittedModel, path: Path) -> None:
    with collector_paused():
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        from geovary.plots.figures.styled_maps import styled

    page = styled(fit, slope_maps(fit, None, None, "unit"), {})
    # savefig would draw it twice.
    FigureCanvasAgg(page).print_png(path, pil_kwargs={"compress_level": 3})


@contextmanager
def _dispensable(name: str, left_out: dict[str, str]) -> Iterator[None]:
    """Records why one result failed, so that the others are still written. A failing disk stops them all."""
    try:
        yield
    except OSError:
        raise
    except GeovaryError as error:
        if isinstance(error.__cause__, OSError):
            raise error.__cause__ from None
        left_out[name] = str(error)
    except MemoryError:
        left_out[name] = "There was not enough memory to make it."
    except Exception as error:
        left_out[name] = (
            f"This is a fault in geovary, not in the data: {type(error).__name__}: {error!s:.300}"
        )


def _record(fit: FittedModel) -> dict[str, Any]:
    design = fit.design
    settings = {name: getattr(fit.settings, name) for name in SETTINGS}
    return {
        "program": "geovary",
        "version": __version__,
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


def _workbook(by_name: Mapping[str, sheets.Sheet], about: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """A last sheet says what made the others and what each shows."""
    lines = [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in about.items()
        if value is not None
    ]
    shown = {name: sheet.table for name, sheet in by_name.items() if fits_a_sheet(sheet.table)}
    for name, sheet in by_name.items():
        if name in shown:
            lines += [(f"sheet {name}", caption) for caption in sheet.caption.splitlines()]
        else:
            too_long = f"Not here: its {len(sheet.table):,} rows pass Excel's {EXCEL_ROWS:,}. Use {name}.csv."
            lines.append((f"sheet {name}", too_long))
    return {**shown, "about": pd.DataFrame(lines, columns=["item", "description"])}
