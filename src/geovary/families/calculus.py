"""The chain rule, and softplus with its derivatives.

A jet is a list: a function's value, then its derivatives in order, up to the third at most.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from geovary.arrays import Array

Jet: TypeAlias = list[Any]

_LARGEST_EXPONENT = 700.0


def compose(outer: Jet, inner: Jet) -> Jet:
    """The jet of f(g(x)), from that of f at g(x) and that of g at x."""
    jet = [outer[0]]
    if len(outer) > 1:
        jet.append(outer[1] * inner[1])
    if len(outer) > 2:
        bent = outer[2] * inner[1]
        jet.append(bent * inner[1] + outer[1] * inner[2])
    if len(outer) > 3:
        jet.append(outer[3] * inner[1] ** 2 * inner[1] + 3 * bent * inner[2] + outer[1] * inner[3])
    return jet


def up_to(order: int, *terms: Callable[[], Any]) -> Jet:
    """Computes only the terms asked for."""
    return [term() for term in terms[: order + 1]]


def clipped(x: Any, *, low: float = -np.inf, high: float = np.inf) -> Any:
    """x itself if it lies within the bounds, which NumPy finds out far sooner than it could clip."""
    values = np.asarray(x)
    below = high == np.inf or values.max(initial=high) <= high
    return x if below and (low == -np.inf or values.min(initial=low) >= low) else values.clip(low, high)


def softplus(x: Array, order: int) -> Jet:
    """log(1 + exp(x)), whose derivative is the logistic function."""
    bounded = clipped(x, high=_LARGEST_EXPONENT)
    odds = np.exp(bounded)
    jet = [np.log1p(odds) if bounded is x else np.maximum(np.log1p(odds), x)]
    if order > 0:
        total = 1 + odds
        jet.append(odds / total)
    if order > 1:
        jet.append(jet[1] / total)
    if order > 2:
        jet.append(jet[2] * (1 - 2 * jet[1]))
    return jet
