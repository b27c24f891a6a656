"""Where each fixed effect and field lies in x, and its columns for any table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.design.assembly.components import TermComponent
from geovary.fields.structure import Structure
from geovary.formula.encoding.column_coding import Column, Level
from geovary.formula.encoding.entries import Block, Entries
from geovary.formula.encoding.factors import key_of
from geovary.formula.encoding.frame import Frame, Schema
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.parsing.products import Product, product_name
from geovary.parameters.hyper import Hyper
from geovary.terms import Spline, Term
from geovary.terms.lag_basis import LagBasis


@dataclass(frozen=True, eq=False)
class FixedColumn:
    """A fixed effect of predictor `part`, and the column that it multiplies.

    implied: it came with a varying term. The model holds (value - centre) / scale; spread is the value's sd.
    stands_for: each covariate whose global effect it helps to give, as poly(x, 2) does for x, and its own slope
    on that covariate. left_out: the cell of its term that has no column, and from which the others are measured.
    """

    column: Column = field(repr=False)
    name: str
    part: int
    implied: bool = False
    stands_for: tuple[tuple[Column, float], ...] = field(default=(), repr=False)
    left_out: Column | None = field(default=None, repr=False)

    @property
    def label(self) -> str:
        """Its name for a reader, such as "education: secondary, against none". Programs look it up by `name`."""
        against = "" if self.left_out is None else f", against {self.left_out.label}"
        return self.column.label + against

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.column.levels

    @property
    def level(self) -> str | None:
        """The level that it stands for, such as "secondary"; None if it involves no factor."""
        return " × ".join(level.level for level in self.levels) or None

    @property
    def reference(self) -> str | None:
        """The level that it is measured from, such as "none"; None if it is no difference between levels."""
        if self.left_out is not None:
            return " × ".join(level.level for level in self.left_out.levels)
        return " × ".join(level.reference for level in self.levels if level.reference is not None) or None

    @property
    def term(self) -> str:
        return product_name(self.column.product)

    @property
    def coefficient(self) -> str:
        return self.column.coefficient

    @property
    def variables(self) -> tuple[str, ...]:
        return self.column.variables

    @property
    def centre(self) -> float:
        """The covariate's mean as subtracted; 0 for a product of covariates, each of which is centred on its own."""
        measures = self.column.measures
        return measures[0].centre if len(measures) == 1 else 0.0

    @property
    def scale(self) -> float:
        return self.column.scale

    @property
    def spread(self) -> float:
        return self.column.spread

    @property
    def dummy(self) -> bool:
        return bool(self.column.product) and all(measure.binary for measure in self.column.measures)


