import numpy as np
import pytest
from support.truths import fitted, panel

import geovary as gv
from geovary.assess.captions import KINDS


def test_every_kind_has_its_own_caption(fit):
    captions = [fit.caption(kind, "x") for kind in KINDS]
    assert len(set(captions)) == len(KINDS) and not any("{" in caption for caption in captions)
    with pytest.raises(gv.GeovaryError, match="needs its name"):
        fit.caption("coefficient")


def test_a_caption_gives_the_quantity_unit_and_limits(fit):
    whole, deviation = (
        fit.caption("coefficient", "x"),
        fit.caption("coefficient", "x", deviation=True, average="time", level=0.5),
    )
    assert all(
        words in whole
        for words in ("whole local slope of x", "units of y per unit of x", "95% credible", "not cause")
    )
    assert all(words in deviation for words in ("deviation of", "averaged over time", "50%", "sign is not"))
    assert "at their means" in fit.caption("coefficient", "Intercept")
    counts = fitted(
        panel(np.random.default_rng(0), family="poisson").assign(n=2.0),
        "y ~ x + offset(log(n))",
        "poisson",
        method="ml",
    )
    assert all(
        words in counts.caption("coefficient", "x")
        for words in ("shared slope", "log rate of y", "confidence")
    )
    assert "rate ratio per standard deviation" in counts.caption("coefficient", "x", ratio=True, per="sd")


def test_findings_say_which_way_and_what_varies(fit):
    text = " ".join(fit.findings())
    assert "higher x goes with higher y" in text and "higher z goes with lower y" in text
    assert (
        "The effect of x varies over space" in text
        and "The effect of z varies" not in text
        and "Caution" not in text
    )


def test_the_methods_paragraph_follows_the_fit(data, fit):
    assert all(
        words in fit.methods_text()
        for words in ("384 observations", "BYM2", "nested Laplace", "P(sd > 1)", "none failed")
    )
    text = fitted(
        data.assign(y=data.y.mask(data.index < 4)), "y ~ x + time(1, sd=0.3)", method="reml"
    ).methods_text()
    assert all(words in text for words in ("380 observations", "restricted", "at 0.3")) and "P(sd" not in text
