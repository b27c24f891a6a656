"""Evaluating an expression of a formula on a table."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from geovary import limits
from geovary.arrays import Array
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.formula.evaluation.intervals import Intervals
from geovary.formula.evaluation.natural_splines import NaturalSpline
from geovary.formula.evaluation.values import (
    FactorValues,
    as_labels,
    as_numbers,
    is_categorical,
    is_missing,
    level_name,
    type_of,
)
from geovary.formula.parsing.functions import (
    ARITHMETIC,
    ELEMENTWISE,
    FACTOR_FUNCTIONS,
    FUNCTIONS,
    LOGIC,
    fit_polynomials,
    polynomials,
)
from geovary.formula.parsing.lag_calls import Lag, LagCall, is_lagged, read_lag
from geovary.formula.parsing.syntax import WINDOW, Node
from geovary.names import suggestion
from geovary.read.columns import find_column, match_column
from geovary.translation import tr
from geovary.weighted import degrees_of_freedom

Value: TypeAlias = Array | FactorValues


@dataclass(eq=False)
class Memory:
    """What the fitted table fixes for every later one.

    types: of each column. categorical: the columns that were categories.
    columns: the names of its columns.
    transforms: the constants of each scale(), poly(), ns() and cut().
    """

    types: dict[str, str] = field(default_factory=dict)
    categorical: set[str] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    transforms: dict[Node, Any] = field(default_factory=dict)


def arguments_of(call: Node) -> dict[str, Node]:
    """A call's arguments by name. Refuses any function that is not on the list."""
    if call.value not in FUNCTIONS:
        advice = suggestion(call.value, FUNCTIONS, "functions")
        raise call.error(
            f"{call.value}() is not a function that a formula can use here. {advice} "
            "Compute anything else as a column of the table."
        )
    names, needed = FUNCTIONS[call.value]
    given = dict(call.keywords)
    free = [name for name in names if name not in given]
    given.update(zip(free, call.operands, strict=False))
    if len(call.operands) > len(free) or not set(names[:needed]) <= set(given) <= set(names):
        raise call.error(f"The arguments do not fit {call.value}({', '.join(names)}).")
    return {name: given[name] for name in names if name in given}


def sources_of(node: Node) -> tuple[str, ...]:
    """The columns that an expression reads. A lag has a column of its own, such as "lag(x, 2)"."""
    if node.kind == "name":
        return (node.value,)
    if is_lagged(node):
        return tuple(lag.name for lag in read_lag(node).lags)
    children = (*node.operands, *dict(node.keywords).values())
    return tuple(dict.fromkeys(name for child in children for name in sources_of(child)))


def constant(node: Node) -> Any:
    """A number, text, truth value or c(...) of them, written in the formula."""
    if node.kind == "constant":
        return node.value
    if node.kind == "call" and node.value == "c":
        return tuple(map(constant, node.operands))
    if sources_of(node):
        raise node.error(f"{node} must be a constant here. A formula cannot see Python's variables.")
    return float(Evaluator(pd.DataFrame(index=[0]), Memory()).numbers(node)[0])


