"""The kernels that build patterns, against dense boolean algebra."""

import numpy as np
import pytest
from scipy import sparse

from geovary.sparse.patterns import bordered_pattern, pairs_pattern, with_full_rows


def assert_pattern(found, expected):
    np.testing.assert_array_equal(found.toarray(), expected)
    assert found.nnz == expected.sum()


@pytest.mark.parametrize(
    ("count", "size", "density"), [(0, 5, 0.5), (40, 1, 0.5), (30, 64, 0.05), (3, 300, 0.4), (500, 129, 0.02)]
)
def test_pairs_are_those_of_the_product_with_the_further_entries(count, size, density):
    rng = np.random.default_rng(size)
    held = np.tile(rng.random((count, size)) < density, (2, 1))
    matrix = sparse.csr_array(held * 1.0)
    matrix.data[::3] = 0
    for first, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        rng.shuffle(matrix.indices[first:end])
    expected = held.T @ held
    assert_pattern(pairs_pattern(matrix), expected)
    rows, columns = rng.integers(size, size=(2, 50))
    expected[rows, columns] = True
    assert_pattern(pairs_pattern(matrix, rows, columns), expected)


def test_full_rows_stay_within_their_part():
    rng = np.random.default_rng(0)
    part, nodes = rng.integers(3, size=40), np.array([31, 2, 17, 5])
    same, full = part[:, None] == part, np.isin(np.arange(40), nodes)
    held = same & (rng.random((40, 40)) < 0.1)
    held |= held.T
    assert_pattern(with_full_rows(sparse.csr_array(held), nodes, part), held | same & (full | full[:, None]))


def test_the_border_adds_the_diagonal_and_the_constraints_and_drops_repeats():
    pattern = sparse.csr_array((np.ones(5), [2, 0, 2, 0, 0], [0, 3, 3, 5, 5]), shape=(4, 4))
    constraints = np.array([[0, 1, 0, 1], [1, 0, 1, 0]])
    expected = np.block([[pattern.toarray() + np.eye(4), constraints.T], [constraints, np.zeros((2, 2))]])
    assert_pattern(bordered_pattern(pattern, sparse.csr_array(constraints)), expected > 0)
