"""Meshes on the sphere: their shape, their fields' covariance, and places across the date line and the poles."""

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from numpy.testing import assert_allclose
from scipy.sparse.linalg import splu
from scipy.special import eval_legendre
from support.saved_state import stored

from geovary import GeovaryError, Mesh
from geovary.domains.geometry.projection import Projection
from geovary.domains.geometry.sphere import EARTH_RADIUS, angles_between, degrees_of, normalised
from geovary.domains.mesh.coarse_mesh import coarse_mesh
from geovary.domains.mesh.locator import signed_areas
from geovary.domains.mesh.sphere_lattice import SphereLattice
from geovary.domains.restore import space_from_state
from geovary.fields.spatial.elements import Elements
from geovary.fields.spatial.matern import anisotropy_hypers, matern, range_hyper, sphere_variance
from geovary.sparse import threads

COORDS = ("lon", "lat")


def places(pairs):
    return pd.DataFrame(np.array(pairs, float), columns=list(COORDS))


def scattered(west=-180, east=180, south=-90, north=90, n=600):
    rng = np.random.default_rng(0)
    heights = rng.uniform(*np.sin(np.radians([south, north])), n)
    return places(np.c_[(rng.uniform(west, east, n) + 180) % 360 - 180, np.degrees(np.arcsin(heights))])


REGIONS = {
    "globe": scattered(),
    "pacific": scattered(130, 260, -40, 50),
    "southern ocean": scattered(south=-75, north=-45),
    "equator": places([(lon, 0.001) for lon in range(-170, 180, 5)]),
    "three cities": pd.concat([scattered(n=40) / 400 + city for city in ([2, 48], [140, 35], [-74, 40])]),
}


def covariances(mesh, reach, source, shape=None):
    """Of a field of sd 1, between the vertex nearest to `source` and every vertex."""
    elements = Elements(mesh.vertices, mesh.triangles, mesh.barrier, mesh.barrier_fraction, mesh.radius)
    with threads.using(1):
        field = matern(elements, range_hyper("a", 1.0), None if shape is None else anisotropy_hypers("a"))
    weights = field.weights(np.array([np.log(reach), *(shape or ())]))[0]
    precision = sum(w * matrix for w, matrix in zip(weights, field.matrices, strict=True))
    vertex = (mesh.vertices @ mesh.positions(places([source]))[0]).argmax()
    return splu(precision.tocsc()).solve(np.eye(1, mesh.size, vertex)[0]), mesh.vertices[vertex]


def spherical_matern(angles, reach):
    degrees, kappa = np.arange(600), 8**0.5 / reach * EARTH_RADIUS
    spectrum = (2 * degrees + 1) / (kappa**2 + degrees * (degrees + 1)) ** 2
    grid = np.linspace(0, np.pi, 400)
    return np.interp(angles, grid, spectrum @ eval_legendre(degrees[:, None], np.cos(grid)) / spectrum.sum())


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("options", [{}, {"vertices": 1500}, {"cutoff": 600}, {"max_edge": 900}], ids=str)
def test_the_mesh_closes_around_the_sphere_with_sound_triangles(region, options):
    mesh = Mesh(REGIONS[region], COORDS, **options)
    assert mesh.spherical and mesh.unit == "km" and "on the sphere" in mesh.describe()
    assert_allclose(np.linalg.norm(mesh.vertices, axis=1), EARTH_RADIUS)
    assert len(mesh.triangles) == 2 * mesh.size - 4
    areas = signed_areas(mesh.vertices, mesh.triangles)
    assert areas.min() > 0 and 0.95 < areas.sum() / (4 * np.pi * EARTH_RADIUS**2) < 1
    corners = mesh.vertices[mesh.triangles]
    angles = angles_between(np.roll(corners, 1, axis=1) - corners, np.roll(corners, -1, axis=1) - corners)
    assert np.degrees(angles.min()) > 18
    if "vertices" in options:
        assert mesh.size == pytest.approx(1500, rel=0.1)
    if "max_edge" in options:
        assert mesh.edge < 900
    anywhere = pd.concat([REGIONS["globe"], places([(0, 90), (77, -90), (180, 3), (-180, 3), (359, 0)])])
    interpolated = normalised(mesh.project(anywhere) @ mesh.vertices)
    assert_allclose(EARTH_RADIUS * interpolated, mesh.positions(anywhere), atol=1e-5)


@pytest.mark.parametrize("source", [(180, 0), (0, 90), (40, -50)])
@pytest.mark.parametrize("reach", [5000, 20000])
def test_the_covariance_converges_to_the_spherical_matern(source, reach):
    errors = []
    for edge in (1600, 800, 400):
        mesh = Mesh(REGIONS["globe"], COORDS, max_edge=edge)
        found, vertex = covariances(mesh, reach, source)
        errors.append(np.abs(found - spherical_matern(angles_between(mesh.vertices, vertex), reach)).max())
    assert errors[0] > 2 * errors[1] > 4 * errors[2] and errors[2] < 0.02


