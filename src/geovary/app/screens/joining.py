"""The Check screen and the one after it: from the files to the table and the space that will be fitted.

Whatever cannot be worked out yet raises a GeovaryError that says which control is wanting.
"""

import csv
import io
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from geovary.api.analysis_spec import AnalysisSpec
from geovary.app.choices import Control, listed
from geovary.app.screens import guesses
from geovary.app.screens.matching import Matching, Unmatched
from geovary.app.screens.memo import Memo
from geovary.app.screens.sources import Sources, table_of
from geovary.app.screens.stacking import Stacking
from geovary.app.screens.standardising import Standardising
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError, listing
from geovary.io.inspection import DataFinding, check_data
from geovary.plots.cartography.map_layouts import unit_of
from geovary.read.columns import without_geometry
from geovary.translation import sentences, tr, tr_plural

_RULES = {
    "queen": tr("Areas that touch (queen)"),
    "rook": tr("Areas that share a border (rook)"),
    "knn": tr("The nearest areas"),
    "distance": tr("Areas within a distance"),
    "inverse_distance": tr("Within a distance, nearer ones counting more"),
}
# The fields of an `AnalysisSpec` that change a column's type, each with the kinds of NumPy type that it changes.
_RETYPED = {"category": "iuf", "date": "iuf", "number": "O", "amount": "O"}

_guesses, _spaces, _findings = Memo(2), Memo(3), Memo(4)


def columns_of(table: pd.DataFrame) -> list[str]:
    return [str(name) for name in without_geometry(table.head(0)).columns]


