import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support.truths import fitted, panel

import geovary as gv
from geovary.assess.text.captions import KINDS
from geovary.report import report_html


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


def test_findings_keep_every_effect_in_order_of_importance():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((2000, 11)), columns=[f"x{j}" for j in range(11)])
    data["y"] = rng.normal(data.to_numpy() @ (0.2 * np.arange(11)))
    # The unit of a covariate does not change its rank.
    sentences = gv.fit("y ~ " + " + ".join(data.columns[:11]), data.assign(x10=1000 * data.x10)).findings()
    assert [re.search(r"x\d+", sentence)[0] for sentence in sentences[:11]] == [
        f"x{j}" for j in range(10, -1, -1)
    ]
    assert "no clear association" in sentences[10]


def test_findings_name_the_highest_and_lowest_places(fit):
    sentence = next(s for s in fit.findings() if s.startswith("The effect of x varies over space"))
    slopes = fit.coef("x", average="time").set_index("area").estimate
    assert f"highest in area {slopes.idxmax()} ({slopes.max():.3g}," in sentence
    assert f"lowest in area {slopes.idxmin()} ({slopes.min():.3g}," in sentence


def test_findings_give_factors_curves_and_interactions_and_speak_of_ratios():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((1500, 3)), columns=["a", "b", "c"]).assign(births=20)
    data["school"], data["income"] = (
        rng.choice(["none", "primary", "secondary"], 1500),
        rng.normal(5e4, 1e4, 1500),
    )
    eta = (
        np.log(2) * (data.school == "secondary")
        + 0.3 * data.a * data.b
        - 0.3 * data.c**2
        + 2e-5 * data.income
    )
    data["deaths"] = rng.binomial(20, 1 / (1 + np.exp(2 - eta)))
    fit = gv.fit("deaths ~ school + income + a * b + s(c)", data, family="binomial", trials="births")
    text, fixed = " ".join(fit.findings()), fit.fixed().set_index("term").estimate
    assert f"secondary, against none, {np.exp(fixed['schoolsecondary']):.3g} (" in text
    assert f"odds ratio {np.exp(1e4 * fixed['income']):.3g} per 10,000 units" in text
    assert "The term a:b is clearly apart from zero" in text and "The curve s(c) is highest at c " in text
    assert "deaths out of births" in text and "deaths out of births" in fit.caption("fitted")


def test_the_chance_in_rare_counts_is_not_called_noise():
    data = panel(np.random.default_rng(0), 10, 1, "poisson", baseline=0.1, level=0, shared=0.2)
    last = fitted(data, "y ~ x + space(1)", "poisson").findings()[-1]
    assert "no sign of a poor model" in last and "Residual noise" not in last


def test_a_risks_caption_states_its_reference():
    data = panel(np.random.default_rng(0), family="poisson").assign(E=7.0)
    fit = fitted(data, "y ~ expected(E) + space(1)", "poisson")
    for options in {}, {"reference": 2.0, "average": "time"}:
        assert fit.risk(**options).attrs["description"] in fit.caption("risk", **options)


def test_a_factor_with_a_map_for_each_level_names_its_levels(data):
    data = data.assign(sex=np.where(data.z > 0, "male", "female"))
    text = " ".join(fitted(data, "y ~ x + space(0 + sex)").findings())
    assert "male, against female," in text and "effect of sex male" in text


def test_findings_on_what_varies_give_ratios_and_no_logs():
    data = panel(np.random.default_rng(1), 8, 6, family="poisson", slope=0.3, level=1).assign(
        E=2.0, dose=lambda rows: 100 * rows.x
    )
    fit = fitted(data, "y ~ offset(log(E)) + s(z) + space(1 + dose) + time(1)", "poisson")
    text, slopes = " ".join(fit.findings()), fit.coef("dose", ratio=True, per=100).set_index("area").estimate
    spread = fit.varies().set_index("coefficient").estimate["dose"]
    assert "log rate" not in text and "(rate ratio per 100 units)" in text
    assert f"by a factor of {np.exp(100 * spread):#.3g} (" in text
    assert f"highest in area {slopes.idxmax()} ({slopes.max():#.3g}," in text


def test_an_effect_that_only_several_coefficients_show_together_is_not_dropped():
    """The data are balanced and their noise is orthogonal to the design, so each t value is known."""
    data = pd.DataFrame(
        list(product(["a", "b", "c"], [-1.0, 1.0], [-1.0, 1.0], range(25))), columns=["g", "x", "e", "i"]
    )
    # b and c lie 1.8 standard errors on either side of the reference, and so 3.6 apart.
    levels = gv.fit("y ~ g", data.assign(y=data.e + data.g.map({"a": 0, "b": 0.25, "c": -0.25})))
    assert (levels.fixed().lower[1:] < 0).all() and (levels.fixed().upper[1:] > 0).all()
    assert "y differs by g" in " ".join(levels.findings())
    assert "The reference level was 'a' for g." in levels.methods_text()
    # The slope is 1.7 standard errors from zero at the reference, and 3.9 in the other level.
    data = data[data.g != "c"]
    slopes = gv.fit("y ~ x * g", data.assign(y=data.e + data.x * data.g.map({"a": 0.17, "b": 0.39})))
    assert "Taken together, the terms x and x:g give x a clear association" in " ".join(slopes.findings())
    assert "Taken together" not in " ".join(
        gv.fit("y ~ x * g", data.assign(y=data.e + 0.05 * data.x)).findings()
    )


def test_a_yes_in_words_and_the_reference_level_are_named_in_the_report(data):
    data = data.assign(
        state=np.where(data.y > data.y.median(), "yes", "no"), sex=np.where(data.z > 0, "m", "f")
    )
    page = report_html(gv.fit("state ~ sex", data, family="binomial"))
    assert all(
        words in page
        for words in ("<h1>state = yes</h1>", "sex m (against f)", "m, against f,", "odds ratio")
    )
    assert "sexm" not in page
