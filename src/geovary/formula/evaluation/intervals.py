"""cut(x, breaks): the interval in which each value lies, as a factor."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from geovary import limits
from geovary.arrays import Array
from geovary.formula.evaluation.values import FactorValues, level_name
from geovary.formula.parsing.syntax import Node


@dataclass(frozen=True, eq=False)
class Intervals:
    """right: each holds its upper end, and not its lower. closed: both outer ends are held."""

    breaks: Array
    labels: pd.Index
    right: bool
    closed: bool

    @classmethod
    def fitted(cls, call: Node, x: Array, options: dict[str, Any]) -> Self:
        """One number in place of the breaks asks for so many equal intervals over the range of x."""
        given, right, closed = (
            options["breaks"],
            options.get("right", True),
            options.get("include.lowest", False),
        )
        if not (isinstance(right, bool) and isinstance(closed, bool)):
            raise call.error("right= and include.lowest= take TRUE or FALSE.")
        if isinstance(given, tuple):
            breaks = np.sort(given) if all(isinstance(end, float) for end in given) else np.empty(0)
            ends = [f"{end:.12g}" for end in breaks]
            if len(breaks) < 3 or len(set(ends)) < len(ends) or np.isnan(breaks).any():
                raise call.error(
                    "cut() needs three or more different breaks, as in cut(x, c(0, 5, 15, Inf))."
                )
        else:
            breaks = _equal_breaks(call, x, given)
            shortened = ([_rounded(end, digits) for end in breaks] for digits in range(3, 18))
            ends = next(texts for texts in shortened if len(set(texts)) == len(texts))
        labels = _labels([end.replace("inf", "Inf") for end in ends], right, closed)
        if (own := options.get("labels")) is not None:
            if not (isinstance(own, tuple) and len(set(map(level_name, own))) == len(own) == len(labels)):
                raise call.error(f"labels= takes a different name for each of the {len(labels)} intervals.")
            labels = list(map(level_name, own))
        return cls(breaks, pd.Index(labels, dtype=object), right, closed)

    def of(self, x: Array) -> FactorValues:
        """A value that is missing, or outside the breaks, has no level."""
        codes = np.searchsorted(self.breaks, x, "left" if self.right else "right") - 1
        if self.closed:
            codes[x == self.breaks[0 if self.right else -1]] = 0 if self.right else len(self.labels) - 1
        return FactorValues(np.where(codes < len(self.labels), codes, -1), self.labels)


def _equal_breaks(call: Node, x: Array, count: Any) -> Array:
    if count not in range(2, limits.MAX_FIXED):
        raise call.error(
            "cut() takes a number of intervals, 2 or more, or the breaks, as in c(0, 5, 15, Inf)."
        )
    if not len(x) or np.ptp(x) <= 1e-10 * abs(x).max():
        raise call.error(f"{call} cannot be computed, because its values are constant. Remove it.")
    breaks = np.linspace(x.min(), x.max(), int(count) + 1)
    # The least and the greatest value must each fall inside an interval.
    breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(x) / 1000
    return breaks


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):.15g}"


def _labels(ends: list[str], right: bool, closed: bool) -> list[str]:
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed and right:
        labels[0] = f"[{labels[0][1:]}"
    elif closed:
        labels[-1] = f"{labels[-1][:-1]}]"
    return labels
