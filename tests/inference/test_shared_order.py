import numpy as np
from scipy import sparse
from support.periods import many_periods

import geovary as gv
from geovary.inference.laplace.system import System
from geovary.sparse import Analysis


def test_a_lasting_field_goes_last_when_that_parts_the_yearly_ones():
    table = many_periods(0, periods=20, sites=400, visited=200).dropna()
    mesh = gv.Mesh(table, vertices=1000)
    system = System(
        gv.Model("y ~ space(1) + space(1, per=year)", table, space=mesh, time="year").design.latent
    )
    assert system.analysis.operations < 0.7 * Analysis(system.analysis.pattern()).operations

    theta, rows = system.model.initial_theta(), system.matrix
    prior, right = system.prior(theta), np.random.default_rng(0).normal(size=system.size)
    blocks = [
        sum(w * m for w, m in zip(field.weights(theta[own])[0], field.matrices, strict=True))
        for field, own in system.pieces.fields
    ]
    hessian = sparse.block_diag([np.diag(system.model.fixed_precision), *blocks]) + rows.T @ rows
    solved = system.factor(prior, np.ones((1, 1, rows.shape[0]))).solve(right)
    np.testing.assert_allclose(hessian @ solved, right, atol=1e-7)
