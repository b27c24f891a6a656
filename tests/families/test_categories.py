"""Ordered and unordered categories, from reading them to everything after the fit."""

import numpy as np
import pandas as pd
import pytest
import xarray
from scipy.special import expit
from support.family_data import GRADES, USES, recorded_table, with_areas

import geovary as gv

TABLE, AREAS = with_areas(recorded_table(), 4)
AS_TEXT = TABLE.astype({"grade": str, "use": str})
both = pytest.mark.parametrize(("family", "left"), [("ordinal", "grade"), ("multinomial", "use")])


def fitted(formula, table=TABLE, family="ordinal", method="ml", **options):
    return gv.fit(formula, table, space=AREAS, family=family, method=method, threads=1, **options)


def by_category(fit, rows):
    predicted = fit.predict(rows)
    return predicted.assign(category=predicted.category.astype(str)).pivot(
        columns="category", values="estimate"
    )


@pytest.mark.parametrize(
    "column", [AS_TEXT.grade, AS_TEXT.grade.astype("category")], ids=["text", "unordered"]
)
def test_the_order_of_words_is_never_taken_from_the_alphabet(column):
    for left in ("grade", "factor(grade)"):
        with pytest.raises(gv.GeovaryError, match=r"no order yet.*categories=\["):
            fitted(f"{left} ~ x", TABLE.assign(grade=column))


def test_every_way_to_give_the_order_gives_one_fit():
    expected, codes = fitted("grade ~ x").fixed(), TABLE.grade.cat.codes
    for column, family in (
        (AS_TEXT.grade, gv.families.ordinal(categories=GRADES)),
        (codes * 12.5, "ordinal"),
        ((codes + 8).astype(str), "ordinal"),  # "10" sorts before "8" as text
        (pd.Categorical(codes, [3, 1, 0, 2]), "ordinal"),
        (pd.Categorical(3 - codes, [3, 2, 1, 0], ordered=True), "ordinal"),
        (codes, gv.families.ordinal(categories=["0", "1", "2", "3"])),
        (TABLE.grade.cat.add_categories("unused"), "ordinal"),
    ):
        pd.testing.assert_frame_equal(
            fitted("grade ~ x", TABLE.assign(grade=column), family).fixed(), expected
        )


def test_classes_cut_from_a_number_keep_its_order():
    fit = fitted("cut(weight, c(0, 1, 3, 1000), labels=c('small', 'medium', 'large')) ~ x")
    assert fit.design.family.levels == ("small", "medium", "large")


def test_the_spelling_of_unordered_categories_changes_nothing():
    names = {"forest": "z", "crops": "m", "pasture": "a"}
    first, second = (
        fitted("use ~ x + space(1)", table, "multinomial")
        for table in (AS_TEXT, AS_TEXT.replace({"use": names}))
    )
    assert first.design.family.levels[0] == AS_TEXT.use.mode()[0]
    assert "compared with the reference, 'pasture'" in " ".join(first.design.notes)
    renamed = by_category(first, TABLE.head()).rename(columns=names)
    pd.testing.assert_frame_equal(by_category(second, TABLE.head()), renamed, check_like=True, atol=1e-3)
    assert fitted("relevel(use, ref='crops') ~ x", AS_TEXT, "multinomial").design.family.levels[0] == "crops"


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        (
            "grade ~ x",
            gv.families.ordinal(categories=GRADES[:3]),
            r"is 'severe' in \d+ rows \(\d+, .*not among",
        ),
        ("grade ~ x", gv.families.ordinal(categories=[*GRADES, "fatal"]), "is never 'fatal'"),
        ("x ~ 1", "ordinal", "takes 2 to 30 categories"),
        ("use ~ offset(x)", "multinomial", "cancels out"),
        ("cbind(hatched, failed) ~ x", "multinomial", "binomial|one column"),
    ],
)
def test_categories_that_cannot_be_fitted_are_refused(formula, family, message):
    with pytest.raises(gv.GeovaryError, match=message):
        fitted(formula, AS_TEXT, family)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_two_categories_are_a_logistic_regression(family):
    ours, binomial = (fitted("died ~ x + space(1)", family=name) for name in (family, "binomial"))
    assert ours.posterior.log_marginal == pytest.approx(binomial.posterior.log_marginal, abs=1e-5)
    columns = ["estimate", "sd", "lower", "upper"]
    np.testing.assert_allclose(ours.predict(category=1)[columns], binomial.predict()[columns], atol=1e-4)


def test_an_ordinal_models_probabilities_follow_from_its_tables():
    fit = fitted("grade ~ x", standardize=False)
    cuts = np.cumsum([0, *fit.hyper().estimate])
    above = expit(fit.fixed().estimate @ [1, 0.7] - cuts)
    predicted = fit.predict(pd.DataFrame({"x": [0.7]}))
    assert list(predicted.category) == GRADES
    np.testing.assert_allclose(predicted.estimate, -np.diff([1, *above, 0]))


