from pathlib import Path

import libpysal
import numpy as np
import pytest
from support.maps import grid_map, pairs

from geovary import Areas, GeovaryError

CHAIN = {frozenset({30, 10}), frozenset({10, 20})}
EXAMPLES = Path(libpysal.__file__).parent / "examples"


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("map.gra", "4\n30\n1\n2\n40\n0\n\n10\n2\n0 3\n20\n1\n2\n", None),
        ("map.gal", "0 4 map ID\r\n30 1\r\n10\r\n40 0\r\n\r\n10 2\r\n30 20\r\n20 1\r\n10\r\n", None),
        ("map.graph", "4\n3 2 1 4\n1 1 3\n2 0\n4 1 3\n", [30, 40, 10, 20]),
        ("map.adj", "4\n0 1 2\n1 0\n2 2 0 3\n3 1 2 # last\n", [30, 40, 10, 20]),
    ],
)
def test_a_graph_file_gives_its_neighbours_and_islands(tmp_path, name, text, ids):
    (tmp_path / name).write_bytes(text.encode())
    areas = Areas.from_graph(tmp_path / name, "id", ids)
    assert pairs(areas) == CHAIN
    assert areas.ids[areas.islands].tolist() == [40]


def test_bayesx_weights_and_names_with_spaces(tmp_path):
    (tmp_path / "map.gra").write_text("2\nNew York\n1\n1 0.25\n007\n1\n0 0.25\n")
    assert Areas.from_graph(tmp_path / "map.gra", "id").edges().values.tolist() == [["007", "New York", 0.25]]


def test_bayesx_outlines_with_parts_and_an_enclave(tmp_path):
    def ring(x, y, side):
        return f"{x},{y}\n{x + side},{y}\n{x + side},{y + side}\n{x},{y + side}\n{x},{y}\n"

    text = (
        f'"a",5\n{ring(0, 0, 3)}"b",5\nis.in,"a"\n{ring(1, 1, 1)}"c",5\n{ring(3, 0, 1)}"c",5\n{ring(7, 0, 1)}'
    )
    (tmp_path / "map.bnd").write_text(text)
    areas = Areas(tmp_path / "map.bnd", "id")
    assert [shape.area for shape in areas.geometry] == [8, 1, 2]
    assert pairs(areas) == {frozenset("ab"), frozenset("ac")}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gra", "2\n1\n1\n1\n", "ends too soon"),
        ("a.gra", "2\n1\n1\n2\n2\n1\n0\n", "2 is not between 0 and 1"),
        ("a.gal", "2\n1 1\n3\n2 1\n1\n", "'3' are not among"),
        ("a.graph", "1\n1 0\n2 0\n", "more than the 1 areas"),
        ("a.graph", "", "ends too soon"),
        ("a.gal", "from,to\n1,2\n", "as a GAL file"),
    ],
)
def test_a_damaged_graph_file_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(GeovaryError, match=message):
        Areas.from_graph(tmp_path / name, "id")


def test_libpysal_graphs_and_weights_even_when_standardised():
    frame = grid_map(3, 3, list("ihgfedcba"))
    graph = libpysal.graph.Graph.build_contiguity(frame.set_index("id").sample(frac=1, random_state=0))
    weights = graph.to_W()
    weights.transform = "r"
    expected = Areas(frame, "id", neighbours="rook").adjacency.toarray()
    for source in (graph, graph.transform("r"), weights):
        np.testing.assert_array_equal(Areas.from_graph(source, "id").adjacency.toarray(), expected)
        np.testing.assert_array_equal(Areas(frame, "id", neighbours=source).adjacency.toarray(), expected)


def test_a_gal_file_reads_as_libpysal_reads_it():
    path = EXAMPLES / "sids2" / "sids2.gal"
    neighbours = libpysal.io.open(str(path)).read().neighbors
    expected = {frozenset({int(a), int(b)}) for a in neighbours for b in neighbours[a]}
    assert pairs(Areas.from_graph(path, "id")) == expected


def test_a_matrix_needs_its_areas_named():
    matrix = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    assert pairs(Areas.from_graph(matrix, "id", [30, 10, 20])) == CHAIN
    with pytest.raises(GeovaryError, match="which area each row is"):
        Areas.from_graph(matrix, "id")


def test_zambias_graph_file_gives_its_published_neighbours(shared):
    folder = shared / "data" / "zambia"
    expected = pairs(Areas.from_edges(folder / "edges.csv", "district"))
    assert pairs(Areas.from_graph(folder / "districts.gra", "district")) == expected
