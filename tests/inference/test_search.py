import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import geovary as gv


@pytest.mark.parametrize("term", ['time(1, model="rw2")', "s(t, knots=50)", "s(t, order=3)"])
def test_a_stiff_curve_through_pure_noise_is_found_to_be_flat(term):
    found = []
    for seed in range(8):
        data = pd.DataFrame({"t": range(365), "z": np.random.default_rng(seed).normal(size=365)})
        diagnostics = gv.fit(f"z ~ {term}", data, time="t", method="reml").posterior.diagnostics
        assert not diagnostics.problems
        found.append(bool(diagnostics.at_zero))
    assert sum(found) >= 4


def test_an_sd_at_zero_has_the_profile_likelihood_as_its_upper_bound():
    noise = np.random.default_rng(0).normal(size=(20, 6))
    y = noise - 0.5 * noise.mean(axis=1, keepdims=True)
    fit = gv.fit("y ~ (1 | g)", pd.DataFrame({"y": y.ravel(), "g": np.repeat(range(20), 6)}), method="ml")

    def profile(sd):
        def deviance(log_noise):
            covariance = np.exp(2 * log_noise) * np.eye(6) + sd**2
            return -2 * stats.multivariate_normal(np.full(6, y.mean()), covariance).logpdf(y).sum()

        return optimize.minimize_scalar(deviance).fun

    row = fit.hyper().iloc[-1]
    assert (row.note, row.lower) == ("no sign of variation", 0)
    assert fit.loglik == pytest.approx(-profile(0) / 2, abs=1e-4)
    assert profile(row.upper) - profile(0) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.02)
    assert fit.fixed().sd[0] == pytest.approx(y.std() / np.sqrt(y.size), rel=2e-3)
