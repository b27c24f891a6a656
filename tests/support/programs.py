"""Programs from outside Python that some tests drive."""

import os
import shutil

import pytest


def absent(what):
    """Skips the test, except in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(*names):
    """The path of the first of these that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or absent(f"{names[0]} on the PATH")
