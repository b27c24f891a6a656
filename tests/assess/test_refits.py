"""What a refit borrows from the fit saves work, and changes no answer."""

import threading

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.truths import lattice, panel

import geovary as gv
from geovary import parallel
from geovary.assess.refits import refit_of
from geovary.assess.validation.predictive_scores import log_predictive
from geovary.assess.variation.verdicts import bare_verdicts
from geovary.inference.moments import Moments
from geovary.translation import current_language, speaking

FORMULA = "y ~ z + space(1 + x) + time(1)"


def counts_model(data):
    return gv.Model(FORMULA, data, space=lattice(8), time="period", family="nbinom2")


@pytest.fixture(scope="module")
def counts():
    return panel(np.random.default_rng(3), 8, 5, "poisson", slope=0.3, extra=0.3, level=2)


@pytest.fixture(scope="module")
def whole(counts):
    return counts_model(counts).fit(threads=1)


def without(fit, held):
    """The distribution of the held-out predictors in a fold."""
    own = refit_of(fit).learning_from(~held, held).fit(1)
    rows = own.design.rows(own.design.table[held])
    return next(own.posterior.moments(rows.matrices, rows.offset))


@pytest.mark.parametrize("spoil", [lambda y: y[::-1], lambda y: 2 * y + 1, lambda y: 100 * y + 50])
def test_held_out_responses_do_not_reach_a_fold_through_the_fit(whole, counts, spoil):
    held, y = np.arange(len(counts)) % 7 == 0, counts.y.to_numpy().copy()
    y[held] = spoil(y[held])
    clean, spoiled = without(whole, held), without(counts_model(counts.assign(y=y)).fit(), held)
    np.testing.assert_allclose([spoiled.mean, spoiled.sd], [clean.mean, clean.sd], rtol=1e-9)


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_a_fit_and_its_model_validate_alike(counts, method):
    model = counts_model(counts)
    ours, cold = (
        gv.cross_validate(source, folds=3, method=method, threads=1).scores.estimate
        for source in (model.fit(method=method), model)
    )
    names = ["log_score", "rmse", "mae"]
    np.testing.assert_allclose(ours[names], cold[names], rtol=1e-5)


def test_stored_variances_are_those_that_solves_give(whole, counts):
    held = (counts.area < 20).to_numpy()
    fold = refit_of(whole.model, "ml").learning_from(~held, held)
    design = fold.model.design
    rows = design.rows(design.table[held]).matrices
    asking, plain = fold.asking(lambda _: rows).fit(1).posterior, fold.fit(1).posterior
    assert asking.system.analysis.n_entries > plain.system.analysis.n_entries
    np.testing.assert_allclose(
        next(asking.moments(rows)).sd, np.sqrt(np.diag(plain.covariance(rows[0]))), rtol=1e-4
    )


def test_an_ordering_serves_only_its_own_pattern(whole):
    refit, order = refit_of(whole), whole.posterior.system.analysis.ordering.order
    same = refit.changed(family="poisson").fit(1)
    assert same.posterior.system.analysis.ordering.order is order
    relabelled = whole.model.data.assign(
        period=lambda rows: rows.period.where(rows.area > 5, rows.period.min())
    )
    other = refit.changed(data=relabelled.assign(area=lambda rows: rows.area.where(rows.area != 9, 8))).fit(1)
    assert other.posterior.system.analysis.ordering.order is not order


def test_a_variant_is_the_fit_of_that_variant(whole):
    changes = {"formula": "y ~ z + space(1 + x, prior=pc(0.2, 0.01)) + time(1)"}
    shifts = whole.sensitivity(variants={"narrow": changes}, threads=1).set_index("conclusion")["shift"]
    before, after = whole.coef("x"), whole.model.replace(**changes).fit().coef("x")
    expected = ((after.estimate - before.estimate).abs() / before.sd).max()
    assert expected > 0.2
    assert shifts["the local effect of x"] == pytest.approx(expected, abs=0.03)


def test_bare_verdicts_are_those_of_varies(whole):
    bare = pd.DataFrame(bare_verdicts(whole, 0.95).values(), columns=["verdict", "estimate", "sd"])
    pd.testing.assert_frame_equal(bare, whole.varies()[list(bare)], check_dtype=False, rtol=1e-10)


def test_the_log_score_of_several_predictors_and_components_is_a_sum_on_a_grid():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.permutation(np.arange(24) % 4)})
    latent = gv.Model("y ~ 1", table, family="multinomial").design.latent
    means, roots = rng.normal(0, 1, (2, 3, 24)), rng.normal(0, 0.4, (2, 3, 3, 24))
    weights, covariances = np.array([0.3, 0.7]), np.einsum("kprn,kqrn->kpqn", roots, roots)
    moments = Moments(slice(0, 24), weights, np.zeros((2, 0)), means, covariances)
    z = np.array(np.meshgrid(*[np.linspace(-5, 5, 15)] * 3)).reshape(3, -1)
    mass = stats.norm.pdf(z).prod(axis=0)
    odds = np.exp(means[:, :, None] + np.einsum("kpqn,qm->kpmn", roots, z))
    odds = np.concatenate([np.ones_like(odds[:, :1]), odds], axis=1)
    chances = np.einsum("k,m,kcmn->cn", weights, mass / mass.sum(), odds / odds.sum(axis=1, keepdims=True))
    expected = np.log(chances[latent.response.values.astype(int), np.arange(24)])
    np.testing.assert_allclose(log_predictive(latent, [moments], latent.response), expected, atol=1e-3)


@pytest.fixture
def in_threads(monkeypatch):
    """Jobs after the first run in threads, however long they take."""
    monkeypatch.setattr(parallel, "_workers", parallel._Workers())
    monkeypatch.setattr(parallel, "_SECONDS_TO_START", np.inf)
    monkeypatch.setattr(parallel, "_SECONDS_FOR_THREADS", (-1, np.inf))


def test_jobs_in_threads_share_the_cores_and_keep_the_language(in_threads):
    def job(number):
        if number == 2:
            raise gv.GeovaryError("no")
        return threading.current_thread() is caller, parallel.own_threads(4), current_language()

    caller = threading.current_thread()
    with speaking("zh"):
        outcomes = parallel.run_all(job, range(7), 4, alike=True)
    assert outcomes.pop(2).message == "no"
    assert [o.unwrap() for o in outcomes] == [
        (True, 4, "zh"),
        *[(False, 1, "zh")] * 3,
        *[(False, 2, "zh")] * 2,
    ]


def test_refits_in_threads_give_what_one_thread_does(whole, counts, in_threads):
    def results(threads):
        fit = counts_model(counts).fit(threads=threads)
        rows = gv.cross_validate(fit, folds=4, threads=threads).rows
        return rows, fit.sensitivity(threads=threads), fit.placebo("x", n=3)

    for alone, together in zip(results(1), results(2), strict=True):
        pd.testing.assert_frame_equal(alone, together, check_exact=True)


def test_an_export_in_threads_has_the_same_tables(counts, tmp_path):
    def tables(threads):
        written = counts_model(counts).fit(threads=threads).export(tmp_path / str(threads))
        return {path.name: path.read_bytes() for path in written if path.suffix in (".csv", ".txt")}

    alone = tables(1)
    assert tables(2) == alone
    assert alone["fitted.csv"].startswith(
        b"area,period,row,observed,estimate,sd,lower,upper,quantile_residual,"
    )