class Evaluator:
    """Evaluates expressions on a table. The first table sets what `memory` holds, and later ones are held to it."""

    # How many times each row of the fitted table counts, if the model has weights.
    weights: Array | None = None

    def __init__(self, table: pd.DataFrame, memory: Memory) -> None:
        self.table, self.memory = table, memory
        self.size = len(table)
        self.names = {str(name): name for name in table.columns.tolist()}
        self._columns: dict[str, pd.Series] = {}
        self._labels: dict[str, FactorValues] = {}
        self._windows: dict[Node, Array] = {}
        memory.columns = memory.columns or set(self.names)

    def has(self, name: str) -> bool:
        """Whether the table has this column. If the fitted table had both t and T, neither stands for the other."""
        found = name if name in self.names else match_column(self.names, name)
        return found == name or (found is not None and not {name, found} <= self.memory.columns)

    def column(self, name: str) -> pd.Series:
        if name not in self._columns:
            found = find_column(self.names, name)
            if not self.has(name):
                raise GeovaryError(
                    f"The model uses both {name!r} and {found!r}, but the table lacks {name!r}. Add it."
                )
            column = self.table[self.names[found]]
            if column.ndim > 1:
                raise GeovaryError(
                    f"The table has several columns named {name!r}. Rename or drop all but one."
                )
            self._columns[name] = column
        return self._columns[name]

    def _typed(self, name: str) -> pd.Series:
        column = self.column(name)
        found = type_of(column)
        if name not in self.memory.types:
            self.memory.types[name] = found
            if is_categorical(column):
                self.memory.categorical.add(name)
        elif found != self.memory.types[name] and not is_missing(column).all():
            raise GeovaryError(
                f"The column {name!r} held {self.memory.types[name]} when the model was fitted, but here it holds "
                f"{found}, such as {listing(column.dropna().head(3).tolist())}. Convert it to the same type."
            )
        return column

    def _column_labels(self, name: str) -> FactorValues:
        if name not in self._labels:
            self._labels[name] = as_labels(self._typed(name))
        return self._labels[name]

    def value(self, node: Node) -> Value:
        with np.errstate(all="ignore"):
            value = self._value(node)
        if isinstance(value, FactorValues) or np.ndim(value):
            return value
        return np.full(self.size, value)

    def numbers(self, node: Node) -> Array:
        with np.errstate(all="ignore"):
            value = self._number(node)
        return value if np.ndim(value) else np.full(self.size, value)

    def labels(self, node: Node) -> FactorValues:
        """The expression as a factor, whatever its type."""
        if node.kind == "name":
            return self._column_labels(node.value)
        value = self.value(node)
        return value if isinstance(value, FactorValues) else as_labels(pd.Series(self._single(node, value)))

    def window(self, node: Node) -> Array:
        """The covariate of a window at each of its lags, (rows, lags)."""
        if node not in self._windows:
            call = read_lag(node)
            self._windows[node] = np.column_stack(
                [self._earlier(call, k).numbers(call.subject) for k in call.periods]
            )
        return self._windows[node]

    def _earlier(self, call: LagCall, periods: int) -> "Evaluator":
        """An evaluator whose columns hold the values that they had so many periods before."""
        columns = {name: self.column(Lag(name, periods, call.within).name).array for name in call.columns}
        earlier = Evaluator(pd.DataFrame(columns, index=self.table.index), self.memory)
        earlier.weights = self.weights
        return earlier

    def _value(self, node: Node) -> Any:
        kind = node.kind
        if kind == WINDOW:
            return self.window(node).mean(axis=1)
        if is_lagged(node):
            call = read_lag(node)
            return self._earlier(call, call.periods[0])._value(call.subject)
        if kind == "name":
            column = self._typed(node.value)
            if self.memory.types[node.value] == "text" or node.value in self.memory.categorical:
                return self._column_labels(node.value)
            return as_numbers(column)
        if kind == "constant":
            if not isinstance(node.value, float | bool):
                raise node.error(
                    f"{node} is not a number. For a column, write its name bare or in `backticks`."
                )
            return np.float64(node.value)
        if kind == "call":
            return self._call(node)
        if kind == "(" and not node.keywords:
            return self._value(node.operands[0])
        if kind == "%in%" or (
            kind in ("==", "!=")
            and any(isinstance(o.value, str) and o.kind == "constant" for o in node.operands)
        ):
            return self._membership(node)
        if kind == "+":
            return reduce(np.add, map(self._number, node.operands))
        if kind in ARITHMETIC:
            return ARITHMETIC[kind](*map(self._number, node.operands))
        if kind in LOGIC:
            values = [self._number(operand, categories=True) for operand in node.operands]
            return np.where(reduce(np.logical_or, map(np.isnan, values)), np.nan, LOGIC[kind](*values))
        raise node.error(f"{node} has no meaning as arithmetic. For a product of numbers, write a * b.")

    def _single(self, node: Node, value: Array) -> Array:
        if np.ndim(value) > 1:
            raise node.error(f"{node} has several columns, and one is needed here.")
        return value

    def _number(self, node: Node, categories: bool = False) -> Array:
        value = self._value(node)
        if not isinstance(value, FactorValues):
            return self._single(node, value)
        if (value.codes < 0).all() or (categories and type_of(value.levels) == "numbers"):
            return np.append(pd.to_numeric(value.levels, errors="coerce"), np.nan)[value.codes]
        value = value.used()
        shown = value.levels
        unread = np.isnan(pd.to_numeric(shown.astype(str), errors="coerce").to_numpy(float))
        if unread.any() and not unread.all():
            raise GeovaryError(
                tr(
                    "{name!r} must be numbers, but it is {values} in {rows}. Correct them.",
                    name=node.label,
                    values=listing(shown[unread]),
                    rows=rows_of(self.table, np.append(unread, False)[value.codes]),
                )
            )
        raise node.error(
            f"{node.label!r} must be numbers here, but it holds text or categories, such as "
            f"{listing(shown)}. Convert it to numbers, or compare it with one "
            f'value, as in ({node} == "{shown[0]}").'
        )

    def _membership(self, node: Node) -> Array:
        subject, wanted = node.operands
        if subject.kind == "constant":
            subject, wanted = wanted, subject
        values = constant(wanted)
        values = values if isinstance(values, tuple) else (values,)
        labels = self.labels(subject)
        places = [_level_position(labels.levels, value) for value in values]
        # A misspelt level would quietly give a column of zeros. A new table need not hold every level.
        if node not in self.memory.transforms and None in places:
            absent = values[places.index(None)]
            raise wanted.error(
                f"{subject.label!r} is never {absent!r}. Its values are {listing(labels.levels)}."
            )
        self.memory.transforms[node] = None
        inside = np.isin(labels.codes, [place for place in places if place is not None])
        return np.where(labels.codes < 0, np.nan, inside != (node.kind == "!="))

    def _call(self, node: Node) -> Any:
        given = arguments_of(node)
        if node.value in ELEMENTWISE:
            return ELEMENTWISE[node.value][0](*map(self._number, given.values()))
        subject = given.pop("x")
        options = {name: constant(value) for name, value in given.items()}
        if node.value == "I":
            return self._value(subject)
        if node.value == "as.numeric":
            return self._number(subject, categories=True)
        if node.value in FACTOR_FUNCTIONS:
            return self._factor(node, subject, options.get("ref"))
        x = self.numbers(subject)
        if node.value == "poly":
            return self._polynomials(node, x, **options)
        if node.value == "cut":
            return self._intervals(node, x, options)
        if node.value == "ns":
            if node not in self.memory.transforms:
                self.memory.transforms[node] = NaturalSpline.fitted(node, *self._counted(x), options)
            return self.memory.transforms[node].at(x)
        if node not in self.memory.transforms:
            self.memory.transforms[node] = _scaling(node, *self._counted(x), **options)
        centre, scale = self.memory.transforms[node]
        return (x - centre) / scale

    def _factor(self, node: Node, subject: Node, reference: Any) -> FactorValues:
        labels = self.labels(subject)
        if reference is None:
            return labels
        labels = labels.used()
        first = _level_position(labels.levels, reference)
        if first is None and node in self.memory.transforms:
            return labels
        if first is None:
            raise node.error(
                f"{subject.label!r} has no level {reference!r}. It has {listing(labels.levels)}."
            )
        self.memory.transforms[node] = None
        return labels.reordered([first, *(j for j in range(len(labels.levels)) if j != first)])

    def _intervals(self, node: Node, x: Array, options: dict[str, Any]) -> FactorValues:
        if node not in self.memory.transforms:
            self.memory.transforms[node] = Intervals.fitted(node, x[np.isfinite(x)], options)
        intervals = self.memory.transforms[node]
        found = intervals.of(x)
        if (outside := (found.codes < 0) & ~np.isnan(x)).any():
            raise GeovaryError(
                tr(
                    "No interval of {term} holds {values}, in {rows}. Its breaks run from {low:g} to {high:g}. Give "
                    "wider ones, which may be -Inf and Inf, or add include.lowest=TRUE for a value at the very end.",
                    term=node.text,
                    values=listing(np.unique(x[outside]).tolist()),
                    rows=rows_of(self.table, outside),
                    low=intervals.breaks[0],
                    high=intervals.breaks[-1],
                )
            )
        return found

    def _counted(self, x: Array) -> tuple[Array, Array]:
        """The finite values that have any weight, and their weights."""
        weights = np.ones(len(x)) if self.weights is None else self.weights
        kept = np.isfinite(x) & (weights > 0)
        return x[kept], weights[kept]

    def _polynomials(self, node: Node, x: Array, degree: Any, raw: Any = False) -> Array:
        if degree not in range(1, limits.MAX_DEGREE + 1):
            raise node.error(f"The degree of {node} must be a whole number from 1 to {limits.MAX_DEGREE}.")
        if raw:
            return x[:, None] ** np.arange(1, int(degree) + 1)
        if node not in self.memory.transforms:
            finite, weights = self._counted(x)
            if len(np.unique(finite)) <= degree:
                raise node.error(f"{node} needs more than {degree:g} distinct values. Lower the degree.")
            self.memory.transforms[node] = fit_polynomials(finite, int(degree), weights)
        return polynomials(x, *self.memory.transforms[node])


def _scaling(
    node: Node, x: Array, weights: Array, center: Any = True, scale: Any = None
) -> tuple[float, float]:
    """The centre and scale of R's scale(), each of which is given as a truth value or a number."""
    if scale is None:
        scale = node.value == "scale"
    if not all(isinstance(option, float | bool) for option in (center, scale)):
        raise node.error("center= and scale= take TRUE, FALSE or a number.")
    if scale is True and center is True and (len(x) < 2 or x.min() == x.max()):
        raise node.error(f"{node} cannot be computed, because its values are constant. Remove it.")
    centre = (x * weights).sum() / (weights.sum() or 1) if center is True else float(center)
    if scale is True:
        freedom = degrees_of_freedom(len(x), weights) if len(x) > 1 else 1
        return centre, float(np.sqrt(((x - centre) ** 2 * weights).sum() / freedom))
    return centre, 1.0 if scale is False else scale


def _level_position(levels: pd.Index, value: Any) -> int | None:
    from_text = {level_name(level): j for j, level in enumerate(levels.tolist())}
    return from_text.get(level_name(value))
