"""A whole local coefficient: everything in the predictor that multiplies one covariate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from geovary.design.assembly.effects import Effect, FixedColumn
from geovary.design.queries import grids
from geovary.formula.encoding.column_coding import Column, ColumnSet, plain
from geovary.formula.encoding.entries import Block, Entries
from geovary.formula.encoding.factors import key_of
from geovary.formula.encoding.frame import FactorKey, Frame, Schema
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.parsing.products import INTERCEPT, Product
from geovary.formula.parsing.syntax import Node


@dataclass(frozen=True, eq=False)
class Coefficient:
    """The effect of one covariate: its fixed effects and all the fields that multiply it.

    keys: the columns that it depends on, besides place and period. spread: its covariate's sd.
    own: for a factor, that factor. level: one of its codes, if only that level is meant.
    shown, looked_up, optional: the factors that are keys, that the area or period settles, and the groups
    that count only for a table that has their column.
    trend: the positions and weights in x of a global value that other terms give.
    reference: for a factor, the level that its rows are compared with; None if each row is a level's own baseline.
    """

    name: str
    part: int
    spread: float
    over_space: bool
    over_time: bool
    keys: tuple[str, ...]
    effects: tuple[Effect, ...] = field(repr=False)
    fixed: tuple[tuple[int, Column], ...] = field(repr=False)
    own: Product = field(repr=False)
    shown: tuple[FactorKey, ...] = field(repr=False)
    looked_up: tuple[FactorKey, ...] = field(repr=False)
    optional: tuple[FactorKey, ...] = field(repr=False)
    level: int | None = None
    trend: tuple[tuple[int, float], ...] = field(default=(), repr=False)
    reference: str | None = None

    @property
    def varies(self) -> bool:
        return bool(self.effects)

    @property
    def factor(self) -> bool:
        return bool(self.own) and self.level is None

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(
                ["global"] * bool(self.fixed or self.trend) + [_kind(effect) for effect in self.effects]
            )
        )

    @property
    def shared(self) -> "Coefficient":
        """Its fixed effects alone. A factor that they depend on, and that the place or period settled, is a key."""
        factors = {plain(node) for _, column in self.fixed for node in column.factors}
        shown = tuple(key for key in (*self.shown, *self.looked_up) if key in factors)
        keys = tuple(key_of(key[0][0]) for key in shown)
        axes = {"over_space": False, "over_time": False, "looked_up": (), "optional": ()}
        return replace(self, effects=(), shown=shown, keys=keys, **axes)  # type: ignore[arg-type]

    def codes(self, node: Node) -> list[int]:
        """The levels of its own factor that have a column."""
        columns = [column for _, column in self.fixed] + [effect.multiplier for effect in self.effects]
        return sorted({code for column in columns for other, code in column.dummies if other == node})

    def at_level(self, name: str, code: int, schema: Schema) -> "Coefficient":
        own = plain(self.own[0])
        keys = tuple(key for key in self.keys if key not in schema.factors[own].keys)
        return replace(self, name=name, level=code, keys=keys, shown=tuple(k for k in self.shown if k != own))

    def grid(self, schema: Schema, fitted: pd.DataFrame, at: Frame | None) -> pd.DataFrame:
        looked_up = [schema.factors[key] for key in self.looked_up if at is None or not at.shows(key[0])]
        axes = []
        if self.over_space and not (at is not None and at.has_place()):
            axes.append(grids.places(schema, fitted, looked_up))
        if self.over_time:
            axes.append(grids.periods(schema, looked_up))
        lacking = [key for key in self.shown if at is None or not at.shows(key[0])]
        groups = [key for key in lacking if key[1]]
        if len(groups) > 1:
            axes.append(grids.combinations(groups, Frame(fitted, schema)))
        for key in lacking:
            if len(groups) < 2 or key not in groups:
                table = schema.factors[key].table()
                axes.append(
                    table.iloc[self.codes(key[0][0])] if key[0][0] in self.own and not key[1] else table
                )
        axes += [grids.covariate_values(e.splines, fitted) for e in self.effects if e.splines]
        return grids.completed(at, axes)

    def blocks(self, frame: Frame, kinds: Collection[str] | None) -> list[Block]:
        kinds = self.kinds if kinds is None else kinds
        if self.level is not None:
            frame.cache[plain(self.own[0])] = np.full(frame.size, self.level)
        blocks = [
            effect.block(frame, coefficient=True)
            for effect in self.effects
            if _kind(effect) in kinds
            and not (effect.component.copies in self.optional and not frame.shows(effect.source.over))
        ]
        per = _per_factors(self.effects) - set(self.own)
        means = [(j, c) for j, c in self.fixed if c.factors and set(c.factors) <= per]
        if "global" in kinds:
            blocks += ColumnSet((pair for pair in self.fixed if pair not in means), frame).blocks(frame, True)
            blocks += [Block(Entries.at(np.full(frame.size, j)).times(weight)) for j, weight in self.trend]
        if "per" in kinds:
            blocks += ColumnSet(means, frame).blocks(frame, True)
        if means and ("global" in kinds) != ("per" in kinds):
            # The global effect is the average of the copies' means, whichever level is the reference.
            sizes = [
                np.prod([frame.schema.factors[plain(node)].fitted for node in c.factors]) for _, c in means
            ]
            weights = np.array([1 / c.scale for _, c in means]) / sizes * (1 if "global" in kinds else -1)
            shape = frame.size, len(means)
            blocks.append(
                Block(Entries(np.broadcast_to([j for j, _ in means], shape), np.broadcast_to(weights, shape)))
            )
        return blocks


def _kind(effect: Effect) -> str:
    return "per" if effect.per else effect.kind


def _per_factors(effects: Sequence[Effect]) -> set[Node]:
    return {effect.grouping[0] for effect in effects if effect.per}


def find_coefficients(
    fixed: Sequence[FixedColumn], effects: Sequence[Effect], part: int, schema: Schema
) -> list[Coefficient]:
    placed = [(j, column.column) for j, column in enumerate(fixed) if column.part == part]
    effects = [e for e in effects if e.part == part and not (e.smooth and e.is_baseline)]
    examples: dict[tuple[frozenset, frozenset], Column] = {}
    for column in [column for _, column in placed] + [effect.multiplier for effect in effects]:
        examples.setdefault(
            (frozenset(column.measures), frozenset(() if column.measures else column.factors)), column
        )
    baseline_per = _per_factors([effect for effect in effects if effect.is_baseline])
    found = []
    for (measures, own), example in examples.items():

        def multiplies(
            column: Column, fixed: bool, measures: frozenset = measures, own: frozenset = own
        ) -> bool:
            if frozenset(column.measures) != measures:
                return False
            factors = set(column.factors)
            return own <= factors if measures or own else factors <= (baseline_per if fixed else set())

        ours = [effect for effect in effects if multiplies(effect.multiplier, False)]
        coefficient = _coefficient(
            example, part, [(j, c) for j, c in placed if multiplies(c, True)], ours, schema
        )
        trend = [(j, w) for j, _ in placed for column, w in fixed[j].stands_for if multiplies(column, True)]
        found.append(_with_reference(replace(coefficient, trend=tuple(trend)), placed, schema))
    return sorted(found, key=lambda coefficient: coefficient.name != INTERCEPT)


def _with_reference(
    coefficient: Coefficient, placed: list[tuple[int, Column]], schema: Schema
) -> Coefficient:
    """Settles what the rows of a factor are measured from.

    If the first level has no row, the others are differences from it. Under space(0 + f) it has one, while the
    fixed effects are still differences from it. Each row then gains the intercept, which makes it the level's
    own baseline whichever level comes first.
    """
    own = coefficient.own
    firsts = {node: schema.factors[plain(node)].fitted_codes[0] for node in own}
    if lacking := [node for node in own if firsts[node] not in coefficient.codes(node)]:
        names = (schema.factors[plain(node)].level_names()[firsts[node]] for node in lacking)
        return replace(coefficient, reference=":".join(names))
    if not (own and coefficient.fixed and coefficient.effects):
        return coefficient
    columns = [column for _, column in coefficient.fixed] + [e.multiplier for e in coefficient.effects]
    involved = {node for column in columns for node in column.factors}
    others = [(j, c) for j, c in placed if not c.measures and not set(own) <= set(c.factors)]
    by_level = [(j, c) for j, c in others if set(c.factors) <= involved]
    # Without an intercept, the first level of another factor stands in for it.
    first = [(j, 1.0) for j, c in others if (j, c) not in by_level and not any(code for _, code in c.dummies)]
    return replace(coefficient, fixed=(*coefficient.fixed, *by_level), trend=(*coefficient.trend, *first))


def _coefficient(
    example: Column, part: int, fixed: list[tuple[int, Column]], effects: list[Effect], schema: Schema
) -> Coefficient:
    own = () if example.measures else example.factors
    time = None if schema.axis is None else schema.axis.column
    smoothed = [name for effect in effects for spline in effect.splines for name in sources_of(spline.node)]
    over_space = any(effect.over_space for effect in effects)
    over_time = any(effect.over_time for effect in effects) or time in smoothed
    over_space |= schema.on_areas and any(e.over == schema.place_columns for e in effects)
    has_field = over_space or over_time
    columns = [column for _, column in fixed] + [effect.multiplier for effect in effects]
    copied = [effect.component.copies for effect in effects if effect.component.copies]
    shown = [plain(node) for node in own]
    looked_up: list[FactorKey] = []
    optional: list[FactorKey] = []
    for key in dict.fromkeys(copied + [plain(node) for column in columns for node in column.factors]):
        factor = schema.factors[key]
        if key in shown:
            continue
        # A copy's or group's level may add an axis. An interacting factor only follows one that is there.
        adds = key in copied and has_field
        if factor.by_period is not None and (
            over_time or (adds and not (factor.by_area is not None and over_space))
        ):
            over_time = True
            looked_up.append(key)
        elif factor.by_area is not None and (over_space or adds):
            over_space = True
            looked_up.append(key)
        else:
            (optional if factor.group and has_field else shown).append(key)
    keys = [name for key in shown for name in schema.factors[key].keys] + smoothed
    taken = {time if over_time else None, *(schema.place_columns if over_space else ())}
    return Coefficient(
        example.coefficient,
        part,
        example.spread,
        over_space,
        over_time,
        tuple(name for name in dict.fromkeys(keys) if name not in taken),
        tuple(effects),
        tuple(fixed),
        own,
        tuple(shown),
        tuple(looked_up),
        tuple(optional),
    )
