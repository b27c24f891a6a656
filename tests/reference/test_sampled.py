"""The same posterior as the long runs of BayesX and spBayes, within Monte Carlo error."""

import numpy as np
import pandas as pd
import pytest
from support.cases import Case, StarCase
from support.pm10 import pm10_model

from geovary.inference.mcmc.convergence import slowness

CHAINS = 2
_SURFACES = "slope_plus_w1", "intercept_plus_w0"


def assert_same(label, draws, theirs):
    """Means and sds of draws (quantities, K). The limit allows for the worst of several hundred."""
    draws = np.atleast_2d(draws)
    mean, sd = draws.mean(axis=1), draws.std(axis=1)
    squares = ((draws.T - mean) / sd).T ** 2
    ours = [len(d.T) / np.maximum(slowness(d.reshape(len(d), CHAINS, -1)), 1) for d in (draws, squares)]
    gaps = (mean - theirs["estimate"]) / np.sqrt(sd**2 / ours[0] + np.square(theirs["mcse"]))
    assert np.abs(gaps).max() < 4.5, f"the means of {label}"
    if "sd" in theirs:
        # The peer gives no error for an sd, which mixes as slowly as the term's slowest value.
        error = squares.std(axis=1) / 2 * np.sqrt(1 / ours[1] + 1 / np.min(theirs["ess"]))
        assert (np.abs(np.log(sd / theirs["sd"])) / error).max() < 4.5, f"the sds of {label}"


@pytest.mark.parametrize(
    "name",
    [
        "simulated/star/lattice",
        "star/portugal",
        "star/zambia",
        "star/zambia_vc_mrf",
        "star/forest_vc_pspline",
    ],
)
def test_mcmc_matches_bayesx(name, request):
    case = StarCase.of(request, f"{name}_bayesx_mcmc")
    fit, expected = case.model().fit("mcmc", chains=CHAINS, draws=750, threads=1), case.expected
    design, posterior = fit.design, fit.posterior
    assert posterior.diagnostics.figures["r_hat"] < 1.02

    log_variances = dict(zip(design.latent.hypers, 2 * posterior.thetas.T, strict=True))
    for (term, spec), effect in zip(case.spec["terms"].items(), design.effects, strict=True):
        assert_same(
            f"the variance of {term}", log_variances[effect.hypers[0]], expected["log_variances"][term]
        )
        at = pd.DataFrame(expected["terms"][term]["at"])
        if "by" in spec:
            values = design.coefficient_matrix(design.coefficient(spec["by"]), at) @ posterior.latent
        else:
            values = design.effect_matrix(effect, at) @ posterior.latent
            values -= values.mean(axis=0) * (spec["type"] != "iid")
        assert_same(term, values, expected["terms"][term])

    rows, latent = expected["linear_predictor"]["row"], design.latent
    eta = latent.matrices[0][rows] @ posterior.latent + latent.offset[0, rows, None]
    assert_same("the predictor", eta, expected["linear_predictor"])
    assert fit.criteria().dic == pytest.approx(expected["fit"]["dic"], abs=3)


def test_the_pm10_surfaces_match_spbayes(shared):
    expected = Case("star/pm10_spsvc_matern", shared).expected
    model = pm10_model(shared)
    fit = model.fit("mcmc", chains=CHAINS, draws=500, threads=1)
    stations = model.data[["x_km", "y_km"]]
    slope, baseline = (
        np.abs(fit.coef(name, at=stations).estimate - theirs["estimate"]) / theirs["sd"]
        for name, theirs in zip(("ctm", "Intercept"), map(expected["terms"].get, _SURFACES), strict=True)
    )
    # This run is a quarter of the default, so it is allowed one Monte Carlo error of its own.
    assert slope.max() < 0.2 + 1000**-0.5
    # The baseline is rougher, and its worst station needs a mesh three times as large.
    assert baseline.quantile(0.95) < 0.2

    hypers = fit.design.latent.hypers
    natural = {
        (h.term, h.parameter): h.scale.natural(t) for h, t in zip(hypers, fit.posterior.thetas.T, strict=True)
    }
    ours = {"residual": natural["gaussian", "sd"] ** 2}
    for name in "Intercept", "ctm":
        ours[f"variance_{name.lower()}"] = natural[f"space({name})", "sd"] ** 2
        ours[f"phi_{name.lower()}"] = np.sqrt(8) / natural[f"space({name})", "range"]
    for name, theirs in expected["cross_check"]["parameters"].items():
        assert ours[name].mean() == pytest.approx(theirs["estimate"], abs=0.2 * theirs["sd"]), name
