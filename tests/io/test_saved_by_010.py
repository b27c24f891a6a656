"""Files that release 0.1.0 wrote open with the meaning they had, whatever has since become the default."""

import json

import numpy as np
import pytest
from support.saved_by_010 import CASES, FOLDER, results

import geovary as gv
from geovary.io.model_file.fingerprint import differences, fingerprint

# Their noise sd is 3e-6, so 0.1.0's own results hold rounding errors of up to 1e-4.
ILL_CONDITIONED = ("repeated_row", "repeated_row_reml", "repeated_row_ml", "doubled_rows")


def assert_as_recorded(fit, name):
    found, expected = results(fit), json.loads((FOLDER / f"{name}.json").read_text())
    assert found["names"] == expected["names"]
    slack = 3e-4 if name in ILL_CONDITIONED else 1e-7
    for what, values in expected["numbers"].items():
        np.testing.assert_allclose(found["numbers"][what], values, rtol=1e-4, atol=slack, err_msg=what)


@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_results_that_it_gave_and_again_when_saved_anew(tmp_path, name):
    fit = gv.load(FOLDER / f"{name}.geovary")
    assert_as_recorded(fit, name)
    assert_as_recorded(gv.load(fit.save(tmp_path / "again.geovary")), name)


@pytest.mark.parametrize("name", CASES)
def test_a_variant_of_it_starts_from_the_same_model(name):
    fit = gv.load(FOLDER / f"{name}.geovary")
    theta, estimate = fit.posterior.theta, fit.posterior.estimate
    saved = fingerprint(fit.design, theta, estimate)
    for formula in (fit.model.formula, fit.design.resolved_formula):
        assert not differences(saved, fit.model.replace(formula=formula).design, theta, estimate)
