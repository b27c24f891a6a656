"""The languages on offer, the one in use, and each one's catalogues."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from babel.messages import Catalog

LANGUAGES = {"en": "English", "zh": "简体中文"}
# As a web page names them.
TAGS = {"en": "en", "zh": "zh-Hans"}

# Changes the English of a message before it is looked up, as the app does to name its controls.
Reword: TypeAlias = Callable[[str], str]

_current: ContextVar[tuple[str, Reword]] = ContextVar("language", default=("en", str))


def current_language() -> str:
    return _current.get()[0]


def current_rewording() -> Reword:
    return _current.get()[1]


@contextmanager
def speaking(code: str, reword: Reword = str) -> Iterator[None]:
    """Makes one of `LANGUAGES` the language in use, for this thread or task alone."""
    token = _current.set((code, reword))
    try:
        yield
    finally:
        _current.reset(token)


@cache
def catalogues(code: str) -> "dict[str, Catalog]":
    """A language's .po files, by name. They are read as they are, so no compiled copy can fall behind."""
    from babel.messages.pofile import read_po

    found = {}
    for path in sorted((Path(__file__).parent / code).glob("*.po")):
        with path.open("rb") as file:
            found[path.name] = read_po(file, locale=code, abort_invalid=True)
    return found


@cache
def translations(code: str) -> dict[tuple[str, str], str]:
    """Each translation, by its context and its English. Chinese has one form for any number."""
    return {
        (entry.context or "", _first(entry.id)): _first(entry.string)
        for catalogue in catalogues(code).values()
        for entry in catalogue
        if entry.id
    }


def _first(forms: str | tuple[str, ...] | list[str] | None) -> str:
    return forms[0] if isinstance(forms, tuple | list) else forms or ""
