"""Weights, standard errors, trials and events in the forms that programs give them."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {"y": rng.gamma(3, size=40), "w": rng.integers(1, 5, 40), "g": np.tile(["a", "b"], 20)}
    return pd.DataFrame({**columns, "weights": 1.0, "died": rng.random(40) < 0.7}).sample(
        frac=1, random_state=0
    )


def intercept(fit):
    return fit.fixed()["estimate"][0]


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series, pd.Series.sort_index, lambda w: w / 2])
def test_weights_as_an_array_follow_their_rows(table, form, tmp_path):
    before = table.copy()
    fit = gv.fit("y ~ 1", table, weights=form(table.w), method="ml", threads=1)
    again = gv.load(fit.save(tmp_path / "fit.geovary")).model.replace(standardize=False).fit("ml", threads=1)
    assert [intercept(fit), intercept(again)] == pytest.approx([np.average(table.y, weights=table.w)] * 2)
    pd.testing.assert_frame_equal(table, before)


def test_errors_and_trials_as_arrays(table):
    known = gv.fit("y ~ 1", table, se=table.w.to_numpy() ** -0.5, method="ml", threads=1)
    assert intercept(known) == pytest.approx(np.average(table.y, weights=table.w))
    shares = gv.fit("w ~ 1", table, family="binomial", trials=table.w + 3, method="ml", threads=1)
    assert intercept(shares) == pytest.approx(np.log(table.w.mean() / 3), abs=1e-5)


def test_each_group_of_many_fits_gets_its_own_weights(table):
    fits = gv.fit_many("y ~ 1", table, by="g", weights=table.w.to_numpy(), method="ml", threads=1)
    for name, rows in table.groupby("g"):
        assert intercept(fits[name]) == pytest.approx(np.average(rows.y, weights=rows.w))


def test_weights_that_do_not_meet_the_rows_are_refused(table):
    with pytest.raises(gv.GeovaryError, match="each of the 40 rows"):
        gv.Model("y ~ 1", table, weights=np.ones(39))
    with pytest.raises(gv.GeovaryError, match="index is not that of the data"):
        gv.Model("y ~ 1", table, weights=table.w.drop(3))
    with pytest.raises(gv.GeovaryError, match=r"'two' in 1 row \(7\)"):
        gv.Model("y ~ 1", table.assign(w=table.w.astype(str).mask(table.index == 7, "two")), weights="w")


@pytest.mark.parametrize("kind", [bool, int])
def test_events_as_categories(table, kind):
    coded = table.assign(died=table.died.astype(kind).astype("category"))
    fit = gv.fit("Surv(y, died) ~ 1", coded, family=gv.families.weibull(shape=1), method="ml", threads=1)
    assert intercept(fit) == pytest.approx(np.log(table.died.sum() / table.y.sum()), abs=1e-5)


def test_no_word_is_suggested_as_the_event(table):
    with pytest.raises(gv.GeovaryError, match=r"holds 'alive', 'dead'.*Surv\(y, died == \"\.\.\.\"\)"):
        gv.Model("Surv(y, died) ~ 1", table.assign(died=np.where(table.died, "dead", "alive")), family="cox")