@both
@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_probabilities_add_up_and_agree_with_joint_draws(family, left, method):
    fit, rows = fitted(f"{left} ~ space(1 + x)", family=family, method=method), TABLE.head(6)
    predicted, draws = fit.predict(rows, threshold=0.3), fit.draws(8000, new=rows)
    np.testing.assert_allclose(predicted.estimate.groupby(level=0).sum(), 1)
    assert list(draws.columns) == list(zip(predicted.index, predicted.category, strict=True))
    # The delta method cannot follow a middle category's probability over its peak.
    kept = ~predicted.category.isin(GRADES[1:3] * (method == "ml")).to_numpy()
    predicted, draws = predicted[kept], draws.loc[:, kept]
    for name, share in ("lower", 0.025), ("median", 0.5), ("upper", 0.975):
        gaps = (predicted[name].to_numpy() - draws.quantile(share).to_numpy()) / predicted.sd
        assert gaps.abs().max() < 0.35
    if method == "bayes":  # under ml the sd is that of the tangent, which these wide intervals outrun
        np.testing.assert_allclose(predicted.sd, draws.std(), rtol=0.08)
    np.testing.assert_allclose(predicted.p_above, (draws > 0.3).mean(), atol=0.06)


def test_a_raster_gains_a_dimension_and_the_link_scale_gives_each_part():
    fit = fitted("use ~ x", family="multinomial")
    raster = fit.predict(xarray.Dataset({"x": (("a", "b"), [[0.0, np.nan], [1.0, 2.0]])}))
    expected = fit.predict(pd.DataFrame({"x": [1.0]})).estimate
    assert list(raster.category) == USES
    np.testing.assert_allclose(raster.estimate[1, 0], expected)
    link = fit.predict(pd.DataFrame({"x": [1.0]}), scale="link")
    assert list(link.part) == USES[1:]
    np.testing.assert_allclose(link.estimate, np.log(expected[1:] / expected.iloc[0]))


@both
def test_simulated_categories_can_be_fitted_again(family, left):
    fit = fitted(f"{left} ~ x", family=family)
    simulated = fit.simulate(40)
    shares = simulated.stack().value_counts(normalize=True)
    np.testing.assert_allclose(
        shares[TABLE[left].cat.categories], TABLE[left].value_counts(True, False), atol=0.02
    )
    again = fit.model.with_responses(simulated[0]).fit("ml")
    pd.testing.assert_frame_equal(
        again.fixed(), fitted(f"{left} ~ x", TABLE.assign(**{left: simulated[0]}), family).fixed(), atol=1e-3
    )


def test_a_level_that_lacks_a_category_is_named():
    table = TABLE.assign(g=np.where(TABLE.index < 40, "a", "b"))
    without = {name: table[(table.g == "b") | (table.use != name)] for name in USES}
    fit = fitted("use ~ g", without["crops"], "multinomial")
    assert "no responses of 'crops' where 'g' is 'a'" in fit.design.unbounded[0]
    assert fit.predict(table.head(1), category="crops").estimate.item() < 1e-3
    with pytest.raises(gv.GeovaryError, match="reference category 'forest' never occurs"):
        fitted("use ~ g", without["forest"], "multinomial")
    advised = fitted("use ~ g", without["forest"], gv.families.multinomial(categories=USES[::-1]))
    assert not advised.posterior.diagnostics.problems


def test_odds_that_are_not_proportional_fail_their_check():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    for spread, verdict in (0.0, "pass"), (0.4, "fail"):
        y = np.digitize(x + rng.logistic(size=1000) * np.exp(spread * x), [-1, 0, 1])
        checks = gv.fit("y ~ x", pd.DataFrame({"x": x, "y": y}), family="ordinal", method="ml").check()
        assert checks.set_index("check").verdict["proportional odds"] == verdict


def test_validation_scores_the_probabilities_of_held_out_rows():
    fit, half = fitted("use ~ x", AS_TEXT.assign(half=TABLE.index % 2), "multinomial"), TABLE.index % 2 == 0
    validation = gv.cross_validate(fit, folds="half", threads=1)
    assert list(validation.scores.index) == ["log_score", "brier", "accuracy"]
    expected, rows = (
        by_category(fitted("use ~ x", AS_TEXT[~half], "multinomial"), TABLE[half]),
        validation.rows[half],
    )
    assert list(rows.observed) == list(AS_TEXT.use[half])
    assert list(rows.estimate) == list(expected.idxmax(axis=1))
    np.testing.assert_allclose(
        rows.brier, ((expected - pd.get_dummies(AS_TEXT.use[half])) ** 2).sum(axis=1), atol=1e-3
    )


def test_ordered_and_unordered_models_of_one_response_can_be_compared():
    ordered, free = (
        fitted("grade ~ x"),
        fitted("grade ~ x", TABLE, gv.families.multinomial(categories=GRADES[::-1])),
    )
    assert len(gv.compare(ordered, free)) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict(category="fatal"), "no category 'fatal'. It has 'none'"),
        (lambda fit: fit.predict(interval="observation"), "whole distribution"),
        (lambda fit: fit.predict(times=3), "times= is for"),
        (lambda fit: fit.residuals("pearson"), "not numbers"),
        (lambda fit: fit.risk(), "probabilities"),
    ],
)
def test_what_has_no_meaning_for_categories_is_refused(call, message):
    with pytest.raises(gv.GeovaryError, match=message):
        call(fitted("grade ~ x"))
