"""Tables of the places, periods and levels at which a result is given."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from geovary import limits
from geovary.design.assembly.components import TermComponent
from geovary.errors import GeovaryError
from geovary.formula.encoding.factors import CodedFactor
from geovary.formula.encoding.frame import FactorKey, Frame, Schema
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.evaluation.values import is_categorical, type_of
from geovary.terms import Spline

# Past this many distinct values, a curve or surface is given on a regular grid.
_CURVE_POINTS, _SURFACE_POINTS = 200, 1_600


def places(schema: Schema, fitted: pd.DataFrame, looked_up: Iterable[CodedFactor] = ()) -> pd.DataFrame:
    """Every area whose levels of those factors are known; on a mesh, the distinct locations of the data."""
    assert schema.space is not None
    return _known(schema.space.locations(fitted), [factor.by_area for factor in looked_up])


def periods(schema: Schema, looked_up: Iterable[CodedFactor] = ()) -> pd.DataFrame:
    table = pd.DataFrame({schema.axis.column: schema.axis.labels})
    return _known(table, [factor.by_period for factor in looked_up])


def _known(table: pd.DataFrame, lookups: list) -> pd.DataFrame:
    known = [lookup >= 0 for lookup in lookups if lookup is not None]
    return table[np.logical_and.reduce(known)].reset_index(drop=True) if known else table


def combinations(keys: Sequence[FactorKey], fitted: Frame) -> pd.DataFrame:
    """The factors' levels that occur together, so that a county is not crossed with other counties' states."""
    codes = np.unique(np.column_stack([fitted.codes(key) for key in keys]), axis=0)
    tables = [fitted.schema.factors[key].table().iloc[codes[:, j]] for j, key in enumerate(keys)]
    return pd.DataFrame({name: column.array for table in tables for name, column in table.items()})


def covariate_values(splines: Sequence[Spline], fitted: pd.DataFrame) -> pd.DataFrame:
    names = list(dict.fromkeys(name for spline in splines for name in sources_of(spline.node)))
    distinct = fitted[names].drop_duplicates().sort_values(names, ignore_index=True)
    most = _CURVE_POINTS if len(splines) == 1 else _SURFACE_POINTS
    if len(distinct) <= most:
        return distinct
    if len(names) == len(splines) and all(
        type_of(fitted[n]) == "numbers" and not is_categorical(fitted[n]) for n in names
    ):
        count = round(most ** (1 / len(names)))
        return crossed(
            [pd.DataFrame({n: np.linspace(fitted[n].min(), fitted[n].max(), count)}) for n in names]
        )
    return distinct.iloc[np.linspace(0, len(distinct) - 1, most).astype(int)].reset_index(drop=True)


def crossed(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Every combination of their rows, the first table's changing slowest."""
    shape = [len(table) for table in tables]
    if (count := math.prod(shape)) > limits.MAX_GRID_ROWS:
        raise GeovaryError(
            f"This table would have {count:,} rows, and the limit is {limits.MAX_GRID_ROWS:,}. "
            "Choose fewer places, periods or levels with at=."
        )
    if not tables:
        return pd.DataFrame(index=pd.RangeIndex(1))
    if len(tables) == 1:
        return tables[0].reset_index(drop=True)
    picks = np.unravel_index(np.arange(count), shape)
    return pd.DataFrame(
        {
            name: column.array.take(rows)
            for table, rows in zip(tables, picks, strict=True)
            for name, column in table.items()
        }
    )


def completed(at: Frame | None, axes: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The user's table, crossed with each of the axes that it lacks."""
    tables = [] if at is None else [at.table]
    have: set[str] = set()
    for axis in axes:
        if not all(name in have or (at is not None and at.has(name)) for name in axis.columns):
            if shown := [name for name in axis.columns if at is not None and at.has(name)]:
                raise GeovaryError(
                    f"at= has the column {shown[0]!r}, so it needs all of {list(axis.columns)}."
                )
            tables.append(axis)
            have.update(axis.columns)
    return crossed(tables)


def levels_of(
    component: TermComponent, schema: Schema, fitted: pd.DataFrame, at: Frame | None
) -> pd.DataFrame:
    """A table of the places, periods, levels or covariate values at which a field has a value of its own."""
    axes = []
    if component.space and not (at is not None and at.has_place()):
        axes.append(places(schema, fitted))
    if component.time:
        axes.append(periods(schema))
    if component.copies is not None and not (at is not None and at.shows(component.copies[0])):
        axes.append(schema.factors[component.copies].table())
    if component.splines:
        axes.append(covariate_values(component.splines, fitted))
    return completed(at, axes)
