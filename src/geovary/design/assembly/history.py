"""Each place's earlier values, from which lag() and lags() read.

A lag is a column of the model's table, named as in "lag(x, 2)". So any rows of that table are complete by
themselves, as the folds of a validation must be.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from geovary import limits
from geovary.arrays import Array
from geovary.design.specification.model_formula import Formula
from geovary.domains.domain import Domain
from geovary.domains.rows import rows_of
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError
from geovary.formula.encoding.frame import Schema
from geovary.formula.evaluation.expressions import Evaluator, Memory, sources_of
from geovary.formula.evaluation.values import is_missing
from geovary.formula.parsing.lag_calls import Lag, is_lagged, read_lag
from geovary.translation import tr

# A cell is one period of one series, numbered as series * _STRIDE + period.
_STRIDE = 4 * limits.MAX_PERIODS


@dataclass(frozen=True, eq=False)
class History:
    """The lags that a model reads, and the fitted rows that can supply them to a new table.

    axis: None if there is no time column, so that the lags must come as columns of any table.
    fitted: the model's table. left_out: the rows of the data that are not in it, in the columns that lags read.
    """

    lags: tuple[Lag, ...] = ()
    space: Domain | None = None
    axis: TimeAxis | None = None
    fitted: pd.DataFrame | None = None
    left_out: pd.DataFrame | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that lags are taken from, or within."""
        names = (name for lag in self.lags for name in (lag.column, lag.within) if name is not None)
        return [] if self.axis is None else list(dict.fromkeys(names))

    def shortest(self, columns: Iterable[str]) -> int | None:
        """The fewest periods by which any of these columns is lagged; None if none is."""
        return min((lag.periods for lag in self.lags if lag.column in set(columns)), default=None)

    def lagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with a column for each lag, which is missing where nothing gives the value.

        The table's own earlier rows come first, then a column of that name, and then the fitted rows.
        """
        reader, columns = Evaluator(table, Memory()), {}
        earlier = [rows for rows in (self.fitted, self.left_out) if rows is not None]
        for (column, within), lags in _by_series(self.lags).items():
            own, *others = _Series.of([table, *earlier], self, column, within)
            known = _first_of([series.everything(lags) for series in others]) if others else None
            for lag in lags:
                found = [own.values().reindex(own.cells - lag.periods)]
                if reader.has(lag.name):
                    found.append(reader.column(lag.name))
                else:
                    own.refuse_differing(lag)
                found += [] if known is None else [known.reindex(own.cells - lag.periods)]
                columns[lag.name] = _first_of([one.reset_index(drop=True) for one in found], False).array
        return table.assign(**columns) if columns else table


class _Series:
    """One column of one table, by cell. `cells` has that of each row, or NaN if its place or period is unknown."""

    def __init__(self, reader: Evaluator, column: str, cells: Array, periods: Array) -> None:
        self.reader, self.column, self.cells, self.periods = reader, column, cells, periods
        self._values, self._differing = pd.Series(dtype=float), np.empty(0)
        if reader.has(column):
            values = self._by_cell(column, 0)
            values = values[
                ~pd.DataFrame({"cell": values.index, "value": values.array}).duplicated().to_numpy()
            ]
            repeated = values.index.duplicated(keep=False)
            self._values, self._differing = values[~repeated], values.index[repeated].to_numpy()

    @classmethod
    def of(
        cls, tables: Sequence[pd.DataFrame], history: History, column: str, within: str | None
    ) -> list["_Series"]:
        """The column in each of these tables, with cells that are numbered alike in all."""
        readers = [Evaluator(table, Memory()) for table in tables]
        space, axis = history.space, history.axis
        named = [name for name in (axis and axis.column, within) if name]
        keys, located = [], []
        for reader in readers:
            placed = space is None or space.has_places(reader.table)
            if axis is None or not (placed and all(map(reader.has, named))):
                located.append(np.zeros(reader.size, bool))
                continue
            table = reader.table if space is None else space.with_columns(reader.table)
            own = Evaluator(table, Memory())
            places = () if space is None else space.columns
            located.append(~np.any([is_missing(own.column(name)) for name in (*places, *named)], axis=0))
            rows = table[located[-1]]
            key = pd.DataFrame(index=rows.index) if space is None else space.frame(rows)
            key = key.set_axis(range(key.shape[1]), axis=1).assign(series=0)
            key = key.assign(series=own.column(within)[located[-1]].astype(object).array) if within else key
            keys.append(key)
            axis = axis.extended(own.column(axis.column)[located[-1]])[0]
        numbers = np.empty(0)
        if keys:
            every = pd.concat(keys, ignore_index=True)
            numbers = every.groupby(list(every.columns), sort=False, observed=True).ngroup().to_numpy()
        found, start = [], 0
        for reader, rows in zip(readers, located, strict=True):
            periods, series = np.full((2, reader.size), np.nan)
            if axis is not None and rows.any():
                periods[rows] = axis.positions(reader.column(axis.column)[rows])
                series[rows], start = numbers[start : start + rows.sum()], start + rows.sum()
            found.append(cls(reader, column, series * _STRIDE + periods, periods))
        return found

    def _by_cell(self, name: str, periods: int) -> pd.Series:
        column = self.reader.column(name)
        known = ~(is_missing(column) | np.isnan(self.cells))
        return pd.Series(column.array[known], self.cells[known] - periods)

    def values(self) -> pd.Series:
        """Its value in each cell whose rows agree on one."""
        return self._values

    def everything(self, lags: Sequence[Lag]) -> pd.Series:
        """Those values, and the earlier ones that the table's columns of lags hold."""
        given = [self._by_cell(lag.name, lag.periods) for lag in lags if lag.name in self.reader.names]
        return _first_of([self._values, *given])

    def refuse_differing(self, lag: Lag) -> None:
        if np.isin(self.cells - lag.periods, self._differing).any():
            raise GeovaryError(
                tr(
                    "{column!r} differs between rows of one place and period, as in {rows}, so {lag} has no one "
                    "value. If a column such as an age group tells the series apart, name it in the lag, with "
                    "within=. If not, give those rows one value.",
                    column=self.column,
                    rows=rows_of(self.reader.table, self.cells == self._differing[0]),
                    lag=lag.name,
                )
            )


