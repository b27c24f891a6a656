import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import studies

import geovary as gv


def by_year(draws, grid, weights=1.0):
    return (draws * weights).T.groupby(grid.year).sum().T


def test_the_plug_in_index_is_the_sum_of_predictions(delta, grid):
    fit, area = delta["ml"], grid.X / 10
    index = fit.index(grid.assign(km2=area).iloc[::-1], area="km2", bias_correct=False)
    assert list(index.year) == [2010, 2011, 2012]
    assert_allclose(index.estimate, (fit.predict(grid).estimate * area).groupby(grid.year).sum())


def test_bias_correction_gives_the_mean_over_the_fields(survey, mesh, grid):
    survey = survey[survey.X < 50]
    fit = gv.fit(
        "count ~ factor(year) + depth + spacetime(1, range=30, sd=0.5)",
        survey,
        space=mesh,
        time="year",
        family="poisson",
        method="ml",
    )
    rows = fit.design.rows(grid).matrices[0]
    x = np.vstack([x for x, _ in fit.posterior.conditional().draws(20_000, np.random.default_rng(0))])
    truth = by_year(pd.DataFrame(np.exp(rows @ x.T).T), grid).mean()
    corrected, plain = fit.index(grid), fit.index(grid, bias_correct=False)
    assert_allclose(corrected.estimate, truth, rtol=5e-3)
    assert (plain.estimate / truth.to_numpy()).max() < 0.98
    assert_allclose(corrected.log_sd, plain.log_sd)


def test_the_bayes_index_is_the_posterior_of_the_total(delta, grid):
    fit = delta["bayes"]
    index, draws = fit.index(grid, area=4), by_year(fit.draws(20_000, 5, new=grid), grid, 4)
    assert_allclose(index.estimate, 4 * fit.predict(grid).estimate.groupby(grid.year).sum())
    assert_allclose(index.estimate, draws.mean(), rtol=5e-3)
    assert_allclose(index.sd, draws.std(), rtol=0.08)
    assert_allclose(index[["lower", "upper"]], draws.quantile([0.025, 0.975]).T, rtol=0.05)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_centre_of_gravity_and_area_occupied_agree_with_draws(survey, mesh, grid, method):
    fit = gv.fit(
        "count ~ depth + spacetime(1)", survey, space=mesh, time="year", family="poisson", method=method
    )
    draws = fit.draws(4000, 3, new=grid)
    total = by_year(draws, grid)
    centre = fit.center_of_gravity(grid, area=2).query("coordinate == 'Y'")
    occupied = fit.area_occupied(grid, area=2)
    for found, sampled in (
        (centre, by_year(draws, grid, grid.Y) / total),
        (occupied, 2 * total**2 / by_year(draws**2, grid)),
    ):
        assert_allclose(found.sd, sampled.std(), rtol=0.2)
        assert np.abs((found.estimate.to_numpy() - sampled.mean()) / sampled.std()).max() < (
            0.8 if method == "ml" else 0.15
        )


def test_the_index_is_at_offset_zero(counts, panel):
    index = counts.index(panel.drop(columns="pop"), by="region")
    rates = counts.predict(offset=False).estimate.groupby([panel.year, panel.region]).sum()
    assert_allclose(index.estimate, rates)
    assert list(index.columns[:2]) == ["year", "region"]


def test_a_grid_over_years_is_not_summed_as_one_when_the_model_has_no_time(survey, mesh, grid):
    fit = gv.fit("count ~ factor(year) + space(1)", survey, space=mesh, family="poisson", method="ml")
    with pytest.raises(gv.GeovaryError, match="by="):
        fit.index(grid)
    assert list(fit.index(grid, by="year").year) == [2010, 2011, 2012]


def test_repeating_a_grid_over_the_datas_own_periods(survey):
    grid = gv.repeat_grid(studies.cells(2), "year", survey.year)
    assert list(grid.year) == [2010] * 4 + [2011] * 4 + [2012] * 4
    assert list(grid.X) == [8, 92] * 6
    with pytest.raises(gv.GeovaryError, match="already has"):
        gv.repeat_grid(grid, "year", survey.year)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, grid: fit.index(grid.drop(columns="year")), "year"),
        (lambda fit, grid: fit.index(grid, area=[1, 2]), "192 rows"),
        (lambda fit, grid: fit.index(grid, area=-1), "negative"),
        (lambda fit, grid: fit.index(grid, area=0), "area 0"),
        (lambda fit, grid: fit.index(grid, by=3), "by=3"),
        (lambda fit, grid: fit.index(grid, area="size"), "size"),
    ],
)
def test_a_mistaken_index_is_named(delta, grid, call, message):
    with pytest.raises(gv.GeovaryError, match=message):
        call(delta["ml"], grid)


def test_a_cell_far_outside_the_data_does_not_blow_up_the_bayes_index(survey, mesh, grid):
    table = survey.assign(count=survey["count"] * (survey.depth < 1))
    fit = gv.fit("count ~ s(depth) + space(1)", table, space=mesh, time="year", family="nbinom2")
    far = grid.assign(depth=grid.depth.mask(grid.index % 64 == 0, 4.5))
    cells = fit.predict(far)
    assert np.log(cells.upper / cells.lower).max() > 30
    assert (cells.estimate.between(cells.lower, cells.upper) | cells.far_tail).all()
    assert np.isfinite(fit.predict(far.head(2), interval="observation").drop(columns="year")).all(axis=None)
    index = fit.index(far)
    assert_allclose(index.estimate, fit.index(grid).estimate, rtol=0.1)
    assert (index.sd < 0.2 * index.estimate).all()


@pytest.mark.parametrize("coords", [("lon", "lat"), ("lat", "lon")])
@pytest.mark.parametrize("west", [-130.3, -61.7, 179.0])
def test_a_centre_of_gravity_in_degrees_lies_among_the_cells(coords, west):
    rng = np.random.default_rng(0)
    lon, lat = west + rng.uniform(0, 2, 40), rng.uniform(-42, -40, 40)
    table = pd.DataFrame({"lon": (lon + 180) % 360 - 180, "lat": lat, "count": rng.poisson(5, 40)})
    fit = gv.fit("count ~ 1", table, space=gv.Mesh(table, coords, cutoff=60), family="poisson", method="ml")
    for cells in np.split(np.arange(40), 4):
        centre = fit.center_of_gravity(table.iloc[cells]).set_index("coordinate").estimate
        assert_allclose(centre[["lon", "lat"]], [lon[cells].mean(), lat[cells].mean()])
