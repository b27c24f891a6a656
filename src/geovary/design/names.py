"""Advice for a name that was not found."""

from collections.abc import Iterable
from difflib import get_close_matches

from geovary.errors import listing
from geovary.read.columns import folded


def suggestion(name: str, names: Iterable[str], plural: str) -> str:
    """A sentence that offers the nearest names, or else shows what there is."""
    names = list(dict.fromkeys(names))
    close = get_close_matches(folded(name), [folded(other) for other in names], n=3, cutoff=0.6)
    if near := [other for other in names if folded(other) in close]:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"The {plural} are {listing(names, most=25)}." if names else f"There are no {plural}."
