"""The commands. Each hands its work to the library."""

import os
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from geovary.cli import option_groups
from geovary.cli.process import INTERRUPTED, importing, stopping
from geovary.cli.progress import progress_display
from geovary.errors import GeovaryError
from geovary.version import __version__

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


def _respelled(message: str) -> str:
    for python, flag in _SPELLINGS.items():
        message = message.replace(python, flag)
    return message


class _Commands(click.Group):
    command_class = option_groups.Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GeovaryError as error:
            raise click.ClickException(_respelled(str(error))) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Use fewer varying terms or a coarser mesh.") from error
        except (KeyboardInterrupt, Exception) as error:
            if not (isinstance(error, KeyboardInterrupt) or stopping.is_set()):
                raise
            click.echo("Stopped.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="geovary")
def geovary() -> None:
    """Where and when a relationship differs, and how sure we can be.

    Start with `geovary demo`. Exit codes: 0 done, 1 a problem with the files or the model, 2 a wrong
    option, 130 stopped.
    """


def _list_notes(table: Any, space: Any, quiet: bool) -> None:
    """What reading left out or respelled. It comes first, as it may be the cause of an error that follows."""
    from geovary.domains.rows import reading_notes
    from geovary.io.inspection import missing_crs

    if not quiet:
        for note in filter(None, [*reading_notes(table, space), missing_crs(space)]):
            click.echo(f"Note: {note}", err=True)


def _show(fit: Any, written: list[Path], quiet: bool) -> None:
    if quiet:
        checks = fit.check()
        for check in checks[checks["verdict"] == "fail"].itertuples():
            click.echo(f"Failed check: {check.finding} {check.advice}", err=True)
        return
    click.echo(fit.summary())
    click.echo(f"\nWrote {len(written)} files in {written[0].parent}. Open {written[0]} to see the results.")


@geovary.command()
@click.option(
    "--out", metavar="DIR", default="geovary-demo", show_default=True, help="The folder for the results."
)
@option_groups.language
@option_groups.quiet
def demo(out: str, language: str | None, quiet: bool) -> None:
    """Fit homicide counts around St Louis; needs no download.

    The table and map are also written to DIR/data, to try the other commands on.
    """
    with progress_display(quiet) as tell:
        tell("Reading the files", 0, None)
        with importing():
            import geovary as gv
            from geovary.io.export.exports import export, require_writable
            from geovary.read import demo

        require_writable(out)
        table, counties = demo.demo_data()
        space = gv.Areas(counties, id=demo.ID)
        fit = gv.fit(demo.FORMULA, table, space=space, time=demo.TIME, family=demo.FAMILY, progress=tell)
        with gv.language(language):
            written = export(fit, out, {"command": "geovary demo"}, tell)
        demo.write_files(Path(out).expanduser() / "data")
    _show(fit, written, quiet)


@geovary.command()
@click.argument("table")
@click.option("--out", metavar="DIR", required=True, help="The folder for the results.")
@click.option("--figure", is_flag=True, help="Also draw the slopes' maps as slopes.png.")
@option_groups.language
@option_groups.quiet
@option_groups.model
@option_groups.areas
@option_groups.points
@option_groups.time
@option_groups.reading
@option_groups.typing
@option_groups.stacking
def fit(out: str, figure: bool, quiet: bool, **given: Any) -> None:
    """Fit a model, and write its report, tables and maps.

    TABLE is a text, Excel, Parquet, Stata, SPSS or R file. The results replace those of an earlier run in DIR, all or
    none, and no other file there is touched.

    \b
    Areas:
      geovary fit cases.csv --map counties.shp --id FIPS --time year --family nbinom2
        --formula "cases ~ offset(log(pop)) + vary(income)" --out results
    \b
    Points:
      geovary fit tows.csv --coords lon lat --family tweedie
        --formula "density ~ space(1 + depth)" --out results
    """
    with progress_display(quiet) as tell:
        tell("Reading the files", 0, None)
        with importing():
            import geovary as gv
            from geovary.api.analysis_spec import AnalysisSpec
            from geovary.io.export.exports import export, keeping, require_writable

        analysis = AnalysisSpec(**given)
        require_writable(out, [path for path in (analysis.table, analysis.map) if path])
        table = analysis.read()
        space = analysis.space(table)
        _list_notes(table, space, quiet)
        fit = analysis.fit(table, space, tell)
        with keeping(fit), gv.language(analysis.language):
            written = export(fit, out, analysis.record(out), tell, figure)
    _show(fit, written, quiet)


@geovary.command()
@click.argument("table")
@option_groups.quiet
@option_groups.areas
@option_groups.points
@option_groups.time
@option_groups.reading
@option_groups.typing
@option_groups.stacking
def check(quiet: bool, **given: Any) -> None:
    """See how a table meets its map, without fitting.

    Lists ids that do not match, islands and pieces, gaps in time, missing values, and text among numbers.
    Exits with 1 if anything would stop every fit.

    \b
      geovary check cases.csv --map counties.shp --id FIPS --time year
    """
    with importing():
        from geovary.api.analysis_spec import AnalysisSpec
        from geovary.io.inspection import Inspection, check_data

    analysis = AnalysisSpec(**given)
    table = analysis.read()
    found = check_data(table, analysis.space(table), time=analysis.time)
    if not quiet:
        click.echo(found)
    elif not found.ok:
        click.echo(Inspection(tuple(line for line in found.lines if line.verdict == "fail")), err=True)
    raise click.exceptions.Exit(0 if found.ok else 1)


def _require_output(out: str, *inputs: str) -> None:
    from geovary.io.export.spreadsheets import require_table_path

    require_table_path(out)
    if any(os.path.realpath(out) == os.path.realpath(path) for path in inputs):
        raise GeovaryError(f"--out {out} would replace an input. Give another name.")


def _read_for(fit: Any, given: dict[str, Any], quiet: bool) -> Any:
    """A table of new rows for a fit, numbered from 1 for the sake of messages."""
    import geovary as gv
    from geovary.api.analysis_spec import AnalysisSpec
    from geovary.io.export.sheets import text_columns

    table = gv.read_table(given["table"], text=text_columns(fit), **AnalysisSpec(**given).reading())
    _list_notes(table, fit.design.space, quiet)
    return table.set_axis(table.index + 1)


def _column_or_number(table: Any, text: str) -> str | float:
    """An option that takes either. Text that is neither stays a name, which the library then reports as missing."""
    try:
        return text if text in table.columns else float(text)
    except ValueError:
        return text


def _write(table: Any, out: str, quiet: bool) -> None:
    from geovary.io.export.spreadsheets import write_table

    write_table(table, out)
    if not quiet:
        click.echo(f"Wrote {len(table):,} rows to {out}.")


@geovary.command()
@click.argument("model")
@click.argument("table")
@click.option("--out", metavar="FILE", required=True, help="A .csv, .xlsx or .parquet file.")
@click.option("--scale", type=click.Choice(["response", "link"]), default="response", show_default=True)
@click.option(
    "--interval",
    type=click.Choice(["mean", "observation", "none"]),
    default="mean",
    show_default=True,
    help="For the mean, for a new observation, or no interval, which is quickest.",
)
@click.option("--level", type=float, default=0.95, show_default=True, help="The interval's probability.")
@click.option("--no-offset", is_flag=True, help="Give rates, at offset 0.")
@click.option(
    "--category", metavar="VALUE", help="For ordinal and multinomial, give only this one's probability."
)
@click.option(
    "--times",
    metavar="T",
    type=float,
    multiple=True,
    help="For weibull and cox, a time to give survival at. May be repeated.",
)
@click.option("--terms", is_flag=True, help="Add a column for each field.")
@click.option(
    "--threshold",
    metavar="N|COL",
    help="Add p_above, the probability of passing this number or column. For a new count, add --interval observation.",
)
@option_groups.exclude
@option_groups.quiet
@option_groups.reading
def predict(
    model: str,
    out: str,
    scale: str,
    interval: str,
    level: float,
    no_offset: bool,
    category: str | None,
    times: tuple[float, ...],
    terms: bool,
    threshold: str | None,
    exclude: tuple[str, ...],
    quiet: bool,
    **given: Any,
) -> None:
    """Predict each row of a table from a saved model.

    TABLE needs the covariates, the offset, the place and the period. Later periods are forecast.

    \b
      geovary predict results/model.geovary new.csv --out predicted.csv
    """
    with importing():
        import geovary as gv
        from geovary.io.export.sheets import beside

    _require_output(out, model, given["table"])
    fit = gv.load(model)
    table = _read_for(fit, given, quiet)
    kind = None if interval == "none" else interval
    predicted = fit.predict(
        table,
        category=category,
        times=times or None,
        scale=scale,
        interval=kind,
        threshold=None if threshold is None else _column_or_number(table, threshold),
        terms=terms,
        offset=not no_offset,
        level=level,
        exclude=list(exclude),
    )
    _write(beside(table, predicted), out, quiet)


# Each statistic's method of a fit, and the argument that --of gives it.
_STATISTICS = {
    "total": ("index", None),
    "centre": ("center_of_gravity", "coords"),
    "edges": ("range_edges", "coords"),
    "mean": ("weighted_mean", "of"),
    "proportions": ("proportions", "of"),
    "area-occupied": ("area_occupied", None),
}


@geovary.command()
@click.argument("model")
@click.argument("table", metavar="GRID")
@click.option("--out", metavar="FILE", required=True, help="A .csv, .xlsx or .parquet file.")
@click.option(
    "--area", metavar="N|COL", help="Each cell's area: one number, or a column of GRID (default 1)."
)
@click.option(
    "--statistic",
    type=click.Choice(list(_STATISTICS)),
    default="total",
    show_default=True,
    help="The total; its centre of gravity or range edges; a column's weighted mean; each level's share; or the "
    "effective area occupied.",
)
@click.option(
    "--of",
    metavar="COL",
    multiple=True,
    help="The column for a mean or proportions; for a centre or edges, one in place of the coordinates.",
)
@click.option(
    "--quantile", type=float, multiple=True, help="For edges (default 0.05 and 0.95). May be repeated."
)
@click.option("--by", metavar="COL", multiple=True, help="Also divide by this column, such as a stratum.")
@click.option(
    "--cell", metavar="COL", multiple=True, help="The columns that tell a place's several cells apart."
)
@option_groups.exclude
@click.option("--extrapolate", is_flag=True, help="Accept cells whose covariates lie far outside the data.")
@click.option(
    "--bias-correct/--no-bias-correct",
    default=None,
    help="For ml and reml fits. By default totals and proportions are corrected, and centres and means are not.",
)
@click.option("--level", type=float, default=0.95, show_default=True, help="The interval's probability.")
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of the draws.")
@option_groups.quiet
@option_groups.reading
def index(
    model: str,
    out: str,
    area: str | None,
    statistic: str,
    of: tuple[str, ...],
    quantile: tuple[float, ...],
    bias_correct: bool | None,
    quiet: bool,
    **given: Any,
) -> None:
    """Total a saved model over a grid, for each period.

    GRID has a row for each cell, with its place and covariates. Without the time column, it is repeated for each
    period of the data.

    \b
      geovary index results/model.geovary grid.csv --area 4 --out index.csv
      geovary index results/model.geovary grid.csv --statistic mean --of depth --out depth.csv
    """
    method, options = _statistic_options(statistic, of, quantile, bias_correct)
    options |= {name: given.pop(name) for name in ("by", "cell", "exclude", "extrapolate", "level", "seed")}
    with importing():
        import geovary as gv
        from geovary.read.columns import match_column

    _require_output(out, model, given["table"])
    fit = gv.load(model)
    grid, time = _read_for(fit, given, quiet), fit.design.time
    if time and match_column(grid.columns, time) is None:
        grid = gv.repeat_grid(grid, time, fit.design.table[time]).set_axis(
            list(grid.index) * fit.design.table[time].nunique()
        )
    if area is None and not quiet:
        click.echo("Note: every cell has area 1. If that is not so, give --area.", err=True)
    options = {name: None if value == () else value for name, value in options.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        table = getattr(fit, method)(grid, 1.0 if area is None else _column_or_number(grid, area), **options)
    for warning in caught:
        click.echo(f"Warning: {_respelled(str(warning.message))}", err=True)
    _write(table, out, quiet)


def _statistic_options(
    statistic: str, of: tuple[str, ...], quantiles: tuple[float, ...], bias_correct: bool | None
) -> tuple[str, dict[str, Any]]:
    """The method of a fit that gives a statistic, and those of its options that not all the others have."""
    method, named = _STATISTICS[statistic]
    for flag, given, applies in (
        ("--of", of, named is not None),
        ("--quantile", quantiles, statistic == "edges"),
        ("--bias-correct", bias_correct is not None, statistic not in ("edges", "area-occupied")),
    ):
        if given and not applies:
            raise click.UsageError(f"{flag} does not apply to --statistic {statistic}. Leave it out.")
    if (named == "of" and not of) or (statistic == "proportions" and len(of) > 1):
        raise click.UsageError(f"--statistic {statistic} needs one column of the grid. Name it with --of.")
    options = {
        named or "of": of[0] if len(of) == 1 else of,
        "quantiles": quantiles,
        "bias_correct": bias_correct,
    }
    return method, {name: value for name, value in options.items() if value not in (None, ())}


@geovary.command()
@click.argument("table")
@click.option("--id", metavar="COL", required=True, help="The column that names each row.")
@click.option(
    "--time", metavar="NAME", default="period", show_default=True, help="The new column of periods."
)
@click.option("--out", metavar="FILE", required=True, help="A .csv, .xlsx or .parquet file.")
@option_groups.quiet
@option_groups.stacking
@option_groups.reading
def reshape(out: str, quiet: bool, **given: Any) -> None:
    """Turn a wide table (HC60, HC70, ...) into a panel.

    Without --stack, every variable that has two or more periods is stacked.

    \b
      geovary reshape wide.csv --id FIPS --time year --stack HC --stack PO --out panel.csv
    """
    with importing():
        import geovary as gv
        from geovary.api.analysis_spec import AnalysisSpec

    wanted = AnalysisSpec(**given)
    _require_output(out, wanted.table)
    wide = gv.read_table(wanted.table, text=[given["id"]], **wanted.reading())
    panel = gv.to_panel(wide, given["id"], time=given["time"], **wanted.stacking())
    _list_notes(panel, None, quiet)
    _write(panel, out, quiet)


@geovary.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="The port (default: any free one)."
)
@click.option("--no-browser", is_flag=True, help="Print the address without opening it.")
@click.option(
    "--folder",
    metavar="DIR",
    help="Where the app keeps your work (default: a private folder of your account).",
)
def app(port: int, no_browser: bool, folder: str | None) -> None:
    """Do it all in a browser, on this computer alone."""
    if any(find_spec(name) is None for name in ("starlette", "uvicorn", "python_multipart", "platformdirs")):
        raise GeovaryError('The app is an extra. Install it from the source folder: pip install ".[app]"')
    from geovary.app import serve

    serve(
        port,
        not no_browser,
        lambda address: click.echo(f"geovary is at {address}\nPress Ctrl-C to stop it."),
        folder=folder,
    )
