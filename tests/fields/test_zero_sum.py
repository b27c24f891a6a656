import numpy as np
import pytest

from geovary.fields.temporal.walks import random_walk
from geovary.fields.zero_sum import zero_sum_basis


@pytest.mark.parametrize(("n", "span"), [(1, 1), (2, 5), (9, 9), (9, 1), (70, 8), (100, 64)])
def test_the_basis_spans_the_vectors_that_sum_to_zero(n, span):
    basis, log_volume = zero_sum_basis(n, span)
    dense = basis.toarray()
    assert dense.shape == (n, n - 1)
    np.testing.assert_allclose(dense.sum(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(np.linalg.slogdet(dense.T @ dense), (1, log_volume), atol=1e-9)


@pytest.mark.parametrize(("order", "periods"), [(1, 416), (1, 700), (2, 64), (2, 150)])
def test_a_long_walk_has_one_covariance_in_either_basis(order, periods):
    found = []
    for haar in False, True:
        walk = random_walk(periods, order, haar=haar).for_product()
        precision, basis = walk.matrices[0].toarray(), walk.basis.toarray()
        assert np.linalg.slogdet(precision)[1] == pytest.approx(walk.log_determinant(np.zeros(0)), abs=1e-5)
        found.append(basis @ np.linalg.solve(precision, basis.T))
    np.testing.assert_allclose(*found, atol=1e-5)


def test_a_weekly_walk_of_eight_years_is_banded():
    matrix = random_walk(416).for_product().matrices[0]
    assert np.diff(matrix.indptr).max() == 5
