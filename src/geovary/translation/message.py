"""A sentence that remembers how it was made, so that it can be given again in another language."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from string import Formatter
from typing import Any, NamedTuple, Self
from unicodedata import east_asian_width

from geovary.translation.languages import current_language, current_rewording, translations

_FORMATTER = Formatter()
_CAPITAL = "capital"


class Source(NamedTuple):
    """What a message was made from.

    Attributes:
        context: tells apart two meanings of the same English.
        key: the English by which the catalogues know it.
        english: the same, or its plural.
        values: the text for each placeholder, such as "{rows:,}".
    """

    context: str
    key: str
    english: str
    values: dict[str, str]


class Message(str):
    """Text in the language that was in use when it was made. `translated` gives it in the one in use now."""

    source: Source

    def __new__(cls, text: str, source: Source) -> Self:
        message = super().__new__(cls, text)
        message.source = source
        return message

    def __getnewargs__(self) -> tuple[str, Source]:  # type: ignore[override]
        return str.__str__(self), self.source

    def __str__(self) -> str:
        """Itself, so that `str(error)` can still be translated."""
        return self


def tr(english: str, /, **values: Any) -> str:
    """A whole sentence or label in the language in use, with its named placeholders filled as by `str.format`."""
    return _made("", (english,), english, values)


def tr_as(context: str, english: str, /, **values: Any) -> str:
    """As `tr`, for a short label whose translation depends on what it is used for."""
    return _made(context, (english,), english, values)


def tr_plural(singular: str, plural: str, n: int, /, **values: Any) -> str:
    """As `tr`, for a sentence whose English depends on the count `n`, which is also a placeholder."""
    return _made("", (singular, plural), singular if n == 1 else plural, {"n": n, **values})


def translated(text: str) -> str:
    """A message in the language in use now. Any other text, such as a user's own, is returned as it is."""
    if not isinstance(text, Message):
        return text
    values = {placeholder: translated(value) for placeholder, value in text.source.values.items()}
    return _written(text.source._replace(values=values))


def plain(text: str) -> str:
    """As `translated`, but an ordinary str, for users' own tools. Some, such as YAML's, refuse a subclass."""
    return str.__str__(translated(text))


def as_message(sentence: str) -> str:
    """A message, or else a sentence that was not made by `tr`, as one that can at least be reworded."""
    if isinstance(sentence, Message):
        return translated(sentence)
    english = sentence.replace("{", "{{").replace("}", "}}")
    return _written(Source("", english, english, {}))


def refilled(message: Message, **values: str) -> str:
    """The same message with other text in some of its placeholders."""
    changed = {f"{{{name}}}": translated(value) for name, value in values.items()}
    return translated(Message("", message.source._replace(values=message.source.values | changed)))


def capitalised(text: str) -> str:
    """With a capital first letter whenever it is given in English. In Chinese, that could only be a user's name."""
    return _written(Source(_CAPITAL, "{text}", "{text}", {"{text}": translated(text)}))


def placeholders(template: str) -> Iterator[str]:
    return (placeholder for _, placeholder in _pieces(template) if placeholder)


@lru_cache(maxsize=4096)
def _pieces(template: str) -> list[tuple[str, str]]:
    """Each stretch of literal text, and the placeholder that follows it."""
    return [
        (literal, f"{{{name}{f'!{how}' if how else ''}{f':{spec}' if spec else ''}}}" if name else "")
        for literal, name, spec, how in _FORMATTER.parse(template)
    ]


def _made(context: str, forms: tuple[str, ...], english: str, values: dict[str, Any]) -> Message:
    filled = {}
    for placeholder in placeholders(" ".join(forms)):
        value = values.get(placeholder[1:-1])
        value = str(value) if isinstance(value, Exception) else value
        filled[placeholder] = (
            translated(value) if isinstance(value, Message) else placeholder.format_map(values)
        )
    return _written(Source(context, forms[0], english, filled))


def _written(source: Source) -> Message:
    code, reword = current_language(), current_rewording()
    template = reword(source.english)
    if code != "en":
        template = translations(code).get((source.context, reword(source.key)), template)
    pieces = [text for literal, name in _pieces(template) for text in (literal, name and source.values[name])]
    if code != "en":
        return Message(reduce(_beside, pieces, ""), source)
    text = "".join(pieces)
    return Message(text[:1].upper() + text[1:] if source.context == _CAPITAL else text, source)


def _beside(text: str, piece: str) -> str:
    """Chinese has no spaces, except between one of its characters and a Latin letter or a digit."""
    left, right = text.rstrip(" "), piece.lstrip(" ")
    ends = left[-1:] + right[:1]
    wide = [end for end in ends if east_asian_width(end) in "WF"]
    if len(ends) < 2 or not wide:
        return text + piece
    return (
        left + " " * (len(wide) == 1 and wide[0].isalpha() and ends.replace(wide[0], "") not in "“”") + right
    )
