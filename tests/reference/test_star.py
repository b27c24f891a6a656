"""The same REML answers as mgcv, and as BayesX for Gaussian data."""

import numpy as np
import pandas as pd
import pytest
from support.agreement import assert_agree
from support.cases import STAR, StarCase


def tables(case, fit):
    """The predictor, each term and each fixed effect, beside the peer's."""
    expected, fixed = case.expected, fit.fixed().set_index("term")
    found = {
        "predictor": (
            fit.predict(scale="link").iloc[expected["linear_predictor"]["row"]],
            expected["linear_predictor"],
        )
    }
    for (name, term), label in zip(case.spec["terms"].items(), fit.model.fields.term, strict=True):
        theirs = expected["terms"][name]
        at = pd.DataFrame(theirs["at"])
        found[name] = fit.coef(term["by"], at=at) if "by" in term else fit.effect(label, at=at), theirs
    for name, theirs in expected["fixed"].items():
        ours = fixed.loc[["Intercept" if name == "intercept" else name.replace("[", "").rstrip("]")]]
        found[name] = ours, {column: [value] for column, value in theirs.items()}
    return {name: (ours, theirs["estimate"], theirs["sd"]) for name, (ours, theirs) in found.items()}


@pytest.mark.parametrize("name", STAR)
def test_reml_finds_the_same_fit(name, request):
    case = StarCase.of(request, name)
    fit, expected = case.model().fit("reml"), case.expected
    assert not fit.posterior.diagnostics.problems
    assert_agree({"predictor": tables(case, fit)["predictor"]}, estimates=0.02)
    # The peers stop early where the criterion is flat, so ours may be a little higher, but no lower.
    assert -1e-4 < fit.loglik - case.model(held=True).fit("reml").loglik < 0.01

    sds = fit.hyper().set_index("term").estimate[fit.model.fields.term]
    for term, sd in zip(case.spec["terms"], sds, strict=True):
        error = expected.get("sd_log_variances", {}).get(term, np.inf)
        if error < 5:  # a flatter criterion says only that the variance is about zero
            assert 2 * np.log(sd) == pytest.approx(np.log(expected["variances"][term]), abs=0.02 * error)


@pytest.mark.parametrize("name", STAR)
def test_at_the_peers_variances_every_term_is_the_same(name, request):
    """The peers' intervals leave out the uncertainty of the variances, which ours otherwise carry."""
    case = StarCase.of(request, name)
    fit, expected = case.model(held=True).fit("reml"), case.expected["edf"]
    assert_agree(tables(case, fit), estimates=0.02, sds=0.005)
    edf = fit.edf().set_index("term").edf
    assert edf.sum() == pytest.approx(expected["total"], abs=0.01)
    for (term, spec), ours in zip(case.spec["terms"].items(), edf[fit.model.fields.term], strict=True):
        # Our global effect holds the level that the peers leave in a varying coefficient.
        assert ours + ("by" in spec) == pytest.approx(expected[term], abs=0.01)
