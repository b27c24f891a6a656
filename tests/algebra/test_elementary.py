import numba
import numpy as np
import pytest
from scipy.special import ndtr

from geovary.sparse import elementary

RNG = np.random.default_rng(0)
TINY = 10.0 ** RNG.uniform(-300, 0, 2000)


def each(function, values):
    compiled = numba.njit(lambda x: function(x))
    return np.array([compiled(value) for value in values])


@pytest.mark.parametrize(
    ("ours", "theirs", "values"),
    [
        (elementary.exp_of_negative, np.exp, -np.r_[0, TINY, RNG.uniform(0, 700, 5000), 800, 1e300, np.inf]),
        (elementary.log1p, np.log1p, np.r_[0, TINY, -TINY, 1 / TINY, RNG.uniform(-1, 3, 5000), 1e-15 - 1]),
    ],
)
def test_exp_and_log_are_those_of_numpy(ours, theirs, values):
    values = np.append(values, np.nan)
    np.testing.assert_allclose(each(ours, values), theirs(values), rtol=2e-15)


def test_the_normal_tail_keeps_its_digits_far_out():
    z = np.r_[0, TINY, RNG.uniform(-37, 37, 5000), -np.inf, np.inf, -1e200, 1e200, np.nan]
    tail, height = each(elementary.normal_tail, z).T
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(tail, ndtr(-z), rtol=1e-12)
        np.testing.assert_allclose(height, np.exp(-z * z / 2), rtol=1e-12)
