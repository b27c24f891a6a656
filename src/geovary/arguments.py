"""Checks of the arguments that users pass."""

from collections.abc import Iterable
from math import isfinite
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from geovary.errors import GeovaryError, listing
from geovary.names import did_you_mean, nearest


def choice(name: str, value: Any, allowed: Iterable[Any]) -> None:
    allowed = list(allowed)
    if not (value is None or isinstance(value, str)) or value not in allowed:
        raise GeovaryError(f"{name}={value!r} is not known. {suggestion(value, allowed)}")


def suggestion(value: object, allowed: Iterable[object]) -> str:
    allowed = list(allowed)
    return f"{did_you_mean(nearest(value, allowed))}Use one of {listing(allowed, most=20)}."


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def number(name: str, value: Any) -> float:
    if not is_number(value):
        raise GeovaryError(f"{name}={value!r} is not a finite number. Give one.")
    return float(value)


def positive(name: str, value: Any) -> float:
    if not (is_number(value) and value > 0):
        raise GeovaryError(f"{name}={value!r} must be a number above 0.")
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise GeovaryError(f"{name}={value!r} must be a whole number, {least} or more.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise GeovaryError(f"{name}={value!r} must be True or False.")
    return bool(value)


def tail(level: Any) -> float:
    """The probability left out on each side of an interval."""
    if not 0 < number("level", level) < 1:
        raise GeovaryError(f"level={level!r} must lie between 0 and 1. For a 95% interval give level=0.95.")
    return (1 - float(level)) / 2


def generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(None if seed is None else count("seed", seed, 0))


def text(argument: str, value: Any, example: str) -> None:
    if not isinstance(value, str):
        raise GeovaryError(f"{argument}={value!r} must be one name, such as {example!r}.")


def path(argument: str, value: Any) -> None:
    if not isinstance(value, str | PathLike):
        raise GeovaryError(
            f"{argument}= takes a name on the disk, as text or a Path, not {type(value).__name__}."
        )


def names(argument: str, value: Any, example: str) -> list[str]:
    """An argument that is one name or several, as a list."""
    listed = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    for name in listed:
        text(argument, name, example)
    return listed
