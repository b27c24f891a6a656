"""Weights, censoring and a dispersion formula beside the other things that a model can do."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import ndtr
from support.observations import areas, panel

import geovary as gv
from geovary.cli.commands import geovary
from geovary.families import Family, Predictor, Support


def test_a_grid_needs_no_column_that_only_the_dispersion_reads():
    table = panel()
    formula = {
        "mean": "catch ~ x + space(1)",
        "dispersion": "~ gear + (1 | w) + factor(year) + offset(log(se))",
    }
    fit = gv.fit(formula, table, space=areas(), time="year", family="nbinom2", method="ml", threads=1)
    grid = table[["id", "year", "x"]]
    pd.testing.assert_frame_equal(fit.predict(grid), fit.predict(table))
    pd.testing.assert_frame_equal(fit.index(grid), fit.index(table))
    totals = fit.predict(table).groupby("year")["estimate"].sum()
    assert fit.index(grid)["year"].tolist() == totals.index.tolist()
    assert fit.index(grid)["estimate"].tolist() == pytest.approx(totals.tolist(), rel=0.03)
    for asked in ({"interval": "observation"}, {"part": "dispersion"}):
        with pytest.raises(gv.GeovaryError, match="no column"):
            fit.predict(grid, **asked)


def test_each_of_many_outcomes_gets_the_formula_for_the_dispersion():
    table, formula = panel(), {"dispersion": "~ gear", "mean": "~ x"}
    fits = gv.fit_many(formula, table, outcomes=["y", "uneven"], method="ml", threads=1)
    assert fits["uneven"].loglik == gv.fit({**formula, "mean": "uneven ~ x"}, table, method="ml").loglik


@dataclass(frozen=True, repr=False)
class LocationScale(Family):
    name, support = "location_scale", Support.REAL
    predictors = (Predictor("mean", "identity", "mean"), Predictor("sd", "log", "noise"))

    def log_density(self, response, eta, theta):
        return -0.5 * ((response.values - eta[0]) * np.exp(-eta[1])) ** 2 - eta[1] - 0.5 * np.log(2 * np.pi)

    def start(self, response):
        return np.array([response.values, np.zeros(len(response.values))])

    def variance(self, eta, theta, rows):
        return np.exp(2 * eta[1])

    def cdf(self, values, eta, theta, rows):
        return (ndtr((values - eta[0]) * np.exp(-eta[1])),) * 2

    def sample(self, rng, eta, theta, rows):
        return rng.normal(eta[0], np.exp(eta[1]))


def test_a_users_own_family_can_be_censored_and_weighted():
    mean, options = "censored(lower, upper) ~ x", {"weights": "w", "method": "ml", "threads": 1}
    own = gv.fit([mean, "~ gear"], panel(), family=LocationScale(), **options)
    assert own.loglik == pytest.approx(gv.fit([mean, "~ gear"], panel(), **options).loglik, abs=1e-5)


def test_simulating_from_chosen_effects_on_the_dispersion():
    table = panel()
    model = gv.Model({"mean": "uneven ~ 1", "dispersion": "~ gear"}, table)
    chosen = {"mean: Intercept": 5, "dispersion: Intercept": np.log(2), "dispersion: geartrawl": np.log(3)}
    sds = model.simulate(chosen, n=100, seed=0).std(axis=1).groupby(table["gear"]).mean()
    assert sds.tolist() == pytest.approx([2, 6], rel=0.03)


def test_the_command_line_reads_suppressed_counts(tmp_path):
    table, formula = panel(), "published ~ x + offset(log(pop))"
    table.to_csv(tmp_path / "counts.csv", index=False)
    options = ["--formula", formula, "--family", "poisson", "--weights", "w", "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(geovary, ["fit", str(tmp_path / "counts.csv"), *options]).exit_code == 0
    expected = gv.fit(formula, table, family="poisson", weights="w").fixed()["estimate"]
    assert pd.read_csv(tmp_path / "out" / "fixed.csv")["estimate"].tolist() == pytest.approx(
        expected.tolist()
    )
    fitted, hidden = pd.read_csv(tmp_path / "out" / "fitted.csv"), table["cases"] < 10
    assert fitted["observed"].isna().equals(hidden) and (fitted["at_most"][hidden] == 9).all()
