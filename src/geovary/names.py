"""Comparing the names that users write, and advice for one that was not found."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import reduce

from geovary.errors import listing
from geovary.translation import in_words, tr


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
    names = list(dict.fromkeys(near))
    return tr("Did you mean {offered}? ", offered=_either(names)) if names else ""


def suggestion(name: object, names: Iterable[object], plural: str) -> str:
    """A sentence that offers the nearest names, or else shows what there is."""
    names = list(dict.fromkeys(names))
    if near := nearest(name, names):
        return tr("Did you mean {offered}?", offered=_either(near))
    if names:
        return tr("The {plural} are {names}.", plural=in_words(plural), names=listing(names, most=25))
    return tr("There are no {plural}.", plural=in_words(plural))


def _either(names: Iterable[str]) -> str:
    return reduce(
        lambda first, second: tr("{first} or {second}", first=first, second=second), map(repr, names)
    )
