"""What a user can change on a map, and draw with it."""

import inspect
from functools import cache

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support.saved_models import counties, panel, tows

import geovary as gv

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@cache
def on_areas(crs=4326):
    table = panel().assign(state=lambda t: np.where(t["id"] > "006", "east", "west"))
    areas = gv.Areas(counties().to_crs(crs), id="id")
    return gv.fit(
        "cases ~ offset(log(pop)) + space(1 + x)", table, space=areas, family="poisson", method="ml"
    )


@cache
def on_mesh():
    mesh = gv.Mesh(tows(), coords=("lon", "lat"), cutoff=18)
    return gv.fit("catch ~ x + space(1, range=40, sd=0.7)", tows(), space=mesh, family="tweedie", method="ml")


def colour(figure, ratio):
    shapes = figure.axes[0].collections[0]
    return shapes.to_rgba(np.log([ratio]))[0][:3]


def drawn_lines(axes):
    own = [one for one in axes.collections if isinstance(one, LineCollection)]
    return [shapely.LineString(line) for line in own[-1].get_segments()]


def test_the_title_legend_limits_and_palette_are_the_users():
    figure = on_areas().plot.map("x", title="Figure 2", legend="RR", limits=(0.8, 3))
    shapes = figure.axes[0].collections[0]
    assert (figure.get_suptitle(), figure.axes[1].get_xlabel()) == ("Figure 2", "RR")
    assert_allclose(np.exp([shapes.norm.vmin, shapes.norm.vmax]), (0.8, 3))
    assert_allclose(colour(figure, 1), 0.97, atol=0.015)  # no effect keeps the neutral colour
    assert figure.axes[3].get_xlabel().startswith("standard deviation")
    assert_allclose(colour(on_areas().plot.map("x", palette="viridis"), 1e9), colormaps["viridis"](1.0)[:3])
    assert_allclose(colour(on_areas().plot.map("x", palette=["white", "black"]), 1e9), 0)


@pytest.mark.parametrize("breaks", [[0.9, 1, 1.2, 1.5], [0.9, 1.1, 1.5], [1.2, 1.5]])
def test_breaks_make_classes_that_are_blue_below_one_and_red_above(breaks):
    figure = on_areas().plot.map("x", breaks=breaks)
    assert [label.get_text() for label in figure.axes[1].get_xticklabels()] == [f"{cut:g}" for cut in breaks]
    for low, high in zip([0.1, *breaks], [*breaks, 9], strict=True):
        assert_allclose(colour(figure, low * 1.001), colour(figure, high * 0.999))
        red, _, blue = colour(figure, (low * high) ** 0.5)
        assert np.sign(round(red - blue, 2)) == (low >= 1) - (high <= 1)


