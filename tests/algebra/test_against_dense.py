import numpy as np
import pytest
from scipy import linalg, sparse

from geovary.sparse import Analysis, Gram, NotPositiveDefinite, threads
from geovary.sparse.patterns import coordinates
from geovary.sparse.schedule import Schedule


def laplacian(rng, n, reach):
    rows = np.r_[np.arange(n - 1), rng.integers(n, size=reach * n)]
    columns = np.r_[np.arange(1, n), (rows[n - 1 :] + rng.integers(1, 1 + n // 6 + 1, size=reach * n)) % n]
    half = sparse.csr_array((rng.uniform(0.5, 2, len(rows)), (rows, columns)), shape=(n, n))
    return sparse.csgraph.laplacian(half + half.T)


def problem(seed, sizes, reach=1):
    """Intrinsic fields that sum to zero and a flat intercept, so that H itself is singular."""
    rng = np.random.default_rng(seed)
    rows = 3 * max(sizes)
    picks = [sparse.eye_array(n, format="csr")[rng.integers(n, size=rows)] for n in sizes]
    design = sparse.hstack([np.ones((rows, 1)), *picks], format="csr")
    prior = sparse.block_diag([np.zeros((1, 1)), *(laplacian(rng, n, reach) for n in sizes)])
    sums = sparse.block_diag([np.zeros((0, 1)), *(rng.uniform(0.5, 2, (1, n)) for n in sizes)], format="csr")
    return rng, design, sparse.csr_array(prior + design.T @ design), sums


CASES = [(0, [2]), (1, [5, 3]), (2, [60, 4, 2]), (3, [200, 200, 7]), (4, [3] * 40), (5, [700, 300, 50, 2], 3)]


@pytest.mark.parametrize("constrained", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_every_routine_equals_dense_algebra(case, constrained):
    rng, design, matrix, sums = problem(*case)
    n = matrix.shape[0]
    if not constrained:
        matrix, sums = matrix + sparse.eye_array(n), None
    basis = linalg.null_space(sums.toarray()) if constrained else np.eye(n)
    reduced = basis.T @ matrix @ basis
    covariance = basis @ np.linalg.solve(reduced, basis.T)

    analysis = Analysis(matrix, sums)
    factor = analysis.factor(analysis.scatter(matrix))
    inverse = factor.inverse()
    rows, columns, _ = coordinates(matrix)
    b = rng.normal(size=(n, 3))
    root = factor.colour(np.eye(n))
    close = {"rtol": 1e-8, "atol": 1e-10}
    np.testing.assert_allclose(factor.log_determinant, np.linalg.slogdet(reduced)[1], **close)
    np.testing.assert_allclose(inverse[analysis.positions(rows, columns)], covariance[rows, columns], **close)
    np.testing.assert_allclose(inverse @ (analysis.multiplicity * analysis.scatter(matrix)), len(reduced))
    np.testing.assert_allclose(factor.solve(b), covariance @ b, **close)
    np.testing.assert_allclose(factor.solve(b[:, 0]), covariance @ b[:, 0], **close)
    np.testing.assert_allclose(root @ root.T, covariance, **close)
    np.testing.assert_allclose(factor.colour(b[:, 0]), root @ b[:, 0], **close)
    np.testing.assert_allclose(factor.colour_adjoint(b), root.T @ b, **close)
    many = rng.normal(size=(65, n)) * (rng.uniform(size=(65, n)) < 0.3)
    variances = np.diag(many @ covariance @ many.T)
    np.testing.assert_allclose(factor.variances(sparse.csr_array(many)), variances, **close)

    gram, weights, values = Gram(design, analysis), rng.normal(size=design.shape[0]), np.zeros(len(inverse))
    gram.add(weights, values)
    assert gram.covered.all()
    same = np.arange(design.shape[0])
    np.testing.assert_allclose(
        analysis.bilinear(inverse, design, same, 2 * design, same), 2 * gram.quadratic(inverse), **close
    )
    np.testing.assert_allclose(
        values, analysis.scatter(design.T @ sparse.diags_array(weights) @ design), **close
    )
    np.testing.assert_allclose(
        gram.quadratic(inverse), ((design @ covariance) * design.toarray()).sum(1), **close
    )


@pytest.mark.parametrize("size", [1, 7, 8, 9, 16, 17, 33, 48, 49, 100, 129, 200, 450])
def test_full_blocks_of_any_width(size):
    root = np.random.default_rng(size).normal(size=(size, size + 5))
    matrix = sparse.csr_array(root @ root.T)
    analysis = Analysis(matrix)
    factor = analysis.factor(analysis.scatter(matrix))
    np.testing.assert_allclose(factor.solve(matrix.toarray()), np.eye(size), atol=1e-10)
    held, rows, columns = analysis.entries()
    expected = np.linalg.inv(matrix.toarray())[rows, columns]
    np.testing.assert_allclose(factor.inverse()[held], expected, atol=1e-10)


@pytest.mark.parametrize("count", [2, 5])
def test_any_number_of_threads_gives_the_same_bits(count, monkeypatch):
    monkeypatch.setattr("geovary.sparse.schedule._ENTRIES_IN_A_LANE", 1e5)
    monkeypatch.setattr("geovary.sparse.schedule._WORTH_A_PART", 3e6)
    rng, _, matrix, sums = problem(6, [4000, 3], reach=1)
    analysis = Analysis(sparse.block_diag([matrix] * 2), sparse.block_diag([sums] * 2))
    values, b = analysis.scatter(sparse.block_diag([matrix, 2 * matrix])), rng.normal(size=analysis.size)
    schedule = Schedule(analysis.tree, count)
    assert len(schedule.lanes) == count
    assert count == 2 or max(parts for _, parts in schedule.trunk) > 1
    assert len(analysis.factor(values)._layout.sweeps.lanes) > 1
    found = []
    for threads_used in 1, count:
        with threads.using(threads_used):
            factor = analysis.factor(values)
            found.append(np.r_[factor.log_determinant, factor.inverse(), factor.solve(b)])
    assert np.array_equal(*found)
    whole, both = sparse.block_diag([matrix, 2 * matrix]), np.column_stack([b, -b])
    x = factor.solve(both)
    np.testing.assert_allclose(factor.solve(whole @ x), x, atol=1e-7)
    np.testing.assert_allclose(factor.colour(factor.colour_adjoint(both)), x, atol=1e-7)
    np.testing.assert_allclose(factor.variances(sparse.csr_array(both.T)), (both * x).sum(axis=0))


@pytest.mark.parametrize("count", [1, 3])
def test_many_large_blocks_that_share_others_need_little_more_room_than_one(count, monkeypatch):
    monkeypatch.setattr("geovary.sparse.schedule._WORTH_A_LANE", 1e6)
    monkeypatch.setattr("geovary.sparse.schedule._WORTH_A_PART", 1e6)
    rng, shared, copies, own = np.random.default_rng(0), 400, 30, 40
    rows = np.zeros((copies, own, shared + copies * own))
    for k in range(copies):
        columns = np.r_[rng.choice(shared, 280, replace=False), shared + k * own + np.arange(own)]
        rows[k][:, columns] = rng.normal(size=(own, len(columns))) / 10
    rows = np.vstack(rows)
    dense = rows.T @ rows + np.eye(rows.shape[1])
    matrix = sparse.csr_array(dense)
    analysis = Analysis(matrix, hubs=np.arange(len(dense)) < shared)
    assert analysis.workspace_bytes < 8 * copies * 280**2 / 3
    with threads.using(count):
        factor = analysis.factor(analysis.scatter(matrix))
        inverse, solved = factor.inverse(), factor.solve(dense[:, :5])
    held, i, j = analysis.entries()
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1], abs=1e-8)
    np.testing.assert_allclose(inverse[held], np.linalg.inv(dense)[i, j], atol=1e-11)
    np.testing.assert_allclose(solved, np.eye(len(dense), 5), atol=1e-11)


def test_an_indefinite_matrix_is_refused():
    matrix = sparse.csr_array([[1.0, 2.0], [2.0, 1.0]])
    analysis = Analysis(matrix)
    with pytest.raises(NotPositiveDefinite):
        analysis.factor(analysis.scatter(matrix))


def test_rows_that_reach_past_the_pattern_are_flagged():
    analysis = Analysis(sparse.csr_array([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]]))
    rows = sparse.csr_array([[1.0, 1, 0], [0, 0, 0], [1, 0, 1], [0, 0, 1]])
    assert Gram(rows, analysis).covered.tolist() == [True, True, False, True]


def test_a_matrix_of_no_rows():
    analysis = Analysis(sparse.csr_array((0, 0)))
    factor = analysis.factor(np.zeros(0))
    assert factor.log_determinant == 0
    assert factor.solve(np.zeros(0)).shape == factor.inverse().shape == (0,)
