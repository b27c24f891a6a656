"""The ways by which the index of a large model, or of many periods, is kept cheap."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array

import geovary as gv
from geovary.inference.integrate import directional_draws
from geovary.results.totals import abundance, cell_means, line_directions, line_sampling
from geovary.sparse.noise import white_noise
from geovary.sparse.products import Multiplier


@pytest.mark.parametrize("columns", [slice(None), slice(3, 4), slice(5, 22), slice(32, 64)])
def test_a_product_is_scipys(columns):
    rng = np.random.default_rng(0)
    matrix, dense = random_array((40, 30), density=0.05, rng=rng), rng.normal(size=(30, 37))
    assert_allclose(Multiplier(matrix).times(dense, columns), matrix @ dense[:, columns], atol=1e-14)


def test_white_noise_is_numpys_and_moves_the_generator_on_alike():
    ours, theirs = np.random.default_rng(3), np.random.default_rng(3)
    assert_allclose(white_noise(ours, (20_000, 3)), theirs.standard_normal((20_000, 3)), rtol=1e-14)
    assert ours.random() == theirs.random()


@pytest.fixture(scope="module")
def yearly(survey, mesh):
    """The last year was surveyed in one corner only, so its total has a long tail."""
    table = survey[(survey.year < survey.year.max()) | (survey.X + survey.Y < 60)]
    formula = "count ~ 0 + factor(year) + space(1) + space(1, per=year)"
    return gv.fit(formula, table, space=mesh, time="year", family="poisson", threads=1)


def test_a_mean_is_left_to_the_draws_only_where_they_give_it_closely(yearly, grid, monkeypatch):
    exact = yearly.index(grid).estimate.to_numpy()
    monkeypatch.setattr(cell_means, "_AFFORDABLE", 0)
    found = np.array([yearly.index(grid, seed=seed).estimate for seed in range(3)])
    assert np.ptp(found[:, :2], axis=0).min() > 0
    assert_allclose(found[:, :2] / exact[:2], 1, rtol=0.002)
    assert_allclose(found[:, 2], exact[2], rtol=0.004)


@pytest.mark.filterwarnings("ignore:The model is extrapolated", "ignore:The seed can move")
def test_a_total_with_a_long_tail_keeps_its_exact_means(survey, mesh, grid, monkeypatch):
    table = survey.assign(count=survey["count"] * (survey.depth < 1))
    formula = "count ~ s(depth) + space(1) + space(1, per=year)"
    fit = gv.fit(formula, table, space=mesh, time="year", family="poisson", threads=1)
    far = grid.assign(depth=grid.depth.clip(upper=0.8).mask(grid.index == 0, 4.5))
    exact = fit.index(far, extrapolate=True)
    monkeypatch.setattr(cell_means, "_AFFORDABLE", 0)
    found = fit.index(far, extrapolate=True)
    assert exact.far_tail.tolist() == found.far_tail.tolist() == [True, False, False]
    assert_allclose(found.estimate[0], exact.estimate[0])
    assert (found.estimate[1:] != exact.estimate[1:]).all()
    assert_allclose(found.estimate, exact.estimate, rtol=0.005)


def test_periods_in_separate_batches_have_the_bounds_of_many_draws(yearly, grid, monkeypatch):
    monkeypatch.setattr(line_sampling, "_DIRECTIONS_AT_ONCE", 3)
    found, draws = yearly.index(grid), yearly.draws(40_000, 1, new=grid).to_numpy()
    totals = pd.DataFrame(draws.T).groupby(grid.year.to_numpy()).sum()
    for name, share, within in (("lower", 0.025, 0.003), ("upper", 0.975, 0.003), ("median", 0.5, 0.05)):
        assert_allclose((totals.to_numpy() < found[[name]].to_numpy()).mean(axis=1), share, atol=within)


@pytest.mark.filterwarnings("ignore:The seed can move")
def test_the_stated_error_of_a_bound_is_its_scatter_over_seeds(survey, mesh, grid, monkeypatch):
    """A rough field gives a dozen clusters, whose lines through one draw are far from independent."""
    formula = "count ~ space(1, sd=2.5, range=12)"
    fit = gv.fit(formula, survey[:15], space=mesh, family="poisson", integrate=False, threads=1)
    runs = []
    monkeypatch.setattr(line_directions, "_WORTH_A_LINE", 0)
    monkeypatch.setattr(line_sampling, "_MOST_LINES", 1024)
    monkeypatch.setattr(
        abundance, "sample", lambda *given: runs.append(line_sampling.sample(*given)) or runs[-1]
    )
    for seed in range(16):
        fit.index(grid[grid.year == 2010][["X", "Y"]], seed=seed)
    assert min(len(run.positions[0]) for run in runs) > 8
    scatter, stated = (
        np.std([run.bounds for run in runs], axis=0),
        np.mean([run.errors for run in runs], axis=0),
    )
    assert (scatter < 1.4 * stated).all() and scatter[1] > 0.6 * stated[1]


@pytest.mark.parametrize("largest", [0, np.inf], ids=["within a component", "across components"])
def test_threads_do_not_change_an_index(yearly, grid, monkeypatch, largest):
    monkeypatch.setattr(directional_draws, "_DRAWN_AT_ONCE", 1)
    alone = yearly.index(grid)
    monkeypatch.setattr(directional_draws, "_LARGE_FACTOR_BYTES", largest)
    monkeypatch.setattr(yearly.posterior, "threads", 2)
    pd.testing.assert_frame_equal(yearly.index(grid), alone, check_exact=True)
