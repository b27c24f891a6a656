import numpy as np
import pytest
from scipy import optimize, stats

from geovary.inference.moments import Moments


@pytest.mark.parametrize("probability", [0.0005, 0.025, 0.5, 0.975, 0.9995])
@pytest.mark.parametrize("widest", [2.0, 1e4, 1e9, 1e20])
def test_a_far_tail_of_small_weight_does_not_blur_a_quantile(widest, probability):
    weights, means, sds = np.array([0.6, 0.3999, 1e-4]), np.array([0, 1, widest]), np.array([1, 0.5, widest])
    mixture = Moments(
        slice(1), weights, np.zeros((3, 0)), means[:, None, None], (sds**2)[:, None, None, None]
    )
    exact = optimize.brentq(lambda x: weights @ stats.norm.cdf(x, means, sds) - probability, -10, 10)
    assert mixture.quantile(probability)[0] == pytest.approx(exact, abs=1e-4)