@dataclass(frozen=True, eq=False)
class Effect:
    """One column times one field, with its place in the latent vector x.

    `kind` and `model` are labels for tables. To tell effects apart, ask `over_space`, `smooth` and the like.

    size: its number of levels. field, slice: its field, which correlated effects share, and that field's part of x.
    first: where its levels start among the rows of that field's basis. basis: None if x holds the levels themselves.
    bridge: its departures from the line between two periods, as an effect whose `between` holds the times.
    """

    component: TermComponent = field(repr=False)
    hypers: tuple[Hyper, ...] = field(repr=False)
    basis: Entries | None = field(repr=False)
    term: str
    size: int
    first: int
    field: int
    slice: slice
    between: Array | None = None
    bridge: "Effect | None" = None

    @property
    def over_space(self) -> bool:
        return self.component.space is not None

    @property
    def over_time(self) -> bool:
        return self.component.time is not None

    @property
    def varying(self) -> bool:
        return self.over_space or self.over_time

    @property
    def smooth(self) -> bool:
        """Whether it is a curve or surface in covariates, or over a covariate's lags."""
        return bool(self.splines) or self.lags is not None

    @property
    def lags(self) -> LagBasis | None:
        """The basis of a distributed lag; None for any other effect."""
        return self.component.lags

    @property
    def grouped(self) -> bool:
        return self.component.copies is not None and self.component.copies[1]

    @property
    def structured_in_space(self) -> bool:
        return self.component.space is not None and not self.component.space.independent

    @property
    def on_vertices(self) -> bool:
        """Whether it has a value at each vertex of the model's mesh, and not a coarse mesh of its own."""
        return self.component.space is not None and self.component.space.on_vertices

    @property
    def autoregressive(self) -> bool:
        return self.component.time is not None and self.component.time.autoregressive

    @property
    def random_level(self) -> bool:
        """Whether its level, though it has a flat prior, counts as a random effect, as it does in sdmTMB."""
        return not self.over_space and self.component.time is not None and self.component.time.random_level

    @property
    def splines(self) -> tuple[Spline, ...]:
        return self.component.splines

    @property
    def grouping(self) -> Product:
        """The expressions of its grouping factor, or of its per=; () if it has neither."""
        return self.component.copies[0] if self.component.copies else ()

    @property
    def multiplier(self) -> Column:
        """The column that its field multiplies."""
        return self.component.column

    @property
    def is_baseline(self) -> bool:
        return not self.multiplier.product

    @property
    def kind(self) -> str:
        return self.source.kind

    @property
    def column(self) -> str:
        return self.multiplier.name

    @property
    def coefficient(self) -> str:
        return self.multiplier.coefficient

    @property
    def variables(self) -> tuple[str, ...]:
        smoothed = (name for node in self.source.over if self.smooth for name in sources_of(node))
        return tuple(dict.fromkeys([*self.multiplier.variables, *smoothed]))

    @property
    def model(self) -> str:
        return self.component.model

    @property
    def part(self) -> int:
        return self.component.part

    @property
    def sd_factor(self) -> float:
        return 1 / self.multiplier.scale

    @property
    def per(self) -> str | None:
        return None if self.source.per is None else key_of(self.source.per)

    @property
    def over(self) -> tuple[str, ...]:
        return tuple(map(key_of, self.source.over))

    @property
    def source(self) -> Term:
        return self.component.source

    def level(self, frame: Frame, rows: Array | None = None, basis: Sparse | None = None) -> Block:
        """The field's own value, per standardised unit; `basis` gives a part of it."""
        entries = self.component.entries(frame, rows, self.between)
        through = self.basis if basis is None else Entries.of(basis[self.first : self.first + self.size])
        if through is None:
            block = Block(entries, self.slice.start + self.first, rows)
        else:
            block = Block(entries.through(through), self.slice.start, rows)
        return block.plus(self.bridge.level(frame, rows)) if self.bridge and basis is None else block

    def block(self, frame: Frame, coefficient: bool = False, basis: Sparse | None = None) -> Block:
        """Its term of the predictor; or of its coefficient, per original unit. `basis` gives a part of it."""
        column = self.multiplier
        rows = column.rows(frame, look_up=coefficient)
        values = self.sd_factor if coefficient else column.values(frame)
        if rows is not None and isinstance(values, np.ndarray):
            values = values[rows]
        return self.level(frame, rows, basis).times(values)


def place_effects(
    bundles: Sequence[list[TermComponent]],
    fields: Sequence[Structure],
    start: int,
    schema: Schema,
    between: Array | None = None,
) -> tuple[Effect, ...]:
    effects = []
    bases: dict[int, Entries | None] = {}
    for index, (bundle, structure) in enumerate(zip(bundles, fields, strict=True)):
        if id(structure.basis) not in bases:
            bases[id(structure.basis)] = _unless_identity(structure.basis)
        basis, where = bases[id(structure.basis)], slice(start, start + structure.size)
        for k, component in enumerate(bundle):
            size = component.size(schema)
            if between is not None:
                size = size // schema.axis.size * len(between)
            own = (
                basis
                if basis is None or len(bundle) == 1
                else basis.take(np.arange(k * size, (k + 1) * size))
            )
            hypers = tuple(h for j, h in enumerate(structure.hypers) if j == k or j >= len(bundle))
            effects.append(
                Effect(component, hypers, own, component.label, size, k * size, index, where, between)
            )
        start = where.stop
    return tuple(effects)


def _unless_identity(basis: Sparse) -> Entries | None:
    entries = Entries.of(basis)
    same = entries.values is None and np.array_equal(entries.columns[:, 0], np.arange(basis.shape[0]))
    return None if same else entries
