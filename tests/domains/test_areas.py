import pickle

import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod
from shapely import box
from support.maps import grid_map, pairs, shape_map
from support.saved_state import stored

from geovary import Areas, GeovaryError, limits
from geovary.domains.areas.areas import RULES
from geovary.domains.restore import space_from_state


def linked(shapes, rule="queen", crs=None, **options):
    return {
        "".join(sorted(pair))
        for pair in pairs(Areas(shape_map(shapes, crs), "id", neighbours=rule, **options))
    }


def voronoi(count, seed):
    points = shapely.multipoints(np.random.default_rng(seed).random((count, 2)))
    return shapely.get_parts(shapely.voronoi_polygons(points)) & box(0, 0, 1, 1)


def test_queen_counts_corners_and_rook_does_not():
    queen = Areas(grid_map(4, 3), "id")
    assert len(pairs(queen)) == 29
    assert len(pairs(queen.with_neighbours("rook"))) == 17
    assert queen.rule == "queen"


@pytest.mark.parametrize("rule", RULES)
def test_shuffling_or_rescaling_the_polygons_changes_nothing(rule):
    frame = shape_map(dict(enumerate(voronoi(40, 0))))
    other = frame.sample(frac=1, random_state=1)
    other = other.set_geometry(other.scale(1000, 1000, origin=(0, 0)))
    first, second = (Areas(each, "id", neighbours=rule) for each in (frame, other))
    assert first.ids.equals(second.ids)
    np.testing.assert_allclose(first.adjacency.toarray(), second.adjacency.toarray().T)
    assert not first.adjacency.diagonal().any()


@pytest.mark.parametrize("rule", ["queen", "rook"])
@pytest.mark.parametrize("gap", [0, 1e-9, 1e-4, -1e-4])
def test_borders_without_shared_vertices_or_with_hairline_gaps_still_touch(rule, gap):
    shapes = {"a": box(0, 0, 1, 1), "b": box(1 + gap, 0.3, 2, 1.3), "c": box(2.05, 0, 3, 1)}
    assert linked(shapes, rule) == {"ab"}


def test_a_corner_on_the_middle_of_a_side_is_a_queen_neighbour_only():
    shapes = {"a": box(0, 0, 1, 1), "b": shapely.Polygon([(1, 0.5), (1.1, 3), (3, 0)])}
    assert (linked(shapes), linked(shapes, "rook")) == ({"ab"}, set())


@pytest.mark.parametrize("rule", ["queen", "rook"])
def test_a_map_redrawn_with_tiny_errors_keeps_its_neighbours(rule):
    exact = np.asarray(grid_map(6, 6).rotate(30, origin=(0, 0)))
    rng = np.random.default_rng(0)
    moved = [shapely.transform(shape, lambda xy: xy + rng.normal(0, 1e-5, 2)) for shape in exact]
    first, second = (Areas(shape_map(dict(enumerate(s))), "id", neighbours=rule) for s in (exact, moved))
    assert pairs(first) == pairs(second)


def test_invalid_polygons_are_still_neighbours():
    bowtie = shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])
    assert linked({"a": bowtie, "b": box(1, 0.2, 2, 0.8), "c": box(-1, 0.2, 0, 0.8)}, "rook") == {"ab", "ac"}


def test_areas_meet_across_the_dateline():
    shapes = {
        "a": box(179, 0, 180, 1),
        "b": box(-180, 0, -179, 1),
        "c": box(179.5, 1.5, 180, 2) | box(-180, 1.5, -179.5, 2),
        "d": box(170, 0, 171, 1),
    }
    assert linked(shapes, crs=4326) == {"ab"}
    assert linked(shapes, "distance", crs=4326, distance=200) == {"ab", "ac", "bc"}


def test_distances_on_the_earth_are_in_kilometres():
    shapes = {"a": box(10, 60, 10.2, 60.2), "b": box(12, 60, 12.2, 60.2), "c": box(10, 62, 10.2, 62.2)}
    apart = Geod(ellps="WGS84").inv(10.1, 60.1, 12.1, 60.1)[2] / 1000
    assert linked(shapes, "distance", 4326, distance=1.01 * apart) == {"ab"}
    assert linked(shapes, "distance", 4326, distance=0.99 * apart) == set()
    centroids = Areas(shape_map(shapes, 4326), "id").centroids
    assert np.linalg.norm(centroids[0] - centroids[1]) == pytest.approx(apart, rel=1e-3)


