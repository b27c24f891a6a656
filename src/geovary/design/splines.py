"""B-splines on equally spaced knots, frozen at the range of the fitted covariate."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.design.entries import Entries
from geovary.design.formula import Term
from geovary.design.frame import Frame
from geovary.design.spelling import term_error
from geovary.design.syntax import Node
from geovary.domains.points import distinct_points
from geovary.domains.time.lattice import common_step


@dataclass(frozen=True)
class Spline:
    """`knots` run from lower to upper, both included. Past them the curve is a straight line, or it repeats."""

    node: Node
    lower: float
    upper: float
    knots: int
    degree: int
    order: int
    cyclic: bool

    @property
    def size(self) -> int:
        return self.knots - 1 + (0 if self.cyclic else self.degree)

    def at(self, x: Array) -> Entries:
        spans = self.knots - 1
        position = (x - self.lower) / (self.upper - self.lower) * spans
        inside = position % spans if self.cyclic else np.clip(position, 0, spans)
        span = np.minimum(inside.astype(np.intp), spans - 1)
        share = (inside - span)[:, None]
        values = lower = np.ones((len(x), 1))
        for degree in range(1, self.degree + 1):
            lower, rise = values, (share + np.arange(degree)[::-1]) / degree
            values = np.zeros((len(x), degree + 1))
            values[:, 1:] = lower * rise
            values[:, :-1] += lower * (1 - rise)
        if self.degree and not self.cyclic and (beyond := (position - inside)[:, None]).any():
            values[:, 1:] += beyond * lower
            values[:, :-1] -= beyond * lower
        return Entries((span[:, None] + np.arange(self.degree + 1)) % self.size, values)


def learn_splines(term: Term, frame: Frame, observed: Array) -> tuple[tuple[Spline, ...], Array]:
    """One spline for each covariate, and the weights of the coefficients that make the term sum to zero."""
    values = []
    for node in term.over:
        column = frame.finite(node)
        if column.ndim > 1:
            raise node.error(f"{node} has several columns, and a spline needs one.")
        values.append(column[observed])
    splines = tuple(_spline(term, j, np.unique(x)) for j, x in enumerate(values))
    size = math.prod(spline.size for spline in splines)
    if size > limits.MAX_SPLINE_SIZE:
        raise term_error(
            term,
            f"This spline has {size:,} coefficients, and the limit is {limits.MAX_SPLINE_SIZE:,}. Use fewer knots=.",
        )
    if term.options.get("model", "pspline") != "pspline":
        return splines, np.full(size, 1 / size)
    if len(splines) == 1:
        entries = splines[0].at(np.unique(values[0]))
    else:
        x, y = distinct_points(np.column_stack(values)).T
        entries = splines[0].at(x).kron(splines[1].at(y), splines[1].size)
    assert entries.values is not None
    return splines, np.bincount(entries.columns.ravel(), entries.values.ravel(), size) / len(entries.columns)


def _spline(term: Term, j: int, distinct: Array) -> Spline:
    node, count, options = term.over[j], len(term.over), term.options

    def option(name: str, default: Any) -> Any:
        value = options.get(name, default)
        if isinstance(value, tuple) and count == 1:
            raise term_error(term, f"{name}= takes one value for a spline of one covariate.")
        return value[j] if isinstance(value, tuple) else value

    model, cyclic = options.get("model", "pspline"), option("cyclic", False)
    if model != "pspline" and options.keys() & {"knots", "degree", "order"}:
        raise term_error(
            term, f"model={model!r} has a value at every step, so it takes no knots=, degree= or order=."
        )
    order, degree = (
        option("order", 1 if model == "rw1" else 2),
        option("degree", 3 if model == "pspline" else 1),
    )
    if len(distinct) < 3 or distinct[-1] - distinct[0] <= 1e-13 * abs(distinct[0]):
        raise node.error(
            f"{node.label} has too few distinct values for a spline ({len(distinct)}). Use it as an ordinary term."
        )
    lower, upper = float(distinct[0]), float(distinct[-1])
    if "bounds" in options:
        ends = options["bounds"]
        if len(ends) != 2 * count or not (cyclic or ends[2 * j] <= lower <= upper <= ends[2 * j + 1]):
            raise term_error(
                term,
                f"bounds= must give two ends for each covariate, around its values: {node.label} runs from "
                f"{lower:g} to {upper:g}.",
            )
        lower, upper = ends[2 * j : 2 * j + 2]
    elif cyclic:
        # The least value follows the greatest, as January does December, and is not the same point.
        upper += common_step(distinct)[0]
    elif model == "pspline":
        lower, upper = lower - 0.01 * (upper - lower), upper + 0.01 * (upper - lower)
    knots = (
        option("knots", 20 if count == 1 else 10)
        if model == "pspline"
        else round((upper - lower) / common_step(distinct)[0]) + 1
    )
    if model != "pspline" and knots > limits.MAX_SPLINE_SIZE:
        raise term_error(
            term,
            f"model={model!r} needs {knots:,} steps of {node.label}, and the limit is "
            f"{limits.MAX_SPLINE_SIZE:,}. Round it, or leave out model=.",
        )
    spline = Spline(node, lower, upper, knots, degree, order, cyclic)
    if (
        knots < 2
        or degree > limits.MAX_DEGREE
        or not 1 <= order <= 4
        or spline.size <= max(order, degree * cyclic)
    ):
        raise term_error(
            term,
            f"A spline cannot have knots={knots}, degree={degree} and order={order}. The degree runs from 0 to "
            f"{limits.MAX_DEGREE} and the order from 1 to 4, and there must be more knots than either.",
        )
    return spline