def test_maps_and_charts_are_drawn_in_the_users_axes():
    fit, figure = on_areas(), Figure(layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    right.set_title("$x^2$")
    assert fit.plot.map("x", ax=left, title="a") is figure is fit.plot.forest(ax=middle, title="b")
    assert_allclose(left.collections[0].get_array(), fit.coef("x")["estimate"])
    assert [left.get_title("left"), middle.get_title("left"), len(figure.axes)] == ["a", "b", 4]
    assert right.title.get_parse_math()
    figure.draw_without_rendering()
    three = Figure().subplots(1, 3)
    fit.plot.map("x", ax=three)
    assert_allclose(three[1].collections[0].get_array(), fit.coef("x")["sd"])


@pytest.mark.parametrize("crs", [4326, 32631])
def test_outlines_from_a_column_or_a_file_in_another_system_lie_on_the_borders(crs, tmp_path):
    counties().assign(east=lambda t: t["id"] > "006").dissolve("east").to_crs(3857).to_file(
        tmp_path / "s.gpkg"
    )
    own, read = (
        shapely.union_all(drawn_lines(on_areas(crs).plot.map("x", outlines=given).axes[0]))
        for given in ("state", tmp_path / "s.gpkg")
    )
    assert own.hausdorff_distance(read) < 1e-3 * own.length
    assert len(shapely.polygonize(shapely.get_parts(own)).geoms) == 3  # two states, one with an island


@pytest.mark.parametrize("crs", [4326, 32631])
def test_a_graticule_follows_the_borders_of_squares_of_one_degree(crs):
    axes = on_areas(crs).plot.map("x", graticule=1, labels=["São 013"]).axes[0]
    grid, corners = shapely.union_all(drawn_lines(axes)), axes.collections[0].get_paths()[4].vertices
    assert shapely.distance(shapely.points(corners), grid).max() < 1e-3 * np.ptp(corners[:, 0])
    assert {"0°", "2°N", "São 013"} <= {text.get_text() for text in axes.texts}


def test_a_mesh_map_takes_the_worlds_land_and_its_own_points():
    fit = on_mesh()
    land = geopandas.GeoSeries([shapely.box(-8.2, -60, 120, 70), shapely.box(170, -45, 180, -35)], crs=4326)
    axes = fit.plot.map(coastline=land, points=True).axes[0]
    shore = fit.model.space.planar(pd.DataFrame({"lon": [-8.2], "lat": [40.5]}))
    assert shapely.union_all(drawn_lines(axes)).distance(shapely.Point(shore[0])) < 0.05
    marked = axes.lines[0].get_xydata()
    assert_allclose(np.unique(marked, axis=0), np.unique(fit.model.space.planar(tows()), axis=0), atol=1e-6)


def test_uncertainty_on_a_mesh_does_not_show_the_triangles():
    fit, mesh = on_mesh(), on_mesh().model.space
    grid = pd.MultiIndex.from_product([np.linspace(-8.8, -8.2, 30), np.linspace(40.2, 40.8, 30)])
    grid = grid.to_frame(index=False, name=["lon", "lat"]).assign(x=0.5)
    shown = fit.plot.prediction(grid, scale="link").axes[2].collections[0].get_array()[mesh.sites(grid)[0]]
    weights = mesh.project(grid)
    nearness = weights.max(axis=1).toarray()
    assert np.corrcoef(nearness, fit.predict(grid, scale="link")["sd"])[0, 1] > 0.6
    assert abs(np.corrcoef(nearness, shown)[0, 1]) < 0.15
    corners = pd.DataFrame(mesh.unproject(mesh.vertices), columns=["lon", "lat"]).assign(x=0.5)
    assert_allclose(shown, weights @ fit.predict(corners, scale="link")["sd"].to_numpy(), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": (2, 1)}, "numbers that rise"),
        ({"limits": (-1, 1)}, "add ratio=False"),
        ({"limits": (1, 2), "breaks": [1, 2]}, "Give one of them"),
        ({"breaks": ["low", "high"]}, "breaks"),
        ({"palette": "no such"}, "neither a Matplotlib colormap"),
        ({"ax": Figure().subplots(2)}, "needs 1 or 3"),
        ({"ax": "left"}, "takes Matplotlib axes"),
        ({"outlines": "year"}, "one region"),
        ({"coastline": True}, "holds no map of the world"),
        ({"coastline": shapely.box(100, 50, 101, 51)}, "lies on this map"),
        ({"labels": ["nowhere"]}, "nowhere"),
        ({"graticule": 0.001}, "Give more degrees"),
        ({"titel": "a"}, "Did you mean 'title'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(gv.GeovaryError, match=message):
        on_areas().plot.map("x", **options)


def test_an_option_of_maps_is_refused_by_a_chart():
    with pytest.raises(gv.GeovaryError, match="option of maps"):
        on_areas().plot.effect("x", graticule=True)


def test_help_lists_the_options():
    method = on_areas().plot.risk
    assert "coastline" in inspect.signature(method).parameters and "    coastline: land" in method.__doc__
