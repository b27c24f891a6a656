"""Sentences in English or Simplified Chinese. Each is written in English, and looked up in gettext catalogues."""

from geovary.translation.documents import all_translated, restored, stored
from geovary.translation.languages import LANGUAGES, current_language, current_rewording, speaking
from geovary.translation.lists import clauses, commas, joined, sentences
from geovary.translation.message import (
    Message,
    as_message,
    capitalised,
    plain,
    refilled,
    tr,
    tr_as,
    tr_plural,
    translated,
)
from geovary.translation.vocabulary import in_words

__all__ = [
    "LANGUAGES",
    "Message",
    "all_translated",
    "as_message",
    "capitalised",
    "clauses",
    "commas",
    "current_language",
    "current_rewording",
    "in_words",
    "joined",
    "plain",
    "refilled",
    "restored",
    "sentences",
    "speaking",
    "stored",
    "tr",
    "tr_as",
    "tr_plural",
    "translated",
]
