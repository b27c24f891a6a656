"""The one error that a user can cause, and the wording shared by its messages."""

import warnings
from collections.abc import Iterable
from itertools import islice

from geovary.translation import plain, tr


class GeovaryError(ValueError):
    """Names the column or term at fault, shows the offending values and says what to do."""


def listing(values: Iterable[object], total: int | None = None, most: int = 5) -> str:
    """The first few values, then how many more there are."""
    if total is None:
        values = list(values)
        total = len(values)
    shown = ", ".join(repr(str(v)) if isinstance(v, str) else str(v) for v in islice(values, most))
    return shown if total <= most else tr("{shown} and {more:,} more", shown=shown, more=total - most)


def warn(text: str, stacklevel: int) -> None:
    """As `warnings.warn`. A warning that held a message could not be sent between processes by pytest and others."""
    warnings.warn(plain(text), stacklevel=stacklevel + 1)
