"""s(x) and s(x, y): a penalised curve or surface."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.domains.geometry.points import distinct_points
from geovary.domains.time.lattice import common_step
from geovary.fields.splines import difference_penalty, tensor_penalty
from geovary.fields.structure import Structure
from geovary.formula.encoding.column_coding import Coder, Column
from geovary.formula.encoding.frame import Schema
from geovary.formula.parsing.products import Product
from geovary.formula.parsing.syntax import Node
from geovary.terms import options as readers
from geovary.terms.axes import Axis, axis_of
from geovary.terms.builder import Builder
from geovary.terms.options import Option
from geovary.terms.spline_basis import Spline, SplineBasis
from geovary.terms.term import SumReader, Term


class CurveTerm(Term):
    """A function of one or two covariates, on a `SplineBasis`. With by=, it multiplies that column."""

    by = Option(readers.expression, None)

    @classmethod
    def from_call(cls, call: Node, options: dict[str, Any], read_sum: SumReader) -> Self:
        if len(call.operands) not in (1, 2) or len(set(call.operands)) != len(call.operands):
            raise call.error(
                f"{cls.call}() takes one covariate, or two different ones: {cls.call}(x) or {cls.call}(x, y)."
            )
        # With no intercept, each level of a factor in by= gets a curve.
        return cls(False, options=options, over=call.operands, written=call)

    @property
    def operands(self) -> str:
        return ", ".join(map(str, self.over))

    @property
    def multiplied(self) -> tuple[Product, ...]:
        return ((),) if self.by is None else ((self.by,),)

    def label(self, columns: Sequence[Column]) -> str:
        by = [f"by={columns[0].name}"] if columns[0].product else []
        per = [] if self.per is None else [f"per={self.per.label}"]
        return f"{self.call}({', '.join([*(node.label for node in self.over), *by, *per])})"

    def covariates(self, coder: Coder) -> list[Array]:
        """The values of each covariate in the rows that have a response."""
        values = []
        for node in self.over:
            column = coder.frame.finite(node)
            if column.ndim > 1:
                raise node.error(f"{node} has several columns, and a spline needs one.")
            values.append(column[coder.observed])
        return values


class SmoothTerm(CurveTerm):
    kind, call = "smooth", "s"
    common_options = (*Term.common_options, "per")
    model = Option(readers.one_of(("pspline", "rw1", "rw2")), "pspline")
    scale = Option(readers.flag, True)
    knots = Option(readers.whole, None)
    degree = Option(readers.whole, None)
    order = Option(readers.whole, None)
    cyclic = Option(readers.flags, False)
    bounds = Option(readers.bounds, None)
    isotropic = Option(readers.flag, False)

    def sums_to_zero(self, schema: Schema, baseline: bool) -> bool:
        return True

    def axes(self, columns: Sequence[Column], coder: Coder) -> list[tuple[Axis, ...]]:
        values = self.covariates(coder)
        distinct = [np.unique(x) for x in values]
        splines = tuple(self._spline(j, x) for j, x in enumerate(distinct))
        size = math.prod(spline.size for spline in splines)
        if size > limits.MAX_SPLINE_SIZE:
            raise self.error(
                f"This spline has {size:,} coefficients, and the limit is {limits.MAX_SPLINE_SIZE:,}. Use fewer knots=."
            )
        points = distinct if len(splines) == 1 else values
        centre = _mean_row(splines, points, size) if self.model == "pspline" else np.full(size, 1 / size)
        return [(*self.per_axes(coder), SplineBasis(splines, self.model, centre))] * len(columns)

    def structure(self, builder: Builder) -> Structure:
        return self.per_copies(self._penalty(builder), builder)

    def _penalty(self, builder: Builder) -> Structure:
        basis = axis_of(builder.axes, SplineBasis)
        shape: Any = tuple(spline.size for spline in basis.splines)
        order, cyclic = zip(*((spline.order, spline.cyclic) for spline in basis.splines), strict=True)
        if len(shape) == 1 or self.isotropic:
            return difference_penalty(shape, order, cyclic, basis.centre, self.scale)
        first, second = (builder.sd(f" along {node.label}") for node in self.over)
        return tensor_penalty(shape, (first, second), order, cyclic, basis.centre, self.scale)

    def written_out(self, schema: Schema, axes: Sequence[Axis]) -> Sequence[Term]:
        if not axes:  # it was merged with an identical term
            return []
        splines, options = axis_of(axes, SplineBasis).splines, self.stated()
        options["bounds"] = tuple(end for spline in splines for end in (spline.lower, spline.upper))
        for name in ("cyclic", "knots", "degree", "order") if self.model == "pspline" else ("cyclic",):
            values = tuple(getattr(spline, name) for spline in splines)
            options[name] = values if len(values) > 1 else values[0]
        return [replace(self, options=options)]

    def _spline(self, j: int, distinct: Array) -> Spline:
        node, count, model = self.over[j], len(self.over), self.model

        def option(name: str, default: int | None = None) -> Any:
            value = getattr(self, name)
            if isinstance(value, tuple) and count == 1:
                raise self.error(f"{name}= takes one value for a spline of one covariate.")
            return value[j] if isinstance(value, tuple) else default if value is None else value

        cyclic = option("cyclic")
        if model != "pspline" and (self.knots, self.degree, self.order) != (None, None, None):
            raise self.error(
                f"model={model!r} has a value at every step, so it takes no knots=, degree= or order=."
            )
        order = option("order", 1 if model == "rw1" else 2)
        degree = option("degree", 3 if model == "pspline" else 1)
        if len(distinct) < 3 or distinct[-1] - distinct[0] <= 1e-13 * abs(distinct[0]):
            raise node.error(
                f"{node.label} has too few distinct values for a spline ({len(distinct)}). Use it as an ordinary term."
            )
        lower, upper = float(distinct[0]), float(distinct[-1])
        if (ends := self.bounds) is not None:
            if len(ends) != 2 * count or not (cyclic or ends[2 * j] <= lower <= upper <= ends[2 * j + 1]):
                raise self.error(
                    f"bounds= must give two ends for each covariate, around its values: {node.label} runs from "
                    f"{lower:g} to {upper:g}."
                )
            lower, upper = ends[2 * j : 2 * j + 2]
        elif cyclic:
            # The least value follows the greatest, as January does December, and is not the same point.
            upper += common_step(distinct)[0]
        elif model == "pspline":
            lower, upper = lower - 0.01 * (upper - lower), upper + 0.01 * (upper - lower)
        if model == "pspline":
            knots = option("knots", 20 if count == 1 else 10)
        elif (knots := round((upper - lower) / common_step(distinct)[0]) + 1) > limits.MAX_SPLINE_SIZE:
            raise self.error(
                f"model={model!r} needs {knots:,} steps of {node.label}, and the limit is "
                f"{limits.MAX_SPLINE_SIZE:,}. Round it, or leave out model=."
            )
        spline = Spline(node, lower, upper, knots, degree, order, cyclic)
        allowed = knots >= 2 and degree <= limits.MAX_DEGREE and 1 <= order <= 4
        if not allowed or spline.size <= max(order, degree * cyclic):
            raise self.error(
                f"A spline cannot have knots={knots}, degree={degree} and order={order}. The degree runs from 0 to "
                f"{limits.MAX_DEGREE} and the order from 1 to 4, and there must be more knots than either."
            )
        return spline


def _mean_row(splines: Sequence[Spline], values: Sequence[Array], size: int) -> Array:
    """The basis averaged over one covariate's distinct `values`, or the distinct pairs of two. It centres a curve."""
    if len(splines) == 1:
        entries = splines[0].at(values[0])
    else:
        x, y = distinct_points(np.column_stack(values)).T
        entries = splines[0].at(x).kron(splines[1].at(y), splines[1].size)
    assert entries.values is not None
    return np.bincount(entries.columns.ravel(), entries.values.ravel(), size) / len(entries.columns)