def _by_series(lags: Iterable[Lag]) -> dict[tuple[str, str | None], list[Lag]]:
    found: dict[tuple[str, str | None], list[Lag]] = {}
    for lag in lags:
        found.setdefault((lag.column, lag.within), []).append(lag)
    return found


def _first_of(columns: Sequence[pd.Series], by_cell: bool = True) -> pd.Series:
    """At each label, the first value that is not missing."""
    present = [known for column in columns if len(known := column.dropna())]
    if not present:
        return columns[0]
    values = pd.concat(present)
    values = values[~values.index.duplicated()]
    return values if by_cell else values.reindex(columns[0].index)


class LaggedData(NamedTuple):
    """The rows of the data that a model with lags can use, with a column for each lag.

    table: those rows. rows: their positions in `data`. notes: on the rows that were left out.
    """

    data: pd.DataFrame
    table: pd.DataFrame
    rows: Array
    history: History
    notes: list[str]

    def frozen(
        self, table: pd.DataFrame, kept: Array, schema: Schema
    ) -> tuple[pd.DataFrame, History, Schema]:
        """The model's table, history and schema, given the table that it made of the rows `kept` of ours.

        The table gains the columns that lags come from. The periods have the step of the whole data, as the lags do.
        """
        history, axis, reader = self.history, self.history.axis, Evaluator(self.data, Memory())
        if axis is None:
            return table, history, schema
        time, rows = axis.column, self.rows[kept]
        names = dict.fromkeys([*schema.place_columns, time, *history.columns])
        sources = pd.DataFrame({name: reader.column(name).array for name in names})
        table = table.assign(**{name: sources[name].array[rows] for name in names if name not in table})
        history = replace(history, fitted=table, left_out=sources.drop(index=rows).reset_index(drop=True))
        return table, history, replace(schema, axis=schema.axis or axis.restricted(table[time]))


def lagged_data(
    data: pd.DataFrame,
    formulas: Sequence[Formula],
    schema: Schema,
    time: str | None,
    needed: Sequence[str],
    missing: str,
    earlier: History | None = None,
) -> LaggedData:
    """Adds the formulas' lags to the data, and sets aside the rows that only supply history.

    Args:
        needed: the columns that a row of the model's table must have.
        earlier: that of the model of which this one is a variant.
    """
    lags, reader = _lags_of(formulas, time, data), Evaluator(data, Memory())
    if not lags:
        return LaggedData(data, data, np.arange(len(data)), History(), [])
    axis = schema.axis
    if axis is None and time is not None:
        # Some rows of another model's table may lie further apart than the periods that its lags count.
        axis = earlier.axis if earlier and any(lag.name in reader.names for lag in lags) else None
        periods = reader.column(time).dropna()
        axis = axis.extended(periods)[0] if axis and axis.column == time else TimeAxis(periods, time)
    history, columns, leading = History(lags, schema.space, axis), {}, np.zeros(len(data), bool)
    for (column, within), some in _by_series(lags).items():
        (series,) = _Series.of([data], history, column, within)
        known = series.everything(some)
        first = series.periods[np.isin(series.cells, series.values().index)].min(initial=np.inf)
        for lag in some:
            if lag.name in reader.names:
                values = reader.column(lag.name)
                _require_same(lag, values, series.values().reindex(series.cells - lag.periods), data)
            else:
                series.refuse_differing(lag)
                values = columns[lag.name] = known.reindex(series.cells - lag.periods)
            leading |= is_missing(values) & (series.periods - lag.periods < first)
    table = data.assign(**{name: values.array for name, values in columns.items()})
    rows, notes = _usable(table, formulas, lags, leading, needed, missing)
    return LaggedData(data, table.iloc[rows], rows, history, notes)


