"""Options that several commands share, in the groups that --help shows."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


class _Grouped(click.Option):
    def __init__(self, *names: Any, heading: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _group(heading: str, *options: tuple[str, str, str, dict[str, Any]]) -> Decorator:
    def decorate(command: Any) -> Any:
        for names, metavar, text, settings in reversed(options):
            shape = {"metavar": metavar} if metavar else {} if "type" in settings else {"is_flag": True}
            option = click.option(
                *names.split(), cls=_Grouped, heading=heading, help=text, **shape, **settings
            )
            command = option(command)
        return command

    return decorate


_MANY = {"multiple": True}
_COUNT = {"type": int}
_PAIR = {"nargs": 2, "callback": lambda context, parameter, value: value or ()}

quiet = click.option("--quiet", "-q", is_flag=True, help="Print nothing but errors and failed checks.")

language = click.option(
    "--language",
    type=click.Choice(["en", "zh"]),
    help="The language of the report, findings and checks: English (default) or Simplified Chinese.",
)

exclude = click.option(
    "--exclude",
    metavar="TERM",
    multiple=True,
    help="Leave out a term, such as (1 | vessel). May be repeated.",
)

reading = _group(
    "Reading the table",
    ("--sheet", "NAME", "The table, when a workbook, zip or R data file has several.", {}),
    ("--decimal", "", "The decimal mark, when 1.234 could be read either way.", {"type": click.Choice(".,")}),
    ("--day-first/--month-first dayfirst", "", "How to read 01/02/2024.", {"default": None}),
    ("--encoding", "NAME", "For text that is not Unicode, cp1252 or GBK.", {}),
    ("--codes", "COL", "Read a labelled column of Stata, SPSS or R as its numbers. May be repeated.", _MANY),
)

stacking = _group(
    "Wide tables",
    ("--stack", "STUB", "Stack columns such as HC60 and HC70 into HC. Repeat for each variable.", _MANY),
    ("--period", "END=LABEL", "What an ending stands for, as in 60=1960. Repeat for each.", _MANY),
    (
        "--stack-column",
        "COL VARIABLE PERIOD",
        "In place of --stack, one column to stack. Repeat for each.",
        {**_MANY, "nargs": 3},
    ),
)

typing = _group(
    "Reading the table",
    ("--category", "COL", "Treat a column of numeric codes as categories. May be repeated.", _MANY),
    ("--number", "COL", "Read a column as numbers, with its text missing. May be repeated.", _MANY),
    ("--amount", "COL", "Read $1.7 as 1.7, 12% as 12 and (3.2) as -3.2. May be repeated.", _MANY),
    ("--date", "COL", "Read Excel's day numbers, such as 43831, as dates. May be repeated.", _MANY),
)

areas = _group(
    "Areas",
    (
        "--map --edges",
        "FILE",
        "A shapefile, zip, GeoPackage, GeoJSON, GeoParquet or .bnd file; or the neighbours "
        "alone, as a table of pairs or a .gal, .gwt, .swm, .gra or .graph file.",
        {},
    ),
    ("--id", "COL", "The column that names each area, in the table and the map.", {}),
    ("--map-id", "COL", "The map's name for that column, if it differs.", {}),
    ("--layer", "NAME", "The map, when the file holds several.", {}),
    ("--map-encoding", "NAME", "For a map whose text is not Unicode, cp1252 or GBK.", {}),
    (
        "--match",
        "TABLE_ID MAP_ID",
        "An id that the map spells another way. May be repeated.",
        {**_MANY, "nargs": 2},
    ),
    ("--leave-out", "ID", "Leave out the rows with this id. May be repeated.", _MANY),
    (
        "--neighbours --neighbors",
        "RULE",
        "queen (default), rook, knn, distance, inverse_distance, or a file.",
        {},
    ),
    (
        "--neighbours-by --neighbors-by",
        "",
        "Whether that file's numbers are ids, or positions among the map's rows.",
        {"type": click.Choice(["id", "position"])},
    ),
    ("--k", "N", "How many nearest neighbours, for knn.", _COUNT),
    (
        "--distance",
        "D",
        "The reach of a distance rule: in km for degrees, else in the map's unit.",
        {"type": float},
    ),
    (
        "--islands",
        "",
        "With a table of pairs: take the areas from TABLE, so that those in no pair are islands.",
        {},
    ),
)

points = _group(
    "Points",
    ("--coords", "X Y", "The two coordinate columns. Longitude and latitude are projected.", _PAIR),
    ("--crs", "CRS", "The system of the points, or of a map that states none, as in EPSG:4326.", {}),
    (
        "--cutoff",
        "D",
        "Points closer than this share a mesh vertex. Chosen for you by default.",
        {"type": float},
    ),
    ("--mesh", "VERTICES TRIANGLES", "Two tables that give a ready mesh.", _PAIR),
)

time = _group(
    "Time",
    ("--time", "COL", "The column of periods: numbers, dates, or labels such as 2007-2008.", {}),
    ("--order", "A,B,C", "The periods from first to last, when they are words.", {}),
)

model = _group(
    "Model",
    (
        "--formula",
        "F",
        "Such as 'cases ~ offset(log(pop)) + vary(x + z)'. Give a second for the second part of a "
        "delta or zero-inflated family.",
        {**_MANY, "required": True},
    ),
    (
        "--family",
        "NAME",
        "nbinom2 (start counts here), gaussian (default), binomial, poisson, nbinom1, student, lognormal, "
        "gamma, gengamma, beta, betabinomial, tweedie, zi_poisson, zi_nbinom2, truncated_poisson, "
        "truncated_nbinom1, truncated_nbinom2, delta_gamma, delta_lognormal, delta_gengamma, delta_beta, "
        "delta_truncated_poisson, delta_truncated_nbinom1, delta_truncated_nbinom2, ordinal, multinomial, "
        "weibull or cox.",
        {"default": "gaussian"},
    ),
    ("--link", "NAME", "Another link for the family, such as probit.", {}),
    (
        "--categories",
        "VALUE",
        "Repeat for each value of the response: from the lowest for ordinal, and the reference first for multinomial.",
        _MANY,
    ),
    ("--cases", "COL", "Adds up strata: the table then has the columns observed and expected.", {}),
    ("--population", "COL", "With --cases, the people in each stratum.", {}),
    ("--strata", "COL", "With --cases, a column to standardise over, such as age. May be repeated.", _MANY),
    (
        "--expected-by",
        "COL",
        "With --cases, a column to keep: the id, the time or a covariate. May be repeated.",
        _MANY,
    ),
    ("--trials", "COL", "The number of trials, for binomial counts.", {}),
    ("--weights", "COL", "How many times each row counts in the likelihood.", {}),
    ("--se", "COL", "Each response's known standard error, for gaussian and student.", {}),
    ("--dispersion", "F", "A formula for the log of the family's sd or phi, such as '~ gear'.", {}),
    (
        "--prior",
        "NAME=PRIOR",
        "A fixed effect's prior, as 'depth=normal(0, 1)'; a number holds it. May be repeated.",
        _MANY,
    ),
    (
        "--method",
        "M",
        "bayes (default), ml, reml or mcmc.",
        {"type": click.Choice(["bayes", "ml", "reml", "mcmc"], case_sensitive=False), "default": "bayes"},
    ),
    ("--drop-missing", "", "Leave out rows that lack a covariate, offset, place or period.", {}),
    ("--no-standardize", "", "Use covariates as they are, as the R packages do.", {}),
    ("--no-integrate", "", "Keep bayes at the mode of the hyperparameters.", {}),
    ("--draws", "N", "Draws in each chain, for mcmc (default 1000).", _COUNT),
    ("--chains", "N", "Chains, for mcmc (default 4).", _COUNT),
    ("--seed", "N", "The random seed (default 0).", {"type": int}),
    ("--threads", "N", "Cores to use (default all). Results do not depend on it.", _COUNT),
)
