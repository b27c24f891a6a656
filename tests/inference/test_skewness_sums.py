"""The sums behind a skewness, against dense algebra."""

import numpy as np
import pytest
from scipy import sparse
from support import studies

import geovary as gv
from geovary.inference.laplace.skewness import whole_sums


@pytest.mark.parametrize("orders", [1, 2])
def test_the_sums_of_powers_are_those_of_the_dense_product(orders):
    rng = np.random.default_rng(0)
    rows = sparse.csr_array(rng.normal(size=(40, 15)) * (rng.random((40, 15)) < 0.15))
    covariances = rng.normal(size=(21, 15)).T
    derivatives = list(rng.normal(size=(orders, 40)) * (rng.random((orders, 40)) < 0.7))
    expected = [values @ (rows.toarray() @ covariances) ** (3 + k) for k, values in enumerate(derivatives)]
    np.testing.assert_allclose(whole_sums(rows, covariances, derivatives), expected, rtol=1e-12)


def test_a_row_predicts_the_same_among_a_few_rows_and_among_many_more_than_the_unknowns():
    panel = studies.panel()
    rare = panel.assign(cases=panel["cases"] // panel["cases"].quantile(0.7))
    fit = gv.fit("cases ~ x + space(1)", rare, space=studies.lattice(), family="poisson", threads=1)
    assert len(rare) > 2 * fit.design.latent.size
    few, many = (fit.predict(rows, scale="link")[:5] for rows in (rare[:5], rare))
    assert (few["estimate"] - few["median"]).abs().min() > 1e-4
    np.testing.assert_allclose(
        few[["lower", "median", "upper"]], many[["lower", "median", "upper"]], rtol=1e-9
    )
