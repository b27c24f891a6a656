"""The columns that a term stands for: R's contrasts, and the standardising of covariates."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from geovary import weighted
from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.formula.encoding.entries import Block, Entries
from geovary.formula.encoding.factors import key_of
from geovary.formula.encoding.frame import FactorKey, Frame
from geovary.formula.evaluation.expressions import arguments_of, sources_of
from geovary.formula.evaluation.values import FactorValues, check_numbers_as_text
from geovary.formula.parsing.lag_calls import is_lagged, read_lag
from geovary.formula.parsing.products import INTERCEPT, Product, product_name
from geovary.formula.parsing.syntax import WINDOW, Node
from geovary.translation import tr


@dataclass(frozen=True)
class Measure:
    """One numeric covariate, which enters as (value - centre) / scale. index: its column, for poly()."""

    node: Node
    index: int | None
    name: str = field(compare=False)
    centre: float = field(compare=False)
    scale: float = field(compare=False)
    spread: float = field(compare=False)
    binary: bool = field(compare=False)

    def values(self, frame: Frame) -> Array:
        key = (self, self.centre, self.scale)
        if key not in frame.cache:
            raw = frame.finite(self.node)
            frame.cache[key] = (
                (raw if self.index is None else raw[:, self.index]) - self.centre
            ) / self.scale
        return frame.cache[key]


class Level(NamedTuple):
    """One level of a factor, in words. reference: the level that it is measured from, if it is a contrast."""

    factor: str
    level: str
    reference: str | None

    def __str__(self) -> str:
        against = "" if self.reference is None else f", against {self.reference}"
        return f"{self.factor}: {self.level}{against}"


@dataclass(frozen=True, eq=False)
class Column:
    """A product of numeric covariates and of dummies, each a factor and one of its codes.

    overlaps: its term's columns together also reproduce an earlier term, as the cells of a:b do the intercept.
    levels: its dummies in words, in the same order.
    """

    name: str = INTERCEPT
    product: Product = ()
    measures: tuple[Measure, ...] = ()
    dummies: tuple[tuple[Node, int], ...] = ()
    overlaps: bool = False
    levels: tuple[Level, ...] = ()

    @property
    def label(self) -> str:
        """Its name for a reader: "education: secondary, against none", where `name` is R's "educationsecondary"."""
        if len(self.product) == 1 and self.product[0].kind == WINDOW:
            lags = read_lag(self.product[0]).periods
            return f"{self.name}, summed over lags {lags[0]} to {lags[-1]}"
        if not self.levels:
            return self.name
        if len(self.product) == 1:
            return str(self.levels[0])
        return " × ".join([*(m.name for m in self.measures), *(f"({level})" for level in self.levels)])

    @property
    def identity(self) -> tuple[frozenset[Measure], frozenset[tuple[Node, int]]]:
        return frozenset(self.measures), frozenset(self.dummies)

    @property
    def factors(self) -> Product:
        return tuple(node for node, _ in self.dummies)

    @property
    def coefficient(self) -> str:
        """The name of the coefficient that it belongs to: x for x:f, which is x's slope at one level."""
        return ":".join(measure.name for measure in self.measures) or product_name(self.factors)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for node in self.product for name in sources_of(node)))

    @property
    def scale(self) -> float:
        return math.prod(measure.scale for measure in self.measures)

    @property
    def spread(self) -> float:
        return math.prod(measure.spread for measure in self.measures)

    def values(self, frame: Frame) -> Array | None:
        """The product of its standardised numeric covariates in each row; None if it has none."""
        return reduce(np.multiply, (m.values(frame) for m in self.measures)) if self.measures else None

    def rows(self, frame: Frame, look_up: bool = False) -> Array | None:
        """The positions of the rows in which all its dummies are 1; None if it has no dummy."""
        tests = [frame.codes(plain(node), look_up) == code for node, code in self.dummies]
        return np.flatnonzero(reduce(np.logical_and, tests)) if tests else None


def plain(node: Node) -> FactorKey:
    return (node,), False


class ColumnSet:
    """Columns at given positions of x. Those of one term are placed together, however many levels it has."""

    def __init__(self, placed: Iterable[tuple[int, Column]], frame: Frame) -> None:
        self._terms: dict[tuple[tuple[Measure, ...], Product], tuple[Column, Array]] = {}
        for position, column in placed:
            key = column.measures, column.factors
            if key not in self._terms:
                shape = [frame.schema.factors[plain(node)].size for node in column.factors]
                self._terms[key] = column, np.full(shape, -1)
            self._terms[key][1][tuple(code for _, code in column.dummies)] = position

    def blocks(self, frame: Frame, coefficient: bool = False, look_up: Sequence[Node] = ()) -> list[Block]:
        """The columns' values; or, with `coefficient`, the weights that take their effects to original units."""
        blocks = []
        for column, positions in self._terms.values():
            cell = tuple(frame.codes(plain(node), coefficient or node in look_up) for node in column.factors)
            entries = Entries.at(positions[cell] if cell else np.full(frame.size, positions))
            blocks.append(Block(entries.times(1 / column.scale if coefficient else column.values(frame))))
        return blocks


class Spanned:
    """The products that the columns so far can reproduce."""

    def __init__(self, coder: "Coder") -> None:
        self._coder = coder
        self._products: list[tuple[frozenset[Node], frozenset[Node]]] = []

    def _split(self, product: Iterable[Node]) -> tuple[frozenset[Node], frozenset[Node]]:
        factors = frozenset(filter(self._coder.is_factor, product))
        return frozenset(product) - factors, factors

    def add(self, product: Product) -> None:
        self._products.append(self._split(product))

    def __contains__(self, product: Sequence[Node]) -> bool:
        numeric, factors = self._split(product)
        return any(numeric == ours and factors <= finer for ours, finer in self._products)


