import numpy as np
import pandas as pd
import pytest
from support.cases import BSTVC, BstvcCase
from support.truths import fitted, shares

import geovary as gv


def indexed(table):
    return table.set_index(["covariate", "part"])


def test_known_shares_are_recovered():
    table = pd.concat(shares(seed) for seed in range(4))
    assert abs(table.estimate - table.truth).max() < 0.05
    assert table.truth.between(table.lower, table.upper).mean() > 0.8


def test_totals_sum_to_one_and_parts_to_their_total(fit):
    table = fit.importance()
    totals = table[table.part == "total"].set_index("covariate").estimate
    parts = table[table.part != "total"].groupby("covariate").estimate.sum()
    assert totals.sum() == pytest.approx(1) and totals.index[-1] == "Residual"
    np.testing.assert_allclose(parts, totals[parts.index])
    assert (table.lower >= 0).all() and (table.upper <= 1).all()


def test_a_strong_shared_slope_comes_first_though_stvpi_puts_it_last(data):
    totals = (
        fitted(data.assign(y=data.y + 2.5 * data.z), "y ~ vary(x + z)").importance().query("part == 'total'")
    )
    assert totals.covariate.iloc[0] == "z" and totals.estimate.iloc[0] > 0.6
    assert totals.stvpi.idxmin() == totals.index[0]


def test_without_fields_the_residual_is_one_less_r_squared(data):
    table = indexed(fitted(data, "y ~ x", method="ml").importance())
    assert table.estimate["Residual", "total"] == pytest.approx(1 - data.y.corr(data.x) ** 2, abs=0.005)


def test_units_and_origins_change_no_share(data, fit):
    other = fitted(data.assign(x=1000 * data.x + 7, y=data.y / 50), "y ~ vary(x + z)").importance()
    np.testing.assert_allclose(indexed(other).estimate, indexed(fit.importance()).estimate, atol=0.003)


def test_a_group_adds_up_its_covariates(fit):
    alone, together = indexed(fit.importance()), indexed(fit.importance(groups={"both": ["x", "z"]}))
    assert together.estimate["both", "space"] == pytest.approx(
        alone.estimate["x", "space"] + alone.estimate["z", "space"]
    )
    for groups, words in (
        ({"a": ["xx"]}, "Did you mean 'x'"),
        ({"a": ["x"], "b": "x"}, "both"),
        ({"z": ["x"]}, "Rename"),
    ):
        with pytest.raises(gv.GeovaryError, match=words):
            fit.importance(groups=groups)


@pytest.mark.parametrize(
    ("family", "draw", "noise"),
    [
        ("binomial", lambda rng, eta: rng.logistic(eta) > 0, np.pi**2 / 3),
        ("lognormal", lambda rng, eta: rng.lognormal(eta, 0.8), 0.64),
        ("student", lambda rng, eta: eta + rng.standard_t(6, len(eta)), 1.5),
        ("gamma", lambda rng, eta: rng.gamma(4, np.exp(eta) / 4), np.log(1.25)),
        ("nbinom2", lambda rng, eta: rng.poisson(rng.gamma(4, np.exp(eta + 7) / 4)), np.log(1.25)),
        ("poisson", lambda rng, eta: rng.poisson(np.exp(eta + 3)), 0.07),
        ("delta_lognormal", lambda rng, eta: rng.lognormal(eta, 0.8) * (rng.random(len(eta)) > 0.4), 0.64),
    ],
)
def test_every_family_has_a_residual_share(family, draw, noise):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(5000)
    table = gv.fit("y ~ x", pd.DataFrame({"x": x, "y": 1.0 * draw(rng, x)}), family=family).importance()
    assert table.estimate.iloc[-1] == pytest.approx(noise / (1 + noise), abs=0.025)


def test_interactions_curves_and_groups_have_their_own_parts(data):
    data = data.assign(region=data.area // 16, team=(np.arange(len(data)) % 7).astype(str))
    table = fitted(data, "y ~ s(z) + (1 | team) + space(1 + x) + time(0 + x, per=region)").importance()
    assert {("z", "smooth"), ("(1 | team)", "group"), ("x", "spacetime"), ("x", "global")} <= set(
        indexed(table).index
    )


def test_the_level_of_a_matern_slope_counts_as_global(survey, mesh):
    table = indexed(gv.fit("y ~ space(1 + x)", survey, space=mesh).importance())
    assert table.estimate["x", "global"] < 0.01
    assert table.estimate["x", "space"] == pytest.approx(
        (survey.slope * survey.x).var() / survey.y.var(), abs=0.04
    )


@pytest.mark.parametrize(("name", "tolerance"), [(BSTVC[0], 0.005), (BSTVC[1], 0.02)])
def test_stvpi_is_that_of_bstvc(name, tolerance, request):
    """On the continuous panel BSTVC stops short of the mode, as reference/test_bstvc.py shows by dense algebra."""
    case = BstvcCase.of(request, name)
    theirs = pd.DataFrame(case.expected["outputs"]["STVPI"]).set_index("random effects")
    ours = case.model().fit(integrate=False).importance().dropna(subset="stvpi")
    labels = ours.part.replace("total", "space.time") + "." + ours.covariate
    ours = ours.set_index(labels.replace("space.time.Residual", "residual"))
    both = ours.join(theirs, how="inner")
    assert len(both) == len(theirs) - theirs.index.str.endswith(".all").sum()
    np.testing.assert_allclose(both.stvpi, both.STVPI_mean, atol=tolerance)
    np.testing.assert_allclose(
        both[["stvpi_lower", "stvpi_upper"]], both[["STVPI_2.5%", "STVPI_97.5%"]], atol=2 * tolerance
    )


def test_a_curve_has_one_share_however_its_columns_are_written(data):
    tables = [
        gv.fit(f"y ~ {curve} + z", data.assign(x=data.x + 50), method="reml").importance()
        for curve in ("poly(x, 2)", "x + I(x^2)")
    ]
    first, second = (table[table.part == "total"].set_index("covariate").estimate for table in tables)
    assert set(first.index) == {"x", "z", "Residual"}
    np.testing.assert_allclose(first, second[first.index], atol=0.01)
