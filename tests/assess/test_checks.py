"""Each check, passing and failing."""

import numpy as np
import pytest
from support.truths import fitted, lattice, panel

import geovary as gv
from geovary.assess.checks.collinearity import variance_inflation
from geovary.assess.checks.spatial_autocorrelation import moran


def line(fit, name):
    return fit.check().set_index("check").loc[name]


def counts(seed=0, **truth):
    return panel(np.random.default_rng(seed), 8, 6, "poisson", **truth)


def test_a_well_specified_model_fails_nothing(fit):
    table = fit.check()
    assert not (table.verdict == "fail").any()
    assert (table.advice[table.verdict == "pass"] == "").all() and (
        table.advice[table.verdict != "pass"] != ""
    ).all()


def test_a_search_that_was_cut_short_fails(data, fit, monkeypatch):
    assert line(fit, "convergence").verdict == "pass"
    monkeypatch.setattr("geovary.inference.optimise.trust_region._MOST_ITERATIONS", 1)
    hurried = fitted(data)
    assert line(hurried, "convergence").verdict == "fail"
    assert set(hurried.varies().verdict) == {"unclear"}


def test_overdispersed_counts_fitted_as_poisson_head_the_summary():
    sound = fitted(counts(), "y ~ z + vary(x, interaction=False)", "poisson")
    assert line(sound, "overdispersion").value == pytest.approx(1, abs=0.15)
    noisy = counts(extra=0.5)
    poisson = fitted(noisy, family="poisson")
    first = poisson.check().iloc[0]
    assert (first.check, first.verdict) == ("overdispersion", "fail") and "nbinom2" in first.advice
    assert "overdispersion" in poisson.summary()[:300] and "overdispersion" in poisson.findings()[0]
    assert line(fitted(noisy, family="nbinom2"), "overdispersion").verdict == "pass"


def test_overdispersed_proportions_fail_until_each_row_has_its_own_effect():
    rng, data = np.random.default_rng(0), counts(level=0).assign(n=40, row=lambda d: np.arange(len(d)))

    def verdict(noise, more=""):
        y = rng.binomial(40, 1 / (1 + np.exp(-rng.normal(data.eta, noise))))
        return line(
            fitted(data.assign(y=y), "y ~ z + vary(x)" + more, "binomial", trials="n"), "overdispersion"
        ).verdict

    assert [verdict(0), verdict(0.6), verdict(0.6, " + (1 | row)")] == ["pass", "fail", "pass"]


def test_extra_zeros_fail_until_the_family_has_them():
    data = counts(level=1)
    assert line(fitted(data, family="poisson"), "excess zeros").verdict == "pass"
    data["y"] *= np.random.default_rng(0).random(len(data)) > 0.3
    assert line(fitted(data, family="poisson"), "excess zeros").verdict == "fail"
    assert line(fitted(data, family="zi_poisson"), "excess zeros").verdict == "pass"


def test_morans_i_is_the_textbook_one():
    graph, values = lattice(5).adjacency, np.random.default_rng(0).standard_normal(25)
    dense, z = graph.toarray(), values - values.mean()
    assert moran(values, graph)[0] == pytest.approx(
        25 / dense.sum() * (dense * np.outer(z, z)).sum() / (z @ z)
    )


def test_clustered_outcomes_are_a_note_and_clustered_residuals_a_failure():
    data = panel(np.random.default_rng(0), 10, 4, baseline=1.5)
    flat, varying = fitted(data, "y ~ x + z"), fitted(data)
    assert line(flat, "residual autocorrelation").verdict == "fail"
    assert "space(1)" in line(flat, "residual autocorrelation").advice
    assert line(varying, "residual autocorrelation").verdict == "pass"
    assert line(varying, "outcome autocorrelation").verdict == "note"
    unclustered = panel(np.random.default_rng(0), 10, 4, baseline=0, shared=0)
    assert line(fitted(unclustered, "y ~ x"), "outcome autocorrelation").verdict == "pass"


def test_residuals_on_a_mesh(survey, mesh):
    assert line(gv.fit("y ~ x", survey, space=mesh), "residual autocorrelation").verdict == "fail"
    assert not (gv.fit("y ~ space(1 + x)", survey, space=mesh).check().verdict == "fail").any()


def test_near_copies_are_named_but_a_square_is_not(data):
    data = data.assign(twin=data.x + 0.1 * np.random.default_rng(0).standard_normal(len(data)), w=data.x + 20)
    fit = fitted(data, "y ~ x + z + twin")
    assert line(fit, "collinearity").verdict == "fail" and "'x', 'twin'" in line(fit, "collinearity").finding
    expected = np.diag(np.linalg.inv(data[["x", "z", "twin"]].corr()))
    np.testing.assert_allclose(list(variance_inflation(fit).values()), expected, rtol=1e-6)
    assert line(fitted(data, "y ~ w + I(w^2) + z"), "collinearity").verdict == "pass"


def test_places_where_a_covariate_is_flat_are_named(data, fit):
    assert line(fit, "local information").verdict == "pass"
    flat = line(fitted(data.assign(x=data.x.where(data.area != 17, 0.3))), "local information")
    assert flat.verdict == "note" and "1 of 64 places (17)" in flat.finding
    regional = data.assign(x=np.where(data.area < 32, -1.5, 2.5))
    assert line(fitted(regional), "local information").verdict == "fail"


def test_a_field_at_zero_is_a_result(data):
    fit = fitted(
        data.assign(y=data.y - data.groupby("period").y.transform("mean")),
        "y ~ vary(1, interaction=False)",
        method="reml",
    )
    found = line(fit, "fields at zero")
    assert found.verdict == "note" and "time(Intercept)" in found.finding
    assert (
        line(fitted(data, "y ~ vary(1, interaction=False)", method="reml"), "fields at zero").verdict
        == "pass"
    )


@pytest.mark.parametrize(
    ("given", "verdict", "words"), [(0.3, "fail", "too coarse"), (4, "pass", "edges"), (60, "fail", "extent")]
)
def test_the_range_against_the_mesh_and_the_extent(survey, mesh, given, verdict, words):
    found = line(gv.fit(f"y ~ x + space(1, range={given})", survey, space=mesh, method="ml"), "mesh")
    assert found.verdict == verdict and words in found.finding


def test_the_approximation_fails_with_one_or_two_binary_rows_per_effect():
    assert line(fitted(counts(), family="poisson"), "approximation").verdict == "pass"
    data = panel(np.random.default_rng(0), 8, 2, "binomial", baseline=2, level=-2)
    found = line(fitted(data, 'y ~ space(1, model="iid", sd=8)', "binomial"), "approximation")
    assert found.verdict == "fail" and "mcmc" in found.advice


def test_shuffled_rows_get_the_same_checks():
    data = counts(extra=0.3)
    first, second = (
        fitted(rows, family="poisson").check() for rows in (data, data.sample(frac=1, random_state=0))
    )
    np.testing.assert_allclose(first.value, second.value, rtol=1e-3)
