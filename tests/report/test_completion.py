import numpy as np
import pytest
from scipy import sparse

from geovary.report.covariance_completion import ChordalPattern


def completed(pattern, covariance):
    ordered = covariance[np.ix_(pattern.order, pattern.order)]
    weights, sds = pattern.complete(np.diag(ordered), ordered[pattern.earlier, pattern.later])
    regression = np.eye(len(sds))
    regression[pattern.earlier, pattern.later] = -weights
    root = np.linalg.inv(regression) * sds
    return root @ root.T, ordered


def random_graph(seed):
    graph = sparse.random_array((80, 80), density=0.015, rng=seed, format="csr")
    return graph + graph.T


@pytest.mark.parametrize("seed", range(4))
def test_a_markov_field_is_reproduced_for_every_pair(seed):
    graph = random_graph(seed)
    precision = np.diag(graph.sum(axis=1) + 0.1) - graph.toarray()
    np.testing.assert_allclose(*completed(ChordalPattern.of(graph, 1), np.linalg.inv(precision)), atol=1e-6)


def test_any_covariance_is_reproduced_on_the_joined_pairs():
    pattern = ChordalPattern.of(random_graph(0), 3)
    found, wanted = completed(pattern, np.cov(np.random.default_rng(0).normal(size=(80, 300))))
    joined = pattern.earlier, pattern.later
    np.testing.assert_allclose(found[joined], wanted[joined], atol=1e-7)
    np.testing.assert_allclose(np.diag(found), np.diag(wanted), atol=1e-7)


def test_a_field_at_zero_has_no_variance():
    assert not completed(ChordalPattern.of(random_graph(0), 3), np.zeros((80, 80)))[0].any()
