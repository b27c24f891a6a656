"""Every Python example in the manual runs, page by page and in order."""

import re
from pathlib import Path

import pytest

import geovary as gv
from geovary.plots.accessor import Plots

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_following_a_page_of_the_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "a block is not closed"
    for block in blocks:
        # Blank lines in front make a traceback point at the page's own line.
        lines = [line.removeprefix(block[1]) for line in block[2].splitlines()]
        code = "\n" * text.count("\n", 0, block.start(2)) + "\n".join(lines)
        exec(compile(code, str(page), "exec"), names)


def test_the_reference_has_every_public_name():
    listed = re.findall(
        r"^::: geovary\.(\w+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.MULTILINE
    )
    assert sorted(listed) == sorted(gv.__all__)


def test_every_call_that_the_manual_names_exists():
    roots = {"gv": gv, "fit": gv.Fit, "fit.plot": Plots}
    named = {
        found
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
        for found in re.findall(r"`(gv|fit\.plot|fit)\.(\w+)[(`]", page.read_text("utf-8"))
    }
    # `fit.py` is a file, and the others are set on each fit.
    others = {("fit", "py"), ("fit", "model"), ("fit", "posterior")}
    assert [(root, name) for root, name in named - others if not hasattr(roots[root], name)] == []
