"""The commands. Each hands its work to the library."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from geovary.cli import from_saved, option_groups
from geovary.cli.output import list_notes, require_output, respelled, show_fit, write_output
from geovary.cli.process import INTERRUPTED, importing, stopping
from geovary.cli.progress import progress_display
from geovary.errors import GeovaryError
from geovary.version import __version__


class _Commands(click.Group):
    command_class = option_groups.Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GeovaryError as error:
            raise click.ClickException(respelled(str(error))) from error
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
    show_fit(fit, written, quiet)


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
        list_notes(table, space, quiet)
        fit = analysis.fit(table, space, tell)
        with keeping(fit), gv.language(analysis.language):
            written = export(fit, out, analysis.record(out), tell, figure)
    show_fit(fit, written, quiet)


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


geovary.add_command(from_saved.predict)
geovary.add_command(from_saved.index)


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
    require_output(out, wanted.table)
    wide = gv.read_table(wanted.table, text=[given["id"]], **wanted.reading())
    panel = gv.to_panel(wide, given["id"], time=given["time"], **wanted.stacking())
    list_notes(panel, None, quiet)
    write_output(panel, out, quiet)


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
