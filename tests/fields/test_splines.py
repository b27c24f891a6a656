import numpy as np
import pytest
from support.fields import covariance, dense_precision, difference_matrix, scaled_inverse

from geovary import GeovaryError
from geovary.fields.splines import difference_penalty, tensor_penalty
from geovary.parameters.priors import sd_hyper


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_penalty_is_the_plain_difference_one_or_scaled_to_variance_one(order):
    plain = difference_matrix(22, order)
    np.testing.assert_allclose(difference_penalty(22, order, scale=False).matrices[0].toarray(), plain)
    np.testing.assert_allclose(covariance(difference_penalty(22, order)), scaled_inverse(plain), atol=1e-7)


def test_a_cyclic_penalty_joins_its_ends():
    row = difference_penalty(7, cyclic=True, scale=False).matrices[0].toarray()[0]
    np.testing.assert_allclose(row, [6, -4, 1, 0, 0, 1, -4])


def test_a_surface_has_one_sd_or_one_for_each_axis():
    down, across = np.kron(difference_matrix(4, 1), np.eye(5)), np.kron(np.eye(4), difference_matrix(5, 2))
    one = difference_penalty((4, 5), (1, 2), scale=False)
    np.testing.assert_allclose(one.matrices[0].toarray(), down + across)
    sds = sd_hyper("x"), sd_hyper("y")
    two = tensor_penalty((4, 5), sds, (1, 2), scale=False)
    np.testing.assert_allclose(dense_precision(two, np.log([2, 3])), down / 4 + across / 9)
    variances = np.diag(covariance(tensor_penalty((4, 5), sds), [0.0, 0.0]))
    assert np.log(variances).mean() == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("order", [-1, 4, 1.5])
def test_an_impossible_order_is_refused(order):
    with pytest.raises(GeovaryError, match=f"order {order}"):
        difference_penalty(4, order)
