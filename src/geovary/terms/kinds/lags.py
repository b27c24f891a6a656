"""lags(x, 6): an effect that is spread smoothly over earlier periods.

The effect at each lag is an equal share of the summed slope, plus a departure. The summed slope multiplies the
covariate's mean over the lags, so it can vary like any other slope. The departures are this term's field.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geovary import limits
from geovary.arrays import Array
from geovary.fields.anchored import Anchored
from geovary.fields.splines import difference_penalty, tensor_penalty
from geovary.fields.structure import Structure
from geovary.formula.encoding.column_coding import Coder, Column
from geovary.formula.encoding.frame import Schema
from geovary.formula.parsing.lag_calls import read_lag, window_of
from geovary.formula.parsing.products import Product
from geovary.formula.parsing.syntax import WINDOW, Node
from geovary.terms.axes import Axis, axis_of
from geovary.terms.builder import PIN, Builder
from geovary.terms.lag_basis import LagBasis, basis_at
from geovary.terms.options import Option, count, expression, flag
from geovary.terms.spline_basis import Spline
from geovary.terms.term import Term
from geovary.translation import tr

_MOST_KNOTS, _X_KNOTS = 30, 8
_OF_THE_WINDOW = ("k", "first", "within")


class LagTerm(Term):
    """`over` holds its window: the covariate's mean over the lags."""

    kind = call = "lags"
    common_options = ("prior", "sd")
    curved = Option(flag, False)
    knots = Option(count(2), None)
    x_knots = Option(count(2), None)
    order = Option(count(1), None)

    @classmethod
    def accepted(cls) -> dict[str, Option]:
        return cls.declared() | {name: Option(expression, None) for name in ("first", "within")}

    @property
    def operands(self) -> str:
        return self.over[0].text.removeprefix("lags(").removesuffix(")")

    @property
    def multiplied(self) -> tuple[Product, ...]:
        return ((),)

    @property
    def global_products(self) -> tuple[Product, ...]:
        return (self.over,)

    def label(self, columns: Sequence[Column]) -> str:
        return f"lags({self.over[0].label})"

    def sums_to_zero(self, schema: Schema, baseline: bool) -> bool:
        return self.curved

    def axes(self, columns: Sequence[Column], coder: Coder) -> list[tuple[Axis, ...]]:
        window = self.over[0]
        coder.frame.finite(window)
        values, lags = coder.frame.window(window)[coder.observed], read_lag(window).periods
        if not np.ptp(values, axis=1).any():
            raise self.error(
                tr(
                    "{label} never changes from one period to the next, so its lags cannot be told apart. "
                    "Use it as an ordinary term.",
                    label=window.label,
                )
            )
        knots = self.knots or min(len(lags), _MOST_KNOTS)
        order = self.order or min(2, len(lags) - 1)
        if knots > len(lags) or order > min(2, len(lags) - 1):
            raise self.error(
                tr(
                    "With {count} lags, knots= can be at most {count}, and order= at most {least}.",
                    count=len(lags),
                    least=min(2, len(lags) - 1),
                )
            )
        # With a knot at each lag, each has a value of its own.
        along = Spline(window, lags[0], lags[-1], knots, 1 if knots == len(lags) else 3, order, False)
        name = f"rw{order}" if knots == len(lags) else "pspline"
        weights = np.ones(len(values)) if coder.frame.weights is None else coder.frame.weights[coder.observed]
        if not self.curved:
            if self.x_knots is not None:
                raise self.error(tr("x_knots= needs curved=True."))
            return [(LagBasis(window, along, None, values, weights, name),)]
        return [(LagBasis(window, along, self._across(values, along), values, weights, f"pspline x {name}"),)]

    def _across(self, values: Array, along: Spline) -> Spline:
        if len(np.unique(values)) < 3:
            raise self.error(
                tr("{label} has only two values, so leave out curved=True.", label=self.over[0].label)
            )
        margin = 0.01 * np.ptp(values)
        ends = float(values.min() - margin), float(values.max() + margin)
        across = Spline(self.over[0], *ends, self.x_knots or _X_KNOTS, 3, 2, False)
        if across.size * along.size > limits.MAX_SPLINE_SIZE:
            raise self.error(
                tr(
                    "This term has {value:,} coefficients, and the limit is {max_spline_size:,}. Use "
                    "fewer knots= or x_knots=.",
                    value=across.size * along.size,
                    max_spline_size=limits.MAX_SPLINE_SIZE,
                )
            )
        return across

    def structure(self, builder: Builder) -> Structure:
        basis = axis_of(builder.axes, LagBasis)
        along, across, total = basis.along, basis.across, basis.by_lag.sum(axis=0)
        if across is None:
            return difference_penalty(along.size, along.order, False, total)
        sds = builder.sd(f" along {basis.covariate}"), builder.sd(" along the lags")
        # For each lag, the mean over the rows of the basis in x, and of that basis times the centred covariate.
        shares = basis.weights / basis.weights.sum()
        moments = [
            np.array([shares, shares * (x - basis.mean)]) @ basis_at(across, x) for x in basis.values.T
        ]
        means, products = np.stack(moments, axis=1)
        mean_row = (means.T @ basis.by_lag).ravel()
        surface = tensor_penalty((across.size, along.size), sds, (across.order, along.order), False, mean_row)
        # The fixed effect takes the least-squares line through the summed curve. No row shows a trend over the
        # lags that is the same at every value of the covariate.
        summaries = [np.kron(products.mean(axis=0), total)]
        if along.order > 1:
            summaries.append(np.kron(means.mean(axis=0), (basis.lags - basis.lags.mean()) @ basis.by_lag))
        return Anchored(surface, np.column_stack(summaries), PIN / builder.unit**2)

    def written_out(self, schema: Schema, axes: Sequence[Axis]) -> Sequence[Term]:
        basis = axis_of(axes, LagBasis)
        sizes = {"knots": basis.along.knots, "order": basis.along.order}
        sizes |= {} if basis.across is None else {"x_knots": basis.across.knots}
        return [replace(self, options=self.stated() | sizes)]


