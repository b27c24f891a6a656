"""Areas and meshes answer the same questions."""

import numpy as np
import pandas as pd
import pytest

import geovary as gv
from geovary.domains.domain import Domain, require

AREAS = gv.Areas.from_edges([("01", "02"), ("02", "03")], id="zone")
MESH = gv.Mesh.from_triangles([(0, 0), (4, 0), (0, 3)], [(0, 1, 2)])
# Each table names its columns in another letter case, and repeats its first place.
ON_AREAS = pd.DataFrame({"Zone": [3, 1, 3]}, index=[7, 8, 9])
ON_MESH = pd.DataFrame({"x": [4, 0, 4], "y": [0, 3, 0]}, index=[7, 8, 9])
both = pytest.mark.parametrize(("space", "table"), [(AREAS, ON_AREAS), (MESH, ON_MESH)])


@both
def test_rows_are_placed_alike(space, table):
    assert isinstance(space, Domain)
    assert space.has_places(table) and not space.has_places(table.iloc[:, 1:])
    frame = space.frame(table)
    assert tuple(frame.columns) == space.columns and frame.index.equals(table.index)
    assert set(space.columns) <= set(space.with_columns(table).columns)
    place, weights = space.sites(table)[0], space.project(table).toarray()
    assert place[0] == place[2] != place[1]
    assert weights.shape == (3, space.size)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert space.labels(space.locations(table).iloc[place]) == space.labels(table)


def test_areas_answer_in_the_maps_own_ids():
    assert AREAS.labels(ON_AREAS) == list(AREAS.frame(ON_AREAS).zone) == ["03", "01", "03"]
    assert list(AREAS.locations(ON_AREAS).zone) == ["01", "02", "03"]
    assert AREAS.project(AREAS.table_at(["02"])).toarray().tolist() == [[0, 1, 0]]
    (name, wider), *others = AREAS.alternatives(ON_AREAS)
    assert (name, len(wider.edges()), others) == ("neighbours of neighbours", 3, [])


def test_a_mesh_answers_in_coordinates():
    assert MESH.labels(MESH.table_at((1.5, 1))) == ["X 1.5, Y 1"]
    assert MESH.locations(ON_MESH).to_numpy().tolist() == [[0, 3], [4, 0]]
    assert MESH.span(ON_MESH) == 5
    with pytest.raises(gv.GeovaryError, match="pairs of"):
        MESH.table_at([1, 2, 3])


@pytest.mark.parametrize("space", [None, MESH])
def test_what_needs_areas_says_so(space):
    assert require(AREAS, gv.Areas, "A risk") is AREAS
    with pytest.raises(gv.GeovaryError, match=r"A risk needs a model fitted with space=gv\.Areas"):
        require(space, gv.Areas, "A risk")
