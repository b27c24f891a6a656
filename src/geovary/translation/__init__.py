"""Sentences in English or Simplified Chinese. Each is written in English, and looked up in gettext catalogues."""

from geovary.translation.languages import LANGUAGES, current_language, speaking
from geovary.translation.lists import clauses, commas, joined, sentences
from geovary.translation.message import Message, tr, tr_as, tr_plural, translated

__all__ = [
    "LANGUAGES",
    "Message",
    "clauses",
    "commas",
    "current_language",
    "joined",
    "sentences",
    "speaking",
    "tr",
    "tr_as",
    "tr_plural",
    "translated",
]