def with_windows(node: Node) -> tuple[Node, list[LagTerm]]:
    """The tree with each call of lags() replaced by its window, and the term that each call stands for."""
    if node.kind == "call" and node.value == "lags":
        window = window_of(node)
        own = replace(node, keywords=tuple(pair for pair in node.keywords if pair[0] not in _OF_THE_WINDOW))
        return window, [LagTerm(False, options=LagTerm.read_options(own), over=(window,), written=node)]
    children = [with_windows(child) for child in (*node.operands, *dict(node.keywords).values())]
    terms = [term for _, found in children for term in found]
    if not terms:
        return node, []
    nodes, split = [child for child, _ in children], len(node.operands)
    keywords = tuple(zip(dict(node.keywords), nodes[split:], strict=True))
    return replace(node, operands=tuple(nodes[:split]), keywords=keywords), terms


def lag_terms(
    calls: Sequence[LagTerm], fixed: Sequence[Product], offsets: Sequence[Node], others: Sequence[Term]
) -> tuple[LagTerm, ...]:
    """One term for each window in the rest of a formula, with the options of all the calls that name it."""
    products = [*fixed, *(product for term in others for product in term.multiplied)]
    factors = dict.fromkeys(node for product in products for node in product)
    expressions = [*offsets, *(node for term in others for node in (*term.over, term.per) if node)]
    for node in (*expressions, *(node for node in factors if node.kind != WINDOW)):
        if inside := next((part for part in node.walk() if part.kind == WINDOW), None):
            raise inside.error(
                tr(
                    "lags() stands by itself, in an interaction or in a varying term. Put any function "
                    "inside it, as in lags(log(x), 6), and for a curve write lags(x, 6, curved=True)."
                )
            )
    terms: dict[Node, LagTerm] = {}
    for call in (call for call in calls if call.over[0] in factors):
        window = call.over[0]
        if other := next((node for node in factors if node != window and node.label == window.label), None):
            raise call.error(
                tr(
                    "{window} and {other} would both have the coefficient {label!r}. To let the summed "
                    "effect vary, write vary({window}). To keep both, write I({label}) for one of the "
                    "covariates.",
                    window=window,
                    other=other,
                    label=window.label,
                )
            )
        options: dict[str, Any] = terms[window].options if window in terms else {}
        if differing := [name for name, value in call.options.items() if options.get(name, value) != value]:
            raise call.error(
                tr(
                    "{window} is given two values of {differing}=. Keep one.",
                    window=window,
                    differing=differing[0],
                )
            )
        terms[window] = terms.get(window, call).with_options(**call.options)
    return tuple(terms.values())
