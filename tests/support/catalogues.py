"""The English that the source asks to have translated, and what the catalogues hold."""

from pathlib import Path

from babel.messages.extract import extract_from_dir

import geovary
from geovary.translation.languages import catalogues

PACKAGE = Path(geovary.__file__).parent
_KEYWORDS = {"tr": None, "tr_as": ((1, "c"), 2), "tr_plural": (1, 2)}
_EXTRACTORS = [("**.py", "python"), ("**.html", "jinja2"), ("**.js", "javascript")]


def wanted():
    """The English forms and the file of each message, by its context and its singular."""
    found = extract_from_dir(
        PACKAGE, _EXTRACTORS, {"**.html": {"silent": "false"}}, _KEYWORDS, directory_filter=lambda path: True
    )
    return {
        (context or "", forms(english)[0]): (forms(english), file) for file, _, english, _, context in found
    }


def held(code):
    """Each entry's key, translation and file."""
    for file, catalogue in catalogues(code).items():
        for entry in catalogue:
            if entry.id:
                yield (entry.context or "", forms(entry.id)[0]), forms(entry.string)[0], file


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)
