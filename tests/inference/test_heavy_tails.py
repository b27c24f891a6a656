"""Student's t with few rows for each effect, where outliers leave the Laplace approximation with false peaks."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv
from geovary.inference.numerics.fixed_point import Anderson


def grouped(seed):
    rng, group = np.random.default_rng(seed), np.repeat(np.arange(100), 4)
    return pd.DataFrame({"g": group, "y": rng.normal(size=100)[group] + 0.4 * rng.standard_t(1.7, 400)})


@pytest.mark.parametrize("seed", range(3))
def test_the_search_settles_near_the_truth_in_few_steps(seed):
    fit = gv.fit("y ~ (1 | g)", grouped(seed), family="student", threads=1)
    assert not fit.posterior.diagnostics.problems
    assert fit.posterior.diagnostics.figures["evaluations"] < 100
    hyper = fit.hyper()
    assert (np.abs(hyper["estimate"] - [0.4, 1.7, 1.0]) < 2.5 * hyper["sd"]).all()


def test_anderson_solves_a_slow_linear_iteration_in_a_few_steps():
    rates, here, history = np.array([0.95, -0.9]), np.ones(2), Anderson()
    for _ in range(5):
        move = rates * here - here
        here = here + history.step(here, move, move)
    assert np.abs(here).max() < 1e-3
