"""breakpt(x) and logistic(x): effects that level off at a threshold, which is estimated."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from geovary.arrays import Array
from geovary.fields.structure import Structure
from geovary.fields.threshold import BreakpointCurve, LogisticCurve, ThresholdCurve
from geovary.formula.encoding.column_coding import Coder, Column
from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import Schema
from geovary.formula.parsing.syntax import Node
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import beta_density, make_hyper, normal_density
from geovary.parameters.scales import Log, Logit
from geovary.terms.axes import Axis, axis_of
from geovary.terms.builder import Builder
from geovary.terms.kinds.smooth import CurveTerm
from geovary.terms.options import Option, distribution, number
from geovary.terms.spline_basis import Spline, SplineBasis
from geovary.terms.term import SumReader
from geovary.translation import tr

# The curve is exact at each knot, and straight between them. There is one at every fitted value, up to so many,
# and so many more evenly over their range. Outside it they lie ever further apart, up to 100 times that range.
_MOST_OBSERVED, _EVEN = 2000, 1000
_OUTSIDE = np.sinh(np.linspace(0, math.asinh(100 / 0.05), 201)[1:]) * 0.05
# That of a fixed effect, per sd of its column and in the predictor's unit.
_PRIOR_VARIANCE = 1000.0


@dataclass(frozen=True)
class Knots(Spline):
    """A spline of degree 1 with knots at any `positions`. `lower` and `upper` are the ends of the fitted values."""

    positions: Array = field(compare=False)

    def at(self, x: Array) -> Entries:
        knots = self.positions
        span = np.clip(np.searchsorted(knots, x, side="right") - 1, 0, len(knots) - 2)
        share = (x - knots[span]) / (knots[span + 1] - knots[span])
        return Entries(span[:, None] + np.arange(2), np.column_stack([1 - share, share]))


@dataclass(frozen=True, eq=False)
class _KnotBasis(SplineBasis):
    """`centre` holds the share of the fitted rows at each knot. centred: the curve averages zero over them."""

    centred: bool = True


class ThresholdTerm(CurveTerm):
    """One coefficient times a curve of one covariate, whose shape has parameters of its own."""

    kind = "threshold"
    common_options = ()
    has_variance = False
    curve: ClassVar[type[ThresholdCurve]]
    # The fewest distinct values that can settle the curve's parameters, beside its coefficient and an intercept.
    least_values: ClassVar[int]

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {name: option for name, option in super().declared().items() if name != "by"}

    @classmethod
    def from_call(cls, call: Node, options: dict[str, Any], read_sum: SumReader) -> Self:
        if len(call.operands) != 1:
            raise call.error(tr("{call}() takes one covariate, as in {call}(depth).", call=cls.call))
        return super().from_call(call, options, read_sum)

    def brings_global_effects(self, schema: Schema) -> bool:
        return False

    def axes(self, columns: Sequence[Column], coder: Coder) -> list[tuple[Axis, ...]]:
        [node], [values] = self.over, self.covariates(coder)
        if len(distinct := np.unique(values)) < self.least_values:
            raise node.error(
                tr(
                    "{name} has too few distinct values for a threshold ({count}). Use it as an ordinary term.",
                    name=node.label,
                    count=len(distinct),
                )
            )
        lower, upper = float(distinct[0]), float(distinct[-1])
        observed = distinct[np.linspace(0, len(distinct) - 1, _MOST_OBSERVED).astype(int)]
        even = np.linspace(lower, upper, _EVEN)
        # Whether rounding sets an even knot apart from an observed one must not change their number.
        nearest = np.abs(even - observed[np.searchsorted((observed[1:] + observed[:-1]) / 2, even)])
        beyond = (upper - lower) * _OUTSIDE
        positions = np.unique(
            np.r_[lower - beyond, observed, even[nearest > 1e-9 * (upper - lower)], upper + beyond]
        )
        knots = Knots(node, lower, upper, len(positions), 1, 1, False, positions)
        entries = knots.at(values)
        assert entries.values is not None
        shares = np.bincount(entries.columns.ravel(), entries.values.ravel(), len(positions)) / len(values)
        return [(_KnotBasis((knots,), self.call, shares, coder.centred and coder.standardize),)]

    def structure(self, builder: Builder) -> Structure:
        basis = axis_of(builder.axes, _KnotBasis)
        [knots], shares = basis.splines, basis.centre
        hypers = builder.own("threshold", self.hypers, builder.label, knots, shares)
        return self.curve(
            hypers, knots.positions, shares, basis.centred, 1 / (_PRIOR_VARIANCE * builder.unit**2)
        )

    @abstractmethod
    def hypers(self, label: str, knots: Knots, shares: Array) -> tuple[Hyper, ...]:
        """The parameters of the curve's shape."""


class BreakpointTerm(ThresholdTerm):
    call, curve, least_values = "breakpt", BreakpointCurve, 3

    breakpoint = Option(number, None)
    breakpoint_prior = Option(distribution, None, prior_of="breakpoint")

    def hypers(self, label: str, knots: Knots, shares: Array) -> tuple[Hyper, ...]:
        # Anywhere outside the fitted values, the effect would be a straight line or nothing.
        scale, even = Logit(knots.lower, knots.upper), partial(beta_density, 1.0, 1.0)
        start = float(knots.positions @ shares)
        return (make_hyper(label, "breakpoint", scale, start, even, self.breakpoint_prior, self.breakpoint),)


class LogisticTerm(ThresholdTerm):
    call, curve, least_values = "logistic", LogisticCurve, 4

    s50 = Option(number, None)
    s50_prior = Option(distribution, None, prior_of="s50")
    width = Option(number, None)
    width_prior = Option(distribution, None, prior_of="width")

    def hypers(self, label: str, knots: Knots, shares: Array) -> tuple[Hyper, ...]:
        mean, span = float(knots.positions @ shares), knots.upper - knots.lower
        sd = math.sqrt((knots.positions - mean) ** 2 @ shares)
        # The data may show only one bend of the curve, so s50 can lie outside them. The prior gives that 1 in 7.
        around, inside = Logit(knots.lower - span, knots.upper + span), partial(beta_density, 9.0, 9.0)
        widths = partial(normal_density, math.log(sd), 1.2)
        return (
            make_hyper(label, "s50", around, mean, inside, self.s50_prior, self.s50),
            make_hyper(label, "width", Log(), sd, widths, self.width_prior, self.width),
        )
