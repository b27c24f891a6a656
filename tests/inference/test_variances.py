"""Both routes to the variances of rows whose covariances the fit has not stored."""

import numpy as np
import pytest
from scipy import sparse
from support.saved_by_010 import on_areas

from geovary.inference.laplace import variances


@pytest.mark.parametrize("widening", [True, False])
def test_each_route_agrees_with_the_dense_covariance(monkeypatch, widening):
    for cost in ("_FACTOR_AND_INVERSE", "_ANY_ANALYSIS", "_EACH_PAIR", "_EACH_NEW_ENTRY"):
        monkeypatch.setattr(variances, cost, 0 if widening else 1e30)
    posterior = on_areas("cases ~ offset(log(people)) + vary(x)", side=6, family="poisson").posterior
    system, components = posterior.system, posterior.components[:3]
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(150, system.size)) * (rng.uniform(size=(150, system.size)) < 4 / system.size)
    route = variances.Variances(system, components)
    expected = [np.diag(rows @ c.factored(system).solve(np.eye(system.size)) @ rows.T) for c in components]
    np.testing.assert_allclose(route.of(sparse.csr_array(rows)), expected, rtol=1e-7, atol=1e-14)
    assert (route._stored[0] is not system.analysis) == widening