def test_nearest_neighbours_are_mutual_and_weights_fall_with_distance():
    shapes = {name: shapely.Point(x, 0) for name, x in zip("abcd", (0, 1, 3, 7), strict=True)}
    assert linked(shapes, "knn", k=1) == {"ab", "bc", "cd"}
    weights = Areas(shape_map(shapes), "id", neighbours="inverse_distance", distance=9, power=2).adjacency
    np.testing.assert_allclose(weights[[0]].toarray()[0] / weights[0, 1], [0, 1, 1 / 9, 1 / 49])


def test_islands_and_pieces_are_found_and_told():
    areas = Areas.from_edges([("a", "b"), ("c", "d"), ("d", "e"), ("b", "a")], "id", ids=list("fedcba"))
    assert areas.pieces.tolist() == [1, 1, 0, 0, 0, 2]
    assert areas.describe().endswith("(3 pairs), in 3 pieces, with 1 island: 'f'")
    assert areas.adjacency.max() == 1


def test_another_rule_leaves_the_first_areas_as_they_were():
    areas = Areas(shape_map({"a": box(0, 0, 1, 1), "b": box(2, 0, 3, 1)}), "id")
    assert (areas.n_pieces, areas.with_neighbours("knn").n_pieces, areas.n_pieces) == (2, 1, 2)


def test_edge_columns_of_different_types_name_the_same_areas():
    areas = Areas.from_edges(pd.DataFrame({"a": ["01", " 02"], "b": [2, 3]}), "id")
    assert pairs(areas) == {frozenset({"01", "02"}), frozenset({"02", "3"})}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Areas.from_edges([(1, 9)], "id", ids=[1, 2]), "not among the areas.*9"),
        (lambda: Areas.from_edges([(1, None)], "id"), "lack an id in rows 0"),
        (lambda: Areas.from_edges([], "id"), "no areas"),
        (lambda: Areas.from_edges([(1, 2, -1)], "id"), "0 or more"),
        (lambda: Areas.from_edges([(1, 2, 1), (2, 1, 3)], "id"), "different weights"),
        (lambda: Areas.from_edges(pd.DataFrame({"a": [1]}), "id"), "two columns"),
        (lambda: Areas.from_edges([(1, 2)], "id").with_neighbours("rook"), "needs outlines"),
        (lambda: Areas(grid_map(2, 2), "FIPS"), "no column 'FIPS' in the map"),
        (lambda: Areas(grid_map(2, 2), "id", neighbours="king"), "'king' is not known"),
        (lambda: Areas(grid_map(2, 2), "id", k=3), "goes with neighbours='knn'"),
        (lambda: Areas(grid_map(2, 2), "id", neighbours="knn", k=4), "from 1 to 3"),
        (lambda: Areas(grid_map(2, 2), "id", neighbours="distance", distance=-1), "above 0"),
        (lambda: Areas(grid_map(2, 2), "id", crs="nonsense"), "not a known coordinate system"),
        (lambda: Areas(shape_map({"a": box(0, 0, 1, 1), "b": None}), "id"), "no outline for id 'b'"),
        (lambda: Areas(shape_map({"a": shapely.Point(0, 0)}), "id"), "points or lines"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(GeovaryError, match=message):
        build()


def test_a_band_that_joins_everything_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_NEIGHBOUR_PAIRS", 100)
    with pytest.raises(GeovaryError, match="300 pairs.*shorter distance"):
        Areas(grid_map(5, 5), "id", neighbours="distance", distance=99)


@pytest.mark.parametrize("ids", [None, ["01", "北", "c", "</svg>"]])
def test_areas_survive_saving_and_pickling(ids):
    areas = Areas(grid_map(2, 2, ids, Name=list("wxyz")).set_crs(3857), "id", neighbours="inverse_distance")
    for again in (space_from_state(stored(areas.state())), pickle.loads(pickle.dumps(areas))):
        pd.testing.assert_index_equal(again.ids, areas.ids)
        assert (again.adjacency != areas.adjacency).nnz == 0
        assert again.to_geodataframe().equals(areas.to_geodataframe())
        assert (again.names, again.crs, again.rule) == (areas.names, "EPSG:3857", "inverse_distance")


@pytest.mark.parametrize(
    ("path", "id", "rule"),
    [
        ("ncovr/counties.geojson", "FIPS", "queen"),
        ("portugal/municipalities.geojson", "dico", "rook"),
        ("zambia/districts.bnd", "district", "queen"),
    ],
)
def test_real_maps_give_their_published_neighbours(shared, path, id, rule):
    path = shared / "data" / path
    areas = Areas(path, id, neighbours=rule)
    assert pairs(areas) == pairs(areas.with_neighbours(path.with_name("edges.csv")))
