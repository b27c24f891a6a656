"""ns(x, df): a cubic spline without a penalty, which is a straight line beyond its outer knots."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from geovary import limits
from geovary.arguments import is_number
from geovary.arrays import Array
from geovary.formula.parsing.syntax import Node
from geovary.weighted import quantiles


@dataclass(frozen=True, eq=False)
class NaturalSpline:
    """knots: all of them in order, the outer two included. It is zero at the first."""

    knots: Array

    @classmethod
    def fitted(cls, call: Node, x: Array, weights: Array, options: dict[str, Any]) -> Self:
        """Unless they are given, the outer knots are the ends of x, and the inner ones its quantiles."""
        asked: list[Any] = [options.get(name) for name in ("df", "knots", "Boundary.knots")]
        df, inner, ends = asked
        if (df is None) == (inner is None):
            raise call.error(
                "ns() takes a number of columns or the inner knots: ns(x, 3) or ns(x, knots=c(5, 10))."
            )
        if df is not None and df not in range(1, limits.MAX_NATURAL_DF + 1):
            raise call.error(f"The df of {call} must be a whole number from 1 to {limits.MAX_NATURAL_DF}.")
        given = [np.atleast_1d(np.array(values, object)) for values in (inner, ends) if values is not None]
        if not all(is_number(v) for values in given for v in values) or np.size(ends) != (
            1 if ends is None else 2
        ):
            raise call.error("knots= takes numbers, and Boundary.knots= takes two, as in c(0, 40).")
        low, high = sorted(ends) if ends else (x.min(initial=np.inf), x.max(initial=-np.inf))
        inside = (low <= x) & (x <= high)
        if len(np.unique(x[inside])) <= (df or np.size(inner) + 1):
            raise call.error(f"{call} needs more distinct values than it has columns. Use fewer.")
        if inner is None:
            shares = np.arange(1, df) / df
            inner = quantiles(x[inside], shares, weights[inside])
        knots = np.concatenate([[low], np.sort(np.atleast_1d(inner)), [high]])
        if (np.diff(knots) <= 0).any():
            shown = ", ".join(f"{knot:.6g}" for knot in knots)
            raise call.error(
                f"The knots of {call} would be {shown}, and each must lie above the last. Give knots= that lie "
                "apart, and inside the covariate's range."
            )
        return cls(knots)

    def at(self, x: Array) -> Array:
        """The basis, (len(x), knots - 1): the cubic B-splines, combined so that none bends at an outer knot."""
        from scipy.interpolate import BSpline

        ends, count = self.knots[[0, -1]], len(self.knots) + 2
        splines = BSpline(np.pad(self.knots, 3, mode="edge"), np.eye(count)[:, 1:], 3)
        straight = np.linalg.qr(splines(ends, 2).T, mode="complete")[0][:, 2:]
        nearest = np.clip(x, *ends)
        return (splines(nearest) + (x - nearest)[:, None] * splines(nearest, 1)) @ straight
