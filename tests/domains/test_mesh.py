import pickle

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay
from scipy.spatial.distance import pdist
from support.saved_state import stored

from geovary import GeovaryError, Mesh
from geovary.domains.mesh.locator import signed_areas
from geovary.domains.mesh.triangles import edge_lengths
from geovary.domains.restore import space_from_state

SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
WALL = shapely.box(0.5, -5, 0.51, 5)


def table(points, names=("X", "Y")):
    return pd.DataFrame(np.asarray(points), columns=list(names))


def scattered(count=150, seed=0):
    return table(np.random.default_rng(seed).random((count, 2)))


def smallest_angle(mesh):
    short, middle, long = np.sort(edge_lengths(mesh.vertices, mesh.triangles), axis=1).T
    return np.degrees(np.arccos((middle**2 + long**2 - short**2) / (2 * middle * long))).min()


LAYOUTS = {
    "scattered": scattered(),
    "a grid": table(np.argwhere(np.ones((12, 9)))),
    "a transect": table(np.outer(np.arange(40), [1, 2])),
    "a line along an axis": table(np.outer(np.arange(40), [0, 1])),
    "far clusters": pd.concat([scattered(), scattered(seed=1) + 500]),
    "two points": table([(0, 0), (1, 3)]),
    "near twins": pd.concat([scattered(40), scattered(40) + 1e-11]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("options", [{}, {"cutoff": 0.3}, {"cutoff": 1e-3}, {"vertices": 300}])
def test_any_layout_gets_a_sound_mesh_whatever_its_order_unit_or_origin(layout, options):
    points = LAYOUTS[layout]
    mesh = Mesh(points, **options)
    assert smallest_angle(mesh) > 20
    assert (signed_areas(mesh.vertices, mesh.triangles) > 0).all()
    np.testing.assert_allclose(mesh.project(points) @ mesh.vertices, points, atol=1e-9)
    assert mesh.automatic == (not options)

    shuffled = Mesh(pd.concat([points, points[:5]]).sample(frac=1, random_state=0), **options)
    np.testing.assert_array_equal(shuffled.vertices, mesh.vertices)
    in_metres = {key: value * 1000 if key == "cutoff" else value for key, value in options.items()}
    metres = Mesh(points * 1000 + 5e5, **in_metres)
    np.testing.assert_array_equal(metres.triangles, mesh.triangles)
    np.testing.assert_allclose((metres.vertices - 5e5) / 1000, mesh.vertices, atol=1e-8)


def test_the_mesh_is_fine_near_the_data_and_reaches_well_beyond_it():
    mesh = Mesh(scattered(2000), cutoff=0.04)
    assert 0.04 <= mesh.edge < 0.07
    assert pdist(mesh.vertices).min() > 0.02
    assert mesh.contains(table([(-0.3, 0.5), (0.5, 1.3)])).all()
    assert mesh.inner.mean() > 0.6
    assert mesh.extent == pytest.approx(2**0.5, rel=0.01)


@pytest.mark.parametrize(("points", "count"), [(30, 60), (30, 5000), (3000, 150), (3000, 2000)])
def test_asking_for_a_number_of_vertices(points, count):
    assert Mesh(scattered(points), vertices=count).size == pytest.approx(count, rel=0.1)


def test_a_boundary_is_covered_finely_where_there_are_no_data():
    far = scattered(200) * [1, 1] + [2, 0]
    for boundary in (shapely.box(0, 0, 3, 1), [(0, 0), (3, 0), (3, 1), (0, 1)]):
        assert Mesh(scattered(), cutoff=0.05, boundary=boundary).edge_near(far.to_numpy()) < 0.09


def test_max_edge_holds_in_gaps_between_the_data():
    mesh = Mesh(scattered(10), max_edge=0.1)
    within = mesh.inner[mesh.triangles].all(axis=1)
    assert edge_lengths(mesh.vertices, mesh.triangles)[within].max() <= 0.1 * 1.05


def test_refining_ends_at_the_budget():
    meshes = [Mesh(scattered(3000))]
    while finer := meshes[-1].refined(budget=2000):
        meshes.append(finer)
    assert 1700 < meshes[-1].size <= 2000
    assert (np.diff([mesh.edge for mesh in meshes]) < 0).all()
    assert meshes[-1].automatic
    assert meshes[0].refined(edge=0.04).edge == pytest.approx(0.04, rel=0.15)
    assert meshes[0].refined(1e-9, budget=1000).size <= 1000
    assert meshes[0].refined(2).size < meshes[0].size


def test_a_thin_barrier_parts_the_water_on_its_two_sides():
    mesh = Mesh(scattered(), barrier=WALL)
    centres = mesh.vertices[mesh.triangles].mean(axis=1)
    water = mesh.triangles[~mesh.barrier & (np.abs(centres[:, 1] - 0.5) < 0.6)]
    links = (np.ones(water.size), (water.ravel(), np.roll(water, 1, axis=1).ravel()))
    _, side = connected_components(sparse.coo_array(links, shape=(mesh.size,) * 2), directed=False)
    west, east = (side[mesh.project(table([(x, 0.5)])).indices[0]] for x in (0.3, 0.7))
    assert west != east
    assert smallest_angle(mesh) > 15
    assert mesh.refined().barrier.any()


@pytest.mark.parametrize("longitude", [-130, 180, 200])
def test_longitude_and_latitude_become_kilometres_even_at_the_dateline(longitude):
    points = scattered(40) * [4, 2] + [longitude - 2, 60]
    points["X"] = (points["X"] + 180) % 360 - 180 if longitude <= 180 else points["X"]
    named = points.set_axis(["lon", "lat"], axis=1)
    frame = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(points["X"], points["Y"]), crs=4326)
    first, second = points[:-1].to_numpy(), points[1:].to_numpy()
    truth = Geod(ellps="WGS84").inv(*first.T, *second.T)[2] / 1000
    for data, mesh in (
        (named, Mesh(named, ("lon", "lat"))),
        (named, Mesh(named, ("lat", "lon"))),
        (points, Mesh(points, crs="EPSG:4326")),
        (frame.to_crs(3995), Mesh(frame)),
    ):
        planar = mesh.planar(data)
        np.testing.assert_allclose(np.linalg.norm(np.diff(planar, axis=0), axis=1), truth, rtol=1e-3)
        np.testing.assert_allclose(mesh.unproject(planar) % 360, mesh.frame(data) % 360, atol=1e-6)
        assert mesh.unit == "km"
        assert mesh.contains(data).all()


def test_metres_in_columns_named_as_degrees_are_lengths():
    metres = (scattered() * 1e5).set_axis(["lon", "lat"], axis=1)
    mesh = Mesh(metres, ("lon", "lat"))
    assert not mesh.geographic
    assert "taken as lengths" in mesh.mistakes(metres)[0].text


def test_degrees_with_a_projected_crs_are_projected_into_it(shared):
    cod = pd.read_csv(shared / "data" / "pcod" / "pcod.csv")
    mesh = Mesh(cod, ("lon", "lat"), 10, crs="EPSG:32609")
    np.testing.assert_allclose(mesh.planar(cod), cod[["X", "Y"]], atol=0.01)


def test_land_is_projected_with_the_points():
    points = (scattered() * 2 + [179, -18]).set_axis(["lon", "lat"], axis=1)
    land = geopandas.GeoSeries([shapely.box(-179.8, -17.5, -179.4, -17), shapely.box(0, 0, 40, 30)], crs=4326)
    mesh = Mesh(points, ("lon", "lat"), barrier=land.to_crs(3857))
    area = signed_areas(mesh.vertices, mesh.triangles)[mesh.barrier].sum()
    assert area == pytest.approx(abs(Geod(ellps="WGS84").geometry_area_perimeter(land[0])[0]) / 1e6, rel=0.02)


def test_points_are_located_as_scipy_locates_them():
    rng = np.random.default_rng(3)
    reference = Delaunay(rng.normal(size=(300, 2)) ** 3)
    mesh = Mesh.from_triangles(reference.points, reference.simplices[:, ::-1])
    points = rng.normal(size=(60_000, 2)) ** 3
    found = reference.find_simplex(points)
    np.testing.assert_array_equal(mesh.contains(table(points)), found >= 0)
    weights = mesh.project(table(points[found >= 0]))
    np.testing.assert_array_equal(
        weights.indices.reshape(-1, 3), np.sort(reference.simplices[found[found >= 0]])
    )
    np.testing.assert_allclose(weights @ mesh.vertices, points[found >= 0], atol=1e-9)
    np.testing.assert_allclose(mesh.project(table(mesh.vertices)).toarray(), np.eye(300), atol=1e-8)


def test_points_off_the_mesh_show_both_extents():
    mesh = Mesh.from_triangles(SQUARE, [(0, 1, 2), (0, 2, 3)])
    message = "1 of 2 points.*rows 1.*X 0.5 to 700 and Y 0.5 to 900.*mesh's is X 0 to 1 and Y 0 to 1"
    with pytest.raises(GeovaryError, match=message):
        mesh.project(table([(0.5, 0.5), (700, 900)]))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Mesh.from_triangles(SQUARE, [(1, 2, 3), (1, 3, 4)]), "subtract 1"),
        (lambda: Mesh.from_triangles(SQUARE, [(0, 1, 2)]), "vertices 3 belong to no triangle"),
        (lambda: Mesh.from_triangles(SQUARE, [(0, 1, 2), (0, 2, 3), (1, 1, 3)]), "2 have no area"),
        (lambda: Mesh.from_triangles(SQUARE, [(0, 1, 2), (0, 1, 3)]), "overlap"),
        (lambda: Mesh.from_triangles(SQUARE, [(0, 1)]), "3 columns"),
        (lambda: Mesh.from_triangles([(0, 0), (1, np.nan), (1, 1)], [(0, 1, 2)]), "rows 1"),
        (lambda: Mesh(scattered(), ("X", "Z")), "no column 'Z'"),
        (lambda: Mesh(scattered(), "X"), "two different columns"),
        (lambda: Mesh(table([(0, 0), (np.nan, 1), (1, 1)])), "'X' is missing in rows 1"),
        (lambda: Mesh(table([("0", "0"), ("1", "12 N")])), "'Y'.*'12 N'"),
        (lambda: Mesh(table([(1, 1), (1, 1)])), "same 'X', 'Y'"),
        (lambda: Mesh(scattered(0)), "no rows"),
        (lambda: Mesh(scattered(), cutoff=0), "above 0"),
        (lambda: Mesh(scattered(), cutoff=1000), "whole extent"),
        (lambda: Mesh(scattered(), max_edge=1e-5), "limit is 200,000"),
        (lambda: Mesh(scattered(), vertices=10**7), "limit is 200,000"),
        (lambda: Mesh(scattered(), cutoff=0.1, vertices=100), "not both"),
        (lambda: Mesh(scattered() * 500, crs=4326), "taken as longitude"),
        (lambda: Mesh(scattered() * [360, 180] - [180, 90], crs=4326, sphere=False), "half the Earth"),
        (lambda: Mesh(scattered(), barrier=shapely.box(500, 500, 900, 900)), "same units"),
        (lambda: Mesh(scattered(), barrier=shapely.box(0, 0, 1, 1)), "inside the barrier"),
        (lambda: Mesh(scattered(), barrier=WALL, barrier_fraction=2), "at most 1"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(GeovaryError, match=message):
        build()


def test_a_saved_mesh_projects_and_refines_as_before():
    points = (scattered() + [0, 40]).set_axis(["lon", "lat"], axis=1)
    mesh = Mesh(points, ("lon", "lat"), barrier=shapely.box(0.4, 40.4, 0.6, 40.6))
    for again in (space_from_state(stored(mesh.state())), pickle.loads(pickle.dumps(mesh))):
        assert (again.project(points) != mesh.project(points)).nnz == 0
        np.testing.assert_array_equal(again.refined().barrier, mesh.refined().barrier)
        assert again.describe() == mesh.describe()
    ready = Mesh.from_triangles(SQUARE, [(0, 1, 2), (0, 2, 3)])
    assert space_from_state(stored(ready.state())).refined() is None
