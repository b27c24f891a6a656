"""The chain rule, and softplus with its derivatives.

A jet is a list: a function's value, then its derivatives in order, up to the third at most.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from geovary.arrays import Array

Jet: TypeAlias = list[Any]


def compose(outer: Jet, inner: Jet) -> Jet:
    """The jet of f(g(x)), from that of f at g(x) and that of g at x."""
    jet = [outer[0]]
    if len(outer) > 1:
        jet.append(outer[1] * inner[1])
    if len(outer) > 2:
        bent = outer[2] * inner[1]
        jet.append(bent * inner[1] + outer[1] * inner[2])
    if len(outer) > 3:
        jet.append(outer[3] * inner[1] ** 3 + 3 * bent * inner[2] + outer[1] * inner[3])
    return jet


def up_to(order: int, *terms: Callable[[], Any]) -> Jet:
    """Computes only the terms asked for."""
    return [term() for term in terms[: order + 1]]


def softplus(x: Array, order: int) -> Jet:
    """log(1 + exp(x)), whose derivative is the logistic function."""
    small = np.exp(-np.abs(x))
    jet = [np.maximum(x, 0.0) + np.log1p(small)]
    if order > 0:
        larger = 1 / (1 + small)
        smaller = small * larger
        jet.append(np.where(x > 0, larger, smaller))
    if order > 1:
        jet.append(smaller * larger)
    if order > 2:
        jet.append(jet[2] * (1 - 2 * jet[1]))
    return jet
