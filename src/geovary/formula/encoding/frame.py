"""One table, read through what the fitted table has fixed."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from geovary import limits
from geovary.arrays import Array
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import Domain, require
from geovary.domains.rows import rows_of
from geovary.errors import GeovaryError, listing
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.factors import CodedFactor, key_of, settled_by
from geovary.formula.evaluation.expressions import Evaluator, Memory, sources_of
from geovary.formula.evaluation.values import FactorValues, as_labels, is_missing, type_of
from geovary.formula.parsing.products import Product
from geovary.formula.parsing.syntax import Node
from geovary.translation import clauses, sentences, tr

# A factor's expressions, and whether it is a group, to which new levels may be added.
FactorKey: TypeAlias = tuple[Product, bool]
_MOST_CELLS = limits.MAX_LATENT // 10


@dataclass(frozen=True, eq=False)
class Schema:
    """What the fitted table has fixed, and all that is needed to read another: space, periods and factors.

    before, after: the periods at each end of the axis that lie beyond every response.
    noise_per_area: the family adds noise to the predictor, and areas have next to no repeated responses.
    """

    space: Domain | None = None
    axis: Any = None
    before: int = 0
    after: int = 0
    noise_per_area: bool = False
    memory: Memory = field(default_factory=Memory)
    factors: dict[FactorKey, CodedFactor] = field(default_factory=dict)

    @property
    def periods(self) -> int:
        """The number of periods from the first response to the last, which fix a field's scaling and constraints."""
        return int(self.axis.size) - self.before - self.after

    @property
    def on_areas(self) -> bool:
        return self.space is not None and self.space.discrete

    @property
    def on_mesh(self) -> bool:
        return self.space is not None and not self.space.discrete

    @property
    def places(self) -> int:
        return 0 if self.space is None else self.space.size

    @property
    def place_columns(self) -> tuple[str, ...]:
        return () if self.space is None else self.space.columns

    def labels_periods(self, key: FactorKey) -> bool:
        """The time column says which factors label periods. Without one, numbers and dates may, and text not."""
        factor = self.factors[key]
        return type_of(factor.levels) != "text" if self.axis is None else factor.by_period is not None

    @property
    def area_ids(self) -> pd.Index:
        return require(self.space, Areas, "A list of areas").ids


