"""Everything that a formula may compute. No other function can be reached from one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geovary.arrays import Array


def _logit(p: Array) -> Array:
    return np.log(p) - np.log1p(-p)


def _logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _log(x: Array, base: Array | None = None) -> Array:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _round(x: Array, digits: Any = 0) -> Array:
    return np.round(x * 10.0**digits) / 10.0**digits


def _ifelse(test: Array, yes: Array, no: Array) -> Array:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


_OF_ONE = "log1p log2 log10 exp expm1 sqrt abs sign floor trunc sin cos tan tanh".split()  # noqa: SIM905

# Each with the names of its arguments, and how many of them it needs.
ELEMENTWISE: dict[str, tuple[Callable[..., Array], tuple[str, ...], int]] = {
    **{name: (getattr(np, name), ("x",), 1) for name in _OF_ONE},
    "ceiling": (np.ceil, ("x",), 1),
    "asin": (np.arcsin, ("x",), 1),
    "asinh": (np.arcsinh, ("x",), 1),
    "atan": (np.arctan, ("x",), 1),
    "as.integer": (np.trunc, ("x",), 1),
    "logit": (_logit, ("x",), 1),
    "qlogis": (_logit, ("x",), 1),
    "plogis": (_logistic, ("x",), 1),
    "log": (_log, ("x", "base"), 1),
    "round": (_round, ("x", "digits"), 1),
    "pmin": (np.minimum, ("x", "y"), 2),
    "pmax": (np.maximum, ("x", "y"), 2),
    "ifelse": (_ifelse, ("test", "yes", "no"), 3),
}

FACTOR_FUNCTIONS = ("factor", "as.factor", "C", "relevel")

# The names of each function's arguments, and how many of them it needs.
FUNCTIONS: dict[str, tuple[tuple[str, ...], int]] = {
    **{name: entry[1:] for name, entry in ELEMENTWISE.items()},
    **dict.fromkeys(FACTOR_FUNCTIONS, (("x", "ref"), 1)),
    "I": (("x",), 1),
    "as.numeric": (("x",), 1),
    "center": (("x",), 1),
    "scale": (("x", "center", "scale"), 1),
    "lag": (("x", "k", "within"), 1),
    "ns": (("x", "df", "knots", "Boundary.knots"), 1),
    "cut": (("x", "breaks", "labels", "include.lowest", "right"), 2),
    "poly": (("x", "degree", "raw"), 2),
}

ARITHMETIC: dict[str, Callable[..., Array]] = {
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "negative": np.negative,
}

LOGIC: dict[str, Callable[..., Array]] = {
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
    "!": np.logical_not,
}


def fit_polynomials(x: Array, degree: int, weights: Array) -> tuple[Array, Array]:
    """The shifts and squared norms of the three-term recurrence for polynomials orthogonal over x."""
    shifts, norms = np.zeros(degree), np.full(degree + 1, weights.sum())
    before, current = np.zeros_like(x), np.ones_like(x)
    for j in range(degree):
        shifts[j] = (weights * x) @ current**2 / norms[j]
        before, current = current, (x - shifts[j]) * current - norms[j] / norms[j - 1] * before
        norms[j + 1] = (weights * current) @ current
    return shifts, norms


def polynomials(x: Array, shifts: Array, norms: Array) -> Array:
    """Those polynomials at x, (n, degree), each of unit length over the values that they were fitted to."""
    values = [np.zeros_like(x), np.ones_like(x)]
    for j, shift in enumerate(shifts):
        values.append((x - shift) * values[-1] - norms[j] / norms[j - 1] * values[-2])
    return np.column_stack(values[2:]) / np.sqrt(norms[1:])
