import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.placebos import KINDS, outcomes
from support.truths import fitted, lattice, panel, persistent

import geovary as gv
from geovary.assess.variation.placebo_covariates import Basis, basis_of, observations


@pytest.mark.parametrize("seed", range(5))
def test_the_basis_is_orthonormal_for_any_layout_of_rows(seed):
    """Gaps, several rows in a cell, places without rows, and a map in pieces."""
    rng = np.random.default_rng(seed)
    cell = np.sort(rng.integers(0, 20 * 6, 150))
    adjacency = sparse.block_diag([lattice(4).adjacency, sparse.csr_array((4, 4))], format="csr")
    basis = Basis(cell // 6, cell % 6, np.arange(150), adjacency)
    vectors, values = basis.values(np.eye(150)), rng.standard_normal(150)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(150), atol=1e-12)
    np.testing.assert_allclose(basis.coefficients(values), vectors.T @ values, atol=1e-12)


def test_placebos_are_as_persistent_and_smooth_as_the_covariate_but_unrelated_to_it(data, fit):
    def likeness(values):
        grid = values.reshape(6, 8, 8)
        return [
            np.mean(grid[1:] * grid[:-1]) / values.var(),
            np.mean(grid[:, 1:] * grid[:, :-1]) / values.var(),
        ]

    rng = np.random.default_rng(0)
    for x in persistent(rng, data, 0.9), data.baseline.to_numpy(), rng.standard_normal(len(data)):
        [drawn] = basis_of(fit).placebos(x, 200, rng)
        np.testing.assert_allclose(drawn.std(axis=0), x.std())
        np.testing.assert_allclose(
            np.mean(list(map(likeness, drawn.T)), axis=0), likeness(x - x.mean()), atol=0.15
        )
        assert abs(np.mean(drawn.T @ (x - x.mean()))) < 0.1 * len(x) * x.var()


def test_the_placebo_of_a_trend_is_a_trend(data, fit):
    [drawn] = basis_of(fit).placebos(data.period.to_numpy(float), 5, np.random.default_rng(0))
    np.testing.assert_allclose(abs(drawn.T), np.tile(abs(data.period - 2.5), (5, 1)), atol=1e-10)


def test_copies_are_one_observation_but_counts_that_tie_are_not(data):
    doubled = fitted(pd.concat([data, data], ignore_index=True), "y ~ space(1 + x)", integrate=False)
    np.testing.assert_array_equal(*observations(doubled).reshape(2, -1))
    people = pd.DataFrame({"area": np.repeat(np.arange(16), 40), "x": np.tile([0, 1], 320), "period": 0})
    people["y"] = np.random.default_rng(0).integers(2, size=640)
    assert len(set(observations(fitted(people, "y ~ space(1 + x)", "binomial", integrate=False)))) == 640


def test_a_real_slope_stands_out_from_its_placebos_and_a_shared_one_does_not(fit):
    table = fit.placebo("x", n=9, seed=1)
    real, others = table[table.placebo == 0].set_index("over"), table[table.placebo > 0]
    assert len(others) == 18 and real.p_value["space"] == 0.1
    assert (
        real.evidence["space"] == fit.varies().query("coefficient == 'x' and over == 'space'").evidence.item()
    )
    assert others.evidence.max() < 10 and others.spread.max() < real.spread["space"] / 3
    assert (others.lower < 0).mean() > 0.7 and real.lower["space"] > 0.3
    assert fit.placebo("z", n=9).query("placebo == 0").p_value.min() > 0.1


def test_placebos_follow_the_seed(fit):
    first, again, other = (fit.placebo("x", n=2, seed=seed) for seed in (3, 3, 4))
    pd.testing.assert_frame_equal(first, again)
    assert not np.allclose(first.estimate, other.estimate)


def test_the_figure_sets_the_real_map_among_the_placebos(data):
    fit = fitted(data, "y ~ z + space(1 + x) + time(1 + z)")
    fit.placebo("x", n=3)
    figure = fit.plot.placebo("x")
    titles = [axes.get_title("left") for axes in figure.axes if axes.get_title("left")]
    assert [title.split(":")[0] for title in titles] == ["x", "Placebo 1", "Placebo 2", "Placebo 3"]
    assert "Of 3 placebos" in figure.caption and "0 over space" in figure.caption
    assert len(fit.plot.placebo("z").axes[0].lines) == 12


@pytest.mark.parametrize(
    ("terms", "name"),
    [
        ("vary(f)", "f"),
        ("vary(g)", "gc"),
        ("space(1 + x, correlated=True)", "x"),
        ("time(0 + log(x + 9), per=half)", "log(x + 9)"),
    ],
)
def test_any_slope_that_varies_has_placebos(data, terms, name):
    rng = np.random.default_rng(0)
    data = data.assign(
        f=rng.choice(["a", "b"], len(data)), g=rng.choice(list("abc"), len(data)), half=data.area // 32
    )
    data.loc[:5, "y"] = np.nan
    table = fitted(data, f"y ~ {terms}", method="reml").placebo(name, n=1)
    assert set(table.placebo) == {0, 1} and np.isfinite(table.drop(columns="over")).all(axis=None)


@pytest.mark.parametrize(
    ("name", "n", "message"),
    [
        ("Intercept", 2, "no placebo"),
        ("z", 2, "These do: 'x'"),
        ("g", 2, "Name one"),
        ("x", 0, "n="),
        ("x", 5000, "limit"),
    ],
)
def test_a_placebo_that_has_no_meaning_is_refused(data, name, n, message):
    data = data.assign(g=np.resize(list("abc"), len(data)))
    with pytest.raises(gv.GeovaryError, match=message):
        fitted(data, "y ~ z + space(1 + x + g)", integrate=False).placebo(name, n=n)


def test_under_the_additive_model_placebos_show_the_false_variation_that_the_default_removes():
    rng = np.random.default_rng(0)
    data = panel(rng, 8, 8)
    data = data.assign(
        x=persistent(rng, data, 0.9), y=persistent(rng, data, 0.9) + rng.normal(0, 0.1, len(data))
    )
    additive, default = (
        fitted(data, f"y ~ vary(x, interaction={flag})", integrate=False)
        .placebo("x", n=5)
        .query("over == 'space'")
        for flag in (False, True)
    )
    assert additive.evidence.median() > 15 and default.evidence.median() < 3
    assert default.spread.median() < additive.spread.median() / 2


@pytest.mark.parametrize("name", ["Ohio lung cancer", "Texas unemployment", "Georgia income", "dengue"])
def test_no_variation_is_found_in_a_placebo_on_real_outcomes(shared, name):
    outcome, rng, rows = outcomes(shared)[name](), np.random.default_rng(0), []
    for kind in KINDS:
        x = outcome.placebo(kind, rng)
        for term in "vary(x)", "vary(x, interaction=False)":
            table = outcome.fit(x, term, integrate=False).varies()
            rows.append(table[table.coefficient == "x"].assign(term=term))
    found = pd.concat(rows)
    assert "varies" not in set(found.verdict)
    assert found.evidence[found.term != "vary(x)"].max() > 10 > found.evidence[found.term == "vary(x)"].max()
    x = outcome.placebo("persistent", rng)
    planted = outcome.fit(x, data=outcome.planted(x, rng, 1.0), integrate=False).varies()
    assert planted.query("coefficient == 'x' and over == 'space'").verdict.item() == "varies"
