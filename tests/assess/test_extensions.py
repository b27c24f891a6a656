"""Assessment of fits whose family, term or domain the package does not have."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import outside_terms, studies

import geovary as gv
from geovary.assess import refits
from geovary.domains.domain import Domain
from geovary.families import Family, Predictor, Support


class TwoSources(Family):
    """A normal response with a mean, an sd of its own, and a second source of noise."""

    name = "two_sources"
    support = Support.REAL
    predictors = (
        Predictor("mean", "identity", "mean"),
        Predictor("sd", "log", "noise"),
        Predictor("floor", "log", "noise", least_precision=1.0),
    )

    def log_density(self, response, eta, theta):
        variance = self.variance(eta, theta, response)
        return -0.5 * ((response.values - eta[0]) ** 2 / variance + np.log(2 * np.pi * variance))

    def start(self, response):
        return np.array([response.values, *np.zeros((2, len(response.values)))])

    def variance(self, eta, theta, rows):
        return np.exp(2 * eta[1]) + np.exp(2 * eta[2])

    def cdf(self, values, eta, theta, rows):
        return (ndtr((values - eta[0]) / np.sqrt(self.variance(eta, theta, rows))),) * 2

    def sample(self, rng, eta, theta, rows):
        return rng.normal(eta[0], np.sqrt(self.variance(eta, theta, rows)))


@pytest.fixture(scope="module")
def noisy():
    """z widens the noise, and leaves the mean alone."""
    rng, n = np.random.default_rng(0), 480
    table = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "area": studies.IDS * (n // 16)})
    table["y"] = TwoSources().sample(rng, np.array([table.x, table.z, np.full(n, -0.5)]), None, None)
    formulas = ["y ~ x", "~ z", "~ 1"]
    return gv.fit(formulas, table, space=studies.lattice(), family=TwoSources, method="ml", threads=1)


def test_a_covariate_of_the_noise_is_not_said_to_raise_the_response(noisy):
    text = " ".join(noisy.findings())
    assert "higher x goes with higher y" in text and "higher z goes with higher values of the sd of y" in text
    assert "ratio of means" not in text
    assert "in log of the sd of y" in noisy.caption("coefficient", "z", part="sd")
    assert "in units of y" in noisy.caption("prediction", scale="link")
    assert noisy.caption("prediction", part="sd").startswith("The predicted value of the sd of y,")


def test_the_ladder_leaves_a_constant_third_predictor_alone(noisy, monkeypatch):
    fitted, real = [], refits.fit_model
    monkeypatch.setattr(refits, "fit_model", lambda model, *rest: fitted.append(model) or real(model, *rest))
    assert gv.ladder(noisy, threads=1).log_score.notna().sum() == 3
    assert [{effect.part for effect in model.design.effects} for model in fitted] == [{0, 1}] * 2


def test_a_new_term_has_its_own_share_and_its_own_name():
    formula = f"y ~ space(1 + x, model='blended') + {outside_terms.Steps.call}(pop)"
    fit = gv.fit(formula, studies.panel(), space=studies.lattice(), integrate=False, threads=1)
    shares = fit.importance()
    assert list(shares[shares.covariate == "pop"].part) == ["total", "steps"]
    assert shares[shares.part == "total"].estimate.sum() == pytest.approx(1)
    assert "steps fields for steps(pop)" in fit.methods_text()
    assert list(fit.varies().over) == ["space", "space"]
    assert not fit.sensitivity(threads=1).after.str.startswith("failed").any()


@pytest.mark.parametrize("discrete", [True, False])
def test_checks_and_folds_need_only_the_members_of_a_domain(discrete):
    table = (
        studies.panel() if discrete else studies.survey(n=150).rename(columns={"depth": "x", "catch": "y"})
    )
    space = studies.lattice() if discrete else gv.Mesh(table, ("X", "Y"), crs="planar", vertices=40)
    bare = SimpleNamespace(**{name: getattr(space, name) for name in vars(Domain) if name[0] != "_"})
    ours, theirs = (
        gv.fit("y ~ x", table, space=s, time="year", method="ml", threads=1) for s in (space, bare)
    )
    assert "residual autocorrelation" in set(theirs.check().check)
    pd.testing.assert_frame_equal(ours.check(), theirs.check())
    pd.testing.assert_frame_equal(
        *(gv.cross_validate(fit, "space", 2, threads=1).rows for fit in (ours, theirs))
    )
