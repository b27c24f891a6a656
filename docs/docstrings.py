"""Prepares the docstrings for the reference. mkdocs.yml names this file."""

import re
from typing import Any

import griffe


class ExamplesAsCode(griffe.Extension):
    """Only under the heading "Examples:" is `>>>` shown as code. Under "Example:" it would start a quotation."""

    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)
