"""What the commands print and write."""

import os
from pathlib import Path
from typing import Any

import click

from geovary.errors import GeovaryError

# The library's advice names its Python options. These are the same things on the command line.
_SPELLINGS = {
    "missing='drop'": "--drop-missing",
    'missing="drop"': "--drop-missing",
    "standardize=False": "--no-standardize",
    "space=gv.Areas(...)": "--map and --id",
    "space=gv.Mesh(...)": "--coords",
    "time='Year'": "--time Year",
    "extrapolate=True": "--extrapolate",
    "bias_correct=False": "--no-bias-correct",
    'by="year"': "--by year",
    'cell=["X", "Y", "age"]': "--cell X --cell Y --cell age",
    'coords=("X", "Y")': "--of X --of Y",
    "area=": "--area",
}


def respelled(message: str) -> str:
    for python, flag in _SPELLINGS.items():
        message = message.replace(python, flag)
    return message


def list_notes(table: Any, space: Any, quiet: bool) -> None:
    """What reading left out or respelled. It comes first, as it may be the cause of an error that follows."""
    from geovary.domains.rows import reading_notes
    from geovary.io.inspection import missing_crs

    if not quiet:
        for note in filter(None, [*reading_notes(table, space), missing_crs(space)]):
            click.echo(f"Note: {note}", err=True)


def show_fit(fit: Any, written: list[Path], quiet: bool) -> None:
    if quiet:
        checks = fit.check()
        for check in checks[checks["verdict"] == "fail"].itertuples():
            click.echo(f"Failed check: {check.finding} {check.advice}", err=True)
        return
    click.echo(fit.summary())
    click.echo(f"\nWrote {len(written)} files in {written[0].parent}. Open {written[0]} to see the results.")


def require_output(out: str, *inputs: str) -> None:
    from geovary.io.export.spreadsheets import require_table_path

    require_table_path(out)
    if any(os.path.realpath(out) == os.path.realpath(path) for path in inputs):
        raise GeovaryError(f"--out {out} would replace an input. Give another name.")


def write_output(table: Any, out: str, quiet: bool) -> None:
    from geovary.io.export.spreadsheets import write_table

    write_table(table, out)
    if not quiet:
        click.echo(f"Wrote {len(table):,} rows to {out}.")
