"""What follows a fit with weights, known errors, censoring, a dispersion formula or a response in words."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.agreement import assert_agree
from support.observations import areas, panel, suppressed_counts

import geovary as gv

TERMS = "space(1 + x)"
MODELS = {
    "weights": (f"estimate ~ {TERMS}", {"weights": "w", "se": "se"}),
    "se": (f"estimate ~ {TERMS}", {"se": "se"}),
    "counts": (f"published ~ offset(log(pop)) + {TERMS}", {"family": "poisson"}),
    "limits": (f"censored(lower, upper) ~ {TERMS}", {}),
    "dispersion": ({"mean": f"uneven ~ {TERMS}", "dispersion": "~ gear + east"}, {}),
    "words": (f"state ~ {TERMS}", {"family": "binomial"}),
}


def model_of(name):
    formula, options = MODELS[name]
    return gv.Model(formula, panel(), space=areas(), time="year", **options)


@pytest.fixture(scope="module")
def fits():
    return {name: model_of(name).fit(threads=1) for name in MODELS}


@pytest.mark.parametrize("name", ["weights", "counts", "dispersion"])
def test_bayes_agrees_with_the_sampler(name, fits):
    drawn = model_of(name).fit("mcmc", draws=600, chains=2, threads=1)
    tables = {"fixed": lambda fit: fit.fixed(), "slopes": lambda fit: fit.coef("x")}
    pairs = {key: (of(fits[name]), of(drawn)["estimate"], of(drawn)["sd"]) for key, of in tables.items()}
    assert_agree(pairs, estimates=0.15, sds=0.13)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_fit_gives_the_same_results(name, fits, tmp_path):
    fit = fits[name]
    loaded = gv.load(fit.save(tmp_path / "fit.geovary"))
    assert loaded.design.response == fit.design.response
    pd.testing.assert_frame_equal(loaded.fixed(), fit.fixed(), rtol=1e-5)
    pd.testing.assert_series_equal(loaded.criteria(), fit.criteria(), rtol=1e-5)
    assert loaded.model.replace().design.latent.size == fit.design.latent.size


@pytest.mark.parametrize("name", ["se", "counts", "limits", "dispersion"])
def test_a_right_model_passes_its_checks_with_normal_residuals(name, fits):
    checks = fits[name].check()
    assert checks.loc[checks["verdict"] == "fail", "check"].tolist() == []
    assert stats.kstest(fits[name].residuals(), "norm").pvalue > 0.01


def test_overdispersion_and_outliers_are_seen_among_censored_rows():
    table = panel(side=8)
    table["y"] = table["catch"].astype(str).mask(table["catch"] < 5, "<5")
    checks = gv.fit("y ~ x", table, family="poisson", threads=1).check().set_index("check")
    assert checks.loc["overdispersion", "verdict"] == "fail"
    table.loc[17, ["lower", "upper"]] = 9.0, np.nan
    checks = gv.fit("censored(lower, upper) ~ x", table, threads=1).check().set_index("check")
    assert "(17)" in checks.loc["outliers", "finding"]


def test_a_lognormal_fit_names_its_outlier_and_no_other():
    table = panel()
    table.loc[17, "amount"] *= 1000
    checks = gv.fit("amount ~ x + (1 | id)", table, family="lognormal", threads=1).check().set_index("check")
    assert "1 row (17)" in checks.loc["outliers", "finding"]


def test_suppressed_counts_give_an_unbiased_rate_with_intervals_that_cover():
    space, ratios, covered, naive = areas(6), [], [], []
    for seed in range(20):
        table = suppressed_counts(seed, 6)
        options = {"space": space, "family": "poisson", "threads": 1}
        rates = gv.fit("published ~ x + offset(log(pop)) + space(1)", table, **options).predict(
            table.assign(pop=1.0)
        )
        ratios.append(rates["estimate"].sum() / table["rate"].sum())
        covered.append(table["rate"].between(rates["lower"], rates["upper"]).mean())
        shown = table[table["cases"] > 9]
        naive.append(shown["cases"].sum() / (shown["pop"] * shown["rate"]).sum())
    assert np.mean(ratios) == pytest.approx(1, abs=0.025) and np.mean(naive) > 1.04
    assert 0.92 < np.mean(covered) < 0.98


def test_a_risk_never_shows_a_suppressed_count(fits):
    risks, table = fits["counts"].risk(), panel()
    np.testing.assert_array_equal(risks["observed"], table["cases"].where(table["cases"] > 9))
    assert risks.attrs["reference"] == pytest.approx(table["cases"].sum() / table["pop"].sum(), rel=0.02)


def test_known_errors_give_the_fay_herriot_estimates():
    table = panel().assign(row=np.arange(125))
    fit = gv.fit("estimate ~ x + (1 | row)", table, se="se", method="reml", threads=1)
    variance, (intercept, slope) = fit.hyper()["estimate"].item() ** 2, fit.fixed()["estimate"]
    share, synthetic = (
        variance / (variance + table["se"] ** 2),
        intercept + slope * (table["x"] - table["x"].mean()),
    )
    assert fit.predict()["estimate"].tolist() == pytest.approx(
        list(synthetic + share * (table["estimate"] - synthetic))
    )
    new = fit.predict(table.head(1).assign(se=50.0), interval="observation")
    assert new["sd"].item() == pytest.approx(50, rel=1e-3)
    with pytest.raises(gv.GeovaryError, match="column 'se'"):
        fit.predict(table.drop(columns="se"), interval="observation")


@pytest.mark.parametrize("method", ["bayes", "reml"])
def test_a_constant_dispersion_is_the_plain_model_even_with_one_row_in_each_area(method):
    table, options = panel(side=8, years=1), {"space": areas(8), "method": method, "threads": 1}
    plain = gv.fit("y ~ x + space(1)", table, **options)
    constant = gv.fit({"mean": "y ~ x + space(1)", "dispersion": "~ 1"}, table, **options)
    assert constant.loglik == pytest.approx(plain.loglik, abs=0.02)
    assert_agree(
        {"mean": (constant.predict(), *plain.predict()[["estimate", "sd"]].T.to_numpy())}, 0.02, 0.02, np.mean
    )
    assert len(constant.hyper()) == len(plain.hyper()) - 1


def test_the_dispersion_reaches_new_observations(fits):
    fit, new = fits["dispersion"], panel().head(1).loc[[0, 0]].assign(gear=["net", "trawl"], east=2.5)
    sds = fit.predict(new, part="dispersion")
    assert (sds["lower"] < [0.3, 0.8]).all() and (sds["upper"] > [0.3, 0.8]).all()
    whole = np.sqrt(sds["estimate"] ** 2 + sds["sd"] ** 2 + fit.predict(new)["sd"] ** 2).to_numpy()
    assert fit.predict(new, interval="observation")["sd"].tolist() == pytest.approx(whole, rel=0.01)
    assert fit.simulate(4000, new=new, seed=0).std(axis=1).tolist() == pytest.approx(whole, rel=0.05)


def test_an_effect_on_the_dispersion_can_be_held_or_given_a_prior():
    formula, table = {"mean": "uneven ~ x", "dispersion": "~ gear + east"}, panel()
    held = gv.fit(formula, table, priors={"east": 0.1}, method="ml", threads=1)
    offset = gv.fit({**formula, "dispersion": "~ gear + offset(0.1 * east)"}, table, method="ml", threads=1)
    assert held.loglik == pytest.approx(offset.loglik, abs=1e-5)
    assert held.criteria()["aic"] == pytest.approx(offset.criteria()["aic"], abs=1e-4)
    tight = gv.fit(formula, table, priors={"east": gv.normal(0.5, 0.001)}, threads=1).fixed().iloc[-1]
    assert (tight["estimate"], tight["sd"]) == pytest.approx((0.5, 0.001), rel=0.03)


def test_a_level_below_the_limit_throughout_is_bounded_in_any_unit():
    table = panel().assign(site=np.where(np.arange(125) < 10, "clean", "other"))
    table.loc[:9, ["lower", "upper"]] = np.nan, 0.7
    small, large = (
        gv.fit(f"censored({unit} * lower, {unit} * upper) ~ site", table, method="ml", threads=1)
        for unit in (1, 1e4)
    )
    assert small.design.unbounded
    assert (large.fixed()["upper"] / 1e4).tolist() == pytest.approx(small.fixed()["upper"].tolist(), rel=1e-3)


def test_every_output_says_which_value_is_yes(fits, tmp_path):
    fit = fits["words"]
    assert "'ill' counts as yes" in str(fit.summary())
    assert "state = ill" in fit.report(tmp_path / "report.html").read_text("utf-8")


def test_validation_scores_a_censored_row_by_its_bounds():
    table = panel().assign(fold=np.arange(125) % 2)
    formula = "published ~ x + offset(log(pop))"
    found = gv.cross_validate(gv.Model(formula, table, family="poisson"), folds="fold", threads=1).rows
    means = gv.fit(formula, table[table["fold"] == 0], family="poisson", threads=1).predict(table)["estimate"]
    hidden = table.index[(table["fold"] == 1) & (table["cases"] < 10)]
    expected = stats.poisson.logcdf(9, means[hidden])
    assert found.loc[hidden, "observed"].isna().all()
    assert np.median(np.abs(found.loc[hidden, "log_density"] - expected)) < 0.02


def with_noisy_groups():
    """Three rows for each level of the mean's groups, so that the mean can follow the rows of any quiet group."""
    rng, rows = np.random.default_rng(0), np.arange(240)
    table = pd.DataFrame({"g": rows % 80, "h": rng.integers(0, 10, 240)})
    sds = np.exp(rng.normal(-0.3, 0.6, 10))
    table["y"] = rng.normal(size=80)[table["g"]] + sds[table["h"]] * rng.normal(size=240)
    return gv.Model({"mean": "y ~ (1 | g)", "dispersion": "~ (1 | h)"}, table)


