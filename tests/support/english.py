"""Finding English that is left in a page which should be Chinese."""

import re
from html.parser import HTMLParser

_LABELS = ("title", "alt", "placeholder", "aria-label", "data-ask")
# Words that the English of the app and the report is full of, and no name, formula or file is.
_ENGLISH = re.compile(
    r"\b(?:the|of|is|are|to|and|in|with|for|by|over|from|not|no|has|it|each|per(?![=,])|rows?|baseline|slope)\b(?![=.(])",
    re.IGNORECASE,
)


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.texts, self.hidden = [], False

    def handle_starttag(self, tag, attributes):
        self.hidden = tag in ("script", "style", "pre", "code")
        self.texts += [value for name, value in attributes if name in _LABELS and value]

    def handle_endtag(self, tag):
        self.hidden = False

    def handle_data(self, text):
        self.texts += [] if self.hidden else [text]


def english_among(texts):
    return [text.strip() for text in texts if _ENGLISH.search(text)]


def english_in(html):
    reader = _Reader()
    reader.feed(html)
    return english_among(reader.texts)


def has_chinese(text):
    return bool(re.search("[\u4e00-\u9fff]", text))
