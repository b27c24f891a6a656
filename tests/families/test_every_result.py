"""The truncated, delta, categorical and survival families in what comes after a fit."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from support.family_data import GRADES, RESPONSES, recorded_table, with_areas

import geovary as gv
from geovary.cli.commands import geovary as command
from geovary.families.family import Response

TABLE, AREAS = with_areas(recorded_table().head(200), 4)
CELLS = TABLE.drop_duplicates("area")
FIELD = "x + space(1, model='besag')"


def fitted(family, method="bayes", right=FIELD, table=TABLE, **options):
    return gv.fit(
        f"{RESPONSES[family]} ~ {right}",
        table,
        space=AREAS,
        family=family,
        method=method,
        threads=1,
        **options,
    )


@pytest.mark.parametrize("family", RESPONSES)
def test_a_fit_with_a_varying_slope_is_assessed_and_saved(family, tmp_path):
    fit = fitted(family, right="space(1 + x, model='besag')", integrate=False)
    assert stats.kstest(fit.residuals(), "norm").pvalue > 1e-3
    assert np.isfinite(fit.criteria()["waic"])
    assert fit.importance().estimate.between(0, 1).all()
    assert len(fit.varies()) == 2 * len(fit.design.family.parts)
    loaded = gv.load(fit.save(tmp_path / "model.geovary"))
    assert loaded.design.family == fit.design.family
    pd.testing.assert_frame_equal(loaded.predict(CELLS), fit.predict(CELLS), atol=1e-6)


@pytest.mark.parametrize(
    "family", ["truncated_nbinom2", "betabinomial", "gengamma", "ordinal", "multinomial", "weibull", "cox"]
)
def test_the_nested_approximation_agrees_with_the_sampler(family):
    nested, sampled = fitted(family), fitted(family, "mcmc", draws=400, chains=2)
    assert sampled.posterior.diagnostics.figures["ess"] > 150
    times = 200 if nested.design.family.survival else None
    for result in gv.Fit.fixed, gv.Fit.hyper, lambda fit: fit.predict(CELLS.assign(x=0.0), times=times):
        ours, theirs = result(nested), result(sampled)
        assert np.abs((ours.estimate - theirs.estimate) / theirs.sd).max() < 0.25
        np.testing.assert_allclose(ours.sd, theirs.sd, rtol=0.2)


@pytest.mark.parametrize("family", ["betabinomial", "gengamma", "ordinal", "multinomial", "cox"])
def test_a_weight_of_two_equals_the_row_given_twice(family):
    table = TABLE.assign(w=1 + (TABLE.index % 3 == 0))
    weighted, repeated = (
        fitted(family, table=table, weights="w"),
        fitted(family, table=table.loc[table.index.repeat(table.w)]),
    )
    pd.testing.assert_frame_equal(weighted.fixed(), repeated.fixed(), atol=5e-3)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_truncated_mean_and_its_interval_allow_for_phi(method):
    fit, rows = (
        fitted("truncated_nbinom2", method, "x", standardize=False),
        pd.DataFrame({"x": [-6.0, 0.0, 1.0]}),
    )
    predicted, draws = fit.predict(rows), fit.draws(8000, new=rows)
    assert (predicted.lower > 1).all()
    np.testing.assert_allclose(predicted.sd[1:], draws.std()[1:], rtol=0.06)
    np.testing.assert_allclose(
        fit.predict(rows, scale="link").estimate, np.c_[[1] * 3, rows.x] @ fit.fixed().estimate, atol=1e-6
    )


def test_a_hurdle_models_positive_part_and_index_are_those_of_the_truncated_mean():
    fit = fitted("delta_truncated_nbinom2", "ml")
    presence, positive, whole = (
        fit.predict(CELLS, part=part).estimate for part in ("presence", "positive", None)
    )
    np.testing.assert_allclose(presence * positive, whole)
    # With one cell the index is a prediction, whose sd comes by another route.
    index = fit.index(CELLS.head(1), bias_correct=False)
    np.testing.assert_allclose(
        index[["estimate", "sd"]], fit.predict(CELLS.head(1))[["estimate", "sd"]], rtol=1e-3
    )


def test_a_level_of_counts_that_are_all_one_has_a_mean_of_one():
    table = TABLE.assign(
        g=TABLE.index < 40, birds=TABLE.birds.mask(TABLE.index < 40, TABLE.birds.clip(upper=1))
    )
    fit = fitted("delta_truncated_nbinom2", "ml", "x + factor(g)", table)
    [note] = fit.design.unbounded
    assert "no counts above 1" in note
    assert fit.predict(table.head(1), part="positive").estimate.item() == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("q", [-0.6, -0.0101, -1e-4, 0.0, 1e-9, 0.0099, 0.5])
def test_the_generalised_gamma_is_smooth_through_the_lognormal(q):
    family, response, eta = (
        gv.families.gengamma(),
        Response(TABLE.weight.to_numpy()),
        np.full((1, len(TABLE)), 1.0),
    )
    theta = np.array([np.log(0.5), q])
    likelihood = family.likelihood(response, theta)
    for j, step in enumerate(1e-4 * np.eye(2)):
        up, down = (family.likelihood(response, theta + side * step).by_row(eta) for side in (1, -1))
        for ours, a, b in zip(likelihood.sensitivities(eta), up, down, strict=True):
            np.testing.assert_allclose(ours[j], (a - b) / 2e-4, rtol=1e-5, atol=1e-5)
    up, down = (family.cdf(response.values * (1 + side), eta, theta, response)[1] for side in (1e-5, -1e-5))
    np.testing.assert_allclose(
        (up - down) / 2e-5, response.values * np.exp(likelihood.log_density(eta)), atol=1e-6
    )
    for special, other, own in (0.0, "lognormal", np.log(0.5)), (0.5, "gamma", np.log(4)):
        if q == special:
            expected = gv.families.resolve(other).likelihood(response, np.array([own])).log_density(eta)
            np.testing.assert_allclose(likelihood.log_density(eta), expected, atol=1e-10)


def test_the_betabinomials_tails_hold_for_many_trials():
    family, counts = gv.families.betabinomial(), np.array([0.0, 900, 2900, 3100, 6000, 10_000])
    rows = Response(counts, np.full(6, 10_000.0))
    for phi in 0.5, 40, 1e6:
        ours = family.cdf(counts, np.full((1, 6), np.log(3 / 7)), np.log([phi]), rows)[1]
        np.testing.assert_allclose(ours, stats.betabinom.cdf(counts, 10_000, 0.3 * phi, 0.7 * phi), atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("birds ~ x", "truncated_nbinom2", r"zeros.* in rows \d+.*delta_truncated_nbinom2"),
        ("flock ~ x", "delta_truncated_poisson", "no zeros.*truncated_poisson"),
        ("catch ~ x", "delta_truncated_nbinom1", r"fractions.* in rows \d+"),
        ("catch ~ x", "delta_beta", r"between 0 and 1.* in rows \d+"),
        ("catch ~ x", "gengamma", "zeros"),
        ("died ~ x", "betabinomial", "one trial in every row"),
    ],
)
def test_a_response_that_does_not_suit_the_family_is_refused(formula, family, message):
    with pytest.raises(gv.GeovaryError, match=message):
        gv.Model(formula, TABLE, family=family)


def test_figures_show_the_predicted_probabilities():
    survival, grades = fitted("cox", "ml"), fitted("ordinal", "ml")
    lines = survival.plot.survival(CELLS.head(2), times=[300, 100]).axes[0].lines
    expected = survival.predict(CELLS.head(2), times=[100, 300]).estimate
    np.testing.assert_allclose(np.ravel([line.get_ydata() for line in lines]), expected)
    assert "Kaplan-Meier" in survival.plot.survival(by="grade").caption
    estimates, observed = grades.plot.categories().axes[0].lines
    np.testing.assert_allclose(observed.get_ydata(), TABLE.grade.value_counts(True, False))
    np.testing.assert_allclose(estimates.get_ydata(), observed.get_ydata(), atol=0.02)
    assert "probability of each category" in grades.plot.prediction(CELLS).caption


@pytest.mark.parametrize(
    ("family", "fitting", "predicting", "column", "labels"),
    [
        ("ordinal", [word for grade in GRADES for word in ("--categories", grade)], [], "category", GRADES),
        ("cox", [], ["--times", "100", "--times", "365"], "time", [100, 365]),
    ],
)
def test_the_command_line_fits_exports_and_predicts(tmp_path, family, fitting, predicting, column, labels):
    TABLE.to_csv(data := tmp_path / "data.csv", index=False)
    for words in (
        [
            "fit",
            data,
            "--formula",
            f"{RESPONSES[family]} ~ x",
            "--family",
            family,
            *fitting,
            "--out",
            tmp_path / "out",
        ],
        ["predict", tmp_path / "out/model.geovary", data, *predicting, "--out", tmp_path / "new.csv"],
    ):
        done = CliRunner().invoke(command, list(map(str, words)))
        assert done.exit_code == 0, done.output
    predicted = pd.read_csv(tmp_path / "new.csv")
    assert list(predicted[column]) == labels * len(TABLE)
    np.testing.assert_allclose(predicted.x, TABLE.x.repeat(len(labels)))
    averages = pd.read_csv(tmp_path / "out" / ("survival.csv" if family == "cox" else "categories.csv"))
    # The end of a Kaplan-Meier curve rests on a few rows.
    np.testing.assert_allclose(averages.estimate[:30], averages.observed[:30], atol=0.05)


def test_an_outcome_of_a_joint_model_allows_for_the_error_of_its_cuts():
    right = "x + space(1, model='besag', share='u')"
    models = {
        name: gv.Model(f"{RESPONSES[name]} ~ {right}", TABLE, space=AREAS, family=name)
        for name in ("gengamma", "ordinal")
    }
    fit, row = gv.joint(**models).fit("ml", threads=1)["ordinal"], CELLS.head(1).assign(x=0.0)
    np.testing.assert_allclose(fit.predict(row).sd, fit.draws(8000, new=row).std(), rtol=0.07)
