"""Jinja templates that speak the language in use. Every value is escaped, so users' text stays text."""

from jinja2 import BaseLoader, Environment, StrictUndefined

from geovary import translation
from geovary.translation import current_language
from geovary.translation.languages import TAGS, catalogues

SCRIPT_CATALOGUE = "report_script.po"


def translating_environment(loader: BaseLoader) -> Environment:
    """Its templates can call `tr`, and any message that they show is translated as it is written."""
    templates = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=translation.translated,
    )
    templates.globals.update(
        {name: getattr(translation, name) for name in ("tr", "tr_as", "tr_plural", "sentences")},
        language=current_language,
        language_tag=lambda: TAGS[current_language()],
    )
    templates.filters.update(
        {name: getattr(translation, name) for name in ("in_words", "capitalised", "as_message", "clauses")}
    )
    return templates


def script_translations() -> dict[str, str]:
    """What the report's script needs to speak the language in use."""
    if (code := current_language()) == "en":
        return {}
    return {str(entry.id): str(entry.string) for entry in catalogues(code)[SCRIPT_CATALOGUE] if entry.id}