def test_fields_in_both_the_mean_and_the_dispersion_agree_with_importance_sampling(tmp_path):
    model = with_noisy_groups()
    fit, table = model.fit(threads=1), model.data
    assert not fit.posterior.diagnostics.problems

    # With the mean's groups integrated out, importance sampling can reach the 13 unknowns that are left.
    rng, first = np.random.default_rng(1), table.drop_duplicates("h").sort_values("h")
    logs, hyper = fit.predict(first, part="dispersion", scale="link"), fit.hyper()
    centre = np.r_[logs["estimate"], np.log(hyper["estimate"]), fit.fixed()["estimate"].iloc[1]]
    spread = 1.25 * np.r_[logs["sd"], hyper["sd"] / hyper["estimate"], fit.fixed()["sd"].iloc[1]]
    z = rng.standard_t(10, (60_000, 13))
    draws = centre + spread * z
    precision = np.exp(-2 * draws[:, table["h"]]).reshape(-1, 3, 80)
    y, between = table["y"].to_numpy().reshape(3, 80), np.exp(2 * draws[:, 10:11])
    total, sums = precision.sum(axis=1), (precision * y).sum(axis=1)
    shrink = 1 / (1 + between * total)
    own, pull = (total * shrink).sum(axis=1), (sums * shrink).sum(axis=1)
    log_weights = (np.log(precision) - precision * y**2).sum(axis=(1, 2)) + pull**2 / own - np.log(own)
    log_weights = (log_weights + (np.log(shrink) + between * shrink * sums**2).sum(axis=1)) / 2
    log_weights += stats.norm.logpdf(draws[:, :10], draws[:, 12:], np.exp(draws[:, 11:12])).sum(axis=1)
    level, *sds = model.design.latent.hypers
    for column, each in zip((10, 11, 12), (*sds, level), strict=True):
        log_weights += [each.prior(value)[0] for value in draws[:, column]]
    log_weights -= stats.t.logpdf(z, 10).sum(axis=1)
    weights = np.exp(log_weights - log_weights.max())
    draws[:, 10:12] = np.exp(draws[:, 10:12])
    mean = np.average(draws, axis=0, weights=weights)
    sd = np.sqrt(np.average((draws - mean) ** 2, axis=0, weights=weights))
    assert_agree({"noise": (logs, mean[:10], sd[:10]), "sds": (hyper, mean[10:12], sd[10:12])}, 0.12, 0.1)

    loaded = gv.load(fit.save(tmp_path / "fit.geovary"))
    pd.testing.assert_frame_equal(loaded.predict(first, part="dispersion", scale="link"), logs, rtol=1e-5)


def test_maximum_likelihood_says_when_it_cannot_tell_such_fields_apart():
    checks = with_noisy_groups().fit("ml", threads=1).check().set_index("check")
    assert checks.loc["approximation", "verdict"] == "fail"
