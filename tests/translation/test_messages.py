"""A message can be given again in another language, wherever it has been kept."""

import json
import pickle
import re

import pytest
from support.catalogues import PACKAGE

import geovary as gv
from geovary.app.advice import in_app
from geovary.errors import warn
from geovary.inference.problems import UNEVEN
from geovary.translation import (
    capitalised,
    joined,
    restored,
    sentences,
    speaking,
    stored,
    tr,
    tr_plural,
    translated,
)


def message():
    rows = tr_plural("{n:,} row", "{n:,} rows", 1200)
    return sentences(tr("The repeats are {rows}.", rows=rows), tr("The fit converged."))


@pytest.mark.parametrize(
    "kept",
    [
        lambda text: pickle.loads(pickle.dumps(text)),
        lambda text: restored(json.loads(json.dumps(stored({"notes": [text]}))))["notes"][0],
        lambda text: str(gv.GeovaryError(text)),
    ],
)
@pytest.mark.parametrize("made_in", ["en", "zh"])
def test_a_kept_message_is_given_in_either_language(kept, made_in):
    with speaking(made_in):
        text = kept(message())
    assert translated(text) == "The repeats are 1,200 rows. The fit converged."
    with speaking("zh"):
        assert translated(text) == "重复的有 1,200 行。拟合已收敛。"


def test_a_users_text_is_neither_translated_nor_read_as_a_template():
    with speaking("zh"):
        assert tr("Slope of {name}", name="Baseline {0} {name}") == "Baseline {0} {name} 的斜率"
        assert joined(["Time", "{a}", "c"]) == "Time、{a} 和 c"


def test_chinese_is_spaced_as_its_values_need_and_capitalises_no_name():
    with speaking("zh"):
        assert tr("Slope of {name}", name="收入") == "收入的斜率"
        assert tr("in {unit}", unit=tr("units of {subject}", subject="y")) == "以 y 的单位计"
        text = capitalised(tr("the effect of {name}", name="pH"))
    assert (text, translated(text)) == ("pH 的效应", "The effect of pH")


def test_the_app_names_its_controls_in_both_languages_and_python_keeps_its_own_words():
    problem = pickle.loads(pickle.dumps(UNEVEN))
    assert problem.kind == UNEVEN.kind
    with in_app("en"):
        reworded = translated(problem)
    with in_app("zh"):
        assert "“贝叶斯抽样（较慢）”" in translated(problem)
    assert "“Bayesian by sampling (slower)”" in reworded and 'method="mcmc"' in translated(reworded)


def test_an_unknown_language_is_refused():
    with pytest.raises(gv.GeovaryError, match="'en'.*'zh'.*not 'fr'"):
        gv.language("fr")


def test_every_warning_holds_an_ordinary_str():
    """pytest-xdist ends a whole run at a warning that holds a subclass."""
    with pytest.warns(UserWarning) as caught:
        warn(message(), stacklevel=1)
    assert type(caught[0].message.args[0]) is str and caught[0].filename == __file__
    direct = r"warnings\.warn\(|from warnings import"
    users = [
        path.name for path in PACKAGE.rglob("*.py") if re.search(direct, path.read_text(encoding="utf-8"))
    ]
    assert users == ["errors.py"]