def _require_same(lag: Lag, given: pd.Series, found: pd.Series, data: pd.DataFrame) -> None:
    """Refuses a column that is named for a lag and contradicts the earlier rows, as after a change of unit."""
    differ = ~(is_missing(given) | is_missing(found))
    differ[differ] = given.to_numpy(object)[differ] != found.to_numpy(object)[differ]
    if differ.any():
        raise GeovaryError(
            tr(
                "The table has a column named {name!r}, which differs from the earlier values of {column!r} in "
                "{rows}. Drop that column to have the lag worked out, or write its name in `backticks` to use it "
                "as it is.",
                name=lag.name,
                column=lag.column,
                rows=rows_of(data, differ),
            )
        )


def _lags_of(formulas: Sequence[Formula], time: str | None, data: pd.DataFrame) -> tuple[Lag, ...]:
    response = formulas[0].response
    found: dict[Lag, None] = {}
    assert response is not None
    if inside := next(filter(is_lagged, response.walk()), None):
        raise inside.error("A lag cannot stand in the response. Compute that as a column of the table.")
    for node in (part for formula in formulas for whole in formula.nodes() for part in whole.walk()):
        if is_lagged(node):
            call = read_lag(node)
            if not call.periods[0] and set(sources_of(response)) <= set(call.columns):
                raise node.error(
                    f"Lag 0 of {call.subject} is the response itself. Start one period earlier, as in "
                    f"lags({call.subject}, {max(call.periods[-1], 2)}, first=1)."
                )
            lags = [lag for lag in call.lags if lag.periods]
            if time is None and any(lag.name not in data.columns for lag in lags):
                raise node.error(f"{node.value}() needs a time column. Name it, as in time='month'.")
            found |= dict.fromkeys(lags)
    return tuple(found)


def _usable(
    table: pd.DataFrame,
    formulas: Sequence[Formula],
    lags: Sequence[Lag],
    leading: Array,
    needed: Sequence[str],
    missing: str,
) -> tuple[Array, list[str]]:
    """The positions of the rows that are more than history, and notes on the others.

    Args:
        leading: marks the rows whose lags reach back before the first period that has any value of their column.
    """
    reader, response = Evaluator(table, Memory()), formulas[0].response
    assert response is not None

    def blank(names: Iterable[str], combine: np.ufunc = np.logical_or) -> Array:
        return reduce(combine, (is_missing(reader.column(name)) for name in dict.fromkeys(names)))

    answered, lagged = ~blank(sources_of(response), np.logical_and), [lag.name for lag in lags]
    incomplete, unplaced = blank(needed), np.zeros(len(table), bool)
    if others := [name for name in needed if name not in lagged]:
        unplaced = blank(others)
    early, gaps = answered & leading, answered & ~leading & blank(lagged) & ~unplaced
    if not (answered & ~leading & ~blank(lagged)).any() and answered.any():
        raise GeovaryError(
            tr(
                "No row with a response has all its lags, the longest of which is {periods}. A lag needs the same "
                "place in earlier periods. Use shorter lags, or add rows for those periods, with the response blank.",
                periods=max(lag.periods for lag in lags),
            )
        )
    if gaps.any() and missing == "error":
        name = next(name for name in lagged if (blank([name]) & gaps).any())
        raise GeovaryError(
            tr(
                "Lags cross a gap in {rows}: {name} is unknown, as that place has no row or no value in the "
                "earlier period. Add those rows, with the response blank, or pass missing='drop' to leave out "
                "the rows that need them.",
                rows=rows_of(table, gaps),
                name=name,
            )
        )
    spare, notes = ~answered & incomplete, []
    for rows, note in (
        (
            early,
            lambda rows: tr("Left out, as their lags reach back before the data begin: {rows}.", rows=rows),
        ),
        (gaps, lambda rows: tr("Left out, as their lags cross a gap: {rows}.", rows=rows)),
        (spare, lambda rows: tr("Used only as history, having no response: {rows}.", rows=rows)),
    ):
        notes += [note(rows_of(table, rows))] if rows.any() else []
    return np.flatnonzero(~(early | gaps | spare)), notes
