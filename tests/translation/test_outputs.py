"""What Python and the command line give in Chinese."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from support.english import english_among, english_in, has_chinese
from support.shown import fitted, panel

import geovary as gv
from geovary.assess.text.captions import KINDS
from geovary.cli.commands import geovary
from geovary.report import report_html


def strings(value):
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)
        ]
    return [value] if isinstance(value, str) and " " in value else []


@pytest.mark.parametrize("kind", ["counts", "factor", "delta", "no space"])
def test_a_report_is_wholly_in_the_language_asked_for_whichever_came_first(kind):
    fit = fitted(kind)
    with gv.language("zh"):
        chinese = report_html(fit)
    english = report_html(fit)
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', chinese, re.DOTALL)[1])
    del data["words"]
    assert '<html lang="zh-Hans">' in chinese
    assert not english_in(chinese) + english_among(strings(data))
    assert not has_chinese(english.replace("北京市", "").replace("收入", ""))
    with gv.language("zh"):
        assert report_html(fit) == chinese


def test_sentences_change_and_values_that_programs_read_do_not():
    fit = fitted("counts")
    with gv.language("zh"):
        checks, verdicts, captions = fit.check(), fit.varies(), [fit.caption(kind, "x") for kind in KINDS]
    for table, english, worded in (
        (checks, fit.check(), ["finding", "advice"]),
        (verdicts, fit.varies(), ["explanation"]),
    ):
        pd.testing.assert_frame_equal(table.drop(columns=worded), english.drop(columns=worded))
        assert all(map(has_chinese, table[worded[0]])) and not any(map(has_chinese, english[worded[0]]))
    assert not english_among([*captions, *fit.findings(language="zh"), fit.methods_text(language="zh")])


def test_each_finding_has_the_same_figures_in_both_languages():
    fit = fitted("counts")
    for english, chinese in zip(fit.findings(), fit.findings(language="zh"), strict=True):
        assert sorted(re.findall(r"\d+\.\d+", english)) == sorted(re.findall(r"\d+\.\d+", chinese))


def test_a_model_fitted_in_chinese_gives_its_notes_in_english_when_it_is_opened(tmp_path):
    table = panel()[1]
    with gv.language("zh"):
        path = gv.fit("y ~ x * z", table.assign(y=table["y"].mask(np.arange(len(table)) < 3))).save(
            tmp_path / "m.geovary"
        )
    page = report_html(gv.load(path))
    assert "Interactions use centred covariates" in page and not has_chinese(page)


def test_the_command_line_writes_chinese(tmp_path):
    panel()[1].to_csv(tmp_path / "table.csv", index=False)
    words = ["fit", str(tmp_path / "table.csv"), "--formula", "y ~ x", "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(geovary, [*words, "--language", "zh"]).exit_code == 0
    assert "主要发现" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
