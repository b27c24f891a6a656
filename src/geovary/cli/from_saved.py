"""The commands that apply a saved model to new rows."""

import warnings
from typing import Any

import click

from geovary.cli import option_groups
from geovary.cli.output import list_notes, require_output, respelled, write_output
from geovary.cli.process import importing


def _read_for(fit: Any, given: dict[str, Any], quiet: bool) -> Any:
    """A table of new rows for a fit, numbered from 1 for the sake of messages."""
    import geovary as gv
    from geovary.api.analysis_spec import AnalysisSpec
    from geovary.io.export.sheets import text_columns

    table = gv.read_table(given["table"], text=text_columns(fit), **AnalysisSpec(**given).reading())
    list_notes(table, fit.design.space, quiet)
    return table.set_axis(table.index + 1)


def _column_or_number(table: Any, text: str) -> str | float:
    """An option that takes either. Text that is neither stays a name, which the library then reports as missing."""
    try:
        return text if text in table.columns else float(text)
    except ValueError:
        return text


@click.command(cls=option_groups.Command)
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

    require_output(out, model, given["table"])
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
    write_output(beside(table, predicted), out, quiet)


# Each statistic's method of a fit, and the argument that --of gives it.
_STATISTICS = {
    "total": ("index", None),
    "centre": ("center_of_gravity", "coords"),
    "edges": ("range_edges", "coords"),
    "mean": ("weighted_mean", "of"),
    "proportions": ("proportions", "of"),
    "area-occupied": ("area_occupied", None),
}


@click.command(cls=option_groups.Command)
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

    require_output(out, model, given["table"])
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
        click.echo(f"Warning: {respelled(str(warning.message))}", err=True)
    write_output(table, out, quiet)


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
