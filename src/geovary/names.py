"""Comparing the names that users write, and advice for one that was not found."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from geovary.errors import listing


def folded(name: object) -> str:
    """A name without its letter case, and with spaces and underscores alike."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def nearest(name: object, names: Iterable[object]) -> list[str]:
    """Up to three of the names, the likeliest first."""
    spellings = list(dict.fromkeys(map(str, names)))
    close = get_close_matches(folded(name), {folded(other) for other in spellings})
    return [other for key in close for other in spellings if folded(other) == key]


def did_you_mean(near: Iterable[str]) -> str:
    """A sentence and the space after it, or nothing."""
    offered = " or ".join(map(repr, dict.fromkeys(near)))
    return offered and f"Did you mean {offered}? "


def suggestion(name: object, names: Iterable[object], plural: str) -> str:
    """A sentence that offers the nearest names, or else shows what there is."""
    names = list(dict.fromkeys(names))
    every = f"The {plural} are {listing(names, most=25)}." if names else f"There are no {plural}."
    return did_you_mean(nearest(name, names)).rstrip() or every