@pytest.mark.parametrize("kappa", [0.05, 1.0, 7.0, 45.0, 900.0])
def test_the_variance_on_a_sphere_is_its_series(kappa):
    degrees = np.arange(3e6)
    series = kappa**2 * ((2 * degrees + 1) / (kappa**2 + degrees * (degrees + 1)) ** 2).sum()
    assert sphere_variance(kappa)[0] == pytest.approx(np.log(series), abs=2e-7)


def test_the_derivatives_on_a_sphere_are_exact():
    mesh = Mesh(REGIONS["globe"], COORDS, vertices=60)
    elements = Elements(mesh.vertices, mesh.triangles, radius=mesh.radius)
    theta = np.array([np.log(9000), 0.3, -0.2])
    with threads.using(1):
        field = matern(elements, range_hyper("a", 1.0), anisotropy_hypers("a"))
        for k, step in enumerate(1e-6 * np.eye(3)):
            rise = field.weights(theta + step)[0] - field.weights(theta - step)[0]
            assert_allclose(field.weights(theta)[1][k], rise / 2e-6, rtol=1e-5, atol=1e-20)
            rise = field.log_determinant(theta + step) - field.log_determinant(theta - step)
            assert field.log_determinant_gradient(theta)[k] == pytest.approx(rise / 2e-6, rel=1e-5)


@pytest.mark.parametrize("longitude", [0, 100, 180])
def test_anisotropy_follows_the_compass_at_every_longitude(longitude):
    mesh = Mesh(REGIONS["globe"], COORDS, max_edge=600)
    around = mesh.project(places(np.array([(15, 0), (0, 15), (10, 10), (-10, 10)]) + [longitude, 0]))
    east, north, _, _ = around @ covariances(mesh, 3000, (longitude, 0), (0.8, 0.0))[0]
    _, _, north_east, north_west = around @ covariances(mesh, 3000, (longitude, 0), (0.0, 0.8))[0]
    assert east > 2 * north and north_east > 2 * north_west


def test_only_points_that_no_map_can_hold_go_on_the_sphere():
    country, ocean = scattered(-120, -75, 28, 48), REGIONS["pacific"]
    assert not Mesh(country, COORDS).spherical and not Mesh(scattered(south=70), COORDS).spherical
    assert Mesh(country, COORDS, sphere=True).spherical
    assert not Mesh(ocean, COORDS, sphere=False).spherical and not Mesh(ocean, COORDS, crs=3832).spherical
    assert Mesh(geopandas.GeoDataFrame(geometry=shapely.points(ocean), crs=4326)).spherical
    with pytest.raises(GeovaryError, match="needs longitude and latitude"):
        Mesh(ocean, COORDS, crs="planar", sphere=True)
    with pytest.raises(GeovaryError, match="half the Earth"):
        Mesh(REGIONS["globe"], COORDS, sphere=False)


def test_a_mesh_turns_with_the_data_and_ignores_their_order_and_spelling():
    points = REGIONS["pacific"]
    mesh = Mesh(points, COORDS)
    for other, turn in (points[::-1], 0), (points.assign(lon=(points.lon + 123.4) % 360), 123.4):
        again = Mesh(other, ("lat", "lon"))
        back = again.coordinates_at(again.vertices)[:, ::-1] - [turn, 0]
        assert again.size == mesh.size and again.extent == pytest.approx(mesh.extent)
        assert mesh.project(places(back)).max(axis=1).toarray().min() > 0.999
    same = places([(180, 10), (-180, 10), (0, 90), (55, 90), (-20.1, 5), (339.9, 5)])
    assert len(mesh.sites(same)[1]) == 3


def test_the_extent_is_the_distance_over_the_surface():
    mesh = Mesh(places([(170, 60), (-150, 10), (-175, 30)]), COORDS)
    metres = pyproj.Geod(a=1000 * EARTH_RADIUS, f=0).inv(170, 60, -150, 10)[2]
    assert mesh.extent == pytest.approx(metres / 1000)


def test_a_fine_lattice_near_points_is_that_part_of_the_whole():
    lattice, points = SphereLattice(0.03), normalised(np.array([(0, 0, 1), (0.05, 0, -1), (-1, 1e-9, 0.3)]))
    whole = lattice.whole()
    near = whole[np.linalg.norm(whole[:, None] - points, axis=2).min(axis=1) < 0.1]
    assert_allclose(lattice.within(points, 0.1), near)


WALLS = {
    "past 180": shapely.box(177, -60, 183, 60),
    "cut at 180": shapely.box(177, -60, 180, 60) | shapely.box(-180, -60, -177, 60),
    "projected": geopandas.GeoSeries([shapely.box(177, -60, 183, 60)], crs=4326).to_crs(3832),
}


