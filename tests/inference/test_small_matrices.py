"""Stacks of small matrices, against LAPACK."""

import numpy as np
import pytest

from geovary.inference.numerics import small_matrices


@pytest.mark.parametrize("size", range(1, 7))
def test_the_inverse_and_the_least_eigenvalue(size):
    roots = np.random.default_rng(size).normal(size=(3, 40, size, size + 1))
    stack = roots @ roots.swapaxes(-1, -2) + np.linspace(0, 12, 40)[:, None, None] * np.eye(size)
    inverse, determinant = small_matrices.inverse(stack.T)
    np.testing.assert_allclose(inverse.T, np.linalg.inv(stack), atol=1e-10)
    np.testing.assert_allclose(determinant.T, np.linalg.det(stack))
    expected = np.maximum(3 - np.linalg.eigvalsh(stack)[..., 0], 0)
    assert 0 < np.count_nonzero(expected) < expected.size
    np.testing.assert_allclose(small_matrices.shortfall(stack.T, 3).T, expected, atol=1e-10)
