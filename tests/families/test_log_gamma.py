"""The compiled differences of log gamma functions, against SciPy and against sums that need no gamma function."""

import numpy as np
import pytest
from scipy.special import digamma, gammaln, polygamma

from geovary.families.log_gamma import log_rising, stirling_gap


def test_the_gap_and_its_derivatives_are_scipys_on_both_sides_of_the_recurrence():
    s = np.concatenate([np.linspace(-12, 4, 1001), np.log([1, 2, 7.999999, 8, 8.000001])])
    x = np.exp(s)
    first, second = x * (digamma(x) - s), x**2 * polygamma(1, x) - x
    third = first + 3 * second + x**3 * polygamma(2, x) + x
    expected = [gammaln(x) - x * (s - 1), first, first + second, third]
    np.testing.assert_allclose(stirling_gap(s, 3), expected, rtol=1e-13, atol=2e-12)


@pytest.mark.parametrize("count", [0, 1, 2, 7, 8, 13, 400])
def test_a_rising_factorial_is_the_sum_over_its_factors(count):
    s = np.concatenate([np.linspace(-45, 45, 901), [-800.0, 250.0]])
    odds = np.log(np.arange(1, max(count, 1)))[:, None] - s
    share, rest = np.exp(-np.logaddexp(0, -odds)), np.exp(-np.logaddexp(0, odds))
    terms = np.logaddexp(0, odds), -share, share * rest, share * rest * (share - rest)
    found = log_rising(np.array(float(count)), s, 3)
    np.testing.assert_allclose(found, np.sum(terms, axis=1), rtol=1e-13, atol=1e-12)


def test_a_count_between_whole_numbers_follows_the_gamma_function():
    counts, s = np.array([[-0.4], [0.5], [3.7], [41.2]]), np.linspace(-0.5, 5, 50)
    expected = gammaln(np.exp(s) + counts) - gammaln(np.exp(s)) - counts * s
    np.testing.assert_allclose(log_rising(counts, s, 0)[0], expected, rtol=1e-13, atol=1e-12)
