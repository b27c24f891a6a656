"""Fits on the sphere: what is estimated, and that nothing depends on where the date line is."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose

import geovary as gv
from geovary.assess.observed.places import places
from geovary.assess.validation.folds import make_folds
from geovary.domains.geometry.sphere import angles_between, degrees_of, unit_vectors
from geovary.plots.content.basemaps import basemap

COORDS = ("lon", "lat")


def vectors(table):
    return unit_vectors(table[list(COORDS)].to_numpy())


def turned(table, degrees):
    return table.assign(lon=(table.lon + degrees + 180) % 360 - 180)


def slope(table):
    return 1 - vectors(table)[:, 0]


@pytest.fixture(scope="module")
def floats():
    """Counts all over the globe, which are highest on the date line at 30 degrees north."""
    rng = np.random.default_rng(3)
    table = pd.DataFrame(degrees_of(rng.normal(size=(900, 3))), columns=list(COORDS))
    table = table.assign(x=rng.normal(size=900), year=rng.integers(2001, 2004, 900))
    level = 1 + 1.5 * vectors(table) @ unit_vectors(np.array([[180, 30]]))[0]
    noise = rng.normal(0, 0.3, 900)
    return table.assign(count=rng.poisson(np.exp(level)), y=level + slope(table) * table.x + noise)


@pytest.fixture(scope="module")
def grid():
    lon, lat = np.meshgrid(np.arange(-175, 180, 10.0), np.arange(-85, 90, 10.0))
    return pd.DataFrame({"lon": lon.ravel(), "lat": lat.ravel(), "area": np.cos(np.radians(lat.ravel()))})


def fitted(formula, table, **options):
    return gv.fit(formula, table, space=gv.Mesh(table, COORDS, vertices=200), threads=1, **options)


@pytest.fixture(scope="module")
def fit(floats):
    return fitted("y ~ vary(x)", floats, time="year", method="ml")


def test_slopes_are_recovered_on_the_date_line_and_at_the_poles(fit):
    at = pd.DataFrame([(180, 0), (-180, 0), (0, 0), (0, 90), (120, 90), (0, -90)], columns=list(COORDS))
    found = fit.coef("x", at=at, average="time").set_index(list(COORDS)).loc[list(at.itertuples(index=False))]
    assert_allclose(found.estimate, slope(at), atol=0.2)
    assert_allclose(found.estimate.iloc[[0, 3]], found.estimate.iloc[[1, 4]])


def test_turning_every_longitude_changes_nothing(floats):
    here, there = (fitted("y ~ space(1 + x)", turned(floats, east), method="ml") for east in (0, 137))
    assert_allclose(there.predict().estimate, here.predict().estimate, atol=1e-3)
    assert_allclose(there.posterior.theta, here.posterior.theta, atol=1e-2)
    assert_allclose(there.check().value.astype(float), here.check().value.astype(float), rtol=0.02, atol=0.02)


def test_neighbours_and_folds_ignore_the_date_line(fit, floats):
    where = places(fit)
    first, second = where.graph.nonzero()
    assert np.degrees(angles_between(where.points[first], where.points[second])).max() < 20
    assert (np.abs(np.subtract(*degrees_of(where.points)[[first, second], 0])) > 300).any()
    for fold in make_folds(fit.model, "space", 8, None, 0).by_label.values():
        assert np.linalg.norm(vectors(floats)[fold.test].mean(axis=0)) > 0.8


def test_areas_all_over_the_world_are_placed_on_the_sphere(grid):
    cells = shapely.box(grid.lon - 5, grid.lat - 5, grid.lon + 5, grid.lat + 5)
    areas = gv.Areas(geopandas.GeoDataFrame({"id": grid.index}, geometry=cells, crs=4326), id="id")
    assert angles_between(areas.node_points, vectors(grid.loc[areas.ids])).max() < 1e-6


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_the_centre_of_gravity_is_on_the_date_line(floats, grid, method):
    fit = fitted("count ~ space(1)", floats, family="poisson", method=method)
    centre = fit.center_of_gravity(grid, area="area").set_index("coordinate")
    assert_allclose(centre.estimate % 360, [180, 30], atol=3)
    draws = np.asarray(fit.draws(1500, new=grid, seed=1))
    centres = degrees_of((draws * grid.area.to_numpy()) @ vectors(grid), 0)
    assert_allclose(centre.sd, centres.std(axis=0), rtol=0.1)
    assert_allclose(
        centre[["lower", "upper"]].T % 360, np.quantile(centres, [0.025, 0.975], axis=0), atol=0.4
    )
    truth = grid.area @ np.exp(1 + 1.5 * vectors(grid) @ unit_vectors(np.array([[180, 30]]))[0])
    assert fit.index(grid, area="area").estimate[0] == pytest.approx(truth, rel=0.06)


def test_the_centre_of_cells_around_a_pole_is_near_the_pole(floats, grid):
    arctic = floats.assign(lat=90 - (90 - floats.lat) / 10, count=5 + floats.index % 3)
    fit = fitted("count ~ space(1)", arctic, family="poisson", method="ml")
    centre = fit.center_of_gravity(grid[grid.lat > 70], area="area").set_index("coordinate")
    assert not fit.model.space.spherical and centre.estimate["lat"] > 89


def test_the_automatic_mesh_settles_on_the_sphere(floats):
    fit = gv.fit("y ~ space(1 + x)", floats, space=gv.Mesh(floats, COORDS), method="ml", threads=1)
    assert fit.model.space.spherical and "the results settled" in fit.notes[0]


def test_a_map_covers_the_data_and_no_more(floats, grid):
    ocean = floats[floats.lon.abs() > 90]
    drawn = basemap(fitted("y ~ space(1)", ocean, method="ml"))
    layout, at = drawn.tiling[:2]
    assert (at.lon.abs() > 175).any() and (at.lon[at.lat.abs() < 60].abs() > 60).all() and not layout.unit
    assert_allclose(drawn.space.planar(at), layout.centres, atol=1e-2)
    cells = drawn.row_layout(grid, grid=True)[0]
    assert cells.style == "cells" and np.ptp(cells.points.reshape(-1, 5, 2), axis=1).max() < 2000


def test_it_saves_and_exports(fit, floats, tmp_path):
    fit.save(tmp_path / "globe.gv")
    assert_allclose(gv.load(tmp_path / "globe.gv").predict().estimate, fit.predict().estimate, atol=1e-6)
    fit.export(tmp_path / "out")
    layer = geopandas.read_file(next((tmp_path / "out").glob("*.gpkg")))
    assert_allclose(layer.get_coordinates(), floats[list(COORDS)])
    page = next((tmp_path / "out").glob("*.html")).read_text(encoding="utf-8")
    assert "on the sphere" in page and "left out:" not in page


def test_a_grid_with_both_ends_of_the_longitudes_is_refused(floats):
    mesh = gv.Mesh(floats, coords=COORDS, vertices=60)
    fit = gv.fit("count ~ space(1)", floats, space=mesh, family="poisson", method="ml", threads=1)
    for start in -180, 0:
        grid = pd.DataFrame({"lon": start + 30 * np.arange(13), "lat": 0})
        with pytest.raises(gv.GeovaryError, match=r"count twice.*1 row \(12\)"):
            fit.index(grid, area=1)
        assert len(fit.index(grid[:12], area=1)) == 1
