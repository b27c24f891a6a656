"""Maximum likelihood against the results that benchmarks/observation_peers.py recorded from R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geovary as gv

FOLDER = Path(__file__).parents[1] / "data" / "observations"
PEERS = pd.read_csv(FOLDER / "peers.csv", index_col="case")


def dispersed(response, family):
    return {"mean": f"{response} ~ x + (1 | id)", "dispersion": "~ gear + x"}, {"family": family}


CASES = {
    "weights_gaussian": ("y ~ x + (1 | id)", {"weights": "w"}),
    "weights_nbinom2": ("catch ~ x + (1 | id)", {"weights": "fraction", "family": "nbinom2"}),
    "se": ("estimate ~ x + (1 | row)", {"se": "se"}),
    "words": ("state ~ x + (1 | id)", {"family": "binomial"}),
    "dispersion_gaussian": dispersed("uneven", "gaussian"),
    "dispersion_student": dispersed("uneven", gv.families.student(df=5)),
    "dispersion_nbinom1": dispersed("catch", "nbinom1"),
    "dispersion_nbinom2": dispersed("catch", "nbinom2"),
    "dispersion_gamma": dispersed("amount", "gamma"),
    "dispersion_tweedie": dispersed("biomass", "tweedie"),
    "dispersion_beta": dispersed("share", "beta"),
    "dispersion_zi_nbinom2": ({"mean": "inflated ~ x", "dispersion": "~ gear"}, {"family": "zi_nbinom2"}),
    "dispersion_group": ({"mean": "uneven ~ x", "dispersion": "~ gear + (1 | id)"}, {}),
    "censored_gaussian": ("censored(lower, upper) ~ x", {}),
    "censored_student": ("censored(lower, upper) ~ x", {"family": gv.families.student(df=5)}),
    "censored_lognormal": ("censored(exp(lower), exp(upper)) ~ x", {"family": "lognormal"}),
    "censored_rounded": ("censored(floor(y), floor(y) + 1) ~ x", {"weights": "w"}),
    "censored_exponential": ("censored(exp(lower), exp(upper)) ~ x", {"family": gv.families.gamma(phi=1)}),
    "censored_dispersion": ({"mean": "censored(lower, upper) ~ x", "dispersion": "~ gear"}, {}),
    "censored_poisson": ("published ~ x + offset(log(pop))", {"family": "poisson"}),
}


@pytest.fixture(scope="module")
def table():
    table = pd.read_csv(FOLDER / "table.csv")
    published = table["cases"].astype(str).mask(table["cases"] < 10, "<10").mask(table["cases"] >= 25, ">24")
    return table.assign(row=np.arange(len(table)), fraction=2 * table["se"], published=published)


@pytest.mark.parametrize("case", PEERS.index)
def test_the_likelihood_and_the_estimates_are_the_peers(case, table):
    (formula, options), peer = CASES[case], PEERS.loc[case]
    fit = gv.fit(formula, table, method="ml", threads=1, **options)
    slope = fit.fixed(part=0).set_index("term").loc["x"]
    assert fit.loglik == pytest.approx(peer["loglik"], abs=1e-3)
    assert slope["estimate"] == pytest.approx(peer["slope"], abs=0.01 * slope["sd"])
    assert np.isnan(peer["se"]) or slope["sd"] == pytest.approx(peer["se"], rel=0.01)
    if not np.isnan(peer["dispersion"]):
        assert fit.fixed(part="dispersion")["estimate"][1] == pytest.approx(peer["dispersion"], abs=3e-3)
