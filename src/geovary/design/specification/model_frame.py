"""The model frame: the rows and columns of the user's table that a model uses, and their response."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.design.specification.censored_responses import written_bounds
from geovary.design.specification.model_formula import Formula, response_form, sides_of
from geovary.design.specification.response_reader import ResponseReader
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import Domain
from geovary.domains.rows import rows_of
from geovary.domains.time import TimeAxis
from geovary.errors import GeovaryError
from geovary.families.family import Family
from geovary.formula.encoding.frame import Frame, Schema
from geovary.formula.evaluation.expressions import Evaluator, Memory
from geovary.formula.evaluation.values import is_missing, is_numpy_number
from geovary.formula.parsing.syntax import Node
from geovary.translation import clauses, tr

_REPEATS_THAT_SHOW_NOISE = 10


def unexposed_rows(
    frame: Frame, formulas: Sequence[Formula], family: Family, reader: ResponseReader
) -> Array:
    """Marks the rows with no exposure or no trials, and no cases. Their likelihood is 1 whatever the model."""
    formula = formulas[family.offset_part]
    unexposed = np.zeros(frame.size, bool)
    if family.links[family.offset_part] != "identity":
        for node in formula.offsets:
            if isinstance(values := frame.value(node), np.ndarray) and values.ndim == 1:
                unexposed |= np.isneginf(values)
    if response_form(reader.node) == "cbind":
        written_bounds(frame, reader.node, family)  # which refuses any, and advises trials=
    untried = reader.inputs(frame).empty
    if not (unexposed | untried).any():
        return unexposed
    lower, upper, _ = reader.learnt(frame, family).bounds(frame, family)
    absent = np.isnan(lower) & np.isnan(upper)
    may_be_zero = ~(absent | (lower > 0) | (upper < 0))
    empty = ((unexposed | untried) & may_be_zero) | (unexposed & absent)
    if empty.all():
        raise GeovaryError(
            tr("Every row has an exposure or trials of zero. Check that it is the column you meant.")
        )
    return empty


def used_table(
    reader: Evaluator,
    needed: Sequence[str],
    response: Sequence[str],
    inputs: Sequence[str],
    answered: Array,
    missing: str,
    unexposed: Array | None = None,
) -> tuple[pd.DataFrame, Array, list[str]]:
    """A copy of the columns used from the reader's table, the positions of the rows kept, and notes on any dropped.

    `needed` may be missing in no row, `response` in any, and the model's `inputs` in any that is not `answered`.
    """
    data = reader.table
    if unexposed is not None and unexposed.any():
        table, kept, notes = used_table(
            Evaluator(data[~unexposed], Memory()), needed, response, inputs, answered[~unexposed], missing
        )
        note = tr(
            "Left out as holding no information, with no exposure and no cases: {rows}.",
            rows=rows_of(data, unexposed),
        )
        return table, np.flatnonzero(~unexposed)[kept], [note, *notes]
    columns = {name: reader.column(name) for name in dict.fromkeys([*needed, *response, *inputs])}
    arrays = {
        name: column.to_numpy() if is_numpy_number(column) else column.array
        for name, column in columns.items()
    }
    table = pd.DataFrame(arrays, index=data.index, copy=True)
    gaps = {name: mask for name in dict.fromkeys(needed) if (mask := is_missing(columns[name])).any()}
    for name in set(inputs) - set(needed):
        if (mask := is_missing(columns[name]) & answered).any():
            gaps[name] = mask
    if not gaps:
        return table, np.arange(len(table)), []
    where = clauses(
        tr("{name!r} in {rows}", name=name, rows=rows_of(table, mask)) for name, mask in gaps.items()
    )
    kept = np.flatnonzero(~np.logical_or.reduce(list(gaps.values())))
    if not len(kept):
        raise GeovaryError(
            tr(
                "Every row has a missing value: {where}. Fill them in, or leave the column out of the model.",
                where=where,
            )
        )
    if missing == "error":
        raise GeovaryError(
            tr(
                "Values are missing: {where}. Fill them in, or pass missing='drop' to leave those rows out.",
                where=where,
            )
        )
    return (
        table.iloc[kept],
        kept,
        [
            tr(
                "{value:,} of {count:,} rows were dropped for missing values: {where}.",
                value=len(table) - len(kept),
                count=len(table),
                where=where,
            )
        ],
    )


def response_values(frame: Frame, response: Node) -> Array:
    """A response that is plain numbers, or the successes in cbind(). It is NaN where it is missing."""
    return frame.numbers(sides_of(response)[0])


def check_arguments(data: Any, time: Any, standardize: Any, missing: Any) -> None:
    if not isinstance(data, pd.DataFrame):
        raise GeovaryError(tr("The data must be a table, not {name}.", name=type(data).__name__))
    if not len(data):
        raise GeovaryError(tr("The table has no rows. Check any filter that was applied to it."))
    if not (time is None or isinstance(time, str)):
        raise GeovaryError(tr("time= takes the name of a column, not {name}.", name=type(time).__name__))
    arguments.flag("standardize", standardize)
    arguments.choice("missing", missing, ("error", "drop"))


def schema_of(space: Any) -> Schema:
    # The test of a protocol reads every property, which would make a map work out its centroids.
    if not (space is None or isinstance(space, (Areas, Domain))):
        raise GeovaryError(
            tr(
                "space= takes gv.Areas(map, id=...) or gv.Mesh(table, coords=...), not {name}.",
                name=type(space).__name__,
            )
        )
    return Schema(space)


def located(
    frame: Frame, time: str | None, observed: Array, family: Family, ignored: Sequence[str] = ()
) -> Frame:
    """The frame with its time axis. It refuses a row that is off the map, whether or not a term needs its place.

    `ignored` are columns that do not make two rows distinct.
    """
    if time is not None:
        axis = TimeAxis(frame.column(time), time) if frame.schema.axis is None else frame.schema.axis
        frame.schema = replace(frame.schema, axis=axis)
        seen = frame.period_positions[observed]
        frame.schema = replace(frame.schema, before=int(seen.min()), after=axis.size - 1 - int(seen.max()))
    if frame.schema.place_columns:
        _ = frame.place_entries
    if frame.schema.on_areas and family.additive_noise:
        frame.schema = replace(frame.schema, noise_per_area=not _has_repeats(frame, observed, ignored))
    return frame


def _has_repeats(frame: Frame, observed: Array, ignored: Sequence[str]) -> bool:
    """Only distinct rows in one area tell the noise from that area's own effect, and it takes a few."""
    positions = frame.area_positions[observed]
    areas = int(np.count_nonzero(np.bincount(positions)))
    needed = min(areas, _REPEATS_THAT_SHOW_NOISE)
    if len(positions) - areas < needed:
        return False
    # An area in which one column varies has a repeat, and that usually settles it without comparing whole rows.
    for column in (frame.column(name) for name in reversed(frame.names) if name not in ignored):
        if is_numpy_number(column):
            values = column.to_numpy()[observed]
            last = np.empty(frame.schema.places, values.dtype)
            last[positions] = values
            varies = (values < last[positions]) | (values > last[positions])
            if np.count_nonzero(np.bincount(positions[varies])) >= needed:
                return True
    rows = frame.table[observed].drop(columns=list(ignored))
    return int((~rows.duplicated()).sum()) - areas >= needed
