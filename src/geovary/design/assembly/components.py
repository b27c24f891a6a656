"""The components that a predictor's terms ask for: each is one column times one field."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.formula.encoding.column_coding import Coder, Column, Spanned
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import FactorKey, Frame, Schema
from geovary.terms import Axis, Levels, Spline, SplineBasis, Term, TimeModel
from geovary.terms.axes import axis_of
from geovary.terms.field_models.field_model import SpaceModel
from geovary.terms.lag_basis import LagBasis

# Options that choose which fields a term has. Two fields that differ only in these are the same.
_NOT_OF_THE_FIELD = ("model", "space_model", "time_model", "baseline", "main")


@dataclass(frozen=True, eq=False)
class TermComponent:
    """A column of predictor `part`, times a field over `axes`. The term `source` builds that field."""

    source: Term
    column: Column
    part: int
    axes: tuple[Axis, ...]
    label: str

    @cached_property
    def space(self) -> SpaceModel | None:
        return axis_of(self.axes, SpaceModel)

    @cached_property
    def time(self) -> TimeModel | None:
        return axis_of(self.axes, TimeModel)

    @cached_property
    def copies(self) -> FactorKey | None:
        """The grouping factor, or that of per=."""
        return levels.key if (levels := axis_of(self.axes, Levels)) else None

    @cached_property
    def splines(self) -> tuple[Spline, ...]:
        return basis.splines if (basis := axis_of(self.axes, SplineBasis)) else ()

    @cached_property
    def lags(self) -> LagBasis | None:
        return axis_of(self.axes, LagBasis)

    @property
    def model(self) -> str:
        return " x ".join(axis.name for axis in reversed(self.axes) if axis.name) or "iid"

    @property
    def continuous(self) -> bool:
        """Whether it has values between two periods."""
        return self.time is not None and self.time.continuous

    def shape(self, schema: Schema) -> list[int]:
        return [axis.size(schema) for axis in self.axes]

    def size(self, schema: Schema) -> int:
        return math.prod(self.shape(schema))

    def unknowns(self, schema: Schema) -> int:
        return math.prod(axis.unknowns(schema) for axis in self.axes)

    def entries(self, frame: Frame, rows: Array | None = None, between: Array | None = None) -> Entries:
        """From the rows to its levels; or to those of its bridge, which has these times in place of periods."""

        def along(axis: Axis) -> tuple[Entries, int]:
            if between is None or axis is not self.time:
                return axis.entries(frame).take(rows), axis.size(frame.schema)
            found = np.where(np.isin(frame.times, between), np.searchsorted(between, frame.times), -1)
            return Entries.at(found).take(rows), len(between)

        entries = along(self.axes[0])[0]
        for axis in self.axes[1:]:
            entries = entries.kron(*along(axis))
        return entries


def components_of(terms: tuple[Term, ...], coder: Coder, part: int) -> tuple[list[TermComponent], list[str]]:
    """The components of these resolved terms, and a note for each that is merged with an identical one."""
    found: dict[Any, TermComponent] = {}
    notes = []
    for term in terms:
        for component in _components(term, coder, part):
            if (kept := found.setdefault(_identity(component), component)) is not component:
                notes.append(
                    f"{kept.source.written or kept.source} and {term.written or term} both give {component.label}. "
                    "The two are merged into one field."
                )
        if len(found) > limits.MAX_FIELDS:
            raise term.error(
                f"With this term the model has over {limits.MAX_FIELDS} fields, which is the limit. Let "
                "fewer coefficients vary."
            )
    return _distinctly_labelled(list(found.values())), notes


def _components(term: Term, coder: Coder, part: int) -> list[TermComponent]:
    spanned = Spanned(coder)
    if term.intercept:
        spanned.add(())
    limit = f"{limits.MAX_FIELDS} fields (with per=, copies of a field share one variance and count once)"
    columns = [
        c for product in term.multiplied for c in coder.columns(product, spanned, limits.MAX_FIELDS, limit)
    ]
    each = zip(columns, term.axes(columns, coder), strict=True)
    if term.correlated and len(columns) < 2:
        raise term.error("correlated=True needs two or more fields in the term, as in 1 + x.")
    return [TermComponent(term, column, part, axes, term.label([column])) for column, axes in each]


def _identity(component: TermComponent) -> tuple[Any, ...]:
    term = component.source
    holders = filter(None, (term, component.space, component.time))
    options = frozenset(
        item for h in holders for item in h.stated().items() if item[0] not in _NOT_OF_THE_FIELD
    )
    # A field cannot leave the others with which it is correlated.
    correlated_with = term.multiplied if term.correlated else None
    return type(term), term.over, component.column.identity, component.model, options, correlated_with


def _distinctly_labelled(components: list[TermComponent]) -> list[TermComponent]:
    counts = Counter(component.label for component in components)
    seen: Counter[str] = Counter()
    given = list(components)
    for j, component in enumerate(components):
        if counts[component.label] > 1:
            shares = {other.source.share for other in given if other.label == component.label}
            share = component.source.share if len(shares) > 1 else None
            label = f"{component.label[:-1]}, {component.model if share is None else f'share={share}'})"
            seen[label] += 1
            components[j] = replace(component, label=label if seen[label] == 1 else f"{label} {seen[label]}")
    return components
