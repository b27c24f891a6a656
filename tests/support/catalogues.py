"""The English that the source asks to have translated, and what the catalogues hold."""

import ast
from pathlib import Path

from babel.messages.extract import extract_from_dir

import geovary
from geovary.app.advice import reworded
from geovary.translation.languages import catalogues

PACKAGE = Path(geovary.__file__).parent
_KEYWORDS = {"tr": None, "tr_as": ((1, "c"), 2), "tr_plural": (1, 2)}


def calls(source):
    """Each call in some Python that asks for a translation, and its arguments that must be literal."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and (name := getattr(node.func, "id", None)) in _KEYWORDS:
            yield node, node.args[: 1 if name == "tr" else 2]


def _python(file, *_, options):
    """Babel's own reader misses a call that is an argument of another."""
    for call, texts in calls(file.read()):
        yield call.lineno, call.func.id, tuple(getattr(text, "value", None) for text in texts), []


_EXTRACTORS = [("**.py", _python), ("**.html", "jinja2"), ("**.js", "javascript")]


def wanted():
    """The English forms and the files of each message, by its context and its singular.

    A message that the app rewords is there in both wordings.
    """
    found = extract_from_dir(
        PACKAGE, _EXTRACTORS, {"**.html": {"silent": "false"}}, _KEYWORDS, directory_filter=lambda path: True
    )
    messages = {}
    for file, _, english, _, context in found:
        for wording in forms(english), tuple(map(reworded, forms(english))):
            if wording[0]:
                messages.setdefault((context or "", wording[0]), (wording, []))[1].append(file)
    return messages


def held(code):
    """Each entry's key, translation and file."""
    for file, catalogue in catalogues(code).items():
        for entry in catalogue:
            if entry.id:
                yield (entry.context or "", forms(entry.id)[0]), forms(entry.string)[0], file


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)