class Frame(Evaluator):
    """A table and its schema. Each expression, position and projection is worked out once for all terms."""

    def __init__(self, table: pd.DataFrame, schema: Schema) -> None:
        super().__init__(table, schema.memory)
        self.schema = schema
        self.cache: dict[Any, Any] = {}

    def finite(self, node: Node, advice: str = "") -> Array:
        if node not in self.cache:
            value = self.value(node)
            self.cache[node] = self.numbers(node) if isinstance(value, FactorValues) else value
            self.require_finite(node, self.cache[node], advice)
        return self.cache[node]

    def require_finite(self, node: Node, values: Array, advice: str = "") -> None:
        good = np.isfinite(values)
        if good.all():
            return
        bad = np.any(~good.reshape(self.size, -1), axis=1).ravel()
        self._refuse_missing(node, bad)
        first = np.flatnonzero(bad)[:5]
        shown = clauses(
            tr("{name} is {values}", name=name, values=listing(self.column(name).iloc[first].tolist()))
            for name in sources_of(node)
        )
        fault = tr(
            "{term} is not a finite number in {rows}, where {values}.",
            term=node.label,
            rows=rows_of(self.table, bad),
            values=shown,
        )
        raise GeovaryError(
            sentences(fault, advice or tr("Correct or remove those rows, or change the expression."))
        )

    def _refuse_missing(self, node: Node, among: Array) -> None:
        for name in sources_of(node):
            if (missing := is_missing(self.column(name)) & among).any():
                if name not in (part.value for part in node.walk()):
                    raise GeovaryError(
                        tr(
                            "{name} is unknown in {rows}: neither this table nor the fitted one has that place "
                            "in the earlier period. Add rows for that period, or leave those rows out. "
                            "fit.model.with_lags(table) shows which lags each row has.",
                            name=name,
                            rows=rows_of(self.table, missing),
                        )
                    )
                raise GeovaryError(
                    tr(
                        "The column {name!r} is missing in {rows}. Fill in those values, or leave those "
                        "rows out.",
                        name=name,
                        rows=rows_of(self.table, missing),
                    )
                )

    @property
    def space(self) -> Domain:
        assert self.schema.space is not None
        return self.schema.space

    @cached_property
    def area_positions(self) -> Array:
        return self.space.sites(self.table)[0]

    @cached_property
    def place_entries(self) -> Entries:
        return (
            Entries.at(self.area_positions)
            if self.space.discrete
            else Entries.of(self.space.project(self.table))
        )

    @cached_property
    def period_positions(self) -> Array:
        return self.schema.axis.locate(self.column(self.schema.axis.column))

    @cached_property
    def times(self) -> Array:
        """Each row's time, counted in periods, and fractional between two of them."""
        return self.schema.axis.positions(self.column(self.schema.axis.column))

    @cached_property
    def period_entries(self) -> Entries:
        if "period_positions" in vars(self):
            return Entries.at(self.period_positions)
        return Entries.of(self.schema.axis.project(self.column(self.schema.axis.column)))

    def shows(self, nodes: Product) -> bool:
        """Whether the table itself gives the values of these expressions."""
        return all(self.has(key_of(node)) or all(map(self.has, sources_of(node))) for node in nodes)

    def is_area(self, nodes: Product) -> bool:
        return self.schema.on_areas and tuple(map(key_of, nodes)) == self.schema.place_columns

    def _is_area_id(self, node: Node) -> bool:
        """Whether its levels are the map's ids in their own order, as they are unless it names a reference."""
        return self.is_area((node,)) and len(node.operands) + len(node.keywords) < 2

    def levels_of(self, nodes: Product) -> FactorValues:
        """The levels that occur here, with none missing."""
        each = [self._complete_labels(node) for node in nodes]
        if len(each) == 1:
            return each[0].used()
        combined, codes = np.unique(
            np.column_stack([labels.codes for labels in each]), axis=0, return_inverse=True
        )
        levels = pd.MultiIndex.from_arrays([labels.levels[combined[:, j]] for j, labels in enumerate(each)])
        return FactorValues(codes.ravel(), levels)

    def _complete_labels(self, node: Node) -> FactorValues:
        if self._is_area_id(node):
            return FactorValues(
                self.area_positions, self.schema.area_ids
            )  # however this table spells the ids
        if all(map(self.has, sources_of(node))) or not self.has(key_of(node)):
            labels = self.labels(node)
        else:
            labels = as_labels(self.column(key_of(node)))
        if (bad := labels.codes < 0).any():
            self._refuse_missing(node, bad)
            raise GeovaryError(
                tr(
                    "{label} has no value in {rows}. Correct or remove them.",
                    label=node.label,
                    rows=rows_of(self.table, bad),
                )
            )
        return labels

    def learn_factor(self, key: FactorKey) -> CodedFactor:
        """Freezes a factor at the levels of this table; a group of areas or periods has all of those."""
        schema, (nodes, group) = self.schema, key
        if key in schema.factors:
            return schema.factors[key]
        if group and len(nodes) == 1 and self._is_area_id(nodes[0]) and schema.places <= _MOST_CELLS:
            each = np.arange(schema.places)
            schema.factors[key] = CodedFactor(nodes, schema.area_ids, each, len(each), each, None, group)
        else:
            source = (every_cell(schema, nodes) if group else None) or self
            labels = source.levels_of(nodes)
            source.cache[key], size = labels.codes, len(labels.levels)
            by_area = by_period = None
            if schema.on_areas and source.has_place():
                by_area = settled_by(source.area_positions, schema.places, labels.codes)
            if source.has_period():
                by_period = settled_by(source.period_positions, schema.axis.size, labels.codes)
            factor = CodedFactor(nodes, labels.levels, np.arange(size), size, by_area, by_period, group)
            schema.factors[key] = factor.completed()
        return schema.factors[key]

    def codes(self, key: FactorKey, look_up: bool = False) -> Array:
        """Each row's level. `look_up` lets the area or period stand in for a column that the table lacks."""
        if key in self.cache:
            return self.cache[key]
        factor = self.schema.factors[key]
        if factor.group and self.is_area(factor.nodes):
            return self.area_positions
        if look_up and not self.shows(factor.nodes) and (codes := self._looked_up(factor)) is not None:
            return codes
        labels = self.levels_of(factor.nodes)
        places = factor.levels.get_indexer(labels.levels)
        if (places < 0).any() and factor.group and (spare := self._spare(factor)) is not None:
            return np.where(places[labels.codes] < 0, spare, factor.codes[places][labels.codes])
        if (places < 0).any():
            raise GeovaryError(
                tr(
                    "{name} has levels that the model was not fitted to: {levels}, in {rows}. Its levels "
                    "are {levels2}. Remove those rows, or fit it as a group effect, (1 | {map}), which "
                    "allows new levels.",
                    name=factor.name,
                    levels=listing(labels.levels[places < 0]),
                    rows=rows_of(self.table, places[labels.codes] < 0),
                    levels2=listing(factor.levels, most=10),
                    map=":".join(map(str, factor.nodes)),
                )
            )
        self.cache[key] = factor.codes[places][labels.codes]
        return self.cache[key]

    def _spare(self, factor: CodedFactor) -> Array | None:
        """For a group computed from the period alone, the levels kept for periods without data."""
        sources = {name for node in factor.nodes for name in sources_of(node)}
        if factor.by_period is None or sources != {self.schema.axis.column}:
            return None
        return factor.by_period[self.period_positions]

    def has_place(self) -> bool:
        columns, geometry = self.schema.place_columns, self.schema.on_mesh and hasattr(self.table, "crs")
        return bool(columns) and (all(map(self.has, columns)) or geometry)

    def has_period(self) -> bool:
        return self.schema.axis is not None and self.has(self.schema.axis.column)

    def _looked_up(self, factor: CodedFactor) -> Array | None:
        if factor.by_area is not None and self.has_place():
            codes, column = factor.by_area[self.area_positions], self.schema.place_columns[0]
        elif factor.by_period is not None and self.has_period():
            codes, column = factor.by_period[self.period_positions], self.schema.axis.column
        else:
            return None
        if (codes < 0).any():
            raise GeovaryError(
                tr(
                    "The data do not say which {name} goes with {column} {column2}. Add a column {keys!r} "
                    "that does.",
                    name=factor.name,
                    column=column,
                    column2=listing(self.column(column)[codes < 0].unique()),
                    keys=factor.keys[0],
                )
            )
        return codes


def every_cell(schema: Schema, nodes: Product) -> Frame | None:
    """All the areas, periods or pairs of the two, if those are what the nodes name."""
    axes = {schema.place_columns[0]: schema.area_ids} if schema.on_areas else {}
    if schema.axis is not None:
        axes[schema.axis.column] = schema.axis.labels
    names = list(dict.fromkeys(map(key_of, nodes)))
    if not set(names) <= set(axes) or math.prod(len(axes[name]) for name in names) > _MOST_CELLS:
        return None
    grid = np.indices([len(axes[name]) for name in names]).reshape(len(names), -1)
    return Frame(
        pd.DataFrame({name: axes[name].take(at) for name, at in zip(names, grid, strict=True)}), schema
    )
