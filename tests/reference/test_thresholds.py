"""breakpt() and logistic(), against sdmTMB's record and against sums over a grid of breakpoints."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from support import studies

import geovary as gv

DATA = Path(__file__).parents[1] / "data" / "simulated"
RECORD = pd.read_csv(DATA / "thresholds" / "sdmtmb.csv")
FAMILIES = ["gaussian", "poisson", "binomial", "tweedie"]


def _as_sdmtmb(response, term):
    table = pd.read_csv(DATA / "thresholds" / "points.csv")
    parts = (
        pd.read_csv(DATA / "points" / f"mesh_{name}.csv").to_numpy() for name in ("vertices", "triangles")
    )
    options = {"family": response.split("_")[1], "method": "ml", "standardize": False, "threads": 1}
    mesh = gv.Mesh.from_triangles(*parts, coords=("x", "y"))
    return gv.fit(f"{response} ~ {term} + space(1 + z)", table, space=mesh, **options)


def _recorded(response, held=False):
    return RECORD[(RECORD.response == response) & (RECORD.held == held)].set_index("parameter")


def _parameters(fit):
    table = fit.hyper()
    return table[table.term.str.contains("breakpt|logistic")].set_index("parameter")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_logistic_threshold_is_sdmtmbs(family):
    fit, theirs = _as_sdmtmb(f"logistic_{family}", "logistic(depth)"), _recorded(f"logistic_{family}")
    assert fit.loglik == pytest.approx(theirs.log_likelihood.iloc[0], abs=1e-3)
    assert fit.df == theirs.df.iloc[0]
    ours = _parameters(fit).loc[theirs.index]
    np.testing.assert_allclose(ours.estimate, theirs.estimate, atol=2e-3)
    np.testing.assert_allclose(ours.sd, theirs.se, rtol=0.04)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_breakpoint_has_sdmtmbs_likelihood_and_beats_its_estimate(family):
    response = f"breakpt_{family}"
    fit, theirs = _as_sdmtmb(response, "breakpt(depth)"), _recorded(response, held=True)
    assert not fit.posterior.diagnostics.problems
    assert fit.loglik == pytest.approx(theirs.log_likelihood.iloc[0], abs=2e-3)
    assert _parameters(fit).estimate["slope"] == pytest.approx(theirs.estimate["slope"], abs=2e-3)
    assert fit.loglik > _as_sdmtmb(response, f"pmin(depth, {_recorded(response).estimate['breakpt']})").loglik


def test_sdmtmbs_own_search_fits_a_curve_that_jumps_at_its_start():
    jumping = _as_sdmtmb("breakpt_gaussian", "pmin(depth, 0) + I(depth >= 0)")
    assert jumping.loglik == pytest.approx(_recorded("breakpt_gaussian").log_likelihood.iloc[0], abs=1e-3)


def _hinge(seed, n=150):
    """Rows with a breakpoint at 3, on whole numbers for an odd seed; and least squares at each of many breakpoints."""
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 9, n) * 1.0 if seed % 2 else rng.gamma(3, 1, n)
    y = 0.9 * np.minimum(x, 3) + rng.normal(size=n)
    cuts = np.linspace(x.min(), x.max(), 4001)[1:-1]
    cuts = np.unique(np.r_[cuts, x[(x > x.min()) & (x < x.max())]])
    columns = np.minimum(x, cuts[:, None])
    centres, spreads = columns.mean(axis=1), columns.std(axis=1)
    sizes = (columns - centres[:, None]) @ y / spreads / n
    return pd.DataFrame({"x": x, "y": y}), cuts, centres, spreads, sizes, n * (y.var() - sizes**2)


@pytest.mark.parametrize("seed", range(8))
def test_maximum_likelihood_finds_the_best_breakpoint_and_its_profile_interval(seed):
    table, cuts, *_, squares = _hinge(seed)
    profile = -len(table) / 2 * (np.log(2 * np.pi * squares / len(table)) + 1)
    fit = gv.fit("y ~ breakpt(x)", table, method="ml", threads=1)
    assert not fit.posterior.diagnostics.problems
    assert fit.loglik == pytest.approx(profile.max(), abs=0.01)
    inside, found = cuts[profile > profile.max() - 1.92], _parameters(fit).loc["breakpoint"]
    np.testing.assert_allclose([found.lower, found.upper], inside[[0, -1]], atol=0.03)


@pytest.mark.parametrize("method", ["bayes", "mcmc"])
def test_effects_and_predictions_carry_the_uncertainty_of_the_breakpoint(method):
    # Under "bayes" nine values stand for the breakpoint, which tells most at the corner itself.
    tolerance = 0.1
    table, cuts, centres, spreads, sizes, squares = _hinge(2)
    options = {"family": gv.families.gaussian(sd=1.0), "threads": 1}
    fit = gv.fit("y ~ breakpt(x)", table, method=method, chains=2 if method == "mcmc" else None, **options)
    weights, at = softmax(np.log(np.gradient(cuts)) - squares / 2), np.array([-5, 0.5, 2, 3, 4, 50])
    curves = (np.minimum(at, cuts[:, None]) - centres[:, None]) / spreads[:, None]
    mean = weights @ (curves * sizes[:, None])
    variance = weights @ ((curves * sizes[:, None] - mean) ** 2 + curves**2 / len(table))
    effect, predicted = fit.effect("breakpt(x)", at={"x": at}), fit.predict(pd.DataFrame({"x": at}))
    assert np.abs((effect.estimate - mean) / np.sqrt(variance)).max() < tolerance
    np.testing.assert_allclose(effect.sd, np.sqrt(variance), rtol=tolerance)
    np.testing.assert_allclose(predicted.sd, np.sqrt(variance + 1 / len(table)), rtol=tolerance)
    known = gv.fit("y ~ breakpt(x, breakpoint=3)", table, **options)
    assert known.effect("breakpt(x)", at={"x": at}).sd[3] < 0.8 * effect.sd[3]


@pytest.mark.parametrize("method", ["ml", "reml"])
def test_a_held_threshold_is_a_covariate(method):
    table, new = _hinge(0)[0], pd.DataFrame({"x": [-40, 1.234, 2.9, 3.1, 700]})
    for term, covariate in (
        ("breakpt(x, breakpoint=3)", "pmin(x, 3)"),
        ("logistic(x, s50=2, width=1.5)", f"plogis({np.log(19) / 1.5} * (x - 2))"),
    ):
        ours, plain = (gv.fit(f"y ~ {t}", table, method=method, threads=1) for t in (term, covariate))
        np.testing.assert_allclose(
            ours.predict(new)[["estimate", "sd"]], plain.predict(new)[["estimate", "sd"]], atol=1e-4
        )
        assert _parameters(ours).estimate.iloc[-1] == pytest.approx(plain.fixed().estimate[1], rel=1e-4)


def test_a_threshold_beside_varying_coefficients_is_saved_tested_and_described(tmp_path):
    panel = studies.panel().assign(w=lambda table: np.arange(len(table)) * 7 % 23)
    panel["y"] += 0.3 * np.minimum(panel.w, 9)
    fit = gv.fit("y ~ breakpt(w) + vary(x)", panel, space=studies.lattice(), time="year", threads=1)
    assert _parameters(fit).lower["breakpoint"] < 9 < _parameters(fit).upper["breakpoint"]
    assert any(sentence.startswith("breakpt(w) levels off at") for sentence in fit.findings())
    assert "threshold effects for breakpt(w)" in fit.methods_text()
    assert "w" in set(fit.importance().covariate)
    ahead = panel.head(5).assign(year=panel.year.max() + 1, w=[-3, 2.5, 9, 30, 1e4])
    pd.testing.assert_frame_equal(
        gv.load(fit.save(tmp_path / "a")).predict(ahead), fit.predict(ahead), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("breakpt(x, y)", "takes one covariate"),
        ("logistic(I(x > 3))", "too few distinct values"),
        ("breakpt(x, breakpoint=99)", "cannot be held at 99"),
        ("breakpt(x, by=x)", "no option by="),
        ("breakpt(x, share='a')", "no option share="),
    ],
)
def test_a_threshold_that_cannot_be_fitted_is_refused(term, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model(f"y ~ {term}", _hinge(0)[0])


@pytest.mark.parametrize("term", ["breakpt(x)", "logistic(x)"])
def test_a_threshold_with_no_effect_has_a_coefficient_whose_interval_holds_zero(term):
    x, y = np.random.default_rng(3).normal(size=(2, 200))
    coefficient = gv.fit(f"y ~ {term}", pd.DataFrame({"x": x, "y": y}), threads=1).hyper().iloc[-1]
    assert coefficient.lower < 0 < coefficient.upper
    assert coefficient.lower < coefficient.estimate < coefficient.upper


def test_a_plateau_that_the_data_never_reach_is_marked():
    x, noise = np.random.default_rng(3).normal(size=(2, 200))
    notes = [
        gv.fit("y ~ logistic(x)", pd.DataFrame({"x": x, "y": y + noise}), method="ml", threads=1).hyper().note
        for y in (np.exp(x), 3 * np.tanh(2 * x))
    ]
    assert [note.iloc[-1] for note in notes] == ["not determined by the data", ""]
