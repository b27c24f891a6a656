"""The same answers as R-INLA."""

import numpy as np
import pandas as pd
import pytest
from support.agreement import assert_agree, gaps
from support.cases import INLA, InlaCase

# Where R-INLA is further from the truth than the tolerance allows. The sampler settles it below.
# At given hyperparameters it leaves much of the gap between mode and mean in its larger fields.
ERRS_WHEN_HELD = {
    "inla/florida_stivc_poisson": ("space_BLK", "contrast"),
    "inla/ncovr_stvc_poisson_3": ("space_",),
    "inla/ncovr_stvc_poisson_5": ("space_",),
}
# Integrating, it misses the long left tail of a weakly identified standard deviation.
ERRS_WHEN_INTEGRATED = {
    "inla/florida_stvc_gaussian": ("contrast",),
    "inla/germany_bym_rw2": ("space_iid",),
    "inla/ohio_knorr_held_type1": ("time_iid",),
    "inla/ohio_knorr_held_type4": ("time_iid",),
}
# For each chain of the sampler. Every case that is excused above needs an entry.
DRAWS = {
    "inla/florida_stivc_poisson": 2000,
    "inla/ncovr_stvc_poisson_3": 100,
    "inla/ncovr_stvc_poisson_5": 100,
    "inla/florida_stvc_gaussian": 1000,
    "inla/germany_bym_rw2": 500,
    "inla/ohio_knorr_held_type1": 1000,
    "inla/ohio_knorr_held_type4": 1500,
}


def per_sd(case, fit, table, covariate):
    """R-INLA's slopes are per standard deviation of the covariate."""
    standardised = case.spec.get("standardised") and covariate in case.spec["covariates"]
    return table[["estimate", "sd"]] * (fit.model.data[covariate].std() if standardised else 1)


def fixed_effects(case, fit, block):
    ours = fit.fixed().set_index("term")
    return {
        name: (per_sd(case, fit, ours.loc[[name]], name), [theirs["mean"]], [theirs["sd"]])
        for name, theirs in block["fixed"].items()
    }


def latent_terms(case, fit, block):
    labels = dict(zip(case.terms(), fit.model.fields.term, strict=True))
    columns = {"area": case.spec["area"], "period": case.spec.get("period"), "value": "x"}
    found = {}
    for name, theirs in block["latent"].items():
        # BYM2's first half is the whole effect.
        theirs = pd.DataFrame(theirs).drop_duplicates([key for key in columns if key in theirs])
        keys = {column: theirs[key] for key, column in columns.items() if key in theirs}
        ours = fit.effect(labels[name], at=pd.DataFrame(keys))
        found[name] = per_sd(case, fit, ours, name.split("_")[-1]), theirs["mean"], theirs["sd"]
    return found


def combinations(case, fit, block):
    """Whole local slopes, and contrasts between areas."""
    area, found = case.spec["area"], {}
    for name, theirs in block.get("combinations", {}).items():
        where = case.spec["combinations"][name]
        covariate, place = where["covariate"], {area: where["area"]}
        if "minus_area" in where:
            ours = fit.contrast(covariate, place, {area: where["minus_area"]})
        else:
            ours = fit.coef(covariate, at=place | {case.spec["period"]: where["period"]})
        row = per_sd(case, fit, ours, covariate).assign(mean=theirs["mean"], their_sd=theirs["sd"])
        found.setdefault(name.split("_")[0], []).append(row)
    tables = {kind: pd.concat(rows) for kind, rows in found.items()}
    return {kind: (table, table["mean"], table["their_sd"]) for kind, table in tables.items()}


def split(pairs, prefixes):
    """Those that R-INLA gets right, and the others."""
    return [
        {k: pair for k, pair in pairs.items() if k.startswith(prefixes) == wrong} for wrong in (False, True)
    ]


@pytest.mark.parametrize("name", INLA)
def test_at_given_hyperparameters(name, request):
    case = InlaCase.of(request, name)
    fit, block = case.model(held=True).fit(), case.expected["given_hyperparameters"]
    pairs = fixed_effects(case, fit, block) | latent_terms(case, fit, block) | combinations(case, fit, block)
    sound, unsound = split(pairs, ERRS_WHEN_HELD.get(name, ()))
    assert_agree(sound, estimates=0.02 if case.spec["family"] == "gaussian" else 0.1)
    assert_agree(pairs, sds=0.005)
    if unsound:
        assert_agree(unsound, estimates=0.1, summary=np.median)


@pytest.mark.parametrize("name", [name for name in INLA if not name.endswith("_5")])
def test_integrated_over_the_hyperparameters(name, request):
    case = InlaCase.of(request, name)
    fit, block = case.model().fit(), case.expected
    theirs = block["linear_predictor"]
    predictor = fit.predict(scale="link").iloc[np.array(theirs["row"]) - 1], theirs["mean"], theirs["sd"]
    local = combinations(case, fit, block) or latent_terms(case, fit, block)
    sound, _ = split({"predictor": predictor} | local, ERRS_WHEN_INTEGRATED.get(name, ()))
    assert_agree(sound, estimates=0.1, sds=0.1, summary=np.median)
    assert not fit.posterior.diagnostics.problems


@pytest.mark.parametrize("name", [*ERRS_WHEN_HELD, *ERRS_WHEN_INTEGRATED])
def test_where_we_differ_the_sampler_is_nearer_to_us(name, request):
    case, held = InlaCase.of(request, name), name in ERRS_WHEN_HELD
    model, block = case.model(held), case.expected["given_hyperparameters"] if held else case.expected
    chain = model.fit("mcmc", draws=DRAWS[name], chains=2, seed=1)
    assert held or chain.posterior.diagnostics.figures["r_hat"] < 1.03, "too short a run to judge by"
    ours, sampled = (
        split(
            latent_terms(case, fit, block) | combinations(case, fit, block),
            (ERRS_WHEN_HELD | ERRS_WHEN_INTEGRATED)[name],
        )[1]
        for fit in (model.fit(), chain)
    )
    our_error = their_error = 0
    for label, (truth, means, sds) in sampled.items():
        theirs = pd.DataFrame({"estimate": means, "sd": sds})
        our_error += np.square(gaps(ours[label][0], truth.estimate, truth.sd)).sum()
        their_error += np.square(gaps(theirs, truth.estimate, truth.sd)).sum()
        if not held:
            assert_agree({label: (ours[label][0], truth.estimate, truth.sd)}, 0.1, 0.1, np.median)
    assert our_error < their_error