class Coder:
    """Freezes one predictor's covariates, from the rows that have a response."""

    def __init__(self, frame: Frame, observed: Array, standardize: bool) -> None:
        self.frame, self.observed, self.standardize = frame, observed, standardize
        self.centred = False
        self.notes: list[str] = []
        self.measured: dict[Node, list[Measure]] = {}
        self._is_factor: dict[Node, bool] = {}

    def is_factor(self, node: Node) -> bool:
        if node not in self._is_factor:
            if node.label == INTERCEPT:
                raise node.error(
                    tr("'Intercept' is the name of the baseline. Write 1 for that, or rename the column.")
                )
            value = self.frame.value(node)
            self._is_factor[node] = isinstance(value, FactorValues)
            if not isinstance(value, FactorValues):
                self.frame.require_finite(node, value)
                self.frame.cache[node] = value
            else:
                column = read_lag(node).subject if is_lagged(node) else node
                if column.kind == "name" and column.value not in self.frame.memory.categorical:
                    self.notes += check_numbers_as_text(value, column.label, column.text)
        return self._is_factor[node]

    def as_factor(self, node: Node) -> Node:
        """An expression whose levels are this one's values, even if those are numbers."""
        if isinstance(self.frame.value(node), FactorValues):
            self._is_factor[node] = True
            return node
        return Node(f"factor({node})", "call", "factor", (node,), origin=node.origin)

    def measures(self, node: Node) -> list[Measure]:
        if node not in self.measured:
            values = self.frame.finite(node)
            values = values if self.observed.all() else values[self.observed]
            if values.ndim == 1:
                self.measured[node] = [self._measure(node, None, values)]
            else:
                self.measured[node] = [self._measure(node, j, values[:, j]) for j in range(values.shape[1])]
        return self.measured[node]

    def _measure(self, node: Node, index: int | None, values: Array) -> Measure:
        name = node.label if index is None else f"{node.label}{index + 1}"
        low, high = float(values.min()), float(values.max())
        if low in (0, 1) and high in (0, 1) and ((values == 0) | (values == 1)).all():
            return Measure(node, index, name, 0.0, 1.0, 1.0, True)
        size = max(-low, high)
        if not 1e-100 < size < 1e100:
            raise GeovaryError(
                tr(
                    "{name} runs from {low:g} to {high:g}, which is out of range. Change its unit.",
                    name=name,
                    low=low,
                    high=high,
                )
            )
        # Rounding error alone must not be scaled up into a covariate.
        constant = high - low <= 1e-13 * size
        weights = None if self.frame.weights is None else self.frame.weights[self.observed]
        mean = float(np.average(values, weights=weights))
        spread = size if constant else weighted.spread(values, weights)
        centre = mean if self.standardize and self.centred and not constant else 0.0
        return Measure(node, index, name, centre, spread if self.standardize else 1.0, spread, False)

    def columns(self, product: Product, spanned: Spanned, most: int, what: str) -> list[Column]:
        """The columns that code a product. A factor drops its first level if the product without it is spanned."""
        choices: list[Sequence[Measure | int]] = []
        references: dict[Node, int | None] = {}
        for node in product:
            if self.is_factor(node):
                codes = self.frame.learn_factor(plain(node)).fitted_codes
                first = int([other for other in product if other != node] in spanned)
                if first and len(codes) == 1:
                    only = listing(self.frame.schema.factors[plain(node)].levels)
                    raise node.error(
                        tr(
                            "{label} is constant: its only level is {only}. Remove it from the formula.",
                            label=node.label,
                            only=only,
                        )
                    )
                choices.append(codes[first:])
                references[node] = codes[0] if first else None
            else:
                choices.append(self.measures(node))
        if (count := math.prod(map(len, choices))) > most:
            raise product[0].error(
                tr(
                    "{product_name} stands for {count:,} columns, which is past the limit of {what}. "
                    "Merge levels, or use a group effect such as (1 | g), whose levels share one "
                    "variance.",
                    product_name=product_name(product),
                    count=count,
                    what=what,
                )
            )
        whole = [node for node, code in references.items() if code is None]
        overlaps = len(whole) > 1 and [node for node in product if node not in whole] in spanned
        spanned.add(product)
        names = {n: self.frame.schema.factors[plain(n)].level_names() for n in product if self.is_factor(n)}
        levels = {
            node: [
                Level(_factor_name(node), name, None if (code := references[node]) is None else each[code])
                for name in each
            ]
            for node, each in names.items()
        }
        # As in R, the first variable runs fastest.
        return [
            _column(product, chosen[::-1], levels, overlaps) for chosen in itertools.product(*choices[::-1])
        ]


def _factor_name(node: Node) -> str:
    """The intervals of cut(age, 3) are levels of age."""
    return arguments_of(node)["x"].label if node.kind == "call" and node.value == "cut" else key_of(node)


def _column(
    product: Product, chosen: Sequence[Measure | int], levels: dict[Node, list[Level]], overlaps: bool
) -> Column:
    pairs = list(zip(product, chosen, strict=True))
    name = ":".join(
        c.name if isinstance(c, Measure) else node.label + levels[node][c].level for node, c in pairs
    )
    measures = tuple(c for c in chosen if isinstance(c, Measure))
    dummies = tuple((node, c) for node, c in pairs if isinstance(c, int))
    return Column(
        name or INTERCEPT, product, measures, dummies, overlaps, tuple(levels[n][c] for n, c in dummies)
    )
