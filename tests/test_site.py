"""The manual as a site: its reference shows the public calls, and its search can find their names."""

import inspect
import json
import re
from pathlib import Path

import pytest

import geovary as gv
from geovary.plots.accessor import Plots

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("mkdocstrings")
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    folder = tmp_path_factory.mktemp("site")
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(folder)))
    return folder


def test_the_site_shows_every_method_and_its_example_as_code_and_finds_names_within_calls(site):
    page = (site / "reference" / "index.html").read_text("utf-8")
    shown = set(re.findall(r'<h\d id="[\w.]*?(\w+\.\w+)"', page))
    # A second spelling, such as centre_of_gravity, is shown under the method's own name.
    methods = {
        f"{cls.__name__}.{method.__name__}"
        for cls in (gv.Model, gv.Fit, Plots)
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_")
    }
    assert methods <= shown
    assert "<blockquote>" not in page and page.count("&gt;&gt;&gt;") >= len(methods)

    index = json.loads((site / "search" / "search_index.json").read_text("utf-8"))
    [text] = [entry["text"] for entry in index["docs"] if entry["location"] == "validation/"]
    assert "cross_validate" in re.split(index["config"]["separator"], text)
