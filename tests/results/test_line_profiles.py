"""The sums along a line, against the sums at each of its points."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import eye_array

import geovary as gv
from geovary.results.totals.line_profiles import LineProfile
from geovary.results.totals.sums_of_draws import Sums

CELLS, DRAWS = 60, 5


@pytest.mark.parametrize("name", ["poisson", "delta_gamma", "binomial"])
@pytest.mark.parametrize("steepest", [0.4, 3.0, 30.0])
def test_a_profile_is_the_sums_at_its_nodes(name, steepest):
    rng = np.random.default_rng(0)
    family = gv.Model(
        "y ~ 1", pd.DataFrame({"y": [0, 1, 1 + (name != "binomial"), 0]}), family=name
    ).design.family
    parts, period = len(family.predictors), rng.permutation(CELLS) % 3
    matrices, weights = (eye_array(CELLS, format="csr"),) * parts, rng.uniform(size=(2, CELLS))
    sums = Sums(family, 0, matrices, np.zeros((parts, CELLS)), period, weights, (1, 2))
    eta, positions = rng.normal(size=(parts, CELLS, DRAWS)), rng.normal(size=(3, DRAWS))
    slopes, nodes = steepest * rng.uniform(-1, 1, (parts, CELLS)) ** 3, np.linspace(1, 3, 9)
    theta = np.zeros((DRAWS, 0))
    found = LineProfile(sums, slopes, nodes, 2.0).at(eta, sums.means(eta.copy(), theta), theta, positions)
    for k, z in enumerate(nodes):
        moved = eta + slopes[..., None] * (z - positions[period])
        assert_allclose(found[..., k], sums.added(sums.means(moved, theta)), rtol=5e-3)
