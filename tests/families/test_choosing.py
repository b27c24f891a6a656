"""Naming a family, giving it options, and giving it a response that it cannot model."""

import json
import pickle

import numpy as np
import pytest

import geovary as gv
from geovary import families as f
from geovary.families.family import Response


def test_names_ignore_case_and_punctuation():
    assert f.resolve("NBinom2") == f.resolve("negative binomial") == f.resolve(f.nbinom2) == f.nbinom2()
    assert f.resolve("Zero-inflated Poisson") == f.zi_poisson()
    assert [f.resolve(name).name for name in f.NAMES] == [getattr(f, name).name for name in f.NAMES]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: f.resolve("poison"), "Did you mean 'poisson'"),
        (lambda: f.resolve("quasipoisson"), "Did you mean 'nbinom1'"),
        (lambda: f.resolve("Quasi-binomial"), "Did you mean 'betabinomial'"),
        (lambda: f.resolve("logistic"), "Did you mean 'binomial'"),
        (lambda: f.resolve(3), "no family 3.*gaussian, student"),
        (lambda: f.binomial(link="log"), "no link 'log'.*'probit'"),
        (lambda: f.binomial("probit"), "by name: link="),
        (lambda: f.nbinom2(size=3), "'size'.*phi="),
        (lambda: f.gaussian(sd=-1), "sd of gaussian cannot be held at -1"),
        (lambda: f.tweedie(power=2), "between 1 and 2"),
        (lambda: f.student(df="five"), "df of student"),
        (lambda: f.student(df_prior=gv.pc(1, 0.01)), "cannot take the prior"),
        (lambda: f.gamma(prior="pc"), "not a prior"),
        (lambda: f.from_dict({"name": "gamma", "prior": {"kind": "other"}}), "not a prior"),
    ],
)
def test_a_wrong_choice_says_what_is_right(make, message):
    with pytest.raises(gv.GeovaryError, match=message):
        make()


@pytest.mark.parametrize(
    "family",
    [
        f.poisson(),
        f.student(df=np.int64(5), prior=gv.invgamma(0.001, 0.001)),
        f.lognormal(center="median"),
        f.delta_gamma(link="poisson", prior=gv.pc(1, 0.01)),
        f.tweedie(power=1.5, prior=gv.uniform(0, 50)),
    ],
    ids=repr,
)
def test_a_family_survives_saving_and_worker_processes(family):
    assert f.from_dict(json.loads(json.dumps(family.to_dict()))) == family
    assert pickle.loads(pickle.dumps(family)) == family


def test_options_reach_the_hyperparameters():
    response = Response(np.array([0.0, 1, 4, 9]))
    assert repr(f.tweedie(power=1.3)) == "tweedie(power=1.3)"
    assert [h.fixed for h in f.tweedie(power=1.3).hypers(response)] == [None, 1.3]
    [hyper] = f.zi_nbinom2(prior=gv.pc(0.5, 0.1)).hypers(response)
    assert hyper.penalty
    # An extra coefficient of variation above 0.5 is a size below 4.
    mass = sum(np.exp(hyper.prior(t)[0]) for t in np.log(4) - np.arange(0.005, 20, 0.01)) * 0.01
    assert mass == pytest.approx(0.1, rel=1e-4)


def test_the_prior_on_the_noise_follows_the_unit_of_the_response():
    y = np.random.default_rng(0).normal(size=20)
    [metres], [millimetres] = (f.gaussian().hypers(Response(y * unit)) for unit in (1, 1000))
    assert millimetres.prior(np.log(300)) == pytest.approx(metres.prior(np.log(0.3)))
    assert f.gaussian().unit(Response(y), 0) == pytest.approx(y.std(ddof=1))


@pytest.mark.parametrize(
    ("name", "values", "trials", "message"),
    [
        ("lognormal", [1, 0, 2], None, "zeros.*0 in row 'b'.*tweedie.*delta_lognormal"),
        ("gamma", [0, 0, 2], None, "rows 'a', 'b'.*delta_gamma"),
        ("gamma", [1, 2, -99], None, "negative.*-99 in row 'c'"),
        ("poisson", [1, 2.5, 3], None, "fractions.*2.5 in row 'b'.*offset"),
        ("nbinom2", [1, -1, 3], None, "negative.*gaussian"),
        ("nbinom1", [0, 0, 0], None, "0 in every row"),
        ("poisson", [1, 2, 3], [4, 4, 4], "trials.*binomial"),
        ("binomial", [1, 5, 3], [4, 4, 4], "more successes than trials.*5 in row 'b'"),
        ("binomial", [1, 0, 3], [4, 0, 4], "trials that are not whole.*row 'b'"),
        ("binomial", [1, 0, 3], None, "above 1.*trials="),
        ("binomial", [0.2, 0, 1], None, "fractions.*beta"),
        ("binomial", [1, 1, 1], None, "no failures"),
        ("beta", [0.2, 1, 0.5], None, "strictly between.*row 'b'"),
        ("gaussian", [2, 2, 2], None, "2 in every row"),
        ("gaussian", [2, -np.inf, 1], None, "infinite.*row 'b'"),
        ("gaussian", [], None, "no values"),
        ("tweedie", [0, 0, 0], None, "0 in every row"),
        ("delta_gamma", [1, 2, 3], None, 'no zeros.*"gamma"'),
        ("delta_lognormal", [0, 1, 1], None, "binomial"),
        ("zi_poisson", [1, 2, 3], None, 'no zeros.*"poisson"'),
    ],
)
def test_an_unsuitable_response_is_refused_by_name(name, values, trials, message):
    response = Response(np.array(values, float), None if trials is None else np.array(trials, float))
    with pytest.raises(gv.GeovaryError, match=f"'catch'.*{message}"):
        f.resolve(name).check(response, "catch", np.array(["a", "b", "c"]))


def test_a_response_coded_1_and_2_is_told_how_to_name_its_event():
    table = {"ill": [1, 2, 2, 1, 2, 2, 2, 1]}
    with pytest.raises(gv.GeovaryError, match=r"as in \(ill == 2\) ~ x"):
        gv.fit("ill ~ 1", table, family="binomial")
    fit = gv.fit("(ill == 2) ~ 1", table, family="binomial", method="ml")
    assert fit.fixed()["estimate"].item() == pytest.approx(np.log(5 / 3), abs=1e-3)
