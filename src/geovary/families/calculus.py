"""The chain rule, and special functions with their derivatives.

A jet is a list: a function's value, then its derivatives in order, up to the third at most.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.special import digamma, gammaln, zeta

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


_STIRLING = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360])
_POWERS = -np.arange(1.0, 12.0, 2.0)
_SERIES_FROM = np.log(12.0)


def stirling_gap(s: Any, order: int) -> Jet:
    """log gamma(x) - x (log x - 1) as a function of s = log x.

    It grows only like s, so densities written with it keep their digits as the dispersion vanishes.
    """
    s = np.asarray(s, float)
    large = s > _SERIES_FROM
    if not large.any():
        return _gap_by_definition(s, order)
    jet = np.empty((order + 1, *s.shape))
    jet[:, large] = _gap_by_series(s[large], order)
    jet[:, ~large] = _gap_by_definition(s[~large], order)
    return list(jet)


def _gap_by_definition(s: Array, order: int) -> Jet:
    x = np.exp(s)
    jet = [gammaln(x + 1) - s - x * (s - 1)]
    if order > 0:
        first = x * (digamma(x + 1) - s)
        jet.append(first - 1)
    if order > 1:
        second = x * x * zeta(2, x + 1)
        jet.append(first + second - x)
    if order > 2:
        jet.append(first + 3 * second - 2 * x**3 * zeta(3, x + 1) - 2 * x)
    return jet


def _gap_by_series(s: Array, order: int) -> Jet:
    inverse = np.exp(-s)
    square = inverse * inverse
    leading = (0.5 * (np.log(2 * np.pi) - s), -0.5, 0.0, 0.0)
    return [
        leading[j] + inverse * np.polyval((_STIRLING * _POWERS**j)[::-1], square) for j in range(order + 1)
    ]


def log_rising(count: Array, s: Any, order: int) -> Jet:
    """log(gamma(r + count) / (gamma(r) r^count)) as a function of s = log r. It tends to 0 as r grows."""
    bounded = np.minimum(s, 300.0)
    with np.errstate(divide="ignore"):
        gain = softplus(np.log(count) - bounded, order)
    # The jet of log(r + count).
    total = up_to(order, lambda: bounded + gain[0], lambda: 1 - gain[1], lambda: gain[2], lambda: -gain[3])
    grown = np.exp(bounded) * gain[0]
    main = up_to(
        order,
        lambda: grown + count * (gain[0] - 1),
        lambda: grown - count,
        lambda: grown - count * total[1],
        lambda: grown - count * (total[1] + total[2]),
    )
    upper, lower = compose(stirling_gap(total[0], order), total), stirling_gap(bounded, order)
    return [m + (a - b) for m, a, b in zip(main, upper, lower, strict=True)]
