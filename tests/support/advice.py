"""Following the advice in an error message, where a program can."""

import ast
import re
from dataclasses import replace

_VALUE = r"""('[^']*'|"[^"]*"|True|False|\d+)"""
_LEAVE_OUT = r"[Ll]eave out \w+=(?:(?:,| and) \w+=)*|[Ll]eave \w+= out"
# Each gives an option's name and its new value. They are tried in this order.
_SET = (
    rf"\b(part)=(?::|, one of) {_VALUE}",
    r"\b(\w+)=\d+ is too few.* Give at least (\d+)\.",
    rf"\b(\w+)=.* is not known\..* Use one of {_VALUE}",
    rf"\b(?:[Uu]se|[Pp]ass|[Gg]ive|[Ff]it with|with|[Tt]ry) (\w+)={_VALUE}(?=[.,; ]|$)",
)


def advised_options(message, options, known):
    """The options of a call, changed as the message advises; None if it advises no change to any in `known`."""
    unwanted = {name for advice in re.findall(_LEAVE_OUT, message) for name in re.findall(r"(\w+)=", advice)}
    if unwanted & options.keys():
        return {name: value for name, value in options.items() if name not in unwanted}
    for pattern in _SET:
        for name, text in re.findall(pattern, message):
            if name in known and options.get(name) != (value := ast.literal_eval(text)):
                return {**options, name: value}
    return None


def advised_case(message, case):
    """The model to fit next, or None if the advice is to change the data."""
    if re.search(r"time='Year'", message):
        return case.with_options({**case.options, "time": "year"})
    if options := advised_options(message, case.options, ("family", "method", "missing", "standardize")):
        sampling = () if options["method"] == "mcmc" else ("draws", "chains")
        return case.with_options({name: value for name, value in options.items() if name not in sampling})
    if re.search(r"[Rr]emove (this term|it)\b", message) and (blamed := _blamed_terms(message, case)):
        return replace(case, terms=tuple(term for term in case.terms if term not in blamed))
    return None


def _blamed_terms(message, case):
    """The term that a caret points into; or else those that use the column named first."""
    *_, shown, caret = ["", *message.splitlines()]
    if caret.strip() == "^" and (start := case.formula.find(shown[4:])) >= 0:
        at = start + len(caret) - 5 - len("y ~ ")
        for term in case.terms:
            if at < len(term):
                return [term]
            at -= len(term) + len(" + ")
    name = re.match(r"'(\w+)'", message)
    return [term for term in case.terms if name and re.search(rf"\b{name[1]}\b", term)]
