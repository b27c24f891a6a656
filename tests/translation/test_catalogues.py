"""Every sentence has one translation, with the same placeholders, and no translation is left over."""

import ast
import re

import pytest
from support.catalogues import PACKAGE, calls, held, wanted

from geovary.report.templating import SCRIPT_CATALOGUE
from geovary.translation import LANGUAGES
from geovary.translation.languages import translations
from geovary.translation.message import placeholders

pytestmark = pytest.mark.parametrize("code", sorted(set(LANGUAGES) - {"en"}))


@pytest.fixture(scope="module")
def messages():
    return wanted()


def test_no_translation_is_missing(code, messages):
    done = {key for key, text, _ in held(code) if text}
    missing = [f"{file}: {key}" for key, (_, file) in messages.items() if key not in done]
    assert not missing, "\n".join(missing)


def test_no_translation_is_stale(code, messages):
    stale = [f"{file}: {key}" for key, _, file in held(code) if key not in messages]
    assert not stale, "\n".join(stale)


def test_no_sentence_is_translated_in_two_ways(code):
    first = {}
    twice = [f"{file}: {key}" for key, text, file in held(code) if first.setdefault(key, text) != text]
    assert not twice, "\n".join(twice)


def test_translations_have_the_placeholders_of_their_english(code, messages):
    differing = [
        f"{file}: {key}"
        for key, text, file in held(code)
        if key in messages and set(placeholders(text)) != set(placeholders(" ".join(messages[key][0])))
    ]
    assert not differing, "\n".join(differing)


def test_the_reports_script_is_given_its_translations(code, messages):
    scripted = {key for key, (_, files) in messages.items() if any(file.endswith(".js") for file in files)}
    assert scripted == {key for key, _, file in held(code) if file == SCRIPT_CATALOGUE}


def test_a_control_is_quoted_by_the_name_that_it_has_on_the_screen(code):
    known, wrong = translations(code), []
    for (_, english), text in known.items():
        labels = [label for label in re.findall("“([^”{]+)”", english) if ("", label) in known]
        wrong += [f"{english}: {label}" for label in labels if f"“{known['', label]}”" not in text]
    assert not wrong, "\n".join(wrong)


def test_each_call_has_literal_english_and_a_value_for_each_placeholder(code):
    """An f-string, or text put together before the call, could never be found in a catalogue."""
    faults = []
    for path in PACKAGE.rglob("*.py"):
        for call, english in calls(path.read_bytes()):
            name = call.func.id
            given = {keyword.arg for keyword in call.keywords} | ({"n"} if name == "tr_plural" else set())
            if not all(isinstance(text, ast.Constant) for text in english):
                faults.append(f"{path}:{call.lineno} is not literal")
            elif None not in given:
                needed = {p[1:-1].split(":")[0].split("!")[0] for t in english for p in placeholders(t.value)}
                faults += [f"{path}:{call.lineno} lacks {lacking}" for lacking in needed - given]
    assert not faults, "\n".join(faults)
