"""Messages within lists and dictionaries: translating them all, and keeping them in JSON."""

from collections.abc import Callable
from typing import Any

from geovary.translation.message import Message, Source, translated

_SOURCE = "message made from"


def all_translated(document: Any) -> Any:
    return _each(document, translated)


def stored(document: Any) -> Any:
    """The document with each message as a dictionary that JSON can hold, and `restored` can read."""
    return _each(document, lambda message: {_SOURCE: stored(list(message.source))})


def restored(document: Any) -> Any:
    """The reverse of `stored`, in the language in use."""
    if isinstance(document, list):
        return [restored(item) for item in document]
    if not isinstance(document, dict):
        return document
    if list(document) == [_SOURCE]:
        return translated(Message("", Source(*restored(document[_SOURCE]))))
    return {key: restored(value) for key, value in document.items()}


def _each(document: Any, change: Callable[[Message], Any]) -> Any:
    if isinstance(document, dict):
        return {key: _each(value, change) for key, value in document.items()}
    if isinstance(document, list | tuple):
        return [_each(item, change) for item in document]
    return change(document) if isinstance(document, Message) else document
