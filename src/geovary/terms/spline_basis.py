"""B-splines on equally spaced knots, frozen at the range of the fitted covariate."""

import math
from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import Frame, Schema
from geovary.formula.parsing.syntax import Node
from geovary.terms.axes import Axis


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
        # Each basis function's values are contiguous, which makes these steps several times quicker.
        share = inside - span
        values = lower = np.ones((1, len(x)))
        for degree in range(1, self.degree + 1):
            lower, rise = values, (share + np.arange(degree)[::-1, None]) / degree
            values = np.zeros((degree + 1, len(x)))
            values[1:] = lower * rise
            values[:-1] += lower * (1 - rise)
        if self.degree and not self.cyclic and (beyond := position - inside).any():
            values[1:] += beyond * lower
            values[:-1] -= beyond * lower
        columns = span + np.arange(self.degree + 1)[:, None]
        return Entries((columns % self.size if self.cyclic else columns).T.copy(), values.T.copy())


@dataclass(frozen=True, eq=False)
class SplineBasis(Axis):
    """The coefficients of one spline, or of the tensor product of several.

    name: the model's name in tables. centre: the weights with which the coefficients sum to zero, if they do.
    """

    splines: tuple[Spline, ...]
    name: str = ""
    centre: Array | None = None

    @property
    def width(self) -> int:
        return math.prod(spline.degree + 1 for spline in self.splines)

    def size(self, schema: Schema) -> int:
        return math.prod(spline.size for spline in self.splines)

    def entries(self, frame: Frame) -> Entries:
        for spline in self.splines:
            if spline not in frame.cache:
                frame.cache[spline] = spline.at(frame.finite(spline.node))
        entries = frame.cache[self.splines[0]]
        for spline in self.splines[1:]:
            entries = entries.kron(frame.cache[spline], spline.size)
        return entries