class Joining:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.on_areas = sources, sources.on_areas
        self.choices = choices = sources.choices
        self.drop_missing = choices.tick("drop missing")
        self.neighbours = choices.select("neighbours", _RULES)
        self.nearest = choices.select("nearest", listed(range(1, 21), None), "6")
        # These are true of one file's coordinates, and must not pass unseen to another's.
        placed = (sources.map if self.on_areas else sources.table).used
        self.distance, self.cutoff, self.crs = (
            choices.text((name, placed.name if placed else "")) for name in ("distance", "cutoff", "crs")
        )
        self.own_points, self.stratified = choices.tick("own points", True), choices.tick("stratified")

    # Where each row is

    @property
    def _raw(self) -> pd.DataFrame:
        return self.sources.require_table().read()

    @cached_property
    def _likely_ids(self) -> tuple[str, str]:
        table, shapes = self.sources.require_table(), self.sources.map.used
        if shapes is None:
            return "", ""
        key = table.analysis, *shapes.options.values()
        return _guesses(key, lambda: guesses.likely_ids(table.read(), shapes.read()))

    @cached_property
    def id(self) -> Control:
        return self.choices.select("id", listed(columns_of(self._raw)), self._likely_ids[0])

    @cached_property
    def map_id(self) -> Control:
        names = columns_of(self.sources.require_map().read())
        paired = self._likely_ids[1] if self.id.value == self._likely_ids[0] else ""
        return self.choices.select("map id", listed(names), paired or guesses.named(names, [self.id.value]))

    @cached_property
    def axes(self) -> list[Control]:
        names = columns_of(self._raw)
        pairs = zip(("east", "north"), guesses.likely_coordinates(names), strict=True)
        return [self.choices.select(axis, listed(names), guess) for axis, guess in pairs]

    @property
    def uses_own_points(self) -> bool:
        return self.sources.has_own_points and self.own_points.ticked

    @property
    def _coords(self) -> tuple[str, ...]:
        if self.uses_own_points:
            # A mesh takes a file's points for coordinates whose names are not among its columns.
            names = ("lon", "lat") if self._raw.crs and self._raw.crs.is_geographic else ("east", "north")
            return tuple(_unused(name, self._raw) for name in names)
        if not all(axis.value for axis in self.axes):
            raise GeovaryError(tr("Choose the two coordinate columns on the Check screen."))
        return tuple(axis.value for axis in self.axes)

    # The shape and the types of the table

    @cached_property
    def stacking(self) -> Stacking:
        return Stacking([name for name in columns_of(self._raw) if name != self.id.value], self.choices)

    @cached_property
    def _stacked(self) -> AnalysisSpec:
        analysis = self.sources.require_table().analysis
        if not self.on_areas:
            return analysis
        analysis = replace(analysis, id=self.id.value or None)
        if not self.stacking.chosen:
            return analysis
        if analysis.id is None:
            raise GeovaryError(tr("Choose “Area id in the table” on the Check screen."))
        return replace(analysis, stack_column=self.stacking.chosen, time=_unused("period", self._raw))

    @cached_property
    def time(self) -> Control:
        if made := self._stacked.time:
            return self.choices.select("stacked time", listed([made], None))
        names = columns_of(self._raw)
        options = listed(names, tr("None: a single period"))
        return self.choices.select("time", options, guesses.named(names, guesses.TIME_NAMES))

    @cached_property
    def order(self) -> Control:
        """Stacked periods that are words start in the order of their columns."""
        guess = ""
        if self._stacked.time:
            periods = table_of(self._stacked)[self.time.value]
            try:
                TimeAxis(periods, self.time.value)
            except GeovaryError:
                guess = _in_a_line(dict.fromkeys(period for *_, period in self.stacking.chosen))
        return self.choices.text(("order", self.time.value), guess)

    def retypings(self, kind: str) -> dict[str, Control]:
        """A tick for each column that could be read as that kind, which is among _RETYPED."""
        table = without_geometry(table_of(self._stacked))
        return {
            str(name): self.choices.tick((kind, str(name)))
            for name, cells in table.items()
            if name != self._stacked.id and cells.dtype.kind in _RETYPED[kind]
        }

    @cached_property
    def _typed(self) -> AnalysisSpec:
        types: dict[str, Any] = {
            kind: tuple(name for name, control in self.retypings(kind).items() if control.ticked)
            for kind in _RETYPED
        }
        order = _in_a_line(self.order.items) if self.time.value and self.order.value else None
        # With nothing to change, this equals an analysis whose table has been read already.
        time = self.time.value if order else self._stacked.time
        return replace(self._stacked, **types, order=order, time=time)

    # The join

    @cached_property
    def _map_options(self) -> dict[str, Any]:
        options, id, map_id = self.sources.require_map().options, self.id.value, self.map_id.value
        if not (id and map_id):
            raise GeovaryError(tr("Choose the area id in the table and in the map, on the Check screen."))
        return {
            **options,
            "id": id,
            "map_id": None if map_id == id else map_id,
            "crs": self.crs.value or None,
        }

    def _areas(self, **rule: Any) -> Any:
        """The map's areas. They do not depend on the table, so a change to it does not build them again."""
        analysis = AnalysisSpec("", **self._map_options, **rule)
        return _spaces(analysis, lambda: analysis.space(table_of(self._stacked)))

    @cached_property
    def _rule(self) -> dict[str, Any]:
        rule = self.neighbours.value
        return {
            "neighbours": None if rule == "queen" else rule,
            "k": int(self.nearest.value) if rule == "knn" else None,
            "distance": self.distance.number(tr("Distance")) if rule.endswith("distance") else None,
        }

    @cached_property
    def matching(self) -> Matching:
        areas, shapes = self._areas(**self._rule), self.sources.require_map().read()
        return _findings(
            (self._stacked, *self._map_options.values()),
            lambda: Matching.of(table_of(self._stacked), self.id.value, shapes, self.map_id.value, areas),
        )

    @cached_property
    def unmatched(self) -> list[Unmatched]:
        return self.matching.unmatched(self.choices, (self.id.value, self.map_id.value))

    @property
    def joins_counters(self) -> bool:
        return guesses.is_counter(self.sources.require_map().read()[self.map_id.value])

    @cached_property
    def confirmed(self) -> Control:
        """The tick that confirms the matching of ids, which holds only for these columns of these files."""
        files = self.sources.require_table(), self.sources.require_map()
        parts = [part for file in files for part in (file.path.parent.name, file.part.value)]
        return self.choices.tick(("confirmed", *parts, self.id.value, self.map_id.value))

    # What will be fitted

    @cached_property
    def _matched(self) -> AnalysisSpec:
        if not self.on_areas:
            return self._typed
        left_out = tuple(one.id for one in self.unmatched if one.left_out.ticked)
        match = tuple(
            (one.id, one.area.value) for one in self.unmatched if one.known and not one.left_out.ticked
        )
        return replace(self._typed, match=match, leave_out=left_out)

    @cached_property
    def standardising(self) -> Standardising | None:
        if not (self.on_areas and self.stratified.ticked):
            return None
        keys = [name for name in (self.id.value, self.time.value) if name]
        return Standardising(without_geometry(table_of(self._matched)), keys, self.choices)

    @cached_property
    def _rows(self) -> AnalysisSpec:
        return (
            self._matched
            if self.standardising is None
            else replace(self._matched, **self.standardising.options)
        )

    @cached_property
    def analysis(self) -> AnalysisSpec:
        if self.on_areas:
            space = {**self._map_options, **self._rule}
        else:
            cutoff = self.cutoff.number(tr("Shortest edge of the mesh"))
            space = {"coords": self._coords, "cutoff": cutoff, "crs": self.crs.value or None}
        return replace(
            self._rows, **space, time=self.time.value or None, drop_missing=self.drop_missing.ticked
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table to fit, less the rows that lack a place or a period if the user leaves those out."""
        table, analysis = table_of(self._rows), self.analysis
        if not analysis.drop_missing:
            return table
        return table.dropna(
            subset=[k for k in (analysis.id, *analysis.coords, analysis.time) if k in table.columns]
        )

    @cached_property
    def space(self) -> Any:
        if self.on_areas:
            return self._areas(**self._rule)
        analysis = replace(self.analysis, time=None)
        return _spaces(analysis, lambda: analysis.space(table_of(self._matched)))

    @property
    def mesh_unit(self) -> str:
        try:
            return unit_of(self.space)
        except GeovaryError:
            return tr("km for longitude and latitude")

    # Whether it is ready

    @cached_property
    def single_period(self) -> Control:
        return self.choices.tick(("single period", self.sources.require_table().name))

    @cached_property
    def sign_of_periods(self) -> str:
        """What suggests that a table with no time column has several periods, or ""."""
        if self.time.value or not self.on_areas:
            return ""
        ids = self.table[self.id.value].dropna()
        if ids.duplicated().any():
            return tr(
                "{count:,} areas have several rows, and no time column is chosen. Choose it under “Time” on the Check "
                "screen, or tick “The rows are all of one period”.",
                count=ids[ids.duplicated()].nunique(),
            )
        if self.stacking.proposed:
            return tr(
                "The columns {proposed} look like one for each period. Tick “The table has a column "
                "for each period” on the Check screen, or tick “The rows are all of one period”.",
                proposed=listing(self.stacking.proposed),
            )
        return ""

    @cached_property
    def lines(self) -> list[DataFinding]:
        """The findings on the data, problems first."""
        analysis, table, space = self.analysis, self.table, self.space
        found = list(_findings(analysis, lambda: check_data(table, space, time=analysis.time)).lines)
        own = []
        if self.on_areas and (open_ := sum(not one.settled for one in self.unmatched)):
            found = [line for line in found if (line.check, line.verdict) != ("ids", "fail")]
            count = tr_plural(
                "{n:,} of the table's ids is not on the map.",
                "{n:,} of the table's ids are not on the map.",
                open_,
            )
            own.append(
                DataFinding(
                    "ids", "fail", sentences(count, tr("Match each, or leave it out, on the Check screen."))
                )
            )
        elif self.on_areas and not self.confirmed.ticked:
            own.append(
                DataFinding(
                    "join", "fail", tr("Look over the joined areas on the Check screen, and confirm them.")
                )
            )
        if self.sign_of_periods and not self.single_period.ticked:
            own.append(DataFinding("time", "fail", self.sign_of_periods))
        return own + found

    @property
    def problems(self) -> list[str]:
        return [line.finding for line in self.lines if line.verdict == "fail"]


def _in_a_line(names: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


def _unused(name: str, table: pd.DataFrame) -> str:
    """The name, lengthened until no column of the table has it in any letter case."""
    while guesses.named(columns_of(table), [name]):
        name += "2"
    return name
