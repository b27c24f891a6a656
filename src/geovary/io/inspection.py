"""What would get in the way of a fit, found without fitting."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from geovary.assess.checks.missing_codes import ADVICE, missing_value_codes
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import Domain, require
from geovary.domains.rows import read_rows, reading_notes, rows_of
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError, listing
from geovary.read.columns import find_column, match_column
from geovary.read.parsing.amounts import stray_text
from geovary.read.parsing.bounds import holds_bounds
from geovary.read.tables import TableSource
from geovary.translation import all_translated, clauses, commas, sentences, tr, tr_plural

_SHOWN = 10


class DataFinding(NamedTuple):
    """verdict: "fail" stops any fit, "note" is something to know, "pass" is in order."""

    check: str
    verdict: str
    finding: str


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `check_data` found. It prints as one line for each finding."""

    lines: tuple[DataFinding, ...]

    @property
    def ok(self) -> bool:
        """True if nothing was found that would stop a fit."""
        return all(line.verdict != "fail" for line in self.lines)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each finding, with the columns check, verdict and finding."""
        return pd.DataFrame(all_translated(self.lines), columns=list(DataFinding._fields))

    def __repr__(self) -> str:
        return "\n".join(
            textwrap.fill(
                f"{line.verdict.upper():<5} {line.check}: {line.finding}",
                100,
                subsequent_indent=" " * 6,
                break_long_words=False,
                break_on_hyphens=False,
            )
            for line in self.lines
        )


def check_data(data: TableSource, space: Domain | None = None, *, time: str | None = None) -> Inspection:
    """Finds what would get in the way of a fit, without fitting.

    Args:
        data: The table, or its file.
        space: The `Areas` or the `Mesh` that its rows should lie on.
        time: Its column of periods.

    Returns:
        The findings on ids, coordinates, periods, and missing or mistyped values, with failures first. Print them,
        or read `.ok` and `.table`.

    Example:
        >>> homicides, counties = gv.demo_data()
        >>> print(gv.check_data(homicides, gv.Areas(counties, id="FIPS"), time="year"))
    """
    table = read_rows(data, space)
    keys = () if space is None else space.columns
    lines = [
        DataFinding(
            "table", "pass", tr("{count:,} rows and {size:,} columns.", count=len(table), size=table.shape[1])
        )
    ]
    lines += [DataFinding("reading", "note", note) for note in reading_notes(table, space)]
    checks = {}
    if areas := _areas(space):
        checks = {"ids": _ids(table, areas), "map": _map(areas)}
    elif space is not None:
        checks = {"points": _points(table, space)}
    if time is not None:
        checks["time"] = _periods(table, time, areas)
    for name, check in checks.items():
        try:
            lines += check
        except GeovaryError as error:
            lines.append(DataFinding(name, "fail", str(error)))
    found = [match_column(table.columns, key) for key in (*keys, time or "")]
    values = table.drop(columns=[key for key in found if key is not None])
    lines += [*_missing(table), *_mistyped(values), *_coded(values)]
    return Inspection(tuple(sorted(lines, key=lambda line: line.verdict != "fail")))


def _areas(space: Domain | None) -> Areas | None:
    return require(space, Areas, "A check of ids") if space is not None and space.discrete else None


def _ids(table: pd.DataFrame, areas: Areas) -> Iterator[DataFinding]:
    ids = areas.column(table)
    positions = areas.match(ids)
    blank = ids.isna().to_numpy()
    unknown = ids[(positions < 0) & ~blank].drop_duplicates().tolist()
    used = np.bincount(positions[positions >= 0], minlength=areas.size) > 0
    if blank.any():
        yield DataFinding(
            "ids",
            "fail",
            tr(
                "{name!r} is missing in {rows}. Fill it in, or remove them.",
                name=ids.name,
                rows=rows_of(table, blank),
            ),
        )
    if unknown:
        unused = set(areas.ids[~used].tolist())
        shown = []
        for value in unknown[:_SHOWN]:
            # An area that no row has claimed is the likelier match.
            likely = sorted(areas.suggest(value), key=lambda id: id not in unused)
            text = listing([value])
            shown.append(
                tr("{id} (likely match: {likely})", id=text, likely=listing(likely[:2])) if likely else text
            )
        ids = commas(shown)
        if len(unknown) > _SHOWN:
            ids = tr("{shown} and {more:,} more", shown=ids, more=len(unknown) - _SHOWN)
        finding = sentences(
            tr_plural(
                "{n:,} of the table's ids is not on the map: {ids}.",
                "{n:,} of the table's ids are not on the map: {ids}.",
                len(unknown),
                ids=ids,
            ),
            tr("The map's ids look like {ids}.", ids=listing(areas.ids[:3].tolist())),
            tr("Correct them, or remove their rows.")
            if used.any()
            else tr("None matches: is it the right column?"),
        )
        yield DataFinding("ids", "fail", finding)
    elif not blank.any():
        yield DataFinding(
            "ids",
            "pass",
            tr("Every row's {id!r} is on the map, in {count:,} areas.", id=areas.id, count=used.sum()),
        )
    if used.any() and not used.all():
        yield DataFinding(
            "areas without data",
            "note",
            tr(
                "{count:,} of {size:,}: {ids}. They are estimated from their neighbours.",
                count=(~used).sum(),
                size=areas.size,
                ids=listing(areas.ids[~used].tolist(), most=_SHOWN),
            ),
        )


def _map(areas: Areas) -> Iterator[DataFinding]:
    yield DataFinding("map", "pass", tr("{description}.", description=areas.describe()))
    if len(islands := areas.islands):
        yield DataFinding(
            "islands",
            "note",
            tr(
                "No neighbours for {ids}. An island is fitted, but borrows from no other area; the "
                "nearest-neighbour rule (knn) would join it to some.",
                ids=listing(areas.ids[islands].tolist(), most=_SHOWN),
            ),
        )
    sizes = np.bincount(areas.pieces)
    if (sizes > 1).sum() > 1:
        yield DataFinding(
            "pieces",
            "note",
            tr(
                "The map is in {count:,} pieces, of {sizes} areas. Each is smoothed on its own.",
                count=len(sizes),
                sizes=listing(sorted(sizes.tolist(), reverse=True)),
            ),
        )
    if note := missing_crs(areas):
        yield DataFinding("CRS", "note", note)


def missing_crs(space: Domain | None) -> str | None:
    if (areas := _areas(space)) is None or areas.geometry is None or areas.crs is not None:
        return None
    return sentences(
        tr("The map states no CRS (a shapefile keeps it in the .prj file)."),
        tr("Its coordinates are taken as longitude and latitude, and the GeoPackage will have no CRS.")
        if areas.geographic
        else tr("Its coordinates are taken as planar, and the GeoPackage will have no CRS."),
        tr("Give one with crs=, or --crs on the command line."),
    )


def _points(table: pd.DataFrame, mesh: Domain) -> Iterator[DataFinding]:
    for mistake in mesh.mistakes(table):
        yield DataFinding("coordinates", "fail" if mistake.verdict == "refuse" else "note", mistake.text)
    points = mesh.frame(table).dropna()  # the line on missing values names the other rows
    mesh.project(points)
    places = len(points.drop_duplicates())
    yield DataFinding(
        "points",
        "pass",
        tr(
            "{places:,} distinct places, all on the mesh: {description}.",
            places=places,
            description=mesh.describe(),
        ),
    )


def _periods(table: pd.DataFrame, time: str, areas: Areas | None) -> Iterator[DataFinding]:
    values = table[find_column(table.columns, time)]
    axis = TimeAxis(values, time)
    yield DataFinding("time", "pass", tr("{description}.", description=axis.describe()))
    if not axis.observed.all():
        gaps = axis.labels[~axis.observed].astype(str)
        finding = tr(
            "No data for {gaps}. Gaps keep their length and are estimated.", gaps=listing(gaps, most=_SHOWN)
        )
        if axis.observed.mean() < 1 / 3:
            finding = sentences(
                finding,
                tr(
                    "If the periods are meant to be evenly spaced, number them 1, 2, 3 in a column and "
                    "use that."
                ),
            )
        yield DataFinding("gaps in time", "note", finding)
    if areas is not None and areas.has_places(table):
        places = areas.match(areas.column(table))
        counts = np.unique((places * axis.size + axis.locate(values))[places >= 0], return_counts=True)[1]
        lacking = len(np.unique(places[places >= 0])) * int(axis.observed.sum()) - len(counts)
        if lacking:
            yield DataFinding(
                "balance",
                "note",
                tr(
                    "{lacking:,} pair(s) of area and period have no row. They are estimated.", lacking=lacking
                ),
            )
        if repeated := int((counts > 1).sum()):
            yield DataFinding(
                "repeats",
                "note",
                tr(
                    "{repeated:,} pair(s) of area and period have several rows. Each row counts as an "
                    "observation, so remove any that were copied by mistake.",
                    repeated=repeated,
                ),
            )


def _missing(table: pd.DataFrame) -> Iterator[DataFinding]:
    gaps = [
        tr("{name!r} in {rows}", name=name, rows=rows_of(table, mask))
        for name, cells in table.items()
        if (mask := cells.isna().to_numpy()).any()
    ]
    if not gaps:
        yield DataFinding("missing values", "pass", tr("None."))
        return
    more = tr("and {count} more columns", count=len(gaps) - _SHOWN) if len(gaps) > _SHOWN else ""
    yield DataFinding(
        "missing values",
        "note",
        tr(
            "{clauses}. A missing response is predicted. A missing covariate stops the fit, unless its "
            "rows are dropped (missing='drop', or --drop-missing).",
            clauses=clauses([*gaps[:_SHOWN], more]),
        ),
    )


def _mistyped(table: pd.DataFrame) -> Iterator[DataFinding]:
    for name, cells in table.items():
        if stray := stray_text(cells):
            rows = rows_of(table, cells.astype(str).isin(stray).to_numpy())
            if holds_bounds(cells):
                finding = tr(
                    "{name!r} looks numeric but holds {stray}, in {rows}. As a response, those rows are censored: "
                    "leave them as they are. A covariate needs a number in each.",
                    name=name,
                    stray=listing(stray),
                    rows=rows,
                )
                yield DataFinding("text among numbers", "note", finding)
                continue
            yield DataFinding(
                "text among numbers",
                "note",
                tr(
                    "{name!r} looks numeric but holds {stray}, in {rows}. Correct those cells before "
                    "using it, read them as amounts such as $1.7 and (3.2) (--amount), or read it as "
                    "numbers with them missing (--number).",
                    name=name,
                    stray=listing(stray),
                    rows=rows,
                ),
            )


def _coded(table: pd.DataFrame) -> Iterator[DataFinding]:
    if findings := [code.finding for code in missing_value_codes(table)]:
        more = tr("And {value:,} more.", value=len(findings) - _SHOWN) if len(findings) > _SHOWN else ""
        yield DataFinding("missing-value codes", "note", sentences(*findings[:_SHOWN], more, ADVICE))
