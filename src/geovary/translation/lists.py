"""Lists and runs of sentences, with each language's own punctuation. Empty items are left out."""

from collections.abc import Callable, Iterable

from geovary.translation.message import as_message, tr, translated


def sentences(*items: str) -> str:
    """Whole sentences, one after another."""
    return _linked(
        map(as_message, items), lambda first, second: tr("{first} {second}", first=first, second=second)
    )


def commas(items: Iterable[str]) -> str:
    """Names or short phrases, as "a, b, c"."""
    return _linked(items, lambda first, second: tr("{first}, {second}", first=first, second=second))


def clauses(items: Iterable[str]) -> str:
    """Longer items, as "a; b; c"."""
    return _linked(items, lambda first, second: tr("{first}; {second}", first=first, second=second))


def joined(items: Iterable[str]) -> str:
    """A list in prose: "a and b", or "a, b, and c"."""
    kept = [item for item in items if item]
    if len(kept) < 3:
        return _linked(kept, lambda first, second: tr("{first} and {last}", first=first, last=second))
    return tr("{first}, and {last}", first=commas(kept[:-1]), last=kept[-1])


def _linked(items: Iterable[str], link: Callable[[str, str], str]) -> str:
    kept = [item for item in items if item]
    if len(kept) < 2:
        return translated(kept[0]) if kept else ""
    # Halving keeps a long list from nesting deeply.
    half = len(kept) // 2
    return link(_linked(kept[:half], link), _linked(kept[half:], link))
