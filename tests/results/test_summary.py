import numpy as np

import geovary as gv


def words(fit):
    return " ".join(fit.summary().split())


def test_the_summary_shows_the_model_and_its_numbers(counts):
    page = counts.summary()
    assert repr(page) == str(page)
    assert "cases ~ offset(log(pop)) + vary(x)" in page
    slope = next(line.split() for line in page.splitlines() if line.split()[:1] == ["x"])
    assert np.allclose(
        [float(cell) for cell in slope[1:5]], counts.fixed().iloc[1, 1:5].astype(float), rtol=5e-3
    )
    assert all(name in page for name in counts.check()["check"])
    assert max(map(len, page.splitlines())) <= 110


def test_overdispersed_counts_fitted_as_poisson_open_the_summary(panel, areas):
    noisy = panel.assign(cases=np.random.default_rng(0).negative_binomial(1.5, 0.02, len(panel)))
    page = gv.fit("cases ~ space(1 + x)", noisy, space=areas, family="poisson").summary()
    first = page.split("\n\n")[0]
    assert first.startswith("READ THIS FIRST")
    assert "overdispersion" in first
    assert "nbinom2" in first


def test_a_field_at_zero_is_a_result_with_an_upper_bound(panel, areas):
    flat = panel.assign(y=panel.y - panel.groupby("area").y.transform("mean"))
    fit = gv.fit('y ~ space(1, model="besag")', flat, space=areas, method="ml")
    row = fit.hyper().set_index("term").loc["space(Intercept)"]
    assert row.note == "no sign of variation"
    assert f"no sign of variation (at most {row.upper:.3g})" in words(fit)
    assert "READ THIS FIRST" not in fit.summary() or "fields at zero" not in fit.summary().split("\n\n")[0]


def test_a_two_part_summary_names_the_parts(delta):
    assert list(delta["ml"].fixed().part.unique()) == ["presence", "positive"]
    assert "presence: space(Intercept)" in words(delta["ml"])
    assert "AIC" in words(delta["ml"])


def test_a_binomial_summary_names_its_trials_its_levels_and_their_odds_ratios(panel):
    fit = gv.fit("cases ~ kind", panel, family="binomial", trials="pop", method="ml")
    totals = panel.groupby("kind")[["cases", "pop"]].sum()
    odds = totals.cases / (totals["pop"] - totals.cases)
    page = words(fit)
    assert "Response cases out of pop" in page and "kindb" not in page
    shown = page.partition("The same as ratios")[2].partition("kind: b, against a")[2].split()
    assert np.isclose(float(shown[0]), odds["b"] / odds["a"], rtol=2e-3) and shown[3:5] == ["odds", "ratio"]
    assert f"RMSE {fit.goodness_of_fit().rmse:#.4g}" in page