@pytest.mark.parametrize("wall", WALLS)
def test_a_barrier_on_the_date_line_stops_the_field(wall):
    mesh = Mesh(REGIONS["pacific"], COORDS, barrier=WALLS[wall], max_edge=700)
    area = signed_areas(mesh.vertices, mesh.triangles)[mesh.barrier].sum()
    assert area == pytest.approx(EARTH_RADIUS**2 * np.radians(6) * 3**0.5, rel=0.02)
    beside, across = mesh.project(places([(160, 0), (-172, 0)])) @ covariances(mesh, 4000, (174, 0))[0]
    assert beside > 0.4 and across < 0.1 * beside


@pytest.mark.parametrize("north", [-45, -70])  # on the sphere, and on a plane
@pytest.mark.parametrize("projected", [False, True])
def test_a_barrier_may_hold_a_pole(north, projected):
    land = shapely.box(-180, -90, 180, -78)
    if projected:
        radius = pyproj.Proj(3031)(0, -78)[1]
        land = geopandas.GeoSeries([shapely.Point(0, 0).buffer(radius, 64)], crs=3031)
    mesh = Mesh(scattered(south=-77, north=north), COORDS, barrier=land, max_edge=500)
    assert mesh.spherical == (north == -45)
    area = signed_areas(mesh.vertices, mesh.triangles)[mesh.barrier].sum()
    assert area == pytest.approx(2 * np.pi * EARTH_RADIUS**2 * (1 - np.sin(np.radians(78))), rel=0.05)


def test_a_boundary_is_covered_finely_and_must_be_in_degrees():
    inside = scattered(-40, 0, -30, 0)
    plain = Mesh(REGIONS["pacific"], COORDS, max_edge=500)
    wider = Mesh(REGIONS["pacific"], COORDS, cutoff=200, boundary=shapely.box(-40, -30, 0, 0))
    assert wider.edge_near(wider.positions(inside)) < 500 < plain.edge_near(plain.positions(inside))
    with pytest.raises(GeovaryError, match="longitude and latitude"):
        Mesh(REGIONS["pacific"], COORDS, boundary=shapely.box(0, 0, 5e5, 5e5))


def test_a_saved_mesh_stays_on_its_sphere_or_its_plane():
    points = REGIONS["pacific"]
    mesh = Mesh(points, COORDS, barrier=WALLS["past 180"])
    again = space_from_state(stored(mesh.state()))
    assert (again.project(points) != mesh.project(points)).nnz == 0
    assert_allclose(again.refined().vertices, mesh.refined().vertices)
    flat = Mesh(points, COORDS, sphere=False)
    state = flat.state()
    del state["coordinates"]["spherical"]  # as release 0.1.0 wrote it
    old = space_from_state(stored(state))
    assert (old.project(points) != flat.project(points)).nnz == 0
    assert not any(other.spherical for _, other in old.alternatives(points))


def test_a_ready_mesh_may_be_given_in_space_or_in_degrees_and_may_have_holes():
    mesh = Mesh(REGIONS["globe"], COORDS)
    for vertices in mesh.vertices / EARTH_RADIUS, degrees_of(mesh.vertices):
        ready = Mesh.from_triangles(vertices, mesh.triangles[:, ::-1], COORDS)
        assert abs(ready.project(REGIONS["globe"]) - mesh.project(REGIONS["globe"])).max() < 1e-9
    holed = Mesh.from_triangles(mesh.vertices, mesh.triangles[1:], COORDS)
    middles = places(degrees_of(mesh.vertices[mesh.triangles].mean(axis=1)))
    assert np.flatnonzero(~holed.contains(middles)).tolist() == [0]
    with pytest.raises(GeovaryError, match="do not lie on a sphere"):
        Mesh.from_triangles(mesh.vertices * [1, 1, 2], mesh.triangles, COORDS)


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("count", [3, 6, 80])
def test_a_coarse_mesh_holds_the_whole_sphere(region, count):
    mesh = Mesh(REGIONS[region], COORDS)
    coarse = coarse_mesh(mesh, mesh.positions(REGIONS[region]), count)
    assert len(coarse.vertices) < 3 * count + 25
    assert_allclose(normalised(coarse.spread @ coarse.vertices), mesh.vertices / EARTH_RADIUS, atol=1e-6)


@pytest.mark.parametrize("region", REGIONS)
def test_a_map_keeps_areas_and_is_not_cut_through_an_ocean_of_data(region):
    points = REGIONS[region].to_numpy()
    projection = Projection.for_map(points)
    planar = projection.forward(points)
    assert_allclose(projection.inverse(planar), points, atol=1e-5)
    assert shapely.contains_xy(projection.globe().buffer(1), *planar.T).all()
    assert np.isnan(projection.inverse(np.array([[17_000.0, 8_000.0]]))).all()
    if region in ("pacific", "southern ocean"):
        middle = np.median(points[:, 1])
        assert np.ptp(projection.forward(np.array([[179.9, middle], [-179.9, middle]])), axis=0).max() < 30
    box = shapely.box(170, -60, 200, -40)
    true = abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(box.segmentize(0.1))[0]) / 1e6
    if region != "three cities":
        assert projection.shapes(np.array([box]))[0].area == pytest.approx(true, rel=1e-3)
