"""priors=: normal priors on fixed effects, per original unit, and effects that are held."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import studies

import geovary as gv

AREAS = studies.lattice()
PANEL = studies.panel().assign(z=np.random.default_rng(1).normal(50, 10, 80), g=np.tile(list("abcd"), 20))
PANEL["seen"] = PANEL.cases > PANEL.cases.median()


def fitted(formula, method="ml", table=PANEL, **options):
    return gv.fit(formula, table, space=AREAS, time="year", method=method, threads=1, **options)


@pytest.mark.parametrize("method", ["ml", "reml", "bayes", "mcmc"])
@pytest.mark.parametrize("standardize", [True, False])
def test_the_posterior_is_the_conjugate_one(method, standardize):
    options = {"family": gv.families.gaussian(sd=2.0), "standardize": standardize}
    fit = fitted("y ~ 0 + z", method, priors={"z": gv.normal(0.1, 0.004)}, **options)
    precision = PANEL.z @ PANEL.z / 4 + 0.004**-2
    mean, sd = (PANEL.z @ PANEL.y / 4 + 0.1 / 0.004**2) / precision, precision**-0.5
    row, slack = fit.fixed().iloc[0], 0.06 if method == "mcmc" else 1e-3
    assert (row.estimate, row.sd) == pytest.approx((mean, sd), abs=slack * sd)
    marginal = stats.multivariate_normal(
        0.1 * PANEL.z, 4 * np.eye(80) + 0.004**2 * np.outer(PANEL.z, PANEL.z)
    )
    penalised = stats.norm(mean * PANEL.z, 2).logpdf(PANEL.y).sum() + stats.norm(0.1, 0.004).logpdf(mean)
    assert fit.loglik == pytest.approx(penalised if method == "ml" else marginal.logpdf(PANEL.y), abs=1e-4)


@pytest.mark.parametrize("method", ["ml", "reml", "bayes"])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("seen", "binomial")])
def test_a_held_effect_is_an_offset(method, response, family, tmp_path):
    held = fitted(f"{response} ~ z + space(1 + x)", method, family=family, priors={"z": 0.01})
    offset = fitted(f"{response} ~ offset(0.01 * z) + space(1 + x)", method, family=family)
    assert (held.loglik, held.df) == pytest.approx((offset.loglik, offset.df), abs=1e-4)
    for ours in (held, gv.load(held.save(tmp_path / "saved"))):
        assert np.allclose(
            ours.predict(PANEL)[["estimate", "sd"]], offset.predict()[["estimate", "sd"]], atol=1e-4
        )
        row = ours.fixed().set_index("term").loc["z"]
        assert (row.estimate, row.sd, row.note) == (pytest.approx(0.01), 0, "held fixed")


def test_a_held_global_slope_is_part_of_each_local_one():
    fit = fitted("y ~ space(1 + x)", "bayes", priors={"x": 0.3})
    assert fit.coef("x").estimate.mean() == pytest.approx(0.3, abs=1e-6)
    assert fit.coef("x").estimate.std() > 0.001
    assert not any(text.startswith("Overall") for text in fit.findings())
    assert "x is held at 0.3" in fit.methods_text()


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_prior_bounds_an_effect_that_the_data_do_not(method):
    table = PANEL.assign(cases=PANEL.cases * (PANEL.g != "d"), perfect=PANEL.seen * 2.0 - 1)
    fit = fitted("cases ~ g", method, table, family="poisson", priors={"gd": gv.normal(0, 1)})
    assert -7 < fit.fixed().estimate.iloc[-1] < -3
    assert not any("one side only" in note for note in fit.design.notes)
    fit = fitted("seen ~ perfect", method, table, family="binomial", priors={"perfect": gv.normal(0, 1)})
    assert 2 < fit.fixed().estimate.iloc[-1] < 5
    assert not fit.posterior.diagnostics.problems


def chosen(formula, priors, **options):
    return [tuple(prior) for prior in gv.Model(formula, PANEL, priors=priors, **options).design.priors.each]


def test_a_name_covers_a_level_a_factor_or_the_parts_of_one_formula():
    found = chosen("y ~ g", {"gc": 1, "g": "normal(0, 2)", "(Intercept)": "0.5"})
    assert [prior[1:] for prior in found] == [("Intercept", 0.5, 0), ("gb", 0, 2), ("gc", 1, 0), ("gd", 0, 2)]
    table = PANEL.assign(kg=PANEL.cases * PANEL.seen)
    both = gv.Model("kg ~ z", table, family="delta_gamma", priors={"z": 0})
    assert len(both.design.priors.each) == 2
    with pytest.raises(gv.GeovaryError, match="several parts"):
        both.replace(formula=["kg ~ z", "~ z"], priors={"z": 0})
    assert both.replace(priors={"positive: z": 0}).design.priors.each == both.design.priors.each[1:]


def test_variants_keep_the_priors_of_the_effects_that_they_keep():
    fit = fitted("cases ~ z + x", family="poisson", priors={"z": 0.5, "x": 0.25})
    variant = fit.model.replace(
        formula="cases ~ x + g", family="zi_poisson", data=PANEL.assign(cases=PANEL.cases * PANEL.seen)
    )
    assert [tuple(prior) for prior in variant.design.priors.each] == [("count", "x", 0.25, 0)]
    held = fitted("y ~ 0 + x", priors={"x": 0.25})
    rows = gv.cross_validate(held, folds=2, threads=1).rows
    assert np.allclose(rows.estimate, 0.25 * PANEL.x)


def test_an_outcome_of_a_joint_model_keeps_its_priors():
    models = {
        name: gv.Model(f"{name} ~ x + space(1, share='s')", PANEL, space=AREAS, family=family, priors=priors)
        for name, family, priors in (("y", "gaussian", None), ("cases", "poisson", {"x": gv.normal(2, 1e-4)}))
    }
    both = gv.joint(**models).fit("reml", threads=1)
    assert both["cases"].coef("x").estimate[0] == pytest.approx(2, abs=1e-3)
    assert both["y"].coef("x").sd[0] > 0.01


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"zz": 1}, "Did you mean 'z'"),
        ({"z": gv.pc(1, 0.01)}, "Give gv.normal"),
        ({"z": np.nan}, "finite"),
        ({"z": True}, "finite"),
        (gv.normal(0, 1), "takes a dict"),
        (pd.Series({"z": 1}), "takes a dict"),
    ],
)
def test_a_prior_that_cannot_be_used_is_refused(priors, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model("y ~ z", PANEL, priors=priors)
