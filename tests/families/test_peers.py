"""The truncated, delta, categorical and survival families against what R's packages gave.

`benchmarks/family_speed.py --record` wrote the peers' results.
"""

import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import gamma
from support.designs import square_mesh
from support.family_data import FOLDER, RESPONSES, leukaemia_model, recorded_table

import geovary as gv

PEERS = json.loads((FOLDER / "peers.json").read_text())
TABLE = recorded_table()


def fitted(family, field="none", method="ml"):
    term = {"none": "", "group": "+ (1 | site)", "mesh": "+ space(1)"}[field]
    space = square_mesh(8) if field == "mesh" else None
    return gv.fit(
        f"{RESPONSES[family]} ~ x {term}", TABLE, space=space, family=family, method=method, threads=1
    )


def test_every_family_has_a_record():
    assert {case.split()[0] for case in PEERS} == set(RESPONSES)


# coxph's is a partial likelihood, and mgcv's errors leave out those of the cuts.
@pytest.mark.parametrize("case", [case for case in PEERS if case != "cox survival none"])
def test_maximum_likelihood_is_the_peers(case):
    (family, peer, field), expected = case.split(), PEERS[case]
    fit = fitted(family, field)
    slopes = fit.fixed().query("term == 'x'")
    assert not fit.posterior.diagnostics.problems
    assert fit.posterior.log_marginal == pytest.approx(expected["log_likelihood"][0], abs=0.001)
    np.testing.assert_allclose(slopes.estimate, expected["slopes"], atol=1e-3)
    if peer != "mgcv":
        np.testing.assert_allclose(slopes.sd, expected["errors"], rtol=0.005)
    if "first_row" in expected:
        row = fit.predict(TABLE.head(1), times=[100, 400] if fit.design.family.survival else None)
        np.testing.assert_allclose(row.estimate, expected["first_row"], atol=2e-4)
        if "first_row_errors" in expected:  # from 40,000 draws, where ours are from the delta method
            np.testing.assert_allclose(row.sd, expected["first_row_errors"], rtol=0.025)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_the_smooth_baseline_gives_what_the_partial_likelihood_does(method):
    fit, expected = fitted("cox", method=method), PEERS["cox survival none"]
    slope = fit.fixed().set_index("term").loc["x"]
    assert slope.estimate == pytest.approx(expected["slopes"][0], abs=0.1 * slope.sd)
    assert slope.sd == pytest.approx(expected["errors"][0], rel=0.02)
    curve = fit.predict(TABLE.head(1), times=[100, 400])
    np.testing.assert_allclose(curve.estimate, expected["first_row"], atol=0.008)
    np.testing.assert_allclose(curve.sd, expected["first_row_errors"], rtol=0.05)


def test_leukaemia_agrees_with_inla(shared):
    expected = json.loads((shared / "reference/inla/leukaemia_weibull.json").read_text())["expected"]
    fit = gv.fit(**leukaemia_model(shared), threads=1)
    pairs = (
        (fit.fixed(), expected["fixed"]),
        (fit.coef("Intercept", deviation=True), expected["field"]),
    )
    for ours, theirs in pairs:
        mean, sd = np.array([(row["mean"], row["sd"]) for row in theirs]).T
        assert (np.abs(ours.estimate - mean) / sd).max() < 0.1
        np.testing.assert_allclose(ours.sd, sd, rtol=0.05)

    # R-INLA's prior pulls the shape towards 1: it is exponential, with rate 5, in the distance from that model.
    def distance(shape):
        return np.sqrt(2 * (np.log(shape) - np.euler_gamma * (1 - 1 / shape) - 1 + gamma(1 + 1 / shape)))

    shapes, theirs = fit.draws(4000)["weibull: shape"].to_numpy(), expected["hyperparameters"][0]
    prior = np.exp(-5 * distance(shapes)) * (distance(shapes) - distance(shapes + 1e-6))
    mean = np.average(shapes, weights=prior / stats.lognorm.pdf(shapes, 1.5))
    assert mean == pytest.approx(theirs["mean"], abs=0.1 * theirs["sd"])
    assert shapes.std() == pytest.approx(theirs["sd"], rel=0.05)
