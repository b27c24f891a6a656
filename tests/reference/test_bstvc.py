"""BSTVC's own model, written as a formula."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from support.agreement import assert_agree, rows_at
from support.cases import BSTVC, BstvcCase
from support.fields import difference_matrix, laplacian, scaled_inverse

COUNTS, PANEL, ONE_YEAR = BSTVC


def fitted_values(case, fit):
    """On the link scale."""
    theirs = pd.DataFrame(case.expected["outputs"]["local.prediction"])
    ours = rows_at(
        fit.predict(scale="link"), **{key: theirs[key] for key in ("FIPS", "Year") if key in theirs}
    )
    if "y_mean" not in theirs:
        return {"fitted": (ours, theirs["log(y)_mean"], theirs["log(y)_sd"])}
    spread = np.log(theirs["y_0.975quant"] / theirs["y_0.025quant"]) / (2 * 1.959964)
    return {"fitted": (ours, np.log(theirs["y_0.5quant"]), spread)}


@pytest.mark.parametrize("name", BSTVC)
def test_a_published_fit_is_repeated_from_its_standard_deviations(name, request):
    """For these counts BSTVC reports the mode, which "reml" gives; "bayes" gives the mean."""
    case = BstvcCase.of(request, name)
    fit = case.model(held=True).fit("reml" if name == COUNTS else "bayes")
    assert_agree(fitted_values(case, fit), estimates=0.02, sds=0.005)


@pytest.mark.parametrize(("name", "summary"), [(ONE_YEAR, np.max), (PANEL, np.median)])
def test_a_fit_from_scratch_gives_the_same_fitted_values(name, summary, request):
    case = BstvcCase.of(request, name)
    assert_agree(fitted_values(case, case.model().fit(integrate=False)), 0.1, 0.1, summary)


def test_a_fit_of_the_counts_from_scratch_finds_the_same_standard_deviations(request):
    case = BstvcCase.of(request, COUNTS)
    found = np.exp(case.model().fit(integrate=False).posterior.theta)
    assert found == pytest.approx(list(case.sds().values()), rel=0.02)


def test_on_the_continuous_panel_bstvc_stops_short_of_the_mode(request):
    """Its posterior is improper, and the solver's handling of that tilts the search. Dense algebra decides."""
    case = BstvcCase.of(request, PANEL)
    model = case.model()
    rows = model.data.dropna(subset="HR")
    area, period = model.space.locate(rows.FIPS), (rows.Year.to_numpy() - 1960) // 10
    x, y = rows[case.spec["covariates"]].to_numpy(), np.log(rows.HR.to_numpy())
    over_space = scaled_inverse(laplacian(model.space.adjacency))[np.ix_(area, area)]
    over_time = scaled_inverse(difference_matrix(4, 2))[np.ix_(period, period)]
    parts = np.array(
        [np.eye(len(y)), *(over * np.outer(v, v) for over in (over_space, over_time) for v in x.T)]
    )
    free = np.hstack([x, x * period[:, None]])

    def minus_log_posterior(log_sds):
        sds = np.exp(log_sds)
        inverse = np.linalg.inv(np.tensordot(sds**2, parts, 1))
        reach = free.T @ inverse
        residual = inverse - reach.T @ np.linalg.solve(reach @ free, reach)
        value = y @ residual @ y - np.linalg.slogdet(inverse)[1] + np.linalg.slogdet(reach @ free)[1]
        slopes = sds**2 * np.tensordot(parts, residual - np.outer(residual @ y, residual @ y))
        noise, fields = 5e-5 / sds[0] ** 2, np.log(100) * sds[1:]
        prior = 2 * log_sds[0] + noise + (fields - log_sds[1:]).sum()
        return value / 2 + prior, slopes + np.r_[2 - 2 * noise, fields - 1]

    theirs = np.log(list(case.sds().values()))
    mode = minimize(minus_log_posterior, theirs, jac=True)
    assert minus_log_posterior(theirs)[0] - mode.fun > 0.3
    assert model.fit(integrate=False).posterior.theta == pytest.approx(mode.x, abs=0.01)
