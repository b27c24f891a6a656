"""Totals over grids that are broken, reach outside the data, or have long tails."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import geovary as gv

CALLS = ["index", "center_of_gravity", "area_occupied"]


@pytest.fixture(scope="module")
def shallow(survey, mesh):
    """Nothing is caught below a depth of 1, so the spline is very uncertain beyond it."""
    table = survey.assign(count=survey["count"] * (survey.depth < 1))
    return gv.fit("count ~ s(depth) + space(1)", table, space=mesh, time="year", family="nbinom2")


def totals(fit, grid, n, **options):
    return fit.draws(n, 7, new=grid, **options).T.groupby(grid.year).sum().T


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda g: pd.concat([g, g[g.year == 2011]], ignore_index=True), r"repeats cells.*64 rows \(192,"),
        (lambda g: pd.concat([g, g.assign(depth=g.depth + 0.1)]), "repeats cells"),
        (lambda g: g.drop(index=range(64, 96)), "2011 has 32"),
        (lambda g: g.assign(X=g.X.mask(g.index == 70, 9.0)), "65 cells in all"),
        (lambda g: g.assign(depth=g.depth.mask(g.index == 70, -9999)), r"1 row of the grid \(70\).*-9999"),
        (lambda g: g.assign(depth=g.depth.mask(g.index == 70, 9999)), r"1 row of the grid \(70\).*9999"),
        (lambda g: g.assign(depth=g.depth.mask(g.index == 70, 20)), "extrapolate=True"),
    ],
)
def test_a_broken_grid_is_refused(delta, grid, call, broken, message):
    with pytest.raises(gv.GeovaryError, match=message):
        getattr(delta["ml"], call)(broken(grid))


def test_the_advice_for_a_broken_grid_works(delta, grid):
    fit, whole = delta["ml"], delta["ml"].index(grid)
    halves = pd.concat([grid.assign(half="a"), grid.assign(half="b")], ignore_index=True)
    assert_frame_equal(fit.index(halves, 0.5, cell=["X", "Y", "half"]), whole)
    assert_allclose(fit.index(halves, by="half").estimate[::2], whole.estimate)
    closed = fit.index(grid, area=np.where((grid.year == 2011) & (grid.X < 50), 0, 1))
    assert closed.estimate[1] == pytest.approx(fit.index(grid[grid.X >= 50]).estimate[1])
    with pytest.warns(UserWarning, match="'depth' is 20"):
        far = fit.index(grid.assign(depth=grid.depth.mask(grid.index == 70, 20)), extrapolate=True)
    assert far.attrs["outside"] == [70]


def test_years_that_only_by_names_must_have_the_same_cells(survey, mesh, grid):
    fit = gv.fit("count ~ factor(year) + space(1)", survey, space=mesh, family="poisson", method="ml")
    with pytest.raises(gv.GeovaryError, match="2012 has 63"):
        fit.index(grid.iloc[:-1], by="year")
    assert len(fit.index(grid.assign(west=grid.X < 30), by=["year", "west"])) == 6


def test_an_area_may_hold_several_cells_but_not_the_same_one_twice(counts, panel):
    both = pd.concat([panel, panel.assign(x=panel.x / 2)], ignore_index=True)
    assert len(counts.index(both)) == 5
    with pytest.raises(gv.GeovaryError, match="repeats cells"):
        counts.index(pd.concat([panel, panel]))
    with pytest.raises(gv.GeovaryError, match="2005 has 31"):
        counts.index(both.iloc[:-1])


@pytest.mark.filterwarnings("error")
def test_only_cells_that_matter_are_named(shallow, grid):
    assert (
        shallow.index(grid.assign(depth=grid.depth.clip(upper=0.8).mask(grid.index == 3, -2.6))).attrs[
            "outside"
        ]
        == []
    )
    with pytest.warns(
        UserWarning, match=r"'depth' is -4.5, where the data have .* with a response above zero"
    ):
        found = shallow.index(grid.assign(depth=grid.depth.clip(upper=0.8).mask(grid.index % 64 == 5, -4.5)))
    assert sorted(found.attrs["outside"]) == [5, 69, 133]
    assert found.far_tail.all()


@pytest.mark.filterwarnings("ignore:The model is extrapolated")
def test_the_seed_hardly_moves_the_bounds(shallow, grid):
    cells = grid[grid.year == 2010]
    cells = cells.assign(depth=cells.depth.mask(cells.index < 6, 7 - cells.index / 4))
    draws = shallow.draws(100_000, 7, new=cells).to_numpy()
    total = draws.sum(axis=1)
    for call, values in (("index", total), ("area_occupied", total**2 / (draws**2).sum(axis=1))):
        found = pd.concat([getattr(shallow, call)(cells, seed=seed) for seed in range(3)])[["lower", "upper"]]
        assert (found.max() / found.min() < 1.03).all()
        assert_allclose([(values < bound).mean() for bound in found.mean()], [0.025, 0.975], atol=0.002)


def test_a_year_without_a_catch_keeps_its_posterior_mean(survey, grid):
    table = survey.assign(count=survey["count"] * (survey.year != 2011))
    fit = gv.fit("count ~ 0 + factor(year)", table, time="year", family="poisson")
    with pytest.warns(UserWarning, match="The seed can move the bounds.*2011"):
        found = fit.index(grid)
    assert_allclose(found.estimate, fit.predict(grid).estimate.groupby(grid.year).sum())
    assert_allclose(
        found[["lower", "upper"]][::2], 64 * fit.predict(grid)[["lower", "upper"]][::128], rtol=0.01
    )


def test_a_gaussian_index_needs_no_draws(survey, mesh, grid):
    fit = gv.fit("catch ~ depth + space(1)", survey, space=mesh, time="year")
    found, draws = fit.index(grid), totals(fit, grid, 20_000)
    assert_frame_equal(found, fit.index(grid, seed=1))
    assert_allclose(found[["lower", "upper"]], draws.quantile([0.025, 0.975]).T, atol=0.06 * found.sd[0])


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_totals_can_leave_out_a_vessel(survey, mesh, grid, method):
    table = survey.assign(vessel=np.array(list("pqrs"))[survey.index % 4])
    table["count"] *= 1 + 2 * (table.vessel == "p")
    formula = "count ~ factor(year) + space(1) + (1 | vessel)"
    fit = gv.fit(formula, table, space=mesh, time="year", family="nbinom2", method=method, integrate=False)
    blank, options = grid.assign(vessel=np.nan), {"bias_correct": False} if method == "ml" else {}
    expected = fit.predict(grid, exclude="vessel").estimate.groupby(grid.year).sum()
    assert_allclose(fit.index(blank, exclude="(1 | vessel)", **options).estimate, expected)
    for call in (fit.center_of_gravity, fit.area_occupied):
        assert_allclose(call(blank, exclude="vessel").estimate, call(grid.assign(vessel="p")).estimate)
    assert_allclose(fit.center_of_gravity(grid, exclude=["vessel", "space"]).estimate, 50)
