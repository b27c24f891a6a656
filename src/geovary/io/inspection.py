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
from geovary.read.tables import TableSource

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
        return pd.DataFrame(self.lines, columns=list(DataFinding._fields))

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
    lines = [DataFinding("table", "pass", f"{len(table):,} rows and {table.shape[1]:,} columns.")]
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
            "ids", "fail", f"{ids.name!r} is missing in {rows_of(table, blank)}. Fill it in, or remove them."
        )
    if unknown:
        unused = set(areas.ids[~used].tolist())
        shown = []
        for value in unknown[:_SHOWN]:
            # An area that no row has claimed is the likelier match.
            likely = sorted(areas.suggest(value), key=lambda id: id not in unused)
            shown.append(listing([value]) + (f" (likely match: {listing(likely[:2])})" if likely else ""))
        more = f" and {len(unknown) - _SHOWN:,} more" if len(unknown) > _SHOWN else ""
        yield DataFinding(
            "ids",
            "fail",
            f"{len(unknown):,} of the table's ids {'is' if len(unknown) == 1 else 'are'} not on the map: "
            f"{', '.join(shown)}{more}. The map's ids look like {listing(areas.ids[:3].tolist())}. "
            + (
                "Correct them, or remove their rows."
                if used.any()
                else "None matches: is it the right column?"
            ),
        )
    elif not blank.any():
        yield DataFinding("ids", "pass", f"Every row's {areas.id!r} is on the map, in {used.sum():,} areas.")
    if used.any() and not used.all():
        yield DataFinding(
            "areas without data",
            "note",
            f"{(~used).sum():,} of {areas.size:,}: {listing(areas.ids[~used].tolist(), most=_SHOWN)}. "
            "They are estimated from their neighbours.",
        )


def _map(areas: Areas) -> Iterator[DataFinding]:
    yield DataFinding("map", "pass", f"{areas.describe()}.")
    if len(islands := areas.islands):
        yield DataFinding(
            "islands",
            "note",
            f"No neighbours for {listing(areas.ids[islands].tolist(), most=_SHOWN)}. An island is fitted, but "
            "borrows from no other area; the nearest-neighbour rule (knn) would join it to some.",
        )
    sizes = np.bincount(areas.pieces)
    if (sizes > 1).sum() > 1:
        yield DataFinding(
            "pieces",
            "note",
            f"The map is in {len(sizes):,} pieces, of {listing(sorted(sizes.tolist(), reverse=True))} areas. "
            "Each is smoothed on its own.",
        )
    if note := missing_crs(areas):
        yield DataFinding("CRS", "note", note)


def missing_crs(space: Domain | None) -> str | None:
    if (areas := _areas(space)) is None or areas.geometry is None or areas.crs is not None:
        return None
    return (
        "The map states no CRS (a shapefile keeps it in the .prj file). Its coordinates are taken as "
        f"{'longitude and latitude' if areas.geographic else 'planar'}, and the GeoPackage will have no CRS. "
        "Give one with crs=, or --crs on the command line."
    )


def _points(table: pd.DataFrame, mesh: Domain) -> Iterator[DataFinding]:
    for mistake in mesh.mistakes(table):
        yield DataFinding("coordinates", "fail" if mistake.verdict == "refuse" else "note", mistake.text)
    points = mesh.frame(table).dropna()  # the line on missing values names the other rows
    mesh.project(points)
    places = len(points.drop_duplicates())
    yield DataFinding("points", "pass", f"{places:,} distinct places, all on the mesh: {mesh.describe()}.")


def _periods(table: pd.DataFrame, time: str, areas: Areas | None) -> Iterator[DataFinding]:
    values = table[find_column(table.columns, time)]
    axis = TimeAxis(values, time)
    yield DataFinding("time", "pass", f"{axis.describe()}.")
    if not axis.observed.all():
        gaps = axis.labels[~axis.observed].astype(str)
        finding = f"No data for {listing(gaps, most=_SHOWN)}. Gaps keep their length and are estimated."
        if axis.observed.mean() < 1 / 3:
            finding += (
                " If the periods are meant to be evenly spaced, number them 1, 2, 3 in a column and use that."
            )
        yield DataFinding("gaps in time", "note", finding)
    if areas is not None and areas.has_places(table):
        places = areas.match(areas.column(table))
        counts = np.unique((places * axis.size + axis.locate(values))[places >= 0], return_counts=True)[1]
        lacking = len(np.unique(places[places >= 0])) * int(axis.observed.sum()) - len(counts)
        if lacking:
            yield DataFinding(
                "balance", "note", f"{lacking:,} pair(s) of area and period have no row. They are estimated."
            )
        if repeated := int((counts > 1).sum()):
            yield DataFinding(
                "repeats",
                "note",
                f"{repeated:,} pair(s) of area and period have several rows. Each row counts as an observation, "
                "so remove any that were copied by mistake.",
            )


def _missing(table: pd.DataFrame) -> Iterator[DataFinding]:
    gaps = [
        f"{name!r} in {rows_of(table, mask)}"
        for name, cells in table.items()
        if (mask := cells.isna().to_numpy()).any()
    ]
    if not gaps:
        yield DataFinding("missing values", "pass", "None.")
        return
    more = f"; and {len(gaps) - _SHOWN} more columns" if len(gaps) > _SHOWN else ""
    yield DataFinding(
        "missing values",
        "note",
        f"{'; '.join(gaps[:_SHOWN])}{more}. A missing response is predicted. A missing covariate stops the fit, "
        "unless its rows are dropped (missing='drop', or --drop-missing).",
    )


def _mistyped(table: pd.DataFrame) -> Iterator[DataFinding]:
    for name, cells in table.items():
        if stray := stray_text(cells):
            rows = rows_of(table, cells.astype(str).isin(stray).to_numpy())
            yield DataFinding(
                "text among numbers",
                "note",
                f"{name!r} looks numeric but holds {listing(stray)}, in {rows}. "
                "Correct those cells before using it, read them as amounts such as $1.7 and (3.2) (--amount), "
                "or read it as numbers with them missing (--number).",
            )


def _coded(table: pd.DataFrame) -> Iterator[DataFinding]:
    if findings := [code.finding for code in missing_value_codes(table)]:
        more = f" And {len(findings) - _SHOWN:,} more." if len(findings) > _SHOWN else ""
        yield DataFinding("missing-value codes", "note", f"{' '.join(findings[:_SHOWN])}{more} {ADVICE}")
