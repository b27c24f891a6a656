"""The densities of rows with two predictors."""

from dataclasses import astuple

import numpy as np
import pytest
from support.saved_by_010 import survey

import geovary as gv
from geovary.results.criteria.cavity import cavity_terms


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("variance", [0.01, 0.3, 2.0])
def test_independent_parts_give_along_their_axes_what_they_give_on_the_whole_grid(weights, variance):
    table = survey().assign(w=np.resize([0.3, 1, 2.5], 90))
    latent = gv.Model("catch ~ x", table, family="delta_gamma", weights=weights).design.latent
    rng, thetas = np.random.default_rng(0), np.array([[[0.0], [0.5]]])
    means, identity = rng.normal(size=(2, 2, 90)), np.eye(2)[..., None, None] * np.ones((2, 90))
    slope, curvature = rng.normal(0, 0.3, means.shape), 0.1 * identity
    apart, together = (
        cavity_terms(
            latent.family, latent.response, thetas, means, variance * identity + tie, slope, curvature
        )
        for tie in (0, 1e-200)
    )
    for found, expected in zip(astuple(apart), astuple(together), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4 if variance > 0.1 else 1e-9)
